//! Follows values that came from memory which nothing had written.
//!
//! Reading such memory is no bug in itself: compilers load early, structs have padding, and tiles have unused corners.
//! It becomes one when the value steers a branch, forms an address or reaches global memory; then the read is reported.

use std::collections::HashMap;

use crate::lanes::{Lanes, Mask, Register, Registers, each_lane, has_lane, lanes_of};
use crate::program::{Dependence, Instruction, PC_BITS, Pc};

/// The read that a value came from, if it came from unwritten memory.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Taint(u32);

impl Taint {
    pub const CLEAN: Self = Self(0);

    pub fn read_by(thread: usize, pc: Pc) -> Self {
        Self((thread as u32) << PC_BITS | (pc + 1))
    }

    /// The thread and the instruction of the read.
    pub fn read(self) -> Option<(usize, Pc)> {
        Some(((self.0 >> PC_BITS) as usize, (self.0 % (1 << PC_BITS)).checked_sub(1)?))
    }

    pub fn is_clean(self) -> bool {
        self == Self::CLEAN
    }

    pub fn or(self, other: Self) -> Self {
        if self.is_clean() { other } else { self }
    }

    /// For code that moves taints about as it does values.
    pub fn to_bits(self) -> u64 {
        self.0.into()
    }

    pub fn from_bits(bits: u64) -> Self {
        Self(bits as u32)
    }
}

/// The taints of a function's registers. It is nearly always empty, and then costs nothing.
#[derive(Default)]
pub(crate) struct Taints(HashMap<u32, Lanes<Taint>>);

impl Taints {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, register: Register) -> Lanes<Taint> {
        self.0.get(&register.slot).copied().unwrap_or_default()
    }

    pub fn set(&mut self, register: Register, mask: Mask, taints: Lanes<Taint>) {
        let old = self.get(register);
        let new = each_lane(|lane| if has_lane(mask, lane) { taints[lane] } else { old[lane] });
        if new == [Taint::CLEAN; 32] {
            self.0.remove(&register.slot);
        } else {
            self.0.insert(register.slot, new);
        }
    }

    #[inline(always)]
    pub fn clear(&mut self, registers: &[Register], mask: Mask) {
        if !self.is_empty() {
            registers.iter().for_each(|&register| self.set(register, mask, Default::default()));
        }
    }

    /// The first taint among the masked lanes of a register.
    pub fn any(&self, register: Register, mask: Mask) -> Taint {
        let taints = self.0.get(&register.slot);
        taints.map_or(Taint::CLEAN, |taints| lanes_of(mask).map(|lane| taints[lane]).fold(Taint::CLEAN, Taint::or))
    }

    /// Passes taints from the inputs of a computation, which has not run yet, to its output.
    #[cold]
    pub fn propagate(&mut self, instruction: &Instruction, dependence: Dependence, registers: &Registers, mask: Mask) {
        if !instruction.inputs().iter().any(|input| self.0.contains_key(&input.slot)) {
            return self.clear(instruction.outputs(), mask);
        }
        let inputs: Vec<_> =
            instruction.inputs().iter().map(|&input| (self.get(input), registers.get(input))).collect();
        let taints = each_lane(|lane| {
            let mut operands = inputs.iter().map(|(taints, values)| (taints[lane], values[lane]));
            let any = operands.clone().fold(Taint::CLEAN, |found, (taint, _)| found.or(taint));
            let is_excused = match dependence {
                Dependence::All | Dependence::Sum | Dependence::Copy => false,
                Dependence::Selected => {
                    return inputs[2].0[lane].or(inputs[usize::from(inputs[2].1[lane] == 0)].0[lane]);
                }
                Dependence::Unless(decisive) => operands.any(|operand| operand == (Taint::CLEAN, decisive)),
                Dependence::Packed => operands.take(2).any(|(taint, _)| taint.is_clean()),
            };
            if is_excused { Taint::CLEAN } else { any }
        });
        self.set(instruction.outputs()[0], mask, taints);
    }
}
