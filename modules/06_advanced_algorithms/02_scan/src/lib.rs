//! Prefix sums of `u32` in a single pass, as safe functions on cudarc's slices. Sums wrap round.
//!
//! ```no_run
//! let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
//! let x = stream.clone_htod(&[3, 1, 4, 1])?;
//! let mut y = stream.alloc_zeros(4)?;
//! scan::inclusive_sum(&stream, &x, &mut y)?;
//! assert_eq!(stream.clone_dtoh(&y)?, [3, 4, 8, 9]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[doc(hidden)] // For this workspace's lessons.
pub mod look_back;

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
pub use lesson::{Error, Result};

use look_back::LookBack;

/// Queues `y[i] = x[0] + ... + x[i]` on `stream`.
///
/// The buffers may be empty, or views that start at any element; those that start at a multiple of 16 bytes are
/// faster. The first call for a context compiles the kernel, or loads it from the cache on disk.
///
/// # Errors
/// If the lengths differ, or a buffer belongs to another context; `y` is then untouched. Also if there is no compiler,
/// or the driver refuses an allocation or a launch.
pub fn inclusive_sum(stream: &Arc<CudaStream>, x: &impl DevicePtr<u32>, y: &mut impl DevicePtrMut<u32>) -> Result<()> {
    LookBack::load(stream, x.len())?.launch(x, y, false)
}

/// Queues `y[i] = x[0] + ... + x[i - 1]` on `stream`, so `y[0]` is zero.
///
/// # Errors
/// As for [`inclusive_sum`].
pub fn exclusive_sum(stream: &Arc<CudaStream>, x: &impl DevicePtr<u32>, y: &mut impl DevicePtrMut<u32>) -> Result<()> {
    LookBack::load(stream, x.len())?.launch(x, y, true)
}
