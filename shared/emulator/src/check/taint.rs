//! Follows undefined values, bit by bit: from memory or a register that nothing had written, or from a lane that took
//! no part in a shuffle.
//!
//! Holding one is no bug in itself: compilers load early, structs have padding, and tiles have unused corners.
//! It becomes one when the value steers a branch, forms an address or reaches global memory; then its source is reported.

use crate::lanes::{ALL_LANES, Lanes, Mask, Register, Registers, each_lane, has_lane, lanes_of};
use crate::program::{Compute, Dependence, Instruction, PC_BITS, Pc};

/// Why a value cannot be trusted. Where two meet, the greater is kept.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    #[default]
    None,
    /// A register that nothing has written, and that nothing has computed with yet.
    UnusedRegister,
    Register,
    Memory,
    PartOfMemory,
    AbsentLane,
    /// It was loaded while another thread could be writing it.
    Race,
}

/// The bits of a value that are undefined, and where they came from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Taint {
    pub bits: u64,
    thread_and_pc: u32,
    pub cause: Cause,
}

impl Taint {
    pub const CLEAN: Self = Self { bits: 0, thread_and_pc: 0, cause: Cause::None };

    pub fn new(cause: Cause, thread: usize, pc: Pc) -> Self {
        Self { bits: u64::MAX, thread_and_pc: (thread as u32) << PC_BITS | pc, cause }
    }

    /// The thread and the instruction that it came from.
    pub fn source(self) -> (usize, Pc) {
        ((self.thread_and_pc >> PC_BITS) as usize, self.thread_and_pc % (1 << PC_BITS))
    }

    /// A register has no line of its own, so it is blamed on the first instruction that does more than copy it.
    pub fn used_at(self, pc: Pc) -> Self {
        match self.cause {
            Cause::UnusedRegister => Self::new(Cause::Register, self.source().0, pc).in_bits(self.bits),
            _ => self,
        }
    }

    pub fn in_bits(self, bits: u64) -> Self {
        if bits == 0 || self.is_clean() { Self::CLEAN } else { Self { bits, ..self } }
    }

    pub fn is_clean(self) -> bool {
        self.bits == 0
    }

    pub fn or(self, other: Self) -> Self {
        let kept = if self.is_clean() || other.cause == Cause::Race { other } else { self };
        Self { bits: self.bits | other.bits, ..kept }
    }

    /// For code that moves taints about as it does values, a whole word at a time: one with a defined half is clean.
    pub fn to_word(self) -> u64 {
        let is_whole = self.bits & 0xffff != 0 && self.bits >> 16 != 0;
        if is_whole { (self.cause as u64) << 32 | u64::from(self.thread_and_pc) } else { 0 }
    }

    pub fn from_word(word: u64) -> Self {
        use Cause::{AbsentLane, Memory, PartOfMemory, Race, Register, UnusedRegister};
        let mut causes = [UnusedRegister, Register, Memory, PartOfMemory, AbsentLane, Race].into_iter();
        let cause = causes.find(|&cause| cause as u64 == word >> 32);
        cause.map_or(Self::CLEAN, |cause| Self { bits: u64::MAX, thread_and_pc: word as u32, cause })
    }
}

/// The taints of a function's registers. An instruction that meets none pays only for a look at `lanes`.
#[derive(Default)]
pub(crate) struct Taints {
    /// For each slot, the lanes that are tainted.
    lanes: Vec<Mask>,
    /// For each slot, the taints of those lanes.
    taints: Vec<Option<Box<Lanes<Taint>>>>,
    tainted_slots: u32,
}

