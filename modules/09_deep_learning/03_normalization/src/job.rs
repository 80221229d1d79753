//! One call of a norm, as the launches see it.

use cudarc::driver::{CudaSlice, CudaStream};
use lesson::{Result, Rung, SourceFile, source};
use std::sync::Arc;

/// The block of every kernel that does not hold a row.
pub const THREADS: u32 = 256;

const HEADERS: &[SourceFile] = &[
    source!("statistics.cuh"),
    source!("block_tree.cuh"),
    source!("moments.cuh"),
    source!("last_pass.cuh"),
    source!("row_gradient.cuh"),
    source!("channels.cuh"),
    source!("slices.cuh"),
];

/// `rung`, with this lesson's headers.
pub const fn with_headers(rung: Rung) -> Rung {
    rung.headers(HEADERS)
}

/// The addresses of its arrays, and its options. An array that is absent has the address 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Job {
    pub x: u64,
    pub y: u64,
    pub weight: u64,
    pub bias: u64,
    /// Two floats for each row or channel.
    pub statistics: u64,
    /// Likewise.
    pub running: u64,
    pub dy: u64,
    pub dx: u64,
    pub dweight: u64,
    pub dbias: u64,
    pub epsilon: f32,
    pub momentum: f32,
    /// Whether the gradients are added to what their arrays hold.
    pub accumulate: bool,
}

impl Job {
    pub fn wants_parameter_gradients(&self) -> bool {
        self.dweight != 0 || self.dbias != 0
    }
}

/// Room for what one kernel hands to the next.
pub(crate) fn scratch(stream: &Arc<CudaStream>, floats: usize) -> Result<CudaSlice<f32>> {
    // SAFETY: only kernels see it, and they write each float before they read it.
    Ok(unsafe { stream.alloc(floats.max(1)) }?)
}
