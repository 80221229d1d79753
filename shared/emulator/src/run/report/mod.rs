//! Puts what went wrong into words.

mod hopper;

use std::collections::HashSet;

pub(super) use hopper::{Clash, check_visitors, deadlock};

use super::grid::{Grid, coordinates};
use super::hints::{self, Between};
use super::interpreter::Interpreter;
use crate::check::shadow::{Kind, Record};
use crate::check::taint::{Cause, Taint};
use crate::lanes::{Mask, Register, first_lane};
use crate::memory::{Region, Stray, address};
use crate::program::{Access, Op, Pc, Semantics, Space};
use crate::{Finding, FindingKind, MemoryKind, Site};

/// More than this many in one launch are rarely more than echoes of the first.
const MAX_FINDINGS: usize = 20;

/// Findings, each with its block, without repeats.
#[derive(Default)]
pub(super) struct Findings {
    list: Vec<(u64, Finding)>,
    /// The same without the races in which one side is a load.
    but_for_loads: Vec<(u64, Finding)>,
    /// The pairs of instructions that have been reported, which spares wording a finding again.
    seen: HashSet<(FindingKind, Pc, Pc)>,
}

fn add_if_new(list: &mut Vec<(u64, Finding)>, block: u64, finding: Finding) {
    let lines = |finding: &Finding| {
        let line = |Site { location, .. }: &Site| location.source.first().cloned().ok_or(location.ptx_line);
        let mut lines: Vec<_> = finding.sites.iter().map(line).collect();
        lines.sort();
        (finding.kind, lines)
    };
    let is_new = list.len() < MAX_FINDINGS && list.iter().all(|(_, known)| lines(known) != lines(&finding));
    if list.last().is_none_or(|(_, last)| !last.fatal) && (is_new || finding.fatal) {
        list.push((block, finding));
    }
}

impl Findings {
    pub fn add(&mut self, block: u64, finding: Finding) {
        add_if_new(&mut self.but_for_loads, block, finding.clone());
        add_if_new(&mut self.list, block, finding);
    }

    pub fn forgive_racing_loads(&mut self) {
        self.list.clone_from(&self.but_for_loads);
    }

    pub fn has_fatal(&self) -> bool {
        self.list.last().is_some_and(|(_, finding)| finding.fatal)
    }

    pub fn into_numbered(self) -> impl Iterator<Item = (u64, Finding)> {
        self.list.into_iter()
    }

    pub fn into_list(self) -> Vec<Finding> {
        self.into_numbered().map(|(_, finding)| finding).collect()
    }
}

impl Grid<'_> {
    fn site(&self, block: u64, thread: usize, pc: Pc, action: &str) -> Site {
        Site {
            action: action.into(),
            location: self.program.origins[pc as usize].location(),
            block: self.block_coordinates(block),
            thread: coordinates(thread as u64, self.launch.block),
            is_one_thread: true,
        }
    }

    fn finding(&self, kind: FindingKind, message: String, sites: Vec<Site>) -> Finding {
        use FindingKind::{DivergentBarrier, MissingFence, Race, SkippedBarrier, UnfinishedCopy, Uninitialized};
        let fatal =
            !matches!(kind, Race | Uninitialized | DivergentBarrier | SkippedBarrier | UnfinishedCopy | MissingFence);
        Finding { kind, fatal, kernel: self.kernel.info().name.clone(), message, sites, hint: hints::usual(kind) }
    }

    pub(super) fn endless_loop(&self, block: u64, thread: usize, pc: Pc, seems_at_work: bool) -> Box<Finding> {
        let doubt = if seems_at_work { ". It has no counter to judge by, so it may only be very long" } else { "" };
        let message = format!(
            "it came no nearer its end within its budget ({} warp instructions, or their share of time){doubt}",
            self.settings.budget
        );
        Box::new(self.finding(
            FindingKind::EndlessLoop,
            message,
            vec![self.site(block, thread, pc, "keeps going round")],
        ))
    }
}

/// A variable or an allocation, for a sentence.
struct Object {
    name: String,
    address: u64,
    bytes: usize,
}

/// Where `address` lies in `region`, in words.
pub(crate) fn place_in(region: &Region, address: u64) -> String {
    Object::of(region).place(address)
}

impl Object {
    fn of(region: &Region) -> Self {
        let memory = match region.allocation.kind {
            MemoryKind::Device => "global",
            MemoryKind::Managed => "managed",
            MemoryKind::Pinned => "pinned",
        };
        let name = region.variable.as_ref().map_or(format!("an allocation in {memory} memory"), |variable| {
            format!(
                "the {} variable `{}`",
                if variable.constant { "constant" } else { "global" },
                plain_name(&variable.name)
            )
        });
        Self { name, address: region.allocation.address, bytes: region.allocation.bytes }
    }

