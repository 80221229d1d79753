//! A stable radix sort of 32-bit keys, with or without values, as safe functions on cudarc's slices.
//!
//! ```no_run
//! let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
//! let keys = stream.clone_htod(&[2.5_f32, -1.0, 0.0])?;
//! let mut sorted = stream.alloc_zeros(3)?;
//! radix_sort::sort_keys(&stream, &keys, &mut sorted)?;
//! assert_eq!(stream.clone_dtoh(&sorted)?, [-1.0, 0.0, 2.5]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[doc(hidden)] // For this lesson's binary.
pub mod ladder;

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
pub use lesson::{Error, Result};

use ladder::{Method, Sorter};

/// The most keys in one sort. A count shares a 32-bit word with two flags.
pub const MAX_KEYS: usize = (1 << 30) - 1;

/// A type of key: `u32`, `i32` or `f32`. Floats are in the order of [`f32::total_cmp`], so −0 comes before +0, and a
/// NaN goes to the end that its sign bit names.
pub trait Key: sealed::Kind {}

impl Key for u32 {}
impl Key for i32 {}
impl Key for f32 {}

mod sealed {
    pub trait Kind {
        /// Its number in keys.cuh.
        const KIND: i64;
    }
    impl Kind for u32 {
        const KIND: i64 = 0;
    }
    impl Kind for i32 {
        const KIND: i64 = 1;
    }
    impl Kind for f32 {
        const KIND: i64 = 2;
    }
}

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
    onesweep(stream, keys.len(), false)?.sort_keys(keys, sorted)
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
    onesweep(stream, keys.len(), true)?.sort_pairs(keys, values, sorted, sorted_values)
}

fn onesweep<K: Key>(stream: &Arc<CudaStream>, n: usize, pairs: bool) -> Result<Sorter<K>> {
    let kernel = Method::Onesweep.rung::<K>(pairs).load(stream.context())?;
    // SAFETY: it is that rung's own kernel.
    unsafe { Sorter::new(Method::Onesweep, kernel, stream, n, pairs) }
}
