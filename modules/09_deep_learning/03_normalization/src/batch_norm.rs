//! BatchNorm.

use std::sync::Arc;

use cuda_kernels::{ViewMut, batch_norm, batch_norm_backward, batch_norm_inference};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use lesson::{Error, Float, Result};

use crate::arguments::{Checker, Gradients, Parameters, elements, with_options};

/// BatchNorm for arrays of one shape: `(x − mean) / √(variance + ε) · weight + bias`, for each channel.
///
/// A buffer of statistics, saved or running, holds every channel's mean and then every channel's variance. PyTorch's
/// running ones start as zeros and ones. Making a `BatchNorm` allocates and launches nothing.
#[derive(Clone, Copy)]
pub struct BatchNorm<'a, T> {
    /// The batch, the channels, and the elements of a plane.
    shape: [usize; 3],
    parameters: Parameters<'a, T>,
    momentum: Option<f32>,
}

impl<'a, T: Float> BatchNorm<'a, T> {
    /// For `[N, C]`, `[N, C, H, W]` or any other `[N, C, ...]`. The weight and the bias have C elements.
    ///
    /// # Errors
    /// If `shape` has fewer than two dimensions.
    pub fn new(shape: &[usize], parameters: Parameters<'a, T>) -> Result<Self> {
        let &[batch, channels, ref plane @ ..] = shape else {
            return Err(Error::input(format!("BatchNorm needs a batch and channels, and the shape is {shape:?}")));
        };
        Ok(Self { shape: [batch, channels, elements(plane)?], parameters, momentum: None })
    }

    /// The share of the way that the running statistics move towards each batch's. It is 0.1 unless set.
    #[must_use]
    pub fn momentum(self, momentum: f32) -> Self {
        Self { momentum: Some(momentum), ..self }
    }

    /// Normalizes with the batch's own statistics, and saves them in `statistics`. Moves `running` towards them, with
    /// the variance unbiased; an empty batch leaves it as it is.
    ///
    /// # Errors
    /// Also if a channel has just one value, or the momentum is not finite.
    pub fn train(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        y: &mut impl DevicePtrMut<T>,
        statistics: &mut impl DevicePtrMut<f32>,
        running: Option<&mut dyn DevicePtrMut<f32>>,
    ) -> Result<()> {
        let (checker, pairs) = (Checker::new(stream)?, [2, self.shape[1]]);
        let (x, y) = (checker.read("x", x, &self.shape)?, checker.write("y", y, &self.shape)?);
        let call = batch_norm(x).statistics(checker.write("statistics", statistics, &pairs)?);
        let running = running.map(|buffer| checker.write("running", buffer, &pairs)).transpose()?;
        self.run(&checker, with_options!(call, running: running, momentum: self.momentum), y)
    }

    /// Normalizes with the `running` statistics.
    pub fn infer(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        y: &mut impl DevicePtrMut<T>,
        running: &impl DevicePtr<f32>,
    ) -> Result<()> {
        let checker = Checker::new(stream)?;
        let (x, y) = (checker.read("x", x, &self.shape)?, checker.write("y", y, &self.shape)?);
        self.run(&checker, batch_norm_inference(x, checker.read("running", running, &[2, self.shape[1]])?), y)
    }

    /// The gradients of [`train`](Self::train), from its `x` and `statistics`, and the gradient of its `y`.
    pub fn backward(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        statistics: &impl DevicePtr<f32>,
        dy: &impl DevicePtr<T>,
        gradients: Gradients<T>,
    ) -> Result<()> {
        self.queue_backward(stream, [x, dy], statistics, gradients, false)
    }

    /// The gradients of [`infer`](Self::infer), for training a network whose statistics are frozen.
    pub fn backward_frozen(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        running: &impl DevicePtr<f32>,
        dy: &impl DevicePtr<T>,
        gradients: Gradients<T>,
    ) -> Result<()> {
        self.queue_backward(stream, [x, dy], running, gradients, true)
    }

    fn run(&self, checker: &Checker, call: cuda_kernels::BatchNorm<T>, y: ViewMut<T>) -> Result<()> {
        let [weight, bias] = checker.parameters(&self.parameters, self.shape[1])?;
        Ok(with_options!(call, weight: weight, bias: bias, epsilon: self.parameters.epsilon).run(&checker.0, y)?)
    }

    fn queue_backward(
        &self,
        stream: &Arc<CudaStream>,
        inputs: [&dyn DevicePtr<T>; 2],
        statistics: &dyn DevicePtr<f32>,
        gradients: Gradients<T>,
        frozen: bool,
    ) -> Result<()> {
        let (checker, channels) = (Checker::new(stream)?, self.shape[1]);
        let [weight, _] = checker.parameters(&self.parameters, channels)?;
        let statistics = checker.read(if frozen { "running" } else { "statistics" }, statistics, &[2, channels])?;
        let (x, dy) = (checker.read("x", inputs[0], &self.shape)?, checker.read("dy", inputs[1], &self.shape)?);
        let (call, gradients) =
            (batch_norm_backward(x, statistics, dy), checker.gradients(gradients, &self.shape, channels)?);
        let call = if frozen { call.frozen() } else { call };
        let call = with_options!(call, weight: weight, epsilon: self.parameters.epsilon)
            .narrow_gradients(gradients.parameters);
        let call = if gradients.accumulate { call.accumulate().accumulate_dx() } else { call };
        Ok(call.run(&checker.0, gradients.dx)?)
    }
}