    fn in_shared(grid: &Grid, address: u64) -> Option<Self> {
        let (index, address) = grid.shared_variable(address)?;
        let variable = &grid.shared[index];
        let rank = (grid.cluster_size > 1).then(|| format!(" in the block of rank {}", address::rank_of(address)));
        Some(Self {
            name: format!("the shared array `{}`{}", plain_name(variable.name), rank.unwrap_or_default()),
            address,
            bytes: variable.bytes,
        })
    }

    fn place(&self, address: u64) -> String {
        format!("offset {} of {} ({} bytes)", address.wrapping_sub(self.address) as i64, self.name, self.bytes)
    }
}

/// `tile` for `_ZZ6kernelE4tile`: a mangled variable ends with its own name, after that name's length.
fn plain_name(name: &str) -> &str {
    let ends_here = |&start: &usize| name[..start].ends_with(&(name.len() - start).to_string());
    let start = (3..name.len()).filter(|_| name.starts_with("_Z")).find(ends_here);
    start.map_or(name, |start| &name[start..])
}

fn verb(kind: Kind) -> &'static str {
    match kind {
        Kind::Read | Kind::VolatileRead => "reads",
        Kind::StrongRead | Kind::Glance => "reads it as a flag",
        Kind::Write | Kind::VolatileWrite => "writes",
        Kind::StrongWrite => "writes atomically",
        Kind::BlindUpdate => "updates atomically",
        Kind::Pending => "has an asynchronous copy in flight",
        Kind::Multiplied => "starts a `wgmma` that reads it",
        Kind::CopiedOut | Kind::CopiedAcross => "starts a copy that reads it",
        Kind::CopiedIn => "starts a copy that writes it",
        Kind::ReducedIn => "starts a reduction that updates it",
    }
}

