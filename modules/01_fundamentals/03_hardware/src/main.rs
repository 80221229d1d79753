//! The hardware: its limits, its two peak speeds, and a kernel that goes after each.

mod properties;

use std::process::ExitCode;

use cudarc::driver::PushKernelArg;
use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, CU_DEVICE_ATTRIBUTE_WARP_SIZE,
};
use lesson::report::rounded;
use lesson::{Expected, Operation, Result, Run, Rung, Work, grid, parallel};

const LARGEST_BLOCK: Rung = lesson::rung!("1_largest_block.cu").baseline();
const MOVE_BYTES: Rung = lesson::rung!("2_move_bytes.cu");
const MULTIPLY_ADD: Rung =
    lesson::rung!("3_multiply_add.cu").define("CHAINS", CHAINS as i64).define("STEPS", STEPS as i64).baseline();
const THREADS: u32 = 256;

const CHAINS: usize = 8;
const STEPS: usize = 1024;
/// Each step makes v into v × (1 + GROWTH) + GROWTH, which multiplies v + 1 by 1 + GROWTH. So the CPU can check all the
/// steps with one power, and a single step that is left out shows.
const GROWTH: f32 = 1.0 / 1024.0;

fn main() -> ExitCode {
    let on_floats = |name, body: fn(&mut Run, [usize; 1]) -> Result<()>| {
        Operation::new("N", body).named(name).input::<f32>("x", "N").output::<f32>("y", "N")
    };
    let limits = Operation::new("N", limits).named("properties").output::<u32>("warp", "N");
    lesson::run!(
        limits.on_gpu([[2048]]).on_emulator([[2048]]).edges([[1025]]),
        on_floats("bandwidth", bandwidth).on_gpu([[1 << 27]]).on_emulator([[1 << 16]]).edges([
            [1],
            [6],
            [1023],
            [1025]
        ]),
        on_floats("arithmetic", arithmetic).on_gpu([[1 << 22]]).on_emulator([[1024]]).edges([[1], [257]]),
    )
}

fn limits(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let stream = run.stream();
    let context = stream.context();
    run.note(properties::describe(context, run.device())?);

    let threads = context.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as usize;
    let lanes = context.attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE)? as usize;
    let mut warp = run.output("warp", [n], Expected::exact(parallel::map(n, |i| (i % threads / lanes) as u32)))?;
    let config = grid::blocks(n.div_ceil(threads), threads as u32)?;
    let Some(kernel) = run.rung(LARGEST_BLOCK)? else { return Ok(()) };
    // SAFETY: the arguments match the kernel's, and the array holds n values.
    run.check_and_time(&mut warp, |warp| unsafe { stream.launch_builder(&kernel).arg(warp).arg(&n).launch(config) })
}

fn bandwidth(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (stream, input) = (run.stream(), run.input::<f32>("x", [n])?);
    let x = stream.clone_htod(&input)?;
    let mut y = run.output("y", [n], Expected::exact(input))?;
    let config = grid::blocks(n.div_ceil(4 * THREADS as usize), THREADS)?;

    // Each byte crosses the bus twice: once to be read, and once to be written.
    run.work(Work::bytes(2 * x.num_bytes()));
    run.solve(&[("x", &x)], &mut y)?;
    if let Some(kernel) = run.rung(MOVE_BYTES)? {
        // SAFETY: the arguments match the kernel's. Both arrays hold n floats and are aligned, as allocations are.
        run.check_and_time(&mut y, |y| unsafe {
            stream.launch_builder(&kernel).arg(&x).arg(y).arg(&n).launch(config)
        })?;
    }
    run.copy_baseline()?;
    set_beside_peak(run, run.device().peak_bandwidth);
    Ok(())
}

fn arithmetic(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (stream, input) = (run.stream(), run.input::<f32>("x", [n])?);
    let x = stream.clone_htod(&input)?;
    let mut y = run.output("y", [n], sums_of_chains(&input))?;
    let (config, factor) = (grid::blocks(n.div_ceil(THREADS as usize), THREADS)?, 1.0 + GROWTH);

    run.work(Work::flops(2 * CHAINS * STEPS * n, 2 * x.num_bytes()));
    let Some(kernel) = run.rung(MULTIPLY_ADD)? else { return Ok(()) };
    // SAFETY: the arguments match the kernel's, and both arrays hold n floats.
    run.check_and_time(&mut y, |y| unsafe {
        stream.launch_builder(&kernel).arg(&x).arg(y).arg(&n).arg(&factor).arg(&GROWTH).launch(config)
    })?;
    set_beside_peak(run, run.device().peak_fp32);
    Ok(())
}

fn sums_of_chains(x: &[f32]) -> Expected<f32> {
    let gain = f64::from(1.0 + GROWTH).powi(STEPS as i32);
    let total = |x: f64| (0..CHAINS).map(|chain| (x + chain as f64 + 1.0) * gain - 1.0).sum::<f64>();
    // Every step and every addition rounds once, and no rounding grows by more than the values themselves do.
    let roundings = (STEPS + CHAINS + 1) as f64 * f64::from(f32::EPSILON) / 2.0;
    let bound = |x: f64| roundings * total(x.abs() + 2.0);
    Expected::within(parallel::map(x.len(), |i| total(x[i].into())), parallel::map(x.len(), |i| bound(x[i].into())))
}

/// Says what share of the peak each row reached. The emulator has neither rates nor peaks, so there it says nothing.
fn set_beside_peak(run: &mut Run, peak: Option<f64>) {
    let share = |row: &lesson::report::Row| {
        let (rate, unit, peak) = (row.rate?, row.unit.as_ref()?, peak?);
        let percent = 100.0 * rate / peak;
        Some(format!(
            "{}: measured {} of a peak of {} {unit}, or {percent:.0}%",
            row.rung,
            rounded(rate),
            rounded(peak)
        ))
    };
    for line in run.rows().into_iter().filter_map(share).collect::<Vec<_>>() {
        run.note(line);
    }
}
