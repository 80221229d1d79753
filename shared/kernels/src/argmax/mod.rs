//! The place of each row's largest element.

use cuda_kernels_runtime::{Program, grid};

use crate::pitch::{DIVISOR, PITCH, Rows};
use crate::{Float, Gpu, Result, View, ViewMut};

const THREADS: usize = 256;
const WARP: usize = 32;
/// The loads that a thread has in flight at once.
const LOADS: usize = 4;
/// The `u32`s of a `Meeting` in argmax.cu.
const MEETING: usize = 4;
const PROGRAM: Program =
    program!("argmax.cu").headers(&[DIVISOR, PITCH]).define("THREADS", THREADS as i64).define("LOADS", LOADS as i64);

/// The index of the largest element along the last dimension. As in PyTorch, the first of equal elements wins, and NaN
/// counts as the largest of all.
pub fn argmax<'a, T: Float>(x: impl Into<View<'a, T>>) -> Argmax<'a, T> {
    Argmax { x: x.into() }
}

/// See [`argmax`].
#[must_use = "nothing happens until `run`"]
pub struct Argmax<'a, T> {
    x: View<'a, T>,
}

impl<'a, T: Float> Argmax<'a, T> {
    /// Queues it. `indices` has an element for each row, and a row from 1 to 2³⁰ elements.
    pub fn run(self, gpu: &'a Gpu, indices: impl Into<ViewMut<'a, i32>>) -> Result<()> {
        let mut call = gpu.call()?;
        let (x, indices) = (call.read("x", self.x)?, call.write("indices", indices.into())?);
        let shape @ Rows { rows, cols, .. } = Rows::of(x)?;
        shape.check_one_for_each(indices, &[], &x.shape()[..x.shape().len() - 1])?;
        if rows == 0 {
            return Ok(());
        } else if cols == 0 {
            return Err(x.misfit("rows of at least one element, to have a largest"));
        }
        let (int_cols, x, indices) = (shape.int_cols()?, shape.input(&mut call, x)?, call.dense_output(indices)?);

        // A thread should have a batch of loads. If the rows are too few to fill the GPU, blocks share each.
        let wanted = cols.div_ceil(LOADS * 16 / size_of::<T>()).next_power_of_two();
        let team = if wanted >= THREADS { THREADS } else { wanted.min(WARP) };
        let sharers = (wanted / THREADS).min(4 * gpu.multiprocessors() / rows).max(1);
        let meetings = if sharers > 1 { call.counters(rows * MEETING)? } else { 0 };
        let mut config = grid::blocks(rows.div_ceil(THREADS / team), THREADS as u32)?;
        config.grid_dim.1 = sharers as u32;
        let kernel = gpu.load(&shape.specialize(PROGRAM, &[x]))?;
        // SAFETY: the arguments match the kernel's. Each row has an index, and a meeting if blocks share it.
        unsafe { launch!(gpu, kernel, config, x, indices.address, rows, int_cols, team.ilog2(), meetings) }?;
        call.finish()
    }
}
