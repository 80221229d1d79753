//! An estimate of how long a launch would take on a real card. docs/estimates.md explains the model.
//!
//! Every block notes the memory that it has `touched`. A sample of blocks also leaves a `trace`, which follows each warp's
//! waits and its hits in the `caches`. With each instruction's `price` on the `machine`, those make a `profile` of what the
//! launch asks of each part of the GPU, and `estimate` turns that into a time.

mod caches;
mod estimate;
mod machine;
mod price;
mod profile;
mod touched;
mod trace;

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

pub use estimate::{Estimate, Growth};
pub(crate) use price::Price;
pub use profile::Profile;
pub(crate) use profile::Survey;
pub(crate) use trace::Trace;

use crate::Card;

/// Asks a launch for its [`Profile`].
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// The card to estimate for, which need not be the one that is emulated.
    pub card: &'static Card,
    /// How many of the launch's blocks one of its SMs holds.
    pub resident: u32,
    /// Whether it is a node of a graph, which starts sooner after the one before.
    pub is_replayed: bool,
}

/// What can hold a launch back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)] // `name` says what each is called, and docs/estimates.md what it means.
pub enum Bound {
    Dram,
    L2,
    L1,
    Shared,
    Constant,
    Issue,
    Fp32,
    Integer,
    Fp64,
    Special,
    Tensor,
    Atomics,
    Latency,
    Blocks,
    LastWave,
    Launch,
}

impl Bound {
    /// In the order of an array with an item for each.
    pub const ALL: [Self; 16] = {
        use Bound::*;
        [
            Dram, L2, L1, Shared, Constant, Issue, Fp32, Integer, Fp64, Special, Tensor, Atomics, Latency, Blocks,
            LastWave, Launch,
        ]
    };

    /// As reports have it.
    pub fn name(self) -> &'static str {
        const NAMES: [&str; Bound::ALL.len()] = [
            "dram",
            "l2",
            "l1",
            "shared",
            "constant",
            "issue",
            "fp32",
            "integer",
            "fp64",
            "special",
            "tensor",
            "atomics",
            "latency",
            "blocks",
            "last_wave",
            "launch",
        ];
        NAMES[self as usize]
    }
}

/// The nanoseconds for which something keeps each part of the whole GPU busy.
type Demand = [f64; Bound::ALL.len()];

/// The keys are addresses, so one multiplication mixes them well enough.
type ByAddress<T> = HashMap<u64, T, BuildHasherDefault<Multiplied>>;

#[derive(Default)]
struct Multiplied(u64);

impl Hasher for Multiplied {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(self.0 ^ u64::from(byte)));
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = (key ^ key >> 24).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
