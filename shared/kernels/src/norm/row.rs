//! LayerNorm and RMSNorm.

use cuda_kernels_runtime::Program;
use cudarc::driver::LaunchConfig;

use super::{EPSILON, NORM_HEADERS, Scaling, finish_empty, scaling_options};
use crate::pitch::{Matrix, Passes, Rows};
use crate::{Float, Gpu, Result, View, ViewMut};

const PROGRAM: Program = program!("row_norm.cu").headers(&NORM_HEADERS).entry("on_chip");

/// `y = (x − mean) / √(variance + ε) · weight + bias` along the last dimension.
pub fn layer_norm<'a, T: Float>(x: impl Into<View<'a, T>>) -> RowNorm<'a, T> {
    RowNorm { x: Some(x.into()), ..layer_norm_in_place() }
}

/// `y = x / √(mean(x²) + ε) · weight + bias` along the last dimension.
pub fn rms_norm<'a, T: Float>(x: impl Into<View<'a, T>>) -> RowNorm<'a, T> {
    RowNorm { x: Some(x.into()), ..rms_norm_in_place() }
}

/// As [`layer_norm`], on the array that `run` is given.
pub fn layer_norm_in_place<'a, T: Float>() -> RowNorm<'a, T> {
    let scaling = Scaling::new(EPSILON);
    RowNorm {
        x: None,
        is_centered: true,
        trailing: 1,
        scaling,
        bias: None,
        statistics: None,
        residual: None,
        sum: None,
    }
}

/// As [`rms_norm`], on the array that `run` is given.
pub fn rms_norm_in_place<'a, T: Float>() -> RowNorm<'a, T> {
    RowNorm { is_centered: false, scaling: Scaling::new(f32::EPSILON), ..layer_norm_in_place() }
}

/// See [`layer_norm`] and [`rms_norm`]. A *row* is the elements that are normalized together.
#[must_use = "nothing happens until `run`"]
pub struct RowNorm<'a, T> {
    x: Option<View<'a, T>>,
    is_centered: bool,
    trailing: usize,
    scaling: Scaling<'a, T>,
    bias: Option<View<'a, T>>,
    statistics: Option<ViewMut<'a, f32>>,
    /// If there is a sum and no residual, the sum holds it.
    residual: Option<View<'a, T>>,
    sum: Option<ViewMut<'a, T>>,
}

impl<'a, T: Float> RowNorm<'a, T> {
    scaling_options!();

    /// Is added last.
    pub fn bias(self, bias: impl Into<View<'a, T>>) -> Self {
        Self { bias: Some(bias.into()), ..self }
    }

    /// Makes a row of this many last dimensions, which are also those of the weight and the bias.
    pub fn trailing(self, trailing: usize) -> Self {
        Self { trailing, ..self }
    }

    /// Saves what the backward pass needs, as `[2, rows]`: every row's mean, and then every row's variance. RMSNorm's
    /// are 0 and the mean square.
    pub fn statistics(self, statistics: impl Into<ViewMut<'a, f32>>) -> Self {
        Self { statistics: Some(statistics.into()), ..self }
    }

    /// Writes `sum = x + residual`, and normalizes that in place of `x`. It is the `x` of the backward pass.
    pub fn residual(self, residual: impl Into<View<'a, T>>, sum: impl Into<ViewMut<'a, T>>) -> Self {
        Self { residual: Some(residual.into()), sum: Some(sum.into()), ..self }
    }

    /// As [`residual`](Self::residual), for a residual stream that is kept in one array: `sum += x`.
    pub fn residual_in_place(self, sum: impl Into<ViewMut<'a, T>>) -> Self {
        Self { residual: None, sum: Some(sum.into()), ..self }
    }

    /// Queues it. `y` has the shape of `x`, and a row 2³⁰ elements at most.
    pub fn run(mut self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let (x, y) = (call.read_some("x", self.x)?, call.write("y", y.into())?);
        let (residual, sum) = (call.read_some("residual", self.residual)?, call.write_some("sum", self.sum.take())?);
        let (bias, statistics) =
            (call.read_some("bias", self.bias)?, call.write_some("statistics", self.statistics.take())?);
        let like = x.unwrap_or(y);
        [Some(y), residual, sum].iter().flatten().try_for_each(|array| array.must_be(like.shape()))?;
        let shape = Rows::of_trailing(like, self.trailing)?;
        let (leading, row) = like.shape().split_at(like.shape().len() - self.trailing);
        statistics.iter().try_for_each(|&statistics| shape.check_one_for_each(statistics, &[2], leading))?;
        let ((weight, epsilon), bias) = (self.scaling.prepare(&mut call, row)?, call.dense_or_null(bias, row)?);
        let statistics = statistics.map(|statistics| call.dense_output(statistics)).transpose()?;
        if shape.is_empty() {
            return finish_empty(call, statistics);
        }

        let (cols, y) = (shape.int_cols()?, shape.output(&mut call, y, x.is_none())?);
        let x = x.map_or(Ok(y), |x| shape.input(&mut call, x))?;
        let sum = sum.map_or(Ok(Matrix::default()), |sum| shape.output(&mut call, sum, residual.is_none()))?;
        let residual = residual.map_or(Ok(sum), |residual| shape.input(&mut call, residual))?;
        let (program, config) = self.variant(gpu, shape, [x, y, residual, sum], [weight, bias])?;
        let (kernel, saved) = (gpu.load(&program)?, statistics.map_or(0, |statistics| statistics.address));
        // SAFETY: the arguments match the kernel's, and the variant and its grid were chosen for these arrays.
        unsafe {
            match sum.address {
                0 => launch!(gpu, kernel, config, x, y, weight, bias, saved, shape.rows, cols, epsilon),
                _ => launch!(gpu, kernel, config, x, y, weight, bias, saved, shape.rows, cols, epsilon, residual, sum),
            }
        }?;
        call.finish()
    }

    /// The kernel that it runs on fresh arrays of this shape without a residual.
    #[doc(hidden)]
    pub fn program(&self, gpu: &Gpu, shape: [usize; 2]) -> Result<Program> {
        let (shape, absent) = (Rows::new::<T>(shape), Matrix::default());
        Ok(self.variant(gpu, shape, [shape.aligned(), absent, absent, absent], [0; 2])?.0)
    }

    fn variant(
        &self,
        gpu: &Gpu,
        shape: Rows,
        matrices: [Matrix; 4],
        vectors: [u64; 2],
    ) -> Result<(Program, LaunchConfig)> {
        let has_residual = matrices[3].address != 0;
        let program = PROGRAM.define("CENTERED", self.is_centered.into()).define("HAS_RESIDUAL", has_residual.into());
        let passes = Passes::Several(1 + usize::from(has_residual));
        let (program, layout) = shape.variant(gpu, program, passes, &matrices, &vectors)?;
        Ok((program, layout.config(shape.rows)?))
    }
}
