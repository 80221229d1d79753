//! The softmax of each row of a matrix, and its gradient, as safe functions on cudarc's slices.
//!
//! They are thin calls into `cuda_kernels`, which new code should use: it takes strided views, and has log-softmax.
//!
//! ```no_run
//! let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
//! let mut scores = stream.clone_htod(&[1e4, 1e4, 0.0, f32::NEG_INFINITY])?;
//! softmax::forward_in_place(&stream, &mut scores, [2, 2])?;
//! assert_eq!(stream.clone_dtoh(&scores)?, [0.5, 0.5, 1.0, 0.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every function queues one kernel on `stream`, and does not wait for it. `shape` is the rows and the columns of
//! row-major matrices of `f32`, `f16` or `bf16`; the arithmetic is in `f32`. The buffers may be empty, or views that
//! start at any element. They are fastest if all start equally far past a multiple of 16 bytes.
//!
//! The first call for a type and a class of row lengths compiles the kernel, or loads it from the cache on disk.
//!
//! # Errors
//! If a buffer does not have `shape`'s elements or belongs to another context, or a row is longer than 2³⁰; nothing is
//! then written. Also if there is no compiler, or the driver refuses the launch.

use std::sync::Arc;

use cuda_kernels::{
    Gpu, Softmax, View, ViewMut, softmax, softmax_backward, softmax_backward_in_place, softmax_in_place,
};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice};
use lesson::check_buffer;
pub use lesson::{Error, Float, Result};

/// `y = exp(x) / Σ exp(x)` along each row, for logits of any size.
///
/// As in PyTorch, −∞ gives 0, and a row becomes NaN throughout if it holds NaN or +∞, or nothing but −∞. Results below
/// 2⁻¹²⁶ may be 0.
pub fn forward<T: Float>(
    stream: &Arc<CudaStream>,
    x: &impl DevicePtr<T>,
    y: &mut impl DevicePtrMut<T>,
    shape: [usize; 2],
) -> Result<()> {
    let shape = checked(stream, &[("x", x), ("y", y)], shape)?;
    run(stream, softmax(View::new(x, shape)?), ViewMut::new(y, shape)?)
}

/// As [`forward`], with the result in place of the logits.
pub fn forward_in_place<T: Float>(
    stream: &Arc<CudaStream>,
    x: &mut impl DevicePtrMut<T>,
    shape: [usize; 2],
) -> Result<()> {
    let shape = checked(stream, &[("x", x)], shape)?;
    run(stream, softmax_in_place(), ViewMut::new(x, shape)?)
}

/// `dx = y · (dy − Σ y · dy)` along each row, where `y` is what [`forward`] gave and `dy` is its gradient.
pub fn backward<T: Float>(
    stream: &Arc<CudaStream>,
    y: &impl DevicePtr<T>,
    dy: &impl DevicePtr<T>,
    dx: &mut impl DevicePtrMut<T>,
    shape: [usize; 2],
) -> Result<()> {
    let shape = checked(stream, &[("y", y), ("dy", dy), ("dx", dx)], shape)?;
    run(stream, softmax_backward(View::new(y, shape)?, View::new(dy, shape)?), ViewMut::new(dx, shape)?)
}

/// As [`backward`]: `gradient` comes in as `dy`, and goes out as `dx`.
pub fn backward_in_place<T: Float>(
    stream: &Arc<CudaStream>,
    y: &impl DevicePtr<T>,
    gradient: &mut impl DevicePtrMut<T>,
    shape: [usize; 2],
) -> Result<()> {
    let shape = checked(stream, &[("y", y), ("gradient", gradient)], shape)?;
    run(stream, softmax_backward_in_place(View::new(y, shape)?), ViewMut::new(gradient, shape)?)
}

/// Fails unless each buffer has this shape. An empty shape comes back as one that any view can have.
fn checked<T>(stream: &CudaStream, buffers: &[(&str, &dyn DeviceSlice<T>)], shape: [usize; 2]) -> Result<[usize; 2]> {
    buffers.iter().try_for_each(|(name, buffer)| check_buffer(stream, name, *buffer, shape))?;
    Ok(if shape.contains(&0) { [0; 2] } else { shape })
}

fn run<T: Float>(stream: &Arc<CudaStream>, softmax: Softmax<T>, out: ViewMut<T>) -> Result<()> {
    Ok(softmax.run(&Gpu::on_stream(stream)?.fetching_compiler(), out)?)
}
