//! A block's sixteen barriers. As on a GPU they count whole warps: a warp arrives when all its live lanes have.

use super::Fallible;
use super::interpreter::Interpreter;
use super::warp::PathState;
use crate::FindingKind;
use crate::check::order::{BlockOrder, Meeting};
use crate::lanes::{first_lane, lanes_of, mask_where};
use crate::program::{BarrierOp, Scope};

#[derive(Default)]
struct Barrier {
    /// The warps that it waits for; `None` for all that have not exited.
    expected: Option<u32>,
    arrivals: u32,
    /// One bit for each warp that waits here.
    waiting: u32,
    /// The threads that arrived, and those of them whose predicate was true.
    votes: [u64; 2],
    meeting: Meeting,
}

/// What a warp finds when its barrier has opened.
#[derive(Clone)]
struct Opened {
    votes: [u64; 2],
    /// Empty if the whole block met, which the block's own order records.
    meeting: Meeting,
}

pub(super) struct Barriers {
    barriers: [Barrier; 16],
    warps: u32,
    live_warps: u32,
    /// For each warp: what it waits to do, and whether it may.
    waits: Vec<(BarrierOp, Option<Opened>)>,
}

impl Barriers {
    pub fn new(warps: usize) -> Self {
        let waits = vec![(BarrierOp::Sync, None); warps];
        Self { barriers: Default::default(), warps: warps as u32, live_warps: warps as u32, waits }
    }

    pub fn warp_exited(&mut self, order: &mut BlockOrder) {
        self.live_warps -= 1;
        for number in 0..self.barriers.len() {
            if self.barriers[number].arrivals != 0 {
                self.open_if_complete(number, order);
            }
        }
    }

    fn open_if_complete(&mut self, number: usize, order: &mut BlockOrder) {
        let barrier = &mut self.barriers[number];
        let all_wait =
            barrier.waiting.count_ones() == self.live_warps && barrier.expected.is_none_or(|n| n == self.warps);
        if !all_wait && barrier.arrivals < barrier.expected.unwrap_or(self.live_warps) {
            return;
        }
        let Barrier { waiting, votes, mut meeting, .. } = std::mem::take(barrier);
        if all_wait {
            order.pass_barrier(&std::mem::take(&mut meeting));
        }
        lanes_of(waiting).for_each(|warp| self.waits[warp].1 = Some(Opened { votes, meeting: meeting.clone() }));
    }
}

impl Interpreter<'_> {
    /// All the warp's live lanes have come to a barrier.
    pub(super) fn arrive_at_barrier(&mut self, op: BarrierOp) -> Fallible {
        let (live, warp) = (self.warp.live, self.warp.index);
        let [numbers, counts, predicates] = &self.warp.exchange.operands;
        let (number, threads) = (numbers[first_lane(live)] as usize, counts[first_lane(live)]);
        let is_split = live & mask_where(|lane| numbers[lane] as u32 != number as u32) != 0;
        if number >= 16 || threads % 32 != 0 || is_split || (op == BarrierOp::Arrive && threads == 0) {
            let message = format!(
                "barrier {number} for {threads} threads: a warp must name one barrier below 16, and a multiple of 32 threads"
            );
            return Err(self.fault(FindingKind::IllegalInstruction, live, message, "arrives"));
        }
        let agreeing = u64::from((live & mask_where(|lane| predicates[lane] & 1 != 0)).count_ones());
        let exchange = &self.warp.exchange;
        let elsewhere = || live & mask_where(|lane| exchange.places[lane] != exchange.places[first_lane(live)]);
        if self.checks() && exchange.aligned & live != 0 && elsewhere() != 0 {
            self.report_divergent_barrier([first_lane(live), first_lane(elsewhere())]);
        }
        self.warp.order.take_offered(Scope::Block);
        let own = (self.checks() && threads != 0).then(|| self.warp.order.snapshot(&mut self.block.order, warp, live));

        let barriers = &mut self.block.barriers;
        let barrier = &mut barriers.barriers[number];
        barrier.expected = (threads != 0).then_some((threads / 32) as u32);
        barrier.arrivals += 1;
        barrier.votes = [barrier.votes[0] + u64::from(live.count_ones()), barrier.votes[1] + agreeing];
        self.warp.order.arrive(&mut barrier.meeting, own);
        if op == BarrierOp::Arrive {
            self.warp.exchange.served |= live;
            self.warp.wake(PathState::Blocked);
        } else {
            barrier.waiting |= 1 << warp;
            barriers.waits[warp].0 = op;
            self.warp.exchange.parked = live;
        }
        // Even the last warp to arrive waits for its next turn, so that warps always leave a barrier in one order.
        barriers.open_if_complete(number, &mut self.block.order);
        Ok(())
    }

    /// Lets the warp go on if the barrier that it waits at has opened.
    pub(super) fn collect_barrier(&mut self) {
        let (op, opened) = &mut self.block.barriers.waits[self.warp.index];
        let Some(Opened { votes: [threads, agreeing], meeting }) = opened.take() else { return };
        let result = match op {
            BarrierOp::And => u64::from(agreeing == threads),
            BarrierOp::Or => u64::from(agreeing > 0),
            _ => agreeing,
        };
        let lane = first_lane(self.warp.exchange.parked);
        let is_for_all = self.warp.exchange.operands[1][lane] == 0;
        if self.checks() && is_for_all && threads < self.grid.threads as u64 {
            self.warn_of_skipped_barrier(lane, threads);
        }
        let exchange = &mut self.warp.exchange;
        (exchange.results, exchange.tainted_results) = ([(result, false); 32], 0);
        exchange.served |= std::mem::take(&mut exchange.parked);
        self.warp.order.leave(&meeting);
        self.warp.wake(PathState::Blocked);
    }
}
