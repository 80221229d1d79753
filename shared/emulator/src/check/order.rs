//! Which earlier accesses a thread is ordered after.
//!
//! A block has one logical time, which moves on whenever its threads synchronise. An access is stamped with it. Barriers
//! and `__syncwarp` are then a comparison of times; only fences, flags and partial barriers need vector clocks.

use std::collections::HashMap;

use super::clock::Clock;
use super::shadow::{Kind, Record};
use crate::lanes::{Lanes, Mask, each_lane, has_lane, lanes_of};
use crate::program::Scope;

/// The clock key of one warp of a block, or of one of the rows below.
fn key(block: u32, row: usize) -> u64 {
    u64::from(block) * 131 + row as u64
}

/// All the block's threads; its warpgroups' products; each warp's bulk stores; the copies of each 32 of its mbarriers; and
/// each warp's reads alone.
const WHOLE_BLOCK: usize = 32;
const PRODUCTS: usize = 33;
const BULK_STORES: usize = 34;
const COPIES: usize = 66;
const READS: usize = 98;

impl Record {
    /// The key and the lane of an asynchronous access.
    fn actor(self) -> (u64, usize) {
        let (row, number) = match self.kind() {
            Kind::Multiplied => (PRODUCTS, self.thread() / 128),
            Kind::CopiedOut => (BULK_STORES, self.thread()),
            _ => (COPIES, self.thread()),
        };
        (key(self.block(), row + number / 32), number % 32)
    }

    /// Knows that the asynchronous accesses like this one, with earlier times, are done.
    pub fn all_before(self) -> Clock {
        let (key, own) = self.actor();
        Clock::single(key, each_lane(|lane| if lane == own { self.time() } else { 0 }))
    }
}

impl Clock {
    pub fn includes(&self, earlier: Record) -> bool {
        if earlier.kind().is_asynchronous() {
            let (key, lane) = earlier.actor();
            return earlier.kind() != Kind::Pending && earlier.time() < self.time(key, lane);
        }
        let time = |warp| self.time(key(earlier.block(), warp), earlier.thread() % 32);
        let rows = [WHOLE_BLOCK, earlier.thread() / 32, READS + earlier.thread() / 32];
        !self.is_empty()
            && rows[..if earlier.kind().writes() { 2 } else { 3 }].iter().any(|&row| earlier.time() < time(row))
    }
}

/// What fences have made ready to hand on: to the same block, and to every block.
#[derive(Clone, Default)]
pub(crate) struct Fenced {
    block: Clock,
    device: Clock,
}

impl Fenced {
    fn learn(&mut self, other: &Self) {
        self.block.learn(&other.block);
        self.device.learn(&other.device);
    }
}

pub(crate) struct BlockOrder {
    block: u32,
    pub now: u32,
    /// All that the block did before this time is behind a barrier.
    pub barrier: u32,
    known: Clock,
    /// What flags had offered to warps that then went to a barrier, and not to a fence, as in NVIDIA's own samples.
    trusted: Clock,
    fenced: Fenced,
}

impl BlockOrder {
    pub fn new(block: u64) -> Self {
        Self {
            block: Record::block_number(block),
            now: 1,
            barrier: 1,
            known: Clock::default(),
            trusted: Clock::default(),
            fenced: Fenced::default(),
        }
    }

    pub fn block(&self) -> u32 {
        self.block
    }

    pub fn trusts_any(&self) -> bool {
        !self.trusted.is_empty()
    }

    fn tick(&mut self) -> u32 {
        self.now = (self.now + 1).min(Record::END_OF_TIME);
        self.now
    }

    /// Every thread has met at a barrier.
    pub fn pass_barrier(&mut self, met: &Meeting) {
        self.barrier = self.tick();
        self.known.learn(&met.known);
        self.trusted.learn(&met.offered);
        self.fenced.learn(&met.fenced);
    }
}

