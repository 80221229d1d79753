//! Puts what went wrong into words.

use std::collections::HashSet;

use super::grid::{Grid, coordinates};
use super::interpreter::Interpreter;
use super::warp::Warp;
use crate::check::shadow::{Kind, Record};
use crate::check::taint::Taint;
use crate::lanes::{Mask, Register, first_lane};
use crate::memory::{Region, Stray, address};
use crate::program::{Access, Collective, Op, Pc, Space};
use crate::{Finding, FindingKind, Site};

/// More than this many in one launch are rarely more than echoes of the first.
const MAX_FINDINGS: usize = 20;

/// Findings, each with its block, without repeats.
#[derive(Default)]
pub(super) struct Findings {
    list: Vec<(u64, Finding)>,
    /// The pairs of instructions that have been reported, which spares wording a finding again.
    seen: HashSet<(FindingKind, Pc, Pc)>,
}

impl Findings {
    pub fn add(&mut self, block: u64, finding: Finding) {
        let lines = |finding: &Finding| {
            let line = |Site { location, .. }: &Site| location.source.first().cloned().ok_or(location.ptx_line);
            let mut lines: Vec<_> = finding.sites.iter().map(line).collect();
            lines.sort();
            (finding.kind, lines)
        };
        let is_new =
            self.list.len() < MAX_FINDINGS && self.list.iter().all(|(_, known)| lines(known) != lines(&finding));
        if !self.has_fatal() && (is_new || finding.fatal) {
            self.list.push((block, finding));
        }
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

fn usual_hint(kind: FindingKind) -> &'static str {
    match kind {
        FindingKind::OutOfBounds => "Guard the access with the array's length, and check the index of the last thread.",
        FindingKind::UseAfterFree => "Keep the buffer alive until the last kernel that uses it has finished.",
        FindingKind::Misaligned => {
            "An address must be a multiple of the access's size: check offsets and row lengths, and give shared arrays \
             `__align__(16)`."
        }
        FindingKind::Uninitialized => "New device, shared and local memory holds garbage. Write or clear it first.",
        FindingKind::Race => "Put `__syncthreads()` between the two accesses, or use atomics if both update the value.",
        FindingKind::Deadlock => {
            "Every thread of a block must reach `__syncthreads()`, and every lane in a mask must reach the same kind of \
             `_sync` call with that mask. Move the call out of the branch."
        }
        FindingKind::EndlessLoop => {
            "Check the loop's condition, and that whatever it waits for is ever set. If the kernel really is this long, \
             raise the budget (CUDA_EMU_BUDGET)."
        }
        FindingKind::Assertion => "The kernel's own check failed; look at this thread's inputs.",
        FindingKind::Trap => {
            "Code traps when it cannot go on: a grid-wide sync does so unless the launch is cooperative."
        }
        FindingKind::StackOverflow => "Check that the recursion ends, or turn it into a loop.",
        FindingKind::IllegalInstruction => "PTX leaves this undefined, and a GPU may trap or hang. Check the operands.",
    }
}

impl Grid<'_> {
    fn site(&self, block: u64, thread: usize, pc: Pc, action: &str) -> Site {
        Site {
            action: action.into(),
            location: self.program.origins[pc as usize].location(),
            block: coordinates(block, self.launch.grid),
            thread: coordinates(thread as u64, self.launch.block),
        }
    }

    fn finding(&self, kind: FindingKind, message: String, sites: Vec<Site>) -> Finding {
        let fatal = !matches!(kind, FindingKind::Race | FindingKind::Uninitialized);
        Finding { kind, fatal, kernel: self.kernel.info().name.clone(), message, sites, hint: usual_hint(kind) }
    }

    pub(super) fn endless_loop(&self, block: u64, thread: usize, pc: Pc) -> Box<Finding> {
        let message = format!("it was still running after its budget of {} warp instructions", self.settings.budget);
        Box::new(self.finding(
            FindingKind::EndlessLoop,
            message,
            vec![self.site(block, thread, pc, "keeps going round")],
        ))
    }
}

