//! Comparisons and selections.

use std::cmp::Ordering;

use super::decoder::Inputs;
use super::float::{Finish, per_element};
use super::softfloat::{self, Rounding};
use super::{Decoded, Decoder, Type};
use crate::program::Dependence;

const PREDICATE: Type = Type::Predicate;

/// The outcomes for which a comparison is true.
#[derive(Clone, Copy)]
pub(super) struct Comparison {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    pub unordered: bool,
}

impl Comparison {
    pub fn named(name: &str) -> Option<Self> {
        let (ordered, unordered) = name.strip_suffix('u').map_or((name, name == "nan"), |ordered| (ordered, true));
        let (less, equal, greater) = match ordered {
            "eq" => (false, true, false),
            "ne" => (true, false, true),
            "lt" | "lo" => (true, false, false),
            "le" | "ls" => (true, true, false),
            "gt" | "hi" => (false, false, true),
            "ge" | "hs" => (false, true, true),
            "num" => (true, true, true),
            "nan" => (false, false, false),
            _ => return None,
        };
        Some(Self { less, equal, greater, unordered })
    }

    pub fn holds(self, outcome: Option<Ordering>) -> bool {
        match outcome {
            Some(Ordering::Less) => self.less,
            Some(Ordering::Equal) => self.equal,
            Some(Ordering::Greater) => self.greater,
            None => self.unordered,
        }
    }
}

/// `set` and `setp`.
pub(super) fn set(d: &mut Decoder) -> Decoded {
    let comparison = d.modifier(Comparison::named).ok_or("it lacks a comparison")?;
    let logic = d.one_of(&["and", "or", "xor"]);
    let (dependence, combine): (Dependence, fn(u64, u64) -> u64) = match logic {
        Some("and") => (Dependence::Unless(0), |a, b| a & b),
        Some("or") => (Dependence::Unless(1), |a, b| a | b),
        _ => (Dependence::All, |a, b| a ^ b),
    };
    let finish = Finish { flushes: d.flag("ftz"), saturates: false, rectifies: false };
    let result = if d.opcode == "set" { d.ty()? } else { PREDICATE };
    let ty = d.ty()?;
    let is_pair = matches!(ty, Type::Pair(_));
    let test = move |a: u64, b: u64| {
        u64::from(comparison.holds(match ty.format() {
            Some(format) => finish.input(format, a).partial_cmp(&finish.input(format, b)),
            None => Some(ty.value(a).cmp(&ty.value(b))),
        }))
    };
    let types = [ty, ty, PREDICATE];
    let types = &types[..if logic.is_some() { 3 } else { 2 }];

    if d.opcode == "set" {
        let ones = if is_pair { 0xffff } else { u64::MAX };
        let truth = result.format().map_or(ones, |format| softfloat::convert(1.0, format, Rounding::Nearest));
        return d.compute(result, types, move |[a, b, c, _]| {
            per_element(ty, [a, b, 0], |[a, b, _]| combine(test(a, b), c) * truth)
        });
    }
    if logic.is_none() && !matches!(d.remaining(), [crate::syntax::Operand::Pair(..), ..]) {
        return d.compute(PREDICATE, types, move |[a, b, ..]| test(a, b));
    }
    // The second result is the opposite of the first or, for a pair, the test of the upper halves.
    let (first, second) = d.outputs(PREDICATE, PREDICATE)?;
    let operands = d.typed_inputs(&[ty, ty])?;
    let other = if logic.is_some() { d.input(PREDICATE)? } else { d.builder.constant(0, PREDICATE) };
    let tests = [
        d.derive(PREDICATE, &operands, move |[a, b, ..]| test(a, b)),
        d.derive(PREDICATE, &operands, move |[a, b, ..]| if is_pair { test(a >> 16, b >> 16) } else { !test(a, b) }),
    ];
    let other = d.derive(PREDICATE, &[(other, PREDICATE)], |[c, ..]| c);
    for (output, tested) in [first].into_iter().chain(second).zip(tests) {
        let inputs = [(tested, PREDICATE), (other, PREDICATE)];
        d.step(dependence, (output, PREDICATE), &inputs, move |[a, b, ..]| combine(a, b));
    }
    Ok(())
}

/// `selp` and `slct`.
pub(super) fn select(d: &mut Decoder) -> Decoded {
    let ty = d.ty()?;
    if d.opcode == "selp" {
        let choose = |[a, b, first, _]: Inputs| if first != 0 { a } else { b };
        return d.compute_depending(Dependence::Selected, ty, &[ty, ty, PREDICATE], Box::new(choose));
    }
    let finish = Finish { flushes: d.flag("ftz"), saturates: false, rectifies: false };
    let tested = d.ty()?;
    d.compute(ty, &[ty, ty, tested], move |[a, b, c, _]| {
        let first = tested.format().map_or(tested.value(c) >= 0, |format| finish.input(format, c) >= 0.0);
        if first { a } else { b }
    })
}
