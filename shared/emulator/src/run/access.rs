//! Loads and stores.

use super::Fallible;
use super::interpreter::Interpreter;
use super::locate::{Addresses, Piece, all_bits};
use crate::check::shadow::Kind;
use crate::check::taint::{Cause, Taint};
use crate::check::tally::Direction;
use crate::isa::Type;
use crate::lanes::{
    ALL_LANES, Lanes, Mask, Register, SCRATCH, each_lane, first_lane, lanes_of, mask_where, with_vectors,
};
use crate::memory::address;
use crate::program::{Access, Instruction, Op, Semantics, Space};

impl Interpreter<'_> {
    #[inline(always)]
    pub(super) fn count(&mut self, access: &Access, addresses: &Addresses, mask: Mask, direction: Direction) {
        if mask != 0 {
            self.worker.harvest.tally.accessed(self.pc, self.block.index, addresses, mask, access.bytes, direction);
            if self.grid.attributes.timing.is_some() {
                self.survey(access, addresses, mask, direction);
            }
        }
    }

    #[inline(always)]
    fn survey(&mut self, access: &Access, addresses: &Addresses, mask: Mask, direction: Direction) {
        if address::space_of(addresses.of(first_lane(mask))) == Space::Global {
            let is_load = matches!(direction, Direction::Load | Direction::LoadRows);
            let touched = &mut self.worker.harvest.survey.touched[usize::from(!is_load)];
            // A lane in the same sector as the one before it adds nothing.
            let repeats =
                mask_where(|lane| lane > 0 && addresses.low[lane] / 32 == addresses.low[lane.saturating_sub(1)] / 32);
            lanes_of(mask & !(repeats & mask << 1)).for_each(|lane| touched.mark(addresses.of(lane)));
        }
        if let Some(trace) = &mut self.block.trace {
            let places = each_lane(|lane| addresses.of(lane));
            trace.accessed(self.grid.program, (self.warp.index, self.pc), access, direction, &places, mask);
        }
    }

    #[inline(always)]
    pub(super) fn load_instruction(&mut self, access: &Access, instruction: &Instruction, mask: Mask) -> Fallible {
        if self.repeat_load(access, instruction, mask) {
            return Ok(());
        }
        let addresses = self.addresses(access, instruction.inputs()[0], mask);
        self.count(access, &addresses, mask, Direction::Load);
        self.load(access, &addresses, mask, instruction.outputs())
    }

    #[inline(always)]
    pub(super) fn store_instruction(&mut self, access: &Access, instruction: &Instruction, mask: Mask) -> Fallible {
        let addresses = self.addresses(access, instruction.inputs()[0], mask);
        self.count(access, &addresses, mask, Direction::Store);
        let kind = match (access.strong, access.semantics) {
            (None, _) => Kind::Write,
            (_, Semantics::Volatile) => Kind::VolatileWrite,
            _ => Kind::StrongWrite,
        };
        self.store(access, &addresses, mask, &instruction.inputs()[1..], kind)
    }

    /// Loads one element into each of `outputs`.
    #[inline(never)]
    pub(super) fn load(
        &mut self,
        access: &Access,
        addresses: &Addresses,
        mask: Mask,
        outputs: &[Register],
    ) -> Fallible {
        with_vectors(
            #[inline(always)]
            || self.load_inline(access, addresses, mask, outputs),
        )
    }

    #[inline(always)]
    fn load_inline(
        &mut self,
        access: &Access,
        addresses: &Addresses,
        mut rest: Mask,
        outputs: &[Register],
    ) -> Fallible {
        let size = access.element.bytes() as u32;
        while rest != 0 {
            let piece = self.locate(access, addresses, rest, false)?;
            rest &= !piece.lanes;
            let four_words = if size == 4 && outputs.len() == 4 { piece.read_four_words() } else { None };
            for (at, &output) in (0..).map(|index| index * size).zip(outputs) {
                if size == 4 && !output.wide {
                    let words = four_words.as_ref().map_or_else(|| read_words(&piece, at), |all| all[at as usize / 4]);
                    self.frame.registers.set_narrow(output, piece.lanes, words);
                } else {
                    self.frame.registers.set(output, piece.lanes, read_elements(&piece, at, access.element));
                }
            }
            if access.strong.is_some() {
                self.polled(&piece, addresses, outputs);
            }
            if self.checks() {
                self.check_load(access, &piece, addresses, outputs);
            }
        }
        Ok(())
    }

    /// One lane's read of a generic address, for a built-in function.
    pub(super) fn load_one(&mut self, lane: usize, address: u64, element: Type) -> Fallible<u64> {
        let access = Access::plain(Space::Generic, element, 1);
        let scratch = Register { wide: true, ..SCRATCH[0] };
        self.load(&access, &Addresses::new(Space::Generic, [address; 32]), 1 << lane, &[scratch])?;
        self.observe(scratch, 1 << lane, "is passed to a built-in function");
        self.frame.taints.clear(&[scratch], 1 << lane);
        Ok(self.frame.registers.wide(scratch)[lane])
    }

    /// The lanes have read flags, which other threads may change.
    #[inline(never)]
    pub(super) fn polled(&mut self, piece: &Piece, addresses: &Addresses, outputs: &[Register]) {
        for &output in outputs {
            let values = self.frame.registers.get(output);
            self.warp.polling.saw(lanes_of(piece.lanes).flat_map(|lane| [addresses.of(lane), values[lane]]));
        }
        self.cluster.polls_global |= piece.space == Space::Global;
    }

    #[inline(always)]
    pub(super) fn check_load(&mut self, access: &Access, piece: &Piece, addresses: &Addresses, outputs: &[Register]) {
        let size = access.element.bytes() as u32;
        self.frame.taints.clear(outputs, piece.lanes);
        for (at, &output) in (0..).map(|index| index * size).zip(outputs).filter(|_| piece.tracks_writes()) {
            let unwritten = unwritten_lanes(piece, at, size);
            if unwritten != 0 {
                self.taint_load(piece, addresses, (at, access.element), output, unwritten);
            }
        }
        if self.grid.is_second_run && self.grid.racing_loads.are_in_doubt() {
            self.taint_racing_loads(piece, addresses, size, outputs);
        }
        if access.strong.is_some() {
            self.acquire(access, piece, addresses);
        }
        self.check_read(access, piece, addresses);
    }

    /// The key in `stored_taints`: in local memory, each thread has its own bytes at an address.
    pub(super) fn taint_key(&self, space: Space, address: u64, lane: usize) -> (u64, usize) {
        (address / 4, if space == Space::Local { self.thread(lane) } else { 0 })
    }

    #[cold]
    fn taint_load(
        &mut self,
        piece: &Piece,
        addresses: &Addresses,
        (at, element): (u32, Type),
        output: Register,
        lanes: Mask,
    ) {
        let (size, mut taints) = (element.bytes() as u32, [Taint::CLEAN; 32]);
        for lane in lanes_of(lanes) {
            let bits = piece.unwritten(lane, at, size);
            let first = addresses.of(lane) + u64::from(at + bits.trailing_zeros() % 64 / 8);
            let cause = if bits == all_bits(size) { Cause::Memory } else { Cause::PartOfMemory };
            let stored = self.block.stored_taints.get(&self.taint_key(piece.space, first, lane));
            let taint = stored.copied().unwrap_or(Taint::new(cause, self.thread(lane), self.pc));
            taints[lane] = taint.in_bits(if element.is_signed() { element.extend(bits) } else { bits });
        }
        self.frame.taints.set(output, lanes, |lane| taints[lane]);
    }

    /// Stores one element from each of `inputs`.
    #[inline(never)]
    pub(super) fn store(
        &mut self,
        access: &Access,
        addresses: &Addresses,
        mut rest: Mask,
        inputs: &[Register],
        kind: Kind,
    ) -> Fallible {
        let size = access.element.bytes() as u32;
        while rest != 0 {
            let piece = self.locate(access, addresses, rest, true)?;
            rest &= !piece.lanes;
            if self.checks() {
                self.store_checked(access, &piece, addresses, inputs, kind);
                continue;
            }
            self.forget_unwritten(&piece);
            for (at, &input) in (0..).map(|index| index * size).zip(inputs) {
                if size == 4 && !input.wide {
                    let values = self.frame.registers.narrow(input);
                    let write = |lane: usize| piece.write(lane, at, 4, values[lane].into());
                    if piece.lanes == ALL_LANES {
                        (0..32).for_each(write)
                    } else {
                        lanes_of(piece.lanes).for_each(write)
                    }
                } else {
                    let values = self.frame.registers.get(input);
                    lanes_of(piece.lanes).for_each(|lane| piece.write(lane, at, size, values[lane]));
                }
            }
        }
        Ok(())
    }

    /// Without checks, writes are not tracked; a later launch with checks must not take the bytes for unwritten.
    pub(super) fn forget_unwritten(&self, piece: &Piece) {
        if let (Space::Global, Some(recent)) = (piece.space, &self.worker.recent[piece.recent]) {
            recent.region.assume_written();
        }
    }

    fn store_checked(
        &mut self,
        access: &Access,
        piece: &Piece,
        addresses: &Addresses,
        inputs: &[Register],
        kind: Kind,
    ) {
        let (size, field) = (access.element.bytes() as u32, Type::Bits(access.element.bits()));
        let mut values = [[0; 32]; 4];
        values.iter_mut().zip(inputs).for_each(|(values, &input)| *values = self.frame.registers.get(input));
        let elements = || (0..).map(|index| index * size).zip(&values[..inputs.len()]);
        let is_unchanged = |lane| {
            matches!(kind, Kind::Write | Kind::VolatileWrite)
                && elements().all(|(at, values)| piece.read(lane, at, size) == field.extend(values[lane]))
        };
        // A lane at a time, so that each is compared with what the lanes before it left.
        self.check_write(access, piece, addresses, kind, &mut |lane| {
            let unchanged = is_unchanged(lane);
            for (at, values) in elements() {
                piece.write(lane, at, size, values[lane]);
                piece.mark(lane, at, size, 0);
            }
            unchanged
        });
        if access.strong.is_some() {
            self.release(piece, addresses);
        }
        if self.frame.taints.touches(inputs, piece.lanes) {
            self.store_taints(access, piece, addresses, inputs);
        }
    }

    #[cold]
    fn store_taints(&mut self, access: &Access, piece: &Piece, addresses: &Addresses, inputs: &[Register]) {
        self.give_up_following(inputs, piece.lanes);
        let (size, pc) = (access.element.bytes() as u32, self.pc);
        let stored = |taint: Taint| taint.used_at(pc).in_bits(taint.bits & all_bits(size));
        let taints: Vec<Lanes<Taint>> = inputs.iter().map(|&input| self.frame.taints.get(input).map(stored)).collect();
        for lane in lanes_of(piece.lanes) {
            if piece.space == Space::Global {
                // What is undefined in only part of a struct is taken for its padding.
                let is_partial = |taints: &Lanes<Taint>| taints[lane].bits & 0xff == 0;
                let is_padding = taints.iter().any(|taints| taints[lane].is_clean())
                    || (taints.iter().any(is_partial) && self.may_store_a_struct(access, taints[0][lane].bits));
                if !is_padding {
                    self.report_uninitialized(taints[0][lane], "is stored to global memory");
                }
                continue;
            }
            for (at, taint) in (0..).map(|index| index * size).zip(taints.iter().map(|taints| taints[lane])) {
                piece.mark(lane, at, size, taint.bits);
                for byte in (0..size).step_by(4).filter(|byte| (taint.bits >> (8 * byte)) as u32 != 0) {
                    let key = self.taint_key(piece.space, addresses.of(lane) + u64::from(at + byte), lane);
                    self.block.stored_taints.insert(key, taint);
                }
            }
        }
    }

    /// Whether this store is of a vector, is one of a run that fills neighbouring words, or is in a kernel that handles
    /// structs and leaves less than half of its word `undefined`.
    fn may_store_a_struct(&self, access: &Access, undefined: u64) -> bool {
        const RUN: usize = 16;
        let (code, pc) = (&self.grid.program.code, self.pc as usize);
        let is_neighbour = |other: &Instruction| {
            matches!(other.op, Op::Store(Access { offset, .. }) if (1..=8).contains(&offset.abs_diff(access.offset)))
                && other.inputs().first() == code[pc].inputs().first()
        };
        access.bytes as usize > access.element.bytes()
            || (self.grid.kernel.entry.handles_structs && undefined.count_ones() < access.element.bits() / 2)
            || code.iter().skip(pc.saturating_sub(RUN)).take(2 * RUN).any(is_neighbour)
    }
}

/// Out of line, so that the offsets are read from memory rather than picked out of vector registers one by one.
#[inline(never)]
fn read_words(piece: &Piece, at: u32) -> Lanes<u32> {
    each_lane(|lane| piece.read(lane, at, 4) as u32)
}

#[inline(never)]
fn unwritten_lanes(piece: &Piece, at: u32, size: u32) -> Mask {
    if size == 4 && (0..32).all(|lane| piece.unwritten(lane, at, 4) == 0) {
        0
    } else {
        piece.lanes & mask_where(|lane| piece.unwritten(lane, at, size) != 0)
    }
}

#[inline(never)]
fn read_elements(piece: &Piece, at: u32, element: Type) -> Lanes<u64> {
    let raw = match element.bytes() {
        1 => each_lane(|lane| piece.read(lane, at, 1)),
        2 => each_lane(|lane| piece.read(lane, at, 2)),
        4 => each_lane(|lane| piece.read(lane, at, 4)),
        _ => each_lane(|lane| piece.read(lane, at, 8)),
    };
    if element.is_signed() { each_lane(|lane| element.extend(raw[lane])) } else { raw }
}
