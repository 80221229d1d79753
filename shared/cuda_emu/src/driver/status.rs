//! The driver's error codes.

use std::ffi::CStr;
use std::fmt;

/// A `CUresult`.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Status(pub u32);

/// A call that failed. The reason is left out where failing is an ordinary answer, as `NOT_READY` is.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub status: Status,
    pub reason: Option<String>,
}

pub(crate) type Result<T = ()> = std::result::Result<T, Refusal>;

/// Refuses the call, with a status and a formatted reason, unless a condition holds.
macro_rules! require {
    ($condition:expr, $status:ident, $($reason:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::driver::Status::$status.because(format!($($reason)+)));
        }
    };
}

macro_rules! errors {
    ($($name:ident = $code:literal, $description:literal;)*) => {
        #[allow(dead_code)] // Some are never returned, but a program may still ask for their names.
        impl Status {
            $(pub const $name: Self = Self($code);)*
        }

        const ERRORS: &[(Status, &str, &CStr)] =
            &[$((Status::$name, concat!("CUDA_ERROR_", stringify!($name), "\0"), $description)),*];
    };
}

errors! {
    INVALID_VALUE = 1, c"invalid argument";
    OUT_OF_MEMORY = 2, c"out of memory";
    NOT_INITIALIZED = 3, c"initialization error";
    NO_DEVICE = 100, c"no CUDA-capable device is detected";
    INVALID_DEVICE = 101, c"invalid device ordinal";
    INVALID_IMAGE = 200, c"device kernel image is invalid";
    INVALID_CONTEXT = 201, c"invalid device context";
    NO_BINARY_FOR_GPU = 209, c"no kernel image is available for execution on the device";
    UNSUPPORTED_LIMIT = 215, c"limit is not supported on this architecture";
    INVALID_PTX = 218, c"a PTX JIT compilation failed";
    UNSUPPORTED_PTX_VERSION = 222, c"the PTX version is not supported";
    FILE_NOT_FOUND = 301, c"file not found";
    OPERATING_SYSTEM = 304, c"a call to the operating system failed";
    INVALID_HANDLE = 400, c"invalid resource handle";
    ILLEGAL_STATE = 401, c"the operation cannot be performed in the present state";
    NOT_FOUND = 500, c"named symbol not found";
    NOT_READY = 600, c"device not ready";
    ILLEGAL_ADDRESS = 700, c"an illegal memory access was encountered";
    LAUNCH_OUT_OF_RESOURCES = 701, c"too many resources requested for launch";
    LAUNCH_TIMEOUT = 702, c"the launch timed out and was terminated";
    CONTEXT_IS_DESTROYED = 709, c"context is destroyed";
    ASSERT = 710, c"device-side assert triggered";
    HOST_MEMORY_ALREADY_REGISTERED = 712, c"part of the memory range is already registered";
    HOST_MEMORY_NOT_REGISTERED = 713, c"the pointer is not in a registered memory range";
    HARDWARE_STACK_ERROR = 714, c"hardware stack error";
    ILLEGAL_INSTRUCTION = 715, c"an illegal instruction was encountered";
    MISALIGNED_ADDRESS = 716, c"misaligned address";
    LAUNCH_FAILED = 719, c"unspecified launch failure";
    COOPERATIVE_LAUNCH_TOO_LARGE = 720, c"too many blocks in cooperative launch";
    NOT_PERMITTED = 800, c"operation not permitted";
    NOT_SUPPORTED = 801, c"operation not supported";
    STREAM_CAPTURE_UNSUPPORTED = 900, c"operation not permitted when stream is capturing";
    STREAM_CAPTURE_INVALIDATED = 901, c"operation failed due to a previous error during capture";
    STREAM_CAPTURE_MERGE = 902, c"operation would merge two separate captures";
    STREAM_CAPTURE_UNMATCHED = 903, c"the capture did not begin in this stream";
    STREAM_CAPTURE_UNJOINED = 904, c"capturing stream has unjoined work";
    STREAM_CAPTURE_ISOLATION = 905, c"dependency created on uncaptured work in another stream";
    STREAM_CAPTURE_IMPLICIT = 906, c"operation would make the legacy stream depend on a capturing blocking stream";
    CAPTURED_EVENT = 907, c"operation not permitted on an event last recorded in a capturing stream";
    STREAM_CAPTURE_WRONG_THREAD = 908, c"the capture was begun by another thread";
    GRAPH_EXEC_UPDATE_FAILURE = 910, c"the graph differs too much from the one that was instantiated";
    INVALID_CLUSTER_SIZE = 912, c"invalid cluster size";
    UNKNOWN = 999, c"unknown error";
}

impl Status {
    pub const SUCCESS: Self = Self(0);

    pub fn because(self, reason: impl Into<String>) -> Refusal {
        Refusal { status: self, reason: Some(reason.into()) }
    }

    /// Its name in cuda.h and its description.
    pub fn texts(self) -> Option<(&'static CStr, &'static CStr)> {
        if self == Self::SUCCESS {
            return Some((c"CUDA_SUCCESS", c"no error"));
        }
        let (_, name, description) = ERRORS.iter().find(|(status, ..)| *status == self)?;
        Some((CStr::from_bytes_with_nul(name.as_bytes()).ok()?, description))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.texts() {
            Some((name, _)) => name.to_string_lossy().fmt(f),
            None => self.0.fmt(f),
        }
    }
}

impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        Self { status, reason: None }
    }
}

impl From<emulator::MemoryError> for Refusal {
    fn from(error: emulator::MemoryError) -> Self {
        let is_full = matches!(error, emulator::MemoryError::OutOfMemory { .. });
        if is_full { Status::OUT_OF_MEMORY } else { Status::INVALID_VALUE }.because(error.to_string())
    }
}
