//! Loads, stores, atomics and asynchronous copies.

use super::float::{minimum, per_element};
use super::softfloat::{self, Format, Rounding};
use super::synchronize::scope;
use super::{Decoded, Decoder, Type};
use crate::lanes::Register;
use crate::program::{Access, Atomic, Dependence, MbarrierOp, Op, Scope, Space, Update};
use crate::syntax::{Name, Operand};

pub(super) fn space(d: &mut Decoder) -> Space {
    let space = d.modifier(|name| match name {
        "global" => Some(Space::Global),
        "shared" | "shared::cta" | "shared::cluster" => Some(Space::Shared),
        "local" => Some(Space::Local),
        "const" => Some(Space::Constant),
        "param" | "param::entry" | "param::func" => Some(Space::Parameter),
        _ => None,
    });
    space.unwrap_or(Space::Generic)
}

/// Takes an `[address]` operand, for a plain access to `count` elements.
pub(super) fn address(d: &mut Decoder, space: Space, element: Type, count: usize) -> Decoded<(Register, Access)> {
    let (register, offset) = match *d.operand()? {
        Operand::Address { base: Some(name), offset } => d.builder.address_at(name, offset, space)?,
        Operand::Address { base: None, offset } => (d.builder.constant(0, Type::B64), offset),
        Operand::Element { array, index, stride, offset } => {
            let (array, index) = (d.builder.address(array, space)?, d.builder.address(index, space)?);
            let width = |register: Register| if register.wide { Type::B64 } else { Type::S32 };
            let inputs = [(array, width(array)), (index, width(index))];
            (d.derive(width(array), &inputs, move |[a, i, ..]| a.wrapping_add(i.wrapping_mul(stride as u64))), offset)
        }
        _ => return Err("it needs an [address]".into()),
    };
    // A function's parameters are in local memory and a kernel's are not; their addresses tell them apart.
    let space = if space == Space::Parameter { Space::Generic } else { space };
    if element.bytes() * count > 16 || element == Type::Predicate {
        return Err("an access must be 1 to 16 bytes wide".into());
    }
    let semantics = crate::program::Semantics::named(&d.instruction.modifiers);
    Ok((register, Access { offset, semantics, ..Access::plain(space, element, count) }))
}

/// Drops the hints to caches, which cannot change a result. Returns whether a cache-policy operand comes last.
pub(super) fn drop_cache_hints(d: &mut Decoder) -> bool {
    let has_policy = d.flag("L2::cache_hint");
    let is_hint = |name: &str| ["ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc", "weak"].contains(&name);
    while d
        .modifier(|name| (is_hint(name) || name.starts_with("L1::") || name.starts_with("L2::")).then_some(()))
        .is_some()
    {}
    has_policy
}

/// The scope of a volatile, relaxed, acquiring or releasing access, and whether it releases.
fn ordering(d: &mut Decoder) -> (Option<Scope>, bool) {
    let semantics = d.one_of(&["volatile", "relaxed", "acquire", "release", "acq_rel"]);
    d.flag("mmio");
    (scope(d).or(semantics.map(|_| Scope::Device)), matches!(semantics, Some("release" | "acq_rel")))
}

pub(super) fn element_count(d: &mut Decoder) -> usize {
    d.one_of(&["v2", "v4", "v8"]).map_or(1, |name| usize::from(name.as_bytes()[1] - b'0'))
}

pub(super) fn load(d: &mut Decoder) -> Decoded {
    let (space, has_policy, (strong, _)) = (space(d), drop_cache_hints(d), ordering(d));
    let (count, ty) = (element_count(d), d.ty()?);
    let outputs = d.vector(ty, count, true)?;
    if let [Operand::Address { base: Some(name), offset }] = *d.remaining()
        && let Some(arguments) = d.builder.kernel_arguments(name, offset, ty, &outputs)?
    {
        d.skip_operands();
        outputs.into_iter().zip(arguments).for_each(|(output, argument)| d.assign(output, argument));
        return Ok(());
    }
    let (base, access) = address(d, space, ty, count)?;
    if has_policy {
        d.input(Type::B64)?;
    }
    let is_words = (ty.bits() == 32 || (ty.bits() == 16 && count == 1 && !ty.is_signed()))
        && outputs.iter().all(|output| !output.wide);
    let is_plain_words =
        is_words && strong.is_none() && matches!(space, Space::Global | Space::Shared | Space::Generic);
    d.emit(Op::Load(Access { strong, is_plain_words, ..access }), &outputs, &[base]);
    Ok(())
}

