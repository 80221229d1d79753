//! Agents that sense, move, compete for food, breed and die. A GPU's run is the CPU's, bit for bit.

mod reference;
mod simulate;
mod state;
mod world;

use std::process::ExitCode;

use cuda_kernels::Gpu;
use lesson::{Operation, Result, Run, Work};
use state::State;
use world::{Search, World};

/// With more, comparing all pairs would take seconds on a GPU.
const MOST_PAIRS: usize = 1 << 37;

lesson::data_kinds!(
    /// Other than a world that about feeds its agents, and has room for twice as many.
    Land { Full = "no more room", Barren = "barren" }
);

#[derive(clap::Subcommand)]
enum Command {
    /// Let agents graze and evolve, and draw them
    Simulate(simulate::Simulate),
}

fn main() -> ExitCode {
    // The agents, the cells along a side, and the steps.
    let operation = Operation::new("AxWxS", steps)
        .workspace(|[a, w, _]| World::bytes(w, 2.0 * a))
        .on_gpu([[1 << 20, 1024, 1], [1 << 20, 128, 1], [1 << 16, 256, 16]])
        .on_emulator([[600, 32, 4]])
        .edges([[1, 3, 2], [301, 3, 2], [513, 16, 12], [257, 37, 5]])
        .edges([([256, 23, 12], Land::Full), ([40, 5, 90], Land::Barren)]);
    application::main("agents", || lesson::run!(operation), |Command::Simulate(simulate)| simulate.run())
}

fn steps(run: &mut Run, [count, side, steps]: [usize; 3]) -> Result<()> {
    let (land, enough) = (run.kind()?, (9.0 * count as f64 / (side as f64).powi(2)).max(1.0));
    let (room, growth) = match land {
        None => (2 * count, enough),
        Some(Land::Full) => (count, 3.0 * enough),
        Some(Land::Barren) => (count, 0.0),
    };
    let first = State::new([count, room], side, growth, run.random("world"))?;
    let (mut last, mut lived) = (first.clone(), 0);
    for _ in 0..steps {
        lived += last.agents.len();
        reference::step(&mut last);
    }
    let sensed = last.agents.iter().map(|&[.., neighbours]| f64::from(neighbours)).sum::<f64>()
        / last.agents.len().max(1) as f64;
    run.note(format!("{} agents are left, with {sensed:.1} neighbours each", last.agents.len()));
    run.work(Work::items(lived, "agents", 48 * lived + 12 * side * side * steps));

    let (gpu, mut actual) = (&Gpu::on_stream(&run.stream())?.fetching_compiler(), first.clone());
    for search in [Search::AllPairs, Search::RadixSort, Search::CountingSort] {
        if search == Search::AllPairs && lived.saturating_mul(count) > MOST_PAIRS {
            run.skip_rung(search.rung(), "too slow at this size")?;
        } else if let Some(file) = run.rung(search.rung())? {
            run.check_and_time_by(
                &mut World::new(gpu, &first, search, &file)?,
                |world| world.go_back_to(gpu, &first),
                |world| (0..steps).try_for_each(|_| world.step(gpu)),
                |world| {
                    world.download(gpu, &mut actual)?;
                    actual.check_the_books().and_then(|()| actual.check_against(&last)).map(|()| 0.0)
                },
            )?;
        }
    }
    Ok(())
}
