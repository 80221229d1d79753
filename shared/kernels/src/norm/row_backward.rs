//! The gradients of LayerNorm and RMSNorm.

use cuda_kernels_runtime::rows::RowLayout;
use cuda_kernels_runtime::{Program, grid};

use super::{EPSILON, NORM_HEADERS, ParameterGradients, Scaling, THREADS, gradient_options, scaling_options};
use crate::column_sum::column_sums;
use crate::pitch::{Matrix, Members, Passes, Rows};
use crate::{Error, Float, Gpu, Result, View, ViewMut};

const SEPARATE: Program = program!("separate.cu").headers(&NORM_HEADERS);
/// The file that finds all three gradients in one pass.
pub const FUSED: Program = program!("fused.cu").headers(&NORM_HEADERS);

/// The columns that a block of `sum_columns` takes.
const SUMMED_COLUMNS: usize = 32;
/// A part costs two rows of floats, written and read again, so it should stand for several rows of the matrix.
const LEAST_ROWS_IN_PART: usize = 4;
/// `fused` needs 128 registers, which no larger block can have.
const LARGEST_FUSED_BLOCK: u32 = 512;
/// What that block holds at eight elements a thread.
const LONG_ROW: usize = 8 * LARGEST_FUSED_BLOCK as usize;

/// The gradients of [`layer_norm`](crate::layer_norm), from its `x` and `statistics` and the gradient of its `y`. Give
/// it the same weight, epsilon and `trailing`.
pub fn layer_norm_backward<'a, T: Float>(
    x: impl Into<View<'a, T>>,
    statistics: impl Into<View<'a, f32>>,
    dy: impl Into<View<'a, T>>,
) -> RowNormBackward<'a, T> {
    RowNormBackward {
        x: x.into(),
        statistics: statistics.into(),
        dy: dy.into(),
        is_centered: true,
        trailing: 1,
        scaling: Scaling::new(EPSILON),
        dsum: None,
        gradients: ParameterGradients::NONE,
        accumulates: false,
        accumulates_dx: false,
        may_fuse: true,
    }
}

/// As [`layer_norm_backward`], for [`rms_norm`](crate::rms_norm).
pub fn rms_norm_backward<'a, T: Float>(
    x: impl Into<View<'a, T>>,
    statistics: impl Into<View<'a, f32>>,
    dy: impl Into<View<'a, T>>,
) -> RowNormBackward<'a, T> {
    RowNormBackward {
        is_centered: false,
        scaling: Scaling::new(f32::EPSILON),
        ..layer_norm_backward(x, statistics, dy)
    }
}

/// See [`layer_norm_backward`] and [`rms_norm_backward`].
#[must_use = "nothing happens until `run`"]
pub struct RowNormBackward<'a, T> {
    x: View<'a, T>,
    statistics: View<'a, f32>,
    dy: View<'a, T>,
    is_centered: bool,
    trailing: usize,
    scaling: Scaling<'a, T>,
    dsum: Option<View<'a, T>>,
    gradients: ParameterGradients<'a, T>,
    accumulates: bool,
    accumulates_dx: bool,
    may_fuse: bool,
}

impl<'a, T: Float> RowNormBackward<'a, T> {
    scaling_options!();
    gradient_options!();

    /// As [`RowNorm::trailing`](crate::RowNorm::trailing).
    pub fn trailing(self, trailing: usize) -> Self {
        Self { trailing, ..self }
    }

    /// Adds the gradient that reaches a forward pass's [`sum`](crate::RowNorm::residual) from later layers. `dx` is
    /// then the gradient of both its terms. If `dx` already holds it, use [`accumulate_dx`](Self::accumulate_dx).
    pub fn residual(self, dsum: impl Into<View<'a, T>>) -> Self {
        Self { dsum: Some(dsum.into()), ..self }
    }

