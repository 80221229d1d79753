//! Thrust and CUB: C++ templates, reached from Rust in the two ways that work.

mod thrust;

use std::process::ExitCode;

use cudarc::driver::PushKernelArg;
use lesson::{Expected, Operation, Result, Run, Rung, Work, grid, parallel};
use thrust::Thrust;

// The CUB of CUDA 12.9 warns that it uses its own deprecated names.
const BLOCK_SORT: Rung = lesson::rung!("block_sort.cu").flags(&["-diag-suppress=1444"]);
const TILE: usize = 1024;

lesson::data_kinds!(Keys { Sorted = "sorted", Reversed = "reversed", Few = "few" });

fn main() -> ExitCode {
    let operation = |name, body: fn(&mut Run, Vec<u32>) -> Result<()>| {
        let operation = Operation::new("N", move |run, [n]| keys(run, n).and_then(|keys| body(run, keys)));
        let operation = operation.named(name).input::<u32>("x", "N").output::<u32>("y", "_").workspace(|[n]| 24.0 * n);
        let operation = operation.on_gpu([[1 << 22]]).on_emulator([[4 * TILE]]).edges([[1], [TILE - 1], [TILE + 1]]);
        operation.edges([([1500], Keys::Sorted), ([1500], Keys::Reversed), ([1500], Keys::Few)])
    };
    lesson::run!(
        operation("sort", sort),
        operation("sort_by_key", sort_by_key),
        operation("reduce", reduce),
        operation("transform", transform),
        operation("scan", scan),
        operation("sort_tiles", sort_tiles),
    )
}

fn keys(run: &Run, n: usize) -> Result<Vec<u32>> {
    let mut keys = run.input::<u32>("x", [n])?;
    match run.kind()? {
        Some(Keys::Sorted) => keys.sort_unstable(),
        Some(Keys::Reversed) => keys.sort_unstable_by(|a, b| b.cmp(a)),
        // Many ties, and the key that a short tile is padded with.
        Some(Keys::Few) => keys.iter_mut().for_each(|key| *key = u32::MAX - *key % 3),
        None => {}
    }
    Ok(keys)
}

fn sorted_in_tiles(keys: &[u32], tile: usize) -> Expected<u32> {
    let mut sorted = keys.to_vec();
    parallel::for_chunks(&mut sorted, tile, |_, tile| tile.sort_unstable());
    Expected::exact(sorted)
}

fn sorting(n: usize) -> Work {
    Work::items(n, "keys", 2 * size_of::<u32>() * n)
}

fn sort(run: &mut Run, keys: Vec<u32>) -> Result<()> {
    let mut y = run.in_place("y", [keys.len()], &keys, sorted_in_tiles(&keys, keys.len()))?;
    run.work(sorting(keys.len()));
    run.solve(&[("x", &keys)], &mut y)?;
    let Some(thrust) = Thrust::start(run)? else { return Ok(()) };
    run.check_and_time(&mut y, |y| thrust.sort(y))
}

/// The values are the keys' places, so they come out as the order that sorts the keys.
fn sort_by_key(run: &mut Run, keys: Vec<u32>) -> Result<()> {
    let (n, places) = (keys.len(), parallel::map(keys.len(), |place| place as u32));
    let mut pairs: Vec<(u32, u32)> = keys.iter().copied().zip(places.iter().copied()).collect();
    pairs.sort_by_key(|&(key, _)| key);
    let (sorted, order) = pairs.into_iter().unzip();
    let order = run.in_place("y", [n], &places, Expected::exact(order))?;
    let mut outputs = (run.in_place("keys", [n], &keys, Expected::exact(sorted))?, order);
    run.work(sorting(n));
    run.solve(&[("x", &keys), ("y", &"where in x each of the sorted keys was")], &mut outputs)?;
    let Some(thrust) = Thrust::start(run)? else { return Ok(()) };
    run.check_and_time(&mut outputs, |(keys, values)| thrust.sort_by_key(keys, values))
}

fn reduce(run: &mut Run, x: Vec<u32>) -> Result<()> {
    let mut y = run.host_output("y", [1], Expected::exact(vec![x.iter().copied().map(u64::from).sum::<u64>()]))?;
    let x = run.stream().clone_htod(&x)?;
    run.work(Work::bytes(x.num_bytes()));
    let Some(thrust) = Thrust::start(run)? else { return Ok(()) };
    run.check_and_time(&mut y, |y| thrust.sum(&x).map(|sum| y[0] = sum))
}

fn transform(run: &mut Run, x: Vec<u32>) -> Result<()> {
    let mut y = run.output("y", [x.len()], Expected::exact(x.iter().map(|x| x.wrapping_pow(2)).collect()))?;
    let x = run.stream().clone_htod(&x)?;
    run.work(Work::bytes(2 * x.num_bytes()));
    run.solve(&[("x", &x), ("y", &"x * x")], &mut y)?;
    let Some(thrust) = Thrust::start(run)? else { return Ok(()) };
    run.check_and_time(&mut y, |y| thrust.square(&x, y))
}

fn scan(run: &mut Run, x: Vec<u32>) -> Result<()> {
    let running = x.iter().scan(0_u32, |sum, &x| {
        *sum = sum.wrapping_add(x);
        Some(*sum)
    });
    let mut y = run.output("y", [x.len()], Expected::exact(running.collect()))?;
    let x = run.stream().clone_htod(&x)?;
    run.work(Work::bytes(2 * x.num_bytes()));
    run.solve(&[("x", &x)], &mut y)?;
    let Some(thrust) = Thrust::start(run)? else { return Ok(()) };
    run.check_and_time(&mut y, |y| thrust.scan(&x, y))
}

fn sort_tiles(run: &mut Run, keys: Vec<u32>) -> Result<()> {
    let (stream, n) = (run.stream(), keys.len());
    let mut y = run.in_place("y", [n], &keys, sorted_in_tiles(&keys, TILE))?;
    let config = grid::blocks(n.div_ceil(TILE), 128)?;
    run.work(sorting(n));
    run.solve(&[("x", &keys), ("y", &"x, with each 1024 keys sorted")], &mut y)?;
    if lesson::parts::toolkit_for(stream.context())?.version() < (12, 5) {
        return run.skip_rung(BLOCK_SORT, "needs CUDA 12.5 or later: NVRTC cannot compile an earlier CUB");
    }
    let Some(kernel) = run.rung(BLOCK_SORT)? else { return Ok(()) };
    // SAFETY: the arguments match the kernel's, and the array holds n keys.
    run.check_and_time(&mut y, |y| unsafe { stream.launch_builder(&kernel).arg(y).arg(&n).launch(config) })
}
