//! Moves between registers, and between address spaces.

use super::access::space;
use super::decoder::Inputs;
use super::{Decoded, Decoder, Type};
use crate::memory::address;
use crate::program::{Dependence, Space, Special};
use crate::syntax::Operand;

pub(super) fn copy(d: &mut Decoder) -> Decoded {
    let ty = d.ty()?;
    if let Some(vector) = d.one_of(&["v2", "v4"]) {
        let count = if vector == "v2" { 2 } else { 4 };
        let (outputs, inputs) = (d.vector(ty, count, true)?, d.vector(ty, count, false)?);
        let copies: Vec<_> = inputs.into_iter().map(|input| d.derive(ty, &[(input, ty)], |[a, ..]| a)).collect();
        outputs.into_iter().zip(copies).for_each(|(output, copy)| d.assign(output, copy));
        return Ok(());
    }
    let part = |parts: &[Operand]| match parts.len() as u32 {
        count @ (1 | 2 | 4) if ty.bits() >= 8 * count => Ok(Type::Bits(ty.bits() / count)),
        _ => Err("it cannot be split into that many parts"),
    };
    let lists: Vec<_> = d.remaining().iter().map(|operand| d.parts(operand)).collect();
    match &lists[..] {
        [Some(parts), _] => {
            let part = part(parts)?;
            let outputs = d.vector(part, parts.len(), true)?;
            let mut whole = d.input(ty)?;
            if outputs.contains(&whole) {
                whole = d.derive(ty, &[(whole, ty)], |[a, ..]| a);
            }
            for (i, output) in (0..).zip(outputs) {
                let take = Box::new(move |[a, ..]: Inputs| a >> (i * part.bits()));
                d.named_step(
                    &format!("{part} {i} of b{}", ty.bits()),
                    Dependence::Packed,
                    (output, part),
                    &[(whole, ty)],
                    take,
                );
            }
        }
        [_, Some(parts)] => {
            let part = part(parts)?;
            let output = d.output(ty)?;
            let inputs: Vec<_> = d.vector(part, parts.len(), false)?.into_iter().map(|input| (input, part)).collect();
            let join = move |parts: Inputs| {
                parts.iter().rev().fold(0, |whole: u64, low| whole.unbounded_shl(part.bits()) | low)
            };
            d.named_step(
                &format!("b{} of {part}", ty.bits()),
                Dependence::Packed,
                (output, ty),
                &inputs,
                Box::new(join),
            );
        }
        _ => {
            let (output, input) = (d.output(ty)?, d.input(ty)?);
            d.assign(output, input);
        }
    }
    Ok(())
}

/// `cvta` and `isspacep`.
pub(super) fn address_space(d: &mut Decoder) -> Decoded {
    let (is_cluster, space) = (d.instruction.modifiers.contains(&"shared::cluster"), space(d));
    if space == Space::Generic {
        return Err("it lacks an address space".into());
    }
    if d.opcode == "isspacep" {
        let declared = if let [_, Operand::Name(name)] = d.remaining() { d.builder.type_of(name.text) } else { None };
        let is_narrow = declared.is_some_and(|ty| ty.bits() == 32);
        let (output, mut inputs) =
            (d.output(Type::Predicate)?, d.typed_inputs(&[if is_narrow { Type::B32 } else { Type::B64 }])?);
        if space == Space::Shared && !is_cluster {
            inputs.extend([Special::Rank, Special::Ranks].map(|special| (d.builder.special(special), Type::U32)));
        }
        d.step(Dependence::All, (output, Type::Predicate), &inputs, move |[a, rank, ranks, _]| {
            (address::space_of(a) == space && (ranks <= 1 || a == address::in_block(a, rank as usize))).into()
        });
        return Ok(());
    }
    let to_space = d.flag("to");
    let ty = d.integer_type()?;
    let window = match space {
        Space::Shared => address::SHARED,
        Space::Local => address::LOCAL,
        // In the other spaces, an address is its generic address.
        _ => {
            let (output, input) = (d.output(ty)?, d.input(ty)?);
            d.assign(output, input);
            return Ok(());
        }
    };
    // A local address stays generic, as a local variable's own address is.
    let strips = to_space && space == Space::Shared;
    let convert = move |[a, ..]: [u64; 4]| if strips { a & !window } else { a | window };
    d.compute_depending(Dependence::Copy, ty, &[ty], Box::new(convert))
}
