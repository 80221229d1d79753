//! The tools that every instruction family decodes with: modifiers, operands, and emitting steps.

use super::softfloat::Rounding;
use super::{Type, vectorized};
use crate::lanes::{Register, each_lane, lanes_of, with_vectors};
use crate::load::Builder;
use crate::program::{Compute, Dependence, Op};
use crate::syntax::{self, Number, Operand};

/// The error says what is wrong with the instruction; the loader adds which one it is, and where.
pub(crate) type Decoded<T = ()> = Result<T, String>;

/// One lane's inputs, each extended to 64 bits as its type requires. Unused ones are 0.
pub(super) type Inputs = [u64; 4];

/// A register, with the type that an instruction takes it for.
pub(super) type Typed = (Register, Type);

pub(crate) struct Decoder<'d, 'a> {
    pub opcode: &'a str,
    pub(super) builder: &'d mut Builder<'a>,
    pub(super) instruction: &'a syntax::Instruction<'a>,
    /// The modifiers and operands that are yet to be understood. Any left at the end are an error.
    modifiers: Vec<&'a str>,
    operands: &'a [Operand<'a>],
}

impl<'d, 'a> Decoder<'d, 'a> {
    pub fn new(instruction: &'a syntax::Instruction<'a>, builder: &'d mut Builder<'a>) -> Self {
        let syntax::Instruction { opcode, modifiers, operands, .. } = instruction;
        // A 128-bit register is held as a vector of two halves.
        let spelled = |word: &'a &'a str| if *word == "b128" { &["v2", "b64"] } else { std::slice::from_ref(word) };
        Self {
            opcode,
            builder,
            instruction,
            modifiers: modifiers.iter().flat_map(spelled).copied().collect(),
            operands,
        }
    }

    /// Decodes it as a copy of `address` to its result, whatever else it says.
    pub fn give(mut self, address: Register) -> Decoded {
        self.output(Type::B64).map(|output| self.assign(output, address))
    }

    pub(super) fn finish(self) -> Decoded {
        match (self.modifiers.first(), self.operands) {
            (Some(modifier), _) => Err(format!("the emulator does not support `.{modifier}` here")),
            (None, [_, ..]) => Err("it has too many operands".into()),
            (None, []) => Ok(()),
        }
    }

    pub(super) fn mentions_float(&self) -> bool {
        self.modifiers.iter().any(|name| Type::named(name).and_then(Type::format).is_some())
    }

    pub(super) fn mentions_type(&self) -> bool {
        self.modifiers.iter().any(|name| Type::named(name).is_some())
    }

