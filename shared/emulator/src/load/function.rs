//! Decodes one function, statement by statement.

use std::ops::Range;

use super::builder::{Builder, Scope, Symbol};
use super::depot::Depot;
use super::positions::{Positions, Sources};
use super::symbols::Globals;
use super::{LoadError, Loaded, allocate, atomics, layout};
use crate::isa::{self, Decoded, Decoder, Type};
use crate::memory::address::MAX_LOCAL_BYTES;
use crate::program::{Function, Guard, LocalVariable, Op, Pc, Place, Program, SharedVariable, stack_bytes};
use crate::rules::Checker;
use crate::run::Builtin;
use crate::syntax::{self, SourceVariable, Statement, Storage, Variable};
use crate::timing::Price;

/// Where each of a kernel's parameters lies in its packed arguments.
pub(super) fn pack(parameters: &[Variable]) -> Vec<Range<usize>> {
    let mut end = 0;
    parameters.iter().map(|parameter| append(&mut end, parameter)).collect()
}

fn append(end: &mut usize, variable: &Variable) -> Range<usize> {
    let start = end.next_multiple_of(variable.align);
    *end = start + variable.bytes;
    start..*end
}

/// Adds the function's code and shared variables to `program`.
pub(super) fn decode<'a>(
    declared: &'a syntax::Function<'a>,
    globals: &'a Globals<'a>,
    checker: &mut Checker<'a>,
    (sources, variables): (&Sources, &[SourceVariable]),
    program: &mut Program,
    vectorize: bool,
) -> Loaded<Function> {
    let function = Function {
        name: declared.name.into(),
        is_kernel: declared.is_kernel,
        locals: vec![LocalVariable::default()],
        ..Function::default()
    };
    let builder = Builder::new(globals, vectorize);
    let mut draft = Draft { builder, checker, function, shared: &mut program.shared, labels: Vec::new() };
    draft.checker.enter(declared);
    draft.signature(declared)?;
    match &declared.body {
        Some(body) => {
            draft.builder.depot = Depot::split(body, variables, &mut draft.function.locals);
            draft.body(body, Positions::new(sources))?
        }
        None => draft.function.builtin = Builtin::named(declared.name),
    }
    draft.checker.close_scope();
    let Draft { mut builder, mut function, labels, .. } = draft;
    if stack_bytes(&function.locals) >= MAX_LOCAL_BYTES {
        return Err(LoadError::at(
            declared.line,
            format!("`{}` needs more local memory than a thread has", declared.name),
        ));
    }

    builder.guard = None;
    builder.emit(Op::Return, &[], &[]);
    let mut code = builder.code;
    for target in code.iter_mut().flat_map(|(instruction, _)| instruction.op.targets()) {
        *target = labels[*target as usize];
    }
    let (mut code, origins) = layout::arrange(code);
    atomics::classify(&mut code, &builder.presets, builder.register_count);
    function.presets = builder.presets;
    super::flow::analyse(&mut code, &mut function, builder.register_count);
    allocate::assign_slots(&mut code, &mut function, builder.register_count);
    let mut straight: u16 = 0;
    for instruction in code.iter_mut().rev() {
        let is_plain = matches!(instruction.op, Op::Compute(..)) && instruction.guard.is_none();
        straight = if is_plain { straight.saturating_add(1) } else { 0 };
        instruction.straight = straight;
    }

    let start = program.code.len() as Pc;
    code.iter_mut().flat_map(|instruction| instruction.op.targets()).for_each(|target| *target += start);
    program.code.extend(code);
    program.origins.extend(origins);
    Ok(Function { code: start..program.code.len() as Pc, ..function })
}

struct Draft<'a, 'p> {
    builder: Builder<'a>,
    checker: &'p mut Checker<'a>,
    function: Function,
    shared: &'p mut Vec<SharedVariable>,
    /// The instruction that each label number stands before.
    labels: Vec<Pc>,
}

