//! Puts the jump table that build.rs made between a program and the driver's functions.

use std::ffi::{CStr, CString, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::OnceLock;

use crate::Error;
use crate::driver::{self, Status};

/// Every function that the table exports, in its order: all that cudarc can look up, and cuda.h's other spellings.
const SYMBOLS: &str = include_str!("../symbols.txt");
const JUMP_TABLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/jump_table.bin"));
const STUB_BYTES: usize = 32;

/// The address of a connected table's first stub.
static STUBS: OnceLock<usize> = OnceLock::new();

/// Loads the table, once, under both of the driver's names. A later `dlopen` of a name finds the library that is
/// already loaded with that SONAME, and never searches the disk.
pub(crate) fn load() -> Result<(), Error> {
    static LOADED: OnceLock<Result<(), Error>> = OnceLock::new();
    let load_both = || {
        let ours = load_as(c"libcuda.so")?;
        load_as(c"libcuda.so.1")?;
        if open(c"libcuda.so", libc::RTLD_NOLOAD)? != ours {
            return Err(io::Error::other("another CUDA driver is in use; install the emulator before any CUDA call"));
        }
        Ok(())
    };
    LOADED.get_or_init(|| load_both().map_err(|error| Error(format!("cannot load the emulator: {error}")))).clone()
}

fn load_as(soname: &CStr) -> io::Result<*mut c_void> {
    let (linked_as, soname) = (c"libcuda.so.1".to_bytes_with_nul(), soname.to_bytes_with_nul());
    let mut image = JUMP_TABLE.to_vec();
    let at = image.windows(linked_as.len()).position(|bytes| bytes == linked_as).ok_or(io::ErrorKind::InvalidData)?;
    image[at..][..soname.len()].copy_from_slice(soname);

    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"cuda_emu".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(&image)?;
    let library = open(&CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?, 0)?;
    // The loader knows a library by its path too, so this path must never come to mean another file.
    std::mem::forget(file);

    // SAFETY: the library is the jump table, which defines both symbols, and it is never closed.
    unsafe {
        let symbol = |name: &CStr| libc::dlsym(library, name.as_ptr());
        connect(symbol(c"cuda_emu_table").cast(), symbol(c"cuda_emu_stubs").cast());
    }
    Ok(library)
}

fn open(name: &CStr, flags: i32) -> io::Result<*mut c_void> {
    // SAFETY: only the jump table, which runs no code as it loads, or a library that is already loaded is opened.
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
    let entry_points = driver::EntryPoints::new();
    let functions = SYMBOLS.lines().map(|name| entry_points.find(name).unwrap_or(0));
    for (slot, address) in std::iter::once(unsupported as *const () as usize).chain(functions).enumerate() {
        // SAFETY: build.rs gave the table one slot more than there are symbols.
        unsafe { table.add(slot).write(address) };
    }
    STUBS.get_or_init(|| stubs as usize);
}

/// The exported function of that name, whether the driver supports it or not.
pub(crate) fn exported(name: &str) -> Option<usize> {
    Some(STUBS.get()? + STUB_BYTES * SYMBOLS.lines().position(|symbol| symbol == name)?)
}

extern "C" fn unsupported(index: u32) -> Status {
    let name = SYMBOLS.lines().nth(index as usize).unwrap_or_default();
    driver::answer(name, || Err(Status::NOT_SUPPORTED.because("the emulator does not have this function")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_function_of_the_driver_is_exported() {
        let entry_points = driver::EntryPoints::new();
        let missing: Vec<_> = entry_points.names().filter(|name| !SYMBOLS.lines().any(|line| line == *name)).collect();
        assert_eq!(missing, [""; 0]);
    }
}
