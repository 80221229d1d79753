//! What each kernel is compiled with. A program does not depend on the sizes, only on the tile, layouts and epilogue.

use cuda_kernels_runtime::{ElementType, Program, SourceFile};

use super::arrays::{self, Arrays};
use super::plan::Plan;
use super::tile::Method;
use crate::handle::Operand;
use crate::tensor_core::tensor_map::ALIGNMENT;
use crate::tensor_core::{self, joined};
use crate::{activation, pipeline};

const OWN_HEADERS: [SourceFile; 4] =
    [source!("matrix.cuh"), source!("schedule.cuh"), source!("epilogue.cuh"), source!("strips.cuh")];
const LOOPS: [SourceFile; 10] = joined(&tensor_core::HEADERS, &pipeline::FILES);
const HEADERS: [SourceFile; 16] = joined(&LOOPS, &joined::<6>(&OWN_HEADERS, activation::function::HEADERS));

pub(super) fn fix_up(arrays: &Arrays) -> Program {
    with_epilogue(program!("fix_up.cu"), arrays, ElementType::F32)
}

fn with_epilogue(program: Program, arrays: &Arrays, factors: ElementType) -> Program {
    let mut program = program.headers(&HEADERS).define("IN", factors.float_code());
    program = program.define("OUT", arrays.c.element.float_code()).define("C_PACKED", arrays.is_c_packed().into());
    if let Some(bias) = arrays.bias {
        program =
            program.define("BIAS", bias.element.float_code()).define("BIAS_DOWN", arrays.finish.is_bias_down.into());
    }
    if let Some((function, _)) = arrays.finish.function {
        program = program.flags(function.flags());
    }
    if arrays.side.is_some() {
        program = program.define(if arrays.finish.is_gradient { "GRADIENT" } else { "KEEP" }, 1);
    }
    if arrays.addend.is_some() { program.define("ADD", 1) } else { program }
}

pub(super) fn product(plan: &Plan, arrays: &Arrays) -> Program {
    let (tile, seen, Arrays { a, b, .. }) = (plan.tile(), plan.seen(), arrays);
    let define_all = |program: Program, defines: &[(&'static str, usize)]| {
        defines.iter().fold(program, |program, &(name, value)| program.define(name, value as i64))
    };
    let (size, slots) = ([("TILE_M", tile.rows), ("TILE_N", tile.cols)], ("SLOTS", tile.ring(&seen).0));
    // Only the tensor core kernels can take a line whose last 16 bytes are not full.
    let is_whole = |factor: &Operand| {
        let line = factor.shape()[if arrays::is_down(factor) { 1 } else { 2 }] * factor.element.size();
        arrays::is_factor_aligned(factor) && line.is_multiple_of(ALIGNMENT)
    };
    let (program, packed) = match tile.method {
        Method::Wgmma => {
            let [m, n] = tile.cluster;
            // Three consumers at their widest lack the registers for an activation and an addend's strips together.
            let is_crowded =
                [tile.rows, tile.cols] == [192; 2] && arrays.finish.function.is_some() && arrays.addend.is_some();
            let more = [
                slots,
                ("CLUSTER_M", m),
                ("CLUSTER_N", n),
                ("C_BY_TMA", plan.stores_by_tma().into()),
                ("C_RAGGED", (!(seen.n * seen.out_bytes).is_multiple_of(ALIGNMENT)).into()),
                ("BY_STRIPS", (plan.stores_by_tma() && arrays.can_read_strips() && !is_crowded).into()),
                ("BOX_TURNS", tile.box_turns(&seen)),
            ];
            (define_all(define_all(program!("wgmma_tiles.cu").only_on(9, 0), &size), &more), None)
        }
        Method::Mma => {
            let [a, b] = [seen.a, seen.b].map(|side| side.elements_at_once());
            let more = [slots, ("RESIDENT", tile.resident), ("A_AT_ONCE", a), ("B_AT_ONCE", b)];
            (define_all(define_all(program!("mma_tiles.cu").needs(8, 0), &size), &more), None)
        }
        Method::Fma { thread, depth } => {
            let sizes = [
                ("TILE_ROWS", tile.rows),
                ("TILE_COLS", tile.cols),
                ("THREAD_ROWS", thread[0]),
                ("THREAD_COLS", thread[1]),
            ];
            let program = define_all(program!("fma_tiles.cu"), &[("DEPTH", depth), slots, ("RESIDENT", tile.resident)]);
            (define_all(program, &sizes), Some([a, b].map(|factor| arrays::is_down(factor) && is_whole(factor))))
        }
        Method::FewRows => {
            (define_all(program!("few_rows.cu"), &size), Some([!seen.a.is_down && is_whole(a), is_whole(b)]))
        }
    };
    let mut program = program.define("A_DOWN", seen.a.is_down.into()).define("B_DOWN", seen.b.is_down.into());
    if let Some([a, b]) = packed {
        program = program.define("A_PACKED", a.into()).define("B_PACKED", b.into());
    }
    with_epilogue(program, arrays, a.element)
}

#[cfg(test)]
mod tests;
