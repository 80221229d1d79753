//! Launches the rungs, which are the same for the sum and the maximum.

use std::collections::BTreeSet;

use cuda_kernels::internals::reduce::{HEADERS, REPEATABLE, THREADS, TILE, per_thread};
use cuda_kernels::{Gpu, View, ViewMut};
use cudarc::driver::{CudaSlice, PushKernelArg};
use lesson::{Cub, Error, Expected, Kernel, Result, Run, Rung, Step, Work, grid};

use crate::{Peak, peaks};

const MULTI_PASS: [Rung; 3] =
    [lesson::rung!("1_interleaved.cu"), lesson::rung!("2_sequential.cu"), lesson::rung!("3_shuffle.cu")];
const SINGLE_PASS: Rung = lesson::rung!("4_single_pass.cu");
const CUB: Step = Step::new("CUB").built_from(lesson::source!("cub.cu")).baseline();

/// The threads of a block in the multi-pass rungs, and so the elements that it takes.
const SMALL_BLOCK: usize = 256;
const PER_THREAD: usize = TILE / THREADS as usize;
/// The additions that a value passes through in `block_reduce`.
const BLOCK_DEPTH: usize = 10;
const REPEATS: usize = 5;

/// What sets the sum and the maximum apart.
pub struct Reduction<'a> {
    /// Chooses the operation in operation.cuh.
    pub is_maximum: bool,
    pub neutral: f32,
    pub cub_function: &'static str,
    /// The result, given the most operations that any one element passes through.
    pub expected: &'a dyn Fn(usize) -> Expected<f32>,
    /// The kind of a maximum's case.
    pub peak: Option<Peak>,
}

pub fn climb(run: &mut Run, values: &[f32], reduction: &Reduction) -> Result<()> {
    let stream = run.stream();
    let (n, x) = (values.len(), stream.clone_htod(values)?);
    let places = |loads_vectors| peaks::places(reduction.peak, n, loads_vectors);
    let start = |run: &mut Run, rung: Rung| {
        run.rung(if reduction.is_maximum { rung.define("MAXIMUM", 1) } else { rung }.headers(HEADERS))
    };
    let output = |run: &Run, depth: usize| run.output("result", [1], (reduction.expected)(depth.min(n)));
    run.work(Work::bytes(x.num_bytes()));
    run.solve(&[("x", &x)], &mut output(run, n)?)?;
    peaks::offer_each(run, values, &[places(false), places(true)].concat())?;

    for rung in MULTI_PASS {
        let Some(kernel) = start(run, rung)? else { continue };
        let mut levels = levels(run, n)?;
        let mut result = output(run, (levels.len() + 1) * SMALL_BLOCK.ilog2() as usize)?;
        peaks::find_each(run, values, &places(false), |x, result| launch_passes(&kernel, x, &mut levels, result))?;
        run.check_and_time(&mut result, |result| launch_passes(&kernel, &x, &mut levels, result))?;
    }

    let blocks = n.div_ceil(TILE);
    let config = grid::blocks(blocks, THREADS)?;
    if let Some(kernel) = start(run, SINGLE_PASS)? {
        let neutral = stream.clone_htod(&[reduction.neutral])?;
        let launch_on = |x: &CudaSlice<f32>, result: &mut CudaSlice<f32>| {
            stream.memcpy_dtod(&neutral, result)?;
            // SAFETY: the arguments match the kernel's, and x starts an allocation, so it is aligned.
            unsafe { stream.launch_builder(&kernel).arg(x).arg(result).arg(&n).launch(config) }?;
            Ok(())
        };
        peaks::find_each(run, values, &places(true), launch_on)?;
        let mut launch = |result: &mut CudaSlice<f32>| launch_on(&x, result);
        let different = count_results(run, &mut launch)?;
        if different > 1 {
            run.note(format!("single_pass gave {different} different results in {REPEATS} runs."));
        }
        run.check_and_time(&mut output(run, PER_THREAD + BLOCK_DEPTH + blocks)?, launch)?;
    }

    let repeatable_depth = PER_THREAD + 2 * BLOCK_DEPTH + blocks.div_ceil(THREADS as usize);
    let gpu = Gpu::on_stream(&stream)?.fetching_compiler();
    if let Some(kernel) = start(run, Rung::of(REPEATABLE).define("PER_THREAD", per_thread(&gpu, n) as i64))? {
        // SAFETY: the kernel is the library's own, or the user's file with the same parameters.
        unsafe { gpu.substitute(kernel.loaded()) };
        let launch_on = |x: &CudaSlice<f32>, result: &mut CudaSlice<f32>| {
            let (x, result) = (View::new(x, [n])?, ViewMut::new(result, [1])?);
            Ok(match reduction.is_maximum {
                true => cuda_kernels::maximum(x).run(&gpu, result),
                false => cuda_kernels::sum(x).run(&gpu, result),
            }?)
        };
        peaks::find_each(run, values, &places(true), launch_on)?;
        let mut launch = |result: &mut CudaSlice<f32>| launch_on(&x, result);
        let different = count_results(run, &mut launch)?;
        if different > 1 {
            return Err(Error::failure(format!(
                "it is not repeatable: {different} different results in {REPEATS} runs"
            )));
        }
        run.check_and_time(&mut output(run, repeatable_depth)?, launch)?;
    }

    if run.step(CUB)? {
        // SAFETY: cub.cu declares its functions as `Cub` asks.
        let mut cub = unsafe { Cub::new(run, reduction.cub_function, n) }?;
        // SAFETY: it reads n floats and writes one.
        run.check_and_time(&mut output(run, repeatable_depth)?, |result| unsafe { cub.launch(&x, result) })?;
    }
    Ok(())
}

/// An array for the results of each pass but the last.
fn levels(run: &Run, mut len: usize) -> Result<Vec<CudaSlice<f32>>> {
    let mut levels = Vec::new();
    while len > SMALL_BLOCK {
        len = len.div_ceil(SMALL_BLOCK);
        levels.push(run.stream().alloc_zeros(len)?);
    }
    Ok(levels)
}

/// Blocks cannot wait for one another, but a launch waits for the one before. So each level of the tree is a launch.
fn launch_passes(
    kernel: &Kernel,
    x: &CudaSlice<f32>,
    levels: &mut [CudaSlice<f32>],
    result: &mut CudaSlice<f32>,
) -> Result<()> {
    let mut input = x;
    for out in levels.iter_mut().chain([result]) {
        let (config, n) = (grid::blocks(out.len(), SMALL_BLOCK as u32)?, input.len());
        // SAFETY: the arguments match the kernel's, and `out` has a float for each block.
        unsafe { x.stream().launch_builder(kernel).arg(input).arg(&mut *out).arg(&n).launch(config) }?;
        input = out;
    }
    Ok(())
}

/// How many different bit patterns a few runs give.
fn count_results(run: &Run, launch: &mut impl FnMut(&mut CudaSlice<f32>) -> Result<()>) -> Result<usize> {
    let stream = run.stream();
    let (mut result, mut seen) = (stream.alloc_zeros(1)?, BTreeSet::new());
    for _ in 0..REPEATS {
        launch(&mut result)?;
        seen.insert(stream.clone_dtoh(&result)?[0].to_bits());
    }
    Ok(seen.len())
}
