//! The launch shapes and size arguments that many lessons use: the runtime's, with a lesson's errors.

use cuda_kernels_runtime::grid;
use cudarc::driver::{CudaContext, CudaFunction, LaunchConfig};

use crate::Result;

/// The dimensions as the `int`s that kernels and cuBLAS take. Fails past 2³⁰, which leaves room to add a tile to one.
pub fn as_ints<const N: usize>(size: [usize; N]) -> Result<[i32; N]> {
    Ok(grid::as_ints(size)?)
}

/// A row of `count` blocks of `threads` threads. Fails if a grid cannot be that long.
pub fn blocks(count: usize, threads: u32) -> Result<LaunchConfig> {
    Ok(grid::blocks(count, threads)?)
}

/// Enough blocks of 256 threads that each of `count` items has a thread.
pub fn thread_for_each(count: usize) -> Result<LaunchConfig> {
    blocks(count.div_ceil(256), 256)
}

/// As [`blocks`], each with this much dynamic shared memory. Past 48 KiB a kernel must be told to allow that, so it is.
pub fn blocks_with_shared(kernel: &CudaFunction, count: usize, threads: u32, bytes: usize) -> Result<LaunchConfig> {
    Ok(grid::blocks_with_shared(kernel, count, threads, bytes)?)
}

/// For an element-wise kernel whose first blocks each take a whole tile in 16-byte accesses, and whose other blocks
/// take the rest of `n` elements, one for each thread: the number of tiles, and the grid. There are no tiles unless all
/// of the arrays' addresses are aligned.
pub fn tiles_then_elements(n: usize, tile: usize, threads: u32, addresses: &[u64]) -> Result<(u32, LaunchConfig)> {
    Ok(grid::tiles_then_elements(n, tile, threads, addresses)?)
}

/// How many multiprocessors the device has.
pub fn multiprocessors(context: &CudaContext) -> Result<usize> {
    Ok(grid::multiprocessors(context)?)
}

/// How many blocks of `kernel` the device runs at once: the grid for a kernel that loops over its input.
pub fn resident_blocks(context: &CudaContext, kernel: &CudaFunction, threads: u32) -> Result<usize> {
    Ok(grid::resident_blocks(context, kernel, threads)?)
}
