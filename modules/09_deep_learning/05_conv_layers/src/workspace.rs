//! Device memory for what a convolution keeps between its kernels.

use std::sync::{Arc, Mutex, PoisonError};

use cuda_kernels::Gpu;
use cudarc::driver::CudaStream;
use lesson::Result;

/// Scratch memory on the device, which grows to the largest need that it has met.
///
/// Allocating it can take longer than the convolution, so keep one for each stream and pass it to every call. Nothing
/// in it outlasts a call, and all layers can share it.
#[derive(Debug, Default)]
pub struct Workspace(Mutex<Option<Gpu>>); // The mutex is never locked: it only makes this `Sync`.

impl Workspace {
    /// One that holds no memory yet.
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// The library's handle for `stream`, which owns the memory.
    #[doc(hidden)]
    pub fn gpu(&mut self, stream: &Arc<CudaStream>) -> Result<&Gpu> {
        let slot = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        let gpu = match slot.take().filter(|gpu| gpu.stream() == stream) {
            Some(gpu) => gpu,
            None => Gpu::on_stream(stream)?.fetching_compiler(),
        };
        Ok(slot.insert(gpu))
    }
}
