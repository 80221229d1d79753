//! The norm of all the gradients, and clipping them to a largest norm.

use cuda_kernels_runtime::{Kernel, grid};

use crate::copy::in_memory_order;
use crate::handle::{Call, Operand};
use crate::reduce::{self, Reducer, must_be_one_number};
use crate::{Error, Float, Gpu, Result, Scalar, View, ViewMut};

/// The Euclidean norm of all of `gradients`. Their squares are added in `f32`, so past 1.8·10¹⁹ it is infinite.
pub fn gradient_norm<'a, T: Float>(gradients: impl Into<View<'a, T>>) -> GradientNorm<'a, T> {
    GradientNorm { gradients: gradients.into(), scale: Scalar::Host(1.0), clip: None }
}

/// Multiplies the gradients by `min(1, max_norm / (norm + 10⁻⁶))`, as PyTorch's `clip_grad_norm_` does. If the norm is
/// not finite, or a `max_norm` on the device is negative or NaN, they stay as they are.
///
/// [`GradientNorm::clip_factor`] spares this pass, and has the optimizer skip such a step.
pub fn clip_gradients_in_place<'a>(max_norm: impl Into<Scalar<'a, f32>>) -> ClipGradients<'a> {
    ClipGradients { max_norm: max_norm.into(), norm: None }
}

/// See [`gradient_norm`].
#[must_use = "nothing happens until `run`"]
pub struct GradientNorm<'a, T> {
    gradients: View<'a, T>,
    scale: Scalar<'a, f32>,
    clip: Option<(Scalar<'a, f32>, ViewMut<'a, f32>)>,
}

impl<'a, T: Float> GradientNorm<'a, T> {
    /// Takes the norm of the gradients times `scale`: one over the loss scale, or over the number of micro-batches.
    pub fn gradient_scale(self, scale: impl Into<Scalar<'a, f32>>) -> Self {
        Self { scale: scale.into(), ..self }
    }

    /// Also writes `scale · min(1, max_norm / (norm + 10⁻⁶))`, for an optimizer's
    /// [`gradient_scale`](crate::Optimizer::gradient_scale). It is NaN, which skips the step, if the norm is not finite
    /// or a `max_norm` on the device is negative or NaN. An infinite `max_norm` gives the skipping alone.
    pub fn clip_factor(self, max_norm: impl Into<Scalar<'a, f32>>, factor: impl Into<ViewMut<'a, f32>>) -> Self {
        Self { clip: Some((max_norm.into(), factor.into())), ..self }
    }

    /// Queues it. `norm` has one element.
    pub fn run(self, gpu: &'a Gpu, norm: impl Into<ViewMut<'a, f32>>) -> Result<()> {
        let mut call = gpu.call()?;
        let gradients = call.read("gradients", self.gradients)?;
        let (max_norm, factor) = self.clip.unzip();
        let results = [result(&mut call, "norm", Some(norm.into()))?, result(&mut call, "factor", factor)?];
        // SAFETY: all are this call's.
        unsafe { measure(&mut call, gradients, self.scale, max_norm.unwrap_or(Scalar::Host(0.0)), results) }?;
        call.finish()
    }
}

/// See [`clip_gradients_in_place`].
#[must_use = "nothing happens until `run`"]
pub struct ClipGradients<'a> {
    max_norm: Scalar<'a, f32>,
    norm: Option<ViewMut<'a, f32>>,
}

impl<'a> ClipGradients<'a> {
    /// Also writes the norm that they had before.
    pub fn norm(self, norm: impl Into<ViewMut<'a, f32>>) -> Self {
        Self { norm: Some(norm.into()), ..self }
    }

    /// Queues it.
    pub fn run<T: Float>(self, gpu: &'a Gpu, gradients: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let gradients = call.write("gradients", gradients.into())?;
        self.queue(call, gradients)
    }

    fn queue(self, mut call: Call<'a>, gradients: Operand) -> Result<()> {
        let (norm, factor) = (result(&mut call, "norm", self.norm)?, call.scratch(4)?);
        let gradients = call.dense_in_place(in_memory_order(gradients)?)?;
        let config = grid::blocks((gradients.len() * gradients.element.size()).div_ceil(256 * 4 * 16).max(1), 256)?;
        // SAFETY: all are this call's, the gradients are dense, and the arguments match the kernel's.
        unsafe {
            let kernel = measure(&mut call, gradients, Scalar::Host(1.0), self.max_norm, [norm, factor])?;
            launch!(call.gpu(), kernel, config, gradients.address, gradients.len(), factor)?;
        }
        call.finish()
    }
}

/// The address of an optional result of one element, or null.
fn result<'a>(call: &mut Call<'a>, name: &'static str, view: Option<ViewMut<'a, f32>>) -> Result<u64> {
    let Some(view) = view else { return Ok(0) };
    let result = call.write(name, view)?;
    must_be_one_number(result).map(|()| result.address)
}

/// Queues the norm and the factor, and gives the kernel that would apply it.
///
/// # Safety
/// The gradients must be this call's, and each result null or the address of a float.
unsafe fn measure<'a>(
    call: &mut Call<'a>,
    gradients: Operand,
    scale: Scalar<'a, f32>,
    max_norm: Scalar<'a, f32>,
    [norm, factor]: [u64; 2],
) -> Result<Kernel> {
    if matches!(max_norm, Scalar::Host(most) if most.is_nan() || most < 0.0) {
        return Err(Error::argument("max_norm must not be negative or NaN"));
    }
    let (gpu, scale, max_norm) = (call.gpu(), call.scalar("scale", scale)?, call.scalar("max_norm", max_norm)?);
    let kernel = gpu.load(&program!("clip.cu").define("FLOAT", gradients.element.float_code()))?;
    let (finish, gradients, squares) =
        (kernel.function("finish_norm")?, call.dense(in_memory_order(gradients)?)?, call.scratch(4)?);
    // SAFETY: the caller's promise, and the arguments match the kernel's.
    unsafe {
        reduce::whole(call, Reducer::SumOfSquares, gradients, squares)?;
        launch!(gpu, finish, grid::blocks(1, 1)?, squares, scale, max_norm, norm, factor)?;
    }
    Ok(kernel)
}
