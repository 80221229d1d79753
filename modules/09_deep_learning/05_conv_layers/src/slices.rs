//! Cuts a deep product into slices, and adds up their results. `slices.cuh` says why.

use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaContext, CudaFunction, CudaStream, LaunchConfig, PushKernelArg};
use lesson::{Result, Rung, grid, rung};

use crate::launch::{THREADS, Tile};

const ADD_SLICES: Rung = rung!("add_slices.cu");

/// A shorter slice spends more on starting and on writing its copy than it gains.
const LEAST_DEPTH: usize = 128;
const SLICES_FOR_A_THREAD: usize = 16;
/// This leaves a block eight elements, which are one sector.
const MOST_SHARES: usize = 32;

/// Into how many slices to cut `depth`, so that the device runs all the slices of all `tiles` in one full wave.
pub fn count(context: &CudaContext, kernel: &CudaFunction, tile: Tile, tiles: usize, depth: usize) -> Result<usize> {
    Ok((grid::resident_blocks(context, kernel, tile.threads())? / tiles).min(depth / LEAST_DEPTH).max(1))
}

/// Queues the sum of `copies` into `total`.
///
/// # Safety
/// Both must be live. `total` must have `size` floats, and `copies` that many for each slice.
pub unsafe fn add(
    stream: &Arc<CudaStream>,
    [copies, total]: [CUdeviceptr; 2],
    size: usize,
    slices: usize,
) -> Result<()> {
    let shares = slices.div_ceil(SLICES_FOR_A_THREAD).next_power_of_two().min(MOST_SHARES) as u32;
    let block_dim = (THREADS / shares, shares, 1);
    let config = LaunchConfig { block_dim, ..grid::blocks(size.div_ceil(block_dim.0 as usize), THREADS)? };
    let kernel = ADD_SLICES.load(stream.context())?;
    // SAFETY: these are the kernel's arguments, and the caller vouches for the arrays.
    unsafe { stream.launch_builder(&kernel).arg(&copies).arg(&total).arg(&size).arg(&slices).launch(config) }?;
    Ok(())
}