pub(super) fn deadlock(grid: &Grid, block: u64, warps: &[Warp]) -> Box<Finding> {
    let mut places = HashSet::new();
    let paths =
        warps.iter().flat_map(|warp| warp.paths.iter().map(|path| (32 * warp.index + first_lane(path.lanes), path.pc)));
    let site = |(thread, pc): (usize, Pc)| {
        let action = match grid.program.code[pc as usize].op {
            Op::Collective(Collective::Barrier(_)) => "waits at a barrier",
            Op::Collective(_) => "waits for the other lanes in its mask",
            _ => "waits for the rest of its warp",
        };
        grid.site(block, thread, pc, action)
    };
    let sites = paths.filter(|&(_, pc)| places.insert(pc)).map(site).collect();
    Box::new(grid.finding(
        FindingKind::Deadlock,
        "every thread that is left in the block waits for another".into(),
        sites,
    ))
}

/// A variable or an allocation, for a sentence.
struct Object {
    name: String,
    address: u64,
    bytes: usize,
}

impl Object {
    fn of(region: &Region) -> Self {
        let name = region.variable.as_ref().map_or("an allocation in global memory".into(), |variable| {
            format!(
                "the {} variable `{}`",
                if variable.constant { "constant" } else { "global" },
                plain_name(&variable.name)
            )
        });
        Self { name, address: region.allocation.address, bytes: region.allocation.bytes }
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
        Kind::Read => "reads",
        Kind::StrongRead => "reads it as a flag",
        Kind::Write => "writes",
        Kind::StrongWrite => "writes atomically",
        Kind::BlindUpdate => "updates atomically",
        Kind::Pending => "has an asynchronous copy in flight",
    }
}

