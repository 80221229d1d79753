//! Hopper's clusters, bulk copies and tensor maps. `warpgroup` has its matrix instruction.

use super::access::{address, drop_cache_hints, space, update_of};
use super::{Decoded, Decoder, Type, WarpgroupProduct};
use crate::lanes::{ALL_LANES, Register};
use crate::memory::address::{RANK, RANK_SHIFT, rank_of};
use crate::program::{Access, Collective, Op, Space, Special, Update};
use crate::syntax::Operand;
use crate::tensor_map::field;

/// An operation that only Hopper has.
pub(crate) enum Hopper {
    ClusterArrive {
        is_relaxed: bool,
    },
    ClusterWait,
    /// Lets a relaxed arrival at the cluster's barrier hand on the mbarriers that have been initialised.
    InitFence,
    /// Lets asynchronous operations see the writes to shared memory that came before.
    ProxyFence,
    Bulk(Bulk),
    CommitBulk,
    /// Waits until at most this many groups of bulk stores are pending.
    WaitBulk(u32),
    /// Inputs: the address, the barrier's, then the values. With an update it is a reduction.
    StoreAsync(Access, Option<Box<Update>>),
    Product(Box<WarpgroupProduct>),
    CommitProducts,
    /// Waits until at most this many groups of products are pending.
    WaitProducts(u32),
    SetRegisters(u32),
    /// Waits for the launch before this one, which a dependent launch may overlap.
    WaitForLastLaunch,
}

