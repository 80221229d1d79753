//! A network's layers on the CPU, in `f64`, each with a bound on what `f32` arithmetic may make of it.
//!
//! The lessons that teach a layer, and those that write it in another tool, are all held to these. It is for the
//! course's own use, and may change in any release.

#![allow(missing_docs)]

pub mod attention;
pub mod loss;
pub mod norm;
pub mod softmax;

/// The rows and columns over which the row-wise layers are swept: about 32 million elements, which no L2 holds.
pub const SWEPT_ROWS: [[usize; 2]; 11] = [
    [3_000_000, 10],
    [1_000_000, 33],
    [250_000, 128],
    [100_003, 300],
    [40_000, 768],
    [30_000, 1001],
    [16_000, 2048],
    [6000, 5120],
    [2500, 12_289],
    [600, 50_257],
    [250, 128_256],
];
