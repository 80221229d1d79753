//! The video instructions, which intrinsics such as `__vabsdiffu4` become: arithmetic on bytes and half words.

use super::compare::Comparison;
use super::{Decoded, Decoder, Type};
use crate::lanes::Register;
use crate::program::Dependence;
use crate::syntax::{Name, Operand};

pub(super) fn is_video(opcode: &str) -> bool {
    let name = opcode.strip_suffix(['2', '4']).unwrap_or(opcode);
    ["vadd", "vsub", "vabsdiff", "vmin", "vmax", "vset"].contains(&name)
        || ["vavrg2", "vavrg4", "vshl", "vshr", "vmad"].contains(&opcode)
}

/// An operand, and the bytes or halves of it that a suffix such as `.b3210` or `.h1` names, lowest first.
struct Selected {
    register: Register,
    negated: bool,
    bits: u32,
    parts: Vec<u32>,
}

impl Selected {
    fn decode(d: &mut Decoder, written: bool) -> Decoded<Self> {
        let (plain, suffix, negated) = match d.operand()? {
            Operand::Name(name) => {
                (Operand::Name(Name { suffix: None, negated: false, ..*name }), name.suffix, name.negated)
            }
            other => (other.clone(), None, false),
        };
        let register = if written { d.write(&plain, Type::B32)? } else { d.read(&plain, Type::B32)? };
        let (bits, digits) = match suffix.map(|suffix| suffix.split_at_checked(1)) {
            None => (32, ""),
            Some(Some(("b", digits))) => (8, digits),
            Some(Some(("h", digits))) => (16, digits),
            _ => return Err("a selector must start with .b or .h".into()),
        };
        let parts: Option<Vec<u32>> = digits.chars().rev().map(|digit| digit.to_digit(64 / bits)).collect();
        Ok(Self { register, negated, bits, parts: parts.ok_or("a selector is out of range")? })
    }

    /// The type and the shift of the one part that a scalar instruction uses.
    fn field(&self, ty: Type) -> (Type, u32) {
        (ty.with_bits(self.bits), self.bits * self.parts.first().unwrap_or(&0))
    }
}

/// What the modifiers say.
#[derive(Clone, Copy)]
struct Form {
    /// The types of the result and of the two inputs.
    types: [Type; 3],
    saturates: bool,
    comparison: Option<Comparison>,
    primary: fn(i128, i128) -> i128,
    /// Folds the third input into the result.
    secondary: Option<fn(i128, i128) -> i128>,
}

impl Form {
    fn apply(self, a: i128, b: i128, result_bits: u32) -> i128 {
        let value = self.comparison.map_or_else(|| (self.primary)(a, b), |wanted| wanted.holds(Some(a.cmp(&b))).into());
        let result = self.types[0].with_bits(result_bits);
        if self.saturates { result.value(result.saturate(value)) } else { value }
    }
}

pub(super) fn decode(d: &mut Decoder) -> Decoded {
    let name = d.opcode.trim_end_matches(['2', '4']);
    let comparison =
        if name == "vset" { Some(d.modifier(Comparison::named).ok_or("it lacks a comparison")?) } else { None };
    let result = if name == "vset" { Type::U32 } else { d.integer_type()? };
    let types = [result, d.integer_type()?, d.integer_type()?];
    let clamps = name.starts_with("vsh") && d.require(&["clamp", "wrap"])? == "clamp";
    let primary: fn(i128, i128) -> i128 = match name {
        "vadd" => |a, b| a + b,
        "vsub" => |a, b| a - b,
        "vabsdiff" => |a, b| (a - b).abs(),
        "vmin" => i128::min,
        "vmax" => i128::max,
        "vavrg" => |a, b| (a + b + i128::from(a + b >= 0)) >> 1,
        "vshl" if clamps => |a, b| a << b.clamp(0, 32),
        "vshl" => |a, b| a << (b & 31),
        "vshr" if clamps => |a, b| a >> b.clamp(0, 32),
        "vshr" => |a, b| a >> (b & 31),
        _ => |a, b| a * b,
    };
    let secondary = d.one_of(&["add", "min", "max"]).map(|name| match name {
        "add" => (|a, b| a + b) as fn(i128, i128) -> i128,
        "min" => i128::min,
        _ => i128::max,
    });
    let form = Form { types, saturates: d.flag("sat"), comparison, primary, secondary };

    let (output, a, b) = (Selected::decode(d, true)?, Selected::decode(d, false)?, Selected::decode(d, false)?);
    let c = if d.remaining().is_empty() { None } else { Some(Selected::decode(d, false)?) };
    let third = c.as_ref().map_or_else(|| d.builder.constant(0, Type::B32), |c| c.register);
    let inputs = [a.register, b.register, third].map(|register| (register, Type::B32));
    let target = (output.register, Type::B32);
    let f = match d.opcode.chars().last() {
        Some('2') => packed(form, 2, output, a, b)?,
        Some('4') => packed(form, 4, output, a, b)?,
        _ if name == "vmad" => multiply_add(d, form, &a, &b, c.is_some_and(|c| c.negated)),
        _ => scalar(form, &output, &a, &b),
    };
    d.step(Dependence::All, target, &inputs, move |[a, b, c, _]| f(a, b, c));
    Ok(())
}

