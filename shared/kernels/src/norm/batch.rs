//! BatchNorm.

use cuda_kernels_runtime::{Program, grid};

use super::slices::{Channels, Sliced};
use super::{EPSILON, NORM_HEADERS, Scaling, THREADS, finish_empty, scaling_options};
use crate::{Error, Float, Gpu, Result, View, ViewMut, channels};

/// The file of every [`BatchNorm`].
pub const SLICED: Program = program!("sliced.cu").headers(&NORM_HEADERS);
/// The bytes of `Moments` in moments.cuh.
const MOMENTS: usize = 3 * size_of::<f32>();

/// `y = (x − mean) / √(variance + ε) · weight + bias` for each channel of `[N, C, ...]`, with the batch's own
/// statistics. A channel must have more than one value.
pub fn batch_norm<'a, T: Float>(x: impl Into<View<'a, T>>) -> BatchNorm<'a, T> {
    let scaling = Scaling::new(EPSILON);
    BatchNorm { x: x.into(), scaling, bias: None, frozen: None, statistics: None, running: None, momentum: 0.1 }
}

/// As [`batch_norm`], with the [`running`](BatchNorm::running) statistics of training.
pub fn batch_norm_inference<'a, T: Float>(
    x: impl Into<View<'a, T>>,
    running: impl Into<View<'a, f32>>,
) -> BatchNorm<'a, T> {
    BatchNorm { frozen: Some(running.into()), ..batch_norm(x) }
}

/// See [`batch_norm`]. Statistics are `[2, C]`: every channel's mean, and then every channel's variance.
#[must_use = "nothing happens until `run`"]
pub struct BatchNorm<'a, T> {
    x: View<'a, T>,
    scaling: Scaling<'a, T>,
    bias: Option<View<'a, T>>,
    frozen: Option<View<'a, f32>>,
    statistics: Option<ViewMut<'a, f32>>,
    running: Option<ViewMut<'a, f32>>,
    momentum: f32,
}

impl<'a, T: Float> BatchNorm<'a, T> {
    scaling_options!();

    /// Is added last.
    pub fn bias(self, bias: impl Into<View<'a, T>>) -> Self {
        Self { bias: Some(bias.into()), ..self }
    }

    /// Saves the batch's statistics, which the backward pass needs.
    pub fn statistics(self, statistics: impl Into<ViewMut<'a, f32>>) -> Self {
        Self { statistics: Some(statistics.into()), ..self }
    }

    /// Moves these statistics towards the batch's, with the variance unbiased. An empty batch leaves them as they are.
    /// PyTorch's start as zeros and ones.
    pub fn running(self, running: impl Into<ViewMut<'a, f32>>) -> Self {
        Self { running: Some(running.into()), ..self }
    }

    /// The share of the way that they move. It is 0.1 unless set.
    pub fn momentum(self, momentum: f32) -> Self {
        Self { momentum, ..self }
    }

    /// Queues it. `y` has the shape of `x`.
    pub fn run(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let (mut call, momentum, trains) = (gpu.call()?, self.momentum, self.frozen.is_none());
        if !trains && (self.statistics.is_some() || self.running.is_some()) {
            return Err(Error::argument("BatchNorm in inference measures no statistics to save or to move towards"));
        } else if !momentum.is_finite() {
            return Err(Error::argument(format!("the momentum is {momentum}, and must be finite")));
        }
        let (x, y) = (call.read("x", self.x)?, call.write("y", y.into())?);
        let (bias, frozen) = (call.read_some("bias", self.bias)?, call.read_some("running", self.frozen)?);
        let (statistics, running) =
            (call.write_some("statistics", self.statistics)?, call.write_some("running", self.running)?);
        y.must_be(x.shape())?;
        let [x, y] = channels::prefer_channels_last([x, y]);
        let extents @ [_, count, _] = channels::extents(x)?;
        let shape = Channels::new(extents)?;
        if trains {
            shape.check_for_training()?;
        }
        let ((weight, epsilon), bias) =
            (self.scaling.prepare(&mut call, &[count])?, call.dense_or_null(bias, &[count])?);
        let (frozen, running) =
            (call.dense_or_null(frozen, &[2, count])?, call.dense_output_or_null(running, &[2, count], true)?);
        statistics.iter().try_for_each(|statistics| statistics.must_be([2, count]))?;
        let statistics = statistics.map(|statistics| call.dense_output(statistics)).transpose()?;
        if x.is_empty() {
            return finish_empty(call, statistics);
        }

        let (x, y) = (call.dense(x)?.address, call.dense_output(y)?.address);
        let Sliced { program, slices, config } = shape.slice(SLICED, T::TYPE, &[x, y], true)?;
        let kernel = gpu.load(&program)?;
        let saved = match statistics {
            Some(statistics) => statistics.address,
            None if trains => call.scratch(2 * count * size_of::<f32>())?,
            None => frozen,
        };
        if trains && slices == 1 {
            let whole = kernel.function("whole")?;
            // SAFETY: the arguments match the kernel's, and its variant was chosen for these arrays.
            unsafe { launch!(gpu, whole, config, x, y, weight, bias, saved, shape, epsilon, running, momentum) }?;
            return call.finish();
        } else if trains {
            let (measure, merge) = (kernel.function("measure")?, kernel.function("merge")?);
            let (partial, for_each_channel) = (call.scratch(count * slices * MOMENTS)?, grid::blocks(count, THREADS)?);
            // SAFETY: the arguments match the kernels', the shapes were checked, and `partial` has room for each slice.
            unsafe {
                launch!(gpu, measure, config, x, partial, shape)?;
                launch!(gpu, merge, for_each_channel, partial, slices, saved, running, momentum)?;
            }
        }
        // SAFETY: the arguments match the kernel's, and its variant was chosen for these arrays.
        unsafe { launch!(gpu, kernel, config, x, y, weight, bias, saved, shape, epsilon) }?;
        call.finish()
    }

    /// The file that it runs on fresh arrays.
    #[doc(hidden)]
    pub fn program(shape: Channels) -> Result<Program> {
        Ok(shape.slice(SLICED, T::TYPE, &[], true)?.program)
    }
}
