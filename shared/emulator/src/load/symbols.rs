//! The names that functions share: other functions, and variables in global, constant and shared memory.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{LoadError, Loaded};
use crate::memory::{self, Memory, address};
use crate::program::SharedVariable;
use crate::run::Builtin;
use crate::syntax::{Function, Initial, Linkage, Statement, Storage, Unit, Variable};
use crate::{Allocation, MemoryKind};

/// The constant memory of every GPU.
const MAX_CONSTANT_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(super) enum Global {
    Function(usize),
    Variable(u64),
    Shared(usize),
}

pub(super) type Globals<'a> = HashMap<&'a str, Global>;

#[derive(Default)]
pub(super) struct Linked<'a> {
    /// What each unit's names mean.
    pub scopes: Vec<Globals<'a>>,
    /// The functions that are defined or built in, each with its unit.
    pub functions: Vec<(usize, &'a Function<'a>)>,
    pub shared: Vec<SharedVariable>,
    pub variables: HashMap<String, Allocation>,
    /// The variables of another build of the same source, to be used in place of new ones.
    pub lent: Arc<HashMap<String, Allocation>>,
    pub allocations: Vec<u64>,
    pub constant_bytes: usize,
}

impl SharedVariable {
    pub(super) fn declared(variable: &Variable) -> Self {
        let bytes = (variable.linkage != Linkage::External).then_some(variable.bytes);
        Self { name: variable.name.into(), bytes, align: variable.align }
    }
}

impl<'a> Linked<'a> {
    pub fn link(&mut self, units: &'a [Unit<'a>], memory: &Memory, capacity: usize) -> Loaded<()> {
        let mut visible = Globals::new();
        let mut initialised = Vec::new();
        for (index, unit) in units.iter().enumerate() {
            let (mut scope, of_earlier_units) = (Globals::new(), visible.clone());
            let mut define = |name, linkage, line, global| {
                if linkage == Linkage::Visible {
                    visible.entry(name).or_insert(global);
                }
                scope
                    .insert(name, global)
                    .map_or(Ok(()), |_| Err(LoadError::at(line, format!("`{name}` is defined twice"))))
            };
            for function in &unit.functions {
                // A prototype may be repeated, and may come before a body.
                let replaces_it = |other: &Function| {
                    other.name == function.name && (other.body.is_some() || other.place < function.place)
                };
                let is_builtin = !function.is_kernel && Builtin::named(function.name).is_some();
                if function.body.is_some() || (is_builtin && !unit.functions.iter().any(replaces_it)) {
                    define(function.name, function.linkage, function.line, Global::Function(self.functions.len()))?;
                    self.functions.push((index, function));
                }
            }
            let mut dynamic = HashSet::new();
            for variable in unit.variables.iter().chain(static_locals(unit)) {
                let global = match (variable.storage, variable.linkage) {
                    (Storage::Shared, Linkage::External) if !dynamic.insert(variable.name) => continue,
                    (Storage::Shared, _) => {
                        self.shared.push(SharedVariable::declared(variable));
                        Global::Shared(self.shared.len() - 1)
                    }
                    (_, Linkage::External) => continue,
                    // Every file that uses a template's or an inline function's variable defines it, and they are one.
                    (_, Linkage::Visible) if of_earlier_units.contains_key(variable.name) => continue,
                    _ => Global::Variable(match self.borrow(variable) {
                        Some(address) => address,
                        None => self
                            .allocate(variable, memory, capacity)
                            .inspect(|&address| initialised.push((index, variable, address)))?,
                    }),
                };
                define(variable.name, variable.linkage, variable.line, global)?;
            }
            for &(line, alias, name) in &unit.aliases {
                let function =
                    scope.get(name).ok_or_else(|| LoadError::at(line, format!("`{name}` is not defined")))?;
                scope.insert(alias, *function);
            }
            self.scopes.push(scope);
        }
        for scope in &mut self.scopes {
            visible.iter().for_each(|(&name, &global)| _ = scope.entry(name).or_insert(global));
        }
        for (unit, variable, address) in initialised {
            let bytes = initial_bytes(variable, &self.scopes[unit])?;
            memory.write(address, &bytes).map_err(|error| LoadError::at(variable.line, error))?;
        }
        Ok(())
    }

    /// Each build numbers its own strings and functions, so those and tables of addresses are not shared.
    fn borrow(&self, variable: &Variable) -> Option<u64> {
        let has_addresses = variable.initial.iter().any(|initial| matches!(initial, Initial::Address { .. }));
        let is_own = has_addresses || variable.name.starts_with('$') || variable.name.starts_with("__unnamed");
        self.lent.get(variable.name).filter(|lent| lent.bytes == variable.bytes && !is_own).map(|lent| lent.address)
    }

    fn allocate(&mut self, variable: &Variable, memory: &Memory, capacity: usize) -> Loaded<u64> {
        let Variable { name, line, bytes, .. } = *variable;
        let constant = variable.storage == Storage::Constant;
        self.constant_bytes += if constant { bytes } else { 0 };
        if self.constant_bytes > MAX_CONSTANT_BYTES {
            return Err(LoadError::at(
                line,
                format!("`{name}` takes constant memory past its {MAX_CONSTANT_BYTES} bytes"),
            ));
        }
        let kind = if variable.managed { MemoryKind::Managed } else { MemoryKind::Device };
        let allocated = memory.allocate(bytes, kind, Some(memory::Variable { name: name.into(), constant }), capacity);
        let address = allocated.map_err(|error| LoadError::at(line, format!("`{name}`: {error}")))?;
        self.allocations.push(address);
        self.variables.entry(name.into()).or_insert(Allocation { address, bytes, kind });
        Ok(address)
    }
}

/// The global and constant variables that are declared inside functions.
fn static_locals<'a>(unit: &'a Unit<'a>) -> impl Iterator<Item = &'a Variable<'a>> {
    unit.functions.iter().flat_map(|function| function.body.iter().flatten()).filter_map(|statement| match statement {
        Statement::Declare(variable) if matches!(variable.storage, Storage::Global | Storage::Constant) => {
            Some(variable)
        }
        _ => None,
    })
}

fn initial_bytes(variable: &Variable, scope: &Globals) -> Loaded<Vec<u8>> {
    let mut bytes = Vec::new();
    for &initial in &variable.initial {
        let bits = match initial {
            Initial::Number(number) => variable.element.literal(number),
            Initial::Padding => 0,
            Initial::Address { name, offset, mask } => {
                let address = match scope.get(name) {
                    Some(&Global::Variable(address)) => address,
                    Some(&Global::Function(index)) => address::function(index),
                    _ => return Err(LoadError::at(variable.line, format!("`{name}` has no fixed address"))),
                };
                (address.wrapping_add_signed(offset) & mask) >> mask.trailing_zeros()
            }
        };
        bytes.extend(&bits.to_le_bytes()[..variable.element.bytes()]);
    }
    Ok(bytes)
}
