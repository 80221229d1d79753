//! Adds up what a launch asks of each part of the GPU.

use std::collections::BTreeMap;

use super::machine::*;
use super::touched::Touched;
use super::trace::{Sampled, Trace};
use super::{Bound, ByAddress, Demand, Timing};
use crate::program::{Access, Collective, Op, Pc, Preset, Program, Space, Special};
use crate::{Card, Counters};

/// 8 KiB of totals or bins.
const FEW_ATOMIC_UNITS: usize = 16;
/// How many instructions away ptxas is taken to join loads.
const REACH: usize = 256;

/// How a grid would change with its problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GridKind {
    /// It has a block for each piece of the data.
    Grows,
    /// The kernel reads `gridDim`, so one wave of blocks strides over the data.
    Strides,
    /// The kernel never reads `blockIdx`.
    Single,
}

/// All that an [`Estimate`](super::Estimate) needs to know of a launch.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The card that it is for.
    pub card: &'static Card,
    /// How many launches like it there were.
    pub launches: u64,
    pub(super) is_replayed: bool,
    pub(super) grid: GridKind,
    pub(super) blocks: f64,
    /// The warps of a block, and the blocks of an SM.
    pub(super) warps: f64,
    pub(super) resident: f64,
    /// Outside the kernel's loops, in a loop over the pieces that a block strides over, and in other loops.
    ///
    /// Its `Latency` is a mean block's time. Its `Dram` leaves out the first touch of each byte, and its `Atomics` all but
    /// the busiest unit.
    pub(super) demand: [Demand; 3],
    /// The slowest block's time over the mean.
    pub(super) imbalance: f64,
    /// The bytes that it reads and writes at all.
    pub(super) touched: [f64; 2],
    /// The bytes that it fetches from random places, and the size of the array that those lie in.
    pub(super) random: [f64; 2],
    /// Whether its atomics go all over an array, which would grow with the problem, and not to a few totals.
    pub(super) spreads_atomics: bool,
}

/// What a worker learns of its blocks.
#[derive(Default)]
pub(crate) struct Survey {
    /// Read, and written.
    pub touched: [Touched; 2],
    /// Over the blocks, the sum and the most of the instructions of a block's longest warp.
    lengths: [u64; 2],
    /// By block, so that sums come out the same whichever host thread ran which.
    traces: BTreeMap<u64, Box<Trace>>,
}

impl Survey {
    /// A sixteenth of the blocks, evenly spread, within limits.
    pub fn samples(block: u64, blocks: u64) -> bool {
        // An odd step does not keep to one column of a grid.
        let step = (blocks / (blocks / 16).clamp(2, 48)).saturating_sub(1) | 1;
        block % step == step / 2
    }

    pub fn keep(&mut self, block: u64, mut trace: Box<Trace>) {
        trace.caches.forget_lines();
        self.traces.insert(block, trace);
    }

    pub fn block_ended(&mut self, longest_warp: u64) {
        self.lengths = [self.lengths[0] + longest_warp, self.lengths[1].max(longest_warp)];
    }

    pub fn absorb(&mut self, other: Self) {
        self.touched.iter_mut().zip(&other.touched).for_each(|(mine, theirs)| mine.absorb(theirs));
        self.lengths = [self.lengths[0] + other.lengths[0], self.lengths[1].max(other.lengths[1])];
        self.traces.extend(other.traces);
    }

