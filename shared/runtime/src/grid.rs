//! The launch shapes and size arguments that many kernels use.

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{CudaContext, CudaFunction, LaunchConfig};

use crate::{Error, Result};

/// The dimensions as the `int`s that kernels and cuBLAS take. Fails past 2³⁰, which leaves room to add a tile to one.
pub fn as_ints<const N: usize>(size: [usize; N]) -> Result<[i32; N]> {
    match size.iter().find(|&&extent| extent > 1 << 30) {
        Some(extent) => Err(Error::shape(format!("a dimension may be 2^30 at most, and one is {extent}"))),
        None => Ok(size.map(|extent| extent as i32)),
    }
}

/// A row of `count` blocks of `threads` threads. Fails if a grid cannot be that long.
pub fn blocks(count: usize, threads: u32) -> Result<LaunchConfig> {
    let count = i32::try_from(count)
        .map_err(|_| Error::shape(format!("this size needs {count} blocks, and a grid holds {}", i32::MAX)))?;
    Ok(LaunchConfig { grid_dim: (count.unsigned_abs(), 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 })
}

/// As [`blocks`], each with this much dynamic shared memory. Past 48 KiB a kernel must be told to allow that, so it is.
pub fn blocks_with_shared(kernel: &CudaFunction, count: usize, threads: u32, bytes: usize) -> Result<LaunchConfig> {
    let [bytes] = as_ints([bytes])?;
    kernel.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes)?;
    Ok(LaunchConfig { shared_mem_bytes: bytes.unsigned_abs(), ..blocks(count, threads)? })
}

/// For an element-wise kernel whose first blocks each take a whole tile in 16-byte accesses, and whose other blocks
/// take the rest of `n` elements, one for each thread: the number of tiles, and the grid. There are no tiles unless all
/// of the arrays' addresses are aligned.
pub fn tiles_then_elements(n: usize, tile: usize, threads: u32, addresses: &[u64]) -> Result<(u32, LaunchConfig)> {
    let tiles = if addresses.iter().all(|address| address.is_multiple_of(16)) { n / tile } else { 0 };
    let config = blocks(tiles + (n - tiles * tile).div_ceil(threads as usize), threads)?;
    Ok((tiles as u32, config))
}

/// How many multiprocessors the device has.
pub fn multiprocessors(context: &CudaContext) -> Result<usize> {
    Ok(context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?.unsigned_abs() as usize)
}

/// How many blocks of `kernel` the device runs at once: the grid for a kernel that loops over its input.
pub fn resident_blocks(context: &CudaContext, kernel: &CudaFunction, threads: u32) -> Result<usize> {
    let on_each = kernel.occupancy_max_active_blocks_per_multiprocessor(threads, 0, None)?;
    // If not even one block fits, the launch will say why.
    Ok(multiprocessors(context)? * on_each.max(1) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dimension_past_the_limit_is_named() {
        assert_eq!(as_ints([3, 1 << 30]), Ok([3, 1 << 30]));
        let refusal = Error::shape("a dimension may be 2^30 at most, and one is 1073741825");
        assert_eq!(as_ints([3, (1 << 30) + 1]), Err(refusal));
    }
}
