//! What can go wrong, and the exit status that each kind earns.

use std::fmt;

use cuda_kernels_runtime as runtime;
use cudarc::driver::DriverError;

/// The result of anything that a lesson does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A wrong result, a fault, or a failed CUDA call. Exit status 1.
    Failure,
    /// Bad options, arguments or files. Exit status 2.
    Input,
    /// This machine lacks a GPU, a compiler or a library that is needed. Exit status 3.
    Unavailable,
}

/// An error, with a message fit to show to the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// A wrong result or a fault.
    pub fn failure(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Failure, message: message.into() }
    }

    /// Bad options, arguments or files.
    pub fn input(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Input, message: message.into() }
    }

    /// Something that this machine lacks.
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Unavailable, message: message.into() }
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The same error, with what it is about (a file, a case) in front.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

impl ErrorKind {
    /// The exit status of a lesson that ends with such an error.
    pub fn exit_status(self) -> u8 {
        match self {
            Self::Failure => 1,
            Self::Input => 2,
            Self::Unavailable => 3,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<runtime::Error> for Error {
    fn from(error: runtime::Error) -> Self {
        use runtime::ErrorKind::*;
        match error.kind() {
            Shape | Argument | Compile => Self::input(error.to_string()),
            OutOfMemory => Self::input(format!("{error}; try a smaller size")),
            NoDevice | NoCompiler | Unsupported => Self::unavailable(error.to_string()),
            _ => Self::failure(error.to_string()),
        }
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        crate::kernel::listen_to_emulator();
        runtime::Error::from(error).into()
    }
}

impl From<toolkit::Error> for Error {
    fn from(error: toolkit::Error) -> Self {
        if error.is_bad_input() { Self::input(error.to_string()) } else { Self::unavailable(error.to_string()) }
    }
}

impl Error {
    /// A library that has no code for the GPU is no fault of the lesson's. CUDA 13's have none before compute capability
    /// 7.5, and say so in many ways; and BF16 needs 8.0.
    fn of_library(library: &str, status: &str, capability: Option<(i32, i32)>) -> Self {
        let is_before = |wanted| capability.is_some_and(|capability| capability < wanted);
        let message = format!("{library} returned {status}");
        if is_before((7, 5)) {
            Self::unavailable(format!(
                "{message}: this GPU needs a release of it for CUDA 12, and may lack the operation"
            ))
        } else if status.contains("ARCH_MISMATCH") || (status.contains("NOT_SUPPORTED") && is_before((8, 0))) {
            Self::unavailable(format!("{message}: it lacks this operation for this GPU"))
        } else {
            Self::failure(message)
        }
    }
}

fn capability_of_gpu() -> Option<(i32, i32)> {
    cudarc::driver::CudaContext::new(0).ok()?.compute_capability().ok()
}

macro_rules! from_library_errors {
    ($($library:literal: $error:ty,)*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::of_library($library, &format!("{:?}", error.0), capability_of_gpu())
            }
        }
    )*};
}

from_library_errors! {
    "cuBLAS": cudarc::cublas::result::CublasError,
    "cuBLASLt": cudarc::cublaslt::result::CublasError,
    "cuDNN": cudarc::cudnn::result::CudnnError,
    "cuFFT": cudarc::cufft::result::CufftError,
    "cuRAND": cudarc::curand::result::CurandError,
    "cuSOLVER": cudarc::cusolver::result::CusolverError,
    "cuSPARSE": cudarc::cusparse::result::CusparseError,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_that_does_not_suit_the_gpu_is_unavailable_and_not_a_failure() {
        let kinds = |status| [(6, 1), (7, 5), (9, 0)].map(|gpu| Error::of_library("cuBLAS", status, Some(gpu)).kind());
        let (skip, fail) = (ErrorKind::Unavailable, ErrorKind::Failure);
        assert_eq!(kinds("CUBLAS_STATUS_ARCH_MISMATCH"), [skip, skip, skip]);
        assert_eq!(kinds("CUBLAS_STATUS_NOT_SUPPORTED"), [skip, skip, fail]);
        assert_eq!(kinds("CUBLAS_STATUS_EXECUTION_FAILED"), [skip, fail, fail]);
    }
}
