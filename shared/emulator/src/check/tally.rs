//! Adds up what each instruction cost, and then each source line.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::pattern::Pattern;
use super::traffic::{self, Cost, Service};
use crate::lanes::{ALL_LANES, Lanes, Mask, each_lane, first_lane, lanes_of, mask_where};
use crate::memory::address::{self, SHARED_OFFSET};
use crate::program::{Pc, Program, Space};
use crate::run::Addresses;
use crate::{Bound, Counters, LineCost, SourceLine, Traffic, WarpAccess};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Load,
    /// `ldmatrix` and `wmma.load`: rows of 16 bytes, served eight at a time.
    LoadRows,
    Store,
    Atomic,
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
    demand: [u64; Bound::ALL.len()],
}

impl Totals {
    fn absorb(&mut self, other: Self) {
        self.counters += other.counters;
        self.demand.iter_mut().zip(other.demand).for_each(|(mine, theirs)| *mine = mine.saturating_add(theirs));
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
    /// The shapes of its last accesses: one by the whole warp, and one by part of it, since a row's end takes turns with the
    /// rest of the row.
    last: [Shape; 2],
}

#[derive(Clone, Default)]
struct Shape {
    pattern: Pattern,
    space: Option<Space>,
    /// What it costs, by where in a sector it starts; nothing where that is yet to be worked out.
    costs: [Cost; 32],
}

#[inline(always)]
fn place_for(mask: Mask) -> usize {
    usize::from(mask != ALL_LANES)
}

pub(crate) struct Tally {
    /// For each instruction: how often it ran, and in how many lanes, less the same for the instruction before. So
    /// counting a run of instructions touches only its two ends.
    runs: Vec<[i64; 2]>,
    sites: Vec<Option<Box<Site>>>,
    demands: BTreeMap<usize, [u64; Bound::ALL.len()]>,
}

impl Tally {
    pub fn new(program: &Program) -> Self {
        Self {
            runs: vec![[0; 2]; program.code.len() + 1],
            sites: vec![None; program.code.len()],
            demands: BTreeMap::new(),
        }
    }

    #[inline(always)]
    pub fn ran(&mut self, code: Range<Pc>, mask: Mask) {
        for (pc, sign) in [(code.start, 1), (code.end, -1)] {
            let [times, lanes] = &mut self.runs[pc as usize];
            *times += sign * i64::from(mask != 0);
            *lanes += sign * i64::from(mask.count_ones());
        }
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
        if counted_index(space).is_none() {
            return;
        }
        let (shape, steps) = (&mut site.last[place_for(mask)], Pattern::steps_of(&addresses.low, mask));
        if !shape.pattern.is(mask, &steps) || shape.space != Some(space) {
            *shape = Shape { pattern: Pattern::new(mask, steps, bytes), space: Some(space), costs: Default::default() };
        }
        let known = &mut shape.costs[skew(space, addresses.of(first))];
        let is_new = known.transactions == 0;
        if is_new {
            *known = request.cost(space, mask);
        }
        let cost = *known;
        if is_new {
            site.consider(&request, space, mask, cost);
        }
        site.add(space, direction, cost);
    }

    /// Counts an access that the hardware makes in bulk, with no lanes.
    pub fn moved(&mut self, pc: Pc, space: Space, direction: Direction, cost: Cost) {
        self.sites[pc as usize].get_or_insert_default().add(space, direction, cost);
    }

    /// The pattern of this instruction's last access by these lanes, if the cost of one like it that starts at `address` is
    /// known.
    #[inline(always)]
    pub fn last_pattern(&self, pc: Pc, mask: Mask, space: Space, address: u64) -> Option<&Pattern> {
        let Shape { pattern, space: its_space, costs } = &self.sites[pc as usize].as_deref()?.last[place_for(mask)];
        (pattern.mask == mask && *its_space == Some(space) && costs[skew(space, address)].transactions != 0)
            .then_some(pattern)
    }

    /// Counts a load in the pattern that `last_pattern` gave.
    #[inline(always)]
    pub fn loaded_again(&mut self, pc: Pc, mask: Mask, space: Space, address: u64) {
        if let Some(site) = &mut self.sites[pc as usize] {
            let shape = &mut site.last[place_for(mask)];
            let cost = shape.costs[skew(space, address)];
            shape.pattern.start = address;
            site.add(space, Direction::Load, cost);
        }
    }

    pub fn absorb(&mut self, other: Self) {
        for (mine, theirs) in self.runs.iter_mut().zip(other.runs) {
            *mine = [mine[0] + theirs[0], mine[1] + theirs[1]];
        }
        for (mine, theirs) in self.sites.iter_mut().zip(other.sites) {
            match (mine, theirs) {
                (Some(mine), Some(theirs)) => mine.totals.absorb(theirs.totals),
                (mine @ None, theirs) => *mine = theirs,
                (_, None) => {}
            }
        }
    }

    /// Each instruction that ran, how often, and what it moved.
    pub fn counts(&self) -> Vec<(Pc, u64, Counters)> {
        let times = self.runs.iter().scan(0u64, |times, change| {
            *times = times.wrapping_add_signed(change[0]);
            Some(*times)
        });
        let moved = self.sites.iter().map(|site| site.as_ref().map(|site| site.totals.counters).unwrap_or_default());
        (0..)
            .zip(times)
            .zip(moved)
            .filter(|((_, times), _)| *times > 0)
            .map(|((pc, times), moved)| (pc, times, moved))
            .collect()
    }

    /// Notes an instruction's nanoseconds of each bound.
    pub fn charge(&mut self, pc: Pc, demand: [f64; Bound::ALL.len()]) {
        self.demands.insert(pc as usize, demand.map(|time| (time * 1e6) as u64));
    }

    pub fn into_lines(self, program: &Program) -> Vec<LineCost> {
        // Without line information, each PTX line stands alone.
        let mut lines: BTreeMap<(&[SourceLine], u32), (usize, Totals)> = BTreeMap::new();
        let (mut times, mut lanes) = (0u64, 0u64);
        for (pc, (change, site)) in self.runs.into_iter().zip(self.sites).enumerate() {
            (times, lanes) = (times.wrapping_add_signed(change[0]), lanes.wrapping_add_signed(change[1]));
            let origin = &program.origins[pc];
            if site.is_none() && (times == 0 || !origin.counted) {
                continue;
            }
            let mut totals = site.map(|site| site.totals).unwrap_or_default();
            totals.demand = self.demands.get(&pc).copied().unwrap_or_default();
            if origin.counted {
                (totals.counters.instructions, totals.counters.active_lanes) = (times, lanes);
            }
            let key = (&*origin.source, if origin.source.is_empty() { origin.ptx_line } else { 0 });
            lines.entry(key).or_insert((pc, Totals::default())).1.absorb(totals);
        }
        let line = |(pc, Totals { counters, worst, demand }): (usize, Totals)| {
            let [worst_global, worst_shared] = worst.map(|worst| worst.map(|worst| worst.access));
            LineCost { location: program.origins[pc].location(), counters, worst_global, worst_shared, demand }
        };
        lines.into_values().map(line).collect()
    }
}

/// Moving an access by whole sectors, or in shared memory by whole words, leaves its cost as it is.
#[inline(always)]
fn skew(space: Space, address: u64) -> usize {
    address as usize & if space == Space::Shared { 3 } else { 31 }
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
