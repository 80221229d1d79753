//! Stands between cudarc and a real GPU's driver, to learn what the emulator's own driver would know: which buffers were
//! uploaded, and how kernels were launched.
//!
//! It is a library called `libcuda.so` with a few of the driver's functions, each of which takes a note and passes the call
//! on. All other calls, and all that NVIDIA's libraries make, go straight to `libcuda.so.1`.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::{mem, ptr};

use crate::driver::launch::Shape;
use crate::{Error, LaunchRecord, Upload, library, lock, records};

const SYMBOLS: &str = include_str!("../relay_symbols.txt");
const TABLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/relay_table.bin"));
const SUCCESS: u32 = 0;
const NOT_SUPPORTED: u32 = 801;

type Handle = *mut c_void;
type Arguments = *const *const u8;
type ParameterCount = Box<dyn FnMut(&str) -> usize + Send>;

static DRIVER: OnceLock<usize> = OnceLock::new();
/// Each allocation's size, and the upload that it holds, by address.
static BUFFERS: Mutex<BTreeMap<u64, (usize, Option<Upload>)>> = Mutex::new(BTreeMap::new());
static RECORDING: Mutex<Option<(ParameterCount, Vec<LaunchRecord>)>> = Mutex::new(None);
static IS_PAUSED: AtomicBool = AtomicBool::new(false);

/// Puts the relay in place, after which [`uploads`](crate::uploads) knows of a GPU's. Call it before cudarc's first call.
pub fn install() -> Result<(), Error> {
    let load = || {
        let driver = library::open(c"libcuda.so.1", 0)?;
        if DRIVER.set(driver as usize).is_ok() {
            let relay = library::load_image(TABLE)?;
            // SAFETY: this is the table that build.rs made of these symbols, and nothing has called it yet.
            unsafe {
                library::fill(
                    libc::dlsym(relay, c"cuda_emu_table".as_ptr()).cast(),
                    SYMBOLS.lines().map(relayed),
                    library::unsupported,
                )
            };
        }
        Ok(())
    };
    load().map_err(|error: std::io::Error| Error(format!("cannot watch the GPU's driver: {error}")))
}

/// Runs `body`, and gives its launches, which have no outcome. `parameters` tells how many a kernel of this name has: the
/// driver says so only by an error, which compute-sanitizer would report.
pub fn recording<T>(
    parameters: impl FnMut(&str) -> usize + Send + 'static,
    body: impl FnOnce() -> T,
) -> (T, Vec<LaunchRecord>) {
    *lock(&RECORDING) = Some((Box::new(parameters), Vec::new()));
    let value = body();
    (value, lock(&RECORDING).take().map(|(_, launches)| launches).unwrap_or_default())
}

/// Runs `body`, which is being timed, with no calls of the relay's own to the driver.
pub fn paused<T>(body: impl FnOnce() -> T) -> T {
    IS_PAUSED.store(true, Relaxed);
    let value = body();
    IS_PAUSED.store(false, Relaxed);
    value
}

pub(crate) fn uploads() -> Vec<Upload> {
    lock(&BUFFERS).values().filter_map(|(_, upload)| *upload).collect()
}

/// Calls the real driver's function `$name`, and gives its status.
macro_rules! call {
    ($name:ident($($argument:expr => $type:ty),*)) => {{
        static ADDRESS: OnceLock<usize> = OnceLock::new();
        match *ADDRESS.get_or_init(|| address_in_driver(stringify!($name))) {
            0 => NOT_SUPPORTED,
            // SAFETY: these are the function's parameters in cuda.h, and each pointer is the program's own or to a live local.
            address => unsafe { mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> u32>(address)($($argument),*) },
        }
    }};
}

fn address_in_driver(name: &str) -> usize {
    let Some((driver, name)) = DRIVER.get().zip(CString::new(name).ok()) else { return 0 };
    // SAFETY: the driver is never closed.
    unsafe { libc::dlsym(*driver as Handle, name.as_ptr()) as usize }
}

/// Defines each function: it passes the call on, and if that succeeds, takes its note.
macro_rules! relay {
    ($($name:ident($($parameter:ident: $type:ty),*) => $note:expr;)*) => {
        fn relayed(name: &str) -> Option<usize> {
            $(
                #[allow(non_snake_case)]
                unsafe extern "C" fn $name($($parameter: $type),*) -> u32 {
                    let status = call!($name($($parameter => $type),*));
                    if status == SUCCESS {
                        $note;
                    }
                    status
                }
                if name == stringify!($name) {
                    return Some($name as *const () as usize);
                }
            )*
            None
        }
    };
}

