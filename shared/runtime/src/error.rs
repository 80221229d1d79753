//! What can go wrong, by kinds that call for different remedies.

use std::fmt;

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;

use crate::Observer;

/// The result of every call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes or strides that do not fit each other, their buffer or the operation's limits. Nothing was written.
    Shape,
    /// Another bad argument: a setting out of range, or an array of another device. Nothing was written.
    Argument,
    /// The device's memory is full.
    OutOfMemory,
    /// There is no driver, or no such GPU.
    NoDevice,
    /// There is no CUDA compiler, and none was or could be fetched.
    NoCompiler,
    /// The GPU or its driver is too old for this operation.
    Unsupported,
    /// A kernel does not compile or load.
    Compile,
    /// The driver refused a call, or reported that earlier work had faulted.
    Driver,
}

/// An error, with a message fit to show to the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// An error of this kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    #[doc(hidden)]
    pub fn shape(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Shape, message)
    }

    #[doc(hidden)]
    pub fn argument(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Argument, message)
    }

    pub(crate) fn compile(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Compile, message)
    }

    /// The same error, with what it is about in front.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        let refusal = Observer::installed().and_then(|observer| (observer.refusal)());
        let detail = refusal.or_else(|| Some(error.error_string().ok()?.to_string_lossy().into()));
        let (detail, code) = (detail.as_deref().unwrap_or("the driver refused a call"), format!("{:?}", error.0));
        let message = if detail.contains(&code) { detail.to_owned() } else { format!("{detail} ({code})") };
        let is_full = error.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY;
        Self::new(if is_full { ErrorKind::OutOfMemory } else { ErrorKind::Driver }, message)
    }
}

impl From<toolkit::Error> for Error {
    fn from(error: toolkit::Error) -> Self {
        let kind = match error {
            toolkit::Error::Unsupported(_) => ErrorKind::Unsupported,
            _ if error.is_bad_input() => ErrorKind::Compile,
            _ => ErrorKind::NoCompiler,
        };
        Self::new(kind, error.to_string())
    }
}
