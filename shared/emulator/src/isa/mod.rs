//! What each PTX instruction means, one family to a file.

mod access;
mod bits;
mod compare;
mod control;
mod convert;
mod decoder;
mod float;
mod hopper;
mod integer;
mod matrix;
mod moves;
mod quick_multiply;
mod softfloat;
mod synchronize;
mod tensor_core;
mod types;
mod vectorized;
mod video;
mod warpgroup;

pub(crate) use access::update_of;
pub(crate) use convert::to_tf32;
pub(crate) use decoder::{Decoded, Decoder};
pub(crate) use hopper::{Bulk, Hopper};
pub(crate) use matrix::Tile;
pub(crate) use quick_multiply::QuickMultiply;
pub(crate) use tensor_core::{Fragment, Multiply};
pub(crate) use types::Type;
pub(crate) use warpgroup::{Descriptor, WarpgroupProduct};

/// Emits the steps of one instruction, or says what is wrong with it.
pub(crate) fn decode(mut d: Decoder<'_, '_>) -> Decoded {
    let (opcode, is_float) = (d.opcode, d.mentions_float());
    match opcode {
        "st" | "red" if d.flag("async") => hopper::store_async(&mut d),
        "barrier" if d.flag("cluster") => hopper::cluster_barrier(&mut d),
        "mapa" | "getctarank" => hopper::map_address(&mut d),
        "elect" => hopper::elect(&mut d),
        "setmaxnreg" | "griddepcontrol" => hopper::control(&mut d),
        "tensormap" => hopper::tensor_map(&mut d),
        "wgmma" => warpgroup::decode(&mut d),
        "add" | "min" | "max" if d.instruction.modifiers.iter().any(|name| matches!(*name, "s16x2" | "u16x2")) => {
            integer::of_pairs(&mut d)
        }
        "add" | "sub" | "mul" | "mad" | "fma" | "div" | "abs" | "neg" | "min" | "max" if is_float => {
            float::arithmetic(&mut d)
        }
        "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" | "copysign" => float::arithmetic(&mut d),
        "testp" => float::classify(&mut d),
        "add" | "addc" | "sub" | "subc" | "mul" | "mad" | "madc" | "mul24" | "mad24" => integer::sum_of_product(&mut d),
        "div" | "rem" | "abs" | "neg" | "min" | "max" | "sad" => integer::arithmetic(&mut d),
        "dp4a" | "dp2a" => integer::dot_product(&mut d),
        "and" | "or" | "xor" | "not" | "cnot" | "lop3" => bits::logic(&mut d),
        "shl" | "shr" | "shf" => bits::shift(&mut d),
        "popc" | "clz" | "bfind" | "fns" | "brev" => bits::search(&mut d),
        "bfe" | "bfi" | "bmsk" | "szext" => bits::field(&mut d),
        "prmt" => bits::permute(&mut d),
        "set" | "setp" => compare::set(&mut d),
        "selp" | "slct" => compare::select(&mut d),
        "cvt" => convert::convert(&mut d),
        "mov" => moves::copy(&mut d),
        "cvta" | "isspacep" => moves::address_space(&mut d),
        "ld" | "ldu" => access::load(&mut d),
        "st" => access::store(&mut d),
        "atom" | "red" => access::atomic(&mut d),
        "cp" => access::copy_async(&mut d),
        "prefetch" | "prefetchu" | "applypriority" | "discard" | "createpolicy" => access::cache_hint(&mut d),
        "bar" | "barrier" => synchronize::barrier(&mut d),
        "membar" | "fence" => synchronize::fence(&mut d),
        "shfl" | "vote" | "match" | "redux" => synchronize::warp_collective(&mut d),
        "mbarrier" => synchronize::mbarrier(&mut d),
        "ldmatrix" | "stmatrix" | "movmatrix" => matrix::load_matrix(&mut d),
        "mma" => matrix::multiply(&mut d),
        "wmma" => matrix::warp_matrix(&mut d),
        "bra" | "brx" => control::branch(&mut d),
        "call" => control::call(&mut d),
        "alloca" | "stacksave" | "stackrestore" => control::stack(&mut d),
        "ret" | "exit" | "trap" | "brkpt" | "nanosleep" | "pmevent" | "activemask" => control::simple(&mut d),
        name if video::is_video(name) => video::decode(&mut d),
        _ => Err("the emulator has no such instruction".into()),
    }?;
    d.finish()
}