impl Interpreter<'_> {
    /// A finding about what the first of `lanes` does now.
    #[cold]
    pub(super) fn fault(&self, kind: FindingKind, lanes: Mask, message: String, action: &str) -> Box<Finding> {
        let site = self.grid.site(self.block.index, self.thread(first_lane(lanes)), self.pc, action);
        Box::new(self.grid.finding(kind, message, vec![site]))
    }

    /// What `address` was meant for.
    fn object_at(&self, address: u64) -> Result<Object, Stray> {
        match address::space_of(address) {
            Space::Shared => Object::in_shared(self.grid, address).ok_or(Stray::Wild),
            Space::Local => {
                let index = address::local_variable(address);
                let local = self.warp.locals.get(index).ok_or(Stray::Wild)?;
                let name = local
                    .name
                    .as_ref()
                    .map_or("the function's local memory".into(), |name| format!("the local variable `{name}`"));
                Ok(Object { name, address: address::local(index), bytes: local.bytes })
            }
            Space::Parameter => {
                let bytes = self.grid.launch.arguments.len();
                Ok(Object { name: "the kernel's arguments".into(), address: address::PARAMETER, bytes })
            }
            _ => match self.grid.memory.explain_stray(address) {
                Stray::Near(region) => Ok(Object::of(&region)),
                other => Err(other),
            },
        }
    }

    pub(super) fn place_of(&self, address: u64) -> String {
        self.object_at(address).map_or_else(|_| format!("{address:#x}"), |object| object.place(address))
    }

    #[cold]
    pub(super) fn access_fault(&self, access: &Access, address: u64, lane: usize, writes: bool) -> Box<Finding> {
        self.aligned_access_fault(access, access.bytes, address, lane, writes)
    }

    #[cold]
    pub(super) fn aligned_access_fault(
        &self,
        access: &Access,
        alignment: u32,
        address: u64,
        lane: usize,
        writes: bool,
    ) -> Box<Finding> {
        let (bytes, action) = (access.bytes, if writes { "writes" } else { "reads" });
        let what = format!("a {} of {bytes} bytes", if writes { "write" } else { "read" });
        let outside = |place: String, hint| (FindingKind::OutOfBounds, format!("{what} {place}"), hint);
        let usual = |kind, message| (kind, message, hints::usual(kind));
        let is_shared = address::space_of(address) == Space::Shared;
        let peer =
            self.peer_of(address).filter(|_| is_shared).map(|rank| self.peers.get(rank).and_then(Option::as_ref));
        let is_near =
            self.grid.shared_variable(address::in_block(address, 0)).is_some() && self.grid.settings.card.is_hopper();
        let (kind, message, hint) = match self.object_at(address) {
            Ok(object) if peer.flatten().is_some_and(|peer| peer.warps.is_empty()) => (
                FindingKind::UseAfterFree,
                format!("{what} at {}, which has exited", object.place(address)),
                hints::PEER_HAS_EXITED,
            ),
            found if is_shared && is_near && (found.is_err() || peer.is_some_and(|peer| peer.is_none())) => {
                let rank = address::rank_of(address);
                outside(
                    format!("in the block of rank {rank}, and the cluster has {}", self.grid.cluster_size),
                    hints::NO_SUCH_PEER,
                )
            }
            Err(Stray::Freed) => {
                usual(FindingKind::UseAfterFree, format!("{what} at {address:#x}, in memory that was freed"))
            }
            Err(Stray::Host) => outside(format!("at {address:#x}, which is host memory"), hints::HOST_POINTER),
            Err(_) if address < 4096 => outside("through a null pointer".into(), hints::NULL_POINTER),
            Err(_) => outside(format!("at {address:#x}, which is in no allocation or variable"), hints::WILD_POINTER),
            Ok(object) => {
                let (offset, place) = (address.wrapping_sub(object.address), object.place(address));
                let is_dynamic = is_shared
                    && self.grid.shared_variable(address).is_some_and(|(index, _)| index == address::DYNAMIC_SHARED);
                if offset < object.bytes as u64 && !address.is_multiple_of(alignment.into()) {
                    usual(FindingKind::Misaligned, format!("{what} at {place} is not aligned to {alignment}"))
                } else if offset.saturating_add(bytes.into()) <= object.bytes as u64 {
                    outside(format!("at {place}, a space that this instruction cannot reach"), hints::WRONG_SPACE)
                } else if is_dynamic && offset as i64 >= 0 {
                    outside(format!("at {place}"), hints::DYNAMIC_SHARED)
                } else if address::space_of(address) == Space::Local {
                    outside(format!("at {place}"), hints::LOCAL_ARRAY)
                } else {
                    outside(format!("at {place}"), hints::stray_index(offset as i64, bytes, object.bytes))
                }
            }
        };
        Box::new(Finding { hint, ..*self.fault(kind, 1 << lane, message, action) })
    }

    #[cold]
    pub(super) fn report_race(&mut self, earlier: Record, kind: Kind, lane: usize, address: u64) {
        if !self.worker.harvest.findings.seen.insert((FindingKind::Race, earlier.pc(), self.pc)) {
            return;
        }
        let (grid, block, thread) = (self.grid, self.block.index, self.thread(lane));
        let place = self.place_of(address);
        let sites = vec![
            grid.site(earlier.block().into(), earlier.thread(), earlier.pc(), verb(earlier.kind())),
            grid.site(
                block,
                thread,
                self.pc,
                if kind == Kind::Pending { "starts an asynchronous copy" } else { verb(kind) },
            ),
        ];
        let ops = [earlier.pc(), self.pc].map(|pc| &grid.program.code[pc as usize].op);
        let accesses = ops.map(|op| if let Op::Load(access) | Op::Store(access) = op { Some(access) } else { None });
        let race = hints::Race {
            between: match earlier.block() == self.block.order.block() {
                false => Between::Blocks,
                true if earlier.thread() / 32 == self.warp.index => Between::Lanes,
                true => Between::Warps,
            },
            is_pending_copy: earlier.kind() == Kind::Pending,
            lacks_only_a_fence: self.warp.order.was_offered(earlier),
            both_update: accesses.iter().all(|access| access.is_some_and(|access| access.is_update)),
            both_atomic: ops.iter().all(|op| matches!(op, Op::Atomic(..))),
            both_write: earlier.kind().writes() && kind.writes(),
            is_one_line: earlier.pc() == self.pc
                || (!sites[0].location.source.is_empty() && sites[0].location.source == sites[1].location.source),
            is_volatile: accesses.iter().flatten().any(|access| access.semantics == Semantics::Volatile),
            has_flags: grid.kernel.entry.blocks_communicate,
        };
        let between = match race.between {
            _ if race.is_pending_copy => "an access and a pending cp.async",
            Between::Blocks => "two blocks",
            Between::Warps => "two warps of a block",
            Between::Lanes => "two lanes of a warp",
        };
        let finding = grid.finding(FindingKind::Race, format!("nothing orders {between} at {place}"), sites);
        let (findings, finding) = (&mut self.worker.harvest.findings, Finding { hint: race.hint(), ..finding });
        if race.both_write { findings.add(block, finding) } else { add_if_new(&mut findings.list, block, finding) }
    }

    /// Two lanes have come to a barrier by different instructions.
    #[cold]
    pub(super) fn report_divergent_barrier(&mut self, lanes: [usize; 2]) {
        let (kind, block, places) = (FindingKind::DivergentBarrier, self.block.index, self.warp.exchange.places);
        if self.worker.harvest.findings.seen.insert((kind, places[lanes[0]], places[lanes[1]])) {
            let sites = lanes.map(|lane| self.grid.site(block, self.thread(lane), places[lane], "waits here"));
            let finding = self.grid.finding(kind, "lanes of one warp wait at different barriers".into(), sites.into());
            self.worker.harvest.findings.add(block, finding);
        }
    }

    /// The barrier that `lane` waits at has opened for only `threads`, as the rest have exited.
    #[cold]
    pub(super) fn warn_of_skipped_barrier(&mut self, lane: usize, threads: u64) {
        let (kind, block, pc) = (FindingKind::SkippedBarrier, self.block.index, self.warp.exchange.places[lane]);
        if self.worker.harvest.warnings.seen.insert((kind, pc, pc)) {
            let all = self.grid.threads as u64;
            let message = format!("{} of the block's {all} threads exit without reaching a barrier", all - threads);
            let site = self.grid.site(block, self.thread(lane), pc, "waits at it");
            self.worker.harvest.warnings.add(block, self.grid.finding(kind, message, vec![site]));
        }
    }

    /// `lane` exits, and has not waited for the copy that it started at `pc`.
    #[cold]
    pub(super) fn warn_of_unfinished_copy(&mut self, lane: usize, pc: Pc) {
        let (kind, block) = (FindingKind::UnfinishedCopy, self.block.index);
        if self.worker.harvest.warnings.seen.insert((kind, pc, pc)) {
            let site = self.grid.site(block, self.thread(lane), pc, "starts it, and never waits for it");
            let finding = self.grid.finding(kind, "a thread exits with a `cp.async` in flight".into(), vec![site]);
            self.worker.harvest.warnings.add(block, finding);
        }
    }

    /// `lane` reads at `address` what another block wrote, and no fence of this block's lies between the two.
    #[cold]
    pub(super) fn unfenced_read(&self, kind: FindingKind, earlier: Record, lane: usize, address: u64) -> Finding {
        let place = self.place_of(address);
        let sites = vec![
            self.grid.site(earlier.block().into(), earlier.thread(), earlier.pc(), verb(earlier.kind())),
            self.grid.site(self.block.index, self.thread(lane), self.pc, "reads"),
        ];
        if kind == FindingKind::Race {
            let message = format!("nothing orders an atomic update before the last block's read at {place}");
            return Finding { hint: hints::ATOMICS_PASS, ..self.grid.finding(kind, message, sites) };
        }
        self.grid.finding(kind, format!("a block is handed {place}, and has no fence on the taking side"), sites)
    }

    #[cold]
    pub(super) fn warn_of_missing_fence(&mut self, earlier: Record, lane: usize, address: u64) {
        let kind = FindingKind::MissingFence;
        if self.worker.harvest.warnings.seen.insert((kind, earlier.pc(), self.pc)) {
            let warning = self.unfenced_read(kind, earlier, lane, address);
            self.worker.harvest.warnings.add(self.block.index, warning);
        }
    }

    /// The value of `register` now matters; `consequence` says how.
    #[inline(always)]
    pub(super) fn observe(&mut self, register: Register, mask: Mask, consequence: &str) {
        if self.frame.taints.touches(&[register], mask) {
            self.report_uninitialized(self.frame.taints.any(register, mask), consequence);
        }
    }

    #[cold]
    pub(super) fn report_uninitialized(&mut self, taint: Taint, consequence: &str) {
        let (grid, block, taint) = (self.grid, self.block.index, taint.used_at(self.pc));
        let (thread, pc) = taint.source();
        if taint.cause == Cause::Race {
            return grid.racing_loads.one_matters();
        }
        if taint.is_clean() || !self.worker.harvest.findings.seen.insert((FindingKind::Uninitialized, pc, pc)) {
            return;
        }
        let memory = match grid.program.code[pc as usize].op {
            Op::Load(Access { space, .. }) | Op::Atomic(Access { space, .. }, _) => match space {
                Space::Shared => "shared memory",
                Space::Local => "local memory",
                Space::Global => "global memory",
                _ => "memory",
            },
            _ => "memory",
        };
        let usual = hints::usual(FindingKind::Uninitialized);
        let (value, hint) = match taint.cause {
            Cause::Register => ("a value from a variable that nothing had set".into(), hints::UNSET_VARIABLE),
            Cause::AbsentLane => ("a value from a lane that took no part in the shuffle".into(), hints::ABSENT_LANE),
            Cause::PartOfMemory => (format!("a value from {memory} that was only partly written"), usual),
            _ => (format!("a value from {memory} that nothing had written"), usual),
        };
        let used_at =
            grid.program.origins[self.pc as usize].source.first().map(|line| format!(" (line {})", line.line));
        let message = format!("{value} {consequence}{}", used_at.unwrap_or_default());
        let finding = grid.finding(FindingKind::Uninitialized, message, vec![grid.site(block, thread, pc, "reads it")]);
        self.worker.harvest.findings.add(block, Finding { hint, ..finding });
    }
}
