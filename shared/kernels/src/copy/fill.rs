//! Fills an array with one value.

use cuda_kernels_runtime::element::as_bytes;
use cudarc::driver::result;

use super::route::{Route, TO};
use super::{STRIDED, grid_for};
use crate::handle::Operand;
use crate::{Element, Gpu, Result, ViewMut};

/// Sets every element to `value`. For a value on the device, [`copy`](crate::copy) its [broadcast](crate::View::broadcast).
pub fn fill<T: Element>(value: T) -> Fill<T> {
    Fill { value }
}

/// See [`fill`].
#[must_use = "nothing happens until `run`"]
pub struct Fill<T> {
    value: T,
}

impl<T: Element> Fill<T> {
    /// Queues it.
    pub fn run<'a>(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let y = call.write("y", y.into())?;
        // SAFETY: y is this call's.
        unsafe { queue(gpu, y, as_bytes(&[self.value])) }?;
        call.finish()
    }
}

/// # Safety
/// `y` must be live, and `value` the bytes of one of its elements.
pub(crate) unsafe fn queue(gpu: &Gpu, y: Operand, value: &[u8]) -> Result<()> {
    let pattern = u64::from_le_bytes(std::array::from_fn(|byte| value[byte % value.len()]));
    if y.is_empty() || (pattern == 0 && y.layout.is_dense()) {
        // SAFETY: the caller's promise.
        return unsafe { clear(gpu, y.address, y.len() * value.len()) };
    }
    let kernel = gpu.load(&STRIDED)?.function("fill")?;
    Route::new(y, y).in_pieces(&|piece| {
        let piece = piece.widest();
        let (to, bytes) = (piece.addresses[TO], piece.sizes[TO] as i32);
        // SAFETY: the caller's promise, and the piece is a part of y.
        unsafe { launch!(gpu, kernel, grid_for(&piece)?, pattern, to, piece.walk(), bytes) }
    })
}

/// Queues the zeroing of these bytes.
///
/// # Safety
/// They must be live.
pub(crate) unsafe fn clear(gpu: &Gpu, address: u64, bytes: usize) -> Result<()> {
    if bytes > 0 {
        // SAFETY: the caller's promise.
        unsafe { result::memset_d8_async(address, 0, bytes, gpu.stream().cu_stream()) }?;
    }
    Ok(())
}
