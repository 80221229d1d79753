//! The CUDA driver and runtime APIs over a PTX emulator: cudarc, or any other client of `libcuda` or of the shared
//! `libcudart`, runs on it unchanged.
//!
//! - In a test, wrap the code that uses CUDA in [`test`].
//! - In a program, call [`install`] before the first CUDA call, and read the results with [`take_launches`].
//! - For a program that you cannot change, use the launcher: `cuda_emu -- PROGRAM`.

#[macro_use]
mod driver;
#[doc(hidden)]
pub mod explain;
mod host_code;
#[doc(hidden)]
pub mod launcher;
mod library;
mod monitor;
mod options;
mod records;
#[doc(hidden)]
pub mod relay;
mod runtime;
mod sources;
mod testing;

use std::sync::{Mutex, MutexGuard, PoisonError};

#[doc(hidden)]
pub use driver::debug_build::with_debug_build;
#[doc(hidden)]
pub use driver::uploads::{Upload, uploads};
pub use emulator::{
    Card, Counters, Finding, FindingKind, LineCost, Location, Outcome, Site, SourceLine, Traffic, WarpAccess,
};
#[doc(hidden)]
pub use emulator::{Estimate as Timed, Growth, Profile};
pub use monitor::{Progress, on_progress, take_host_copies, take_launches, take_refusal};
pub use options::Options;
pub use records::LaunchRecord;
pub use sources::{register_source, render, source_text};
pub use testing::{Observed, observe, test};

/// The name that the emulated device gives.
pub const DEVICE_NAME: &str = "cuda_emu PTX emulator";

/// Why the emulator could not be set up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// Makes the emulator this process's `libcuda.so` and `libcuda.so.1`, and the `libcudart` of any library that is
/// opened afterwards. A later call only changes the options.
///
/// Call it before cudarc's first driver call, because a process keeps the first library loaded under a name. To look
/// for a real GPU first, open `libcuda.so.1`: cudarc asks for `libcuda.so`, and so still gets the emulator.
pub fn install(options: Options) -> Result<(), Error> {
    monitor::set_options(options);
    library::load()
}

/// Lets work go on after a kernel's fault, with buffers and modules intact; on a GPU the context would be lost. It
/// also abandons any stream capture left open. Says whether there was a fault.
///
/// cudarc holds on to an error that it met in a `drop`: call `CudaContext::check_err` once to discard it.
pub fn recover() -> bool {
    runtime::take_unchecked_error();
    driver::recover()
}

/// Takes the reason for a failure in the runtime API that the program has not asked `cudaGetLastError` or
/// `cudaPeekAtLastError` about: the first refused `<<<>>>` launch of any thread, or else this thread's last error.
/// It also clears this thread's last error.
pub fn take_unchecked_error() -> Option<String> {
    runtime::take_unchecked_error()
}

/// A panic has been reported by the time it poisons a lock, and later calls should still get their answers.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