relay! {
    // SAFETY: the driver has just written the address there.
    cuMemAlloc_v2(address: *mut u64, bytes: usize) => lock(&BUFFERS).insert(unsafe { *address }, (bytes, None));
    // SAFETY: as above.
    cuMemAllocAsync(address: *mut u64, bytes: usize, stream: Handle) => lock(&BUFFERS).insert(unsafe { *address }, (bytes, None));
    cuMemFree_v2(address: u64) => lock(&BUFFERS).remove(&address);
    cuMemFreeAsync(address: u64, stream: Handle) => lock(&BUFFERS).remove(&address);

    cuMemcpyHtoD_v2(to: u64, from: u64, bytes: usize) => copied_from_host(to, from, bytes);
    cuMemcpyHtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle) => copied_from_host(to, from, bytes);
    cuMemcpy(to: u64, from: u64, bytes: usize) => written(to, None);
    cuMemcpyAsync(to: u64, from: u64, bytes: usize, stream: Handle) => written(to, None);
    cuMemcpyDtoD_v2(to: u64, from: u64, bytes: usize) => written(to, None);
    cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle) => written(to, None);
    cuMemsetD8_v2(to: u64, value: u8, count: usize) => written(to, None);
    cuMemsetD8Async(to: u64, value: u8, count: usize, stream: Handle) => written(to, None);
    cuMemsetD16_v2(to: u64, value: u16, count: usize) => written(to, None);
    cuMemsetD16Async(to: u64, value: u16, count: usize, stream: Handle) => written(to, None);
    cuMemsetD32_v2(to: u64, value: u32, count: usize) => written(to, None);
    cuMemsetD32Async(to: u64, value: u32, count: usize, stream: Handle) => written(to, None);
    cuMemcpy2D_v2(copy: Handle) => written_anywhere();
    cuMemcpy2DAsync_v2(copy: Handle, stream: Handle) => written_anywhere();
    cuGraphLaunch(graph: Handle, stream: Handle) => written_anywhere();

    cuLaunchKernel(
        function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, dynamic_shared: u32, stream: Handle,
        arguments: Arguments, extra: Handle
    ) => launched(function, Shape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared }, arguments);
    cuLaunchCooperativeKernel(
        function: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, dynamic_shared: u32, stream: Handle,
        arguments: Arguments
    ) => launched(function, Shape { grid: [gx, gy, gz], block: [bx, by, bz], dynamic_shared }, arguments);
    cuLaunchKernelEx(config: *const Shape, function: Handle, arguments: Arguments, extra: Handle)
        // SAFETY: the driver has accepted the `CUlaunchConfig`, which starts with a shape.
        => launched(function, unsafe { *config }, arguments);
}

fn copied_from_host(to: u64, from: u64, bytes: usize) {
    const MEMORY_TYPE: u32 = 2;
    // It stays 0 for memory that the driver does not know: neither pinned nor managed.
    let mut kind = 0_u32;
    let is_ordinary = !IS_PAUSED.load(Relaxed)
        && call!(cuPointerGetAttributes(1 => u32, &MEMORY_TYPE => *const u32, &(&raw mut kind) => *const *mut u32, from => u64))
            == SUCCESS
        && kind == 0;
    written(to, is_ordinary.then_some(bytes));
}

/// A copy or fill starts at `address`. `uploaded` is its size, if it comes from ordinary host memory.
fn written(address: u64, uploaded: Option<usize>) {
    if let Some((&start, (bytes, upload))) = lock(&BUFFERS).range_mut(..=address).next_back()
        && address - start < *bytes as u64
    {
        *upload = (uploaded == Some(*bytes)).then(|| Upload::new(start, *bytes));
    }
}

/// After a copy whose target is not known, no buffer is taken for an upload.
fn written_anywhere() {
    lock(&BUFFERS).values_mut().for_each(|(_, upload)| *upload = None);
}

/// A driver from before CUDA 12.4 cannot tell of a kernel's parameters, nor one from before 12.3 of its name.
fn launched(function: Handle, Shape { grid, block, dynamic_shared }: Shape, pointers: Arguments) {
    let Some((parameters, launches)) = &mut *lock(&RECORDING) else { return };
    let mut name = ptr::null();
    let is_named = call!(cuFuncGetName(&mut name => *mut *const c_char, function => Handle)) == SUCCESS;
    // SAFETY: the driver has given a C string.
    let kernel = if is_named { unsafe { CStr::from_ptr(name) } } else { c"the kernel" }.to_string_lossy().into_owned();
    let argument = |index: usize| {
        let (mut offset, mut bytes) = (0, 0);
        let status = call!(cuFuncGetParamInfo(function => Handle, index => usize, &mut offset => *mut usize, &mut bytes => *mut usize));
        // SAFETY: the driver has accepted the launch, and so has read this many bytes through each parameter's pointer.
        (status == SUCCESS).then(|| unsafe { std::slice::from_raw_parts(*pointers.add(index), bytes) }.to_vec())
    };
    let arguments = (0..if pointers.is_null() { 0 } else { parameters(&kernel) }).map_while(argument).collect();
    let (dynamic_shared_bytes, outcome) = (dynamic_shared as usize, Default::default());
    records::keep(
        launches,
        LaunchRecord { kernel, grid, block, dynamic_shared_bytes, arguments, launches: 1, outcome },
    );
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_symbol_has_its_function() {
        assert_eq!(super::SYMBOLS.lines().find(|name| super::relayed(name).is_none()), None);
    }
}
