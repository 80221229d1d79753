//! Convolution and pooling layers, forward and backward, as safe functions on cudarc's slices.
//!
//! They call [`cuda_kernels::conv2d`] and its kin, which take more types and layouts, and suit a model better.
//!
//! ```no_run
//! use conv_layers::{Conv, Pool, Workspace};
//!
//! let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
//! let x = stream.clone_htod(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?; // one image of 2 x 3
//! let (w, bias) = (stream.clone_htod(&[1.0, 10.0])?, stream.clone_htod(&[0.5])?); // one filter of 1 x 2
//! let (mut y, mut pooled) = (stream.alloc_zeros(4)?, stream.alloc_zeros(1)?);
//!
//! let conv = Conv::new([1, 1, 2, 3], 1, [1, 2]);
//! conv_layers::conv2d(&stream, &x, &w, Some(&bias), &mut y, conv, &mut Workspace::new())?;
//! assert_eq!(stream.clone_dtoh(&y)?, [21.5, 32.5, 54.5, 65.5]);
//!
//! conv_layers::max_pool2d(&stream, &y, &mut pooled, None, Pool::new(conv.output_shape()?, [2, 2]))?;
//! assert_eq!(stream.clone_dtoh(&pooled)?, [65.5]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Layouts and results are PyTorch's: x is images × channels × height × width, w is filters × channels × height ×
//! width, and y is like x with a channel for each filter. Each gradient has the shape of its array.
//!
//! Every function queues its work on `stream` and overwrites its output, with the same bits from run to run. Buffers
//! may be views that start at any element. The first call for a context compiles the kernels, or loads them from the
//! cache on disk.
//!
//! # Errors
//! If the layer's `output_shape` fails, a buffer's length does not match it, or a buffer belongs to another context;
//! the output is then untouched. Also if there is no compiler, or the driver refuses an allocation or a launch.

#[doc(hidden)] // For this lesson's binary.
pub mod calls;
mod shape;
mod workspace;

use std::sync::Arc;

pub use cuda_kernels::Half;
#[doc(hidden)]
pub use cuda_kernels::internals::convolution::{Layer, Pass};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
pub use lesson::{Error, Float, Result};
pub use shape::{Conv, MAX_ELEMENTS, Pool};
pub use workspace::Workspace;

use calls::Pooling;

/// Queues y = x ⋆ w + bias, a cross-correlation, in FP32. `bias` has one element for each filter.
///
/// Layers of 3 × 3 filters with a stride of 1, and at least 32 channels and filters, use Winograd's method in all three
/// passes: see [`Conv::without_winograd`].
pub fn conv2d(
    stream: &Arc<CudaStream>,
    x: &impl DevicePtr<f32>,
    w: &impl DevicePtr<f32>,
    bias: Option<&dyn DevicePtr<f32>>,
    y: &mut impl DevicePtrMut<f32>,
    conv: Conv,
    workspace: &mut Workspace,
) -> Result<()> {
    calls::convolve(workspace.gpu(stream)?, conv, Pass::Forward, None, (x, w), bias, y)
}

/// Queues the gradient of [`conv2d`]'s x, given that of its y.
///
/// A weight that is infinite or NaN may also make NaNs of pixels near the edge that it never met.
pub fn conv2d_backward_input(
    stream: &Arc<CudaStream>,
    dy: &impl DevicePtr<f32>,
    w: &impl DevicePtr<f32>,
    dx: &mut impl DevicePtrMut<f32>,
    conv: Conv,
    workspace: &mut Workspace,
) -> Result<()> {
    calls::convolve(workspace.gpu(stream)?, conv, Pass::InputGradient, None, (dy, w), None, dx)
}

/// Queues the gradient of [`conv2d`]'s w, given that of its y.
///
/// The gradient of the bias is `activations::channel_bias_gradient`.
pub fn conv2d_backward_weights(
    stream: &Arc<CudaStream>,
    x: &impl DevicePtr<f32>,
    dy: &impl DevicePtr<f32>,
    dw: &mut impl DevicePtrMut<f32>,
    conv: Conv,
    workspace: &mut Workspace,
) -> Result<()> {
    calls::convolve(workspace.gpu(stream)?, conv, Pass::WeightGradient, None, (x, dy), None, dw)
}

/// Queues [`conv2d`] in BF16 or FP16 on tensor cores, with the sums kept in FP32. Below compute capability 8.0 it uses
/// CUDA cores.
///
/// `conv` is given as ever, but in memory the channels come last: x is images × height × width × channels, w is filters
/// × height × width × channels, and y is images × height × width × filters. Unless the channels are a multiple of 8,
/// and x and w start at multiples of 16 bytes, those two are first copied into temporary memory.
///
/// An infinite weight may give NaN in place of an infinity. Beyond the crate's errors, it refuses a layer with more
/// than 2²⁸ filters, weights in a filter, or outputs of a filter.
pub fn conv2d_channels_last<T: Half + Float>(
    stream: &Arc<CudaStream>,
    x: &impl DevicePtr<T>,
    w: &impl DevicePtr<T>,
    bias: Option<&dyn DevicePtr<T>>,
    y: &mut impl DevicePtrMut<T>,
    conv: Conv,
) -> Result<()> {
    calls::convolve_channels_last(Workspace::new().gpu(stream)?, conv, None, (x, w), bias, y)
}

/// Queues the largest pixel of each window. A tie goes to the first, and a NaN beats everything before it.
///
/// `indices`, which has the shape of y, gets each winner's row × width + column, for [`max_pool2d_backward`].
pub fn max_pool2d(
    stream: &Arc<CudaStream>,
    x: &impl DevicePtr<f32>,
    y: &mut impl DevicePtrMut<f32>,
    indices: Option<&mut dyn DevicePtrMut<u32>>,
    pool: Pool,
) -> Result<()> {
    let indices = indices.map(|indices| indices as _);
    calls::pool(Workspace::new().gpu(stream)?, pool, None, Pooling::Max(indices), x, y)
}

/// Queues the gradient of [`max_pool2d`]'s x. An output whose index lies outside its own window is ignored.
pub fn max_pool2d_backward(
    stream: &Arc<CudaStream>,
    dy: &impl DevicePtr<f32>,
    indices: &impl DevicePtr<u32>,
    dx: &mut impl DevicePtrMut<f32>,
    pool: Pool,
) -> Result<()> {
    calls::pool(Workspace::new().gpu(stream)?, pool, None, Pooling::MaxBackward(indices), dy, dx)
}

/// Queues the mean of each window.
pub fn avg_pool2d(
    stream: &Arc<CudaStream>,
    x: &impl DevicePtr<f32>,
    y: &mut impl DevicePtrMut<f32>,
    pool: Pool,
) -> Result<()> {
    calls::pool(Workspace::new().gpu(stream)?, pool, None, Pooling::Average, x, y)
}

/// Queues the gradient of [`avg_pool2d`]'s x.
pub fn avg_pool2d_backward(
    stream: &Arc<CudaStream>,
    dy: &impl DevicePtr<f32>,
    dx: &mut impl DevicePtrMut<f32>,
    pool: Pool,
) -> Result<()> {
    calls::pool(Workspace::new().gpu(stream)?, pool, None, Pooling::AverageBackward, dy, dx)
}
