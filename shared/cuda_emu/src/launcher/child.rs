//! Runs the program, and outlives it so that the findings are still reported.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};

use super::Failure;

// What a shell gives for a program that it cannot run, for one that it cannot find, and on top of a fatal signal.
pub(super) const NOT_EXECUTABLE: u8 = 126;
pub(super) const NOT_FOUND: u8 = 127;
const SIGNALLED: i32 = 128;

static CHILD: AtomicI32 = AtomicI32::new(0);

pub(super) fn cannot_run(name: &str, error: &io::Error) -> Failure {
    let status = if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE };
    Failure(status, format!("cannot run {name}: {error}"))
}

pub(super) fn as_a_shell_gives(status: ExitStatus) -> u8 {
    status.code().unwrap_or_else(|| SIGNALLED + status.signal().unwrap_or(0)) as u8
}

/// Runs `command`, which the user knows as `name`, to its end.
pub(super) fn run(command: &mut Command, name: &str) -> Result<ExitStatus, Failure> {
    let cannot_run = |error| cannot_run(name, &error);
    let mut child = command.spawn().map_err(cannot_run)?;
    CHILD.store(child.id() as i32, Ordering::Relaxed);
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: all zeros is a valid `sigaction`, and the handler makes only a call that is safe in one.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = pass_on as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
    let status = child.wait();
    CHILD.store(0, Ordering::Relaxed);

    let status = status.map_err(cannot_run)?;
    if status.signal().is_some() {
        super::say(format_args!("{name} was ended by {status}"));
    }
    Ok(status)
}

extern "C" fn pass_on(signal: i32, info: &libc::siginfo_t, _context: usize) {
    let child = CHILD.load(Ordering::Relaxed);
    // The terminal sends its signals to the program as well, and one Ctrl-C should not arrive twice.
    if child > 0 && info.si_code != libc::SI_KERNEL {
        // SAFETY: `kill` touches no memory, and `child` is the launcher's own child.
        unsafe { libc::kill(child, signal) };
    }
}
