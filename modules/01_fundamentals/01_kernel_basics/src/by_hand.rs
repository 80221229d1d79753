//! The host's side of a CUDA program, with no step left out. Later lessons leave steps 1 to 4 and 8 to `lesson`.

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use lesson::{Error, Result};

use crate::{SQUARE, THREADS};

/// Sets each `y[i]` to `x[i] * x[i]`, on the device.
pub fn square(x: &[f32], y: &mut [f32]) -> Result<()> {
    // 1. Open device 0. The context owns all that this process keeps there.
    let context = CudaContext::new(0)?;

    // 2. Take a stream: a queue of work, which the device does in order while the host goes on.
    let stream = context.default_stream();

    // 3. Compile the CUDA C++. This is `cudarc::nvrtc::compile_ptx`, with a cache and a search for the compiler.
    let code = SQUARE.compile(&context)?;

    // 4. Load the code onto the device, and find the kernel in it by name.
    let module = context.load_module(code)?;
    let kernel = module.load_function("square")?;

    // 5. Allocate device memory, for a kernel cannot read a `Vec`. Copy the input there: host to device.
    let n = x.len();
    let mut x_on_device = stream.alloc_zeros::<f32>(n)?;
    let mut y_on_device = stream.alloc_zeros::<f32>(n)?;
    stream.memcpy_htod(x, &mut x_on_device)?;

    // 6. Choose the grid: enough blocks to give each element a thread, so the division rounds up.
    let blocks = u32::try_from(n.div_ceil(THREADS as usize)).map_err(|_| Error::input("too many blocks for a grid"))?;
    let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (THREADS, 1, 1), shared_mem_bytes: 0 };

    // 7. Launch. This only puts the kernel in the queue, and returns at once.
    let mut launch = stream.launch_builder(&kernel);
    launch.arg(&x_on_device).arg(&mut y_on_device).arg(&n);
    // SAFETY: Rust cannot see into the kernel, so we vouch for it. The arguments match its parameters in order and in
    // type, and it touches only the n floats that each array holds.
    unsafe { launch.launch(config) }?;

    // 8. Copy the result back, and wait for the queue to empty. If the kernel faulted, the error comes out here.
    stream.memcpy_dtoh(&y_on_device, y)?;
    stream.synchronize()?;

    // Dropping the arrays, the module and the context frees them.
    Ok(())
}
