//! Names what cannot run on the emulator: NVIDIA's own runtime, and the libraries and programs that have it inside.

use std::ffi::{CStr, OsStr};
use std::path::{Path, PathBuf};
use std::process::Command;

use toolkit::StandIn;

use super::journal::{self, Event};

/// Compilers, which ask for the driver's undocumented tables and do without.
const UNHARMED: [&str; 5] = ["libnvrtc", "libnvJitLink", "libnvvm", "libnvfatbin", "libnvptxcompiler"];
/// Python packages by their folders. cuda_emu_clients.py tells of the same ones as they are imported.
const PACKAGES: [(&str, &str); 4] =
    [("cupy", "CuPy"), ("cupy_backends", "CuPy"), ("warp", "Warp"), ("torch", "PyTorch")];

/// The driver was asked for an undocumented table, which only NVIDIA's code does. Says whose that is, and what to do.
pub(crate) fn asked_for_a_table() {
    let Some(caller) = calling_file() else { return };
    let name = caller.file_name().unwrap_or_default().to_string_lossy();
    if UNHARMED.iter().any(|prefix| name.starts_with(prefix)) {
        return;
    }
    let package = caller.iter().skip_while(|part| !part.to_string_lossy().ends_with("-packages")).nth(1);
    let (subject, message) = if let Some(message) = StandIn::why_not(&name).filter(|_| name.starts_with("lib")) {
        (message.clone(), message)
    } else if let Some(folder) = package.and_then(OsStr::to_str) {
        let (name, instead) = match PACKAGES.iter().find(|(known, _)| *known == folder) {
            Some((_, name)) => (*name, ""),
            None if folder == "cuda" => ("cuda.bindings.runtime", ". cuda.bindings.driver and cuda.core do run"),
            None => (folder, ""),
        };
        (name.into(), format!("{name} does not run on the emulator, because it has NVIDIA's runtime built in{instead}"))
    } else {
        (caller.display().to_string(), how_to_rebuild(&caller))
    };
    // A Python package may only be looking for a GPU, and raises an error if it needs one.
    if package.is_none() {
        journal::is_first(&Event::TurnedAway);
    }
    if journal::is_first(&Event::Told(&subject)) {
        journal::announce(&format!("{message}\n"));
    }
}

fn how_to_rebuild(file: &Path) -> String {
    format!(
        "{} has NVIDIA's static libcudart built in, which cannot run on the emulator. Rebuild it in one of these ways:
  cuda_emu -- program.cu
  cuda_emu -- make -B        (for CMake: cuda_emu -- cmake --fresh -B build, then cuda_emu -- cmake --build build)
  nvcc -arch={} -cudart shared -lineinfo ...",
        journal::short_name(&file.to_string_lossy()),
        crate::monitor::options().unwrap_or_default().card.architecture()
    )
}

/// The program or library whose code called into this one.
fn calling_file() -> Option<PathBuf> {
    let object_at = |address: *const libc::c_void| {
        // SAFETY: `dladdr` takes any address, and on success names a file that is loaded, as a C string.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            let is_found = libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null();
            is_found.then(|| (info.dli_fbase, CStr::from_ptr(info.dli_fname).to_string_lossy().into_owned()))
        }
    };
    let mut frames = [std::ptr::null_mut(); 32];
    // SAFETY: the array has that many elements.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
    let (own, _) = object_at(calling_file as *const _)?;
    let (_, file) =
        frames[..count as usize].iter().filter_map(|&frame| object_at(frame)).find(|(base, _)| *base != own)?;
    Some(file.into())
}

/// Why the loader could not start `program`, if that is for want of a library that needs a GPU anyway.
pub(super) fn missing_library(program: &OsStr) -> Option<String> {
    let listing = Command::new("ldd").arg("--").arg(program).env("LC_ALL", "C").output().ok()?.stdout;
    let listing = String::from_utf8_lossy(&listing);
    let mut missing = listing.lines().filter_map(|line| line.trim().strip_suffix(" => not found"));
    missing.find_map(|library| match library {
        "libcudart.so.11.0" | "libcudart.so.10.2" | "libcudart.so.10.1" => Some(format!(
            "the emulator has CUDA 12's and 13's runtime, not {library}. Rebuild the program under cuda_emu"
        )),
        _ => StandIn::why_not(library),
    })
}
