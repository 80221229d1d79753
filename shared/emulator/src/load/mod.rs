//! Turns PTX texts into a module: links their names, decodes their functions, and sets up their variables.

mod allocate;
mod atomics;
mod builder;
mod entry;
mod flow;
mod function;
mod layout;
mod positions;
mod symbols;

use std::fmt;
use std::sync::Arc;

pub(crate) use builder::Builder;
use symbols::Linked;

use crate::Module;
use crate::memory::Memory;
use crate::program::{PC_BITS, Program};
use crate::syntax::{self, SyntaxError};

/// PTX that is malformed, or that uses something the emulator lacks. Its text names the cause and the line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadError(String);

impl LoadError {
    fn at(line: u32, message: impl fmt::Display) -> Self {
        Self(format!("PTX line {line}: {message}"))
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for LoadError {}

type Loaded<T> = Result<T, LoadError>;

/// `vectorize` is off only in the test that compares the quick forms of instructions with the general ones.
pub(crate) fn load(texts: &[&str], memory: &Memory, capacity: usize, vectorize: bool) -> Loaded<Module> {
    let parse = |text| syntax::parse(text).map_err(|SyntaxError { line, message }| LoadError::at(line, message));
    let units = texts.iter().copied().map(parse).collect::<Loaded<Vec<_>>>()?;
    let mut linked = Linked::default();
    let built = linked.link(&units, memory, capacity).and_then(|()| build(texts, &units, &linked, vectorize));
    if built.is_err() {
        // Each was just allocated, so freeing it cannot fail.
        linked.allocations.iter().for_each(|&address| _ = memory.free(address));
    }
    Ok(Module {
        program: Arc::new(built?),
        variables: Arc::new(linked.variables),
        allocations: linked.allocations.into(),
    })
}

fn build<'a>(
    texts: &[&str],
    units: &'a [syntax::Unit<'a>],
    linked: &'a Linked<'a>,
    vectorize: bool,
) -> Loaded<Program> {
    let mut program = Program { shared: linked.shared.clone(), ..Program::default() };
    let sources: Vec<_> = texts.iter().zip(units).map(|(text, unit)| positions::Sources::new(text, unit)).collect();
    for &(unit, declared) in &linked.functions {
        let function = function::decode(declared, &linked.scopes[unit], &sources[unit], &mut program, vectorize)?;
        program.functions.push(function);
        if program.code.len() >= (1 << PC_BITS) - 1 {
            return Err(LoadError::at(declared.line, "the module has more instructions than the emulator can hold"));
        }
    }
    for (index, &(unit, declared)) in linked.functions.iter().enumerate().filter(|(_, (_, f))| f.is_kernel) {
        let entry = entry::describe(&program, index, declared, units[unit].target, linked.constant_bytes)?;
        program.functions[index].kernel = Some(Arc::new(entry));
    }
    Ok(program)
}
