//! `saxpy_on_device` of kernels/textbook.cu, step for step, on the driver API through cudarc.

use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaStream, DriverError, LaunchConfig, PushKernelArg};

/// Sets `y` to `a·x + y`. Both are on the host, and equally long. A `Result` cannot be ignored unnoticed, so each `?`
/// does the work of `CHECK`.
pub fn saxpy_on_device(
    stream: &Arc<CudaStream>,
    saxpy: &CudaFunction,
    a: f32,
    x: &[f32],
    y: &mut [f32],
) -> Result<(), DriverError> {
    // 1 and 2. Allocate, and copy in. A `CudaSlice` is a type of its own, which knows its length and cannot be indexed.
    let d_x = stream.clone_htod(x)?;
    let mut d_y = stream.clone_htod(y)?;

    // 3. Launch. A refusal is returned at once. But the kernel was compiled apart, so nothing checks the arguments.
    let n = x.len().min(y.len()) as i32;
    let (threads, blocks) = (256, (n as u32).div_ceil(256));
    let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: these are the kernel's arguments, in its order, and both arrays hold at least n floats.
    unsafe { stream.launch_builder(saxpy).arg(&a).arg(&d_x).arg(&mut d_y).arg(&n).launch(config) }?;

    // 4. Copy out, and wait. A fault in the kernel comes out here.
    stream.memcpy_dtoh(&d_y, y)?;
    stream.synchronize()

    // 5. The arrays are freed as they go out of scope, after an early return too.
}
