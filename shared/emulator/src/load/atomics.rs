//! Finds two idioms around atomics that the scheduler and the race detector treat specially.

use std::collections::{HashMap, HashSet};

use crate::lanes::Register;
use crate::program::{Dependence, Instruction, Op, Preset};

/// How many additions and copies are followed back from an address. It bounds the work, even where they form a ring.
const MAX_STEPS: usize = 32;

/// Drops the result of an atomic if nothing reads it, and marks each plain load that only looks ahead of an atomic,
/// as the first one of a compare-and-swap loop does.
pub(super) fn classify(code: &mut [Instruction], presets: &[(Register, Preset)], register_count: u32) {
    if !code.iter().any(|instruction| matches!(instruction.op, Op::Atomic(..))) {
        return;
    }
    let mut is_read = vec![false; register_count as usize];
    code.iter().flat_map(Instruction::inputs).for_each(|input| is_read[input.slot as usize] = true);
    let sums = Sums::new(code, presets);

    let mut updated_later = HashSet::new();
    for instruction in code.iter_mut().rev() {
        let Some(&base) = instruction.inputs().first() else { continue };
        match &mut instruction.op {
            Op::Atomic(access, atomic) => {
                updated_later.extend(atomic.is_idempotent.then(|| sums.terms(base, access.offset)));
                if matches!(instruction.outputs(), [result] if !is_read[result.slot as usize]) {
                    (instruction.registers, instruction.written) = (instruction.inputs().into(), 0);
                }
            }
            Op::Load(access) if access.strong.is_none() => {
                access.is_peek = updated_later.contains(&sums.terms(base, access.offset));
            }
            _ => {}
        }
    }
}

/// Recognises one address however the compiler added it up, and in whichever space.
pub(super) struct Sums {
    /// The terms of each register that is written once, by a copy or an addition.
    parts: HashMap<Register, Option<Vec<Register>>>,
    presets: HashMap<Register, Preset>,
}

/// What an address is the sum of: registers, variables, and a constant.
type Terms = (Vec<u32>, Vec<usize>, u64);

impl Sums {
    pub fn new(code: &[Instruction], presets: &[(Register, Preset)]) -> Self {
        let mut parts = HashMap::new();
        for instruction in code {
            let adds = matches!(instruction.op, Op::Compute(_, Dependence::Copy | Dependence::Sum));
            for &output in instruction.outputs() {
                parts
                    .entry(output)
                    .and_modify(|terms| *terms = None)
                    .or_insert(adds.then(|| instruction.inputs().to_vec()));
            }
        }
        Self { parts, presets: presets.iter().copied().collect() }
    }

    pub fn terms(&self, base: Register, offset: i64) -> Terms {
        let (mut registers, mut variables, mut constant) = (Vec::new(), Vec::new(), offset as u64);
        let (mut pending, mut steps) = (vec![base], 0..MAX_STEPS);
        while let Some(register) = pending.pop() {
            match (self.parts.get(&register), self.presets.get(&register)) {
                (Some(Some(parts)), _) if steps.next().is_some() => pending.extend(parts),
                (_, Some(&Preset::Constant(value))) => constant = constant.wrapping_add(value),
                (_, Some(&Preset::Shared { index, .. })) => variables.push(index),
                _ => registers.push(register.slot),
            }
        }
        registers.sort_unstable();
        (registers, variables, constant)
    }
}
