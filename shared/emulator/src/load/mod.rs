//! Turns PTX texts into a module: links their names, decodes their functions, and sets up their variables.

mod allocate;
mod atomics;
mod builder;
mod depot;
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

use crate::memory::Memory;
use crate::program::{PC_BITS, Program};
use crate::rules::{Checker, NEWEST_VERSION};
use crate::syntax::{self, SyntaxError};
use crate::{Card, Module, Settings};

/// PTX that is malformed, or that uses something the emulator lacks. Its text names the cause and the line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadError {
    message: String,
    version_too_new: bool,
}

impl LoadError {
    fn at(line: u32, message: impl fmt::Display) -> Self {
        Self { message: format!("PTX line {line}: {message}"), version_too_new: false }
    }

    /// Whether the cause is a `.version` newer than a CUDA 13.0 driver reads.
    pub fn is_version_too_new(&self) -> bool {
        self.version_too_new
    }
}

impl From<SyntaxError> for LoadError {
    fn from(SyntaxError { line, message }: SyntaxError) -> Self {
        Self::at(line, message)
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for LoadError {}

type Loaded<T> = Result<T, LoadError>;

/// `vectorize` is off only in the test that compares the quick forms of instructions with the general ones.
pub(crate) fn load(texts: &[&str], memory: &Memory, settings: &Settings, vectorize: bool) -> Loaded<Module> {
    load_into(Linked::default(), texts, memory, settings, vectorize)
}

/// Loads another build of `original`'s source, which shares its variables.
pub(crate) fn load_beside(original: &Module, text: &str, memory: &Memory, settings: &Settings) -> Loaded<Module> {
    load_into(Linked { lent: original.variables.clone(), ..Linked::default() }, &[text], memory, settings, true)
}

fn load_into(
    linked: Linked<'static>,
    texts: &[&str],
    memory: &Memory,
    settings: &Settings,
    vectorize: bool,
) -> Loaded<Module> {
    let units = texts.iter().map(|text| parse(text, settings.card)).collect::<Loaded<Vec<_>>>()?;
    let checkers = units.iter().map(Checker::new).collect::<Result<_, _>>()?;
    let mut linked: Linked = linked;
    let built =
        linked.link(&units, memory, settings.memory).and_then(|()| build(texts, &units, checkers, &linked, vectorize));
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

fn parse<'a>(text: &'a str, card: &Card) -> Loaded<syntax::Unit<'a>> {
    let unit = syntax::parse(text, card)?;
    let (line, version) = (unit.version_line, unit.level.version);
    if version > NEWEST_VERSION && !is_from_its_own_compiler(text, version) {
        let [found, newest] = [version, NEWEST_VERSION].map(|version| f64::from(version) / 10.0);
        let message =
            format!("`.version {found:.1}` is newer than {newest:.1}, the last that a CUDA 13.0 driver reads");
        return Err(LoadError { version_too_new: true, ..LoadError::at(line, message) });
    }
    Ok(unit)
}

/// CUDA 13.x writes PTX 9.x, and says so in a comment. Lessons compile with whichever CUDA 13 is installed, and what it
/// writes must run.
fn is_from_its_own_compiler(text: &str, version: u32) -> bool {
    version / 10 == 9 && text.contains(&format!("// Cuda compilation tools, release 13.{},", version % 10))
}

fn build<'a>(
    texts: &[&str],
    units: &'a [syntax::Unit<'a>],
    mut checkers: Vec<Checker<'a>>,
    linked: &'a Linked<'a>,
    vectorize: bool,
) -> Loaded<Program> {
    let mut program = Program { shared: linked.shared.clone(), ..Program::default() };
    let sources: Vec<_> = texts.iter().zip(units).map(|(text, unit)| positions::Sources::new(text, unit)).collect();
    for &(unit, declared) in &linked.functions {
        let function = function::decode(
            declared,
            &linked.scopes[unit],
            &mut checkers[unit],
            (&sources[unit], &units[unit].source_variables),
            &mut program,
            vectorize,
        )?;
        program.functions.push(function);
        if program.code.len() >= (1 << PC_BITS) - 1 {
            return Err(LoadError::at(declared.line, "the module has more instructions than the emulator can hold"));
        }
    }
    for (index, &(unit, declared)) in linked.functions.iter().enumerate().filter(|(_, (_, f))| f.is_kernel) {
        let entry = entry::describe(&program, index, declared, units[unit].level, linked.constant_bytes)?;
        program.functions[index].kernel = Some(Arc::new(entry));
    }
    Ok(program)
}
