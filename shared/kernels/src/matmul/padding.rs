//! Copies factors into scratch memory, in lines that are aligned.

use cuda_kernels_runtime::{Layout, Program, grid};
use cudarc::driver::DeviceRepr;

use super::arrays::{CACHE_LINE, across, has_neighbours, is_down};
use crate::Result;
use crate::handle::{Call, Operand};
use crate::tensor_core::tensor_map::ALIGNMENT;

const PAD_LINES: Program = program!("pad_lines.cu").headers(&[source!("schedule.cuh")]);

/// `Lines` in `pad_lines.cu`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Lines {
    from: u64,
    to: u64,
    batch_stride: usize,
    line_stride: usize,
    lines: usize,
    length: usize,
    chunks_in_line: usize,
    chunks: usize,
}

// SAFETY: it has the layout of the kernel's struct.
unsafe impl DeviceRepr for Lines {}

/// Replaces each factor that has a direction by an aligned copy, with k running down it (`true`) or along it. A matrix
/// that serves the whole batch is copied once.
pub(super) fn pad(call: &mut Call, factors: [&mut Operand; 2], directions: [Option<bool>; 2]) -> Result<()> {
    let mut jobs = [Lines::default(); 2];
    for ((factor, direction), job) in factors.into_iter().zip(directions).zip(&mut jobs) {
        let Some(k_runs_down) = direction else { continue };
        let count = if factor.strides()[0] == 0 { 1 } else { factor.shape()[0] };
        let (distinct, strides) = (factor.part(factor.layout.slice(0, 0..count)?), padded_strides(factor, k_runs_down));
        let keeps_its_lines = has_neighbours(factor) && k_runs_down == is_down(factor);
        let copy = if factor.element.size() == 2 && keeps_its_lines && !factor.is_empty() {
            *job = Lines::of(call, &distinct, strides)?;
            Operand { address: job.to, layout: Layout::strided(distinct.shape(), &strides)?, ..distinct }
        } else {
            call.stage(distinct, &strides)?
        };
        *factor = Operand { layout: Layout::broadcast(&copy.layout, factor.shape())?, ..copy };
    }

    const THREADS: usize = 256;
    let ([a, b], gpu) = (jobs, call.gpu());
    if a.chunks + b.chunks == 0 {
        return Ok(());
    }
    let config = grid::blocks((a.chunks + b.chunks).div_ceil(THREADS), THREADS as u32)?;
    let kernel = gpu.load(&PAD_LINES)?;
    // SAFETY: each factor is this call's and has these lines, and the scratch memory holds that many chunks.
    unsafe { launch!(gpu, kernel, config, a, b) }
}

fn padded_strides(factor: &Operand, k_runs_down: bool) -> [usize; 3] {
    let (rows, k, bytes) = (factor.shape()[1], factor.shape()[2], factor.element.size());
    let pitch = |extent: usize| {
        extent.next_multiple_of(if extent * bytes > CACHE_LINE / 2 { CACHE_LINE } else { ALIGNMENT } / bytes)
    };
    if k_runs_down { [k * pitch(rows), 1, pitch(rows)] } else { [rows * pitch(k), pitch(k), 1] }
}

impl Lines {
    /// The job of copying a 16-bit factor into new scratch memory, whose `strides` only pad its lines.
    fn of(call: &mut Call, factor: &Operand, strides: [usize; 3]) -> Result<Self> {
        let (across, shape) = (across(factor), factor.shape());
        let chunks = shape[0] * strides[0] * 2 / ALIGNMENT;
        Ok(Self {
            from: factor.address,
            to: call.scratch(chunks * ALIGNMENT)?,
            batch_stride: factor.strides()[0],
            line_stride: factor.strides()[across],
            lines: shape[across],
            length: shape[3 - across],
            chunks_in_line: strides[across] * 2 / ALIGNMENT,
            chunks,
        })
    }
}
