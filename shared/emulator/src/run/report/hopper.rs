//! Puts into words what went wrong with clusters, mbarriers and asynchronous operations.

use std::collections::HashSet;

use super::{Findings, Object, verb};
use crate::check::shadow::{Kind, Record};
use crate::isa::Hopper;
use crate::lanes::first_lane;
use crate::memory::address::SHARED_OFFSET;
use crate::program::{Collective, Op, Pc};
use crate::run::block::{Block, BlockState};
use crate::run::cluster::Peers;
use crate::run::grid::Grid;
use crate::run::interpreter::Interpreter;
use crate::run::mbarrier::Awaited;
use crate::run::stretch::little_endian;
use crate::run::warp::PathState;
use crate::run::{Mbarrier, hints};
use crate::{Finding, FindingKind, Footprint, Site, Span, Use, demangle};

/// An earlier access, and one that `lane` makes now at `address`.
pub(in crate::run) struct Clash {
    pub earlier: Record,
    pub actions: [&'static str; 2],
    pub lane: usize,
    pub address: u64,
}

/// What a thread that keeps testing a barrier waits for.
fn awaits(grid: &Grid, block: &BlockState, Awaited { address, .. }: Awaited) -> (String, Mbarrier) {
    let offset = (address as u32 & SHARED_OFFSET) as usize;
    let barrier = Mbarrier::unpack(block.shared.data.bytes().get(offset..offset + 8).map_or(0, little_endian));
    let place = Object::in_shared(grid, address).map_or_else(String::new, |object| object.place(address));
    let phases = block.mbarriers.get(&offset).map_or(0, |handover| handover.phases);
    (format!("waits for the mbarrier at {place}; after {phases} whole phases, {barrier}"), barrier)
}

pub(in crate::run) fn deadlock(grid: &Grid, blocks: &Peers) -> Box<Finding> {
    let (mut places, mut sites, mut hint) = (HashSet::new(), Vec::new(), None);
    for (Block { state, .. }, warp) in
        blocks.iter().flatten().flat_map(|block| block.warps.iter().map(move |warp| (&**block, warp)))
    {
        if let Some(awaited) = warp.awaited.filter(|awaited| places.insert(awaited.pc)) {
            let (action, barrier) = awaits(grid, state, awaited);
            // A barrier whose bytes do not add up is the cause, and the others follow from it.
            let is_cause = barrier.pending == 0;
            hint = if is_cause { Some(hints::WRONG_BYTES) } else { hint.or(Some(hints::WRONG_PHASE)) };
            sites.insert(
                if is_cause { 0 } else { sites.len() },
                grid.site(state.index, 32 * warp.index + awaited.lane, awaited.pc, &action),
            );
        }
        for path in warp.paths.iter().filter(|path| path.state == PathState::Blocked && places.insert(path.pc)) {
            let action = match &grid.program.code[path.pc as usize].op {
                Op::Collective(Collective::Barrier(_)) => "waits at a barrier",
                Op::Collective(_) => "waits for the other lanes in its mask",
                Op::Hopper(op) if matches!(**op, Hopper::ClusterWait) => "waits at the cluster's barrier",
                Op::Hopper(_) => "waits for the rest of its warpgroup",
                _ => "waits for the rest of its warp",
            };
            sites.push(grid.site(state.index, 32 * warp.index + first_lane(path.lanes), path.pc, action));
        }
    }
    let message = format!(
        "every thread that is left in the {} waits for another",
        if blocks.len() > 1 { "cluster" } else { "block" }
    );
    let finding = grid.finding(FindingKind::Deadlock, message, sites);
    Box::new(Finding { hint: hint.unwrap_or(finding.hint), ..finding })
}

/// The block and the thread that made an access, or that started the copy.
fn author<'a>(record: Record, mut blocks: impl Iterator<Item = &'a BlockState>) -> (u64, usize) {
    let owner = blocks.find(|block| record.kind().reports_to_barrier() && block.order.block() == record.block());
    let handover = owner.and_then(|owner| owner.mbarriers.values().find(|handover| handover.number == record.thread()));
    handover.map_or((record.block().into(), record.thread()), |handover| handover.copier)
}

/// A block has ended. It must have waited for all that other blocks did in its memory.
pub(in crate::run) fn check_visitors(grid: &Grid, block: &BlockState, findings: &mut Findings) {
    let late = block.visitors.values().filter(|&&visit| !block.known_at_exit.includes(visit));
    if let Some(&visit) = late.min_by_key(|visit| (visit.pc(), visit.block(), visit.thread())) {
        let (visitor, thread) = author(visit, std::iter::once(block));
        let [x, y, z] = grid.block_coordinates(block.index);
        let message =
            format!("block ({x}, {y}, {z}) may exit while another block of its cluster still uses its shared memory");
        let finding =
            grid.finding(FindingKind::Race, message, vec![grid.site(visitor, thread, visit.pc(), verb(visit.kind()))]);
        findings.add(block.index, Finding { hint: hints::PEER_HAS_EXITED, ..finding });
    }
}

