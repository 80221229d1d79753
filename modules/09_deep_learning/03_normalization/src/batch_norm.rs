//! BatchNorm.

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use lesson::{Error, Float, Result};

use crate::arguments::{Checked, Gradients, Parameters, elements};
use crate::batch_launch::{BACKWARD, FORWARD, Shape, Sliced};

/// BatchNorm for arrays of one shape: `(x − mean) / √(variance + ε) · weight + bias`, for each channel.
///
/// A buffer of statistics, saved or running, holds every channel's mean and then every channel's variance. PyTorch's
/// running ones start as zeros and ones. Making a `BatchNorm` allocates and launches nothing.
#[derive(Clone, Copy)]
pub struct BatchNorm<'a, T> {
    /// The batch, the channels, and the elements of a plane.
    shape: [usize; 3],
    parameters: Parameters<'a, T>,
    momentum: f32,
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
        Ok(Self { shape: [batch, channels, elements(plane)?], parameters, momentum: crate::MOMENTUM })
    }

    /// The share of the way that the running statistics move towards each batch's. It is 0.1 unless set.
    #[must_use]
    pub fn momentum(self, momentum: f32) -> Self {
        Self { momentum, ..self }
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
        let (mut checked, shape, channels) =
            (self.check_forward(stream, x, y)?, Shape::new(self.shape)?, self.shape[1]);
        checked.job.statistics = checked.write("statistics", Some(statistics), &[2, channels])?;
        checked.job.running = checked.write("running", running, &[2, channels])?;
        checked.job.momentum = self.momentum;
        shape.check_for_training()?;
        if !self.momentum.is_finite() {
            return Err(Error::input(format!("the momentum is {}, and must be finite", self.momentum)));
        } else if x.is_empty() {
            return checked.no_statistics(channels);
        }
        let plan = shape.plan::<T>(FORWARD, &checked.job)?;
        let mut sliced = Sliced::new(stream, plan, plan.rung.load(stream.context())?)?;
        // SAFETY: the plan was made for this job, whose arrays have been checked.
        unsafe { sliced.train(&checked.job) }
    }

    /// Normalizes with the `running` statistics.
    pub fn infer(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        y: &mut impl DevicePtrMut<T>,
        running: &impl DevicePtr<f32>,
    ) -> Result<()> {
        let mut checked = self.check_forward(stream, x, y)?;
        checked.job.statistics = checked.read("running", Some(running), &[2, self.shape[1]])?;
        if x.is_empty() {
            return Ok(());
        }
        let plan = Shape::new(self.shape)?.plan::<T>(FORWARD, &checked.job)?;
        // SAFETY: the plan was made for this job, whose arrays have been checked.
        unsafe { plan.normalize(stream, &plan.rung.load(stream.context())?, &checked.job) }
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

    fn check_forward<'b>(
        &'b self,
        stream: &'b Arc<CudaStream>,
        x: &'b dyn DevicePtr<T>,
        y: &'b mut dyn DevicePtrMut<T>,
    ) -> Result<Checked<'b>> {
        let mut checked = Checked::new(stream, &self.parameters, self.shape[1], crate::EPSILON)?;
        checked.job.x = checked.read("x", Some(x), &self.shape)?;
        checked.job.y = checked.write("y", Some(y), &self.shape)?;
        Ok(checked)
    }

    fn queue_backward(
        &self,
        stream: &Arc<CudaStream>,
        inputs: [&dyn DevicePtr<T>; 2],
        statistics: &dyn DevicePtr<f32>,
        gradients: Gradients<T>,
        frozen: bool,
    ) -> Result<()> {
        let (channels, name) = (self.shape[1], if frozen { "running" } else { "statistics" });
        let mut checked = Checked::new(stream, &self.parameters, channels, crate::EPSILON)?;
        checked.job.statistics = checked.read(name, Some(statistics), &[2, channels])?;
        if !checked.backward(inputs, gradients, &self.shape, channels)? {
            return Ok(());
        }
        let plan = Shape::new(self.shape)?.plan::<T>(BACKWARD, &checked.job)?;
        let mut sliced = Sliced::new(stream, plan, plan.rung.load(stream.context())?)?;
        // SAFETY: the plan was made for this job, whose arrays have been checked.
        unsafe { sliced.backward(&checked.job, frozen) }
    }
}
