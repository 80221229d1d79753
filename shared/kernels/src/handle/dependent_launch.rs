//! The host's side of `dependent_launch.cuh`.

use std::ffi::c_void;

use cuda_kernels_runtime::kernel;
use cudarc::driver::{CudaFunction, LaunchConfig, sys};

use crate::{Gpu, Result};

/// One of a kernel's arguments, for [`launch_early`].
pub fn untyped<T>(argument: &T) -> *mut c_void {
    std::ptr::from_ref(argument).cast_mut().cast()
}

/// Lets Hopper start a kernel while the one before still runs: programmatic dependent launch.
///
/// # Safety
/// As for any launch. The kernel must also wait as `dependent_launch.cuh` says.
pub unsafe fn launch_early(
    gpu: &Gpu,
    kernel: &CudaFunction,
    config: LaunchConfig,
    arguments: &mut [*mut c_void],
) -> Result<()> {
    // SAFETY: all zeros is an attribute.
    let mut early: sys::CUlaunchAttribute = unsafe { std::mem::zeroed() };
    early.id = sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    early.value.programmaticStreamSerializationAllowed = 1;
    // Drivers before CUDA 12.3 cannot capture that in a graph.
    let starts_early = gpu.capability() >= (9, 0) && kernel::driver_version()? >= 12030;
    let config = sys::CUlaunchConfig {
        gridDimX: config.grid_dim.0,
        gridDimY: config.grid_dim.1,
        gridDimZ: config.grid_dim.2,
        blockDimX: config.block_dim.0,
        blockDimY: config.block_dim.1,
        blockDimZ: config.block_dim.2,
        sharedMemBytes: config.shared_mem_bytes,
        hStream: gpu.stream().cu_stream(),
        attrs: &mut early,
        numAttrs: starts_early.into(),
    };
    // SAFETY: the caller's promise. The driver only reads the arguments.
    let launched =
        unsafe { sys::cuLaunchKernelEx(&config, kernel.cu_function(), arguments.as_mut_ptr(), std::ptr::null_mut()) };
    Ok(launched.result()?)
}
