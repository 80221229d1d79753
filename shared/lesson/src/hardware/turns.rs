//! Lets several lessons share one GPU, as `verify_all --jobs` has them do. Most of a run is the CPU's work, which may go on
//! side by side, but a timed launch must have the GPU to itself.

use std::fs::File;

/// Names the file whose lock is the turn.
pub const VARIABLE: &str = "CUDA_KERNELS_TURNS";

/// Lasts until it is dropped.
pub(crate) struct Turn(Option<File>);

impl Turn {
    /// For timed launches.
    pub fn alone() -> Self {
        Self::take(File::lock)
    }

    /// For a launch that may be long, and must only keep clear of the timed ones.
    pub fn shared() -> Self {
        Self::take(File::lock_shared)
    }

    /// Whether other lessons are about.
    pub fn has_company(&self) -> bool {
        self.0.is_some()
    }

    fn take(lock: fn(&File) -> std::io::Result<()>) -> Self {
        Self(std::env::var_os(VARIABLE).and_then(|path| File::open(path).ok()).filter(|file| lock(file).is_ok()))
    }
}