impl<'a> Draft<'a, '_> {
    fn signature(&mut self, declared: &'a syntax::Function<'a>) -> Loaded<()> {
        declared.parameters.iter().chain(&declared.results).try_for_each(|variable| self.check(variable))?;
        if declared.is_kernel {
            for (parameter, bytes) in declared.parameters.iter().zip(pack(&declared.parameters)) {
                self.builder.scopes[0].names.insert(parameter.name, Symbol::Argument(bytes));
            }
            return Ok(());
        }
        let mut places = |variables: &'a [Variable<'a>]| -> Loaded<Vec<Place>> {
            let place = |variable: &'a Variable<'a>| match self.declare(variable) {
                Some(Symbol::Register(register, _)) => Ok(vec![Place::Register(register)]),
                Some(Symbol::Vector(parts, _)) => Ok(parts.into_iter().map(Place::Register).collect()),
                Some(Symbol::Parameter(bytes)) => Ok(vec![Place::Memory(bytes)]),
                _ => Err(LoadError::at(variable.line, format!("`{}` cannot be a parameter", variable.name))),
            };
            Ok(variables.iter().map(place).collect::<Loaded<Vec<_>>>()?.into_iter().flatten().collect())
        };
        (self.function.parameters, self.function.results) = (places(&declared.parameters)?, places(&declared.results)?);
        Ok(())
    }

    fn check(&mut self, variable: &'a Variable<'a>) -> Loaded<()> {
        self.checker.declare(variable).map_err(|cause| LoadError::at(variable.line, cause))
    }

    fn declare(&mut self, variable: &'a Variable<'a>) -> Option<Symbol> {
        let Variable { element, vector, .. } = *variable;
        let depth = self.builder.scopes.len() - 1;
        let symbol = match (variable.storage, variable.numbered) {
            (Storage::Register, Some(count)) => {
                self.builder.scopes[depth].numbered.insert(variable.name, (count, element, vector));
                return None;
            }
            (Storage::Register, None) => self.builder.registers(element, vector),
            (Storage::Parameter, _) => Symbol::Parameter(append(&mut self.function.locals[0].bytes, variable)),
            (Storage::Local, _) => {
                self.function.locals.push(LocalVariable { bytes: variable.bytes, name: None });
                Symbol::Local(self.function.locals.len() - 1)
            }
            (Storage::Shared, _) => {
                self.shared.push(SharedVariable::declared(variable));
                Symbol::Shared(self.shared.len() - 1)
            }
            // These were allocated with the module's own.
            (Storage::Global | Storage::Constant, _) => return None,
        };
        self.builder.scopes[depth].names.insert(variable.name, symbol.clone());
        Some(symbol)
    }

    /// Opens the scope that `statements` start in, with its labels, since a branch may come before its label.
    fn open_scope(&mut self, statements: &'a [Statement<'a>]) {
        let mut scope = Scope::default();
        let mut depth = 0;
        for statement in statements {
            match statement {
                Statement::OpenScope => depth += 1,
                Statement::CloseScope if depth == 0 => break,
                Statement::CloseScope => depth -= 1,
                Statement::Label { name, .. } if depth == 0 => {
                    scope.names.insert(name, Symbol::Label(self.labels.len() as Pc));
                    self.labels.push(0);
                }
                Statement::BranchTargets { name, labels } if depth == 0 => {
                    scope.names.insert(name, Symbol::BranchTargets(labels.iter().map(|&label| label.into()).collect()));
                }
                _ => {}
            }
        }
        self.builder.scopes.push(scope);
    }

    fn body(&mut self, body: &'a [Statement<'a>], mut positions: Positions) -> Loaded<()> {
        self.open_scope(body);
        for (index, statement) in body.iter().enumerate() {
            match statement {
                Statement::OpenScope => {
                    self.checker.open_scope();
                    self.open_scope(&body[index + 1..]);
                }
                Statement::CloseScope => {
                    self.checker.close_scope();
                    self.builder.scopes.pop();
                }
                Statement::Declare(variable) => {
                    self.check(variable)?;
                    self.declare(variable);
                }
                Statement::Label { name, line } => {
                    self.checker.label(name).map_err(|cause| LoadError::at(*line, cause))?;
                    if let Ok(number) = self.builder.label(name) {
                        self.labels[number as usize] = self.builder.code.len() as Pc;
                    }
                }
                Statement::BranchTargets { .. } => {}
                Statement::Position { at, inlined_at } => positions.move_to(*at, *inlined_at),
                Statement::Instruction(instruction) => {
                    self.builder.origin = positions.origin(instruction.line);
                    self.builder.origin.price = Price::of(instruction.opcode, &instruction.modifiers);
                    self.instruction(instruction).map_err(|cause| {
                        let name = [&[instruction.opcode], &instruction.modifiers[..]].concat().join(".");
                        let source = self.builder.origin.source.first().map(|line| format!(" (from {line})"));
                        LoadError::at(instruction.line, format!("`{name}`{}: {cause}", source.unwrap_or_default()))
                    })?;
                }
            }
        }
        Ok(())
    }

    fn instruction(&mut self, instruction: &'a syntax::Instruction<'a>) -> Decoded {
        self.checker.instruction(instruction)?;
        self.builder.guard = None;
        if let Some(name) = &instruction.guard {
            let register = self.builder.source(name, Type::Predicate)?;
            self.builder.guard = Some(Guard { register, negated: name.negated });
        }
        let moved = self.builder.depot.address_from(instruction).map(|address| self.builder.preset(address, Type::B64));
        let decoder = Decoder::new(instruction, &mut self.builder);
        match moved {
            Some(address) => decoder.give(address),
            None => isa::decode(decoder),
        }
    }
}
