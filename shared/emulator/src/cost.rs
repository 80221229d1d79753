//! What a launch cost, in the units that Nsight Compute counts.

use std::ops::AddAssign;

use crate::{Bound, Location};

/// Memory traffic of one kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Instructions, counted once for each warp that ran them.
    pub requests: u64,
    /// What serving them took: 32-byte sectors of global memory, wavefronts of shared memory, or distinct addresses
    /// of constant memory.
    pub transactions: u64,
    /// What they would have taken with the same bytes packed into whole sectors, with no bank conflict, or with one
    /// constant address for the warp.
    pub ideal: u64,
}

impl AddAssign for Traffic {
    fn add_assign(&mut self, other: Self) {
        self.requests += other.requests;
        self.transactions += other.transactions;
        self.ideal += other.ideal;
    }
}

/// The counts of a launch or of one source line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// PTX instructions, counted once for each warp that ran them.
    pub instructions: u64,
    /// The lanes that took part in them: 32 for each instruction if no warp diverged.
    pub active_lanes: u64,
    /// Loads from global memory, the reads of `cp.async` among them.
    pub global_load: Traffic,
    /// Stores to global memory.
    pub global_store: Traffic,
    /// Atomics on global memory.
    pub global_atomic: Traffic,
    /// Loads from shared memory.
    pub shared_load: Traffic,
    /// Stores to shared memory, the writes of `cp.async` among them.
    pub shared_store: Traffic,
    /// Atomics on shared memory. Lanes that hit one bank take turns, even on one word.
    pub shared_atomic: Traffic,
    /// Loads from constant memory.
    pub constant_load: Traffic,
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.active_lanes += other.active_lanes;
        self.global_load += other.global_load;
        self.global_store += other.global_store;
        self.global_atomic += other.global_atomic;
        self.shared_load += other.shared_load;
        self.shared_store += other.shared_store;
        self.shared_atomic += other.shared_atomic;
        self.constant_load += other.constant_load;
    }
}

/// One warp's access to memory, lane by lane.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WarpAccess {
    /// Whether it was a load; else a store or an atomic.
    pub is_load: bool,
    /// The bytes that each lane moved.
    pub width: u32,
    /// Each lane's address, or `None` if it took no part.
    pub addresses: [Option<u64>; 32],
    /// The sectors or wavefronts that it took.
    pub transactions: u32,
    /// The fewest that it could have taken.
    pub ideal: u32,
}

/// What one source line cost. A line inlined in several places has an entry for each.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineCost {
    /// The line.
    pub location: Location,
    /// Its counts.
    pub counters: Counters,
    /// Its access to global memory that was furthest from the ideal.
    pub worst_global: Option<WarpAccess>,
    /// Its access to shared memory that was furthest from the ideal.
    pub worst_shared: Option<WarpAccess>,
    /// In a launch with a profile, its femtoseconds of each bound.
    #[doc(hidden)]
    pub demand: [u64; Bound::ALL.len()],
}
