//! Prefix sums of `u32` in a single pass, as safe functions on cudarc's slices. Sums wrap round. They call
//! [`cuda_kernels::scan`], which also takes strided views and keeps its scratch memory from call to call.
//!
//! ```no_run
//! let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
//! let x = stream.clone_htod(&[3, 1, 4, 1])?;
//! let mut y = stream.alloc_zeros(4)?;
//! scan::inclusive_sum(&stream, &x, &mut y)?;
//! assert_eq!(stream.clone_dtoh(&y)?, [3, 4, 8, 9]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::sync::Arc;

use cuda_kernels::{Gpu, View, ViewMut, scan};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use lesson::check_buffer;
pub use lesson::{Error, Result};

/// Queues `y[i] = x[0] + ... + x[i]` on `stream`.
///
/// The buffers may be empty, or views that start at any element; those that start at a multiple of 16 bytes are
/// faster. The first call for a context compiles the kernel, or loads it from the cache on disk.
///
/// # Errors
/// If the lengths differ, or a buffer belongs to another context; `y` is then untouched. Also if there is no compiler,
/// or the driver refuses an allocation or a launch.
pub fn inclusive_sum(stream: &Arc<CudaStream>, x: &impl DevicePtr<u32>, y: &mut impl DevicePtrMut<u32>) -> Result<()> {
    prefix_sums(stream, x, y, false)
}

/// Queues `y[i] = x[0] + ... + x[i - 1]` on `stream`, so `y[0]` is zero.
///
/// # Errors
/// As for [`inclusive_sum`].
pub fn exclusive_sum(stream: &Arc<CudaStream>, x: &impl DevicePtr<u32>, y: &mut impl DevicePtrMut<u32>) -> Result<()> {
    prefix_sums(stream, x, y, true)
}

fn prefix_sums(
    stream: &Arc<CudaStream>,
    x: &dyn DevicePtr<u32>,
    y: &mut dyn DevicePtrMut<u32>,
    exclusive: bool,
) -> Result<()> {
    let shape = [x.len()];
    check_buffer(stream, "x", x, shape)?;
    check_buffer(stream, "y", y, shape)?;
    let (gpu, sums) = (Gpu::on_stream(stream)?.fetching_compiler(), scan(View::new(x, shape)?));
    Ok(if exclusive { sums.exclusive() } else { sums }.run(&gpu, ViewMut::new(y, shape)?)?)
}