    /// Takes the first modifier that `meaning` knows.
    pub(super) fn modifier<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) = self.modifiers.iter().enumerate().find_map(|(i, name)| Some((i, meaning(name)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    pub(super) fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.modifier(|name| names.contains(&name).then_some(name))
    }

    pub(super) fn require(&mut self, names: &[&str]) -> Decoded<&'a str> {
        self.one_of(names).ok_or_else(|| format!("it needs one of .{}", names.join(" .")))
    }

    pub(super) fn flag(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    pub(super) fn ty(&mut self) -> Decoded<Type> {
        self.modifier(Type::named).ok_or_else(|| "it lacks a type that the emulator knows".into())
    }

    pub(super) fn integer_type(&mut self) -> Decoded<Type> {
        let ty = self.ty()?;
        if ty.format().is_some() || ty == Type::Predicate { Err("it needs an integer type".into()) } else { Ok(ty) }
    }

    /// `.rn` and its kin, or with `suffix` "i", `.rni` and its kin.
    pub(super) fn rounding(&mut self, suffix: &str) -> Option<Rounding> {
        self.modifier(|name| match name.strip_suffix(suffix)? {
            "rn" => Some(Rounding::Nearest),
            "rna" => Some(Rounding::NearestAway),
            "rz" => Some(Rounding::Zero),
            "rm" => Some(Rounding::Down),
            "rp" => Some(Rounding::Up),
            _ => None,
        })
    }

    pub(super) fn remaining(&self) -> &'a [Operand<'a>] {
        self.operands
    }

    pub(super) fn operand(&mut self) -> Decoded<&'a Operand<'a>> {
        self.operands.split_off_first().ok_or_else(|| "it has too few operands".into())
    }

    pub(super) fn skip_operands(&mut self) {
        self.operands = &[];
    }

    pub(super) fn immediate(&mut self) -> Decoded<u32> {
        match self.operand()? {
            Operand::Number(Number::Integer(value)) => Ok(*value as u32),
            _ => Err("an operand must be a constant".into()),
        }
    }

    pub(super) fn input(&mut self, ty: Type) -> Decoded<Register> {
        let operand = self.operand()?;
        self.read(operand, ty)
    }

    /// The next operand if there is one, else `default`.
    pub(super) fn input_or(&mut self, ty: Type, default: u64) -> Decoded<Register> {
        if self.operands.is_empty() { Ok(self.builder.constant(default, ty)) } else { self.input(ty) }
    }

    pub(super) fn typed_inputs(&mut self, types: &[Type]) -> Decoded<Vec<Typed>> {
        types.iter().map(|&ty| Ok((self.input(ty)?, ty))).collect()
    }

    pub(super) fn output(&mut self, ty: Type) -> Decoded<Register> {
        let operand = self.operand()?;
        self.write(operand, ty)
    }

    /// `a` or `a|b`.
    pub(super) fn outputs(&mut self, first: Type, second: Type) -> Decoded<(Register, Option<Register>)> {
        match self.operand()? {
            Operand::Pair(a, b) => {
                Ok((self.builder.destination(a, first)?, Some(self.builder.destination(b, second)?)))
            }
            operand => Ok((self.write(operand, first)?, None)),
        }
    }

    /// The items of `{a, b}`, or of a vector register.
    pub(super) fn parts(&mut self, operand: &Operand<'a>) -> Option<Vec<Operand<'a>>> {
        match operand {
            Operand::List(items) => Some(items.clone()),
            Operand::Name(name) => self.builder.parts(name),
            _ => None,
        }
    }

    /// The `count` registers of `{a, b}`, of a vector register, or of one plain operand.
    pub(super) fn vector(&mut self, ty: Type, count: usize, written: bool) -> Decoded<Vec<Register>> {
        let operand = self.operand()?;
        let items = self.parts(operand).unwrap_or_else(|| vec![operand.clone()]);
        if items.len() != count {
            return Err(format!("an operand has {} registers where {count} are needed", items.len()));
        }
        items.iter().map(|item| if written { self.write(item, ty) } else { self.read(item, ty) }).collect()
    }

    pub(super) fn write(&mut self, operand: &Operand<'a>, ty: Type) -> Decoded<Register> {
        // The rules let a pair get here only as `a|_`.
        let (Operand::Name(name) | Operand::Pair(name, _)) = operand else {
            return Err("a result must be a register".into());
        };
        self.builder.destination(name, ty)
    }

    pub(super) fn read(&mut self, operand: &Operand<'a>, ty: Type) -> Decoded<Register> {
        let name = match operand {
            Operand::Number(number) => return Ok(self.builder.constant(ty.literal(*number), ty)),
            Operand::Name(name) => name,
            _ => return Err("an operand must be a register or a constant".into()),
        };
        let register = self.builder.source(name, ty)?;
        let offset = name.offset as u64;
        match (name.negated, ty) {
            (false, _) if offset == 0 => Ok(register),
            (false, _) => Ok(self.derive(ty, &[(register, ty)], move |[a, ..]| a.wrapping_add(offset))),
            (true, Type::Predicate) => Ok(self.derive(ty, &[(register, ty)], |[a, ..]| !a)),
            (true, _) => Err(format!("`{}` cannot be negated here", name.text)),
        }
    }

    pub(super) fn emit(&mut self, op: Op, outputs: &[Register], inputs: &[Register]) {
        self.builder.emit(op, outputs, inputs);
    }

    /// The whole of an instruction whose operands are one result, then inputs of these types.
    pub(super) fn compute(&mut self, result: Type, inputs: &[Type], f: impl Lanewise) -> Decoded {
        self.compute_depending(Dependence::usual(self.opcode, result, inputs), result, inputs, Box::new(f))
    }

    pub(super) fn compute_depending(
        &mut self,
        dependence: Dependence,
        result: Type,
        inputs: &[Type],
        f: Box<dyn Lanewise>,
    ) -> Decoded {
        let output = (self.output(result)?, result);
        let inputs = self.typed_inputs(inputs)?;
        let name = [&[self.opcode], &self.instruction.modifiers[..]].concat().join(".");
        self.named_step(&name, dependence, output, &inputs, f);
        Ok(())
    }

    /// A step that may have a quick form of this name.
    pub(super) fn named_step(
        &mut self,
        name: &str,
        dependence: Dependence,
        output: Typed,
        inputs: &[Typed],
        f: Box<dyn Lanewise>,
    ) {
        let exact_widths = inputs.iter().chain([&output]).all(|(register, ty)| register.wide == ty.is_wide());
        let compute = self.quick(name).filter(|_| exact_widths).unwrap_or_else(|| lane_by_lane(output.1, inputs, f));
        self.emit_compute(compute, dependence, output.0, inputs);
    }

    fn quick(&self, name: &str) -> Option<Compute> {
        self.builder.vectorize.then(|| vectorized::find(name))?
    }

    /// One step of an instruction that takes several.
    pub(super) fn step(&mut self, dependence: Dependence, (output, result): Typed, inputs: &[Typed], f: impl Lanewise) {
        self.emit_compute(lane_by_lane(result, inputs, Box::new(f)), dependence, output, inputs);
    }

    /// A step whose result goes to a new register.
    pub(super) fn derive(&mut self, result: Type, inputs: &[Typed], f: impl Lanewise) -> Register {
        let output = self.builder.temporary(result);
        self.step(Dependence::All, (output, result), inputs, f);
        output
    }

    pub(super) fn assign(&mut self, to: Register, from: Register) {
        let quick = if to.wide == from.wide { self.quick(if to.wide { "mov.b64" } else { "mov.b32" }) } else { None };
        let compute = quick.unwrap_or_else(|| {
            Box::new(|registers, operands, mask| registers.set(operands[0], mask, registers.get(operands[1])))
        });
        self.emit(Op::Compute(compute, Dependence::Copy), &[to], &[from]);
    }

    fn emit_compute(&mut self, compute: Compute, dependence: Dependence, output: Register, inputs: &[Typed]) {
        let inputs: Vec<Register> = inputs.iter().map(|&(register, _)| register).collect();
        self.emit(Op::Compute(compute, dependence), &[output], &inputs);
    }
}

/// An instruction's meaning for one lane.
pub(super) trait Lanewise: Fn(Inputs) -> u64 + Send + Sync + 'static {}
impl<F: Fn(Inputs) -> u64 + Send + Sync + 'static> Lanewise for F {}

fn lane_by_lane(result: Type, inputs: &[Typed], f: Box<dyn Lanewise>) -> Compute {
    let types: Vec<Type> = inputs.iter().map(|&(_, ty)| ty).collect();
    Box::new(move |registers, operands, mask| {
        with_vectors(
            #[inline(always)]
            || {
                let input = |index: usize, lane: usize| match (operands.get(1 + index), types.get(index)) {
                    (Some(&register), Some(ty)) if register.wide => ty.extend(registers.wide(register)[lane]),
                    (Some(&register), Some(ty)) => ty.extend(registers.narrow(register)[lane].into()),
                    _ => 0,
                };
                let mut results = [0; 32];
                for lane in lanes_of(mask) {
                    results[lane] = result.extend(f([input(0, lane), input(1, lane), input(2, lane), input(3, lane)]));
                }
                match operands[0] {
                    output if output.wide => registers.set_wide(output, mask, results),
                    output => registers.set_narrow(output, mask, each_lane(|lane| results[lane] as u32)),
                }
            },
        )
    })
}
