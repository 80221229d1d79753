//! Adds up what each instruction cost, and then each source line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::traffic::{self, Cost, Service};
use crate::lanes::{Lanes, Mask, each_lane, first_lane, has_lane, lanes_of, mask_where};
use crate::memory::address::{self, SHARED_OFFSET};
use crate::program::{Pc, Program, Space};
use crate::run::Addresses;
use crate::{Counters, LineCost, SourceLine, Traffic, WarpAccess};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Load,
    /// `ldmatrix` and `wmma.load`: rows of 16 bytes, served eight at a time.
    LoadRows,
    Store,
    Atomic,
}

/// An access relative to its first lane. Most instructions repeat one pattern, whose cost is worked out once.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Pattern {
    mask: Mask,
    /// The first lane's place in its sector or word.
    skew: u32,
    steps: Lanes<u32>,
}

/// The costliest access so far. Among equals the lowest block's is kept, so that every run shows the same one.
#[derive(Clone)]
struct Worst {
    rank: (u32, u32, Reverse<u64>),
    access: WarpAccess,
}

#[derive(Clone, Default)]
struct Totals {
    counters: Counters,
    /// In global memory, then in shared.
    worst: [Option<Worst>; 2],
}

impl Totals {
    fn absorb(&mut self, other: Self) {
        self.counters += other.counters;
        for (mine, theirs) in self.worst.iter_mut().zip(other.worst) {
            if theirs.as_ref().map(|worst| worst.rank) > mine.as_ref().map(|worst| worst.rank) {
                *mine = theirs;
            }
        }
    }
}

#[derive(Clone, Default)]
struct Site {
    totals: Totals,
    /// The last pattern in global, shared and constant memory.
    last: [(Pattern, Cost); 3],
}

pub(crate) struct Tally {
    /// For each instruction: how often it ran, and in how many lanes.
    runs: Vec<[u64; 2]>,
    sites: Vec<Option<Box<Site>>>,
}

impl Tally {
    pub fn new(program: &Program) -> Self {
        Self { runs: vec![[0; 2]; program.code.len()], sites: vec![None; program.code.len()] }
    }

    #[inline(always)]
    pub fn ran(&mut self, pc: Pc, mask: Mask) {
        let [times, lanes] = &mut self.runs[pc as usize];
        *times += u64::from(mask != 0);
        *lanes += u64::from(mask.count_ones());
    }

    #[inline(always)]
    pub fn accessed(
        &mut self,
        pc: Pc,
        block: u64,
        addresses: &Addresses,
        mask: Mask,
        bytes: u32,
        direction: Direction,
    ) {
        let site = self.sites[pc as usize].get_or_insert_default();
        let request = Request { block, addresses, bytes, direction };
        let first = first_lane(mask);
        if addresses.near(first) & mask != mask {
            return site.add_scattered(&request, mask);
        }
        let space = address::space_of(addresses.of(first));
        let Some(index) = counted_index(space) else { return };
        let origin = addresses.low[first];
        let steps = each_lane(|lane| if has_lane(mask, lane) { addresses.low[lane].wrapping_sub(origin) } else { 0 });
        let skew = origin % if space == Space::Shared { 4 } else { 32 };
        let (last, cost) = &mut site.last[index];
        if (last.mask, last.skew) != (mask, skew) || mask_where(|lane| last.steps[lane] != steps[lane]) != 0 {
            (*last, *cost) = (Pattern { mask, skew, steps }, request.cost(space, mask));
            site.consider(&request, space, mask, site.last[index].1);
        }
        site.add(space, direction, site.last[index].1);
    }

    pub fn absorb(&mut self, other: Self) {
        for (mine, theirs) in self.runs.iter_mut().zip(other.runs) {
            *mine = [mine[0] + theirs[0], mine[1] + theirs[1]];
        }
        for (mine, theirs) in self.sites.iter_mut().zip(other.sites).filter_map(|(mine, theirs)| Some((mine, theirs?)))
        {
            mine.get_or_insert_default().totals.absorb(theirs.totals);
        }
    }

