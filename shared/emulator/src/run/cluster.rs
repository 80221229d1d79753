//! The blocks that run together and can reach each other's shared memory. Before Hopper, each block is a cluster of its own.

use std::ops::Range;

use super::block::{Block, BlockState};
use super::grid::Grid;
use super::interpreter::{Held, Interpreter};
use super::report::{self, Clash};
use super::warp::Legacy;
use super::worker::Worker;
use super::{Fallible, hints};
use crate::check::clock::Clock;
use crate::check::order::Flags;
use crate::check::shadow::{Kind, Record};
use crate::isa::Hopper;
use crate::lanes::{Mask, lanes_of, mask_where};
use crate::memory::address::rank_of;
use crate::program::Instruction;
use crate::{FindingKind, Use};

/// How long a cluster that looks at other blocks' flags runs before they get a turn, in warp instructions.
const SLICE: u64 = 1 << 20;
/// After so many rounds in which threads only test mbarriers that nothing changes, they are deadlocked.
const MAX_IDLE_ROUNDS: u32 = 10_000;

/// By rank. The block that is running has been taken out.
pub(super) type Peers = [Option<Box<Block>>];

pub(super) struct Cluster {
    /// The index of its last block.
    pub last: u64,
    blocks: Box<Peers>,
    pub state: ClusterState,
}

#[derive(Default)]
pub(super) struct ClusterState {
    /// Whether it has read a flag in global memory in this turn.
    pub polls_global: bool,
    /// Set while it lets other blocks go first, to the turns that it has yet to miss.
    pub hesitating: Option<u32>,
    /// Counts what a waiting warp may be waiting for.
    pub events: u64,
    idle_rounds: u32,
    barrier: ClusterBarrier,
    /// Flags in shared memory.
    pub flags: Flags,
    /// The writes that a proxy fence has followed.
    pub proxied: Clock,
    /// The initialisations of mbarriers that other blocks may rely on: a fence, or an arrival that releases, has followed.
    pub published: Clock,
}

#[derive(Default)]
struct ClusterBarrier {
    /// The threads that have not exited, and those of them that have arrived in this phase.
    live: u32,
    arrivals: u32,
    phase: u32,
    arrived: Clock,
    completed: Clock,
}

impl ClusterState {
    fn open_barrier_if_complete(&mut self) {
        let barrier = &mut self.barrier;
        if barrier.arrivals > 0 && barrier.arrivals >= barrier.live {
            (barrier.arrivals, barrier.phase, barrier.completed) = (0, barrier.phase + 1, barrier.arrived.clone());
            self.events += 1;
        }
    }
}

impl Cluster {
    pub fn new(grid: &Grid, first: u64, legacies: &mut [Legacy; 32]) -> Self {
        let blocks = (first..first + grid.cluster_size).map(|index| Some(Box::new(Block::new(grid, index, legacies))));
        let barrier =
            ClusterBarrier { live: grid.cluster_size as u32 * grid.threads as u32, ..ClusterBarrier::default() };
        Self {
            last: first + grid.cluster_size - 1,
            blocks: blocks.collect(),
            state: ClusterState { barrier, ..ClusterState::default() },
        }
    }

