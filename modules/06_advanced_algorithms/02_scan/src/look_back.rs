//! Launches the single-pass scan.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut, LaunchConfig, PushKernelArg};
use lesson::{Kernel, Result, Rung, SourceFile, check_buffer, grid};

const THREADS: u32 = 64;
pub const TILE: usize = THREADS as usize * 176;
const SHARED_BYTES: usize = TILE * size_of::<u32>();

pub const PREFIX_HEADER: SourceFile = lesson::source!("prefix.cuh");
pub const RUNG: Rung = lesson::rung!("5_look_back.cu")
    .headers(&[PREFIX_HEADER])
    .define("THREADS", THREADS as i64)
    .define("TILE", TILE as i64);

/// The kernel and its status words, for any number of scans of one length.
pub struct LookBack {
    kernel: Kernel,
    status: CudaSlice<u64>,
    n: usize,
}

impl LookBack {
    pub fn load(stream: &Arc<CudaStream>, n: usize) -> Result<Self> {
        // SAFETY: it is the rung's own kernel.
        unsafe { Self::new(RUNG.load(stream.context())?, stream, n) }
    }

    /// # Safety
    /// `kernel` must have the parameters of [`RUNG`]'s, and keep within the same arrays.
    pub unsafe fn new(kernel: Kernel, stream: &Arc<CudaStream>, n: usize) -> Result<Self> {
        Ok(Self { kernel, status: stream.alloc_zeros(n.div_ceil(TILE) + 1)?, n })
    }

    pub fn launch(&mut self, x: &impl DevicePtr<u32>, y: &mut impl DevicePtrMut<u32>, exclusive: bool) -> Result<()> {
        let (stream, n) = (self.status.stream().clone(), self.n);
        check_buffer(&stream, "x", x, [n])?;
        check_buffer(&stream, "y", y, [n])?;
        if n == 0 {
            return Ok(());
        }
        let config = LaunchConfig { shared_mem_bytes: SHARED_BYTES as u32, ..grid::blocks(n.div_ceil(TILE), THREADS)? };
        let ((x, _reading), (y, _writing)) = (x.device_ptr(&stream), y.device_ptr_mut(&stream));
        stream.memset_zeros(&mut self.status)?;
        let mut builder = stream.launch_builder(&self.kernel);
        // SAFETY: the arguments match the kernel's, x and y hold n elements, and `status` was sized for n.
        unsafe { builder.arg(&x).arg(&y).arg(&n).arg(&exclusive).arg(&mut self.status).launch(config) }?;
        Ok(())
    }
}
