//! The loop that runs one path's instructions.

use std::ops::Range;

use super::Fallible;
use super::block::BlockState;
use super::cluster::{ClusterState, Peers};
use super::frame::Frame;
use super::grid::Grid;
use super::warp::{Path, PathState, Warp};
use super::worker::Worker;
use crate::FindingKind;
use crate::lanes::{Lanes, Mask, Register, lanes_of, with_vectors};
use crate::program::{Collective, Instruction, Op, Pc, Scope};

/// How far `clock()` and the global timer move for each instruction of the block.
const TICKS_PER_INSTRUCTION: u64 = 32;

/// One warp at work, with all that its instructions can reach.
pub(super) struct Interpreter<'a> {
    pub grid: &'a Grid<'a>,
    pub worker: &'a mut Worker,
    pub cluster: &'a mut ClusterState,
    pub peers: &'a mut Peers,
    pub block: &'a mut BlockState,
    pub warp: &'a mut Warp,
    pub frame: Frame,
    pub frame_index: usize,
    pub pc: Pc,
    /// The block's instruction count at which this warp's turn ends.
    pub slice_end: u64,
}

/// The lanes of an instruction that did not simply go on to the next.
#[derive(Clone, Copy, Default)]
pub(super) struct Held {
    /// They have exited, or are in a path elsewhere.
    pub moved: Mask,
    /// They must try the instruction again.
    pub blocked: Mask,
}

impl<'a> Interpreter<'a> {
    pub fn new(
        grid: &'a Grid<'a>,
        worker: &'a mut Worker,
        (cluster, peers): (&'a mut ClusterState, &'a mut Peers),
        block: &'a mut BlockState,
        warp: &'a mut Warp,
    ) -> Self {
        Self { grid, worker, cluster, peers, block, warp, frame: Frame::default(), frame_index: 0, pc: 0, slice_end: 0 }
    }

    #[inline(always)]
    pub fn thread(&self, lane: usize) -> usize {
        32 * self.warp.index + lane
    }

    #[inline(always)]
    pub fn checks(&self) -> bool {
        self.grid.settings.checks
    }

    #[inline(always)]
    fn ran(&mut self, code: Range<Pc>, mask: Mask) {
        self.worker.harvest.tally.ran(code.clone(), mask);
        if let Some(trace) = self.block.trace.as_mut().filter(|_| mask != 0) {
            trace.ran(self.grid.program, self.warp.index, code);
        }
    }

    /// Runs `path` until it reaches `meeting`, splits or waits. Its lanes are then back among the warp's paths.
    pub fn run_path(&mut self, path: Path, meeting: Pc) -> Fallible {
        with_vectors(
            #[inline(always)]
            || self.run_instructions(path, meeting),
        )
    }

    #[inline(always)]
    fn run_instructions(&mut self, Path { frame, pc, lanes, .. }: Path, meeting: Pc) -> Fallible {
        let code = &self.grid.program.code[..];
        self.pc = pc;
        while self.pc < meeting {
            let instruction = &code[self.pc as usize];
            if instruction.straight != 0 && self.frame.taints.is_empty() && self.frame.in_flight.is_empty() {
                let end = meeting.min(self.pc + Pc::from(instruction.straight));
                for Instruction { op, registers, .. } in &code[self.pc as usize..end as usize] {
                    let Op::Compute(compute, _) = op else { continue };
                    compute(&mut self.frame.registers, registers, lanes);
                }
                self.block.executed += u64::from(end - self.pc);
                self.ran(self.pc..end, lanes);
                self.pc = end;
                continue;
            }
            let mut mask = lanes;
            if let Some(guard) = instruction.guard {
                self.observe(guard.register, lanes, "decides a branch");
                mask &= self.frame.registers.predicate(guard.register) ^ if guard.negated { Mask::MAX } else { 0 };
            }
            self.block.executed += 1;
            if !self.frame.in_flight.is_empty() && mask != 0 {
                self.watch_sums(instruction, mask);
            }
            match &instruction.op {
                Op::Branch(target) => {
                    self.ran(self.pc..self.pc + 1, lanes);
                    if let Some(guard) = instruction.guard.filter(|_| self.worker.watchdog.is_watching) {
                        self.watch_branch(guard.register, lanes);
                    }
                    if mask != 0 {
                        let state = self.jump(*target, mask)?;
                        if mask == lanes && state == PathState::Ready && self.block.executed < self.slice_end {
                            self.pc = *target;
                            continue;
                        }
                        self.warp.add_path(frame, self.pc + 1, lanes & !mask, PathState::Ready);
                        self.warp.add_path(frame, *target, mask, state);
                        return Ok(());
                    }
                    mask = 0;
                }
                _ if mask == 0 => {}
                Op::Compute(compute, dependence) => {
                    let Frame { taints, registers, .. } = &mut self.frame;
                    if taints.touches(instruction.inputs(), mask) {
                        taints.propagate((instruction, self.pc), (compute, *dependence), registers, mask);
                    } else if !taints.is_empty() {
                        taints.clear(instruction.outputs(), mask);
                    }
                    compute(&mut self.frame.registers, &instruction.registers, mask);
                }
                Op::Load(access) => {
                    if access.may_end_loop && self.worker.watchdog.is_watching {
                        self.watch_load(instruction.inputs()[0], mask);
                    }
                    self.load_instruction(access, instruction, mask)?
                }
                op if op.flag_set().is_some_and(|access| self.hesitates(access.space)) => {
                    self.warp.add_path(frame, self.pc, lanes, PathState::Ready);
                    return Ok(());
                }
                Op::Store(access) => self.store_instruction(access, instruction, mask)?,
                Op::Collective(Collective::Shuffle(mode)) if self.shuffle_at_once(*mode, instruction, mask) => {}
                _ => {
                    let held = self.run_other(instruction, mask)?;
                    mask &= !held.blocked;
                    // Other paths may have been woken, and may be further back.
                    if held.moved | held.blocked != 0 || !self.warp.paths.is_empty() {
                        self.ran(self.pc..self.pc + 1, mask);
                        self.warp.add_path(frame, self.pc, held.blocked, PathState::Blocked);
                        self.warp.add_path(frame, self.pc + 1, lanes & !(held.moved | held.blocked), PathState::Ready);
                        return Ok(());
                    }
                }
            }
            self.ran(self.pc..self.pc + 1, mask);
            self.pc += 1;
        }
        self.warp.add_path(frame, self.pc, lanes, PathState::Ready);
        Ok(())
    }

