//! Errors: their names, each thread's last one, and the refused launches that nobody has asked about.

#![allow(non_snake_case)] // NVIDIA's headers fix the names.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::mem::ManuallyDrop;
use std::sync::{LazyLock, Mutex, Once};

use emulator::{Finding, FindingKind};

use crate::driver::context::this_thread;
use crate::driver::{Handle, Refusal, Status};
use crate::host_code::Caller;
use crate::{lock, monitor};

/// The errors that only the runtime has.
impl Status {
    pub const INVALID_PITCH: Self = Self(12);
    pub const INVALID_SYMBOL: Self = Self(13);
    pub const INVALID_DIRECTION: Self = Self(21);
    pub const MISSING_CONFIGURATION: Self = Self(52);
    pub const INVALID_DEVICE_FUNCTION: Self = Self(98);
    pub const PEER_ACCESS_UNSUPPORTED: Self = Self(217);
}

/// Each error's name and description. The file has a line for each: its number, its name and, if the emulator can
/// return it, what NVIDIA's runtime calls it, since programs print and compare that.
static TEXTS: LazyLock<HashMap<u32, [CString; 2]>> = LazyLock::new(|| {
    let parse = |line: &str| {
        let (number, texts) = line.split_once(' ')?;
        let (name, description) = texts.split_once(' ').unwrap_or((texts, texts));
        Some((number.parse().ok()?, [CString::new(name).ok()?, CString::new(description).ok()?]))
    };
    include_str!("errors.txt").lines().filter_map(parse).collect()
});

// Neither has a destructor, because programs call the runtime from their own destructors as a thread ends.
thread_local! {
    static LAST_ERROR: Cell<Status> = const { Cell::new(Status::SUCCESS) };
    /// The last error as text, until the program asks for it.
    static UNCHECKED: ManuallyDrop<RefCell<Option<String>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// A refused `<<<>>>` launch. It returns nothing, so a program learns of it only by asking for the last error.
struct RefusedLaunch {
    thread: Handle,
    kernel: String,
    reason: String,
    caller: Caller,
}

/// The first of each kernel in each thread, until that thread asks.
static REFUSED_LAUNCHES: Mutex<Vec<RefusedLaunch>> = Mutex::new(Vec::new());

fn name_of(status: Status) -> String {
    TEXTS.get(&status.0).map_or_else(|| status.0.to_string(), |[name, _]| name.to_string_lossy().into_owned())
}

/// Reports why `function` was refused, and makes that the thread's last error.
pub(super) fn note(function: &str, Refusal { status, reason }: Refusal) -> Status {
    if status == Status::NOT_READY {
        return status;
    }
    let function = if function.starts_with("__") { "launch" } else { function };
    let text = format!("{function}: {} ({})", reason.as_deref().unwrap_or("it failed"), name_of(status));
    if reason.is_some() {
        monitor::refused(text.clone());
    }
    LAST_ERROR.set(status);
    UNCHECKED.with(|unchecked| unchecked.replace(Some(text)));
    status
}

/// Remembers a refused `<<<>>>` launch, to report it at exit if the program never asks.
pub(super) fn note_refused_launch(kernel: String, refusal: &Refusal) {
    static AT_EXIT: Once = Once::new();
    // One with no reason is the echo of a kernel's fault, which has been reported.
    let Some(reason) = &refusal.reason else { return };
    let (thread, mut refused) = (this_thread(), lock(&REFUSED_LAUNCHES));
    if !refused.iter().any(|known| known.thread == thread && known.kernel == kernel) {
        let reason = format!("{reason} ({})", name_of(refusal.status));
        refused.push(RefusedLaunch { thread, kernel, reason, caller: Caller::here() });
    }
    // SAFETY: the function may be called at any time, and this library is never unloaded.
    AT_EXIT.call_once(|| _ = unsafe { libc::atexit(report_refused_launches) });
}

extern "C" fn report_refused_launches() {
    for RefusedLaunch { kernel, reason, caller, .. } in std::mem::take(&mut *lock(&REFUSED_LAUNCHES)) {
        let message = format!("it never ran, and the program never asked why. {reason}");
        let sites = caller.line(&kernel).map(|line| emulator::Site::on_host("launches it", Some(line)));
        monitor::found(Finding::new(FindingKind::UncheckedLaunchError, kernel, message, sites.into_iter().collect()));
    }
}

/// See [`crate::take_unchecked_error`].
pub(crate) fn take_unchecked_error() -> Option<String> {
    let launch = lock(&REFUSED_LAUNCHES).drain(..).next().map(|launch| format!("launch: {}", launch.reason));
    LAST_ERROR.set(Status::SUCCESS);
    launch.or(UNCHECKED.with(|unchecked| unchecked.take()))
}

extern "C" fn cudaPeekAtLastError() -> Status {
    if LAST_ERROR.get() != Status::SUCCESS {
        UNCHECKED.with(|unchecked| unchecked.take());
        lock(&REFUSED_LAUNCHES).retain(|launch| launch.thread != this_thread());
    }
    LAST_ERROR.get()
}

extern "C" fn cudaGetLastError() -> Status {
    let status = cudaPeekAtLastError();
    LAST_ERROR.set(Status::SUCCESS);
    status
}

fn text_of(status: Status, which: usize) -> *const c_char {
    TEXTS.get(&status.0).map_or(c"unrecognized error code", |texts| &texts[which]).as_ptr()
}

extern "C" fn cudaGetErrorName(status: Status) -> *const c_char {
    text_of(status, 0)
}

extern "C" fn cudaGetErrorString(status: Status) -> *const c_char {
    text_of(status, 1)
}

plain_functions!(cudaPeekAtLastError, cudaGetLastError, cudaGetErrorName, cudaGetErrorString);
