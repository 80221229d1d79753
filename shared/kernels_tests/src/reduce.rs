//! Sums and maxima.

use cuda_kernels::ErrorKind::Shape;
use cuda_kernels::{Float, Gpu, bf16, f16, maximum, sum};

use crate::support::*;

fn check<T: Float>(gpu: &Gpu, rng: &mut Rng, shape: &[usize], axis: Option<usize>) -> Outcome {
    let (values, mut reduced) = (rng.noise::<T>(shape.iter().product()), shape.to_vec());
    let (length, inner) = axis.map_or((values.len(), 1), |axis| (shape[axis], shape[axis + 1..].iter().product()));
    match axis {
        Some(axis) if rng.flip() => reduced[axis] = 1,
        Some(axis) => _ = reduced.remove(axis),
        None => reduced.clear(),
    }
    let (x, start) = (Scattered::new(gpu, rng, shape, &values)?, rng.noise::<f32>(reduced.iter().product()));
    let (mut sums, mut maxima) = (Scattered::output(gpu, rng, &reduced)?, Scattered::output(gpu, rng, &reduced)?);
    let mut totals = Scattered::new(gpu, rng, &reduced, &start)?;
    let add = || axis.into_iter().fold(sum(x.view()), |sum, axis| sum.along(axis));
    run_then_replay(gpu, || {
        add().run(gpu, sums.view_mut())?;
        add().accumulate().run(gpu, totals.view_mut())?;
        axis.into_iter().fold(maximum(x.view()), |maximum, axis| maximum.along(axis)).run(gpu, maxima.view_mut())
    })?;

    let (values, what) = (&wide(&values), format!("{:?} along {axis:?}", x.view()));
    let line = |i: usize| (0..length).map(move |k| values[(i / inner * length + k) * inner + i % inner]);
    let each = |of: &dyn Fn(usize) -> f64| (0..start.len()).map(of).collect::<Vec<_>>();
    // The partial sums of noise grow as the root of their length, and so do their rounding errors.
    let (bound, first) = (2e-6 * (1.0 + length as f64).sqrt(), sums.read(gpu));
    assert_close(&what, &first, &each(&|i| line(i).sum()), |_| bound);
    assert_close(&what, &totals.read(gpu), &each(&|i| f64::from(start[i]) + 2.0 * line(i).sum::<f64>()), |_| {
        2.0 * bound
    });
    assert_close(&what, &maxima.read(gpu), &each(&|i| line(i).fold(f64::NAN, f64::max)), |_| 0.0);
    add().run(gpu, sums.view_mut())?;
    assert!(sums.read(gpu) == first, "{what}: the bits did not repeat");
    Ok(())
}

#[test]
fn any_dimension_of_any_view_is_reduced() {
    on_device(|gpu| {
        let rng = &mut Rng(1);
        for round in 0..160 {
            let shape: Vec<usize> = (0..1 + rng.below(4)).map(|_| rng.pick(&[0, 1, 2, 3, 5, 8, 8, 16])).collect();
            let axis = (round % 8 > 1).then(|| rng.below(shape.len()));
            if round % 2 == 0 { check::<f32>(gpu, rng, &shape, axis) } else { check::<bf16>(gpu, rng, &shape, axis) }?;
        }
        Ok(())
    });
}

#[test]
fn a_long_dimension_is_shared_between_blocks() {
    on_device(|gpu| {
        let rng = &mut Rng(2);
        for (shape, axis) in
            [(&[70_001][..], None), (&[2, 9001], Some(1)), (&[600, 33], Some(0)), (&[2, 1100, 16], Some(1))]
        {
            check::<f32>(gpu, rng, shape, axis)?;
        }
        if on_gpu() {
            for shape in [[1, 8_000_003], [2048, 1000], [3, 1 << 20], [500_000, 7]] {
                for axis in [None, Some(0), Some(1)] {
                    check::<f32>(gpu, rng, &shape, axis)?;
                    check::<f16>(gpu, rng, &shape, axis)?;
                }
            }
        }
        Ok(())
    });
}

#[test]
fn a_row_pitch_and_a_transpose_cost_no_copy() {
    on_device(|gpu| {
        let (x, mut y) = (gpu.upload(&[1.0_f32; 8 * 12], [8, 12])?, gpu.zeros([8])?);
        let x = x.view().slice(1, 4..12)?;
        for (x, axis) in [(x, 0), (x, 1), (x.t(), 0), (x.t(), 1)] {
            sum(x).along(axis).run(gpu, &mut y)?;
            assert_eq!(gpu.download(&y)?, [8.0; 8]);
            // A new handle has no scratch memory yet, so a copy would have to allocate.
            let fresh = Gpu::on_stream(gpu.stream())?;
            assert!(!capturing(|| fresh.capture(|| sum(x).along(axis).run(&fresh, &mut y)))?.allocates());
        }
        Ok(())
    });
}

#[test]
fn a_whole_array_may_start_anywhere() {
    on_device(|gpu| {
        let n = 65_536 + 11;
        let (x, mut y) = (gpu.upload(&vec![bf16::ONE; n], [n])?, gpu.zeros([1])?);
        for range in [1..3, 3..n, 7..n - 3, 0..n] {
            sum(x.view().slice(0, range.clone())?).run(gpu, &mut y)?;
            assert_eq!(gpu.download(&y)?, [range.len() as f32]);
        }
        Ok(())
    });
}

#[test]
fn a_maximum_passes_over_nan_and_bad_shapes_are_refused() {
    on_device(|gpu| {
        let x = gpu.upload(&[f32::NAN, -2.0, -3.0, f32::NAN, f32::NAN, f32::NAN], [2, 3])?;
        let mut y = gpu.zeros([2])?;
        maximum(&x).along(1).run(gpu, &mut y)?;
        assert_refused(sum(&x).run(gpu, &mut y), Shape, "y is 2, and must be one number");
        assert_refused(sum(&x).along(0).run(gpu, &mut y), Shape, "y is 2, and must be 3");
        assert_refused(maximum(&x).along(2).run(gpu, &mut y), Shape, "no dimension 2");
        assert_close("maxima", &gpu.download(&y)?, &[-2.0, f64::NAN], |_| 0.0);
        Ok(())
    });
}
