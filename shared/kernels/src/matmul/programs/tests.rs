//! Compiles an H100's kernels, which the emulator cannot run.

use cuda_kernels_runtime::Layout;
use toolkit::{Target, Toolkit};

use super::super::arrays::Finish;
use super::super::task::{Side, Task};
use super::*;
use crate::Activation;

/// A product on an H100, and arrays that suit them.
fn on_hopper([m, n, k]: [usize; 3], is_down: [bool; 2], output: ElementType, is_fused: bool) -> (Task, Arrays) {
    let array = |element, [rows, cols]: [usize; 2], is_down| {
        let strides = if is_down { [0, 1, rows] } else { [0, cols, 1] };
        Operand { name: "", address: 0, element, layout: Layout::strided(&[1, rows, cols], &strides).unwrap() }
    };
    let (a, b) = (array(ElementType::BF16, [m, k], is_down[0]), array(ElementType::BF16, [n, k], is_down[1]));
    let c = array(output, [m, n], false);
    let (extra, function) = (is_fused.then_some(c), is_fused.then_some((Activation::Gelu, [0.0; 3])));
    let finish = Finish { scale: 1.0, function, is_gradient: false, accumulate: false, is_bias_down: false };
    let arrays = Arrays { a, b, c, side: extra, addend: extra, bias: extra, finish };
    let ([a, b], out_bytes) = (is_down.map(|is_down| Side { is_down, alignment: 128 }), output.size());
    let (is_c_aligned, multiprocessors, capability) = (n % 8 == 0, 132, (9, 0));
    (
        Task {
            batch: 1,
            m,
            n,
            k,
            a,
            b,
            in_bytes: 2,
            out_bytes,
            is_c_aligned,
            is_c_packed: is_c_aligned,
            multiprocessors,
            capability,
        },
        arrays,
    )
}

#[test]
fn hoppers_tiles_neither_spill_nor_serialise() {
    let toolkit = Toolkit::for_target(Target::Gpu { compute_capability: (9, 0), driver_version: 13000 }).unwrap();
    for (size, span, is_down, output, is_fused) in [
        ([4096; 3], [256, 256], [false, false], ElementType::BF16, false),
        ([4096; 3], [128, 512], [false, true], ElementType::BF16, true),
        ([4096; 3], [128, 256], [true, true], ElementType::F32, true),
        ([4096, 4097, 64], [128, 256], [true, false], ElementType::BF16, false),
        ([4096; 3], [192, 192], [false, true], ElementType::BF16, true),
        ([4096; 3], [256, 128], [false, false], ElementType::BF16, true),
        ([4096; 3], [192, 176], [true, false], ElementType::F32, false),
        ([4096; 3], [64, 16], [true, true], ElementType::BF16, false),
        ([3, 4096, 4096], [8, 8], [false, false], ElementType::BF16, true),
    ] {
        let (task, arrays) = on_hopper(size, is_down, output, is_fused);
        let plan = Plan::whole_tiles(&task).into_iter().find(|plan| plan.tile().span() == span).unwrap();
        assert_eq!(plan.tile().method, Method::Wgmma);
        let finish = Finish { is_gradient: true, ..arrays.finish };
        let backward = is_fused.then_some(Arrays { addend: None, bias: None, finish, ..arrays });
        for arrays in backward.into_iter().chain([arrays]) {
            let source = product(&plan, &arrays).source(None).flag("-Xptxas=--warn-on-spills");
            assert_eq!(toolkit.compile(&source).unwrap().log, "", "{plan:?}");
        }
    }
}
