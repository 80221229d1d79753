//! `ldmatrix`, `mma` and `wmma`: their shapes, types and operands.

use super::access::{address, space};
use super::softfloat::{Format, Rounding};
use super::tensor_core::{Arithmetic, Role, per_register};
use super::{Decoded, Decoder, Fragment, Multiply, QuickMultiply, Type};
use crate::program::{Access, Op};

const F16: Type = Type::Float(Format::Half);

/// A `wmma.load` or `wmma.store`.
pub(crate) struct Tile {
    pub fragment: Fragment,
    pub access: Access,
    pub row_major: bool,
    pub stores: bool,
}

pub(super) fn whole_warp(d: &mut Decoder) -> Decoded {
    d.flag("aligned");
    d.require(&["sync"]).map(drop)
}

/// `ldmatrix`, `stmatrix` and `movmatrix`.
pub(super) fn load_matrix(d: &mut Decoder) -> Decoded {
    whole_warp(d)?;
    d.require(&["m8n8"])?;
    d.require(&["b16"])?;
    let transpose = d.flag("trans");
    if d.opcode == "movmatrix" {
        let (output, input) = (d.output(Type::B32)?, d.input(Type::B32)?);
        d.emit(Op::TransposeMatrix, &[output], &[input]);
        return Ok(());
    }
    let count = usize::from(d.require(&["x1", "x2", "x4"])?.as_bytes()[1] - b'0');
    let space = space(d);
    if d.opcode == "stmatrix" {
        let (base, access) = address(d, space, Type::B32, 4)?;
        let inputs = [vec![base], d.vector(Type::B32, count, false)?].concat();
        d.emit(Op::StoreMatrix { access, transpose }, &[], &inputs);
        return Ok(());
    }
    let outputs = d.vector(Type::B32, count, true)?;
    let (base, access) = address(d, space, Type::B32, 4)?;
    d.emit(Op::LoadMatrix { access, transpose }, &outputs, &[base]);
    Ok(())
}

/// M, N and K of a modifier such as `.m16n8k16`.
pub(super) fn shape(d: &mut Decoder) -> Decoded<[usize; 3]> {
    let shape = d.modifier(|name| {
        let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
    });
    shape.filter(|shape| shape.iter().all(|&side| side <= 256)).ok_or_else(|| "it lacks a shape".into())
}

pub(super) fn element(d: &mut Decoder) -> Decoded<Type> {
    let ty = d.modifier(|name| match name {
        "s4" => Some(Type::Signed(4)),
        "u4" => Some(Type::Unsigned(4)),
        "b1" => Some(Type::Bits(1)),
        _ => Type::named(name).filter(|ty| !matches!(ty, Type::Pair(_) | Type::Predicate | Type::Bits(_))),
    });
    ty.ok_or_else(|| "it lacks a type that tensor cores have".into())
}

fn row_major(d: &mut Decoder) -> Decoded<bool> {
    Ok(d.require(&["row", "col"])? == "row")
}

/// The fragment of one operand. `wmma` gives each lane 16 halves of A or B, whatever the shape.
fn fragment(role: Role, element: Type, [m, n, k]: [usize; 3], is_wmma: bool) -> Decoded<Fragment> {
    let (shape, long, across, run) = match role {
        Role::A => ([m, k], m, k, per_register(element)),
        Role::B => ([k, n], n, k, per_register(element)),
        Role::Sum => ([m, n], m, n, 2),
    };
    let share = long * across / 32;
    let held = if is_wmma && role != Role::Sum && element == F16 { 16 } else { share };
    let fits =
        (1..=held).contains(&share) && held <= 8 * per_register(element) && (role != Role::Sum || element.bits() >= 16);
    if !fits || long % 8 != 0 || across % (4 * run) != 0 {
        return Err("this shape does not exist for these types".into());
    }
    Ok(Fragment::standard(role, element, shape, held))
}

/// The fragments of `mma.m8n8k4.f16`, in which four groups of eight lanes do a product each. The four are stacked.
fn quad_pair_fragments([d, c]: [Type; 2], [a_by_row, b_by_row]: [bool; 2]) -> [Fragment; 4] {
    let product = |lane: usize| lane / 4 % 4;
    // Along the side of length 8, and along K.
    let operand = |lane: usize, index: usize, holds_k: bool| {
        if holds_k { (lane / 16 * 4 + lane % 4, index) } else { (lane / 16 * 4 + index, lane % 4) }
    };
    let a = Fragment::new(F16, [32, 4], 4, |lane, index| {
        let (row, k) = operand(lane, index, a_by_row);
        [8 * product(lane) + row, k]
    });
    let b = Fragment::new(F16, [16, 8], 4, |lane, index| {
        let (column, k) = operand(lane, index, !b_by_row);
        [4 * product(lane) + k, column]
    });
    let sum = |element| {
        Fragment::new(element, [32, 8], 8, |lane, index| {
            let top = 8 * product(lane) + lane / 16 * 4;
            if element == F16 {
                [top + lane % 4, index]
            } else {
                [top + (lane & 1) + (index & 2), (index & 5) + (lane & 2)]
            }
        })
    };
    [a, b, sum(c), sum(d)]
}

