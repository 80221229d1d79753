//! The gradients.

use cuda_kernels_runtime::{ElementType, Layout};

use super::channels_last::{self, channels_last};
use super::layer::Layer;
use super::options::Options;
use super::plan::{Method, Pass, Plan};
use super::{fp32, winograd};
use crate::handle::{Call, Operand};
use crate::{Float, Gpu, Result, View, ViewMut, copy};

/// The gradient of [`conv2d`](crate::conv2d)'s `x`, given that of its `y`. Give it the same options.
///
/// 16-bit floats use tensor cores if the stride is 1 and the padding is less than the window, and otherwise copies in
/// `f32`. A weight that is infinite or NaN may also make NaNs of pixels near the edge that it never met.
pub fn conv2d_backward_input<'a, T: Float>(
    dy: impl Into<View<'a, T>>,
    w: impl Into<View<'a, T>>,
) -> Conv2dBackwardInput<'a, T> {
    Conv2dBackwardInput { dy: dy.into(), w: w.into(), options: Options::DEFAULT }
}

/// See [`conv2d_backward_input`].
#[must_use = "nothing happens until `run`"]
pub struct Conv2dBackwardInput<'a, T> {
    dy: View<'a, T>,
    w: View<'a, T>,
    options: Options,
}

impl<'a, T: Float> Conv2dBackwardInput<'a, T> {
    convolution_options!();

    /// Queues it. `dx` has the shape of `x`.
    pub fn run(self, gpu: &'a Gpu, dx: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let arrays = [call.read("dy", self.dy)?, call.read("w", self.w)?, call.write("dx", dx.into())?];
        queue_input(call, self.options, arrays)
    }
}

fn queue_input(mut call: Call, options: Options, [dy, w, dx]: [Operand; 3]) -> Result<()> {
    let (gpu, plan) = (call.gpu(), options.plan(call.gpu(), Pass::InputGradient, [dx, w, dy])?);
    if dx.is_empty() {
        return Ok(());
    }
    // SAFETY: the arrays are this call's, and each plan was made for those that it is given.
    unsafe {
        if let Some(backwards) = as_forward_pass(gpu, &plan.layer, dy.element) {
            let in_fp32 = fp32::input(&mut call, w)?;
            let turned = channels_last(winograd::turned(&mut call, &plan.layer, in_fp32)?)?;
            let rounded = call.temporary(w.name, w.element, Layout::dense(turned.shape())?)?;
            copy::queue(gpu, turned, rounded)?;
            let rounded = Operand { layout: rounded.layout.permute(&[0, 3, 1, 2])?, ..rounded };
            channels_last::forward(&mut call, &backwards, [dy, rounded, dx], None)?;
        } else {
            fp32::images(&mut call, &plan, [dy, w, dx], None)?;
        }
    }
    call.finish()
}

/// With a stride of 1, dx is a convolution of dy with rotated filters. This is its plan, if tensor cores can do it.
fn as_forward_pass(gpu: &Gpu, layer: &Layer, element: ElementType) -> Option<Plan> {
    let padding = [0, 1].map(|axis| layer.window[axis].checked_sub(1 + layer.padding[axis]));
    let options =
        (layer.stride == [1, 1]).then_some(Options { padding: [padding[0]?, padding[1]?], ..Options::DEFAULT });
    let layer = options?.layer(layer.y_shape(), layer.channels, layer.window).ok()?;
    Some(Plan { pass: Pass::Forward, method: Method::on_tensor_cores(gpu, &layer, element)?, layer, element })
}

/// The gradient of [`conv2d`](crate::conv2d)'s `w`, given that of its `y`. Give it the same options.
///
/// It is computed in `f32` with the channels first, so other types and layouts cost copies of `dy` and `x`. The
/// gradient of the bias is [`sum_channels`](crate::sum_channels) of `dy`.
pub fn conv2d_backward_weights<'a, T: Float>(
    dy: impl Into<View<'a, T>>,
    x: impl Into<View<'a, T>>,
) -> Conv2dBackwardWeights<'a, T> {
    Conv2dBackwardWeights { dy: dy.into(), x: x.into(), accumulate: false, options: Options::DEFAULT }
}

/// See [`conv2d_backward_weights`].
#[must_use = "nothing happens until `run`"]
pub struct Conv2dBackwardWeights<'a, T> {
    dy: View<'a, T>,
    x: View<'a, T>,
    accumulate: bool,
    options: Options,
}

impl<'a, T: Float> Conv2dBackwardWeights<'a, T> {
    convolution_options!();

    /// Adds the gradient to `dw`.
    pub fn accumulate(self) -> Self {
        Self { accumulate: true, ..self }
    }

    /// Queues it. `dw` has the shape of `w`, and may be of any type of float.
    pub fn run<Out: Float>(self, gpu: &'a Gpu, dw: impl Into<ViewMut<'a, Out>>) -> Result<()> {
        let mut call = gpu.call()?;
        let (dy, x, dw) = (call.read("dy", self.dy)?, call.read("x", self.x)?, call.write("dw", dw.into())?);
        let plan = self.options.plan(gpu, Pass::WeightGradient, [x, dw, dy])?;
        if !dw.is_empty() {
            // SAFETY: the arrays are this call's, and the plan was made for them.
            unsafe { fp32::weights(&mut call, &plan, [x, dy, dw], self.accumulate) }?;
        }
        call.finish()
    }
}