/// What the warps that have arrived at a barrier bring to it.
#[derive(Clone, Default)]
pub(crate) struct Meeting {
    known: Clock,
    offered: Clock,
    fenced: Fenced,
}

/// For each lane of a warp, the time up to which it is ordered after each other lane.
#[derive(Default)]
struct LaneOrder {
    all: u32,
    /// Only needed once part of a warp has synchronised alone.
    pairs: Option<Box<Lanes<Lanes<u32>>>>,
}

impl LaneOrder {
    #[inline(always)]
    fn time(&self, lane: usize, other: usize) -> u32 {
        self.pairs.as_ref().map_or(self.all, |pairs| pairs[lane][other])
    }

    /// What `lanes` are ordered after between them, if they have just met at `now`.
    fn pooled(&self, lanes: Mask, now: u32) -> Lanes<u32> {
        let mut times = each_lane(|lane| if has_lane(lanes, lane) { now } else { self.all });
        for row in self.pairs.iter().flat_map(|pairs| lanes_of(lanes).map(|lane| &pairs[lane])) {
            times = each_lane(|lane| times[lane].max(row[lane]));
        }
        times
    }

    fn meet(&mut self, lanes: Mask, live: Mask, now: u32) {
        if lanes == live {
            *self = Self { all: now, pairs: None };
            return;
        }
        let pooled = self.pooled(lanes, now);
        let pairs = self.pairs.get_or_insert_with(|| Box::new([[self.all; 32]; 32]));
        lanes_of(lanes).for_each(|lane| pairs[lane] = pooled);
    }
}

/// What one lane learns through a flag or a fence is credited to its whole warp, which errs towards silence.
#[derive(Default)]
pub(crate) struct WarpOrder {
    synced: LaneOrder,
    /// A shuffle or a vote is no memory barrier, but the loads before it are done; so it orders reads alone.
    met: LaneOrder,
    known: Clock,
    fenced: Fenced,
    /// What flags have offered, and the next fence or barrier takes: from this block, and from any.
    offered: Fenced,
}

impl WarpOrder {
    /// Whether `earlier` happened before what `thread` does now.
    #[inline(always)]
    pub fn follows(&self, block: &BlockOrder, thread: usize, earlier: Record) -> bool {
        self.surely_follows(block, thread, earlier) || (block.trusts_any() && block.trusted.includes(earlier))
    }

    /// Whether it follows `earlier` only because a barrier stands in for a fence.
    pub fn follows_on_trust(&self, block: &BlockOrder, thread: usize, earlier: Record) -> bool {
        !self.surely_follows(block, thread, earlier) && block.trusted.includes(earlier)
    }

    #[inline(always)]
    fn surely_follows(&self, block: &BlockOrder, thread: usize, earlier: Record) -> bool {
        let (other, time) = (earlier.thread(), earlier.time());
        if earlier.block() == block.block && !earlier.kind().is_asynchronous() {
            if time < block.barrier || other == thread {
                return true;
            }
            let lanes = if earlier.kind().writes() { &self.synced } else { &self.met };
            if other / 32 == thread / 32 && time < lanes.time(thread % 32, other % 32) {
                return true;
            }
        }
        [&self.known, &block.known].into_iter().any(|clock| !clock.is_empty() && clock.includes(earlier))
    }

    /// Whether a fence now would order the warp after `earlier`.
    pub fn was_offered(&self, earlier: Record) -> bool {
        self.offered.block.includes(earlier) || self.offered.device.includes(earlier)
    }

    pub fn take_offered(&mut self, scope: Scope) {
        self.known.learn(&std::mem::take(&mut self.offered.block));
        if scope == Scope::Device {
            self.known.learn(&std::mem::take(&mut self.offered.device));
        }
    }

    /// `lanes`, out of the `live` ones, have waited for each other; `orders_memory` if that was a `__syncwarp`.
    pub fn meet(&mut self, block: &mut BlockOrder, lanes: Mask, live: Mask, orders_memory: bool) {
        let now = block.tick();
        self.met.meet(lanes, live, now);
        if orders_memory {
            self.synced.meet(lanes, live, now);
        }
    }

