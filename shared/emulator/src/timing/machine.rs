//! How fast a card's parts are.
//!
//! The widths of the pipes are NVIDIA's published figures. All else was measured on an H100 by
//! scripts/calibration/microbenchmarks.cu, or fitted to programs.cu beside it. Other cards are taken to spend as many cycles.

use crate::Card;

/// In cycles, from a load's start until its value can be used.
pub(super) const SHARED_LATENCY: f64 = 29.0;
pub(super) const L1_LATENCY: f64 = 40.0;
pub(super) const L2_LATENCY: f64 = 290.0;
pub(super) const DRAM_LATENCY: f64 = 690.0;
/// The cycles in which a block is set up and drained, while it holds its place on an SM. Fitted.
pub(super) const BLOCK_LATENCY: f64 = 350.0;

/// The lines that L1 looks up in a cycle.
pub(super) const TAGS_IN_A_CYCLE: f64 = 4.0;
/// The cycles for each address that a warp reads in constant memory, if it reads more than one.
pub(super) const CONSTANT_CYCLES: f64 = 2.0;
/// A float's atomic addition in shared memory is a loop of this many wavefronts.
pub(super) const SHARED_FLOAT_ATOMIC: f64 = 4.8;

/// The cycles of one SM's share of L2: to read a line, however little of it; to read a sector; to write a whole one; to
/// write part of one; and for an atomic on one.
pub(super) const L2_LINE_READ: f64 = 1.94;
pub(super) const L2_SECTOR_READ: f64 = 1.3;
pub(super) const L2_SECTOR_WRITE: f64 = 2.06;
pub(super) const L2_PARTIAL_WRITE: f64 = 4.0;
pub(super) const L2_ATOMIC: f64 = 3.06;
/// How much more than its share an SM gets while others are idle. Fitted.
pub(super) const L2_HEADROOM: f64 = 1.5;

/// Atomics on this many neighbouring bytes go through one unit, in so many cycles each. On one float they take longer.
pub(super) const ATOMIC_UNIT_BYTES: u64 = 512;
pub(super) const ATOMIC_CYCLES: f64 = 1.45;
pub(super) const FLOAT_ATOMIC_CYCLES: f64 = 3.48;

/// DRAM is read and written in these, and reaches this share of its published bandwidth.
pub(super) const DRAM_BURST_BYTES: u64 = 64;
pub(super) const DRAM_EFFICIENCY: f64 = 0.93;
/// The share of L2 that is still waiting to be written back when a kernel ends. Fitted.
pub(super) const UNWRITTEN_SHARE: f64 = 0.25;

/// In nanoseconds: between the starts of two blocks; an empty launch between two events; each further launch; and each
/// further one in a graph.
pub(super) const BLOCK_START: f64 = 0.6;
pub(super) const FIRST_LAUNCH: f64 = 3140.0;
pub(super) const NEXT_LAUNCH: f64 = 1830.0;
/// Measured on an H200.
pub(super) const NEXT_NODE: f64 = 640.0;

/// The warp instructions that an SM starts in a cycle.
pub(super) const SCHEDULERS: f64 = 4.0;

/// The warp instructions that each of an SM's pipes takes in a cycle.
pub(super) struct Pipes {
    pub fp32: f64,
    pub integer: f64,
    pub fp64: f64,
    pub special: f64,
    /// In multiply-adds of 16-bit elements, by `mma` and by `wgmma`.
    pub tensor: [f64; 2],
}

impl Pipes {
    pub fn of(card: &Card) -> Self {
        let (fp32, integer, special, tensor) = match card.capability {
            61 => (4.0, 4.0, 1.0, [128.0; 2]),
            75 => (2.0, 2.0, 0.5, [512.0; 2]),
            80 => (2.0, 2.0, 0.5, [1024.0; 2]),
            89 => (4.0, 2.0, 0.5, [256.0; 2]),
            // Its 2048 are at a clock that it does not hold under such a load. `mma` reaches less again.
            _ => (4.0, 2.0, 0.5, [1260.0, 1600.0]),
        };
        Self { fp32, integer, fp64: fp32 / f64::from(card.double_ratio), special, tensor }
    }
}

pub(super) fn cycles_in_a_nanosecond(card: &Card) -> f64 {
    f64::from(card.clocks[0]) / 1e3
}

pub(super) fn dram_bytes_in_a_nanosecond(card: &Card) -> f64 {
    DRAM_EFFICIENCY * 2.0 * f64::from(card.clocks[1]) * f64::from(card.bus_width) / 8e3
}

/// L1 and shared memory together. Pascal's are apart, and this is its L1.
pub(super) fn l1_bytes(card: &Card) -> f64 {
    let kib = match card.capability {
        61 => 48,
        75 => 96,
        80 => 192,
        89 => 128,
        _ => 256,
    };
    f64::from(kib << 10)
}
