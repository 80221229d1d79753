//! The forward pass.

use super::options::Options;
use super::plan::Pass;
use super::{channels_last, fp32};
use crate::handle::{Call, Operand};
use crate::{Float, Gpu, Result, View, ViewMut};

/// `y = x ⋆ w`, a cross-correlation, as PyTorch's `conv2d` with no groups and no dilation. Sums are kept in `f32`.
///
/// `x` is images × channels × height × width, `w` is filters × channels × height × width, and `y` is like `x` with a
/// channel for each filter. Each may have 2³⁰ elements at most, counting the padding of `x`.
///
/// `f32` arrays cost no copy if they are dense. 16-bit floats use tensor cores, and cost none if they are dense with
/// the channels last in memory: give `nhwc.permute([0, 3, 1, 2])`. For that, `x` and `w` must also have a multiple of 8
/// channels and start at multiples of 16 bytes. There, an infinite weight may give NaN in place of an infinity.
pub fn conv2d<'a, T: Float>(x: impl Into<View<'a, T>>, w: impl Into<View<'a, T>>) -> Conv2d<'a, T> {
    Conv2d { x: x.into(), w: w.into(), bias: None, options: Options::DEFAULT }
}

/// See [`conv2d`].
#[must_use = "nothing happens until `run`"]
pub struct Conv2d<'a, T> {
    x: View<'a, T>,
    w: View<'a, T>,
    bias: Option<View<'a, T>>,
    options: Options,
}

impl<'a, T: Float> Conv2d<'a, T> {
    convolution_options!();

    /// Adds a number for each filter.
    pub fn bias(self, bias: impl Into<View<'a, T>>) -> Self {
        Self { bias: Some(bias.into()), ..self }
    }

    /// The shape that `y` must have.
    pub fn output_shape(&self) -> Result<[usize; 4]> {
        Ok(self.options.layer_of(("x", self.x.shape()), ("w", self.w.shape()))?.y_shape())
    }

    /// Queues it.
    pub fn run(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let arrays = [call.read("x", self.x)?, call.read("w", self.w)?, call.write("y", y.into())?];
        let bias = call.read_some("bias", self.bias)?;
        queue(call, self.options, arrays, bias)
    }
}

fn queue(mut call: Call, options: Options, arrays @ [_, _, y]: [Operand; 3], bias: Option<Operand>) -> Result<()> {
    let plan = options.plan(call.gpu(), Pass::Forward, arrays)?;
    bias.map(|bias| bias.must_be([plan.layer.filters])).transpose()?;
    if y.is_empty() {
        return Ok(());
    }
    let queue = if plan.method.uses_tensor_cores() { channels_last::forward } else { fp32::images };
    // SAFETY: the arrays are this call's, and the plan was made for them.
    unsafe { queue(&mut call, &plan, arrays, bias) }?;
    call.finish()
}