type Operation = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

/// `base` with the low `bits` of `value` put in at `shift`.
fn merge(base: u64, value: i128, bits: u32, shift: u32) -> u64 {
    let mask = Type::Unsigned(bits).extend(u64::MAX) << shift;
    base & !mask | (value as u64) << shift & mask
}

fn scalar(form: Form, output: &Selected, a: &Selected, b: &Selected) -> Operation {
    let [(result, result_shift), (left, left_shift), (right, right_shift)] =
        [output.field(form.types[0]), a.field(form.types[1]), b.field(form.types[2])];
    Box::new(move |a, b, c| {
        let value = form.apply(left.value(a >> left_shift), right.value(b >> right_shift), result.bits());
        match form.secondary {
            Some(secondary) => secondary(value, form.types[0].value(c)) as u64,
            None => merge(c, value, result.bits(), result_shift),
        }
    })
}

fn multiply_add(d: &mut Decoder, form: Form, a: &Selected, b: &Selected, subtracts: bool) -> Operation {
    let plus_one = i128::from(d.flag("po"));
    let scale = d.one_of(&["shr7", "shr15"]).map_or(0, |name| if name == "shr7" { 7 } else { 15 });
    let [(left, left_shift), (right, right_shift)] = [a.field(form.types[1]), b.field(form.types[2])];
    let negates = a.negated != b.negated;
    let result = if left.is_signed() || right.is_signed() || negates || subtracts { Type::S32 } else { Type::U32 };
    Box::new(move |a, b, c| {
        let (product, term) = (left.value(a >> left_shift) * right.value(b >> right_shift), result.value(c));
        let sum = (if negates { -product } else { product } + if subtracts { -term } else { term } + plus_one) >> scale;
        if form.saturates { result.saturate(sum) } else { sum as u64 }
    })
}

/// The forms that work on `count` parts at once. Selectors number the parts of both inputs together.
fn packed(form: Form, count: u32, output: Selected, a: Selected, b: Selected) -> Decoded<Operation> {
    let bits = 32 / count;
    let or_default = |operand: Selected, first: u32| match operand.parts[..] {
        [] => Ok((first..first + count).collect()),
        _ if operand.bits == bits => Ok(operand.parts),
        _ => Err("a selector has the wrong width"),
    };
    let (written, left, right): (Vec<u32>, Vec<u32>, Vec<u32>) =
        (or_default(output, 0)?, or_default(a, 0)?, or_default(b, count)?);
    if left.len() != count as usize || right.len() != count as usize || written.iter().any(|&part| part >= count) {
        return Err("a selector has the wrong length".into());
    }
    Ok(Box::new(move |a, b, c| {
        let part = |ty: Type, index: u32| ty.with_bits(bits).value((b << 32 | a) >> (bits * index));
        written.iter().fold(c, |result, &i| {
            let value = form.apply(part(form.types[1], left[i as usize]), part(form.types[2], right[i as usize]), bits);
            match form.secondary {
                Some(_) => result.wrapping_add(value as u64),
                None => merge(result, value, bits, bits * i),
            }
        })
    }))
}
