//! Softmax: a reduction and a map over each row, for the price of reading it once.

mod cudnn;
mod logits;

use std::process::ExitCode;

use cuda_kernels::{Gpu, Softmax, View, ViewMut, softmax, softmax_backward};
use cudarc::cudnn::CudnnDataType;
use cudarc::driver::{CudaSlice, LaunchConfig, PushKernelArg};
use half::f16;
use lesson::{Float, Operation, Output, PyTorch, Result, Run, Rung, Work, grid, parallel, rung};
use references::{SWEPT_ROWS, softmax as reference};

use logits::Logits::{Ends, Large, Masked, Peaks, Special};
use logits::logits;

const THREE_PASSES: Rung = rung!("1_three_passes.cu");
const ONLINE: Rung = rung!("2_online.cu");
const WARP_PER_ROW: Rung = rung!("3_warp_per_row.cu");
const BLOCK_PER_ROW: Rung = rung!("4_block_per_row.cu");
const BACKWARD_TWO_PASSES: Rung = rung!("6_backward_two_passes.cu");

const THREADS: usize = 128;
/// The sizes at which `torch.compile` is timed too. It takes seconds to compile for each.
const LARGE: [[usize; 2]; 2] = [[32768, 4096], [4096, 32768]];
/// GPT-2's.
const VOCABULARY: usize = 50257;
/// More than eight blocks can hold.
const TOO_LONG: usize = 270_001;

fn main() -> ExitCode {
    lesson::run!(
        forward_operation::<f32>("forward")
            .on_gpu(LARGE)
            .on_gpu([[1024, VOCABULARY], [1 << 22, 10]])
            .sweep(&["on_chip", "copy"], SWEPT_ROWS)
            .on_emulator([[32, 4096]])
            .edges([[1, 1], [131, 1], [67, 10], [5, 127], [5, 1023], [3, 1028], [2, 4096]])
            .edges([Large, Masked, Special].map(|data| ([6, 1023], data)))
            .edges([([6, 10], Masked), ([2, VOCABULARY], Ends), ([128, 128], Peaks), ([64, 2112], Peaks)]),
        forward_operation::<f16>("fp16")
            .on_gpu([LARGE[0]])
            .sweep(&["on_chip", "copy"], SWEPT_ROWS)
            .on_emulator([[32, 4096]])
            .edges([[1, 1], [67, 10]])
            .edges([([6, 1023], Large), ([6, 1023], Masked), ([9, 263], Ends), ([64, 264], Peaks)]),
        Operation::new("RxC", backward)
            .named("backward")
            .input::<f32>("y", "RxC")
            .input::<f32>("dy", "RxC")
            .output::<f32>("dx", "RxC")
            .on_gpu([[16384, 4096]])
            .sweep(&["backward_on_chip", "copy"], SWEPT_ROWS)
            .on_emulator([[32, 1024]])
            .edges([[1, 1], [67, 10]])
            .edges([([6, 1023], Large), ([6, 1023], Masked), ([2, VOCABULARY], Ends), ([1, TOO_LONG], Ends)]),
    )
}

fn forward_operation<T: Float + CudnnDataType>(name: &'static str) -> Operation<2> {
    Operation::new("RxC", forward::<T>).named(name).input::<T>("x", "RxC").output::<T>("y", "RxC")
}

fn forward<T: Float + CudnnDataType>(run: &mut Run, shape @ [rows, cols]: [usize; 2]) -> Result<()> {
    let stream = run.stream();
    grid::as_ints([cols])?;
    let (host_x, is_noise) = (logits::<T>(run, "x", shape)?, run.data().is_empty() && run.file("x").is_none());
    let x = stream.clone_htod(&host_x)?;
    let mut y = run.output("y", shape, reference::forward(&host_x, cols, is_noise, false))?;

    run.work(Work::bytes(2 * x.num_bytes()));
    if run.wants_solve() && is_noise && reference::drifts(cols, cols) {
        // One of its threads may add up a whole row.
        run.solve(
            &[("x", &x)],
            &mut run.output("y", shape, reference::drifting(&host_x, cols, cols.min(reference::LONGEST_CHAIN)))?,
        )?;
    } else {
        run.solve(&[("x", &x)], &mut y)?;
    }
    let block = block_for_each_row(shape)?;
    for (rung, config, threads) in [
        (THREE_PASSES, threads_for_each_row(1, rows)?, 1),
        (ONLINE, threads_for_each_row(1, rows)?, 1),
        (WARP_PER_ROW, threads_for_each_row(32, rows)?, 32),
        (BLOCK_PER_ROW, block, block.block_dim.0 as usize),
    ] {
        let (rung, chain) = (rung.of_type::<T>(), cols.div_ceil(threads));
        if chain > reference::LONGEST_CHAIN {
            let reason =
                format!("a thread would add up {chain} terms, and past 2^22 a float's sum loses too much of each");
            run.skip_rung(rung, reason)?;
        } else if is_noise && reference::drifts(cols, chain) {
            let mut y = run.output("y", shape, reference::drifting(&host_x, cols, chain))?;
            try_rung(run, (rung, config), &[&x], &mut y, shape)?;
        } else {
            try_rung(run, (rung, config), &[&x], &mut y, shape)?;
        }
    }
    try_library(run, "on_chip", softmax(View::new(&x, shape)?), &mut y, shape)?;

    run.copy_baseline()?;
    cudnn::forward(run, (&host_x, &x), &mut y, shape, is_noise)?;
    if size_of::<T>() == 4 && LARGE.contains(&shape) {
        let peer = PyTorch::new("torch.compile", include_str!("../peers.py"), "softmax");
        run.pytorch_baseline(peer.input("x", shape, &host_x), &mut y)?;
    }
    Ok(())
}

