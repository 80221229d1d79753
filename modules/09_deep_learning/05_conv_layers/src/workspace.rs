//! Device memory for what a convolution keeps between its kernels.

use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaSlice, CudaStream, DevicePtrMut, SyncOnDrop};
use lesson::Result;

/// Each part starts on a line of the cache.
const ALIGNMENT: usize = 128;

/// Scratch memory on the device, which grows to the largest need that it has met.
///
/// Allocating it can take longer than the convolution, so keep one and pass it to every call. Nothing in it outlasts a
/// call, and all layers can share it.
#[derive(Debug, Default)]
pub struct Workspace(Option<CudaSlice<u8>>);

impl Workspace {
    /// One that holds no memory yet.
    pub const fn new() -> Self {
        Self(None)
    }

    /// The addresses of parts with room for these many `T`s, and a guard to hold until their kernels are queued.
    pub(crate) fn parts<'a, T, const N: usize>(
        &'a mut self,
        stream: &'a Arc<CudaStream>,
        lengths: [usize; N],
    ) -> Result<([CUdeviceptr; N], SyncOnDrop<'a>)> {
        let mut bytes = 0;
        let offsets = lengths.map(|length| {
            let offset = bytes;
            bytes += (length * size_of::<T>()).next_multiple_of(ALIGNMENT);
            offset as u64
        });
        // Memory that will not do is freed first, so that both need not fit at once.
        let kept = self.0.take().filter(|memory| memory.len() >= bytes && memory.context() == stream.context());
        let memory = match kept {
            Some(memory) => memory,
            // SAFETY: each kernel writes all of its part before the next reads it.
            None => unsafe { stream.alloc(bytes.max(ALIGNMENT)) }?,
        };
        let (start, guard) = self.0.insert(memory).device_ptr_mut(stream);
        Ok((offsets.map(|offset| start + offset), guard))
    }
}
