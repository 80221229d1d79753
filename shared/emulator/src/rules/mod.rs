//! What ptxas refuses. The decoders in `isa` would run more than this lets through, but a GPU would not.

mod calls;
mod declarations;
mod instruction;
mod names;
mod operands;
mod table;

use std::collections::HashMap;

pub(crate) use declarations::NEWEST_VERSION;

use crate::syntax::{Function, SyntaxError, Unit};

/// The error names the cause; the loader adds the place.
type Checked<T = ()> = Result<T, String>;

/// A `.version` (78 for 7.8) and a `.target`: those that a text has, or the least that something needs.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Level {
    pub version: u32,
    pub target: u32,
    /// `sm_90a`, whose own instructions later GPUs lack.
    pub is_specific: bool,
}

impl Level {
    fn and(self, other: Self) -> Self {
        Self {
            version: self.version.max(other.version),
            target: self.target.max(other.target),
            is_specific: self.is_specific || other.is_specific,
        }
    }

    fn provides(self, needs: Self) -> Checked {
        let dotted = |version| format!("{}.{}", version / 10, version % 10);
        if self.target < needs.target {
            Err(format!("it needs `.target sm_{}` or later, and this is for sm_{}", needs.target, self.target))
        } else if needs.is_specific && !self.is_specific {
            Err("it needs `.target sm_90a`: compile for compute_90a".into())
        } else if self.version < needs.version {
            Err(format!("it needs `.version {}` or later, and this is {}", dotted(needs.version), dotted(self.version)))
        } else {
            Ok(())
        }
    }

    /// The most bytes that a kernel's parameters can have.
    pub fn parameter_bytes(self) -> usize {
        if self.version >= 81 && self.target >= 70 { 32764 } else { 4352 }
    }
}

/// Follows the loader through one text, statement by statement.
pub(crate) struct Checker<'a> {
    level: Level,
    /// The first declaration of each.
    functions: HashMap<&'a str, &'a Function<'a>>,
    /// The function that is being checked.
    current: Option<&'a Function<'a>>,
    scopes: Vec<names::Scope<'a>>,
}

impl<'a> Checker<'a> {
    /// Checks all that stands outside the functions' bodies.
    pub fn new(unit: &'a Unit<'a>) -> Result<Self, SyntaxError> {
        let at = |line| move |message| SyntaxError { line, message };
        declarations::header(unit.level).map_err(at(unit.version_line))?;
        let (mut functions, mut latest) = (HashMap::new(), HashMap::new());
        for function in &unit.functions {
            declarations::function(function, latest.insert(function.name, function)).map_err(at(function.line))?;
            declarations::clusters(function.bounds, unit.level).map_err(at(function.line))?;
            functions.entry(function.name).or_insert(function);
        }
        let mut globals = names::Scope::default();
        for variable in &unit.variables {
            declarations::variable(variable).map_err(at(variable.line))?;
            // The linker refuses a name that is defined twice; an `.extern` one may be repeated.
            if globals.find(variable.name).is_none() {
                globals.insert(variable);
            }
        }
        Ok(Self { level: unit.level, functions, current: None, scopes: vec![globals] })
    }
}
