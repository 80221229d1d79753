//! Softmax: a reduction and a map over each row, for the price of reading it once.

mod cudnn;
mod logits;
mod reference;

use std::process::ExitCode;

use cudarc::cudnn::CudnnDataType;
use cudarc::driver::{CudaSlice, DevicePtr, DevicePtrMut, LaunchConfig};
use half::f16;
use lesson::{Float, Operation, Output, PyTorch, Result, Run, Rung, Work, grid, parallel, rung};
use softmax::launch::{self, BACKWARD, FORWARD};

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
            .on_emulator([[32, 1024]])
            .edges([[1, 1], [131, 1], [67, 10], [5, 127], [5, 1023], [3, 1028], [2, 4096]])
            .edges(["large", "masked", "special"].map(|data| ([6, 1023], data)))
            .edges([([6, 10], "masked"), ([2, VOCABULARY], "ends")]),
        forward_operation::<f16>("fp16")
            .on_gpu([LARGE[0]])
            .on_emulator([[32, 1024]])
            .edges([[1, 1], [67, 10]])
            .edges([([6, 1023], "large"), ([6, 1023], "masked"), ([9, 263], "ends")]),
        Operation::new("RxC", backward)
            .named("backward")
            .input::<f32>("y", "RxC")
            .input::<f32>("dy", "RxC")
            .output::<f32>("dx", "RxC")
            .on_gpu([[16384, 4096]])
            .on_emulator([[32, 1024]])
            .edges([[1, 1], [67, 10]])
            .edges([([6, 1023], "large"), ([6, 1023], "masked"), ([2, VOCABULARY], "ends"), ([1, TOO_LONG], "ends")]),
    )
}

fn forward_operation<T: Float + CudnnDataType>(name: &'static str) -> Operation<2> {
    Operation::new("RxC", forward::<T>).named(name).input::<T>("x", "RxC").output::<T>("y", "RxC")
}

fn forward<T: Float + CudnnDataType>(run: &mut Run, shape @ [rows, cols]: [usize; 2]) -> Result<()> {
    let stream = run.stream();
    let on_chip = launch::on_chip::<T>(stream.context(), FORWARD, &[0; 2], shape)?;
    let (host_x, is_noise) = (logits::<T>(run, "x", shape)?, run.data().is_empty() && run.file("x").is_none());
    let x = stream.clone_htod(&host_x)?;
    let mut y = run.output("y", shape, reference::forward(&host_x, cols, is_noise, false))?;

    run.work(Work::bytes(2 * x.num_bytes()));
    for (rung, config) in [
        (THREE_PASSES, threads_for_each_row(1, rows)?),
        (ONLINE, threads_for_each_row(1, rows)?),
        (WARP_PER_ROW, threads_for_each_row(32, rows)?),
        (BLOCK_PER_ROW, block_for_each_row(shape)?),
    ] {
        try_rung(run, (rung.of_type::<T>(), config), &[&x], &mut y, shape)?;
    }
    try_rung(run, on_chip, &[&x], &mut y, shape)?;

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
    let on_chip = launch::on_chip::<f32>(stream.context(), BACKWARD, &[0; 3], shape)?;
    let (mut y, dy) = (logits::<f32>(run, "y", shape)?, run.input::<f32>("dy", shape)?);
    if run.file("y").is_none() {
        let exact = reference::softmax(&y, cols, f64::from);
        y = parallel::map(y.len(), |i| exact[i] as f32);
    }
    let is_noise = run.data().is_empty() && run.file("y").or(run.file("dy")).is_none();
    let mut dx = run.output("dx", shape, reference::backward(&y, &dy, cols, is_noise))?;
    let (y, dy) = (stream.clone_htod(&y)?, stream.clone_htod(&dy)?);

    run.work(Work::bytes(3 * y.num_bytes()));
    for rung in [(BACKWARD_TWO_PASSES, block_for_each_row(shape)?), on_chip] {
        try_rung(run, rung, &[&y, &dy], &mut dx, shape)?;
    }
    run.copy_baseline()?;
    cudnn::backward(run, [&y, &dy], &mut dx, shape)
}

fn threads_for_each_row(threads: usize, rows: usize) -> Result<LaunchConfig> {
    grid::blocks(rows.div_ceil(THREADS / threads), THREADS as u32)
}

/// About eight elements for each thread.
fn block_for_each_row([rows, cols]: [usize; 2]) -> Result<LaunchConfig> {
    grid::blocks(rows, cols.div_ceil(8).next_multiple_of(32).min(1024) as u32)
}

fn try_rung<T: Float>(
    run: &mut Run,
    (rung, config): (Rung, LaunchConfig),
    inputs: &[&CudaSlice<T>],
    output: &mut Output<T>,
    shape: [usize; 2],
) -> Result<()> {
    let (stream, Some(kernel)) = (run.stream(), run.rung(rung)?) else { return Ok(()) };
    run.check_and_time(output, |output| {
        let inputs = inputs.iter().map(|input| input.device_ptr(&stream).0);
        let matrices: Vec<u64> = inputs.chain([output.device_ptr_mut(&stream).0]).collect();
        // SAFETY: these are the rung's matrices and its grid. All have that shape, and are aligned as allocations are.
        unsafe { launch::launch(&stream, (&kernel, config), &matrices, shape) }
    })
}