    pub fn into_lines(self, program: &Program) -> Vec<LineCost> {
        // Without line information, each PTX line stands alone.
        let mut lines: BTreeMap<(&[SourceLine], u32), (usize, Totals)> = BTreeMap::new();
        for (pc, ([times, lanes], site)) in self.runs.into_iter().zip(self.sites).enumerate() {
            let origin = &program.origins[pc];
            if site.is_none() && (times == 0 || !origin.counted) {
                continue;
            }
            let mut totals = site.map(|site| site.totals).unwrap_or_default();
            if origin.counted {
                (totals.counters.instructions, totals.counters.active_lanes) = (times, lanes);
            }
            let key = (&*origin.source, if origin.source.is_empty() { origin.ptx_line } else { 0 });
            lines.entry(key).or_insert((pc, Totals::default())).1.absorb(totals);
        }
        let line = |(pc, Totals { counters, worst }): (usize, Totals)| {
            let [worst_global, worst_shared] = worst.map(|worst| worst.map(|worst| worst.access));
            LineCost { location: program.origins[pc].location(), counters, worst_global, worst_shared }
        };
        lines.into_values().map(line).collect()
    }
}

#[inline(always)]
fn counted_index(space: Space) -> Option<usize> {
    match space {
        Space::Global => Some(0),
        Space::Shared => Some(1),
        Space::Constant => Some(2),
        _ => None,
    }
}

struct Request<'a> {
    block: u64,
    addresses: &'a Addresses,
    bytes: u32,
    direction: Direction,
}

impl Request<'_> {
    /// In shared memory, the offsets within the block's memory.
    fn places(&self, space: Space) -> Lanes<u64> {
        let relevant = if space == Space::Shared { SHARED_OFFSET.into() } else { u64::MAX };
        each_lane(|lane| self.addresses.of(lane) & relevant)
    }

    #[inline(never)]
    fn cost(&self, space: Space, mask: Mask) -> Cost {
        let places = self.places(space);
        let service = match self.direction {
            Direction::Load => Service::Load,
            Direction::LoadRows | Direction::Store => Service::Plain,
            Direction::Atomic => Service::Atomic,
        };
        match space {
            Space::Shared => traffic::wavefronts(&places, mask, self.bytes, service),
            Space::Constant => traffic::broadcasts(&places, mask),
            _ => traffic::sectors(&places, mask, self.bytes),
        }
    }
}

impl Site {
    #[inline(always)]
    fn add(&mut self, space: Space, direction: Direction, cost: Cost) {
        let counters = &mut self.totals.counters;
        let traffic = match (space, direction) {
            (Space::Constant, _) => &mut counters.constant_load,
            (Space::Shared, Direction::Store) => &mut counters.shared_store,
            (Space::Shared, Direction::Atomic) => &mut counters.shared_atomic,
            (Space::Shared, _) => &mut counters.shared_load,
            (_, Direction::Store) => &mut counters.global_store,
            (_, Direction::Atomic) => &mut counters.global_atomic,
            _ => &mut counters.global_load,
        };
        *traffic += Traffic { requests: 1, transactions: cost.transactions.into(), ideal: cost.ideal.into() };
    }

    /// An access whose lanes are in different allocations or spaces.
    #[cold]
    fn add_scattered(&mut self, request: &Request, mask: Mask) {
        for space in [Space::Global, Space::Shared, Space::Constant] {
            let lanes = mask & mask_where(|lane| address::space_of(request.addresses.of(lane)) == space);
            if lanes != 0 {
                let cost = request.cost(space, lanes);
                self.consider(request, space, lanes, cost);
                self.add(space, request.direction, cost);
            }
        }
    }

    #[inline(never)]
    fn consider(&mut self, request: &Request, space: Space, mask: Mask, Cost { transactions, ideal }: Cost) {
        let Some(worst) = counted_index(space).and_then(|index| self.totals.worst.get_mut(index)) else { return };
        let rank = (transactions.saturating_sub(ideal), mask.count_ones(), Reverse(request.block));
        if worst.as_ref().is_none_or(|worst| rank > worst.rank) {
            let (places, mut addresses) = (request.places(space), [None; 32]);
            lanes_of(mask).for_each(|lane| addresses[lane] = Some(places[lane]));
            let is_load = matches!(request.direction, Direction::Load | Direction::LoadRows);
            *worst = Some(Worst {
                rank,
                access: WarpAccess { is_load, width: request.bytes, addresses, transactions, ideal },
            });
        }
    }
}
