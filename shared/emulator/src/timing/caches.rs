//! Where one block's global accesses find their data.
//!
//! The emulator runs a block's warps one after another, and its blocks too, where a GPU runs them side by side. So time is
//! counted in a warp's own accesses, and a line stays in a cache until all the warps that share it would have filled it.

use super::ByAddress;
use super::machine::*;
use crate::check::tally::Direction;
use crate::check::traffic::{Service, sorted, wavefronts};
use crate::lanes::{Lanes, Mask};

const LINE_BYTES: u64 = 128;
const SECTOR_BYTES: u64 = 32;

/// What some accesses took.
#[derive(Clone, Copy, Default)]
pub(super) struct Served {
    pub requests: f64,
    /// Cycles of L1, and of one SM's share of L2.
    pub l1: f64,
    pub l2: f64,
    /// The bytes that the block had never touched, and those that had left L2 since it did.
    pub new_bytes: f64,
    pub lost_bytes: f64,
    /// The requests that waited for either.
    pub far: f64,
    /// Of the new bytes, those at random places; and the same, each weighted by how far apart those places lie.
    pub random: [f64; 2],
    /// Cycles of an atomic unit.
    pub atomics: f64,
}

impl Served {
    pub fn add(&mut self, other: &Self) {
        (self.requests, self.l1, self.l2) = (self.requests + other.requests, self.l1 + other.l1, self.l2 + other.l2);
        (self.new_bytes, self.lost_bytes) = (self.new_bytes + other.new_bytes, self.lost_bytes + other.lost_bytes);
        (self.far, self.atomics) = (self.far + other.far, self.atomics + other.atomics);
        self.random = [0, 1].map(|part| self.random[part] + other.random[part]);
    }
}

#[derive(Default)]
struct Line {
    /// A bit for each sector.
    in_l1: u32,
    in_l2: u32,
    /// The number of the warp's access that last used it, and the cycle at which it had last come.
    used: u32,
    arrives: f64,
}

/// One warp's access to global memory.
pub(super) struct Request<'a> {
    pub addresses: &'a Lanes<u64>,
    pub mask: Mask,
    pub bytes: u32,
    pub direction: Direction,
    pub passes_l1: bool,
    /// Its number among the warp's, and its cycle.
    pub number: u32,
    pub now: f64,
}

pub(super) struct Caches {
    lines: ByAddress<Line>,
    /// The bytes of L1 and of L2 that each warp has to itself.
    room: [f64; 2],
    requests: f64,
    /// What those have brought into each.
    filled: [f64; 2],
    /// The cycles for which each atomic unit has been busy.
    pub units: ByAddress<f64>,
}

impl Caches {
    pub fn new(room: [f64; 2]) -> Self {
        Self { lines: ByAddress::default(), room, requests: 0.0, filled: [0.0; 2], units: ByAddress::default() }
    }

    /// Frees their memory, once the block has ended.
    pub fn forget_lines(&mut self) {
        self.lines = ByAddress::default();
    }

