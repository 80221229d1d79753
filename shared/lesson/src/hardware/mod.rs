//! The GPU or the emulator: choosing it, fitting work to it, and measuring that work.

pub(crate) mod buffer;
pub(crate) mod device;
pub(crate) mod emulation;
pub mod grid;
pub(crate) mod memory;
pub(crate) mod probe;
pub mod rows;
pub(crate) mod timing;
pub(crate) mod turns;