    /// Queues it. `dx` has the shape of `x`.
    pub fn run(mut self, gpu: &'a Gpu, dx: impl Into<ViewMut<'a, T>>) -> Result<()> {
        if self.accumulates_dx && self.dsum.is_some() {
            return Err(Error::argument("a norm's gradient adds either a residual or dx, and was asked for both"));
        }
        let mut call = gpu.call()?;
        let (like, dy, dx) = (call.read("x", self.x)?, call.read("dy", self.dy)?, call.write("dx", dx.into())?);
        let (statistics, dsum) = (call.read("statistics", self.statistics)?, call.read_some("dsum", self.dsum)?);
        [dy, dx].iter().chain(&dsum).try_for_each(|array| array.must_be(like.shape()))?;
        let shape = Rows::of_trailing(like, self.trailing)?;
        let (leading, row) = like.shape().split_at(like.shape().len() - self.trailing);
        shape.check_one_for_each(statistics, &[2], leading)?;
        let (weight, epsilon) = self.scaling.prepare(&mut call, row)?;
        let gradients = std::mem::replace(&mut self.gradients, ParameterGradients::NONE);
        let totals = gradients.prepare(&mut call, row, self.accumulates)?;
        if shape.is_empty() {
            return totals.finish_empty(call);
        }

        let (rows, cols, saved) = (shape.rows, shape.int_cols()?, call.dense(statistics)?.address);
        let (x, dy) = (shape.input(&mut call, like)?, shape.input(&mut call, dy)?);
        let dx = shape.output(&mut call, dx, self.accumulates_dx)?;
        let dsum = dsum.map_or(Ok(Matrix::default()), |dsum| shape.input(&mut call, dsum))?;
        // `fused` has too few teams to hide the wait for dx's old elements, so it holds them as it would `dsum`.
        let addend = if self.accumulates_dx { dx } else { dsum };
        let fused = match self.fused(gpu, shape, [x, dy, dx, addend], weight)? {
            Some((program, layout)) if self.may_fuse && totals.is_wanted() => {
                let kernel = gpu.load(&program)?;
                layout.allow_cluster(gpu.stream(), &kernel)?.then_some((kernel, layout))
            }
            _ => None,
        };
        let bytes_of_part = 2 * shape.cols * size_of::<f32>();

        let (partial, parts) = if let Some((kernel, layout)) = fused {
            let teams = layout.resident_teams(gpu.stream(), &kernel, rows.div_ceil(LEAST_ROWS_IN_PART))?;
            let (parts, config) = (teams / layout.block_rows(), layout.config(teams)?);
            let partial = call.scratch(parts * bytes_of_part)?;
            // SAFETY: the arguments match the kernel's, its variant was chosen for these arrays, and `partial` has a
            // part for each block or cluster. An addend that is absent reads as `false`.
            unsafe {
                launch!(gpu, kernel, config, x, dy, weight, saved, dx, rows, cols, epsilon, addend, partial, parts)
            }?;
            (partial, parts)
        } else {
            let (program, layout) = self.separate(gpu, shape, [x, dy, dx, dsum], weight)?;
            let (kernel, config) = (gpu.load(&program)?, layout.config(rows)?);
            let addend = match dsum.address {
                0 => Members::new(false).with(self.accumulates_dx),
                _ => Members::new(true).matrices(&[dsum]),
            };
            // SAFETY: the arguments match the kernel's, and its variant and grid were chosen for these arrays.
            unsafe { launch!(gpu, kernel, config, x, dy, weight, saved, dx, rows, cols, epsilon, addend) }?;
            if !totals.is_wanted() {
                return call.finish();
            }
            let (kernel, across) = (kernel.function("sum_columns")?, shape.cols.div_ceil(SUMMED_COLUMNS));
            let most_parts = rows.div_ceil(THREADS as usize / SUMMED_COLUMNS * LEAST_ROWS_IN_PART);
            let parts = (grid::resident_blocks(gpu.context(), &kernel, THREADS)? / across).clamp(1, most_parts);
            let (mut config, partial) = (grid::blocks(across, THREADS)?, call.scratch(parts * bytes_of_part)?);
            config.grid_dim.1 = parts as u32;
            // SAFETY: the arguments match the kernel's, and `partial` has a part for each row of the grid.
            unsafe { launch!(gpu, kernel, config, x, dy, saved, partial, rows, cols, epsilon) }?;
            (partial, parts)
        };
        // SAFETY: every part has been written, and each total is as long as a row.
        unsafe {
            column_sums(gpu, partial, [parts, shape.cols], &totals.addresses, totals.element, totals.accumulates)
        }?;
        call.finish()
    }

    /// The kernels `separate` and `fused` for fresh arrays of this shape. The second cannot take all rows.
    #[doc(hidden)]
    pub fn programs(&self, gpu: &Gpu, shape: [usize; 2]) -> Result<(Program, Option<Program>)> {
        let (shape, absent) = (Rows::new::<T>(shape), Matrix::default());
        let matrices = [shape.aligned(), absent, absent, absent];
        Ok((self.separate(gpu, shape, matrices, 0)?.0, self.fused(gpu, shape, matrices, 0)?.map(|fused| fused.0)))
    }

    /// Whether it may choose `fused`.
    #[doc(hidden)]
    pub fn may_fuse(self, may_fuse: bool) -> Self {
        Self { may_fuse, ..self }
    }

    /// The matrices are x, dy, dx and the addend that is held, if any.
    fn separate(&self, gpu: &Gpu, shape: Rows, matrices: [Matrix; 4], weight: u64) -> Result<Variant> {
        let passes = Passes::Several(if matrices[3].address == 0 { 2 } else { 3 });
        shape.variant(gpu, self.specialize(SEPARATE, matrices[3]), passes, &matrices, &[weight])
    }

    /// Likewise, if it can take such rows. It has twice the registers, and so room for the addend as it is.
    fn fused(&self, gpu: &Gpu, shape: Rows, matrices: [Matrix; 4], weight: u64) -> Result<Option<Variant>> {
        let program = self.specialize(FUSED, matrices[3]);
        // A long row of narrow packs is better off with twice as many in a thread than with twice the blocks.
        let passes = Passes::RowAfterRow(if shape.cols > LONG_ROW { 1 } else { 2 });
        let (program, layout) = shape.variant(gpu, program, passes, &matrices, &[weight])?;
        let can_fuse = layout.keeps_columns() && layout.config(1)?.block_dim.0 <= LARGEST_FUSED_BLOCK;
        Ok(can_fuse.then_some((program, layout)))
    }

    fn specialize(&self, program: Program, addend: Matrix) -> Program {
        program.define("CENTERED", self.is_centered.into()).define("HAS_ADDEND", (addend.address != 0).into())
    }
}

type Variant = (Program, RowLayout);
