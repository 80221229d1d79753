//! Copies, casts and fills that are large enough for tiles and wide accesses. `handle` has the small ones.

use std::fmt::Debug;

use cuda_kernels::ErrorKind::Shape;
use cuda_kernels::{Element, Float, Gpu, bf16, cast, copy, f16, fill, transpose};

use crate::support::*;

fn shapes() -> Vec<Vec<usize>> {
    let mut shapes = vec![vec![64, 128], vec![67, 70], vec![2, 64, 68], vec![3, 2, 40, 18], vec![4099], vec![0, 5000]];
    if on_gpu() {
        shapes.extend([vec![1024, 2048], vec![1001, 777], vec![5, 12, 200, 64], vec![70_000, 5], vec![3_000_001]]);
    }
    shapes
}

fn check_moves<T: Element + PartialEq + Debug>(gpu: &Gpu, rng: &mut Rng, from_bits: fn(u64) -> T) -> Outcome {
    for shape in shapes() {
        let values: Vec<T> = (0..shape.iter().product()).map(|_| from_bits(rng.bits())).collect();
        let (x, mut y) = (Scattered::new(gpu, rng, &shape, &values)?, Scattered::output(gpu, rng, &shape)?);
        run_then_replay(gpu, || copy(x.view()).run(gpu, y.view_mut()))?;
        assert!(y.read(gpu) == values, "copy of {:?} to {:?}", x.view(), y.view());

        for value in [from_bits(rng.bits()), T::default()] {
            run_then_replay(gpu, || fill(value).run(gpu, y.view_mut()))?;
            assert!(y.read(gpu) == vec![value; values.len()], "fill of {:?}", y.view());
        }

        let &[.., rows, cols] = &shape[..] else { continue };
        let turned = |i: usize| values[i - i % (rows * cols) + i % rows * cols + i / rows % cols];
        let mut y = Scattered::output(gpu, rng, x.view().t().shape())?;
        run_then_replay(gpu, || transpose(x.view()).run(gpu, y.view_mut()))?;
        assert!(y.read(gpu).into_iter().eq((0..values.len()).map(turned)), "{:?} to {:?}", x.view(), y.view());
    }
    Ok(())
}

#[test]
fn elements_of_every_size_are_copied_filled_and_transposed() {
    on_device(|gpu| {
        let rng = &mut Rng(1);
        check_moves(gpu, rng, |bits| bits as u8)?;
        check_moves(gpu, rng, |bits| bits as u16)?;
        check_moves(gpu, rng, |bits| bits as u32)?;
        check_moves(gpu, rng, |bits| bits)
    });
}

#[test]
fn a_dense_matrix_of_floats_is_transposed() {
    on_device(|gpu| {
        for [rows, cols] in [[128, 64], [65, 131]] {
            let values: Vec<f32> = (0..rows * cols).map(|i| i as f32).collect();
            let (x, mut y) = (gpu.upload(&values, [rows, cols])?, gpu.zeros([cols, rows])?);
            transpose(&x).run(gpu, &mut y)?;
            assert!(gpu.download(&y)?.into_iter().eq((0..rows * cols).map(|i| values[i % rows * cols + i / rows])));
            assert_refused(transpose(&y).run(gpu, &mut gpu.zeros([cols, rows])?), Shape, "and must be");
        }
        Ok(())
    });
}

fn check_casts<From: Float, To: Float>(gpu: &Gpu, rng: &mut Rng) -> Outcome {
    for shape in shapes() {
        let values = rng.noise::<From>(shape.iter().product());
        let (x, mut y) = (Scattered::new(gpu, rng, &shape, &values)?, Scattered::<To>::output(gpu, rng, &shape)?);
        run_then_replay(gpu, || cast(x.view()).run(gpu, y.view_mut()))?;
        let rounded: Vec<To> = wide(&values).into_iter().map(To::from_f64).collect();
        assert!(wide(&y.read(gpu)) == wide(&rounded), "{:?} to {:?}", x.view(), y.view());
    }
    Ok(())
}

#[test]
fn six_dimensions_that_do_not_merge_are_all_walked() {
    on_device(|gpu| {
        let (x, mut y) = (gpu.upload(&(0..64).collect::<Vec<u8>>(), [2; 6])?, gpu.zeros::<u8>([2; 6])?);
        copy(x.view().permute([5, 4, 3, 2, 1, 0])?).run(gpu, &mut y)?;
        assert!(gpu.download(&y)?.into_iter().eq((0..64_u8).map(|place| place.reverse_bits() >> 2)));
        Ok(())
    });
}

#[test]
fn a_cast_rounds_to_the_nearest() {
    on_device(|gpu| {
        let rng = &mut Rng(2);
        check_casts::<f32, bf16>(gpu, rng)?;
        check_casts::<f16, f32>(gpu, rng)?;
        check_casts::<bf16, f16>(gpu, rng)?;

        let (x, mut y) = (gpu.upload(&[1e5, f32::NEG_INFINITY, f32::NAN], [3])?, gpu.zeros::<f16>([3])?);
        cast(&x).run(gpu, &mut y)?;
        assert_close("y", &gpu.download(&y)?, &[f64::INFINITY, f64::NEG_INFINITY, f64::NAN], |_| 0.0);
        Ok(())
    });
}
