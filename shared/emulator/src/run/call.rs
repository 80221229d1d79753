//! Calls, returns, and the end of a thread.

use std::ops::Range;

use super::Fallible;
use super::frame::{Frame, Local};
use super::interpreter::{Held, Interpreter};
use super::warp::PathState;
use crate::FindingKind;
use crate::check::taint::Taint;
use crate::lanes::{Lanes, Mask, Register, first_lane, lanes_of, mask_where};
use crate::memory::address::{self, MAX_LOCAL_BYTES};
use crate::program::{Call, Instruction, LocalVariable, Op, Place, Space};

/// Far deeper than a GPU's stack reaches by default.
const MAX_CALL_DEPTH: u32 = 1024;

/// An argument or a result on its way between two frames.
enum Passed {
    Register(Box<(Lanes<u64>, Lanes<Taint>)>),
    /// A local variable, and bytes of it.
    Memory(usize, Range<usize>),
}

impl Frame {
    fn take(&self, place: &Place) -> Passed {
        match place {
            Place::Register(register) => {
                Passed::Register(Box::new((self.registers.get(*register), self.taints.get(*register))))
            }
            Place::Memory(bytes) => Passed::Memory(self.locals[0], bytes.clone()),
        }
    }
}

/// The places of a call's arguments or results; `registers` are the instruction's inputs or outputs.
pub(super) fn places(listed: &[Option<Range<usize>>], registers: &[Register]) -> Vec<Place> {
    let mut registers = registers.iter().copied().map(Place::Register);
    listed.iter().filter_map(|bytes| bytes.clone().map(Place::Memory).or_else(|| registers.next())).collect()
}

fn agree(mine: &[Place], theirs: &[Place]) -> bool {
    let same_kind =
        |pair| matches!(pair, (&Place::Register(_), &Place::Register(_)) | (&Place::Memory(_), &Place::Memory(_)));
    mine.len() == theirs.len() && mine.iter().zip(theirs).all(same_kind)
}