impl Interpreter<'_> {
    /// A finding about what the first of `lanes` does now.
    #[cold]
    pub(super) fn fault(&self, kind: FindingKind, lanes: Mask, message: String, action: &str) -> Box<Finding> {
        let site = self.grid.site(self.block.index, self.thread(first_lane(lanes)), self.pc, action);
        Box::new(self.grid.finding(kind, message, vec![site]))
    }

    /// What `address` was meant for; the error says whether that was freed.
    fn object_at(&self, address: u64) -> Result<Object, bool> {
        match address::space_of(address) {
            Space::Shared => {
                let index = address::shared_variable(address);
                let variable = self.grid.shared.get(index).ok_or(false)?;
                let name = format!("the shared array `{}`", plain_name(variable.name));
                Ok(Object {
                    name,
                    address: address::SHARED | address::shared(index, variable.offset),
                    bytes: variable.bytes,
                })
            }
            Space::Local => {
                let index = address::local_variable(address);
                let bytes = self.warp.locals.get(index).ok_or(false)?.bytes;
                Ok(Object { name: "the function's local memory".into(), address: address::local(index), bytes })
            }
            Space::Parameter => {
                let bytes = self.grid.launch.arguments.len();
                Ok(Object { name: "the kernel's arguments".into(), address: address::PARAMETER, bytes })
            }
            _ => match self.grid.memory.explain_stray(address) {
                Stray::Near(region) => Ok(Object::of(&region)),
                Stray::Freed => Err(true),
                Stray::Wild => Err(false),
            },
        }
    }

    #[cold]
    pub(super) fn access_fault(&self, access: &Access, address: u64, lane: usize, writes: bool) -> Box<Finding> {
        let (bytes, action) = (access.bytes, if writes { "writes" } else { "reads" });
        let what = format!("a {} of {bytes} bytes", if writes { "write" } else { "read" });
        let (kind, message) = match self.object_at(address) {
            Err(true) => (FindingKind::UseAfterFree, format!("{what} at {address:#x}, in memory that was freed")),
            Err(false) if address < 4096 => (FindingKind::OutOfBounds, format!("{what} through a null pointer")),
            Err(false) => {
                (FindingKind::OutOfBounds, format!("{what} at {address:#x}, which is in no allocation or variable"))
            }
            Ok(object) => {
                let (offset, place) = (address.wrapping_sub(object.address), object.place(address));
                if offset < object.bytes as u64 && !address.is_multiple_of(u64::from(bytes)) {
                    (FindingKind::Misaligned, format!("{what} at {place} is not aligned to {bytes}"))
                } else if offset.saturating_add(bytes.into()) > object.bytes as u64 {
                    (FindingKind::OutOfBounds, format!("{what} at {place}"))
                } else {
                    (FindingKind::OutOfBounds, format!("{what} at {place}, a space that this instruction cannot reach"))
                }
            }
        };
        self.fault(kind, 1 << lane, message, action)
    }

    #[cold]
    pub(super) fn report_race(&mut self, earlier: Record, kind: Kind, lane: usize, address: u64) {
        if !self.worker.harvest.findings.seen.insert((FindingKind::Race, earlier.pc(), self.pc)) {
            return;
        }
        let (grid, block, thread) = (self.grid, self.block.index, self.thread(lane));
        let place = self.object_at(address).map_or_else(|_| format!("{address:#x}"), |object| object.place(address));
        let (between, hint) = if earlier.kind() == Kind::Pending {
            (
                "an access and a pending cp.async",
                "Wait for the copy with `cp.async.wait_group`, then let the block meet at a barrier.",
            )
        } else if earlier.block() != self.block.order.block() {
            let hint = "Blocks run in any order. Use atomics, a second kernel, or `__threadfence()` before a flag that the \
                        reader waits for.";
            ("two blocks", hint)
        } else if earlier.thread() / 32 == self.warp.index {
            (
                "two lanes of a warp",
                "Lanes do not run in lockstep. Put `__syncwarp()` or `__syncthreads()` between the two accesses, or use atomics.",
            )
        } else {
            ("two warps of a block", usual_hint(FindingKind::Race))
        };
        let sites = vec![
            grid.site(earlier.block().into(), earlier.thread(), earlier.pc(), verb(earlier.kind())),
            grid.site(
                block,
                thread,
                self.pc,
                if kind == Kind::Pending { "starts an asynchronous copy" } else { verb(kind) },
            ),
        ];
        let finding = grid.finding(FindingKind::Race, format!("nothing orders {between} at {place}"), sites);
        self.worker.harvest.findings.add(block, Finding { hint, ..finding });
    }

    /// The value of `register` now matters; `consequence` says how.
    #[inline(always)]
    pub(super) fn observe(&mut self, register: Register, mask: Mask, consequence: &str) {
        if !self.frame.taints.is_empty() {
            self.report_uninitialized(self.frame.taints.any(register, mask), consequence);
        }
    }

    #[cold]
    pub(super) fn report_uninitialized(&mut self, taint: Taint, consequence: &str) {
        let Some((thread, pc)) = taint.read() else { return };
        if !self.worker.harvest.findings.seen.insert((FindingKind::Uninitialized, pc, pc)) {
            return;
        }
        let (grid, block) = (self.grid, self.block.index);
        let memory = match grid.program.code[pc as usize].op {
            Op::Load(Access { space, .. }) | Op::Atomic(Access { space, .. }, _) => match space {
                Space::Shared => "shared memory",
                Space::Local => "local memory",
                Space::Global => "global memory",
                _ => "memory",
            },
            _ => "memory",
        };
        let used_at =
            grid.program.origins[self.pc as usize].source.first().map(|line| format!(" (line {})", line.line));
        let message =
            format!("a value from {memory} that nothing had written {consequence}{}", used_at.unwrap_or_default());
        let finding = grid.finding(FindingKind::Uninitialized, message, vec![grid.site(block, thread, pc, "reads it")]);
        self.worker.harvest.findings.add(block, finding);
    }
}