/// `mma`, and with the opcode `wmma`, `wmma.mma`.
pub(super) fn multiply(d: &mut Decoder) -> Decoded {
    whole_warp(d)?;
    let is_wmma = d.opcode == "wmma";
    let is_sparse = d.one_of(&["sp", "sp::ordered_metadata"]).is_some();
    let ([m, n, k], layouts) = (shape(d)?, [row_major(d)?, row_major(d)?]);
    let [result, left, right, addend] = match [element(d)?, element(d)?] {
        // The oldest form of `wmma.mma` names only the types of D and C.
        [result, addend] if is_wmma && !d.mentions_type() => [result, F16, F16, addend],
        [result, left] => [result, left, element(d)?, element(d)?],
    };
    let sums = [result, addend];
    let is_quad_pair = !is_wmma && left == F16 && [m, n, k] == [8, 8, 4];
    let (saturates, rounding) = (d.flag("satfinite"), d.rounding("").unwrap_or(Rounding::Nearest));
    let arithmetic = match left {
        Type::Bits(1) if right == left && sums == [Type::S32; 2] => {
            d.require(&["popc"])?;
            Arithmetic::Popcount { xor: d.require(&["xor", "and"])? == "xor" }
        }
        Type::Signed(bits @ (4 | 8)) | Type::Unsigned(bits @ (4 | 8))
            if right.bits() == bits && sums == [Type::S32; 2] =>
        {
            Arithmetic::Integer { saturates }
        }
        Type::F64 if right == left && sums == [left; 2] => Arithmetic::Double(rounding),
        Type::Float(Format::Half | Format::Brain | Format::Tensor)
            if right == left && sums.iter().all(|&sum| sum == Type::F32 || (sum, left) == (F16, F16)) =>
        {
            if is_quad_pair { Arithmetic::Stepwise } else { Arithmetic::Fused }
        }
        Type::Float(Format::E4M3 | Format::E5M2) if result == addend => Arithmetic::ByHalves,
        _ => return Err("these types cannot be multiplied".into()),
    };
    if !is_wmma && !is_quad_pair && layouts != [true, false] {
        return Err("this shape needs .row.col".into());
    }
    if is_sparse
        && (is_wmma || [m, n] != [16, 8] || ![256, 512].contains(&(k * left.bits() as usize)) || left.is_wide())
    {
        return Err("this shape has no sparse form".into());
    }
    let [a, b, c, sum] = match is_quad_pair {
        true => quad_pair_fragments(sums, layouts),
        false => [
            fragment(Role::A, left, [m, n, if is_sparse { k / 2 } else { k }], is_wmma)?,
            fragment(Role::B, right, [m, n, k], is_wmma)?,
            fragment(Role::Sum, addend, [m, n, k], is_wmma)?,
            fragment(Role::Sum, result, [m, n, k], is_wmma)?,
        ],
    };
    let outputs = d.vector(register_type(&sum), sum.registers, true)?;
    let mut inputs = Vec::new();
    for operand in [&a, &b, &c] {
        inputs.extend(d.vector(register_type(operand), operand.registers, false)?);
    }
    let mut sparse = None;
    if is_sparse {
        inputs.push(d.input(Type::B32)?);
        sparse = Some(d.immediate()? as usize % 4);
    }
    let multiply = Multiply { a, b, c, d: sum, arithmetic, sparse };
    let quick = d.builder.vectorize.then(|| QuickMultiply::of(&multiply)).flatten();
    d.emit(Op::Multiply(Box::new((multiply, quick))), &outputs, &inputs);
    Ok(())
}

pub(super) fn register_type(fragment: &Fragment) -> Type {
    if matches!(fragment.element, Type::F32 | Type::F64) { fragment.element } else { Type::B32 }
}

/// `wmma.load`, `wmma.store` and `wmma.mma`.
pub(super) fn warp_matrix(d: &mut Decoder) -> Decoded {
    let stores = match d.require(&["load", "store", "mma"])? {
        "mma" => return multiply(d),
        direction => direction == "store",
    };
    whole_warp(d)?;
    let role = match d.require(&["a", "b", "c", "d"])? {
        "a" => Role::A,
        "b" => Role::B,
        _ => Role::Sum,
    };
    let (row_major, space) = (row_major(d)?, space(d));
    let fragment = fragment(role, element(d)?, shape(d)?, true)?;
    let ty = register_type(&fragment);
    let outputs = if stores { Vec::new() } else { d.vector(ty, fragment.registers, true)? };
    let line = if row_major { fragment.columns } else { fragment.rows };
    let words @ (2 | 4) = (line * fragment.element.bits() as usize / 32).min(4) else {
        return Err("this type cannot have this layout".into());
    };
    let (base, access) = address(d, space, Type::B32, words)?;
    let stored = if stores { d.vector(ty, fragment.registers, false)? } else { Vec::new() };
    let inputs = [vec![base, d.input_or(Type::U32, line as u64)?], stored].concat();
    d.emit(Op::MoveTile(Box::new(Tile { fragment, access, row_major, stores })), &outputs, &inputs);
    Ok(())
}
