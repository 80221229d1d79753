//! The GPUs that the emulator can stand in for.

use std::fmt;
use std::str::FromStr;

/// A GPU's limits, and the figures that its driver reports. Sizes are in bytes.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Card {
    /// As `--card` takes it.
    pub name: &'static str,
    /// Its compute capability, as 75 for 7.5.
    pub capability: u32,
    /// Its SMs.
    pub multiprocessors: u32,
    /// The most that an SM holds.
    pub threads_per_sm: u32,
    /// The most that an SM holds.
    pub blocks_per_sm: u32,
    /// The ways to split an SM's memory between shared memory and L1 cache, in KiB of the first.
    pub carveouts: &'static [usize],
    /// The most that a block can opt in to.
    pub shared_per_block: usize,
    /// The size of its L2 cache.
    pub l2_cache: usize,
    /// The clocks of its SMs and of its memory, in MHz.
    pub clocks: [u32; 2],
    /// The bits of its memory's bus.
    pub bus_width: u32,
    /// Its rate in FP32 over that in FP64.
    pub double_ratio: u32,
}

impl Card {
    /// The default.
    pub const A100: &Self = &Self::ALL[2];

    /// From the oldest to the newest. The A100 is the one of 40 GB, and the H100 is the SXM one.
    pub const ALL: &[Self; 6] = &[
        Self {
            name: "gtx1080",
            capability: 61,
            multiprocessors: 20,
            threads_per_sm: 2048,
            blocks_per_sm: 32,
            carveouts: &[96],
            shared_per_block: 48 << 10,
            l2_cache: 2 << 20,
            clocks: [1733, 5005],
            bus_width: 256,
            double_ratio: 32,
        },
        Self {
            name: "t4",
            capability: 75,
            multiprocessors: 40,
            threads_per_sm: 1024,
            blocks_per_sm: 16,
            carveouts: &[32, 64],
            shared_per_block: 64 << 10,
            l2_cache: 4 << 20,
            clocks: [1590, 5001],
            bus_width: 256,
            double_ratio: 32,
        },
        Self {
            name: "a100",
            capability: 80,
            multiprocessors: 108,
            threads_per_sm: 2048,
            blocks_per_sm: 32,
            carveouts: &[0, 8, 16, 32, 64, 100, 132, 164],
            shared_per_block: 163 << 10,
            l2_cache: 40 << 20,
            clocks: [1410, 1215],
            bus_width: 5120,
            double_ratio: 2,
        },
        Self {
            name: "rtx4090",
            capability: 89,
            multiprocessors: 128,
            threads_per_sm: 1536,
            blocks_per_sm: 24,
            carveouts: &[0, 8, 16, 32, 64, 100],
            shared_per_block: 99 << 10,
            l2_cache: 72 << 20,
            clocks: [2520, 10501],
            bus_width: 384,
            double_ratio: 64,
        },
        Self {
            name: "h100",
            capability: 90,
            multiprocessors: 132,
            threads_per_sm: 2048,
            blocks_per_sm: 32,
            carveouts: &[0, 8, 16, 32, 64, 100, 132, 164, 196, 228],
            shared_per_block: 227 << 10,
            l2_cache: 50 << 20,
            clocks: [1980, 2619],
            bus_width: 5120,
            double_ratio: 2,
        },
        Self {
            name: "h200",
            capability: 90,
            multiprocessors: 132,
            threads_per_sm: 2048,
            blocks_per_sm: 32,
            carveouts: &[0, 8, 16, 32, 64, 100, 132, 164, 196, 228],
            shared_per_block: 227 << 10,
            l2_cache: 60 << 20,
            clocks: [1980, 3201],
            bus_width: 6016,
            double_ratio: 2,
        },
    ];

    /// All the names, with commas between them.
    pub fn names() -> String {
        Self::ALL.each_ref().map(|card| card.name).join(", ")
    }

    /// The shared memory of an SM.
    pub fn shared_per_sm(&self) -> usize {
        self.carveouts.last().map_or(0, |kib| kib << 10)
    }

    /// The shared memory that the system takes for itself in every block.
    pub fn shared_reserved(&self) -> usize {
        if self.capability >= 80 { 1 << 10 } else { 0 }
    }

    /// Whether it has clusters, tensor copies and `wgmma`.
    pub fn is_hopper(&self) -> bool {
        self.capability == 90
    }

    /// What to compile for, to have all its instructions: `compute_75`, `compute_90a`.
    pub fn architecture(&self) -> String {
        format!("compute_{}{}", self.capability, if self.is_hopper() { "a" } else { "" })
    }

    /// Says that it cannot run code for `target`, and what would.
    pub fn too_old_for(&self, target: u32) -> String {
        let newer = Self::ALL.iter().find(|card| card.capability >= target);
        let or_else = newer.map(|card| format!(", or run as `--card {card}`")).unwrap_or_default();
        format!("the emulated {self} is an sm_{}: compile for {}{or_else}", self.capability, self.architecture())
    }
}

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Case, spaces and hyphens do not matter. The error lists the names.
impl FromStr for &'static Card {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let plain = name.to_lowercase().replace([' ', '-', '_'], "");
        Card::ALL
            .iter()
            .find(|card| card.name == plain)
            .ok_or_else(|| format!("`{name}` is no card; the cards are {}", Card::names()))
    }
}
