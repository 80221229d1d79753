//! Finds two idioms around atomics that the scheduler and the race detector treat specially.

use std::collections::HashSet;

use crate::program::{Dependence, Instruction, Op};

/// Drops the result of an atomic if nothing reads it, and marks each plain load of a place that a later atomic updates.
pub(super) fn classify(code: &mut [Instruction], register_count: u32) {
    let count = register_count as usize;
    let (mut is_read, mut writers, mut copied_from) = (vec![false; count], vec![0; count], vec![None; count]);
    for instruction in code.iter() {
        instruction.inputs().iter().for_each(|input| is_read[input.slot as usize] = true);
        for output in instruction.outputs() {
            writers[output.slot as usize] += 1;
            if let (Op::Compute(_, Dependence::Copy), [input]) = (&instruction.op, instruction.inputs()) {
                copied_from[output.slot as usize] = Some(input.slot as usize);
            }
        }
    }
    let base_of = |instruction: &Instruction| {
        let original = |&slot: &usize| copied_from[slot].filter(|_| writers[slot] == 1);
        // Bounded, since copies may form a ring.
        std::iter::successors(instruction.inputs().first().map(|base| base.slot as usize), original).take(16).last()
    };

    let mut updated_later = HashSet::new();
    for instruction in code.iter_mut().rev() {
        let base = base_of(instruction);
        match &mut instruction.op {
            Op::Atomic(access, _) => {
                updated_later.insert((base, access.offset));
                if matches!(instruction.outputs(), [result] if !is_read[result.slot as usize]) {
                    (instruction.registers, instruction.written) = (instruction.inputs().into(), 0);
                }
            }
            Op::Load(access) => {
                access.is_peek = access.strong.is_none() && updated_later.contains(&(base, access.offset))
            }
            _ => {}
        }
    }
}