    /// The launch's profile, and each instruction's part in it. `counts` has how often each one ran, and what it moved.
    pub fn profile(
        self,
        program: &Program,
        timing: Timing,
        [blocks, warps]: [u64; 2],
        counts: &[(Pc, u64, Counters)],
    ) -> (Profile, Vec<Demand>) {
        let Timing { card, resident, is_replayed } = timing;
        let mut sites = ByAddress::<Sampled>::default();
        for (&pc, site) in self.traces.values().flat_map(|trace| &trace.sites) {
            let total = sites.entry(pc).or_default();
            total.served.add(&site.served);
            total.waits += site.waits;
        }
        let sampled = |pc: Pc| sites.get(&pc.into()).copied().unwrap_or_default();
        let pipes = Pipes::of(card);
        let mut demands = Vec::from_iter(
            counts
                .iter()
                .map(|&(pc, runs, counters)| demand_of(program, (pc, runs, counters), sampled(pc), &pipes, card)),
        );
        let total = |demands: &[Demand], bound: Bound| demands.iter().map(|demand| demand[bound as usize]).sum::<f64>();
        let rescale = |demands: &mut [Demand], bound: Bound, to: f64| {
            let factor = to / total(demands, bound).max(f64::MIN_POSITIVE);
            demands.iter_mut().for_each(|demand| demand[bound as usize] *= factor.min(f64::MAX));
        };

        // Bytes that are new to a block may be old to L2, and then come sooner than the trace took them to.
        let touched = self.touched.each_ref().map(Touched::bytes);
        let first_touches = (touched[0] + touched[1]) / dram_bytes_in_a_nanosecond(card);
        let from_dram = (first_touches / total(&demands, Bound::Dram)).min(1.0).sqrt();
        let waited = total(&demands, Bound::Latency);
        for (demand, &(pc, ..)) in demands.iter_mut().zip(counts) {
            let far = sampled(pc).served.far / sampled(pc).served.requests.max(1.0);
            demand[Bound::Latency as usize] *= 1.0 - far * (1.0 - from_dram) * (1.0 - L2_LATENCY / DRAM_LATENCY);
        }
        let [cycles, instructions] =
            [0, 1].map(|part| self.traces.values().map(|trace| trace.length()[part]).sum::<f64>());
        let pace = cycles / instructions.max(1.0) * total(&demands, Bound::Latency) / waited.max(1.0);
        let mean_length = self.lengths[0] as f64 / blocks as f64;
        rescale(&mut demands, Bound::Latency, pace * mean_length / cycles_in_a_nanosecond(card));
        rescale(&mut demands, Bound::Atomics, self.busiest_unit(blocks) / cycles_in_a_nanosecond(card));

        let mut profile = Profile {
            card,
            launches: 1,
            is_replayed,
            grid: grid_kind(program, counts, blocks),
            blocks: blocks as f64,
            warps: warps as f64,
            resident: resident.max(1).into(),
            demand: Default::default(),
            imbalance: (self.lengths[1] as f64 / mean_length).max(1.0),
            touched,
            random: [0.0; 2],
            spreads_atomics: self.traces.values().any(|trace| trace.caches.units.len() > FEW_ATOMIC_UNITS),
        };
        // Part of a sector is written by reading all of it first.
        let stored = counts.iter().map(|(.., counters)| 32 * counters.global_store.ideal).sum::<u64>() as f64;
        if stored < 0.6 * touched[1] {
            // Atomics store nothing, and have been counted as writes alone.
            profile.touched[0] += touched[1];
        }
        let loops = loops_of(program, counts);
        let depth = |pc: Pc| loops.iter().filter(|range| range.contains(&pc)).count();
        let has_pieces = profile.grid == GridKind::Strides && loops.iter().any(|range| depth(*range.start()) > 1);
        for (mut demand, &(pc, runs, _)) in demands.iter().copied().zip(counts) {
            let served = sampled(pc).served;
            let of_all = runs as f64 / served.requests.max(1.0);
            profile.random = [0, 1].map(|part| profile.random[part] + served.random[part] * of_all);
            demand[Bound::Dram as usize] = served.lost_bytes * of_all / dram_bytes_in_a_nanosecond(card);
            let part = if has_pieces { depth(pc).min(2) } else { 2 * depth(pc).min(1) };
            profile.demand[part].iter_mut().zip(demand).for_each(|(sum, own)| *sum += own);
        }
        profile.random[1] /= profile.random[0].max(1.0);
        (profile, demands)
    }

    /// The cycles of the busiest atomic unit. One that every sampled block uses is taken to serve all the others too.
    fn busiest_unit(&self, blocks: u64) -> f64 {
        let mut units = ByAddress::<(f64, usize)>::default();
        for (&unit, cycles) in self.traces.values().flat_map(|trace| &trace.caches.units) {
            let (total, users) = units.entry(unit).or_default();
            (*total, *users) = (*total + cycles, *users + 1);
        }
        let sampled = self.traces.len();
        let of_all = units.values().filter(|(_, users)| *users == sampled);
        of_all.fold(0.0, |most, (cycles, _)| cycles.max(most)) * blocks as f64 / sampled.max(1) as f64
    }
}

