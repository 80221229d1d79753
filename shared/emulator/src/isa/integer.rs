//! Integer arithmetic.

use super::decoder::Inputs;
use super::{Decoded, Decoder, Type};
use crate::program::Dependence;

/// `add`, `sub`, `mul` and `mad`, with their 24-bit and carrying forms: a product or a plain term, plus another term.
pub(super) fn sum_of_product(d: &mut Decoder) -> Decoded {
    let ty = d.integer_type()?;
    let (multiplies, adds) = (d.opcode.starts_with('m'), !d.opcode.starts_with("mul"));
    let (subtracts, carries_in) = (d.opcode.starts_with("sub"), d.opcode.ends_with('c'));
    let (saturates, carries_out) = (d.flag("sat"), d.flag("cc"));
    let part = if multiplies { d.require(&["lo", "hi", "wide"])? } else { "lo" };
    if part == "wide" && ty.is_wide() {
        return Err("`.wide` needs a type of 16 or 32 bits".into());
    }
    let result = if part == "wide" { ty.with_bits(2 * ty.bits()) } else { ty };
    let (factor, high_shift) = if d.opcode.ends_with("24") { (ty.with_bits(24), 16) } else { (ty, ty.bits()) };
    let shift = if part == "hi" { high_shift } else { 0 };

    let mut types = vec![ty; if multiplies { 2 } else { 1 }];
    types.extend(adds.then_some(result));
    // Carries come from unsigned sums, and saturation from signed ones.
    let term = if saturates { result } else { Type::Unsigned(result.bits()) };
    let sum = move |[a, b, c, d]: Inputs| {
        let product = || (factor.value(a).wrapping_mul(factor.value(b)) >> shift) as u64;
        let (first, second, carry) = if multiplies { (product(), c, d) } else { (a, b, c) };
        // The hardware subtracts by adding the complement, so its flag is set when there is no borrow.
        // NVIDIA's own 128-bit division relies on that.
        let (second, carry) = if subtracts { (!second, if carries_in { carry } else { 1 }) } else { (second, carry) };
        term.value(first) + term.value(second) + i128::from(carry)
    };
    let value = move |inputs| if saturates { result.saturate(sum(inputs)) } else { sum(inputs) as u64 };
    if !carries_in && !carries_out {
        let dependence = if d.opcode == "add" && !saturates { Dependence::Sum } else { Dependence::All };
        return d.compute_depending(dependence, result, &types, Box::new(value));
    }

    let output = d.output(result)?;
    let mut inputs = d.typed_inputs(&types)?;
    let carry = d.builder.carry_flag();
    inputs.extend(carries_in.then_some((carry, Type::Predicate)));
    let next_carry = carries_out.then(|| d.derive(Type::Predicate, &inputs, move |x| (sum(x) >> result.bits()) as u64));
    d.step(Dependence::All, (output, result), &inputs, value);
    if let Some(next_carry) = next_carry {
        d.assign(carry, next_carry);
    }
    Ok(())
}

pub(super) fn arithmetic(d: &mut Decoder) -> Decoded {
    let ty = d.integer_type()?;
    // PTX leaves division by zero to the machine; NVIDIA's GPUs give all ones.
    let (inputs, f): (usize, fn(i128, i128, i128) -> i128) = match d.opcode {
        "div" => (2, |a, b, _| a.checked_div(b).unwrap_or(-1)),
        "rem" => (2, |a, b, _| a.checked_rem(b).unwrap_or(-1)),
        "abs" => (1, |a, _, _| a.abs()),
        "neg" => (1, |a, _, _| -a),
        "min" => (2, |a, b, _| a.min(b)),
        "max" => (2, |a, b, _| a.max(b)),
        _ => (3, |a, b, c| (a - b).abs() + c),
    };
    let least = if d.flag("relu") { 0 } else { i128::MIN };
    d.compute(ty, &[ty; 3][..inputs], move |[a, b, c, _]| f(ty.value(a), ty.value(b), ty.value(c)).max(least) as u64)
}

/// `add`, `min` and `max` of two halves at once.
pub(super) fn of_pairs(d: &mut Decoder) -> Decoded {
    let half = if d.require(&["s16x2", "u16x2"])? == "s16x2" { Type::Signed(16) } else { Type::Unsigned(16) };
    let least = if d.flag("relu") { 0 } else { i128::MIN };
    let f: fn(i128, i128) -> i128 = match d.opcode {
        "add" => |a, b| a + b,
        "min" => i128::min,
        _ => i128::max,
    };
    let one = move |a: u64, b: u64| f(half.value(a), half.value(b)).max(least) as u64 & 0xffff;
    d.compute_depending(
        Dependence::Halves,
        Type::B32,
        &[Type::B32; 2],
        Box::new(move |[a, b, ..]: Inputs| one(a >> 16, b >> 16) << 16 | one(a, b)),
    )
}

/// `dp4a` and `dp2a`.
pub(super) fn dot_product(d: &mut Decoder) -> Decoded {
    let terms = if d.opcode == "dp4a" { 4 } else { 2 };
    let first_byte = if terms == 2 && d.require(&["lo", "hi"])? == "hi" { 2 } else { 0 };
    let (left, right) = (d.integer_type()?.with_bits(32 / terms), d.integer_type()?.with_bits(8));
    d.compute(Type::B32, &[Type::B32; 3], move |[a, b, c, _]| {
        let product = |i| left.extend(a >> (i * left.bits())).wrapping_mul(right.extend(b >> (8 * (first_byte + i))));
        (0..terms).map(product).fold(c, u64::wrapping_add)
    })
}