pub(super) fn store(d: &mut Decoder) -> Decoded {
    let (space, has_policy, (strong, releases)) = (space(d), drop_cache_hints(d), ordering(d));
    if space == Space::Constant {
        return Err("constant memory cannot be written".into());
    }
    let (count, ty) = (element_count(d), d.ty()?);
    let (base, access) = address(d, space, ty, count)?;
    let inputs = [vec![base], d.vector(ty, count, false)?].concat();
    if has_policy {
        d.input(Type::B64)?;
    }
    if let Some(scope) = strong.filter(|_| releases) {
        d.emit(Op::Fence(scope), &[], &[]);
    }
    d.emit(Op::Store(Access { strong, ..access }), &[], &inputs);
    Ok(())
}

/// The meaning of an atomic or a reduction.
pub(crate) fn update_of(operation: &str, ty: Type) -> Decoded<Box<Update>> {
    Ok(match (operation, ty.format()) {
        ("add", Some(format)) => Box::new(move |[old, term, _], in_shared| {
            // Only `f32` atomics on global memory flush subnormals.
            let flush = |bits| if format == Format::Single && !in_shared { format.flush(bits) } else { bits };
            per_element(ty, [old, term, 0], |[a, b, _]| {
                flush(softfloat::add(format.decode(flush(a)), format.decode(flush(b)), format, Rounding::Nearest))
            })
        }),
        ("min" | "max", Some(format)) if format.storage_bits() == 16 => {
            let sign = if operation == "min" { 1.0 } else { -1.0 };
            let least = move |[a, b, _]: [u64; 3]| sign * minimum(sign * format.decode(a), sign * format.decode(b));
            Box::new(move |both, _| {
                per_element(ty, both, |one| softfloat::convert(least(one), format, Rounding::Nearest))
            })
        }
        (_, Some(_)) => return Err(format!("a .{ty} cannot be reduced by .{operation}")),
        ("add", _) => Box::new(|[old, b, _], _| old.wrapping_add(b)),
        ("min", _) => Box::new(move |[old, b, _], _| ty.value(old).min(ty.value(b)) as u64),
        ("max", _) => Box::new(move |[old, b, _], _| ty.value(old).max(ty.value(b)) as u64),
        ("inc", _) => Box::new(|[old, limit, _], _| if old >= limit { 0 } else { old + 1 }),
        ("dec", _) => Box::new(|[old, limit, _], _| if old == 0 || old > limit { limit } else { old - 1 }),
        ("and", _) => Box::new(|[old, b, _], _| old & b),
        ("or", _) => Box::new(|[old, b, _], _| old | b),
        ("xor", _) => Box::new(|[old, b, _], _| old ^ b),
        ("exch", _) => Box::new(|[_, new, _], _| new),
        _ => Box::new(|[old, expected, new], _| if old == expected { new } else { old }),
    })
}

