//! Branches, calls, and the other instructions that steer a thread.

use std::ops::Range;

use super::{Decoded, Decoder, Type};
use crate::lanes::Register;
use crate::program::{Call, Dependence, Op, Space};
use crate::syntax::Operand;

fn name<'a>(d: &mut Decoder<'_, 'a>) -> Decoded<&'a str> {
    match d.operand()? {
        Operand::Name(name) => Ok(name.text),
        _ => Err("it needs a name".into()),
    }
}

pub(super) fn branch(d: &mut Decoder) -> Decoded {
    d.flag("uni");
    if d.opcode == "bra" {
        let target = name(d).and_then(|label| d.builder.label(label))?;
        d.emit(Op::Branch(target), &[], &[]);
    } else {
        d.require(&["idx"])?;
        let index = d.input(Type::U32)?;
        let targets = name(d).and_then(|table| d.builder.branch_targets(table))?;
        d.emit(Op::BranchTable(targets), &[], &[index]);
    }
    Ok(())
}

/// `call (results), function, (arguments), prototype;` where only the function is required.
pub(super) fn call(d: &mut Decoder) -> Decoded {
    d.flag("uni");
    let (mut outputs, mut inputs) = (Vec::new(), Vec::new());
    let results = places(d, &mut outputs, true)?;
    let callee = name(d).and_then(|callee| d.builder.address(callee, Space::Generic))?;
    let arguments = places(d, &mut inputs, false)?;
    let indirect = !d.remaining().is_empty();
    if indirect {
        name(d)?;
    }
    if outputs.len() > u8::MAX.into() {
        return Err("it has too many results".into());
    }
    inputs.push(callee);
    d.emit(Op::Call(Box::new(Call { arguments, results, indirect })), &outputs, &inputs);
    Ok(())
}

/// Takes a list of `.param` variables and registers, if one comes next. The registers are added to `registers`.
fn places(d: &mut Decoder, registers: &mut Vec<Register>, written: bool) -> Decoded<Vec<Option<Range<usize>>>> {
    let [Operand::List(items), ..] = d.remaining() else { return Ok(Vec::new()) };
    d.operand()?;
    let mut places = Vec::new();
    // A vector register is passed part by part.
    let items: Vec<_> = items.iter().flat_map(|item| d.parts(item).unwrap_or_else(|| vec![item.clone()])).collect();
    for item in &items {
        let (parameter, ty) = match item {
            Operand::Name(name) => (d.builder.call_parameter(name.text), d.builder.type_of(name.text)),
            _ => (None, None),
        };
        if parameter.is_none() {
            let ty = ty.unwrap_or(Type::B64);
            registers.push(if written { d.write(item, ty)? } else { d.read(item, ty)? });
        }
        places.push(parameter);
    }
    Ok(places)
}

/// `alloca`. Its memory lasts until the function returns, so saving and restoring the stack has nothing to do.
pub(super) fn stack(d: &mut Decoder) -> Decoded {
    let ty = d.integer_type()?;
    match d.opcode {
        "alloca" => {
            let (pointer, bytes) = (d.output(ty)?, d.input(ty)?);
            d.input_or(Type::U32, 8)?;
            d.emit(Op::Allocate, &[pointer], &[bytes]);
        }
        "stacksave" => {
            let saved = d.output(ty)?;
            d.step(Dependence::All, (saved, ty), &[], |_| 0);
        }
        _ => {
            d.input(ty)?;
            d.emit(Op::Nothing, &[], &[]);
        }
    }
    Ok(())
}

pub(super) fn simple(d: &mut Decoder) -> Decoded {
    d.flag("uni");
    match d.opcode {
        "ret" => d.emit(Op::Return, &[], &[]),
        "exit" => d.emit(Op::Exit, &[], &[]),
        "trap" | "brkpt" => d.emit(Op::Trap, &[], &[]),
        "activemask" => {
            let output = d.ty().and_then(|ty| d.output(ty))?;
            d.emit(Op::ActiveMask, &[output], &[]);
        }
        _ => {
            d.one_of(&["u32", "mask"]);
            d.input(Type::U32)?;
            d.emit(Op::Nothing, &[], &[]);
        }
    }
    Ok(())
}
