//! FP32 matrix multiplication at the speed of cuBLAS, as one safe function on cudarc's slices. It is a thin call to
//! [`cuda_kernels::matmul`], which new code should use.
//!
//! ```no_run
//! let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
//! let a = stream.clone_htod(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?; // 2 x 3
//! let b = stream.clone_htod(&[1.0, 10.0, 100.0])?; // 3 x 1
//! let mut c = stream.alloc_zeros(2)?;
//! tiled_matmul::matmul(&stream, &a, &b, &mut c, [2, 1, 3])?;
//! assert_eq!(stream.clone_dtoh(&c)?, [321.0, 654.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[doc(hidden)] // For this workspace's lessons.
pub mod ladder;
mod plan;
#[doc(hidden)]
pub mod yardsticks;

use std::sync::Arc;

use cuda_kernels::internals::Plan;
use cuda_kernels::{Gpu, View, ViewMut};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
pub use lesson::{Error, Result};

/// The largest `m`, `n` or `k`. The kernels count rows and columns in `int`, but offsets in 64 bits, so a matrix may
/// hold as many elements as memory does.
pub const MAX_DIMENSION: usize = 1 << 30;

/// Queues C = A · B on `stream`. A is `m` × `k`, B is `k` × `n` and C is `m` × `n`, each stored row after row.
///
/// The buffers may be views that start at any element. Any size may be zero. The first call that needs a kernel
/// compiles it, or loads it from the cache on disk.
///
/// # Errors
/// If a buffer's length does not match the sizes, a size is over [`MAX_DIMENSION`], or a buffer belongs to another
/// context; C is then untouched. Also if there is no compiler, or the driver refuses a launch.
pub fn matmul(
    stream: &Arc<CudaStream>,
    a: &impl DevicePtr<f32>,
    b: &impl DevicePtr<f32>,
    c: &mut impl DevicePtrMut<f32>,
    [m, n, k]: [usize; 3],
) -> Result<()> {
    ladder::check_operands(stream, a, b, c, [m, n, k])?;
    let gpu = Gpu::on_stream(stream)?.fetching_compiler();
    let product = cuda_kernels::matmul(View::new(a, [m, k])?, View::new(b, [k, n])?);
    Ok(product.run_by(&gpu, ViewMut::new(c, [m, n])?, &mut Plan::quickest_once)?)
}