    /// The state in which lanes arrive at `target`. Going round a loop is where spinning and the budget are noticed.
    #[inline(always)]
    fn jump(&mut self, target: Pc, mask: Mask) -> Fallible<PathState> {
        if target > self.pc {
            return Ok(PathState::Ready);
        }
        self.spend_budget(self.pc - target, mask)?;
        let may_starve_others = self.block.executed >= self.slice_end && self.warp.polling.is_active();
        Ok(if self.warp.polling.repeats() || may_starve_others { PathState::SteppedAside } else { PathState::Ready })
    }

    #[inline(never)]
    fn run_other(&mut self, instruction: &Instruction, mask: Mask) -> Fallible<Held> {
        let (outputs, inputs) = (instruction.outputs(), instruction.inputs());
        let needs_whole_warp = matches!(
            instruction.op,
            Op::LoadMatrix { .. } | Op::StoreMatrix { .. } | Op::TransposeMatrix | Op::MoveTile(_) | Op::Multiply(_)
        );
        if needs_whole_warp && mask != self.warp.live {
            return Ok(Held { moved: 0, blocked: mask });
        }
        match &instruction.op {
            Op::Collective(collective) => return self.collective(*collective, instruction, mask),
            Op::Call(call) => return self.call(call, instruction, mask),
            Op::Hopper(op) => return self.hopper(op, instruction, mask),
            Op::Return => return self.return_to_caller(mask),
            Op::Exit => return self.exit(mask),
            Op::BranchTable(targets) => return self.branch_by_index(targets, instruction, mask),
            Op::Trap => return Err(self.fault(FindingKind::Trap, mask, "the kernel ran `trap`".into(), "traps")),
            Op::Atomic(access, atomic) if access.bytes == 16 => self.wide_atomic(access, atomic, instruction, mask)?,
            Op::Atomic(access, atomic) => self.atomic(access, atomic, instruction, mask)?,
            Op::Fence(scope) if self.checks() => {
                if *scope == Scope::Device {
                    self.publish_barriers(mask);
                }
                self.warp.order.fence(&mut self.block.order, self.warp.index, mask, *scope)
            }
            Op::CopyAsync(accesses) => self.copy_async(accesses, inputs, mask)?,
            Op::CommitCopies => self.warp.copies.commit(mask),
            Op::WaitCopies(pending) => self.complete_copies(mask, Some(*pending)),
            Op::Mbarrier(access, op) => self.mbarrier(access, *op, instruction, mask)?,
            Op::LoadMatrix { access, transpose } => self.load_matrix(access, *transpose, instruction)?,
            Op::StoreMatrix { access, transpose } => self.store_matrix(access, *transpose, inputs)?,
            Op::TransposeMatrix => self.transpose_matrix(outputs[0], inputs[0]),
            Op::MoveTile(tile) => self.move_tile(tile, instruction)?,
            Op::Multiply(multiply) => self.multiply(multiply, instruction),
            Op::Allocate => self.allocate_local(outputs[0], inputs[0], mask)?,
            Op::ActiveMask => self.set_clean(outputs, mask, [mask.into(); 32]),
            Op::Clock => self.set_clean(outputs, mask, [self.block.executed * TICKS_PER_INSTRUCTION; 32]),
            Op::Fence(_) | Op::Nothing | Op::Compute(..) | Op::Load(_) | Op::Store(_) | Op::Branch(_) => {}
        }
        Ok(Held::default())
    }

    /// Writes values that owe nothing to undefined ones.
    pub fn set_clean(&mut self, outputs: &[Register], mask: Mask, values: Lanes<u64>) {
        outputs.iter().for_each(|&output| self.frame.registers.set(output, mask, values));
        self.frame.taints.clear(outputs, mask);
    }

    fn branch_by_index(&mut self, targets: &[Pc], instruction: &Instruction, mask: Mask) -> Fallible<Held> {
        self.observe(instruction.inputs()[0], mask, "decides a branch");
        let indices = self.frame.registers.get(instruction.inputs()[0]);
        for lane in lanes_of(mask) {
            let Some(&target) = targets.get(indices[lane] as usize) else {
                let message = format!("a jump table of {} targets has no target {}", targets.len(), indices[lane]);
                return Err(self.fault(FindingKind::IllegalInstruction, 1 << lane, message, "jumps"));
            };
            let state = self.jump(target, 1 << lane)?;
            self.warp.add_path(self.frame_index, target, 1 << lane, state);
        }
        Ok(Held { moved: mask, blocked: 0 })
    }
}
