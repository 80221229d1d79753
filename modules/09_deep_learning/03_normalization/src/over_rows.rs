//! The ladders of LayerNorm and RMSNorm.

use lesson::{Float, PyTorch, Result, Run, Rung, Work, grid, rung};
use normalization::job::{Job, THREADS, with_headers};
use normalization::row_launch::{Backward, FUSED, Rows};

use crate::inputs::{Inputs, LARGE_MEAN, address};
use crate::reference::Kind;

const MEAN_OF_SQUARES: Rung = rung!("1_mean_of_squares.cu");
const MEAN_FIRST: Rung = rung!("2_mean_first.cu");
const WELFORD: Rung = rung!("3_welford.cu");

/// The sizes at which `torch.compile` is timed too. It takes seconds to compile for each.
pub const LARGE: [[usize; 2]; 2] = [[32768, 4096], [4096, 32768]];

/// The first of `shape`'s dimensions counts the rows, and the others are normalized over.
fn start<T: Float + Into<f64>>(run: &Run, kind: Kind, shape: &[usize]) -> Result<(Rows, Inputs<T>)> {
    let (rows, cols) = (shape[0], shape[1..].iter().product());
    grid::as_ints([cols])?;
    let inputs = Inputs::new(run, kind, shape, [1, rows, cols], &shape[1..])?;
    Ok((Rows { rows, cols, centered: kind == Kind::Layer }, inputs))
}

pub fn forward<T: Float + Into<f64>>(run: &mut Run, kind: Kind, shape: &[usize]) -> Result<()> {
    let (stream, (matrix, inputs)) = (run.stream(), start::<T>(run, kind, shape)?);
    let statistics = inputs.reference().statistics();
    let y = inputs.forward(run, shape, &statistics)?;
    let mut outputs = (y, run.output::<f32>("statistics", [2, matrix.rows], statistics.expected())?);

    let plain_rungs =
        if matrix.centered { &[MEAN_OF_SQUARES, MEAN_FIRST, WELFORD][..] } else { &[MEAN_FIRST.named("two_reads")] };
    let block_for_each_row = grid::blocks(matrix.rows, THREADS)?;
    let plain = |&rung| (matrix.variant::<T>(with_headers(rung)).define("THREADS", THREADS.into()), block_for_each_row);

    run.work(Work::bytes(2 * size_of_val(&inputs.x[..])));
    for (rung, config) in plain_rungs.iter().map(plain).chain([matrix.on_chip::<T>(stream.context(), &inputs.job)?]) {
        let Some(kernel) = run.rung(rung)? else { continue };
        // SAFETY: it is a forward rung with its own grid, and the arrays were made for this shape.
        let launch =
            |y, statistics| unsafe { matrix.forward(&stream, &kernel, config, &Job { y, statistics, ..inputs.job }) };
        let is_planted = rung.name() == MEAN_OF_SQUARES.name();
        if is_planted && matrix.cols < 8 {
            run.skip("in so short a row, even noise may have a mean too large for it");
        } else if !is_planted || run.data() != LARGE_MEAN {
            run.check_and_time(&mut outputs, |(y, statistics)| launch(address(y), address(statistics)))?;
        } else if matrix.rows < 4 || !(64..=8192).contains(&matrix.cols) || size_of::<T>() < 4 {
            run.skip("it is wrong on such data, but at this size or type it may stay within the tolerance");
        } else {
            run.expect_wrong_result(&mut outputs, |(y, statistics)| launch(address(y), address(statistics)))?;
        }
    }

    run.copy_baseline()?;
    if size_of::<T>() == 4 && LARGE.iter().any(|large| large == shape) && run.data().is_empty() {
        let function = if matrix.centered { "layer_norm" } else { "rms_norm" };
        let mut peer = PyTorch::new("torch.compile", include_str!("../peers.py"), function);
        peer = peer.input("x", shape, &inputs.x).input("weight", [matrix.cols], &inputs.weight);
        if matrix.centered {
            peer = peer.input("bias", [matrix.cols], &inputs.bias);
        }
        run.pytorch_baseline(peer, &mut outputs.0)?;
    }
    Ok(())
}

pub fn backward(run: &mut Run, kind: Kind, shape: &[usize]) -> Result<()> {
    let (stream, (matrix, mut inputs)) = (run.stream(), start::<f32>(run, kind, shape)?);
    let mut outputs = inputs.backward(run, shape, None)?;
    let (separate, fused) = matrix.backward::<f32>(stream.context(), &inputs.job)?;

    run.work(Work::bytes(3 * size_of_val(&inputs.x[..])));
    for plan in [separate].into_iter().chain(fused) {
        let Some(kernel) = run.rung(plan.rung)? else { continue };
        let mut backward = Backward::new(&stream, plan, kernel)?;
        // SAFETY: the arrays were made for this shape, and are aligned as allocations are.
        run.check_and_time(&mut outputs, |gradients| unsafe {
            backward.launch(&inputs.job_with_gradients(gradients))
        })?;
    }
    if fused.is_none() {
        run.skip_rung(FUSED, "a thread cannot keep its columns in rows this ragged or long")?;
    }
    run.copy_baseline()
}
