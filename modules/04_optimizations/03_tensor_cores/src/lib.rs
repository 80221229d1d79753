//! BF16 and FP16 matrix multiplication on tensor cores, as one safe function on cudarc's slices. It is a thin
//! call to [`cuda_kernels::matmul`], which new code should use.
//!
//! ```no_run
//! use half::bf16;
//!
//! let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
//! let a = stream.clone_htod(&[1.0, 2.0, 3.0, 4.0].map(bf16::from_f32))?; // 2 x 2
//! let b = stream.clone_htod(&[1.0, 10.0].map(bf16::from_f32))?; // 1 x 2
//! let mut c = stream.alloc_zeros(2)?;
//! tensor_cores::matmul_transposed(&stream, &a, &b, &mut c, [2, 1, 2])?;
//! assert_eq!(stream.clone_dtoh(&c)?, [21.0, 43.0].map(bf16::from_f32));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The hidden modules are for this workspace's lessons.
#[doc(hidden)]
pub mod ladder;
#[doc(hidden)]
pub mod launch;
#[doc(hidden)]
pub mod yardsticks;

use std::sync::Arc;

pub use cuda_kernels::Half;
use cuda_kernels::internals::Plan;
#[doc(hidden)]
pub use cuda_kernels::tensor_core::tensor_map;
use cuda_kernels::{Gpu, View, ViewMut, matmul};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
pub use lesson::{Error, Result};

/// The largest `m`, `n` or `k`. A matrix may hold as many elements as memory does.
pub const MAX_DIMENSION: usize = 1 << 28;

/// Queues C = A · Bᵀ on `stream`, with the fastest kernel that the device can run. A is `m` × `k`, B is `n` × `k`, as a
/// linear layer keeps its weights, and C is `m` × `n`, each stored row after row. Sums are kept in FP32.
///
/// Any size may be zero, and the buffers may be views that start at any element. An operand whose rows do not start at
/// multiples of 16 bytes is first copied into temporary memory. The first call that needs a kernel compiles it,
/// or loads it from the cache on disk.
///
/// # Errors
/// If a buffer's length does not match the sizes, a size is over [`MAX_DIMENSION`], a buffer belongs to another
/// context, or the device's compute capability is below 7.0, or 8.0 for BF16; C is then untouched. Also if there is no compiler, or the
/// driver refuses an allocation or a launch.
pub fn matmul_transposed<T: Half>(
    stream: &Arc<CudaStream>,
    a: &impl DevicePtr<T>,
    b: &impl DevicePtr<T>,
    c: &mut impl DevicePtrMut<T>,
    [m, n, k]: [usize; 3],
) -> Result<()> {
    let [_, wmma, _, mma_sync, ..] = ladder::rungs::<T>();
    if !mma_sync.rung.runs_on(stream.context())? {
        // The library would do without tensor cores. If this cannot run either, loading it says what the device lacks.
        let kernel = wmma.rung.load(stream.context())?;
        // SAFETY: the kernel is this step's.
        return unsafe { wmma.launch(&kernel, stream, (a, b), c, [m, n, k], &[]) };
    }
    launch::check_operands(stream, (a, b), c, [m, n, k])?;
    let gpu = Gpu::on_stream(stream)?.fetching_compiler();
    let product = matmul(View::new(a, [m, k])?, View::new(b, [n, k])?.t());
    Ok(product.run_by(&gpu, ViewMut::new(c, [m, n])?, &mut Plan::quickest_once)?)
}