    /// All that `lanes` have done, or are ordered after.
    pub fn snapshot(&self, block: &mut BlockOrder, warp: usize, lanes: Mask) -> Clock {
        let mut clock = Clock::single(key(block.block, warp), self.synced.pooled(lanes, block.tick()));
        clock.learn(&Clock::single(key(block.block, WHOLE_BLOCK), [block.barrier; 32]));
        clock.learn(&self.known);
        clock.learn(&block.known);
        clock.learn(&block.trusted);
        clock
    }

    /// What `lanes` hand on through an mbarrier: that, and the reads of the lanes that they have met in a shuffle.
    pub fn released(&self, block: &mut BlockOrder, warp: usize, lanes: Mask) -> Clock {
        let mut clock = self.snapshot(block, warp, lanes);
        clock.learn(&Clock::single(key(block.block, READS + warp), self.met.pooled(lanes, block.now)));
        clock
    }

    pub fn fence(&mut self, block: &mut BlockOrder, warp: usize, lanes: Mask, scope: Scope) {
        self.take_offered(scope);
        let snapshot = self.snapshot(block, warp, lanes);
        self.fenced.block.learn(&snapshot);
        if scope == Scope::Device {
            self.fenced.device.learn(&snapshot);
            self.known.learn(&block.trusted);
        }
    }

    /// What a flag that `lanes` write hands on. Another lane's fence counts only if they have since waited for that lane.
    pub fn handed_on(&self, block: &BlockOrder, warp: usize, lanes: Mask) -> Option<Fenced> {
        if self.fenced.block.is_empty() && block.fenced.block.is_empty() {
            return None;
        }
        let (own, met) = (key(block.block, warp), self.met.pooled(lanes, u32::MAX));
        let limits = each_lane(|lane| met[lane].max(block.barrier).max(self.known.time(own, lane)));
        let [in_block, device] = [&self.fenced.block, &self.fenced.device].map(|clock| clock.capped(own, &limits));
        let mut fenced = Fenced { block: in_block, device };
        fenced.learn(&block.fenced);
        Some(fenced)
    }

    pub fn acquire(&mut self, clock: &Clock) {
        self.known.learn(clock);
    }

    /// The warp arrives at a barrier; `own` is its snapshot, which a barrier of the whole block can do without.
    pub fn arrive(&mut self, meeting: &mut Meeting, own: Option<Clock>) {
        meeting.offered.learn(&std::mem::take(&mut self.offered.device));
        meeting.known.learn(own.as_ref().unwrap_or(&self.known));
        meeting.fenced.learn(&self.fenced);
    }

    pub fn leave(&mut self, meeting: &Meeting) {
        self.known.learn(&meeting.known);
        self.known.learn(&meeting.offered);
        self.fenced.learn(&meeting.fenced);
    }
}

/// What has been handed on through each address: a flag, a counter or a lock.
#[derive(Default)]
pub(crate) struct Flags(HashMap<u64, (u32, Fenced)>);

impl Flags {
    /// Volatile or atomic writes hand on all that was fenced before them.
    pub fn release(&mut self, addresses: impl Iterator<Item = u64>, block: &BlockOrder, fenced: &Fenced) {
        for address in addresses {
            let (from, flag) = self.0.entry(address / 4).or_default();
            if std::mem::replace(from, block.block) != block.block {
                flag.block = Clock::default();
            }
            flag.learn(fenced);
        }
    }

    /// Volatile or atomic reads are offered what was handed on.
    pub fn acquire(&self, addresses: impl Iterator<Item = u64>, block: &BlockOrder, warp: &mut WarpOrder) {
        if self.0.is_empty() {
            return;
        }
        for (from, flag) in addresses.filter_map(|address| self.0.get(&(address / 4))) {
            warp.offered.device.learn(&flag.device);
            if *from == block.block {
                warp.offered.block.learn(&flag.block);
            }
        }
    }
}
