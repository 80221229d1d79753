//! Radix sort: keys are put in order digit by digit, and never compared.

mod ladder;

use std::any::TypeId;
use std::process::ExitCode;

use cuda_kernels::SortKey;
use cuda_kernels::internals::sort::{check_length, tile};
use cudarc::driver::{CudaSlice, DevicePtr};
use lesson::{Cub, Element, Expected, Operation, Output, Outputs, Result, Run, SolveInput, Step, Work, parallel};
use sorting::{Floats, Integers};

use ladder::{Method, Sorter};

const CUB: Step = Step::new("CUB").built_from(lesson::source!("cub.cu")).baseline();
const SWEPT: &[&str] = &["onesweep", "one_tile", "CUB"];

fn main() -> ExitCode {
    lesson::run!(
        operation::<u32>("unsigned", unsigned)
            .on_gpu([[1 << 28], [1000]])
            .sweep(
                SWEPT,
                [1000, 4500, 10_000, 100_003, 400_000, 1_000_000, 3_000_017, 1 << 24, 50_000_000].map(|n| [n])
            )
            .on_emulator([[tile(false) + 1]])
            .edges([[1], [257]])
            .edges([Integers::Sorted, Integers::Reversed].map(|data| ([300], data))),
        operation::<i32>("signed", signed).on_gpu([[10_000_019]]).on_emulator([[tile(false)]]).edges([[33], [7500]]),
        operation::<f32>("floats", floats)
            .on_gpu([[10_000_019]])
            .on_emulator([[tile(false)]])
            .edges([([255], Floats::Special)]),
        operation::<u32>("pairs", pairs)
            .input::<u32>("values", "N")
            .output::<u32>("sorted_values", "N")
            .workspace(|[n]| 16.0 * n)
            .on_gpu([[1 << 24]])
            .sweep(SWEPT, [3000, 50_257, 300_000, 1_000_003, 1 << 22, 20_000_000].map(|n| [n]))
            .on_emulator([[tile(true)]])
            .edges([([300], Integers::Equal), ([tile(true) + 33], Integers::Few)]),
    )
}

fn operation<K: Element>(name: &'static str, body: fn(&mut Run, usize) -> Result<()>) -> Operation<1> {
    Operation::new("N", move |run, [n]| {
        check_length(n)?;
        body(run, n)
    })
    .named(name)
    .input::<K>("keys", "N")
    .output::<K>("sorted", "N")
    .workspace(|[n]| 12.0 * n) // The spare keys, and the first rung's bits and their scan.
}

fn unsigned(run: &mut Run, n: usize) -> Result<()> {
    let mut on_host = sorting::integers(run, n)?;
    let keys = run.stream().clone_htod(&on_host)?;
    sorting::sort(&mut on_host);
    let mut sorted = run.output("sorted", [n], Expected::exact(on_host))?;
    climb::<u32, _>(run, n, &[("keys", &keys)], &mut sorted, |sorter, sorted| sorter.sort((&keys, sorted), None))?;
    by_cub(run, &keys, &mut sorted)
}

fn by_cub<K: Element>(run: &mut Run, keys: &CudaSlice<K>, sorted: &mut Output<K>) -> Result<()> {
    if run.step(CUB)? {
        // SAFETY: cub.cu declares its functions as `Cub` asks.
        let mut cub = unsafe { Cub::new(run, &format!("cub_{}", K::TYPE.name()), keys.len()) }?;
        // SAFETY: it reads that many keys and writes as many.
        run.check_and_time(sorted, |sorted| unsafe { cub.launch(keys, sorted) })?;
    }
    Ok(())
}

fn signed(run: &mut Run, n: usize) -> Result<()> {
    let keys = run.input::<i32>("keys", [n])?;
    sort_by_rank(run, &keys, |key| key.abs_diff(i32::MIN))
}

fn floats(run: &mut Run, n: usize) -> Result<()> {
    let keys = sorting::floats(run, n)?;
    sort_by_rank(run, &keys, sorting::float_rank)
}

fn sort_by_rank<K: SortKey + Element>(run: &mut Run, keys: &[K], rank: fn(K) -> u32) -> Result<()> {
    let n = keys.len();
    let mut sorted = run.output("sorted", [n], gathered(keys, &sorting::stable_order(n, |i| rank(keys[i]))))?;
    // CUB takes the two zeros for equal, where `total_cmp` does not.
    let suits_cub =
        TypeId::of::<K>() != TypeId::of::<f32>() || keys.iter().all(|&key| rank(key) != sorting::float_rank(-0.0));
    let keys = run.stream().clone_htod(keys)?;
    climb::<K, _>(run, n, &[("keys", &keys)], &mut sorted, |sorter, sorted| sorter.sort((&keys, sorted), None))?;
    if suits_cub { by_cub(run, &keys, &mut sorted) } else { Ok(()) }
}

fn pairs(run: &mut Run, n: usize) -> Result<()> {
    let keys = sorting::integers(run, n)?;
    // Unless the user gives values, they are the keys' indices, and the result is NumPy's stable argsort.
    let values = if run.file("values").is_some() { run.input("values", [n])? } else { (0..n as u32).collect() };
    let order = sorting::stable_order(n, |i| keys[i]);
    let sorted = run.output("sorted", [n], gathered(&keys, &order))?;
    let mut outputs = (sorted, run.output("sorted_values", [n], gathered(&values, &order))?);
    let (keys, values) = (run.stream().clone_htod(&keys)?, run.stream().clone_htod(&values)?);
    climb::<u32, _>(run, n, &[("keys", &keys), ("values", &values)], &mut outputs, |sorter, sorted| {
        sorter.sort((&keys, sorted.0), Some((&values, sorted.1)))
    })?;
    if run.step(CUB)? {
        // SAFETY: cub.cu declares it as `Cub` asks.
        let (mut cub, stream) = (unsafe { Cub::new(run, "cub_pairs", n) }?, run.stream());
        run.check_and_time(&mut outputs, |sorted| {
            let [from, to] =
                [[&keys, &values], [sorted.0, sorted.1]].map(|pair| pair.map(|array| array.device_ptr(&stream).0));
            // SAFETY: it takes two such pairs of addresses, and each array has n elements.
            unsafe { cub.launch_at(from.as_ptr() as u64, to.as_ptr() as u64) }
        })?;
    }
    Ok(())
}

fn gathered<T: Element>(elements: &[T], order: &[u32]) -> Expected<T> {
    Expected::exact(parallel::map(order.len(), |i| elements[order[i] as usize]))
}

fn climb<K: SortKey, O: Outputs>(
    run: &mut Run,
    n: usize,
    inputs: &[(&str, &dyn SolveInput)],
    outputs: &mut O,
    launch: impl Fn(&mut Sorter, O::Buffers<'_>) -> Result<()>,
) -> Result<()> {
    let pairs = inputs.len() == 2;
    run.work(Work::items(n, "keys", n * if pairs { 16 } else { 8 }));
    run.solve(inputs, outputs)?;
    for method in [Method::OneBit, Method::LocalSort, Method::Onesweep, Method::OneTile] {
        let Some(mut sorter) = Sorter::start::<K>(run, method, n, pairs)? else { continue };
        run.check_and_time(outputs, |buffers| launch(&mut sorter, buffers))?;
    }
    Ok(())
}