impl Taints {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.tainted_slots == 0
    }

    #[inline(always)]
    pub fn lanes(&self, register: Register) -> Mask {
        self.lanes.get(register.slot as usize).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn touches(&self, registers: &[Register], mask: Mask) -> bool {
        !self.is_empty() && registers.iter().any(|&register| self.lanes(register) & mask != 0)
    }

    #[inline(always)]
    pub fn of(&self, register: Register, lane: usize) -> Taint {
        let taints = has_lane(self.lanes(register), lane).then(|| self.taints[register.slot as usize].as_ref());
        taints.flatten().map_or(Taint::CLEAN, |taints| taints[lane])
    }

    pub fn get(&self, register: Register) -> Lanes<Taint> {
        if self.lanes(register) == 0 { [Taint::CLEAN; 32] } else { each_lane(|lane| self.of(register, lane)) }
    }

    pub fn set(&mut self, register: Register, mask: Mask, taint: impl Fn(usize) -> Taint) {
        self.clear(&[register], mask);
        lanes_of(mask).for_each(|lane| self.add(register, lane, taint(lane)));
    }

    fn add(&mut self, register: Register, lane: usize, taint: Taint) {
        if taint.is_clean() {
            return;
        }
        let slot = register.slot as usize;
        if slot >= self.lanes.len() {
            self.lanes.resize(slot + 1, 0);
            self.taints.resize(slot + 1, None);
        }
        self.tainted_slots += u32::from(self.lanes[slot] == 0);
        self.lanes[slot] |= 1 << lane;
        self.taints[slot].get_or_insert_default()[lane] = taint;
    }

    #[inline(always)]
    pub fn clear(&mut self, registers: &[Register], mask: Mask) {
        if self.is_empty() {
            return;
        }
        for register in registers {
            if let Some(lanes) = self.lanes.get_mut(register.slot as usize).filter(|lanes| **lanes & mask != 0) {
                *lanes &= !mask;
                self.tainted_slots -= u32::from(*lanes == 0);
            }
        }
    }

    /// The first taint among the masked lanes of a register.
    pub fn any(&self, register: Register, mask: Mask) -> Taint {
        lanes_of(self.lanes(register) & mask).fold(Taint::CLEAN, |found, lane| found.or(self.of(register, lane)))
    }

    /// Passes taints from the inputs of a computation, which has not run yet, to its output.
    #[inline(never)]
    pub fn propagate(
        &mut self,
        (instruction, pc): (&Instruction, Pc),
        (compute, dependence): (&Compute, Dependence),
        registers: &mut Registers,
        mask: Mask,
    ) {
        let (output, inputs) = (instruction.outputs()[0], instruction.inputs());
        let tainted = mask & inputs.iter().fold(0, |lanes, &input| lanes | self.lanes(input));
        let value = |input: Register, lane: usize| match input.wide {
            true => registers.wide(input)[lane],
            false => registers.narrow(input)[lane].into(),
        };
        let mut taints = [Taint::CLEAN; 32];
        for lane in lanes_of(tainted) {
            let any = inputs.iter().fold(Taint::CLEAN, |found, &input| found.or(self.of(input, lane)));
            let decides = |decisive| {
                inputs.iter().any(|&input| self.of(input, lane).is_clean() && value(input, lane) == decisive)
            };
            let used = any.used_at(pc);
            taints[lane] = match dependence {
                Dependence::Copy => any,
                Dependence::Selected => match self.of(inputs[2], lane) {
                    Taint::CLEAN => self.of(inputs[usize::from(value(inputs[2], lane) == 0)], lane),
                    choice => choice.used_at(pc).in_bits(u64::MAX),
                },
                Dependence::Unless(decisive) if decides(decisive) => Taint::CLEAN,
                Dependence::Unless(_) | Dependence::Packed | Dependence::Bitwise => used,
                // Carries go upwards only.
                Dependence::Sum => used.in_bits(any.bits | any.bits.wrapping_neg()),
                Dependence::Halves => {
                    used.in_bits([0xffff, 0xffff_0000].into_iter().filter(|half| any.bits & half != 0).sum())
                }
                Dependence::All => used.in_bits(u64::MAX),
            };
        }
        if matches!(dependence, Dependence::Unless(_) | Dependence::Packed) {
            let [zeros, ones] =
                [0, u64::MAX].map(|fill| self.result_with(fill, instruction, compute, registers, tainted));
            lanes_of(tainted).for_each(|lane| taints[lane] = taints[lane].in_bits(zeros[lane] ^ ones[lane]));
        }
        self.clear(&[output], mask);
        lanes_of(tainted).for_each(|lane| self.add(output, lane, taints[lane]));
    }

    /// What a computation would give if every undefined bit were as in `fill`. Where it only moves and masks bits, the
    /// results for zeros and for ones differ in just the bits that are undefined.
    fn result_with(
        &self,
        fill: u64,
        instruction: &Instruction,
        compute: &Compute,
        registers: &mut Registers,
        mask: Mask,
    ) -> Lanes<u64> {
        let output = instruction.outputs()[0];
        let changed = instruction.inputs().iter().filter(|&&input| self.lanes(input) & mask != 0);
        let saved: Vec<_> = changed.chain([&output]).map(|&register| (register, registers.get(register))).collect();
        for &(input, mut values) in &saved[..saved.len() - 1] {
            for lane in lanes_of(self.lanes(input) & mask) {
                let bits = self.of(input, lane).bits;
                values[lane] = values[lane] & !bits | fill & bits;
            }
            registers.set(input, ALL_LANES, values);
        }
        compute(registers, &instruction.registers, mask);
        let result = registers.get(output);
        saved.into_iter().for_each(|(register, values)| registers.set(register, ALL_LANES, values));
        result
    }
}
