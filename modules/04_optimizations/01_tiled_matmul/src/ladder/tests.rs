//! What the lesson's own cases do not reach: views, each of the last rung's shapes, slabs, and bad arguments.

use cudarc::driver::CudaContext;

use super::*;
use crate::{matmul, plan::split};

type Outcome = std::result::Result<(), Box<dyn std::error::Error>>;

/// Small whole numbers, so that every sum is exact in any order.
fn matrix(length: usize, seed: usize) -> Vec<f32> {
    (seed..seed + length).map(|i| (i * i % 1009 % 17) as f32 - 8.0).collect()
}

/// Runs `multiply` on views that start `offsets` floats into buffers of NaN, and checks C and all around it.
fn check(
    [m, n, k]: [usize; 3],
    offsets: [usize; 3],
    multiply: impl Fn(&Arc<CudaStream>, &View, &View, &mut ViewMut) -> Result<()>,
) -> Outcome {
    let (mut a, mut b) = (matrix(m * k, 1), matrix(k * n, 500));
    if m > 2 && n > 2 && k > 0 {
        // A tile that ran past the end of a row would meet these, and zero times infinity is NaN.
        (a[k], b[k * n - 1]) = (f32::INFINITY, f32::INFINITY);
    }
    let product: Vec<f32> = (0..m * n).map(|at| (0..k).map(|i| a[at / n * k + i] * b[i * n + at % n]).sum()).collect();

    let stream = CudaContext::new(0)?.default_stream();
    let padded = |values: &[f32], offset| [&vec![f32::NAN; offset], values, &[f32::NAN; 4]].concat();
    let [at_a, at_b, at_c] = offsets;
    let (a, b) = (stream.clone_htod(&padded(&a, at_a))?, stream.clone_htod(&padded(&b, at_b))?);
    let mut c = stream.clone_htod(&padded(&vec![0.5; m * n], at_c))?;
    let (a, b) = (a.slice(at_a..at_a + m * k), b.slice(at_b..at_b + k * n));
    multiply(&stream, &a, &b, &mut c.slice_mut(at_c..at_c + m * n))?;

    for (at, (got, want)) in stream.clone_dtoh(&c)?.into_iter().zip(padded(&product, at_c)).enumerate() {
        assert!(got == want || (got.is_nan() && want.is_nan()), "{m}x{n}x{k} {offsets:?} at {at}: {got}, not {want}");
    }
    Ok(())
}

type View<'a> = cudarc::driver::CudaView<'a, f32>;
type ViewMut<'a> = cudarc::driver::CudaViewMut<'a, f32>;

#[test]
fn every_rung_takes_views_at_any_alignment() {
    cuda_emu::test(|| {
        for step in RUNGS {
            for offsets in [[0, 0, 0], [1, 2, 3], [3, 0, 1], [0, 1, 0]] {
                check([9, 12, 20], offsets, |stream, a, b, c| {
                    // SAFETY: the kernel is the step's own.
                    unsafe { step.launch(&step.rung.load(stream.context())?, stream, a, b, c, [9, 12, 20]) }
                })?;
            }
        }
        Ok(())
    });
}

#[test]
fn each_shape_is_right_alone_and_beside_strips() {
    cuda_emu::test(|| {
        for shape in [LARGE, MEDIUM, SMALL] {
            let Tile { rows, cols, .. } = shape.tile;
            // Depths of less than one stage, and of more than the whole ring; B aligned and not.
            for size @ [m, n, _] in [[1, 1, 1], [rows + 1, cols + 4, 3], [rows + 3, cols + 1, 16], [5, 8, 139]] {
                for body in [[m, n], [m.min(rows), n.min(cols)]] {
                    check(size, [0; 3], |stream, a, b, c| {
                        let [a, b] = [a, b].map(|view| view.device_ptr(stream).0);
                        let product = Product { stream, a, b, c: c.device_ptr_mut(stream).0, size };
                        let kernel = PIPELINED.rung.load(stream.context())?;
                        // SAFETY: the views hold matrices of `size`, and the kernels are the rung's own.
                        unsafe { product.launch_parts(&kernel, split(shape, body, [m, n])) }
                    })?;
                }
            }
        }
        Ok(())
    });
}

#[test]
fn a_matrix_taller_than_a_grid_is_launched_in_slabs() {
    assert_eq!(slabs(7..7, 32).count(), 0);
    assert_eq!(slabs(0..2_097_120, 32).collect::<Vec<_>>(), vec![0..2_097_120; 1]);
    assert_eq!(slabs(128..2_097_249, 32).collect::<Vec<_>>(), [128..2_097_248, 2_097_248..2_097_249]);
}

#[test]
fn empty_matrices_are_allowed() {
    cuda_emu::test(|| {
        for size in [[0, 3, 2], [3, 0, 2], [3, 5, 0]] {
            check(size, [1; 3], |stream, a, b, c| matmul(stream, a, b, c, size))?;
        }
        Ok(())
    });
}

#[test]
fn wrong_lengths_are_refused_before_any_launch() {
    let observed = cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        let (six, mut four) = (stream.alloc_zeros(6)?, stream.alloc_zeros(4)?);
        let mut refusal = |size| matmul(&stream, &six, &six, &mut four, size).unwrap_err().to_string();
        assert_eq!(refusal([2, 2, 4]), "a has 6 elements, and must have 2x4");
        assert_eq!(refusal([2, 3, 3]), "b has 6 elements, and must have 3x3");
        assert_eq!(refusal([3, 3, 2]), "c has 4 elements, and must have 3x3");
        assert!(refusal([usize::MAX, 2, 2]).contains("too large"));
        Ok(())
    });
    assert!(observed.launches.is_empty());
}