/// A bulk copy. Its inputs are the generic addresses of the target, the source and the barrier, then the mask of a multicast;
/// and then the length, or else the coordinates and im2col's offsets. A tensor's address is that of its map.
pub(crate) struct Bulk {
    /// Of the target and the source.
    pub spaces: [Space; 2],
    /// 0 if it copies plain bytes.
    pub rank: usize,
    pub is_im2col: bool,
    pub is_multicast: bool,
    /// The operation, and for plain bytes the type.
    pub reduction: Option<(&'static str, Option<Type>)>,
}

const REDUCTIONS: [&str; 8] = ["add", "min", "max", "inc", "dec", "and", "or", "xor"];

pub(super) fn emit(d: &mut Decoder, op: Hopper, outputs: &[Register], inputs: &[Register]) {
    d.emit(Op::Hopper(Box::new(op)), outputs, inputs);
}

/// Takes an `[address]` operand, and gives a register that holds all of it as a generic one.
fn generic_address(d: &mut Decoder, space: Space) -> Decoded<Register> {
    let (base, Access { offset, .. }) = address(d, space, Type::B32, 1)?;
    let width = if base.wide { Type::B64 } else { Type::B32 };
    let window = if space == Space::Shared { crate::memory::address::SHARED } else { 0 };
    Ok(d.derive(Type::B64, &[(base, width)], move |[base, ..]| width.extend(base.wrapping_add_signed(offset)) | window))
}

pub(super) fn cluster_barrier(d: &mut Decoder) -> Decoded {
    let arrives = d.require(&["arrive", "wait"])? == "arrive";
    let is_relaxed = d.one_of(&["release", "acquire", "relaxed"]) == Some("relaxed");
    let op = if arrives { Hopper::ClusterArrive { is_relaxed } } else { Hopper::ClusterWait };
    d.flag("aligned");
    emit(d, op, &[], &[]);
    Ok(())
}

/// `mapa` and `getctarank`.
pub(super) fn map_address(d: &mut Decoder) -> Decoded {
    space(d);
    let ty = d.ty()?;
    if d.opcode == "getctarank" {
        return d.compute(Type::U32, &[ty], |[address, ..]| rank_of(address) as u64);
    }
    d.compute(ty, &[ty, Type::U32], |[address, rank, ..]| address & !RANK | rank << RANK_SHIFT & RANK)
}

pub(super) fn elect(d: &mut Decoder) -> Decoded {
    d.require(&["sync"])?;
    let (lane, is_elected) = d.outputs(Type::B32, Type::Predicate)?;
    let (outputs, members) = ([lane, is_elected.ok_or("it needs a predicate after `|`")?], d.input(Type::B32)?);
    d.emit(Op::Collective(Collective::Elect), &outputs, &[members]);
    Ok(())
}

/// `setmaxnreg` and `griddepcontrol`.
pub(super) fn control(d: &mut Decoder) -> Decoded {
    if d.opcode == "setmaxnreg" {
        while d.modifier(Some).is_some() {}
        let count @ 24..=256 = d.immediate()? else { return Err("a thread has from 24 to 256 registers".into()) };
        emit(d, Hopper::SetRegisters(count), &[], &[]);
    } else if d.require(&["wait", "launch_dependents"])? == "wait" {
        emit(d, Hopper::WaitForLastLaunch, &[], &[]);
    } else {
        d.emit(Op::Nothing, &[], &[]);
    }
    Ok(())
}

/// `st.async` and `red.async`.
pub(super) fn store_async(d: &mut Decoder) -> Decoded {
    while d.one_of(&["weak", "relaxed", "cluster", "mbarrier::complete_tx::bytes"]).is_some() {}
    let (space, operation, count, ty) = (space(d), d.one_of(&REDUCTIONS), super::access::element_count(d), d.ty()?);
    let (target, values) = (generic_address(d, space)?, d.vector(ty, count, false)?);
    let inputs = [vec![target, generic_address(d, space)?], values].concat();
    let update = operation.map(|operation| update_of(operation, ty)).transpose()?;
    emit(d, Hopper::StoreAsync(Access::plain(Space::Shared, ty, count), update), &[], &inputs);
    Ok(())
}

/// `cp.async.bulk` and `cp.reduce.async.bulk`, and the instructions that wait for them.
pub(super) fn bulk(d: &mut Decoder) -> Decoded {
    match d.one_of(&["commit_group", "wait_group", "prefetch"]) {
        Some("commit_group") => emit(d, Hopper::CommitBulk, &[], &[]),
        Some("wait_group") => {
            d.flag("read");
            let pending = d.immediate()?;
            emit(d, Hopper::WaitBulk(pending), &[], &[]);
        }
        Some(_) => return super::access::cache_hint(d),
        None => return start_bulk(d),
    }
    Ok(())
}

fn start_bulk(d: &mut Decoder) -> Decoded {
    let rank = if d.flag("tensor") {
        usize::from(d.require(&["1d", "2d", "3d", "4d", "5d"])?.as_bytes()[0] - b'0')
    } else {
        0
    };
    let (spaces, has_policy) = ([space(d), space(d)], drop_cache_hints(d));
    let mode = d.one_of(&["tile", "im2col", "im2col_no_offs"]);
    let (is_im2col, is_multicast) = (mode.is_some_and(|mode| mode != "tile"), d.flag("multicast::cluster"));
    while d.one_of(&["mbarrier::complete_tx::bytes", "bulk_group", "noftz"]).is_some() {}
    let operation = REDUCTIONS.into_iter().find(|operation| d.flag(operation));
    let reduction = operation.map(|operation| (operation, d.modifier(Type::named)));

    let (mut addresses, mut numbers) = (Vec::new(), Vec::new());
    for space in spaces {
        let is_tensor = rank > 0 && space == Space::Global;
        addresses.push(generic_address(d, if is_tensor { Space::Generic } else { space })?);
        if is_tensor {
            numbers = d.vector(Type::S32, rank, false)?;
        }
    }
    if rank == 0 {
        numbers.push(d.input(Type::U32)?);
    }
    let nothing = d.builder.constant(0, Type::B64);
    addresses.push(if spaces[0] == Space::Shared { generic_address(d, Space::Shared)? } else { nothing });
    if mode == Some("im2col") {
        numbers.extend(d.vector(Type::Unsigned(16), rank - 2, false)?);
    }
    addresses.push(if is_multicast { d.input(Type::Bits(16))? } else { nothing });
    if has_policy {
        d.input(Type::B64)?;
    }
    emit(
        d,
        Hopper::Bulk(Bulk { spaces, rank, is_im2col, is_multicast, reduction }),
        &[],
        &[addresses, numbers].concat(),
    );
    Ok(())
}

/// `tensormap.replace` stores one field of a map.
pub(super) fn tensor_map(d: &mut Decoder) -> Decoded {
    if d.require(&["replace", "cp_fenceproxy"])? != "replace" {
        return copy_map(d);
    }
    d.require(&["tile"])?;
    d.require(&["b1024"])?;
    let (space, ty) = (space(d), d.ty()?);
    // The field's place and bytes, and the axes that it has.
    let (name, start, bytes, axes) = [
        ("global_address", field::ADDRESS, 8, 0),
        ("rank", field::RANK, 1, 0),
        ("box_dim", field::BOX, 2, 5),
        ("global_dim", field::SIZES, 4, 5),
        ("global_stride", field::STRIDES, 8, 4),
        ("element_stride", field::STEPS, 1, 5),
        ("elemtype", field::ELEMENT, 1, 0),
        ("interleave_layout", field::INTERLEAVE, 1, 0),
        ("swizzle_mode", field::SWIZZLE, 1, 0),
        ("fill_mode", field::FILL, 1, 0),
    ]
    .into_iter()
    .find(|(name, ..)| d.flag(name))
    .ok_or("it names no field")?;
    let stored = Type::Bits(8 * bytes as u32);
    let (base, access) = address(d, space, stored, 1)?;
    let axis = if axes > 0 { d.immediate()? as usize } else { 0 };
    let given = d.typed_inputs(&[ty])?;
    if axes > 0 && axis >= axes {
        d.emit(Op::Nothing, &[], &[]);
        return Ok(());
    }
    let value = d.derive(stored, &given, move |[value, ..]| match name {
        "global_dim" => value.wrapping_sub(1),
        // PTX numbers three of the types in another order than the driver does.
        "elemtype" if (8..=10).contains(&value) => [10, 8, 9][value as usize - 8],
        _ => value,
    });
    d.emit(Op::Store(Access { offset: access.offset + (start + bytes * axis) as i64, ..access }), &[], &[base, value]);
    Ok(())
}

/// A warp copies a map to global memory, a word for each lane.
fn copy_map(d: &mut Decoder) -> Decoded {
    while d.modifier(Some).is_some() {}
    let (lane, mut places) = (d.builder.special(Special::Lane), Vec::new());
    for space in [Space::Global, Space::Shared] {
        let start = generic_address(d, space)?;
        places
            .push(d.derive(Type::B64, &[(start, Type::B64), (lane, Type::U32)], |[start, lane, ..]| start + 4 * lane));
    }
    let Operand::Number(_) = d.operand()? else { return Err("its size must be 128".into()) };
    let (members, word) = (d.builder.constant(ALL_LANES.into(), Type::B32), d.builder.temporary(Type::B32));
    d.emit(Op::Collective(Collective::SyncWarp), &[], &[members]);
    d.emit(Op::Load(Access::plain(Space::Shared, Type::B32, 1)), &[word], &[places[1]]);
    d.emit(Op::Store(Access::plain(Space::Global, Type::B32, 1)), &[], &[places[0], word]);
    d.emit(Op::Collective(Collective::SyncWarp), &[], &[members]);
    Ok(())
}
