//! Picks items at random: uniformly, in proportion to their weights, and without replacement.

mod judge;
mod network;
mod samplers;

use std::process::ExitCode;

use application::{interrupt, values};
use cuda_kernels::{Gpu, ViewMut};
use digits::{MOMENTUM, Recipe, Train};
use lesson::{Error, Expected, Float, Operation, Output, PyTorch, Result, Run, Work, grid, launch};
use network::{PartlyUpdated, Picking, UPDATE};
use samplers::{ALIAS, CUT_OFF, Distinct, PREFIX_SEARCH, Proportional, SORT_ALL, UNIFORM};

const RECIPE: Recipe = Recipe { epochs: 10, batch: 128, learning_rate: 0.1, shift: 0 };

lesson::data_kinds!(
    /// Other than noise.
    Weights { Equal = "equal", Zipf = "zipf", MostlyZero = "mostly zero", Huge = "huge", Tiny = "tiny", Rising = "rising", FaintLast = "faint last" }
);

#[derive(clap::Subcommand)]
enum Command {
    /// Train on MNIST or its like, updating weights picked by size, then uniformly, then all; by default 10 epochs in
    /// batches of 128 at a rate of 0.1
    Train {
        /// The share of the first layer that a step updates
        #[arg(long, value_name = "SHARE", default_value_t = 0.05, value_parser = values::share)]
        share: f32,
        #[command(flatten)]
        train: Train,
    },
}

fn main() -> ExitCode {
    use Weights::*;
    // The items, and the draws.
    let weighted = |name, replaces| {
        Operation::new("NxM", move |run, size| weighted(run, size, replaces))
            .named(name)
            .input::<f32>("weights", "N")
            .output::<i32>("picks", "M")
            .workspace(|[n, m]| 64.0 * n + 24.0 * m)
    };
    let proportional = weighted("proportional", true)
        .on_gpu([[1 << 20, 1 << 23], [50_257, 1000]])
        .on_gpu([([1 << 22, 1 << 20], Zipf)])
        .on_emulator([[10_000, 40_000]])
        .edges([[1, 1], [2, 3001], [7, 20_001], [4097, 50_000]])
        .edges([Equal, Zipf, MostlyZero, Huge, Tiny].map(|kind| ([67, 20_000], kind)))
        .edges([([70_001, 9001], MostlyZero), ([5, 20_000], Rising)]);
    let distinct = weighted("distinct", false)
        .on_gpu([[1 << 23, 1 << 17], [1 << 20, 1 << 19], [50_257, 1000]])
        .on_emulator([[20_000, 2000]])
        .edges([[1, 1], [4097, 4097], [9001, 1]])
        .edges([Equal, Zipf, Huge, Tiny].map(|kind| ([8191, 3000], kind)))
        .edges([([8193, 513], MostlyZero), ([600, 100], FaintLast)]);
    let uniform = Operation::new("NxM", uniform)
        .named("uniform")
        .output::<i32>("picks", "M")
        .workspace(|[n, m]| 64.0 * n + 24.0 * m);
    let uniform =
        uniform.on_gpu([[1_000_003, 1 << 22]]).on_emulator([[1000, 40_000]]).edges([[1, 1], [2, 2], [3, 10_001]]);
    // The images, the layer's inputs and outputs, and the picks.
    let update = Operation::new("BxIxOxM", update)
        .named("update")
        .workspace(|[b, i, o, _]| 4.0 * (b * (i + o) + 3.0 * (i + 1.0) * o));
    let update = update.on_gpu([[128, 784, 128, 5024]]).on_emulator([[16, 30, 20, 100]]).edges([
        [1, 1, 1, 2],
        [3, 36, 7, 259],
        [2, 99, 7, 31],
    ]);
    application::main(
        "weighted_sampling",
        || lesson::run!(proportional, distinct, uniform, update),
        |Command::Train { share, train }| {
            let mut session = train.begin(network::layout(), RECIPE)?;
            let ways = [
                ("by_size", Picking::BySize, share),
                ("uniformly", Picking::Uniformly, share),
                ("all", Picking::Uniformly, 1.0),
            ];
            for (name, picking, share) in ways.into_iter().take_while(|_| !interrupt::is_asked()) {
                let (gpu, batch) = (&session.device.gpu, session.recipe.batch);
                session.train(name, &mut PartlyUpdated::new(gpu, batch, picking, share, train.common.seed)?)?;
            }
            session.finish()
        },
    )
}

fn weights_of(run: &Run, items: usize) -> Result<Vec<f32>> {
    let (noise, kind) = (run.input::<f32>("weights", [items])?, run.kind()?);
    let weight = |(item, &noise): (usize, &f32)| match kind {
        None => noise,
        Some(Weights::Equal) => 0.1,
        Some(Weights::Zipf) => 1.0 / (1 + item * 7919 % items) as f32,
        Some(Weights::MostlyZero) => noise * f32::from(item % 16 == 0),
        Some(Weights::Rising) => item as f32,
        Some(Weights::FaintLast) => noise * if item + 1 == items { 1e-20 } else { 1.0 },
        Some(Weights::Huge) => noise * f32::MAX,
        Some(Weights::Tiny) => noise * f32::MIN_POSITIVE,
    };
    Ok(noise.iter().enumerate().map(weight).collect())
}

fn judged_picks(run: &mut Run, weights: &[f32], draws: usize, replaces: bool, most_bins: usize) -> Result<Output<i32>> {
    run.work(Work::items(draws, "draws", 4 * (weights.len() + draws)));
    let weights = weights.to_vec();
    run.output("picks", [draws], Expected::judged_by(move |picks| judge::judge(&weights, picks, replaces, most_bins)))
}

