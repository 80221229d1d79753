//! Atomic updates. The lanes of a warp take turns, lowest first.

use std::sync::atomic::Ordering::Relaxed;

use super::Fallible;
use super::interpreter::Interpreter;
use super::locate::all_bits;
use crate::check::shadow::Kind;
use crate::check::taint::{Cause, Taint};
use crate::check::tally::Direction;
use crate::isa::Type;
use crate::lanes::{Mask, Register, SCRATCH, each_lane, first_lane, lanes_of};
use crate::program::{Access, Atomic, Instruction, Space};

impl Interpreter<'_> {
    pub(super) fn atomic(
        &mut self,
        access: &Access,
        atomic: &Atomic,
        instruction: &Instruction,
        mask: Mask,
    ) -> Fallible {
        let (inputs, outputs, size) = (instruction.inputs(), instruction.outputs(), access.bytes);
        let addresses = self.addresses(access, inputs[0], mask);
        self.count(access, &addresses, mask, Direction::Atomic);
        let [first, second] = [inputs[1], inputs[2]].map(|operand| {
            // A compare-and-swap of part of a word carries the rest along, written or not.
            if !atomic.is_idempotent || self.frame.taints.any(operand, mask).cause != Cause::PartOfMemory {
                self.observe(operand, mask, "goes into an atomic");
            }
            self.frame.registers.get(operand).map(|raw| Type::Bits(8 * size).extend(raw))
        });
        let mut rest = mask;
        while rest != 0 {
            let piece = self.locate(access, &addresses, rest, true)?;
            rest &= !piece.lanes;
            let (mut old, mut unwritten) = ([0; 32], 0);
            let mut update = |lane: usize| {
                // Atomics on a byte or a half are made from those on the word around it, so part of one will do.
                unwritten |= Mask::from(piece.unwritten(lane, 0, size) == all_bits(size)) << lane;
                let new = |old| (atomic.update)([old, first[lane], second[lane]], piece.space == Space::Shared);
                old[lane] = access.element.extend(piece.update(lane, size, new));
                piece.mark(lane, 0, size, 0);
                false
            };
            if self.checks() {
                let kind = if outputs.is_empty() { Kind::BlindUpdate } else { Kind::StrongWrite };
                if !outputs.is_empty() {
                    self.note_strong_read(&piece, &addresses, true);
                    self.acquire(access, &piece, &addresses);
                }
                self.check_write(access, &piece, &addresses, kind, &mut update);
                self.release(&piece, &addresses);
            } else {
                self.forget_unwritten(&piece);
                lanes_of(piece.lanes).for_each(|lane| _ = update(lane));
            }
            if !outputs.is_empty() {
                self.set_clean(outputs, piece.lanes, old);
                self.polled(&piece, &addresses, outputs);
            }
            if self.checks() && unwritten != 0 {
                self.updated_unwritten(piece.space, atomic, instruction, unwritten);
            }
        }
        Ok(())
    }

    /// `exch` or `cas` of 128 bits. It commutes with nothing, so its grid has one host thread, and a lane may take its time.
    pub(super) fn wide_atomic(
        &mut self,
        access: &Access,
        atomic: &Atomic,
        instruction: &Instruction,
        mask: Mask,
    ) -> Fallible {
        let (inputs, outputs) = (instruction.inputs(), instruction.outputs());
        let addresses = self.addresses(access, inputs[0], mask);
        self.count(access, &addresses, mask, Direction::Atomic);
        let found = [SCRATCH[0], SCRATCH[2]].map(|scratch| Register { wide: true, ..scratch });
        for lane in lanes_of(mask) {
            self.load(access, &addresses, 1 << lane, &found)?;
            let of = |register: Register| self.frame.registers.get(register)[lane];
            if atomic.overwrites || found.map(of) == [inputs[1], inputs[2]].map(of) {
                self.store(access, &addresses, 1 << lane, &inputs[3..], Kind::StrongWrite)?;
            }
        }
        outputs
            .iter()
            .zip(found)
            .for_each(|(&output, found)| self.set_clean(&[output], mask, self.frame.registers.get(found)));
        self.frame.taints.clear(&found, mask);
        Ok(())
    }

    fn updated_unwritten(&mut self, space: Space, atomic: &Atomic, instruction: &Instruction, lanes: Mask) {
        let taints = each_lane(|lane| Taint::new(Cause::Memory, self.thread(lane), self.pc));
        if atomic.overwrites {
            instruction.outputs().iter().for_each(|&output| self.frame.taints.set(output, lanes, |lane| taints[lane]));
        } else if space == Space::Global && self.grid.parallel {
            // Which block came first is a matter of timing.
            self.grid.control.contended.store(true, Relaxed);
        } else {
            self.report_uninitialized(taints[first_lane(lanes)], "is what the atomic starts from");
        }
    }
}
