//! Learning the values of a random walk from its episodes: Monte Carlo, TD(0) and TD(λ).

mod commands;
mod experiments;

use std::process::ExitCode;

use cuda_kernels::Gpu;
use cudarc::driver::DevicePtr;
use experiments::{Experiments, IN_REGISTERS, MONTE_CARLO, TD_ZERO};
use lesson::{Expected, Operation, Result, Run, Rung, Work, parallel, rung};

#[derive(clap::Subcommand)]
enum Command {
    /// Plot the error against the episodes, for Monte Carlo and TD
    Train(commands::Train),
    /// Plot the error of the first episodes against the rate, for each λ
    Sweep(commands::Sweep),
}

fn main() -> ExitCode {
    // The experiments, the states between the walk's ends, and the episodes.
    let declare = |name, rungs: Vec<Rung>, lambda: fn(f32) -> Option<f32>| {
        Operation::new("AxSxE", move |run, size| learn(run, size, &rungs, lambda))
            .named(name)
            .output::<f32>("values", "_xA")
            .output::<f32>("errors", "ExA")
            .workspace(|[a, s, _]| 4.0 * a * s)
            .on_gpu([[1 << 18, 19, 10]])
            .on_emulator([[64, 19, 4]])
            .edges([[1, 1, 1], [65, 6, 7], [2, 33, 2]])
    };
    let monte_carlo = declare("returns", vec![MONTE_CARLO], |_| None);
    let td_zero = declare("one_step", vec![TD_ZERO], |_| Some(0.0));
    let td_lambda = declare("traces", vec![rung!("3_td_lambda.cu").baseline(), IN_REGISTERS], Some);
    application::main(
        "td_learning",
        || lesson::run!(monte_carlo, td_zero, td_lambda),
        |command| match command {
            Command::Train(train) => train.run(),
            Command::Sweep(sweep) => sweep.run(),
        },
    )
}

/// `lambda` gives the λ that the rungs have, from an experiment's own.
fn learn(
    run: &mut Run,
    [count, inner, episodes]: [usize; 3],
    rungs: &[Rung],
    lambda: fn(f32) -> Option<f32>,
) -> Result<()> {
    let (stream, random) = (run.stream(), run.random("settings"));
    let settings = parallel::map(count, |number| {
        [0.3 * random.uniform(2 * number), 0.9 * random.uniform(2 * number + 1)].map(|x| x as f32)
    });
    let gpu = &Gpu::on_stream(&stream)?;
    let all =
        Experiments::new(gpu, (inner, -0.5), settings, [count.div_ceil(2), episodes], run.random("walks").bits(0))?;
    let replays = parallel::map(count, |number| all.replay(number, lambda(all.settings[number][1])));
    let values = parallel::map((inner + 2) * count, |at| replays[at % count].0[at / count]);
    let errors = parallel::map(episodes * count, |at| replays[at % count].1[at / count]);
    run.work(Work::items(
        replays.iter().map(|replay| replay.2 as usize).sum(),
        "steps",
        4 * (values.len() + errors.len()),
    ));
    let mut outputs = (
        run.output("values", [inner + 2, count], Expected::exact(values))?,
        run.output("errors", [episodes, count], Expected::exact(errors))?,
    );
    for &rung in rungs {
        let Some(kernel) = run.rung(all.compiles(rung))? else { continue };
        // SAFETY: the outputs have those shapes.
        run.check_and_time(&mut outputs, |(values, errors)| unsafe {
            all.launch(gpu, &kernel, [values.device_ptr(&stream).0, errors.device_ptr(&stream).0])
        })?;
    }
    Ok(())
}
