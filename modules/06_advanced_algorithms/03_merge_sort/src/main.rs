//! Merge sort: a stable sort of anything that can be compared.

mod ladder;

use std::process::ExitCode;

use cudarc::driver::CudaSlice;
use lesson::{Cub, Element, Error, Expected, Operation, Output, Result, Run, Step, parallel};
use sorting::{Floats, Integers};

use ladder::{RUN, TILE, climb};

const CUB: Step = Step::new("CUB").built_from(lesson::source!("cub.cu")).baseline();
/// The kernels' indices are `int`, and reach twice the width of a run.
const MAX_ITEMS: usize = 1 << 30;

fn main() -> ExitCode {
    lesson::run!(
        operation::<u32>("unsigned", "N", unsigned)
            .on_gpu([[1 << 26]])
            .on_emulator([[4 * TILE]])
            .edges([[1], [RUN + 1], [TILE - 1], [2 * TILE + 1]])
            .edges([Integers::Sorted, Integers::Reversed].map(|data| ([TILE + 100], data)))
            .edges([([RUN + 1], Integers::Reversed)]),
        operation::<f32>("floats", "N", floats)
            .on_gpu([[10_000_019]])
            .on_emulator([[2 * TILE]])
            .edges([([TILE + 300], Floats::Special)]),
        operation::<u32>("pairs", "Nx2", pairs)
            .on_gpu([([10_000_019], Integers::Few)])
            .on_emulator([([2 * TILE], Integers::Few)])
            .edges([([TILE + 1], Integers::Equal), ([2 * TILE + 50], Integers::Few)]),
    )
}

fn operation<K: Element>(
    name: &'static str,
    shape: &'static str,
    body: fn(&mut Run, usize) -> Result<()>,
) -> Operation<1> {
    let within_limit = move |run: &mut Run, [n]: [usize; 1]| match n {
        ..=MAX_ITEMS => body(run, n),
        _ => Err(Error::input(format!("N may be {MAX_ITEMS} at most, because the indices are 32 bits wide"))),
    };
    Operation::new("N", within_limit)
        .named(name)
        .input::<K>("keys", "N")
        .output::<K>("sorted", shape)
        .workspace(|[n]| 12.0 * n)
}

fn unsigned(run: &mut Run, n: usize) -> Result<()> {
    let mut on_host = sorting::integers(run, n)?;
    let keys = run.stream().clone_htod(&on_host)?;
    sorting::sort(&mut on_host);
    let mut sorted = run.output("sorted", [n], Expected::exact(on_host))?;
    climb(run, &[], n, &keys, &mut sorted)?;
    by_cub(run, "cub_unsigned", n, &keys, &mut sorted)
}

/// `function` must be the one of cub.cu that sorts such items.
fn by_cub<T: Element>(
    run: &mut Run,
    function: &str,
    n: usize,
    items: &CudaSlice<T>,
    sorted: &mut Output<T>,
) -> Result<()> {
    if run.step(CUB)? {
        // SAFETY: cub.cu declares its functions as `Cub` asks.
        let mut cub = unsafe { Cub::new(run, function, n) }?;
        // SAFETY: it reads n items and writes as many.
        run.check_and_time(sorted, |sorted| unsafe { cub.launch(items, sorted) })?;
    }
    Ok(())
}

fn floats(run: &mut Run, n: usize) -> Result<()> {
    let keys = sorting::floats(run, n)?;
    // Adding zero turns -0 into +0, so the two tie.
    let order =
        sorting::stable_order(n, |i| if keys[i].is_nan() { u32::MAX } else { sorting::float_rank(keys[i] + 0.0) });
    let mut sorted = run.output("sorted", [n], Expected::exact(parallel::map(n, |i| keys[order[i] as usize])))?;
    let keys = run.stream().clone_htod(&keys)?;
    climb(run, &["-DFLOATS"], n, &keys, &mut sorted)?;
    by_cub(run, "cub_floats", n, &keys, &mut sorted)
}

/// Each key carries its index, which shows whether equal keys have kept their order.
fn pairs(run: &mut Run, n: usize) -> Result<()> {
    let keys = sorting::integers(run, n)?;
    let order = sorting::stable_order(n, |i| keys[i]);
    let expected = parallel::map(n, |i| [keys[order[i] as usize], order[i]]).into_flattened();
    let mut sorted = run.output("sorted", [n, 2], Expected::exact(expected))?;
    let pairs = run.stream().clone_htod(parallel::map(n, |i| [keys[i], i as u32]).as_flattened())?;
    climb(run, &["-DPAIRS"], n, &pairs, &mut sorted)?;
    by_cub(run, "cub_pairs", n, &pairs, &mut sorted)
}