impl Interpreter<'_> {
    pub(super) fn call(&mut self, call: &Call, instruction: &Instruction, mask: Mask) -> Fallible<Held> {
        let (arguments, results) =
            (places(&call.arguments, instruction.inputs()), places(&call.results, instruction.outputs()));
        let pointer = instruction.registers[instruction.registers.len() - 1];
        self.observe(pointer, mask, "is called as a function");
        self.spend_budget(0, mask)?;
        let targets = self.frame.registers.get(pointer);
        let (mut rest, mut moved) = (mask, 0);
        while rest != 0 {
            let target = targets[first_lane(rest)];
            let lanes = rest & mask_where(|lane| targets[lane] == target);
            rest &= !lanes;
            let functions = &self.grid.program.functions;
            let callee = address::function_index(target).and_then(|index| Some((index, functions.get(index)?)));
            let Some((index, callee)) = callee.filter(|(_, callee)| {
                !callee.is_kernel && agree(&arguments, &callee.parameters) && agree(&results, &callee.results)
            }) else {
                let message = format!("{target:#x} is not the address of a function with these parameters");
                return Err(self.fault(FindingKind::IllegalInstruction, lanes, message, "calls it"));
            };
            if let Some(builtin) = callee.builtin {
                self.call_builtin(builtin, &arguments, results.first(), lanes)?;
                continue;
            }
            let mut frame = Frame::new(self.grid, self.block.index, self.warp, index, lanes);
            (frame.caller, frame.depth) = (Some((self.frame_index, self.pc)), self.frame.depth + 1);
            frame.stack_bytes += self.frame.stack_bytes;
            if frame.depth > MAX_CALL_DEPTH || frame.stack_bytes > MAX_LOCAL_BYTES {
                let message =
                    format!("calls are nested {} deep, with {} bytes of stack", frame.depth, frame.stack_bytes);
                return Err(self.fault(
                    FindingKind::StackOverflow,
                    lanes,
                    message,
                    &format!("calls `{}`", crate::demangle(&callee.name)),
                ));
            }
            let frame = self.warp.frames.insert(frame);
            arguments.iter().zip(&callee.parameters).for_each(|(from, to)| self.pass(from, frame, to, lanes));
            self.warp.add_path(frame, callee.code.start, lanes, PathState::Ready);
            moved |= lanes;
        }
        Ok(Held { moved, blocked: 0 })
    }

    pub(super) fn return_to_caller(&mut self, mask: Mask) -> Fallible<Held> {
        let Some((caller, pc)) = self.frame.caller else { return self.exit(mask) };
        let program = self.grid.program;
        let instruction = &program.code[pc as usize];
        if let Op::Call(call) = &instruction.op {
            let results = program.functions[self.frame.function].results.iter();
            results
                .zip(&places(&call.results, instruction.outputs()))
                .for_each(|(from, to)| self.pass(from, caller, to, mask));
        }
        self.frame.lanes &= !mask;
        self.warp.add_path(caller, pc + 1, mask, PathState::Ready);
        Ok(Held { moved: mask, blocked: 0 })
    }

    /// Copies a value from the running frame to another.
    fn pass(&mut self, from: &Place, frame: usize, to: &Place, lanes: Mask) {
        let target = &mut self.warp.frames[frame];
        match (self.frame.take(from), to) {
            (Passed::Register(value), &Place::Register(register)) => {
                target.registers.set(register, lanes, value.0);
                target.taints.set(register, lanes, |lane| value.1[lane]);
            }
            (Passed::Memory(source, from), Place::Memory(to)) => {
                let target = target.locals[0];
                lanes_of(lanes).for_each(|lane| {
                    self.copy_local(lane, (source, from.start), (target, to.start), from.len().min(to.len()))
                });
            }
            // `call` has checked that the two agree.
            _ => {}
        }
    }

    /// Copies one lane's bytes between local variables, each given with an offset.
    fn copy_local(&mut self, lane: usize, from: (usize, usize), to: (usize, usize), bytes: usize) {
        let key = |this: &Self, (local, offset), at| {
            this.taint_key(Space::Local, address::local(local) + (offset + at) as u64, lane)
        };
        for at in 0..bytes {
            let Local { memory, stride, .. } = &mut self.warp.locals[from.0];
            let index = lane * *stride + from.1 + at;
            let (byte, written) = (memory.data.bytes_mut()[index], memory.written.bytes_mut()[index]);
            let Local { memory, stride, .. } = &mut self.warp.locals[to.0];
            let index = lane * *stride + to.1 + at;
            (memory.data.bytes_mut()[index], memory.written.bytes_mut()[index]) = (byte, written);
            if written != u8::MAX
                && let Some(&taint) = self.block.stored_taints.get(&key(self, from, at))
            {
                self.block.stored_taints.insert(key(self, to, at), taint);
            }
        }
    }

    pub(super) fn exit(&mut self, mask: Mask) -> Fallible<Held> {
        if let Some((lane, pc)) = self.warp.copies.first_pending(mask) {
            self.warn_of_unfinished_copy(lane, pc);
        }
        self.complete_copies(mask, None);
        self.leave_cluster(mask);
        self.frame.lanes &= !mask;
        let mut caller = self.frame.caller;
        while let Some((frame, _)) = caller {
            self.warp.frames[frame].lanes &= !mask;
            caller = self.warp.frames[frame].caller;
        }
        self.warp.live &= !mask;
        if self.warp.live == 0 {
            self.block.barriers.warp_exited(&mut self.block.order);
        }
        // The others no longer wait for these lanes.
        self.serve_complete_groups()?;
        self.warp.wake(PathState::Blocked);
        Ok(Held { moved: mask, blocked: 0 })
    }

    /// `alloca`: a new local variable, as large as any of the lanes wants.
    pub(super) fn allocate_local(&mut self, pointer: Register, bytes: Register, mask: Mask) -> Fallible {
        let wanted = self.frame.registers.get(bytes);
        let bytes = lanes_of(mask).map(|lane| wanted[lane] as usize).max().unwrap_or(0);
        self.frame.stack_bytes = self.frame.stack_bytes.saturating_add(bytes.max(16));
        if self.frame.stack_bytes >= MAX_LOCAL_BYTES {
            let message = format!("`alloca` takes the stack to {} bytes", self.frame.stack_bytes);
            return Err(self.fault(FindingKind::StackOverflow, mask, message, "allocates"));
        }
        let local = self.warp.locals.insert(Local::new(LocalVariable { bytes, name: None }));
        self.frame.locals.push(local);
        self.set_clean(&[pointer], mask, [address::local(local); 32]);
        Ok(())
    }
}
