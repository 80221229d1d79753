//! The emulator's counters as reports show them: loads, stores and atomics together.

use std::ops::AddAssign;

use emulator::Counters;
use serde::{Deserialize, Serialize};

/// Memory traffic of one kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Traffic {
    /// Instructions, counted once for each warp that ran them.
    pub requests: u64,
    /// Sectors of global memory, wavefronts of shared memory, or distinct addresses of constant memory.
    pub transactions: u64,
    /// The fewest transactions that could have moved the same bytes.
    pub ideal: u64,
}

/// What the emulator counted for some launches or a source line. Traffic is loads, stores and atomics together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Counts {
    /// PTX instructions, counted once for each warp that ran them.
    pub instructions: u64,
    /// The mean number of lanes that took part in an instruction, out of 32.
    pub active_lanes: f64,
    /// Global memory, in 32-byte sectors.
    pub global: Traffic,
    /// Shared memory, in wavefronts.
    pub shared: Traffic,
    /// Constant memory, in distinct addresses.
    pub constant: Traffic,
    /// How many of the global requests were atomics.
    pub global_atomics: u64,
    /// How many of the shared requests were atomics.
    pub shared_atomics: u64,
}

impl Counts {
    /// The emulator's counters, summed by kind of memory.
    pub fn of(counters: &Counters) -> Self {
        let total = |kinds: &[emulator::Traffic]| Traffic {
            requests: kinds.iter().map(|kind| kind.requests).sum(),
            transactions: kinds.iter().map(|kind| kind.transactions).sum(),
            ideal: kinds.iter().map(|kind| kind.ideal).sum(),
        };
        Self {
            instructions: counters.instructions,
            active_lanes: counters.active_lanes as f64 / counters.instructions.max(1) as f64,
            global: total(&[counters.global_load, counters.global_store, counters.global_atomic]),
            shared: total(&[counters.shared_load, counters.shared_store, counters.shared_atomic]),
            constant: total(&[counters.constant_load]),
            global_atomics: counters.global_atomic.requests,
            shared_atomics: counters.shared_atomic.requests,
        }
    }
}

impl AddAssign for Traffic {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.transactions += other.transactions;
        self.ideal += other.ideal;
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        // Rounding gives back the whole number that the mean came from, so no error builds up.
        let lanes = |counts: &Self| (counts.active_lanes * counts.instructions as f64).round();
        let all_lanes = lanes(self) + lanes(&other);
        self.instructions += other.instructions;
        self.active_lanes = all_lanes / self.instructions.max(1) as f64;
        self.global += other.global;
        self.shared += other.shared;
        self.constant += other.constant;
        self.global_atomics += other.global_atomics;
        self.shared_atomics += other.shared_atomics;
    }
}
