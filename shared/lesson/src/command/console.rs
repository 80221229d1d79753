//! The process's stdout and stderr. A GPU's `printf` goes straight to file descriptor 1, past Rust and past `--json`.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use crate::{Error, Result};

/// The most that a note keeps of what one rung printed.
pub(crate) const LONGEST_PRINTED: usize = 1 << 20;

/// Writes to stdout. A reader that has gone away, as `head` does, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::input(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes to stderr, if it is open.
pub fn tell(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Sends whatever is written to stdout elsewhere, until it is dropped.
pub(crate) struct Diversion {
    stdout: OwnedFd,
}

impl Diversion {
    pub fn to(target: BorrowedFd) -> Option<Self> {
        let stdout = io::stdout().as_fd().try_clone_to_owned().ok()?;
        point_stdout_at(target);
        Some(Self { stdout })
    }
}

impl Drop for Diversion {
    fn drop(&mut self) {
        point_stdout_at(self.stdout.as_fd());
    }
}

fn point_stdout_at(target: BorrowedFd) {
    let _ = io::stdout().flush();
    // SAFETY: null asks `fflush` for every stream. `target` is open, so descriptor 1 stays open too.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::dup2(target.as_raw_fd(), libc::STDOUT_FILENO);
    }
}

/// Runs `action`, and returns what it wrote to stdout as well.
pub(crate) fn capture<T>(action: impl FnOnce() -> T) -> (T, String) {
    // SAFETY: the name is a C string, and a descriptor that is not negative is new and ours alone.
    let file = unsafe {
        Some(libc::memfd_create(c"printf".as_ptr(), libc::MFD_CLOEXEC))
            .filter(|&fd| fd >= 0)
            .map(|fd| File::from_raw_fd(fd))
    };
    let diversion = file.as_ref().and_then(|file| Diversion::to(file.as_fd()));
    let result = action();
    drop(diversion);
    let mut printed = Vec::new();
    if let Some(mut file) = file {
        let _ = file.rewind().and_then(|()| file.take(LONGEST_PRINTED as u64).read_to_end(&mut printed));
    }
    (result, String::from_utf8_lossy(&printed).into_owned())
}