fn backward(run: &mut Run, shape @ [_, cols]: [usize; 2]) -> Result<()> {
    let stream = run.stream();
    grid::as_ints([cols])?;
    let (mut y, dy) = (logits::<f32>(run, "y", shape)?, run.input::<f32>("dy", shape)?);
    if run.file("y").is_none() {
        let exact = reference::softmax(&y, cols, f64::from);
        y = parallel::map(y.len(), |i| exact[i] as f32);
    }
    let is_noise = run.data().is_empty() && run.file("y").or(run.file("dy")).is_none();
    let mut dx = run.output("dx", shape, reference::backward(&y, &dy, cols, is_noise))?;
    let (y, dy) = (stream.clone_htod(&y)?, stream.clone_htod(&dy)?);

    run.work(Work::bytes(3 * y.num_bytes()));
    run.solve(&[("y", &y), ("dy", &dy)], &mut dx)?;
    try_rung(run, (BACKWARD_TWO_PASSES, block_for_each_row(shape)?), &[&y, &dy], &mut dx, shape)?;
    let on_chip = softmax_backward(View::new(&y, shape)?, View::new(&dy, shape)?);
    try_library(run, "backward_on_chip", on_chip, &mut dx, shape)?;
    run.copy_baseline()?;
    cudnn::backward(run, [&y, &dy], &mut dx, shape)
}

fn threads_for_each_row(threads: usize, rows: usize) -> Result<LaunchConfig> {
    grid::blocks(rows.div_ceil(THREADS / threads), THREADS as u32)
}

/// Four to eight elements for each thread. A power of two, so that a kernel may halve its block again and again.
fn block_for_each_row([rows, cols]: [usize; 2]) -> Result<LaunchConfig> {
    grid::blocks(rows, cols.div_ceil(8).next_power_of_two().clamp(32, 1024) as u32)
}

/// A rung takes its inputs, its output, and then the rows and the columns.
fn try_rung<T: Float>(
    run: &mut Run,
    (rung, config): (Rung, LaunchConfig),
    inputs: &[&CudaSlice<T>],
    output: &mut Output<T>,
    [rows, cols]: [usize; 2],
) -> Result<()> {
    let (stream, [cols], Some(kernel)) = (run.stream(), grid::as_ints([cols])?, run.rung(rung)?) else { return Ok(()) };
    run.check_and_time(output, |output| {
        let mut launch = stream.launch_builder(&kernel);
        for &input in inputs {
            launch.arg(input);
        }
        // SAFETY: these are the rung's matrices and its grid, and all have that shape.
        unsafe { launch.arg(output).arg(&rows).arg(&cols).launch(config) }
    })
}

/// The last rungs are the library's, which picks a team to suit the rows.
fn try_library<T: Float>(
    run: &mut Run,
    name: &'static str,
    call: Softmax<T>,
    output: &mut Output<T>,
    shape: [usize; 2],
) -> Result<()> {
    let gpu = Gpu::on_stream(&run.stream())?.fetching_compiler();
    let Some(kernel) = run.rung(Rung::of(call.program(&gpu, shape)?).named(name))? else { return Ok(()) };
    // SAFETY: the kernel is that rung's, or the user's file with the same parameters.
    unsafe { gpu.substitute(kernel.loaded()) };
    run.check_and_time(output, |output| call.run(&gpu, ViewMut::new(output, shape)?))
}
