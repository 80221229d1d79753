//! Gives each local array of a debug build (`-G`) memory of its own, so that an index past its end is caught.
//!
//! Such a build starts every address of a variable from the depot's, in one of two forms: `add.u64 %rd1, %SP, 24` and
//! `[%SP+24]`. The offset says which variable is meant, whatever is added later.

use std::collections::HashSet;
use std::ops::Range;

use crate::program::{LocalVariable, Preset};
use crate::syntax::{Instruction, Number, Operand, SourceVariable, Statement};

/// The registers that hold the depot's generic and local address.
const GENERIC: &str = "%SP";
const LOCAL: &str = "%SPL";

/// The parts of a depot that have moved out, each with its place among the function's local variables.
#[derive(Default)]
pub(super) struct Depot(Vec<(Range<usize>, usize)>);

impl Depot {
    /// Adds to `locals` those of `variables` whose address `body` takes.
    pub fn split(body: &[Statement], variables: &[SourceVariable], locals: &mut Vec<LocalVariable>) -> Self {
        let (mut depot, mut taken) = (None, HashSet::new());
        for statement in body.iter().filter(|_| !variables.is_empty()) {
            match statement {
                Statement::Declare(variable) if variable.name.starts_with("__local_depot") => depot = Some(variable),
                Statement::Instruction(instruction) => match address_taken_by(instruction) {
                    Some(offset) => _ = taken.insert(offset as usize),
                    // Optimised code reaches the depot in other ways too, and lets variables share a place.
                    None if uses_it_otherwise(instruction) => return Self::default(),
                    None => {}
                },
                _ => {}
            }
        }
        let mut parts = Vec::new();
        for SourceVariable { depot: name, offset, bytes, name: own_name } in variables {
            let end = offset.saturating_add(*bytes);
            if depot.is_some_and(|depot| depot.name == *name && end <= depot.bytes) && taken.remove(offset) {
                parts.push((*offset..end, locals.len()));
                locals.push(LocalVariable { bytes: *bytes, name: Some(own_name.as_str().into()) });
            }
        }
        Self(parts)
    }

    /// The address that `base + offset` has become, if that has moved out.
    pub fn moved(&self, base: &str, offset: i64) -> Option<Preset> {
        let offset = usize::try_from(offset).ok().filter(|_| base == GENERIC)?;
        let (bytes, variable) = self.0.iter().find(|(bytes, _)| bytes.contains(&offset))?;
        Some(Preset::Local { variable: *variable, offset: offset - bytes.start })
    }

    /// The address that `instruction` now gives, if it takes that of a variable which has moved out.
    pub fn address_from(&self, instruction: &Instruction) -> Option<Preset> {
        self.moved(GENERIC, address_taken_by(instruction)?)
    }
}

fn address_taken_by(instruction: &Instruction) -> Option<i64> {
    match (instruction.opcode, &instruction.operands[..]) {
        ("add", [_, Operand::Name(base), Operand::Number(Number::Integer(offset))]) if base.text == GENERIC => {
            Some(*offset)
        }
        _ => None,
    }
}

fn uses_it_otherwise(instruction: &Instruction) -> bool {
    let is_use = |operand: &Operand| match operand {
        Operand::Name(name) => name.text == GENERIC || name.text == LOCAL,
        Operand::Address { base, .. } => *base == Some(LOCAL),
        _ => false,
    };
    let is_prologue = instruction.operands.first().is_some_and(is_use) && ["mov", "cvta"].contains(&instruction.opcode);
    !is_prologue && instruction.operands.iter().any(is_use)
}
