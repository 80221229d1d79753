//! Constant memory: a table that all lanes read in step, and a table that each lane reads where it likes.

use std::process::ExitCode;

use cudarc::driver::{CudaSlice, PushKernelArg};
use lesson::{Case, Error, Expected, Kernel, Operation, Output, Result, Run, Rung, Work, grid, parallel};

const TERMS: usize = 64;
const KEYS: usize = 256;
const THREADS: u32 = 256;

/// Where a kernel finds its table.
enum Place {
    Global,
    Constant,
    Argument,
}

const POLYNOMIAL: [(Rung, Place); 3] = [
    (lesson::rung!("1_global.cu").baseline(), Place::Global),
    (lesson::rung!("2_constant.cu"), Place::Constant),
    (lesson::rung!("3_argument.cu"), Place::Argument),
];
const LOOKUP: [(Rung, Place); 2] = [
    (lesson::rung!("4_global_lookup.cu").baseline(), Place::Global),
    (lesson::rung!("5_constant_lookup.cu"), Place::Constant),
];

lesson::data_kinds!(Keys { Runs = "runs" });

fn main() -> ExitCode {
    let edges = [[1], [31], [257], [4099]];
    let both_kinds = |n| [Case::from([n]), ([n], Keys::Runs).into()];
    lesson::run!(
        Operation::new("N", polynomial)
            .named("polynomial")
            .input::<f32>("x", "N")
            .input::<f32>("coefficients", "64")
            .output::<f32>("y", "N")
            .on_gpu([[1 << 24]])
            .on_emulator([[4096]])
            .edges(edges),
        Operation::new("N", lookup)
            .named("lookup")
            .input::<u8>("keys", "N")
            .input::<f32>("table", "256")
            .output::<f32>("y", "N")
            .on_gpu(both_kinds(1 << 24))
            .on_emulator(both_kinds(4096))
            .edges(edges),
    )
}

fn polynomial(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (x, table) = (run.input::<f32>("x", [n])?, table::<TERMS>(run, "coefficients")?);
    let horner = |table: &[f32], x: f32| table.iter().fold(0.0, |sum, &c| sum * f64::from(x) + f64::from(c));
    // Each step rounds once, by a share of what it would hold if no terms cancelled.
    let (magnitudes, roundings) = (table.map(f32::abs), (TERMS + 1) as f64 * f64::from(f32::EPSILON) / 2.0);
    let bounds = parallel::map(n, |i| roundings * horner(&magnitudes, x[i].abs()));
    let mut y = run.output("y", [n], Expected::within(parallel::map(n, |i| horner(&table, x[i])), bounds))?;

    let x = run.stream().clone_htod(&x)?;
    run.work(Work::flops(2 * TERMS * n, 2 * x.num_bytes()));
    run.solve(&[("x", &x), ("coefficients", &&table[..]), ("coefficients[0]", &"that of the highest power")], &mut y)?;
    for (rung, place) in POLYNOMIAL {
        run_rung(run, rung.define("TERMS", TERMS as i64), place, &table, &x, &mut y)?;
    }
    Ok(())
}

fn lookup(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (mut keys, table) = (run.input::<u8>("keys", [n])?, table::<KEYS>(run, "table")?);
    if run.kind()? == Some(Keys::Runs) {
        // One key for all the lanes of a warp.
        keys.chunks_mut(32).for_each(|warp| warp.fill(warp[0]));
    }
    let mut y = run.output("y", [n], Expected::exact(parallel::map(n, |i| table[usize::from(keys[i])])))?;

    let keys = run.stream().clone_htod(&keys)?;
    run.work(Work::bytes(keys.num_bytes() + n * size_of::<f32>()));
    run.solve(&[("keys", &keys), ("table", &&table[..])], &mut y)?;
    for (rung, place) in LOOKUP {
        run_rung(run, rung, place, &table, &keys, &mut y)?;
    }
    Ok(())
}

fn table<const LEN: usize>(run: &Run, name: &str) -> Result<[f32; LEN]> {
    let values = run.input::<f32>(name, [LEN])?;
    Ok(std::array::from_fn(|i| values[i]))
}

fn run_rung<T, const LEN: usize>(
    run: &mut Run,
    rung: Rung,
    place: Place,
    table: &[f32; LEN],
    x: &CudaSlice<T>,
    y: &mut Output<f32>,
) -> Result<()> {
    let Some(kernel) = run.rung(rung)? else { return Ok(()) };
    let (stream, n) = (run.stream(), x.len());
    let config = grid::blocks(n.div_ceil(THREADS as usize), THREADS)?;
    let table_in_global = stream.clone_htod(table)?;
    if let Place::Constant = place {
        fill_constant(run, &kernel, table)?;
    }
    run.check_and_time(y, |y| {
        let mut launch = stream.launch_builder(&kernel);
        launch.arg(x).arg(y).arg(&n);
        match place {
            Place::Global => launch.arg(&table_in_global),
            Place::Argument => launch.arg(table),
            Place::Constant => &mut launch,
        };
        // SAFETY: the arguments match the kernel's, both arrays hold n values, and the table has every index used.
        unsafe { launch.launch(config) }
    })
}

/// A `__constant__` array belongs to its module. The host finds it there by name, and copies to it as to any other.
fn fill_constant(run: &Run, kernel: &Kernel, values: &[f32]) -> Result<()> {
    let stream = run.stream();
    let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_ne_bytes()).collect();
    let found = kernel.module().get_global("table", &stream).ok().filter(|table| table.len() == bytes.len());
    let missing = || Error::input(format!("the kernel's file needs a `__constant__ float table[{}]`", values.len()));
    Ok(stream.memcpy_htod(&bytes, &mut found.ok_or_else(missing)?)?)
}
