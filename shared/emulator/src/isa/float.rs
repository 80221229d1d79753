//! Float arithmetic in every format, single or paired.

use std::num::FpCategory;

use super::softfloat::{self, Format, Rounding};
use super::{Decoded, Decoder, Type};

/// What `.ftz`, `.sat` and `.relu` do to a result.
#[derive(Clone, Copy)]
pub(super) struct Finish {
    pub flushes: bool,
    pub saturates: bool,
    pub rectifies: bool,
}

impl Finish {
    pub fn decode(d: &mut Decoder) -> Self {
        Self { flushes: d.flag("ftz"), saturates: d.flag("sat"), rectifies: d.flag("relu") }
    }

    pub fn input(self, format: Format, bits: u64) -> f64 {
        format.decode(if self.flushes { format.flush(bits) } else { bits })
    }

    pub fn output(self, format: Format, bits: u64) -> u64 {
        let bits = if self.flushes { format.flush(bits) } else { bits };
        if !self.saturates && !self.rectifies {
            return bits;
        }
        match format.decode(bits) {
            value if value.is_nan() && self.rectifies => bits,
            value if value.is_nan() || value <= 0.0 => 0,
            value if value > 1.0 && self.saturates => softfloat::convert(1.0, format, Rounding::Nearest),
            _ => bits,
        }
    }
}

/// Applies `f` to a float, or to each half of a pair.
pub(super) fn per_element(ty: Type, inputs: [u64; 3], f: impl Fn([u64; 3]) -> u64) -> u64 {
    match ty {
        Type::Pair(_) => f(inputs.map(|bits| bits & 0xffff)) | f(inputs.map(|bits| bits >> 16 & 0xffff)) << 16,
        _ => f(inputs),
    }
}

type Operation = fn([f64; 3], Format, Rounding) -> u64;

pub(super) fn arithmetic(d: &mut Decoder) -> Decoded {
    use softfloat::{add, convert, divide, fused_multiply_add, multiply, square_root};
    let ty = d.ty()?;
    let format = ty.format().ok_or("it needs a float type")?;
    let rounding = d.rounding("").unwrap_or(Rounding::Nearest);
    let finish = Finish::decode(d);
    let sign = format.sign_bit();
    match d.opcode {
        "abs" => return signs(d, ty, finish, 1, move |[a, ..]| a & !sign),
        "neg" => return signs(d, ty, finish, 1, move |[a, ..]| a ^ sign),
        "copysign" => return signs(d, ty, finish, 2, move |[a, b, _]| a & sign | b & !sign),
        _ => {}
    }
    // The approximate forms are computed as exactly as the host can, which is within every bound that PTX states.
    let approximate = d.one_of(&["approx", "full"]) == Some("approx");
    let keeps_nan = matches!(d.opcode, "min" | "max") && d.flag("NaN");
    let mixes_signs = d.flag("xorsign") && d.flag("abs");
    let (inputs, operation): (usize, Operation) = match d.opcode {
        "add" => (2, |[a, b, _], f, r| add(a, b, f, r)),
        "sub" => (2, |[a, b, _], f, r| add(a, -b, f, r)),
        "mul" => (2, |[a, b, _], f, r| multiply(a, b, f, r)),
        "fma" | "mad" => (3, fused_multiply_add),
        "div" if approximate => (2, |[a, b, _], f, r| divide(a, overflow_for_reciprocal(b), f, r)),
        "div" => (2, |[a, b, _], f, r| divide(a, b, f, r)),
        "rcp" if approximate && ty == Type::F64 => (1, |[a, ..], _, _| high_word(1.0 / f64::from_bits(high_word(a)))),
        "rsqrt" if finish.flushes && ty == Type::F64 => {
            (1, |[a, ..], _, _| high_word(1.0 / f64::from_bits(high_word(a)).sqrt()))
        }
        "rcp" => (1, |[a, ..], f, r| divide(1.0, a, f, r)),
        "sqrt" => (1, |[a, ..], f, r| square_root(a, f, r)),
        "rsqrt" => (1, |[a, ..], f, r| convert(1.0 / a.sqrt(), f, r)),
        "sin" => (1, |[a, ..], f, r| convert(a.sin(), f, r)),
        "cos" => (1, |[a, ..], f, r| convert(a.cos(), f, r)),
        "lg2" => (1, |[a, ..], f, r| convert(a.log2(), f, r)),
        "ex2" => (1, |[a, ..], f, r| convert(a.exp2(), f, r)),
        "tanh" => (1, |[a, ..], f, r| convert(a.tanh(), f, r)),
        "min" => (2, |[a, b, _], f, r| convert(minimum(a, b), f, r)),
        _ => (2, |[a, b, _], f, r| convert(-minimum(-a, -b), f, r)),
    };
    d.compute(ty, &[ty; 3][..inputs], move |[a, b, c, _]| {
        per_element(ty, [a, b, c], |bits| {
            let values = bits.map(|bits| finish.input(format, if mixes_signs { bits & !sign } else { bits }));
            if keeps_nan && values.iter().any(|value| value.is_nan()) {
                return format.nan();
            }
            match finish.output(format, operation(values, format, rounding)) {
                result if mixes_signs && result != format.nan() => result | (bits[0] ^ bits[1]) & sign,
                result => result,
            }
        })
    })
}

/// An instruction that changes only the sign bit.
fn signs(
    d: &mut Decoder,
    ty: Type,
    finish: Finish,
    inputs: usize,
    f: impl Fn([u64; 3]) -> u64 + Send + Sync + 'static,
) -> Decoded {
    let format = ty.format().ok_or("it needs a float type")?;
    d.compute(ty, &[ty; 2][..inputs], move |[a, b, ..]| {
        per_element(ty, [a, b, 0], |bits| finish.output(format, f(bits)))
    })
}

/// PTX's `min`: a number wins over NaN, and −0 is less than +0.
#[inline(always)]
pub(super) fn minimum(a: f64, b: f64) -> f64 {
    if b.is_nan() || a < b || (a == b && a.is_sign_negative()) { a } else { b }
}

/// `div.approx` multiplies by a reciprocal, which is zero for a divisor above 2^126.
#[inline(always)]
pub(super) fn overflow_for_reciprocal(divisor: f64) -> f64 {
    if divisor.abs() > 2f64.powi(126) { divisor * f64::INFINITY } else { divisor }
}

/// The quick `f64` approximations read and write only the upper 32 bits.
fn high_word(value: f64) -> u64 {
    if value.is_nan() { 0x7fff_ffff << 32 } else { value.to_bits() >> 32 << 32 }
}

/// `testp`.
pub(super) fn classify(d: &mut Decoder) -> Decoded {
    use FpCategory::{Infinite, Nan, Normal, Subnormal, Zero};
    let accepted: &[FpCategory] =
        match d.require(&["finite", "infinite", "number", "notanumber", "normal", "subnormal"])? {
            "finite" => &[Zero, Subnormal, Normal],
            "infinite" => &[Infinite],
            "number" => &[Zero, Subnormal, Normal, Infinite],
            "notanumber" => &[Nan],
            "normal" => &[Zero, Normal],
            _ => &[Subnormal],
        };
    let ty = if d.require(&["f32", "f64"])? == "f32" { Type::F32 } else { Type::F64 };
    d.compute(Type::Predicate, &[ty], move |[a, ..]| {
        let category = if ty.is_wide() { f64::from_bits(a).classify() } else { f32::from_bits(a as u32).classify() };
        accepted.contains(&category).into()
    })
}