impl Interpreter<'_> {
    fn is_news(&mut self, kind: FindingKind, earlier: Pc) -> bool {
        self.worker.harvest.findings.seen.insert((kind, earlier, self.pc))
    }

    fn add_race(&mut self, message: String, sites: Vec<Site>, hint: &'static str) {
        let finding = Finding { hint, ..self.grid.finding(FindingKind::Race, message, sites) };
        self.worker.harvest.findings.add(self.block.index, finding);
    }

    fn sites_of(&self, &Clash { earlier, actions, lane, .. }: &Clash) -> Vec<Site> {
        let (block, thread) =
            author(earlier, self.peers.iter().flatten().map(|peer| &peer.state).chain([&*self.block]));
        vec![
            self.grid.site(block, thread, earlier.pc(), actions[0]),
            self.grid.site(self.block.index, self.thread(lane), self.pc, actions[1]),
        ]
    }

    #[cold]
    pub(in crate::run) fn report_hopper_race(&mut self, clash: Clash, between: &str, hint: &'static str) {
        if self.is_news(FindingKind::Race, clash.earlier.pc()) {
            self.add_race(
                format!("nothing orders {between} at {}", self.place_of(clash.address)),
                self.sites_of(&clash),
                hint,
            );
        }
    }

    /// A race in shared memory in which one side is asynchronous, or is another block.
    #[cold]
    pub(in crate::run) fn report_async_race(&mut self, earlier: Record, kind: Kind, lane: usize, address: u64) {
        let is_copy_in = |kind: Kind| matches!(kind, Kind::CopiedIn | Kind::ReducedIn);
        let (between, hint) = match earlier.kind() {
            first if is_copy_in(first) && !kind.writes() => {
                ("a stage's filling and its reading", hints::STAGE_NOT_FULL)
            }
            first if is_copy_in(first) => ("a stage's filling and another write", hints::STAGE_NOT_EMPTY),
            Kind::Multiplied => ("a `wgmma` that reads a stage and its refilling", hints::PRODUCT_STILL_READS),
            Kind::CopiedOut | Kind::CopiedAcross => {
                ("a bulk copy's reading and the reuse of its source", hints::STORE_STILL_READS)
            }
            Kind::Pending => ("an access and a pending cp.async", hints::PENDING_COPY),
            _ if is_copy_in(kind) => ("a stage's use and its refilling", hints::STAGE_NOT_EMPTY),
            _ if kind.is_asynchronous() => ("a write and an asynchronous read", hints::WRITERS_NOT_DONE),
            _ => ("two blocks of a cluster", hints::CLUSTER_RACE),
        };
        self.report_hopper_race(
            Clash { earlier, actions: [earlier.kind(), kind].map(verb), lane, address },
            between,
            hint,
        );
    }

    #[cold]
    pub(in crate::run) fn report_missing_proxy_fence(&mut self, write: Record, kind: Kind, lane: usize, address: u64) {
        if !self.is_news(FindingKind::MissingFence, write.pc()) {
            return;
        }
        let sites = self.sites_of(&Clash { earlier: write, actions: ["writes", verb(kind)], lane, address });
        let message =
            format!("no proxy fence lies between a write and an asynchronous read at {}", self.place_of(address));
        // Triton leaves it out after `cp.async`, which works on an H100.
        if matches!(self.grid.program.code[write.pc() as usize].op, Op::CopyAsync(_)) {
            let warning =
                Finding { hint: hints::PROXY_FENCE, ..self.grid.finding(FindingKind::MissingFence, message, sites) };
            return self.worker.harvest.warnings.add(self.block.index, warning);
        }
        self.add_race(message, sites, hints::PROXY_FENCE);
    }

    /// `lane` uses a register that the product at `pc` may not have written yet.
    #[cold]
    pub(in crate::run) fn report_early_sum(&mut self, pc: Pc, lane: usize) {
        if self.is_news(FindingKind::Race, pc) {
            let site = |pc, action| self.grid.site(self.block.index, self.thread(lane), pc, action);
            let sites = vec![site(pc, "starts the product"), site(self.pc, "uses one of its sums")];
            self.add_race(
                "an accumulator is used before its `wgmma` has been waited for".into(),
                sites,
                hints::SUMS_NOT_READY,
            );
        }
    }

    /// In a dependent launch, `lane` has not waited for the `last` one, and meets what that did.
    #[cold]
    pub(in crate::run) fn report_early_access(
        &mut self,
        last: &Footprint,
        (how, span): (Use, &Span),
        writes: bool,
        lane: usize,
        address: u64,
    ) {
        let (Some(kernel), Some(location)) = (last.kernel(), last.location(span)) else { return };
        if self.is_news(FindingKind::Race, self.pc) {
            let verb = |writes| if writes { "writes" } else { "reads" };
            let earlier =
                format!("`{}` {}", demangle(&kernel.info().name), verb(matches!(how, Use::Write | Use::Update)));
            let sites = vec![
                Site::of_launch(earlier, location),
                self.grid.site(self.block.index, self.thread(lane), self.pc, verb(writes)),
            ];
            let message =
                format!("nothing orders a dependent launch and the one before it at {}", self.place_of(address));
            self.add_race(message, sites, hints::LAST_LAUNCH);
        }
    }
}
