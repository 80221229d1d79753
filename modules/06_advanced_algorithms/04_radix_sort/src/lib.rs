//! A stable radix sort of 32-bit keys, with or without values, as safe functions on cudarc's slices. They call
//! [`cuda_kernels::sort`], which also takes strided views and keeps its scratch memory from call to call.
//!
//! ```no_run
//! let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
//! let keys = stream.clone_htod(&[2.5_f32, -1.0, 0.0])?;
//! let mut sorted = stream.alloc_zeros(3)?;
//! radix_sort::sort_keys(&stream, &keys, &mut sorted)?;
//! assert_eq!(stream.clone_dtoh(&sorted)?, [-1.0, 0.0, 2.5]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::sync::Arc;

/// A type of key.
pub use cuda_kernels::SortKey as Key;
use cuda_kernels::internals::sort as onesweep;
use cuda_kernels::{Gpu, View, ViewMut};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use lesson::check_buffer;
pub use lesson::{Error, Result};

/// The most keys in one sort. A count shares a 32-bit word with two flags.
pub const MAX_KEYS: usize = onesweep::MAX_KEYS;

/// Queues an ascending sort of `keys` into `sorted` on `stream`.
///
/// The buffers may be empty, or views that start at any element. It allocates a little more than a copy of the input
/// as scratch. The first call for a context compiles the kernels, or loads them from the cache on disk.
///
/// # Errors
/// If the lengths differ or are over [`MAX_KEYS`], or a buffer belongs to another context; the output is then
/// untouched. Also if there is no compiler, or the driver refuses an allocation or a launch.
pub fn sort_keys<K: Key>(
    stream: &Arc<CudaStream>,
    keys: &impl DevicePtr<K>,
    sorted: &mut impl DevicePtrMut<K>,
) -> Result<()> {
    let (gpu, shape) = (checked_handle(stream, keys, sorted)?, [keys.len()]);
    Ok(cuda_kernels::sort(View::new(keys, shape)?).run(&gpu, ViewMut::new(sorted, shape)?)?)
}

/// As [`sort_keys`], and each value moves with its key. Equal keys keep their order.
///
/// # Errors
/// As for [`sort_keys`].
pub fn sort_pairs<K: Key>(
    stream: &Arc<CudaStream>,
    keys: &impl DevicePtr<K>,
    values: &impl DevicePtr<u32>,
    sorted: &mut impl DevicePtrMut<K>,
    sorted_values: &mut impl DevicePtrMut<u32>,
) -> Result<()> {
    let shape = [keys.len()];
    check_buffer(stream, "values", values, shape)?;
    check_buffer(stream, "sorted_values", sorted_values, shape)?;
    let gpu = checked_handle(stream, keys, sorted)?;
    let sort = cuda_kernels::sort_pairs(View::new(keys, shape)?, View::new(values, shape)?);
    Ok(sort.run(&gpu, ViewMut::new(sorted, shape)?, ViewMut::new(sorted_values, shape)?)?)
}

fn checked_handle<K>(stream: &Arc<CudaStream>, keys: &impl DevicePtr<K>, sorted: &impl DevicePtrMut<K>) -> Result<Gpu> {
    onesweep::check_length(keys.len())?;
    check_buffer(stream, "keys", keys, [keys.len()])?;
    check_buffer(stream, "sorted", sorted, [keys.len()])?;
    Ok(Gpu::on_stream(stream)?.fetching_compiler())
}
