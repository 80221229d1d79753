//! Turns a layer and the caller's buffers into calls of the library, checking them on the way.

#![allow(missing_docs)]

use cuda_kernels::internals::convolution::{Method, Options, Pass, Planes, PoolOptions, check_size_for_tensor_cores};
use cuda_kernels::{
    Element, Gpu, Half, View, ViewMut, avg_pool2d, avg_pool2d_backward, conv2d, conv2d_backward_input,
    conv2d_backward_weights, max_pool2d, max_pool2d_backward,
};
use cudarc::driver::{DevicePtr, DevicePtrMut};
use lesson::{Result, check_buffer};

use crate::{Conv, Pool};

/// The shape of an array in memory, with its channels last.
pub fn last([outer, channels, rows, cols]: [usize; 4]) -> [usize; 4] {
    [outer, rows, cols, channels]
}

/// One pass in FP32, by this `method` or else the fastest. Only the forward pass has a bias.
pub fn convolve(
    gpu: &Gpu,
    conv: Conv,
    pass: Pass,
    method: Option<Method>,
    (a, b): (&dyn DevicePtr<f32>, &dyn DevicePtr<f32>),
    bias: Option<&dyn DevicePtr<f32>>,
    result: &mut dyn DevicePtrMut<f32>,
) -> Result<()> {
    let (layer, options) = (conv.layer()?, Options { method, ..conv.options });
    let [of_a, of_b, of_result] = pass.arrays(&layer);
    let (a, b, result) = (read(gpu, a, of_a)?, read(gpu, b, of_b)?, write(gpu, result, of_result)?);
    let bias = bias.map(|bias| read(gpu, bias, ("bias", [layer.filters]))).transpose()?;
    Ok(match pass {
        Pass::Forward => {
            bias.into_iter().fold(conv2d(a, b), |call, bias| call.bias(bias)).options(options).run(gpu, result)
        }
        Pass::InputGradient => conv2d_backward_input(a, b).options(options).run(gpu, result),
        Pass::WeightGradient => conv2d_backward_weights(b, a).options(options).run(gpu, result),
    }?)
}

/// The forward pass on tensor cores.
pub fn convolve_channels_last<T: Half>(
    gpu: &Gpu,
    conv: Conv,
    method: Option<Method>,
    (x, w): (&dyn DevicePtr<T>, &dyn DevicePtr<T>),
    bias: Option<&dyn DevicePtr<T>>,
    y: &mut dyn DevicePtrMut<T>,
) -> Result<()> {
    const TO_FIRST: [usize; 4] = [0, 3, 1, 2];
    let layer = conv.layer()?;
    check_size_for_tensor_cores(&layer)?;
    let [of_x, of_w, of_y] = Pass::Forward.arrays(&layer).map(|(name, shape)| (name, last(shape)));
    let (x, w, y) = (read(gpu, x, of_x)?, read(gpu, w, of_w)?, write(gpu, y, of_y)?);
    let mut call = conv2d(x.permute(TO_FIRST)?, w.permute(TO_FIRST)?).options(Options { method, ..conv.options });
    if let Some(bias) = bias {
        call = call.bias(read(gpu, bias, ("bias", [layer.filters]))?);
    }
    Ok(call.run(gpu, y.permute(TO_FIRST)?)?)
}

/// Which kind of pooling, which way, and with which indices.
pub enum Pooling<'a> {
    Max(Option<&'a mut dyn DevicePtrMut<u32>>),
    MaxBackward(&'a dyn DevicePtr<u32>),
    Average,
    AverageBackward,
}

pub fn pool(
    gpu: &Gpu,
    pool: Pool,
    planes: Option<Planes>,
    pooling: Pooling,
    from: &dyn DevicePtr<f32>,
    to: &mut dyn DevicePtrMut<f32>,
) -> Result<()> {
    let (layer, options) = (pool.layer()?, PoolOptions { planes, ..pool.options });
    let (x, y, window) = (layer.x_shape(), layer.y_shape(), layer.window);
    let is_backward = matches!(pooling, Pooling::MaxBackward(_) | Pooling::AverageBackward);
    let [source, target] = if is_backward { [("dy", y), ("dx", x)] } else { [("x", x), ("y", y)] };
    let (from, to) = (read(gpu, from, source)?, write(gpu, to, target)?);
    Ok(match pooling {
        Pooling::Max(None) => max_pool2d(from, window).options(options).run(gpu, to),
        Pooling::Max(Some(indices)) => {
            max_pool2d(from, window).indices(write(gpu, indices, ("indices", y))?).options(options).run(gpu, to)
        }
        Pooling::MaxBackward(indices) => {
            max_pool2d_backward(from, read(gpu, indices, ("indices", y))?, window).options(options).run(gpu, to)
        }
        Pooling::Average => avg_pool2d(from, window).options(options).run(gpu, to),
        Pooling::AverageBackward => avg_pool2d_backward(from, window).options(options).run(gpu, to),
    }?)
}

fn read<'a, T: Element, const N: usize>(
    gpu: &Gpu,
    buffer: &'a dyn DevicePtr<T>,
    (name, shape): (&str, [usize; N]),
) -> Result<View<'a, T>> {
    check_buffer(gpu.stream(), name, buffer, shape)?;
    Ok(View::new(buffer, shape)?)
}

fn write<'a, T: Element>(
    gpu: &Gpu,
    buffer: &'a mut dyn DevicePtrMut<T>,
    (name, shape): (&str, [usize; 4]),
) -> Result<ViewMut<'a, T>> {
    check_buffer(gpu.stream(), name, buffer, shape)?;
    Ok(ViewMut::new(buffer, shape)?)
}
