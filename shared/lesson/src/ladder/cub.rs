//! Calls one of CUB's device-wide algorithms, as a baseline.

use std::ffi::c_int;
use std::sync::Arc;

use cudarc::driver::sys::CUstream;
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut};

use crate::{Error, Result, Run};

type Function = unsafe extern "C" fn(u64, *mut usize, u64, u64, usize, CUstream) -> c_int;

/// One of CUB's algorithms over `n` elements, with the scratch memory that it asked for.
pub struct Cub {
    function: Function,
    stream: Arc<CudaStream>,
    scratch: CudaSlice<u8>,
    n: usize,
}

impl Cub {
    /// Takes the function `name` from the file that the open step was [built from](crate::Step::built_from).
    ///
    /// # Safety
    /// It must be declared as below, and like CUB's own must only set `bytes` when `scratch` is null.
    ///
    /// ```c
    /// extern "C" cudaError_t name(void* scratch, size_t* bytes, const In* in, Out* out, size_t n, cudaStream_t stream);
    /// ```
    pub unsafe fn new(run: &Run, name: &str, n: usize) -> Result<Self> {
        let (stream, mut bytes) = (run.stream(), 0);
        // SAFETY: the caller vouches for the declaration.
        let function = unsafe { run.symbol::<Function>(name) }?;
        // SAFETY: without scratch memory it touches no array.
        check(unsafe { function(0, &mut bytes, 0, 0, n, stream.cu_stream()) })?;
        Ok(Self { function, scratch: stream.alloc_zeros(bytes.max(1))?, stream, n })
    }

    /// Queues it on the run's stream.
    ///
    /// # Safety
    /// The arrays must have the types and lengths that the function takes for `n` elements.
    pub unsafe fn launch<In, Out>(
        &mut self,
        input: &impl DevicePtr<In>,
        out: &mut impl DevicePtrMut<Out>,
    ) -> Result<()> {
        let stream = self.stream.clone();
        let ((input, _reading), (out, _writing)) = (input.device_ptr(&stream), out.device_ptr_mut(&stream));
        // SAFETY: the caller's promise.
        unsafe { self.launch_at(input, out) }
    }

    /// The same with any two addresses, for a function that takes more arrays than two.
    ///
    /// # Safety
    /// They must be what the function takes.
    #[doc(hidden)]
    pub unsafe fn launch_at(&mut self, input: u64, out: u64) -> Result<()> {
        let mut bytes = self.scratch.len();
        let (scratch, _using) = self.scratch.device_ptr_mut(&self.stream);
        // SAFETY: the scratch memory is as large as it asked, and the caller vouches for the arrays.
        check(unsafe { (self.function)(scratch, &mut bytes, input, out, self.n, self.stream.cu_stream()) })
    }
}

fn check(status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(Error::failure(format!("CUB returned the CUDA runtime's error {status}"))) }
}