    /// What it takes, and the cycles until its data is there.
    pub fn serve(&mut self, request: &Request) -> (Served, f64) {
        let &Request { addresses, mask, bytes, direction, number, now, .. } = request;
        let (places, count) = sorted(mask, |lane| addresses[lane]);
        let is_load = matches!(direction, Direction::Load | Direction::LoadRows);
        self.requests += 1.0;
        let lifetimes = [0, 1].map(|level| self.room[level] * self.requests / self.filled[level].max(1.0));

        let (mut served, mut latency, mut tags) = (Served { requests: 1.0, ..Served::default() }, L1_LATENCY, 0.0);
        for lanes in places[..count].chunk_by(|a, b| a / LINE_BYTES == b / LINE_BYTES) {
            let wanted = lanes.iter().fold(0, |sectors, place| sectors | 1 << (place % LINE_BYTES / SECTOR_BYTES));
            let line = self.lines.entry(lanes[0] / LINE_BYTES).or_default();
            let (age, known) = (f64::from(number.abs_diff(line.used)), line.in_l2);
            line.in_l1 &= if age > lifetimes[0] { 0 } else { 15 };
            line.in_l2 &= if age > lifetimes[1] { 0 } else { 15 };
            let missing = if is_load && !request.passes_l1 { wanted & !line.in_l1 } else { wanted };
            // A burst is two sectors.
            let bursts = (missing | (missing & 5) << 1 | (missing & 10) >> 1) & !line.in_l2;
            let size = |sectors: u32| f64::from(sectors.count_ones()) * SECTOR_BYTES as f64;
            (served.new_bytes, served.lost_bytes) =
                (served.new_bytes + size(bursts & !known), served.lost_bytes + size(bursts & known));
            self.filled[1] += size(bursts);
            (line.in_l2, line.used, tags) = (line.in_l2 | bursts, number, tags + 1.0);

            if missing == 0 {
                // Another warp may have asked for it only just now.
                latency = latency.max((line.arrives - now).min(DRAM_LATENCY));
            } else if is_load || direction == Direction::Atomic {
                let wait = if bursts == 0 { L2_LATENCY } else { DRAM_LATENCY };
                (latency, line.arrives) = (latency.max(wait), now + wait);
            }
            if is_load && missing != 0 {
                served.l2 += L2_LINE_READ.max(L2_SECTOR_READ * f64::from(missing.count_ones()));
                self.filled[0] += if line.in_l1 == 0 && !request.passes_l1 { LINE_BYTES as f64 } else { 0.0 };
                line.in_l1 |= if request.passes_l1 { 0 } else { missing };
            }
            for sector in lanes.chunk_by(|a, b| a / SECTOR_BYTES == b / SECTOR_BYTES).filter(|_| !is_load) {
                served.l2 += match direction {
                    Direction::Atomic => L2_ATOMIC,
                    _ if sector.chunk_by(u64::eq).count() as u32 * bytes < SECTOR_BYTES as u32 => L2_PARTIAL_WRITE,
                    _ => L2_SECTOR_WRITE,
                };
            }
        }
        let gaps = || places[..count].windows(2).map(|pair| pair[1] - pair[0]);
        if tags > 8.0 && gaps().filter(|&gap| gaps().filter(|&other| other == gap).count() == 1).count() > count / 2 {
            let bytes = served.new_bytes * if is_load { 1.0 } else { 2.0 };
            served.random = [bytes, bytes * (places[count - 1] - places[0]).min(1 << 36) as f64];
        }
        // L1 has the banks of shared memory.
        let banks = if tags > 1.0 { wavefronts(addresses, mask, bytes, Service::Load).transactions } else { 1 };
        served.l1 = f64::from(banks).max(tags / TAGS_IN_A_CYCLE).max(1.0);
        served.far = f64::from(latency > L2_LATENCY);
        (served, latency + served.l1 + served.l2 / L2_HEADROOM)
    }

    /// Lanes take turns at one word. Returns the cycles that the busiest unit takes.
    pub fn queue_atomics(&mut self, addresses: &Lanes<u64>, mask: Mask, is_float: bool) -> f64 {
        let ((places, count), mut longest) = (sorted(mask, |lane| addresses[lane]), 0.0_f64);
        for unit in places[..count].chunk_by(|a, b| a / ATOMIC_UNIT_BYTES == b / ATOMIC_UNIT_BYTES) {
            let sectors = unit.chunk_by(|a, b| a / SECTOR_BYTES == b / SECTOR_BYTES);
            let turns = sectors.map(|sector| sector.chunk_by(u64::eq).map(<[_]>::len).max().unwrap_or(0) as f64);
            let (all, most) = turns.fold((0.0, 0.0), |(all, most), turns| (all + turns, turns.max(most)));
            let cycles = (all * ATOMIC_CYCLES).max(if is_float { most * FLOAT_ATOMIC_CYCLES } else { 0.0 });
            *self.units.entry(unit[0] / ATOMIC_UNIT_BYTES).or_default() += cycles;
            longest = longest.max(cycles);
        }
        longest
    }
}
