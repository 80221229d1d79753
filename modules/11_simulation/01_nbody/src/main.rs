//! Gravity between many bodies: first every pair, as fast as the arithmetic goes, and then far fewer pairs.

mod bodies;
mod gravity;
mod reference;
mod simulate;
mod system;

use std::f32::consts::TAU;
use std::process::ExitCode;

use cuda_kernels::{Gpu, ViewMut};
use gravity::{Gravity, LEAPFROG, Method};
use lesson::{Error, Expected, Operation, Result, Run, Work};
use reference::Reference;
use system::System;

const SOFTENING: f32 = 0.01;
const OPENING: f32 = 0.5;
const MOST_BODIES: usize = 1 << 28;

lesson::data_kinds!(
    /// Other than a cluster. With `Opened` the tree opens every node, and so must be as exact as the other rungs.
    Data { Galaxies = "galaxies", Opened = "all opened", Massless = "mostly massless" }
);

#[derive(clap::Subcommand)]
enum Command {
    /// Move bodies under their own gravity, and draw them
    Simulate(simulate::Simulate),
}

fn main() -> ExitCode {
    let forces = |name, has_tree| {
        Operation::new("N", move |run, [count]| forces(run, count, has_tree))
            .named(name)
            .input::<f32>("bodies", "Nx4")
            .output::<f32>("accelerations", "Nx3")
            .workspace(|[n]| 128.0 * n + n.min(5e6) * 12.0)
    };
    let pairs = forces("all_pairs", false).on_gpu([[131_072], [10_007]]).on_emulator([[1024]]).edges([
        [1],
        [2],
        [129],
        [257],
        [513],
        [3001],
    ]);
    let many = forces("many", true).on_gpu([[1 << 20]]).on_gpu([([1 << 18], Data::Galaxies)]).on_emulator([[2048]]);
    let many = many.edges([[1], [33], [2049]]).edges([
        ([513], Data::Opened),
        ([1500], Data::Galaxies),
        ([700], Data::Massless),
    ]);
    // The steps of one period.
    let orbit = Operation::new("S", orbit).named("orbit").on_gpu([[1000]]).on_emulator([[400]]).edges([[203]]);
    application::main("nbody", || lesson::run!(pairs, many, orbit), |Command::Simulate(simulate)| simulate.run())
}

fn forces(run: &mut Run, count: usize, has_tree: bool) -> Result<()> {
    if count > if has_tree { MOST_BODIES } else { 1 << 24 } {
        return Err(Error::input("there may be 2^28 bodies at most, and 2^24 in all pairs"));
    }
    let kind = run.kind()?;
    let mut places = match (run.file("bodies"), kind) {
        (Some(_), _) => run.input::<f32>("bodies", [count, 4])?,
        (_, Some(Data::Galaxies)) => bodies::places(&bodies::galaxies(count, run.random("bodies"))),
        _ => bodies::places(&bodies::cluster(count, run.random("bodies"))),
    };
    if kind == Some(Data::Massless) {
        places.chunks_mut(4).filter(|body| body[0] < 0.5).for_each(|body| body[3] = 0.0);
    }
    let rows = places.as_chunks::<4>().0;
    let fits = |[place @ .., mass]: &[f32; 4]| place.iter().all(|x| x.abs() <= 1e9) && (0.0..=1e20).contains(mass);
    if let Some(body) = rows.iter().position(|body| !fits(body)) {
        return Err(Error::input(format!(
            "body {body} must lie within ±1e9, and have a mass from 0 to 1e20; change the units"
        )));
    }
    let start = Vec::from_iter(rows.iter().map(|&[x, y, z, mass]| [x, y, z, 0.0, 0.0, 0.0, mass].map(f64::from)));
    let (reference, gpu) = (Reference::new(run, rows, SOFTENING), &Gpu::on_stream(&run.stream())?.fetching_compiler());
    let on_device = gpu.upload(&places, [count, 4])?;

    // The tree's rate counts the pairs that it stands in for.
    run.work(Work::items(count * count, "interactions", 28 * count));
    run.solve(
        &[("bodies", &places), ("softening", &SOFTENING)],
        &mut run.output("accelerations", [count, 3], reference.expected([0.0; 2]))?,
    )?;
    let opening = if kind == Some(Data::Opened) { 0.0 } else { OPENING };
    let methods = match has_tree {
        true => vec![Method::SeveralBodies, Method::Tree { opening }],
        false => vec![Method::Naive, Method::Tiled, Method::SeveralBodies, Method::PairsOnce],
    };
    for method in methods {
        let is_yardstick = has_tree && method == Method::SeveralBodies;
        let Some(file) = run.rung(if is_yardstick { method.rung(false).baseline() } else { method.rung(false) })?
        else {
            continue;
        };
        // A point in place of a group is out by about 3 × opening² at worst, for two lumps in line with the body. In our
        // own data, most of that cancels.
        let squared = if let Method::Tree { opening } = method { f64::from(opening).powi(2) } else { 0.0 };
        let allowed = if run.file("bodies").is_some() { [3.0 * squared; 2] } else { [0.2 * squared, 0.02 * squared] };
        let mut accelerations = run.output("accelerations", [count, 3], reference.expected(allowed))?;
        let mut gravity = Gravity::new(gpu, &start, SOFTENING, method, &file, 3)?;
        run.check_and_time(&mut accelerations, |fields| {
            gravity.run(gpu, &on_device, ViewMut::new(fields, [count, 3])?)
        })?;
    }
    Ok(())
}

/// After one period, two bodies must be back where they started. On the way, their energy must hold.
fn orbit(run: &mut Run, [steps]: [usize; 1]) -> Result<()> {
    if !(100..=100_000).contains(&steps) {
        return Err(Error::input(
            "a period takes 100 to 100,000 steps here: fewer miss the close pass, and more only add rounding",
        ));
    }
    let Some(file) = run.rung(LEAPFROG)? else { return Ok(()) };
    let (gpu, start) = (&Gpu::on_stream(&run.stream())?.fetching_compiler(), bodies::orbit());
    let time_step = TAU / steps as f32;
    // Leapfrog's error goes with the square of the step. The factors are a few times this orbit's own.
    let (squared, rounding) = (f64::from(time_step).powi(2), 2e-6 * (steps as f64).sqrt());
    let closed = Expected::<f64>::close(start.concat(), 0.0, 8.0 * squared + rounding);
    let held = Expected::<f64>::close(vec![-0.75 * 0.25 / 2.0; 2], 6.0 * squared + rounding, 0.0);
    let fresh = || Ok((System::new(gpu, &start, 1e-4, Method::Naive, &file)?, Vec::new()));
    run.check_and_time_by(
        &mut fresh()?,
        |state| fresh().map(|new| *state = new),
        |(system, energies)| {
            for half in [steps / 2, steps - steps / 2] {
                system.advance(gpu, half, time_step)?;
                energies.push(system.download(gpu)?.1.iter().sum());
            }
            Ok(())
        },
        |(system, energies)| {
            held.check("the energies at the close pass and at the end", &[2], energies)?;
            closed.check("the bodies after one period", &[2, 7], &system.download(gpu)?.0.concat())
        },
    )
}
