//! The library's chain, on slices.

use std::sync::Arc;

use cuda_kernels::{View, ViewMut, activation, activation_backward, activation_backward_in_place, activation_in_place};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice};
use lesson::{Float, Result, check_buffer};

use crate::{Activation, handle, with_batch};

/// The steps that follow a layer, run as one kernel: `chain(x) = dropout(activation(x + bias))`.
///
/// Bias and dropout may be left out, and the steps keep this order however they are named. A chain only borrows its
/// bias, so it costs nothing to make one for each call. [The crate's page](crate) has an example, and the errors.
#[derive(Clone)]
#[must_use]
pub struct Chain<'a, T> {
    activation: Activation,
    /// With the elements of a plane.
    bias: Option<(&'a dyn DevicePtr<T>, usize)>,
    /// The probability and the seed.
    dropout: Option<(f32, u64)>,
}

impl<'a, T: Float> Chain<'a, T> {
    /// An activation alone.
    pub fn new(activation: Activation) -> Self {
        Self { activation, bias: None, dropout: None }
    }

    /// First adds `bias` to every row of x, as after a linear layer. The rows are as long as `bias`.
    pub fn bias(self, bias: &'a impl DevicePtr<T>) -> Self {
        self.channel_bias(bias, 1)
    }

    /// First adds `bias[c]` to all of channel c, where x has the shape `[batch, bias.len(), plane]`. In NCHW, `plane`
    /// is H · W. One image, of `bias.len() * plane` elements, may have 2³¹ at most.
    pub fn channel_bias(self, bias: &'a impl DevicePtr<T>, plane: usize) -> Self {
        Self { bias: Some((bias, plane)), ..self }
    }

    /// Afterwards zeroes each element with this probability (to within 2⁻¹⁶), and divides the others by
    /// 1 − `probability`. The mask depends on `seed` and on the element's index in x alone. So give a backward pass the
    /// seed of its forward pass, and every layer and training step a seed of its own; a counter will do.
    pub fn dropout(self, probability: f32, seed: u64) -> Self {
        Self { dropout: (probability != 0.0).then_some((probability, seed)), ..self }
    }

    /// `y = chain(x)`.
    pub fn forward(&self, stream: &Arc<CudaStream>, x: &impl DevicePtr<T>, y: &mut impl DevicePtrMut<T>) -> Result<()> {
        let shape = self.shape(stream, &[("x", x), ("y", y)])?;
        self.run(stream, activation(self.activation, View::new(x, shape)?), ViewMut::new(y, shape)?)
    }

    /// `x = chain(x)`.
    pub fn forward_in_place(&self, stream: &Arc<CudaStream>, x: &mut impl DevicePtrMut<T>) -> Result<()> {
        let shape = self.shape(stream, &[("x", x)])?;
        self.run(stream, activation_in_place(self.activation), ViewMut::new(x, shape)?)
    }

    /// `y = chain(x) + residual`. The gradient of `residual` is dy itself.
    pub fn forward_with_residual(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        residual: &impl DevicePtr<T>,
        y: &mut impl DevicePtrMut<T>,
    ) -> Result<()> {
        let shape = self.shape(stream, &[("x", x), ("residual", residual), ("y", y)])?;
        let chain = activation(self.activation, View::new(x, shape)?).residual(View::new(residual, shape)?);
        self.run(stream, chain, ViewMut::new(y, shape)?)
    }

    /// `y += chain(x)`, for a residual stream that is kept in one buffer.
    pub fn forward_accumulate(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        y: &mut impl DevicePtrMut<T>,
    ) -> Result<()> {
        let shape = self.shape(stream, &[("x", x), ("y", y)])?;
        self.run(stream, activation(self.activation, View::new(x, shape)?).accumulate(), ViewMut::new(y, shape)?)
    }

    /// `dx = dy · chain′(x)`, where x is what the forward pass was given. The bias's gradient is then the
    /// [`bias_gradient`](crate::bias_gradient) of `dx`.
    ///
    /// With [`Activation::Identity`], x is not read. With [`Activation::Relu`] and no bias, y will do in place of x.
    pub fn backward(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        dy: &impl DevicePtr<T>,
        dx: &mut impl DevicePtrMut<T>,
    ) -> Result<()> {
        let shape = self.shape(stream, &[("x", x), ("dy", dy), ("dx", dx)])?;
        let chain = activation_backward(self.activation, View::new(x, shape)?, View::new(dy, shape)?);
        self.run(stream, chain, ViewMut::new(dx, shape)?)
    }

    /// `dx += dy · chain′(x)`, for an x that has gradients from elsewhere too.
    pub fn backward_accumulate(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        dy: &impl DevicePtr<T>,
        dx: &mut impl DevicePtrMut<T>,
    ) -> Result<()> {
        let shape = self.shape(stream, &[("x", x), ("dy", dy), ("dx", dx)])?;
        let chain = activation_backward(self.activation, View::new(x, shape)?, View::new(dy, shape)?);
        self.run(stream, chain.accumulate(), ViewMut::new(dx, shape)?)
    }

    /// As [`backward`](Self::backward): `gradient` holds dy before, and dx after.
    pub fn backward_in_place(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        gradient: &mut impl DevicePtrMut<T>,
    ) -> Result<()> {
        let shape = self.shape(stream, &[("x", x), ("gradient", gradient)])?;
        let chain = activation_backward_in_place(self.activation, View::new(x, shape)?);
        self.run(stream, chain, ViewMut::new(gradient, shape)?)
    }

    /// The shape `[batch, channels, plane]` of these buffers, which must all be as long as the first.
    fn shape(&self, stream: &CudaStream, buffers: &[(&str, &dyn DeviceSlice<T>)]) -> Result<[usize; 3]> {
        let n = buffers[0].1.len();
        buffers.iter().try_for_each(|(name, buffer)| check_buffer(stream, name, *buffer, [n]))?;
        self.bias.map_or(Ok([n, 1, 1]), |(bias, plane)| with_batch("x", n, bias.len(), plane))
    }

    fn run(&self, stream: &Arc<CudaStream>, chain: cuda_kernels::Chain<T>, out: ViewMut<T>) -> Result<()> {
        let (gpu, (probability, seed)) = (handle(stream)?, self.dropout.unwrap_or_default());
        let mut chain = chain.dropout(probability, seed);
        if let Some((bias, _)) = self.bias {
            chain = chain.channel_bias(View::new(bias, [bias.len()])?);
        }
        Ok(chain.run(&gpu, out)?)
    }
}