fn weighted(run: &mut Run, size @ [items, draws]: [usize; 2], replaces: bool) -> Result<()> {
    if items.max(draws) > 1 << 29 {
        return Err(Error::input("there may be 2^29 items or draws at most"));
    }
    let (weights, seed) = (weights_of(run, items)?, run.random("seed").bits(0));
    let possible = weights.iter().filter(|&&weight| weight != 0.0).count();
    if let Some(item) = weights.iter().position(|weight| !weight.is_finite()) {
        return Err(Error::input(format!("weight {item} is not finite")));
    } else if possible < if replaces { 1 } else { draws } {
        return Err(Error::input(format!("{possible} of the weights are not 0, which is too few for {draws} draws")));
    }
    let gpu = &Gpu::on_stream(&run.stream())?.fetching_compiler();
    let (on_device, mut picks) =
        (gpu.upload(&weights, [items])?, judged_picks(run, &weights, draws, replaces, usize::MAX)?);
    run.solve(&[("weights", &weights)], &mut picks)?;
    for (rung, is_second) in
        if replaces { [PREFIX_SEARCH, ALIAS] } else { [SORT_ALL, CUT_OFF] }.into_iter().zip([false, true])
    {
        let Some(file) = run.rung(rung)? else { continue };
        if replaces {
            let mut sampler = Proportional::new(gpu, items, &file, is_second)?;
            run.check_and_time(&mut picks, |picks| sampler.draw(gpu, &on_device, seed, ViewMut::new(picks, [draws])?))?;
        } else {
            let (mut sampler, seed) = (Distinct::new(gpu, size, &file, is_second)?, gpu.upload(&[seed], [1])?);
            run.check_and_time(&mut picks, |picks| {
                sampler.draw(gpu, on_device.view(), &seed, ViewMut::new(picks, [draws])?)
            })?;
        }
    }
    // With replacement its running sum is FP32, whose bias shows in fine bins from about a million items on.
    let mut picks = judged_picks(run, &weights, draws, replaces, if replaces { 8 } else { usize::MAX })?;
    let peer = PyTorch::new("torch_multinomial", include_str!("../peers.py"), "multinomial");
    run.pytorch_baseline(
        peer.input("weights", [items], &weights).option("draws", draws).option("replaces", replaces),
        &mut picks,
    )
}

fn uniform(run: &mut Run, size @ [items, draws]: [usize; 2]) -> Result<()> {
    let ([n, m], seed, config) =
        (grid::as_ints(size)?, run.random("seed").bits(0), grid::thread_for_each(draws.div_ceil(2))?);
    let (gpu, mut picks) =
        (Gpu::on_stream(&run.stream())?, judged_picks(run, &vec![1.0; items], draws, true, usize::MAX)?);
    run.work(Work::items(draws, "draws", 4 * draws));
    run.solve(&[], &mut picks)?;
    if let Some(kernel) = run.rung(UNIFORM)? {
        // SAFETY: the arguments match the kernel's, and there is a pick for each draw.
        run.check_and_time(&mut picks, |picks| unsafe { launch!(gpu, kernel, config, seed, n, *picks, m) })?;
    }
    let peer = PyTorch::new("torch_randint", include_str!("../peers.py"), "randint");
    run.pytorch_baseline(peer.option("items", items).option("draws", draws), &mut picks)
}

/// Every other parameter is picked, from the last one down. The picks that are left over are −1.
fn update(run: &mut Run, size @ [images, inputs, outputs, count]: [usize; 4]) -> Result<()> {
    const RATE: f32 = 0.5;
    let (all, gpu) = ((inputs + 1) * outputs, Gpu::on_stream(&run.stream())?);
    let ([b, i, o, m], _) = (grid::as_ints(size)?, grid::as_ints([all, images * inputs, images * outputs])?);
    let (x, dy) = (run.input::<f32>("x", [images, inputs])?, run.input::<f32>("dy", [images, outputs])?);
    let (velocity, weights) = (run.input::<f32>("velocity", [all])?, run.input::<f32>("weights", [all])?);
    let picks = Vec::from_iter((0..count as i64).map(|pick| (all as i64 - 1 - 2 * pick).max(-1) as i32));
    let [mut new_velocity, mut new_weights] =
        [&velocity, &weights].map(|old| Vec::from_iter(old.iter().map(|&value| f64::from(value))));
    for pick in picks.iter().filter_map(|&pick| usize::try_from(pick).ok()) {
        let input = |image: usize| x[image * inputs..][..inputs].get(pick / outputs).map_or(1.0, |&x| f64::from(x));
        let gradient: f64 =
            (0..images).map(|image| input(image) * f64::from(dy[image * outputs + pick % outputs])).sum();
        new_velocity[pick] = f64::from(MOMENTUM) * new_velocity[pick] + gradient;
        new_weights[pick] -= f64::from(RATE) * new_velocity[pick];
    }
    let expected = |values| Expected::close(values, 0.0, 4.0 * f32::ROUNDOFF * (images + 2) as f64);
    let mut both = (
        run.in_place("velocity", [all], &velocity, expected(new_velocity))?,
        run.in_place("weights", [all], &weights, expected(new_weights))?,
    );
    let Some(kernel) = run.rung(UPDATE)? else { return Ok(()) };
    let (stream, config) = (run.stream(), grid::thread_for_each(count)?);
    let (picks, x, dy, rate) =
        (stream.clone_htod(&picks)?, stream.clone_htod(&x)?, stream.clone_htod(&dy)?, stream.clone_htod(&[RATE])?);
    // SAFETY: the arguments match the kernel's, and the picks are distinct parameters, or -1.
    run.check_and_time(&mut both, |(velocity, weights)| unsafe {
        launch!(gpu, kernel, config, picks, m, x, dy, b, i, o, rate, MOMENTUM, *velocity, *weights)
    })
}
