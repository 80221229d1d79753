//! Barriers, fences, and the instructions by which the lanes of a warp exchange values.

use super::access::{address, space};
use super::{Decoded, Decoder, Hopper, Type};
use crate::lanes::ALL_LANES;
use crate::program::{BarrierOp, Collective, MbarrierOp, Op, Reduction, Scope, Shuffle, Vote};
use crate::run::Mbarrier;

/// A cluster's is taken for the device's, which errs towards silence.
pub(super) fn scope(d: &mut Decoder) -> Option<Scope> {
    d.one_of(&["cta", "cluster", "gpu", "gl", "sys"])
        .map(|name| if name == "cta" { Scope::Block } else { Scope::Device })
}

pub(super) fn fence(d: &mut Decoder) -> Decoded {
    d.one_of(&["sc", "acq_rel", "acquire", "release"]);
    d.modifier(|name| name.starts_with("sync_restrict").then_some(()));
    let op = if d.flag("mbarrier_init") {
        while d.modifier(Some).is_some() {}
        Op::Hopper(Box::new(Hopper::InitFence))
    } else if d.flag("proxy") {
        let reaches_shared = d.one_of(&["async", "async::generic"]).is_some() && !d.flag("global");
        while d.modifier(Some).is_some() {}
        d.skip_operands();
        if reaches_shared { Op::Hopper(Box::new(Hopper::ProxyFence)) } else { Op::Nothing }
    } else {
        Op::Fence(scope(d).ok_or("it lacks a scope")?)
    };
    d.emit(op, &[], &[]);
    Ok(())
}

pub(super) fn barrier(d: &mut Decoder) -> Decoded {
    if d.flag("warp") {
        d.require(&["sync"])?;
        let members = d.input(Type::B32)?;
        d.emit(Op::Collective(Collective::SyncWarp), &[], &[members]);
        return Ok(());
    }
    d.flag("cta");
    let is_aligned = d.flag("aligned") || d.opcode == "bar";
    let op = match d.require(&["sync", "arrive", "red"])? {
        "sync" => BarrierOp::Sync,
        "arrive" => BarrierOp::Arrive,
        _ => match d.require(&["popc", "and", "or"])? {
            "popc" => BarrierOp::Count,
            "and" => BarrierOp::And,
            _ => BarrierOp::Or,
        },
    };
    let reduces = !matches!(op, BarrierOp::Sync | BarrierOp::Arrive);
    let outputs = if reduces { vec![d.ty().and_then(|ty| d.output(ty))?] } else { Vec::new() };
    let members = d.builder.constant(ALL_LANES.into(), Type::B32);
    let number = d.input(Type::U32)?;
    let has_count = d.remaining().len() > usize::from(reduces);
    let threads = if has_count { d.input(Type::U32)? } else { d.builder.constant(0, Type::U32) };
    let predicate = if reduces { d.input(Type::Predicate)? } else { threads };
    let aligned = d.builder.constant(is_aligned.into(), Type::U32);
    d.emit(Op::Collective(Collective::Barrier(op)), &outputs, &[members, number, threads, predicate, aligned]);
    Ok(())
}

/// `shfl`, `vote`, `match` and `redux`.
pub(super) fn warp_collective(d: &mut Decoder) -> Decoded {
    let (has_mask, ty) = (d.flag("sync"), d.ty()?);
    let (collective, result, types) = match d.opcode {
        "shfl" => {
            let mode = match d.require(&["up", "down", "bfly", "idx"])? {
                "up" => Shuffle::Up,
                "down" => Shuffle::Down,
                "bfly" => Shuffle::Butterfly,
                _ => Shuffle::Index,
            };
            (Collective::Shuffle(mode), ty, vec![ty, Type::B32, Type::B32])
        }
        "vote" => {
            let mode = match d.require(&["all", "any", "uni", "ballot"])? {
                "all" => Vote::All,
                "any" => Vote::Any,
                "uni" => Vote::Uniform,
                _ => Vote::Ballot,
            };
            (Collective::Vote(mode), ty, vec![Type::Predicate])
        }
        "match" => match d.require(&["any", "all"])? {
            "any" => (Collective::MatchAny, Type::B32, vec![ty]),
            _ => (Collective::MatchAll, Type::B32, vec![ty]),
        },
        _ => {
            let reduction = match d.require(&["add", "min", "max", "and", "or", "xor"])? {
                _ if ty.format().is_some() => return Err("it needs an integer type".into()),
                "add" => Reduction::Add,
                "min" => Reduction::Min { signed: ty.is_signed() },
                "max" => Reduction::Max { signed: ty.is_signed() },
                "and" => Reduction::And,
                "or" => Reduction::Or,
                _ => Reduction::Xor,
            };
            (Collective::Reduce(reduction), ty, vec![ty])
        }
    };
    let (value, flag) = d.outputs(result, Type::Predicate)?;
    let outputs: Vec<_> = [value].into_iter().chain(flag).collect();
    let mut inputs: Vec<_> = d.typed_inputs(&types)?.into_iter().map(|(register, _)| register).collect();
    let members = if has_mask { d.input(Type::B32)? } else { d.builder.temporary(Type::B32) };
    if !has_mask {
        // Before sm_70, the lanes that take part are those that happen to be there.
        d.emit(Op::ActiveMask, &[members], &[]);
    }
    inputs.insert(0, members);
    d.emit(Op::Collective(collective), &outputs, &inputs);
    Ok(())
}

pub(super) fn mbarrier(d: &mut Decoder) -> Decoded {
    let name = d.require(&[
        "init",
        "inval",
        "arrive",
        "arrive_drop",
        "test_wait",
        "try_wait",
        "pending_count",
        "expect_tx",
        "complete_tx",
    ])?;
    d.require(&["b64"])?;
    d.one_of(&["release", "acquire", "relaxed"]);
    d.flag("noComplete");
    scope(d);
    let parity = d.flag("parity");
    let (op, result, operand) = match name {
        "pending_count" => return d.compute(Type::U32, &[Type::B64], |[state, ..]| Mbarrier::unpack(state).pending),
        "init" => (MbarrierOp::Init, None, Type::U32),
        "inval" => (MbarrierOp::Invalidate, None, Type::U32),
        "expect_tx" => (MbarrierOp::ExpectBytes, None, Type::U32),
        "complete_tx" => (MbarrierOp::CompleteBytes, None, Type::U32),
        "test_wait" | "try_wait" => {
            (MbarrierOp::Test { parity }, Some(Type::Predicate), if parity { Type::U32 } else { Type::B64 })
        }
        _ => (
            MbarrierOp::Arrive { drop: name == "arrive_drop", expects: d.flag("expect_tx") },
            Some(Type::B64),
            Type::U32,
        ),
    };
    let output = result.map(|ty| d.output(ty)).transpose()?;
    let space = space(d);
    let (base, access) = address(d, space, Type::B64, 1)?;
    let operand = d.input_or(operand, 1)?;
    // How long `try_wait` may sleep.
    d.input_or(Type::U32, 0)?;
    d.emit(Op::Mbarrier(access, op), output.as_slice(), &[base, operand]);
    Ok(())
}
