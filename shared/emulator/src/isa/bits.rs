//! Logic, shifts and bit fields.

use super::decoder::Lanewise;
use super::{Decoded, Decoder, Type};
use crate::program::Dependence;

const U32: Type = Type::U32;

/// A mask of the lowest `count` bits.
fn low_bits(count: u64) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

pub(super) fn logic(d: &mut Decoder) -> Decoded {
    let ty = d.ty()?;
    let ones = ty.extend(u64::MAX);
    match d.opcode {
        "and" => d.compute_depending(Dependence::Unless(0), ty, &[ty, ty], Box::new(|[a, b, ..]| a & b)),
        "or" => d.compute_depending(Dependence::Unless(ones), ty, &[ty, ty], Box::new(|[a, b, ..]| a | b)),
        "xor" => d.compute(ty, &[ty, ty], |[a, b, ..]| a ^ b),
        "not" => d.compute(ty, &[ty], |[a, ..]| !a),
        "cnot" => d.compute(ty, &[ty], |[a, ..]| u64::from(a == 0)),
        _ => look_up(d),
    }
}

/// `lop3`. With `.and` or `.or`, it also combines "the result is not 0" with a predicate.
fn look_up(d: &mut Decoder) -> Decoded {
    let apply = |[a, b, c, table]: [u64; 4]| {
        let pick = |input: u64, wanted: u64| if wanted != 0 { input } else { !input };
        let rows = (0..8).filter(|row| table >> row & 1 != 0);
        rows.fold(0, |bits, row| bits | pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1))
    };
    let Some(logic) = d.one_of(&["and", "or"]) else { return d.compute(U32, &[U32; 4], apply) };
    let (output, flag) = d.outputs(U32, Type::Predicate)?;
    let (inputs, other) = (d.typed_inputs(&[U32; 4])?, d.input(Type::Predicate)?);
    d.step(Dependence::All, (output, U32), &inputs, apply);
    if let Some(flag) = flag {
        let needs_both = logic == "and";
        let combine = move |[a, b, ..]: [u64; 4]| u64::from(if needs_both { a != 0 && b != 0 } else { a | b != 0 });
        d.step(Dependence::All, (flag, Type::Predicate), &[(output, U32), (other, Type::Predicate)], combine);
    }
    Ok(())
}

pub(super) fn shift(d: &mut Decoder) -> Decoded {
    let ty = d.integer_type()?;
    match d.opcode {
        "shl" => d.compute(ty, &[ty, U32], |[a, count, ..]| a.unbounded_shl(count as u32)),
        "shr" => d.compute(ty, &[ty, U32], move |[a, count, ..]| (ty.value(a) >> count.min(64)) as u64),
        _ => {
            let (left, clamps) = (d.require(&["l", "r"])? == "l", d.require(&["clamp", "wrap"])? == "clamp");
            d.compute(U32, &[U32; 3], move |[low, high, count, _]| {
                let count = if clamps { count.min(32) } else { count % 32 };
                (high << 32 | low) >> if left { 32 - count } else { count }
            })
        }
    }
}

pub(super) fn search(d: &mut Decoder) -> Decoded {
    let ty = d.integer_type()?;
    let unused = 64 - ty.bits();
    match d.opcode {
        "popc" => d.compute(U32, &[ty], |[a, ..]| a.count_ones().into()),
        "clz" => d.compute(U32, &[ty], move |[a, ..]| a.leading_zeros().saturating_sub(unused).into()),
        "brev" => d.compute(ty, &[ty], move |[a, ..]| a.reverse_bits() >> unused),
        "bfind" => {
            let as_shift = d.flag("shiftamt");
            d.compute(U32, &[ty], move |[a, ..]| match (if ty.value(a) < 0 { !a } else { a }).checked_ilog2() {
                Some(position) if as_shift => (ty.bits() - 1 - position).into(),
                Some(position) => position.into(),
                None => u64::MAX,
            })
        }
        _ => d.compute(U32, &[U32, U32, Type::S32], |[mask, base, offset, _]| {
            let set = (0..32).filter(|bit| mask >> bit & 1 != 0);
            let found = match offset as i64 {
                0 => set.clone().find(|&bit| bit == base),
                nth @ 1.. => set.filter(|&bit| bit >= base).nth(nth as usize - 1),
                nth => set.filter(|&bit| bit <= base).nth_back(nth.unsigned_abs() as usize - 1),
            };
            found.unwrap_or(u64::MAX)
        }),
    }
}

pub(super) fn field(d: &mut Decoder) -> Decoded {
    let ty = d.integer_type()?;
    // The 32-bit forms look only at the low byte of a position or a length.
    let limit = if ty.is_wide() { u64::MAX } else { 0xff };
    match d.opcode {
        "bfe" => d.compute(ty, &[ty, U32, U32], move |[a, position, length, _]| match (length & limit).min(64) {
            0 => 0,
            length => ty.with_bits(length as u32).extend((ty.value(a) >> (position & limit).min(64)) as u64),
        }),
        "bfi" => {
            let insert = move |[field, base, position, length]: [u64; 4]| {
                let position = (position & limit) as u32;
                let mask = low_bits(length & limit).unbounded_shl(position);
                base & !mask | field.unbounded_shl(position) & mask
            };
            d.compute_depending(Dependence::Packed, ty, &[ty, ty, U32, U32], Box::new(insert))
        }
        opcode => {
            let clamps = d.require(&["clamp", "wrap"])? == "clamp";
            let amount = move |count: u64| if clamps { count.min(32) } else { count % 32 };
            if opcode == "bmsk" {
                return d.compute(U32, &[U32; 2], move |[start, length, ..]| low_bits(amount(length)) << amount(start));
            }
            d.compute(ty, &[ty, U32], move |[a, length, ..]| match amount(length) {
                0 => 0,
                length => ty.with_bits(length as u32).extend(a),
            })
        }
    }
}

/// `prmt`: picks four of the eight bytes of two registers.
pub(super) fn permute(d: &mut Decoder) -> Decoded {
    d.require(&["b32"])?;
    // Each named mode is four ordinary selectors, chosen by the low two bits of the third operand.
    let selectors: Option<[u64; 4]> = d.modifier(|mode| match mode {
        "f4e" => Some([0x3210, 0x4321, 0x5432, 0x6543]),
        "b4e" => Some([0x5670, 0x6701, 0x7012, 0x0123]),
        "rc8" => Some([0x0000, 0x1111, 0x2222, 0x3333]),
        "ecl" => Some([0x3210, 0x3211, 0x3222, 0x3333]),
        "ecr" => Some([0x0000, 0x1110, 0x2210, 0x3210]),
        "rc16" => Some([0x1010, 0x3232, 0x1010, 0x3232]),
        _ => None,
    });
    let pick: Box<dyn Lanewise> = Box::new(move |[low, high, selector, _]| {
        let selector = selectors.map_or(selector, |selectors| selectors[selector as usize % 4]);
        (0..4).fold(0, |result, i| {
            let choice = selector >> (4 * i);
            let byte = ((high << 32 | low) >> (8 * (choice & 7))) as i8;
            let byte = if choice & 8 != 0 { byte >> 7 } else { byte };
            result | u64::from(byte as u8) << (8 * i)
        })
    });
    d.compute_depending(Dependence::Packed, U32, &[U32; 3], pick)
}
