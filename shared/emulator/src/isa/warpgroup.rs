//! `wgmma`: four warps multiply 64 rows of A by B, which lies in shared memory. Each warp's share is an `mma` of 16 rows.

use super::hopper::{Hopper, emit};
use super::matrix::{element, register_type, shape, whole_warp};
use super::tensor_core::{Arithmetic, Role};
use super::{Decoded, Decoder, Fragment, Multiply, Type};
use crate::program::Op;
use crate::syntax::Operand;
use crate::tensor_map::swizzled;

/// Its inputs are the sums, A's registers or descriptor, B's descriptor, the metadata if A is sparse, and whether to add.
pub(crate) struct WarpgroupProduct {
    /// The fragment of B gives only its type and shape.
    pub multiply: Multiply,
    pub is_a_in_registers: bool,
    /// For A and for B.
    pub negated: [bool; 2],
    pub transposed: [bool; 2],
    pub is_quick: bool,
}

pub(super) fn decode(d: &mut Decoder) -> Decoded {
    whole_warp(d)?;
    match d.require(&["fence", "commit_group", "wait_group", "mma_async"])? {
        // ptxas adds this fence wherever it is missing.
        "fence" => d.emit(Op::Nothing, &[], &[]),
        "commit_group" => emit(d, Hopper::CommitProducts, &[], &[]),
        "wait_group" => {
            let pending = d.immediate()?;
            emit(d, Hopper::WaitProducts(pending), &[], &[]);
        }
        _ => return product(d),
    }
    Ok(())
}

fn product(d: &mut Decoder) -> Decoded {
    let (is_sparse, [_, n, k]) = (d.flag("sp"), shape(d)?);
    let [sum, left, right] = [element(d)?, element(d)?, element(d)?];
    let is_float = left.format().is_some();
    if n == 0 || n % (if is_float || n <= 24 { 8 } else { 16 }) != 0 {
        return Err("N must be a multiple of 8, and for integers above 24 a multiple of 16".into());
    }
    let arithmetic = match left.bits() {
        1 => d.require(&["and"]).and(d.require(&["popc"])).map(|_| Arithmetic::Popcount { xor: false })?,
        8 if is_float => Arithmetic::Narrow,
        8 => Arithmetic::Integer { saturates: d.flag("satfinite") },
        _ => Arithmetic::Fused,
    };
    let depth = if is_sparse { k / 2 } else { k };
    let sums = || Fragment::standard(Role::Sum, sum, [16, n], n / 2);
    let (a, b) =
        (Fragment::standard(Role::A, left, [16, depth], depth / 2), Fragment::new(right, [k, n], 0, |_, _| [0; 2]));

    let (accumulators, ty, count) = (d.remaining().first(), register_type(&sums()), sums().registers);
    let outputs = d.vector(ty, count, true)?;
    let Some(Operand::List(accumulators)) = accumulators else {
        return Err("its sums must be a list in braces".into());
    };
    let mut inputs = accumulators.iter().map(|operand| d.read(operand, ty)).collect::<Decoded<Vec<_>>>()?;
    let is_a_in_registers = matches!(d.remaining().first(), Some(Operand::List(_)));
    inputs.extend(if is_a_in_registers { d.vector(Type::B32, a.registers, false)? } else { vec![d.input(Type::B64)?] });
    inputs.push(d.input(Type::B64)?);
    let mut sparse = None;
    if is_sparse {
        inputs.push(d.input(Type::B32)?);
        sparse = Some(d.immediate()? as usize % 2);
    }
    inputs.push(d.input(Type::Predicate)?);
    let mut is_one_of = |is_there: bool, [no, yes]: [i32; 2]| match is_there.then(|| d.immediate()).transpose()? {
        Some(value) if ![no, yes].contains(&(value as i32)) => Err(format!("{} must be {no} or {yes}", value as i32)),
        value => Ok(value == Some(yes as u32)),
    };
    let negated = [is_one_of(is_float, [1, -1])?, is_one_of(is_float, [1, -1])?];
    let transposed =
        [is_one_of(left.bits() == 16 && !is_a_in_registers, [0, 1])?, is_one_of(left.bits() == 16, [0, 1])?];

    let (multiply, is_quick) = (Multiply { a, b, c: sums(), d: sums(), arithmetic, sparse }, d.builder.vectorize);
    emit(
        d,
        Hopper::Product(Box::new(WarpgroupProduct { multiply, is_a_in_registers, negated, transposed, is_quick })),
        &outputs,
        &inputs,
    );
    Ok(())
}

/// Where an operand lies in shared memory.
pub(crate) struct Descriptor {
    start: usize,
    leading: usize,
    stride: usize,
    /// The bytes of a swizzled row, or 16.
    span: usize,
    phase: usize,
}

impl Descriptor {
    pub fn new(bits: u64) -> Self {
        let bytes = |shift: u32| (bits >> shift & 0x3fff) as usize * 16;
        let (span, phase) = ([16, 128, 64, 32][(bits >> 62) as usize], (bits >> 49 & 7) as usize);
        Self { start: bytes(0), leading: bytes(16), stride: bytes(32), span, phase }
    }

    /// The offset of the `piece`th 16 bytes of a line. A line runs along K, or if the operand is transposed, across it.
    #[inline(always)]
    pub fn place(&self, is_transposed: bool, line: usize, piece: usize) -> usize {
        let Self { start, leading, stride, span, phase } = *self;
        let [down, across] = if is_transposed && span == 16 { [leading, stride] } else { [stride, leading] };
        let plain = start + line / 8 * down + line % 8 * span + 16 * piece / span * across + 16 * piece % span;
        swizzled(plain, span, phase)
    }
}
