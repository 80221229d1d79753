//! The check that makes it safe to hand a caller's buffer to a kernel.

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};

use crate::{Error, Result, figures};

/// Fails unless a kernel on `stream` may use `buffer` as an array of this shape. `name` is for the message.
pub fn check_buffer<T>(
    stream: &CudaStream,
    name: &str,
    buffer: &(impl DeviceSlice<T> + ?Sized),
    shape: impl AsRef<[usize]>,
) -> Result<()> {
    check_length(name, buffer.len(), shape.as_ref())?;
    if buffer.stream().context() != stream.context() {
        return Err(Error::input(format!("{name} belongs to another context than the stream")));
    }
    Ok(())
}

/// The buffers of one call, each checked as [`check_buffer`] does. It makes other streams wait for the call's launches,
/// so it must live until those are queued.
pub struct InUse<'a> {
    stream: &'a CudaStream,
    guards: Vec<SyncOnDrop<'a>>,
}

impl<'a> InUse<'a> {
    /// For launches on `stream`.
    pub fn new(stream: &'a CudaStream) -> Self {
        Self { stream, guards: Vec::new() }
    }

    /// The address of a buffer that the launches read.
    pub fn read<T>(
        &mut self,
        name: &str,
        buffer: &'a (impl DevicePtr<T> + ?Sized),
        shape: impl AsRef<[usize]>,
    ) -> Result<CUdeviceptr> {
        check_buffer(self.stream, name, buffer, shape)?;
        Ok(self.keep(buffer.device_ptr(self.stream)))
    }

    /// The address of a buffer that they write.
    pub fn write<T>(
        &mut self,
        name: &str,
        buffer: &'a mut (impl DevicePtrMut<T> + ?Sized),
        shape: impl AsRef<[usize]>,
    ) -> Result<CUdeviceptr> {
        check_buffer(self.stream, name, buffer, shape)?;
        Ok(self.keep(buffer.device_ptr_mut(self.stream)))
    }

    fn keep(&mut self, (address, guard): (CUdeviceptr, SyncOnDrop<'a>)) -> CUdeviceptr {
        self.guards.push(guard);
        address
    }
}

fn check_length(name: &str, len: usize, shape: &[usize]) -> Result<()> {
    // No buffer is as long as a product that saturates, and a later zero still empties the shape.
    if shape.iter().fold(1_usize, |product, &extent| product.saturating_mul(extent)) == len {
        return Ok(());
    }
    Err(Error::input(format!("{name} has {len} elements, and must have {}", figures::size(shape))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_whose_product_wraps_fits_no_buffer() {
        assert_eq!(check_length("x", 6, &[2, 3]), Ok(()));
        assert_eq!(check_length("x", 0, &[usize::MAX, 2, 0]), Ok(()));
        assert_eq!(check_length("x", 5, &[2, 3]), Err(Error::input("x has 5 elements, and must have 2x3")));
        assert!(check_length("x", 0, &[1 << 32, 1 << 32]).is_err());
    }
}
