//! The gradients of BatchNorm.

use cuda_kernels_runtime::{ElementType, Program, grid};

use super::slices::{Channels, Sliced};
use super::{EPSILON, NORM_HEADERS, ParameterGradients, Scaling, THREADS, gradient_options, scaling_options};
use crate::{Float, Gpu, Result, View, ViewMut, channels};

/// The file of every [`BatchNormBackward`].
pub const SLICED_BACKWARD: Program = program!("sliced_backward.cu").headers(&NORM_HEADERS);
/// The bytes of `Sums` in statistics.cuh.
const SUMS: usize = 2 * size_of::<f32>();

/// The gradients of [`batch_norm`](crate::batch_norm), from its `x` and `statistics` and the gradient of its `y`. Give
/// it the same weight and epsilon.
pub fn batch_norm_backward<'a, T: Float>(
    x: impl Into<View<'a, T>>,
    statistics: impl Into<View<'a, f32>>,
    dy: impl Into<View<'a, T>>,
) -> BatchNormBackward<'a, T> {
    BatchNormBackward {
        x: x.into(),
        statistics: statistics.into(),
        dy: dy.into(),
        is_frozen: false,
        scaling: Scaling::new(EPSILON),
        gradients: ParameterGradients::NONE,
        accumulates: false,
        accumulates_dx: false,
    }
}

/// See [`batch_norm_backward`].
#[must_use = "nothing happens until `run`"]
pub struct BatchNormBackward<'a, T> {
    x: View<'a, T>,
    statistics: View<'a, f32>,
    dy: View<'a, T>,
    is_frozen: bool,
    scaling: Scaling<'a, T>,
    gradients: ParameterGradients<'a, T>,
    accumulates: bool,
    accumulates_dx: bool,
}

impl<'a, T: Float> BatchNormBackward<'a, T> {
    scaling_options!();
    gradient_options!();

    /// Makes it the gradient of [`batch_norm_inference`](crate::batch_norm_inference), whose statistics are the running
    /// ones and do not depend on `x`.
    pub fn frozen(self) -> Self {
        Self { is_frozen: true, ..self }
    }

    /// Queues it. `dx` has the shape of `x`.
    pub fn run(self, gpu: &'a Gpu, dx: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let (x, dy, dx) = (call.read("x", self.x)?, call.read("dy", self.dy)?, call.write("dx", dx.into())?);
        [dy, dx].iter().try_for_each(|array| array.must_be(x.shape()))?;
        let [x, dy, dx] = channels::prefer_channels_last([x, dy, dx]);
        let extents @ [_, count, _] = channels::extents(x)?;
        let (shape, statistics) = (Channels::new(extents)?, call.read("statistics", self.statistics)?);
        let saved = call.dense_or_null(Some(statistics), &[2, count])?;
        let (weight, epsilon) = self.scaling.prepare(&mut call, &[count])?;
        let gradients = self.gradients.prepare(&mut call, &[count], self.accumulates)?;
        if x.is_empty() {
            return gradients.finish_empty(call);
        }

        let (x, dy) = (call.dense(x)?.address, call.dense(dy)?.address);
        let dx = call.dense_output_at(dx, 1, self.accumulates_dx)?.address;
        let Sliced { program, slices, config } =
            shape.slice(file_for(gradients.element), T::TYPE, &[x, dy, dx], false)?;
        let (kernel, mut totals) = (gpu.load(&program)?, 0);
        if !self.is_frozen || gradients.is_wanted() {
            let (sum, merge) = (kernel.function("sum_slices")?, kernel.function("merge")?);
            let (sums, partial) = (call.scratch(count * SUMS)?, call.scratch(count * slices * SUMS)?);
            let ([dweight, dbias], for_each_channel) = (gradients.addresses, grid::blocks(count, THREADS)?);
            // SAFETY: the arguments match the kernels', the shapes were checked, and `partial` has room for each slice.
            unsafe {
                launch!(gpu, sum, config, x, dy, saved, partial, shape, epsilon)?;
                launch!(gpu, merge, for_each_channel, partial, slices, sums, dweight, dbias, self.accumulates)?;
            }
            totals = if self.is_frozen { 0 } else { sums };
        }
        // SAFETY: likewise, and the totals have been written unless they are null.
        unsafe { launch!(gpu, kernel, config, x, dy, weight, saved, totals, dx, shape, epsilon, self.accumulates_dx) }?;
        call.finish()
    }

    /// The file that it runs on fresh arrays.
    #[doc(hidden)]
    pub fn program(shape: Channels) -> Result<Program> {
        Ok(shape.slice(file_for(ElementType::F32), T::TYPE, &[], false)?.program)
    }
}

fn file_for(gradients: ElementType) -> Program {
    SLICED_BACKWARD.define("NARROW_GRADIENTS", (gradients != ElementType::F32).into())
}
