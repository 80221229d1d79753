//! Puts the jump tables that build.rs made between a program and the functions of the driver and the runtime.

use std::ffi::{CStr, CString, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::driver::{self, Call, Status};
use crate::{Error, runtime};

/// Every function that the table exports, in its order: all that cudarc can look up, and cuda.h's other spellings.
const SYMBOLS: &str = include_str!("../symbols.txt");
pub(crate) const JUMP_TABLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/jump_table.bin"));
/// The same for the runtime: all that NVIDIA's exports in CUDA 12 or 13.
const RUNTIME_SYMBOLS: &str = include_str!("../runtime_symbols.txt");
/// The runtime's tables by SONAME. They depend on nothing, and find the driver at their first call: see connect.c.
pub(crate) const RUNTIMES: [(&str, &[u8]); 2] = [
    ("libcudart.so.13", include_bytes!(concat!(env!("OUT_DIR"), "/runtime_13.bin"))),
    ("libcudart.so.12", include_bytes!(concat!(env!("OUT_DIR"), "/runtime_12.bin"))),
];
/// The one function of the driver's table that is our own.
const CONNECT_RUNTIME: &str = "cuda_emu_connect_runtime";
const STUB_BYTES: usize = 32;

/// The address of a connected table's first stub.
static STUBS: OnceLock<usize> = OnceLock::new();

/// Loads the tables, once, under the names of the driver and the runtime.
/// A later `dlopen` of a name finds the library that is
/// already loaded with that SONAME, and never searches the disk.
pub(crate) fn load() -> Result<(), Error> {
    static LOADED: OnceLock<Result<(), Error>> = OnceLock::new();
    let load_all = || {
        let ours = load_as(c"libcuda.so")?;
        load_as(c"libcuda.so.1")?;
        if open(c"libcuda.so", libc::RTLD_NOLOAD)? != ours {
            return Err(io::Error::other("another CUDA driver is in use; install the emulator before any CUDA call"));
        }
        RUNTIMES.iter().try_for_each(|(_, image)| load_image(image).map(drop))
    };
    LOADED.get_or_init(|| load_all().map_err(|error| Error(format!("cannot load the emulator: {error}")))).clone()
}

fn load_as(soname: &CStr) -> io::Result<*mut c_void> {
    let (linked_as, soname) = (c"libcuda.so.1".to_bytes_with_nul(), soname.to_bytes_with_nul());
    let mut image = JUMP_TABLE.to_vec();
    let at = image.windows(linked_as.len()).position(|bytes| bytes == linked_as).ok_or(io::ErrorKind::InvalidData)?;
    image[at..][..soname.len()].copy_from_slice(soname);
    let library = load_image(&image)?;

    // SAFETY: the library is the jump table, which defines both symbols, and it is never closed.
    unsafe {
        let symbol = |name: &CStr| libc::dlsym(library, name.as_ptr());
        connect(symbol(c"cuda_emu_table").cast(), symbol(c"cuda_emu_stubs").cast());
    }
    Ok(library)
}

pub(crate) fn load_image(image: &[u8]) -> io::Result<*mut c_void> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"cuda_emu".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(image)?;
    let library = open(&CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?, 0)?;
    // The loader knows a library by its path too, so this path must never come to mean another file.
    std::mem::forget(file);
    Ok(library)
}

pub(crate) fn open(name: &CStr, flags: i32) -> io::Result<*mut c_void> {
    // SAFETY: only a jump table, which runs no code as it loads, or a library that is already loaded is opened.
    let library = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | flags) };
    if library.is_null() {
        // SAFETY: `dlerror` gives null or a C string that lasts until this thread's next call to the loader.
        let reason = unsafe { libc::dlerror().as_ref().map(|text| CStr::from_ptr(text).to_string_lossy()) };
        return Err(io::Error::other(reason.unwrap_or("the dynamic loader refused it".into())));
    }
    Ok(library)
}

/// Points a jump table at the driver's functions.
///
/// # Safety
/// The arguments must be `cuda_emu_table` and `cuda_emu_stubs` of a table that stays loaded and is not yet in use.
pub(crate) unsafe fn connect(table: *mut usize, stubs: *const u8) {
    let entry_points = driver::entry_points();
    let find = |name| match name {
        CONNECT_RUNTIME => Some(connect_runtime as *const () as usize),
        _ => entry_points.find(name, driver::spellings),
    };
    // SAFETY: this is the table that build.rs made of these symbols.
    unsafe { fill(table, SYMBOLS.lines().map(find), unsupported) };
    STUBS.get_or_init(|| stubs as usize);
}

/// Points a jump table at the functions of the runtime, as CUDA 12 or 13 declares them.
///
/// # Safety
/// `table` must be the `cuda_emu_table` of one of [`RUNTIMES`].
unsafe extern "C" fn connect_runtime(table: *mut usize, major: u32) {
    let entry_points = runtime::entry_points();
    let find = |symbol| entry_points.find(symbol, |name| runtime::spellings(name, major));
    // SAFETY: this is a table that build.rs made of these symbols.
    unsafe { fill(table, RUNTIME_SYMBOLS.lines().map(find), unsupported_in_runtime) };
}

/// # Safety
/// `table` must have one slot more than there are `functions`.
pub(crate) unsafe fn fill(
    table: *mut usize,
    functions: impl Iterator<Item = Option<usize>>,
    other: extern "C" fn(u32) -> Status,
) {
    // Another thread may be calling already. It takes the table to be whole once the first slot is set.
    for (slot, address) in (1..).zip(functions).chain([(0, Some(other as usize))]) {
        // SAFETY: the slot is in the table, which is aligned and is only ever written here.
        unsafe { AtomicUsize::from_ptr(table.add(slot)) }.store(address.unwrap_or(0), Ordering::Release);
    }
}

/// The exported function of that name, whether the driver supports it or not.
pub(crate) fn exported(name: &str) -> Option<usize> {
    Some(STUBS.get()? + STUB_BYTES * SYMBOLS.lines().position(|symbol| symbol == name)?)
}

fn refuse() -> driver::Result {
    Err(Status::NOT_SUPPORTED.because("the emulator does not have this function"))
}

pub(crate) extern "C" fn unsupported(index: u32) -> Status {
    driver::answer(Call::named(SYMBOLS.lines().nth(index as usize).unwrap_or_default()), &refuse)
}

extern "C" fn unsupported_in_runtime(index: u32) -> Status {
    runtime::answer(Call::named(RUNTIME_SYMBOLS.lines().nth(index as usize).unwrap_or_default()), &refuse)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_is_exported() {
        for (entry_points, symbols) in [(driver::entry_points(), SYMBOLS), (runtime::entry_points(), RUNTIME_SYMBOLS)] {
            let names = entry_points.names().map(|name| name.trim_end_matches(runtime::IN_CUDA_12));
            let missing: Vec<_> = names.filter(|name| !symbols.lines().any(|line| line == *name)).collect();
            assert_eq!(missing, [""; 0]);
        }
    }
}
