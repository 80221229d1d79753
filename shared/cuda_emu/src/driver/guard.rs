//! Catches the host's accesses to some pages, by protecting them. A caught access is noted, and then goes ahead.
//!
//! The handler of SIGSEGV steps aside for good at the first fault that is not its own, or once the program has put in
//! its own, so a program's crashes and handlers work as they would without it.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::host_code::Caller;
use crate::lock;

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Guard {
    pub pages: Range<u64>,
    pub allows_reads: bool,
}

/// An access to a guarded page.
pub(super) struct Trespass {
    pub address: u64,
    /// Not every processor says.
    pub is_write: Option<bool>,
    pub caller: Option<Caller>,
}

/// The handler locks it too. That is safe because no guarded page is touched while it is locked.
static STATE: Mutex<State> =
    Mutex::new(State { guards: Vec::new(), trespasses: Vec::new(), retried: Vec::new(), replaced: None });
static HAS_TRESPASSES: AtomicBool = AtomicBool::new(false);

struct State {
    /// A later one overrides an earlier one.
    guards: Vec<Guard>,
    trespasses: Vec<Trespass>,
    /// The threads that have been sent to try again since the guards last changed.
    retried: Vec<libc::pthread_t>,
    /// The action that the handler took the place of.
    replaced: Option<libc::sigaction>,
}

fn protect(pages: &Range<u64>, protection: i32) {
    // SAFETY: the pages are those of a live pinned or managed allocation, and the handler lets any access go ahead.
    unsafe { libc::mprotect(pages.start as *mut _, (pages.end - pages.start) as usize, protection) };
}

impl State {
    fn set(&mut self, guards: Vec<Guard>) {
        self.guards.iter().for_each(|guard| protect(&guard.pages, libc::PROT_READ | libc::PROT_WRITE));
        for Guard { pages, allows_reads } in &guards {
            protect(pages, if *allows_reads { libc::PROT_READ } else { libc::PROT_NONE });
        }
        self.guards = guards;
        self.retried.clear();
    }

    /// Puts the handler in place the first time, and says whether it still is.
    fn has_handler(&mut self) -> bool {
        let handler = on_fault as *const () as usize;
        // SAFETY: all zeros is a valid `sigaction`, the handler has the signature that SA_SIGINFO calls for, and this
        // library is never unloaded.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            if self.replaced.is_none() {
                // Rust's and Python's own handlers need the spare stack, to report an overflow of the usual one.
                let ours =
                    libc::sigaction { sa_sigaction: handler, sa_flags: libc::SA_SIGINFO | libc::SA_ONSTACK, ..action };
                libc::sigaction(libc::SIGSEGV, &ours, self.replaced.insert(action));
                libc::atexit(at_exit);
            }
            libc::sigaction(libc::SIGSEGV, std::ptr::null(), &mut action);
            action.sa_sigaction == handler
        }
    }
}

/// Replaces all the guards.
pub(super) fn set(mut guards: Vec<Guard>) {
    let mut state = lock(&STATE);
    if !guards.is_empty() && !state.has_handler() {
        guards.clear();
    }
    if guards != state.guards {
        state.set(guards);
    }
}

pub(super) fn lift() {
    set(Vec::new());
}

pub(super) fn has_trespasses() -> bool {
    HAS_TRESPASSES.load(Ordering::Relaxed)
}

pub(super) fn take_trespasses() -> Vec<Trespass> {
    if HAS_TRESPASSES.swap(false, Ordering::Relaxed) {
        std::mem::take(&mut lock(&STATE).trespasses)
    } else {
        Vec::new()
    }
}

extern "C" fn at_exit() {
    lift();
    super::report_trespasses();
}

/// It may allocate, because the code that it interrupts is using the program's data and so is not the allocator. It
/// must not print, because that code may be printing.
extern "C" fn on_fault(_signal: i32, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    const NOT_PERMITTED: i32 = 2; // SEGV_ACCERR
    // SAFETY: SIGSEGV comes with an address, and every thread has an identity.
    let (address, thread) = unsafe { (info.si_addr() as u64, libc::pthread_self()) };
    let mut state = lock(&STATE);
    if info.si_code == NOT_PERMITTED {
        if let Some(guard) = state.guards.iter().rfind(|guard| guard.pages.contains(&address)) {
            let is_write = if guard.allows_reads { Some(true) } else { is_write(context) };
            let caller = has_room_to_unwind().then(|| Caller::of_fault(context));
            state.trespasses.push(Trespass { address, is_write, caller });
            HAS_TRESPASSES.store(true, Ordering::Relaxed);
            let others = state.guards.iter().filter(|guard| !guard.pages.contains(&address)).cloned().collect();
            return state.set(others);
        }
        // Another thread may have lifted the guard meanwhile.
        if !state.retried.contains(&thread) {
            return state.retried.push(thread);
        }
    }
    state.set(Vec::new());
    if let Some(replaced) = &state.replaced {
        // SAFETY: it is the action that the program had. A fault comes again by itself; a signal that was sent does not.
        unsafe {
            libc::sigaction(libc::SIGSEGV, replaced, std::ptr::null_mut());
            if info.si_code <= 0 {
                libc::raise(libc::SIGSEGV);
            }
        }
    }
}

/// A spare signal stack is small.
fn has_room_to_unwind() -> bool {
    // SAFETY: all zeros is a valid `stack_t`, and the call only fills it in.
    unsafe {
        let mut stack: libc::stack_t = std::mem::zeroed();
        libc::sigaltstack(std::ptr::null(), &mut stack) == 0 && stack.ss_flags & libc::SS_ONSTACK == 0
    }
}

#[cfg(target_arch = "x86_64")]
fn is_write(context: &libc::ucontext_t) -> Option<bool> {
    Some(context.uc_mcontext.gregs[libc::REG_ERR as usize] & 2 != 0)
}

#[cfg(not(target_arch = "x86_64"))]
fn is_write(_context: &libc::ucontext_t) -> Option<bool> {
    None
}
