//! A bias's gradient, and running totals.

use std::sync::Arc;

use cuda_kernels::{View, ViewMut, add_in_place, sum_channels};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use lesson::{Float, Result, check_buffer};

use crate::{handle, with_batch};

/// `dbias[c] = Σ dy[row, c]`: the gradient of a [`Chain::bias`](crate::Chain::bias), from that of x + bias.
///
/// The sums are `f32` whatever `T` is, and the same input always gives the same bits. A tall `dy` needs a small
/// workspace, which comes from the stream's pool.
pub fn bias_gradient<T: Float>(
    stream: &Arc<CudaStream>,
    dy: &impl DevicePtr<T>,
    dbias: &mut impl DevicePtrMut<f32>,
) -> Result<()> {
    channel_bias_gradient(stream, dy, 1, dbias)
}

/// As [`bias_gradient`], for a [`Chain::channel_bias`](crate::Chain::channel_bias): `dy` has the shape
/// `[batch, dbias.len(), plane]`.
pub fn channel_bias_gradient<T: Float>(
    stream: &Arc<CudaStream>,
    dy: &impl DevicePtr<T>,
    plane: usize,
    dbias: &mut impl DevicePtrMut<f32>,
) -> Result<()> {
    let shape @ [_, channels, _] = with_batch("dy", dy.len(), dbias.len(), plane)?;
    check_buffer(stream, "dy", dy, shape)?;
    check_buffer(stream, "dbias", dbias, [channels])?;
    Ok(sum_channels(View::new(dy, shape)?).run(&handle(stream)?, ViewMut::new(dbias, [channels])?)?)
}

/// `total += scale · gradient`. With a scale of 1 it sums the gradients of several batches, and with minus the learning
/// rate it is a step of gradient descent.
pub fn accumulate<T: Float>(
    stream: &Arc<CudaStream>,
    gradient: &impl DevicePtr<T>,
    scale: f32,
    total: &mut impl DevicePtrMut<T>,
) -> Result<()> {
    add_to(stream, gradient, scale, total)
}

/// As [`accumulate`], into a total of `f32`. A 16-bit total would lose the terms that are small beside it.
pub fn accumulate_in_f32<T: Float>(
    stream: &Arc<CudaStream>,
    gradient: &impl DevicePtr<T>,
    scale: f32,
    total: &mut impl DevicePtrMut<f32>,
) -> Result<()> {
    add_to(stream, gradient, scale, total)
}

fn add_to<T: Float, Total: Float>(
    stream: &Arc<CudaStream>,
    gradient: &dyn DevicePtr<T>,
    scale: f32,
    total: &mut dyn DevicePtrMut<Total>,
) -> Result<()> {
    let shape = [gradient.len()];
    check_buffer(stream, "gradient", gradient, shape)?;
    check_buffer(stream, "total", total, shape)?;
    Ok(add_in_place(View::new(gradient, shape)?).scale(scale).run(&handle(stream)?, ViewMut::new(total, shape)?)?)
}
