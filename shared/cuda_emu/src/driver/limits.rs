//! The limits of compute capability 8.0, as an A100 has them.

pub const COMPUTE_CAPABILITY: u32 = 80;
pub const WARP: u32 = 32;

pub const BLOCK: [u32; 3] = [1024, 1024, 64];
pub const GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const THREADS_PER_BLOCK: u32 = 1024;
pub const THREADS_PER_SM: u32 = 2048;
pub const BLOCKS_PER_SM: u32 = 32;
pub const REGISTERS_PER_SM: u32 = 65536;

/// Shared memory that a block gets without asking for more.
pub const SHARED_PER_BLOCK: usize = 48 << 10;
pub const SHARED_PER_BLOCK_OPT_IN: usize = 163 << 10;
pub const SHARED_PER_SM: usize = 164 << 10;
/// Shared memory that the system takes for itself in every block.
pub const SHARED_RESERVED: usize = 1 << 10;
pub const ARGUMENT_BYTES: usize = 32764;
pub const CONSTANT: usize = 64 << 10;
pub const L2_CACHE: usize = 40 << 20;
