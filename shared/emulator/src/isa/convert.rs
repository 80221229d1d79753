//! `cvt`: conversions between all the types.

use super::float::Finish;
use super::softfloat::{self, Exact, Format, Rounding};
use super::{Decoded, Decoder, Type};

pub(super) fn convert(d: &mut Decoder) -> Decoded {
    if d.flag("pack") {
        return pack(d);
    }
    let (to_whole, rounding) = (d.rounding("i"), d.rounding("").unwrap_or(Rounding::Nearest));
    let finish = Finish::decode(d);
    let stays_finite = d.flag("satfinite");
    let (to, from) = (d.ty()?, d.ty()?);
    // Here `.ftz` concerns only the side that is an `f32`, and nothing on the way to an `f16`.
    let flushes = finish.flushes && to != Type::Float(Format::Half);
    let flushing = |ty: Type| Finish { flushes: flushes && ty == Type::F32, ..finish };
    let (reading, writing) = (flushing(from), flushing(to));
    let read = move |format, bits| {
        let value = reading.input(format, bits);
        to_whole.map_or(value, |rounding| whole(value, rounding))
    };
    match (to.format(), from.format()) {
        (None, None) if finish.saturates => d.compute(to, &[from], move |[a, ..]| to.saturate(from.value(a))),
        (None, None) => d.compute(to, &[from], |[a, ..]| a),
        (None, Some(source)) => {
            to_whole.ok_or("a conversion to an integer needs .rni, .rzi, .rmi or .rpi")?;
            // NaN becomes 0, except that with 64 bits on either side only the top bit is set.
            let from_nan = if to.is_wide() || from.is_wide() { 1 << (to.bits() - 1) } else { 0 };
            d.compute(to, &[from], move |[a, ..]| match read(source, a) {
                value if value.is_nan() => from_nan,
                value => to.saturate(value as i128),
            })
        }
        (Some(format), None) => d.compute(to, &[from], move |[a, ..]| {
            writing.output(format, Exact::integer(from.value(a)).round(format, rounding))
        }),
        (Some(format), Some(source)) => {
            let one = move |bits| {
                let largest = || format.decode(softfloat::convert(f64::MAX, format, Rounding::Zero));
                let value = read(source, bits);
                let value = if stays_finite { value.clamp(-largest(), largest()) } else { value };
                writing.output(format, softfloat::convert(value, format, rounding))
            };
            match to {
                Type::Pair(_) if from != Type::F32 => {
                    let (half, shift) = (Type::Float(source), format.storage_bits());
                    d.compute(to, &[from], move |[a, ..]| {
                        one(half.extend(a >> half.bits())) << shift | one(half.extend(a))
                    })
                }
                Type::Pair(_) => {
                    d.compute(to, &[from, from], move |[high, low, ..]| one(high) << format.storage_bits() | one(low))
                }
                Type::Float(Format::Tensor) if rounding != Rounding::NearestAway => {
                    d.compute(to, &[from], move |[a, ..]| one(a))
                }
                // On the way to TF32, an infinity or a NaN only loses its low bits; `.satfinite` then steps down one.
                Type::Float(Format::Tensor) => d.compute(to, &[from], move |[a, ..]| {
                    if source.decode(a).is_finite() { one(a) } else { (a & !0x1fff) - (u64::from(stays_finite) << 13) }
                }),
                // From an `f64`, a NaN keeps its sign and the start of its payload.
                Type::Float(Format::Brain) if source == Format::Double => d.compute(to, &[from], move |[a, ..]| {
                    if source.decode(a).is_nan() { a >> 48 & 0x8000 | 0x7fc0 | a >> 45 & 0x3f } else { one(a) }
                }),
                _ => d.compute(to, &[from], move |[a, ..]| one(a)),
            }
        }
    }
}

/// What a tensor copy makes of an `f32` that its map calls TF32.
pub(crate) fn to_tf32(bits: u32) -> u32 {
    softfloat::convert(f32::from_bits(bits).into(), Format::Tensor, Rounding::Nearest) as u32
}

fn whole(value: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::Nearest => value.round_ties_even(),
        Rounding::NearestAway => value.round(),
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    }
}

/// `cvt.pack`: saturates two integers, and shifts them into the low end of a third.
fn pack(d: &mut Decoder) -> Decoded {
    d.require(&["sat"])?;
    let name = d.require(&["u16", "s16", "u8", "s8", "u4", "s4", "u2", "s2"])?;
    let bits: u32 = name[1..].parse().map_err(|_| "it lacks a type")?;
    let field = if name.starts_with('s') { Type::Signed(bits) } else { Type::Unsigned(bits) };
    d.require(&["s32"])?;
    let inputs = if d.flag("b32") { 3 } else { 2 };
    let narrow = move |raw| Type::Unsigned(bits).extend(field.saturate(Type::S32.value(raw)));
    d.compute(Type::U32, &[Type::S32; 3][..inputs], move |[a, b, c, _]| c << (2 * bits) | narrow(a) << bits | narrow(b))
}
