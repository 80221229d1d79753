//! Explains a crash in the host code of `solve`, which runs in the lesson's own process.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::ErrorKind;

static IS_IN_SOLVE: AtomicBool = AtomicBool::new(false);

/// Call it before any user's code has run, so that a handler which is installed later can pass its signals on to this.
pub(super) fn listen() {
    for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT] {
        // SAFETY: all zeros is a valid `sigaction`, and the handler makes only calls that are safe in one.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = explain as *const () as usize;
            action.sa_flags = libc::SA_ONSTACK;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// Runs `call`, and blames it for any crash meanwhile.
pub(super) fn watching<T>(call: impl FnOnce() -> T) -> T {
    IS_IN_SOLVE.store(true, Ordering::SeqCst);
    let result = call();
    IS_IN_SOLVE.store(false, Ordering::SeqCst);
    result
}

/// The crash may have come while the driver held a lock, so the run cannot go on.
extern "C" fn explain(signal: i32) {
    let message = match signal {
        libc::SIGABRT => "\nerror: solve aborted in its host code\n",
        libc::SIGFPE | libc::SIGILL => {
            "\nerror: solve crashed in its host code: it divided by zero, or a function ended without its result\n"
        }
        _ => {
            "\nerror: solve crashed in its host code, on a bad address. Its pointers are to device memory, which only \
             kernels and calls such as cudaMemcpy can use\n"
        }
    };
    // SAFETY: all four calls are safe in a signal handler, and the message is that long.
    unsafe {
        if IS_IN_SOLVE.load(Ordering::SeqCst) {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
            libc::_exit(ErrorKind::Failure.exit_status().into());
        }
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
