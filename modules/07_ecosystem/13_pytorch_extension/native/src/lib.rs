//! The library behind one C function, which works on memory and streams that are PyTorch's.
//!
//! It knows nothing of PyTorch: a tensor arrives as an address, a shape and strides, and Python has made the outputs.

mod cube;
mod operators;
mod tensor;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::{CStr, c_char};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};

use cuda_kernels::{Error, ErrorKind, Gpu, Result};
use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUstream;

use tensor::Argument;
pub use tensor::Tensor;

/// The room for an error's text.
pub const MESSAGE_BYTES: usize = 4096;

/// A handle for each device and stream, since scratch memory is safe to reuse only in one stream's order. Autograd calls
/// from threads of its own.
static HANDLES: Mutex<BTreeMap<(usize, usize), Gpu>> = Mutex::new(BTreeMap::new());

/// Queues the operator `name` on `stream`. Returns 0, or else writes a message and returns 1 for a wrong argument, 2 for a
/// full device, and 3 for anything else.
///
/// # Safety
/// `name` must be a C string, and `tensors` hold `count` of them. Each must describe memory of `device` that lives until the
/// stream has passed this call, and no output may overlap another tensor. The stream must never be destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuda_kernels_call(
    name: *const c_char,
    device: usize,
    stream: CUstream,
    tensors: *const Tensor,
    count: usize,
    settings: &[f64; 2],
    message: &mut [u8; MESSAGE_BYTES],
) -> i32 {
    // SAFETY: the caller's promises.
    let call = || unsafe {
        let mut handles = HANDLES.lock().unwrap_or_else(PoisonError::into_inner);
        let gpu = match handles.entry((device, stream as usize)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(handle(device, stream)?),
        };
        let tensors = std::slice::from_raw_parts(tensors, count);
        let mut arguments = Vec::from_iter(tensors.iter().map(|tensor| Argument::new(tensor, gpu.stream())));
        operators::run(&CStr::from_ptr(name).to_string_lossy(), gpu, &mut arguments, *settings)
    };
    // A panic must not unwind into Python.
    let broken = |_| Err(Error::new(ErrorKind::Driver, "the library panicked"));
    let Err(error) = panic::catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(broken) else { return 0 };
    message.fill(0);
    message[..MESSAGE_BYTES - 1].iter_mut().zip(error.to_string().bytes()).for_each(|(to, byte)| *to = byte);
    match error.kind() {
        ErrorKind::Shape | ErrorKind::Argument => 1,
        ErrorKind::OutOfMemory => 2,
        _ => 3,
    }
}

/// # Safety
/// `stream` must be one of this device's that is never destroyed. PyTorch's own are not.
unsafe fn handle(device: usize, stream: CUstream) -> Result<Gpu> {
    // That opens the device's primary context, which is the one that PyTorch uses. Nothing here waits, so it may
    // happen while a graph is being captured.
    let context = CudaContext::new(device)?;
    // SAFETY: the caller's promise. PyTorch orders its own streams, so cudarc need not.
    let stream = unsafe {
        context.disable_event_tracking();
        context.wrap_borrowed_stream(stream)
    };
    Ok(Gpu::on_stream(&stream)?.fetching_compiler())
}