    /// Runs until the cluster has ended, which gives true, or waits for another.
    pub fn turn(&mut self, grid: &Grid, worker: &mut Worker) -> Fallible<bool> {
        let (state, mut executed) = (&mut self.state, 0);
        state.polls_global = false;
        state.hesitating = state.hesitating.and_then(|turns| turns.checked_sub(1));
        while !grid.is_called_off(self.last) {
            if state.hesitating.is_some() {
                return Ok(false);
            }
            let (mut works, mut spins, mut awaits, mut is_live, events) = (false, false, false, false, state.events);
            for rank in 0..self.blocks.len() {
                let Some(mut block) = self.blocks[rank].take_if(|block| !block.warps.is_empty()) else { continue };
                let before = block.state.executed;
                let [worked, spun] = block.round(grid, worker, state, &mut self.blocks)?;
                (works, spins, executed) = (works || worked, spins || spun, executed + block.state.executed - before);
                awaits |= block.warps.iter().any(|warp| warp.awaited.is_some());
                is_live |= !block.warps.is_empty();
                if block.warps.is_empty() {
                    report::check_visitors(grid, &block.state, &mut worker.harvest.findings);
                }
                self.blocks[rank] = Some(block);
            }
            if !is_live {
                break;
            }
            let is_idle = !works && state.events == events;
            state.idle_rounds = if is_idle && awaits && !state.polls_global { state.idle_rounds + 1 } else { 0 };
            if (is_idle && !spins) || state.idle_rounds > MAX_IDLE_ROUNDS {
                return Err(report::deadlock(grid, &self.blocks));
            }
            if state.polls_global && (!works || executed > SLICE) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Interpreter<'_> {
    pub(super) fn hopper(&mut self, op: &Hopper, instruction: &Instruction, mask: Mask) -> Fallible<Held> {
        let needs_whole_warp = matches!(op, Hopper::Product(_) | Hopper::CommitProducts | Hopper::WaitProducts(_));
        let mut blocked = if needs_whole_warp && mask != self.warp.live { mask } else { 0 };
        match op {
            _ if blocked != 0 => {}
            Hopper::ClusterArrive { is_relaxed } => {
                if !is_relaxed {
                    self.publish_barriers(mask);
                }
                self.arrive_at_cluster(mask)?
            }
            Hopper::InitFence => self.publish_barriers(mask),
            Hopper::ClusterWait => blocked = self.wait_for_cluster(mask),
            Hopper::ProxyFence if self.checks() => {
                self.cluster.proxied.learn(&self.warp.order.snapshot(&mut self.block.order, self.warp.index, mask))
            }
            Hopper::ProxyFence => {}
            Hopper::Bulk(bulk) => self.bulk_copy(bulk, instruction.inputs(), mask)?,
            Hopper::CommitBulk => self.commit_bulk(mask),
            Hopper::WaitBulk(pending) => self.wait_for_bulk(mask, *pending),
            Hopper::StoreAsync(access, update) => {
                self.store_async(access, update.as_deref(), instruction.inputs(), mask)?
            }
            Hopper::Product(product) => self.start_product(product, instruction)?,
            Hopper::CommitProducts => self.commit_products(),
            Hopper::WaitProducts(pending) => blocked = if self.wait_for_products(*pending) { 0 } else { mask },
            Hopper::SetRegisters(count) => self.set_registers(*count, mask)?,
            Hopper::WaitForLastLaunch => self.warp.order.acquire(&last_launch(1).all_before()),
        }
        if blocked != 0 {
            self.warp.asleep_since = Some(self.cluster.events);
        }
        Ok(Held { moved: 0, blocked })
    }

    pub(super) fn publish_barriers(&mut self, mask: Mask) {
        if self.checks() && self.grid.cluster_size > 1 {
            self.cluster.published.learn(&self.warp.order.snapshot(&mut self.block.order, self.warp.index, mask));
        }
    }

    fn arrive_at_cluster(&mut self, mask: Mask) -> Fallible {
        let again = mask & self.warp.cluster_arrivals.iter().fold(0, |all, lanes| all | lanes);
        if again != 0 {
            let message = "it arrives at the cluster's barrier a second time, with no wait between".into();
            return Err(self.fault(FindingKind::IllegalInstruction, again, message, "arrives"));
        }
        let barrier = &mut self.cluster.barrier;
        self.warp.cluster_arrivals[barrier.phase as usize % 2] |= mask;
        barrier.arrivals += mask.count_ones();
        if self.grid.settings.checks {
            barrier.arrived.learn(&self.warp.order.snapshot(&mut self.block.order, self.warp.index, mask));
        }
        self.cluster.open_barrier_if_complete();
        Ok(())
    }

    /// Returns the lanes that must go on waiting.
    fn wait_for_cluster(&mut self, mask: Mask) -> Mask {
        let barrier = &self.cluster.barrier;
        let of_last_phase = &mut self.warp.cluster_arrivals[(barrier.phase as usize + 1) % 2];
        let passing = mask & *of_last_phase;
        *of_last_phase &= !passing;
        if passing != 0 {
            self.warp.order.acquire(&barrier.completed);
        }
        mask & !passing
    }

    /// The cluster's barrier no longer waits for these lanes.
    pub(super) fn leave_cluster(&mut self, mask: Mask) {
        let barrier = &mut self.cluster.barrier;
        barrier.live -= mask.count_ones();
        barrier.arrivals -= (mask & self.warp.cluster_arrivals[barrier.phase as usize % 2]).count_ones();
        self.cluster.open_barrier_if_complete();
        if !self.checks() || !self.grid.settings.card.is_hopper() {
            return;
        }
        if self.grid.cluster_size > 1 {
            self.block.known_at_exit.learn(&self.warp.order.snapshot(&mut self.block.order, self.warp.index, mask));
        }
        let unfinished = |lane: usize| self.block.bulk_groups.get(&self.thread(lane))?.unfinished;
        if let Some((lane, (_, pc))) = lanes_of(mask)
            .filter(|_| !self.block.bulk_groups.is_empty())
            .find_map(|lane| Some((lane, unfinished(lane)?)))
        {
            self.warn_of_unfinished_copy(lane, pc);
        }
    }

    /// The rank of the block that a shared address lies in, if that is not this one.
    #[inline(always)]
    pub(super) fn peer_of(&self, address: u64) -> Option<usize> {
        let rank = rank_of(address);
        (self.grid.cluster_size > 1 && rank != self.block.rank).then_some(rank)
    }

    /// This block's state, or that of a peer whose memory has been reached.
    pub(super) fn state_of(&mut self, owner: Option<usize>) -> &mut BlockState {
        match owner.and_then(|rank| self.peers[rank].as_mut()) {
            Some(peer) => &mut peer.state,
            None => self.block,
        }
    }

    /// If `owner` is another block: it must be known to have started, and must not exit before it knows of this access.
    pub(super) fn note_visit(&mut self, owner: Option<usize>, record: Record, lane: usize, address: u64) {
        if owner.is_none() || !self.checks() {
            return;
        }
        let peer = self.state_of(owner);
        peer.visitors.insert((record.block(), record.thread(), record.kind().is_asynchronous()), record);
        let start = Record::new(
            Kind::Write,
            false,
            peer.order.block(),
            0,
            self.grid.program.functions[self.grid.kernel.function].code.start,
        );
        if !self.warp.order.follows(&self.block.order, self.thread(lane), start) {
            let clash = Clash { earlier: start, actions: ["may not have started", "reaches into it"], lane, address };
            self.report_hopper_race(
                clash,
                "a block's start before an access to its shared memory",
                hints::PEER_NOT_STARTED,
            );
        }
    }

    /// In a dependent launch, an access must not meet the last launch's until the thread has waited for that.
    pub(super) fn check_overlap(&mut self, bytes: Range<u64>, writes: bool, lane: usize) {
        let Some(last) = self.grid.attributes.overlaps else { return };
        if self.warp.order.follows(&self.block.order, self.thread(lane), last_launch(0)) {
            return;
        }
        for how in Use::ALL.into_iter().take(if writes { 4 } else { 2 }) {
            let spans = last.spans(how);
            if let Some(span) = spans
                .get(spans.partition_point(|span| span.bytes.end <= bytes.start))
                .filter(|span| span.bytes.start < bytes.end)
            {
                return self.report_early_access(last, (how, span), writes, lane, span.bytes.start.max(bytes.start));
            }
        }
    }

    fn set_registers(&mut self, count: u32, mask: Mask) -> Fallible {
        const FEWEST: u32 = 24;
        let (warp, counts) = (self.warp.index, &mut self.block.register_counts);
        counts.resize(self.grid.threads.div_ceil(32), FEWEST);
        counts[warp] = count;
        let total = 32 * counts.iter().sum::<u32>();
        let is_whole = mask_where(|lane| 32 * warp + lane < self.grid.threads / 128 * 128) != 0;
        if total <= super::grid::REGISTERS_PER_BLOCK && is_whole {
            return Ok(());
        }
        let message = match is_whole {
            true => format!(
                "the block's warps ask for at least {total} registers, and it has {}",
                super::grid::REGISTERS_PER_BLOCK
            ),
            false => "`setmaxnreg` needs a whole warpgroup of 128 threads".into(),
        };
        let finding = self.fault(FindingKind::Deadlock, mask, message, "waits for registers");
        Err(Box::new(crate::Finding { hint: hints::TOO_MANY_REGISTERS, ..*finding }))
    }
}

/// Stands for the launch before this one, in a block that no grid has.
fn last_launch(time: u32) -> Record {
    Record::new(Kind::CopiedOut, false, Record::block_number(u64::MAX), time, 0)
}
