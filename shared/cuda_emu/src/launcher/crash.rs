//! Says where and why a program's host code crashed.

use std::sync::atomic::{AtomicI32, Ordering};

use super::journal::{self, Event};
use crate::host_code::Caller;
use crate::{driver, source_text};

/// A crash may leave the allocator locked or broken, so the explanation gets only this long.
const PATIENCE_SECONDS: u32 = 10;

static SIGNAL: AtomicI32 = AtomicI32::new(0);

/// What can be said from outside of a program that `signal` ended.
pub(super) fn usual_causes(signal: i32) -> Option<&'static str> {
    matches!(signal, libc::SIGSEGV | libc::SIGBUS).then_some(
        "the crash is in host code, not in a kernel. Look for a device pointer that the host reads or writes, an index \
         past the end of a host array, or a local array too large for the stack",
    )
}

/// Handles the signals of a bad access, unless the program does.
pub(super) fn watch() {
    for signal in [libc::SIGSEGV, libc::SIGBUS] {
        // SAFETY: all zeros is a valid `sigaction`, and the handler has the type that SA_SIGINFO asks for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            if libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_DFL {
                action.sa_sigaction = explain as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESETHAND | libc::SA_NODEFER;
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    }
}

extern "C" fn explain(signal: i32, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    SIGNAL.store(signal, Ordering::Relaxed);
    // SAFETY: the process is about to end, so its alarm is of no more use to it.
    unsafe {
        libc::signal(libc::SIGALRM, die as *const () as usize);
        libc::alarm(PATIENCE_SECONDS);
    }
    let was_sent = info.si_code <= 0;
    if !was_sent {
        let (what, hint) = if suspects(info, context).any(driver::pointer::is_device_memory) {
            let hint = "only kernels can use memory from cudaMalloc. Copy it with cudaMemcpy, or allocate it with \
                        cudaMallocManaged";
            ("it read or wrote device memory", hint)
        } else {
            (
                "it read or wrote memory that is not its own",
                "look for a null or freed pointer, or an index or a size past the end of a host array",
            )
        };
        let place = Caller::of_fault(context).line("").map(|line| {
            let (file, text) = (journal::short_name(&line.file), source_text(&line).unwrap_or_default());
            format!("  {file}:{}\n      {}\n", line.line, text.trim())
        });
        journal::announce(&format!("crash in host code: {what}\n{}  hint: {hint}\n", place.unwrap_or_default()));
        journal::is_first(&Event::CrashExplained);
    }
    die(signal);
}

/// Ends the process as the crash would have.
extern "C" fn die(_: i32) {
    // SAFETY: `raise` may be called in a handler, and SA_RESETHAND has put back the default action.
    unsafe { libc::raise(SIGNAL.load(Ordering::Relaxed)) };
}

/// The addresses that the access may have been to.
fn suspects(info: &libc::siginfo_t, context: &libc::ucontext_t) -> impl Iterator<Item = u64> {
    // x86-64 gives no address for one that no page could have, as the device's are. A register still holds it.
    #[cfg(target_arch = "x86_64")]
    let registers = context.uc_mcontext.gregs.map(|value| value as u64);
    #[cfg(target_arch = "aarch64")]
    let registers = context.uc_mcontext.regs;
    let has_no_address = info.si_code == libc::SI_KERNEL;
    // SAFETY: the signal is one of those that set this field.
    let address = unsafe { info.si_addr() } as u64;
    registers.into_iter().filter(move |_| has_no_address).chain([address])
}
