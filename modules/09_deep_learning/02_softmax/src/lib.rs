//! The softmax of each row of a matrix, and its gradient, as safe functions on cudarc's slices.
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

#[doc(hidden)] // For this lesson's binary.
pub mod launch;

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
pub use lesson::{Error, Float, Result};
use lesson::{Rung, check_buffer};

use launch::{BACKWARD, FORWARD};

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
    check_buffer(stream, "x", x, shape)?;
    check_buffer(stream, "y", y, shape)?;
    let ((x, _reading), (y, _writing)) = (x.device_ptr(stream), y.device_ptr_mut(stream));
    // SAFETY: both have that shape.
    unsafe { queue::<T>(stream, FORWARD, &[x, y], shape) }
}

/// As [`forward`], with the result in place of the logits.
pub fn forward_in_place<T: Float>(
    stream: &Arc<CudaStream>,
    x: &mut impl DevicePtrMut<T>,
    shape: [usize; 2],
) -> Result<()> {
    check_buffer(stream, "x", x, shape)?;
    let (x, _writing) = x.device_ptr_mut(stream);
    // SAFETY: it has that shape, and the kernel lets its output be its input.
    unsafe { queue::<T>(stream, FORWARD, &[x, x], shape) }
}

/// `dx = y · (dy − Σ y · dy)` along each row, where `y` is what [`forward`] gave and `dy` is its gradient.
pub fn backward<T: Float>(
    stream: &Arc<CudaStream>,
    y: &impl DevicePtr<T>,
    dy: &impl DevicePtr<T>,
    dx: &mut impl DevicePtrMut<T>,
    shape: [usize; 2],
) -> Result<()> {
    check_buffer(stream, "y", y, shape)?;
    check_buffer(stream, "dy", dy, shape)?;
    check_buffer(stream, "dx", dx, shape)?;
    let ((y, _reading_y), (dy, _reading_dy)) = (y.device_ptr(stream), dy.device_ptr(stream));
    let (dx, _writing) = dx.device_ptr_mut(stream);
    // SAFETY: all three have that shape.
    unsafe { queue::<T>(stream, BACKWARD, &[y, dy, dx], shape) }
}

/// As [`backward`]: `gradient` comes in as `dy`, and goes out as `dx`.
pub fn backward_in_place<T: Float>(
    stream: &Arc<CudaStream>,
    y: &impl DevicePtr<T>,
    gradient: &mut impl DevicePtrMut<T>,
    shape: [usize; 2],
) -> Result<()> {
    check_buffer(stream, "y", y, shape)?;
    check_buffer(stream, "gradient", gradient, shape)?;
    let ((y, _reading), (gradient, _writing)) = (y.device_ptr(stream), gradient.device_ptr_mut(stream));
    // SAFETY: both have that shape, and the kernel lets dx be dy.
    unsafe { queue::<T>(stream, BACKWARD, &[y, gradient, gradient], shape) }
}

/// # Safety
/// `matrices` must be the rung's, each with `shape`'s elements of `T`.
unsafe fn queue<T: Float>(stream: &CudaStream, rung: Rung, matrices: &[u64], shape: [usize; 2]) -> Result<()> {
    if shape.contains(&0) {
        return Ok(());
    }
    let (rung, config) = launch::on_chip::<T>(stream.context(), rung, matrices, shape)?;
    // SAFETY: the caller vouches for the matrices, and the variant and its grid were chosen for them.
    unsafe { launch::launch(stream, (&rung.load(stream.context())?, config), matrices, shape) }
}
