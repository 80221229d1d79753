//! The limits that all the cards share. The others are in [`Card`](emulator::Card).

pub const WARP: u32 = 32;

pub const BLOCK: [u32; 3] = [1024, 1024, 64];
pub const GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const THREADS_PER_BLOCK: u32 = 1024;
pub const REGISTERS_PER_SM: u32 = 65536;

/// Shared memory that a block gets without asking for more.
pub const SHARED_PER_BLOCK: usize = 48 << 10;
pub const ARGUMENT_BYTES: usize = 32764;
pub const CONSTANT: usize = 64 << 10;