/// One instruction's part. `Latency` and `Atomics` are only in proportion yet.
fn demand_of(
    program: &Program,
    (pc, runs, counters): (Pc, u64, Counters),
    Sampled { served, waits }: Sampled,
    pipes: &Pipes,
    card: &Card,
) -> Demand {
    let (op, runs) = (&program.code[pc as usize].op, runs as f64);
    let mut cycles = program.origins[pc as usize].price.cycles(op, pipes).map(|each| each * runs);
    let Counters {
        global_load,
        global_store,
        global_atomic,
        shared_load,
        shared_store,
        shared_atomic,
        constant_load,
        ..
    } = counters;
    let requests = (global_load.requests + global_store.requests + global_atomic.requests) as f64;
    let sectors = (global_load.transactions + global_store.transactions + global_atomic.transactions) as f64;
    // What the sample took for each request, or else a guess from the counts alone.
    let like_sample = |sampled: f64, requests: f64, guess: f64| {
        if served.requests > 0.0 { sampled / served.requests * requests } else { guess }
    };

    let is_bulk = matches!(op, Op::Hopper(_));
    cycles[Bound::L2 as usize] = like_sample(served.l2, requests, L2_SECTOR_READ * sectors);
    cycles[Bound::L1 as usize] = match op {
        Op::Load(access) | Op::Store(access) if access.space == Space::Local => {
            runs * f64::from(access.bytes.div_ceil(4))
        }
        _ => like_sample(served.l1, requests, if is_bulk { 0.0 } else { requests }),
    };
    cycles[Bound::Shared as usize] = match op {
        Op::Collective(Collective::Shuffle(_)) => runs,
        Op::Atomic(..) => like_sample(served.l1, shared_atomic.requests as f64, shared_atomic.transactions as f64),
        Op::Load(access) if shared_load.requests > 0 && is_loaded_already(program, pc, access) => {
            cycles[Bound::Issue as usize] = 0.0;
            0.0
        }
        Op::Load(access) if shared_load.requests > 0 && is_one_of_four(program, pc, access) => {
            like_sample(served.l1, shared_load.requests as f64, shared_load.transactions as f64)
        }
        _ => (shared_load.transactions + shared_store.transactions) as f64,
    };
    cycles[Bound::Constant as usize] = CONSTANT_CYCLES * (constant_load.transactions - constant_load.requests) as f64;

    let mut demand = cycles.map(|cycles| cycles / f64::from(card.multiprocessors) / cycles_in_a_nanosecond(card));
    demand[Bound::Dram as usize] =
        like_sample(served.new_bytes + served.lost_bytes, requests, 32.0 * sectors) / dram_bytes_in_a_nanosecond(card);
    (demand[Bound::Latency as usize], demand[Bound::Atomics as usize]) = (waits, served.atomics);
    demand
}

/// Whether the code around loads the three neighbouring words too, in which case ptxas makes one load of them.
fn is_one_of_four(program: &Program, pc: Pc, access: &Access) -> bool {
    let near = &program.code[(pc as usize).saturating_sub(REACH)..program.code.len().min(pc as usize + REACH)];
    let base = program.code[pc as usize].inputs().first();
    let loads = |offset: i64| {
        near.iter()
            .any(|other| matches!(&other.op, Op::Load(it) if it.offset == offset && other.inputs().first() == base))
    };
    access.bytes == 4 && (0..4).all(|word| loads((access.offset & !15) + 4 * word))
}

/// Whether the same load comes earlier, with nothing between that could change it, in which case ptxas drops this one.
fn is_loaded_already(program: &Program, pc: Pc, access: &Access) -> bool {
    let base = program.code[pc as usize].inputs().first();
    let mut before = program.code[..pc as usize].iter().rev().take(REACH).take_while(|other| {
        matches!(other.op, Op::Load(_) | Op::Compute(..)) && base.is_none_or(|base| !other.outputs().contains(base))
    });
    let is_same = |it: &Access| (it.offset, it.bytes) == (access.offset, access.bytes) && it.strong.is_none();
    before.any(|other| matches!(&other.op, Op::Load(it) if is_same(it) && other.guard.is_none() && other.inputs().first() == base))
}

fn loops_of(program: &Program, counts: &[(Pc, u64, Counters)]) -> Vec<std::ops::RangeInclusive<Pc>> {
    let back_edge = |&(pc, ..): &(Pc, u64, Counters)| match program.code[pc as usize].op {
        Op::Branch(target) if target <= pc => Some((target, pc)),
        _ => None,
    };
    // A loop may have several ways back to its start.
    let ends: BTreeMap<Pc, Pc> = counts.iter().filter_map(back_edge).collect();
    ends.into_iter().map(|(start, end)| start..=end).collect()
}

fn grid_kind(program: &Program, counts: &[(Pc, u64, Counters)], blocks: u64) -> GridKind {
    let ran = program.functions.iter().filter(|function| counts.iter().any(|(pc, ..)| function.code.contains(pc)));
    let presets = Vec::from_iter(ran.flat_map(|function| &function.presets).map(|(_, preset)| *preset));
    let reads = |is_it: fn(Special) -> bool| {
        presets.iter().any(|preset| matches!(*preset, Preset::Special(special) if is_it(special)))
    };
    if blocks == 1 && !reads(|special| matches!(special, Special::BlockIndex(_))) {
        GridKind::Single
    } else if reads(|special| special == Special::GridSize(0)) && !loops_of(program, counts).is_empty() {
        GridKind::Strides
    } else {
        GridKind::Grows
    }
}