/// `atom` and `red`. Each element of a vector is an atomic of its own, but a `.b128` is one.
pub(super) fn atomic(d: &mut Decoder) -> Decoded {
    let (space, has_policy, (scope, releases)) = (space(d), drop_cache_hints(d), ordering(d));
    let scope = scope.unwrap_or(Scope::Device);
    let operation = d.require(&["add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"])?;
    d.flag("noftz");
    let (count, ty) = (element_count(d), d.ty()?);
    let outputs = if d.opcode == "atom" { d.vector(ty, count, true)? } else { Vec::new() };
    let (base, access) = address(d, space, ty, count)?;
    let operands = d.vector(ty, count, false)?;
    let lasts = if operation == "cas" { d.vector(ty, count, false)? } else { operands.clone() };
    if has_policy {
        d.input(Type::B64)?;
    }
    if releases {
        d.emit(Op::Fence(scope), &[], &[]);
    }
    let each = if ty.format().is_some() { 1 } else { count };
    for first in (0..count).step_by(each) {
        let atomic = Atomic {
            update: update_of(operation, ty)?,
            commutes: !["exch", "cas", "inc", "dec"].contains(&operation),
            overwrites: operation == "exch",
            is_idempotent: !["add", "inc", "dec", "xor"].contains(&operation),
        };
        let (offset, bytes, part) =
            (access.offset + (first * ty.bytes()) as i64, (each * ty.bytes()) as u32, first..first + each);
        let inputs = [&[base], &operands[part.clone()], &lasts[part.clone()]].concat();
        d.emit(
            Op::Atomic(Access { strong: Some(scope), offset, bytes, ..access }, Box::new(atomic)),
            outputs.get(part).unwrap_or_default(),
            &inputs,
        );
    }
    Ok(())
}

/// `cp.async`, and the instructions that wait for it.
pub(super) fn copy_async(d: &mut Decoder) -> Decoded {
    d.require(&["async"])?;
    d.flag("reduce");
    match d.one_of(&["commit_group", "wait_group", "wait_all", "mbarrier", "bulk"]) {
        Some("commit_group") => d.emit(Op::CommitCopies, &[], &[]),
        Some("wait_group") => {
            let pending = d.immediate()?;
            d.emit(Op::WaitCopies(pending), &[], &[]);
        }
        Some("wait_all") => {
            d.emit(Op::CommitCopies, &[], &[]);
            d.emit(Op::WaitCopies(0), &[], &[]);
        }
        Some("mbarrier") => {
            d.require(&["arrive"])?;
            let (counted, space, ty) = (d.flag("noinc"), space(d), d.ty()?);
            let (base, access) = address(d, space, ty, 1)?;
            let access = Access { element: Type::B64, bytes: 8, ..access };
            d.emit(Op::Mbarrier(access, MbarrierOp::CopiesArrive { counted }), &[], &[base, base]);
        }
        Some(_) => return super::hopper::bulk(d),
        None => return start_copy(d),
    }
    Ok(())
}

fn start_copy(d: &mut Decoder) -> Decoded {
    let has_policy = drop_cache_hints(d);
    if (space(d), space(d)) != (Space::Shared, Space::Global) {
        return Err("it copies only from .global to .shared".into());
    }
    let (target, to) = address(d, Space::Shared, Type::B32, 1)?;
    let (source, from) = address(d, Space::Global, Type::B32, 1)?;
    let bytes @ (4 | 8 | 16) = d.immediate()? else { return Err("it copies 4, 8 or 16 bytes".into()) };
    let read = match d.remaining() {
        operands if operands.len() == usize::from(has_policy) => d.builder.constant(bytes.into(), Type::U32),
        [Operand::Name(Name { text, .. }), ..] if d.builder.is_predicate(text) => {
            let ignored = d.typed_inputs(&[Type::Predicate])?;
            d.derive(Type::U32, &ignored, move |[ignored, ..]| if ignored != 0 { 0 } else { bytes.into() })
        }
        _ => d.input(Type::U32)?,
    };
    if has_policy {
        d.input(Type::B64)?;
    }
    d.emit(Op::CopyAsync(Box::new([Access { bytes, ..to }, Access { bytes, ..from }])), &[], &[target, source, read]);
    Ok(())
}

/// Instructions that only steer caches. None of them faults, whatever its address.
pub(super) fn cache_hint(d: &mut Decoder) -> Decoded {
    while d.modifier(Some).is_some() {}
    if d.opcode == "createpolicy" {
        let policy = d.output(Type::B64)?;
        d.step(Dependence::All, (policy, Type::B64), &[], |_| 0);
    } else {
        d.emit(Op::Nothing, &[], &[]);
    }
    d.skip_operands();
    Ok(())
}
