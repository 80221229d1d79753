//! What can go wrong, in words that say what to do about it.

use std::{fmt, io, path::PathBuf};

/// The result of this crate's functions.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a toolkit could not be had, or a source not compiled. `Display` gives the whole message.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The compiler rejected the source.
    Compile {
        /// The source's name.
        name: String,
        /// What the compiler said.
        log: String,
    },
    /// The source cannot be read, or is not text.
    BadSource {
        /// The source's name.
        name: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The driver or the GPU is too old, or lacks what the source asks for.
    Unsupported(String),
    /// No toolkit is installed and none could be fetched, or the one found does not load.
    NoToolkit(String),
    /// There is no `nvcc`, or no C++ compiler for it to call. Kernels still compile: skip what needs it.
    NoNvcc(String),
    /// A file or folder could not be written.
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
}

impl Error {
    /// Whether the source is at fault. Otherwise this machine is, and any other source would fail too.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Compile { .. } | Self::BadSource { .. })
    }

    /// For `map_err`: attaches the path to a system error.
    pub(crate) fn at(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Io { path: path.into(), cause }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compile { name, log } => write!(f, "{name} does not compile:\n{log}"),
            Self::BadSource { name, reason } => write!(f, "cannot use {name}: {reason}"),
            Self::Unsupported(message) | Self::NoToolkit(message) | Self::NoNvcc(message) => f.write_str(message),
            Self::Io { path, cause } => write!(f, "cannot write to {}: {cause}", path.display()),
        }
    }
}

impl std::error::Error for Error {}
