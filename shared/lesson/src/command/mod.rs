//! The process from its command line to its exit status: what to run, and where its words and files go.

pub(crate) mod cases;
pub(crate) mod console;
pub(crate) mod destination;
pub(crate) mod help;
pub(crate) mod options;
pub(crate) mod pipes;
pub(crate) mod plan;
pub(crate) mod progress;
pub(crate) mod restart;
pub(crate) mod session;
