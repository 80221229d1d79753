//! The gradients' norm, and clipping.

use cuda_kernels::ErrorKind::{Argument, Shape};
use cuda_kernels::{Float, Gpu, bf16, clip_gradients_in_place, gradient_norm, sgd};

use crate::support::*;

fn check<T: Float>(gpu: &Gpu, rng: &mut Rng, shape: &[usize]) -> Outcome {
    let values = rng.noise::<T>(shape.iter().product());
    let length = wide(&values).iter().map(|value| value * value).sum::<f64>().sqrt();
    let (mut gradients, max_norm) = (Scattered::new(gpu, rng, shape, &values)?, rng.pick(&[0.25, 0.25, 1e4]));
    let clipped = |length: f64| (f64::from(max_norm) / (length + 1e-6)).min(1.0);
    let (mut norm, mut factor) = (Scattered::output(gpu, rng, [])?, Scattered::output(gpu, rng, [1])?);
    run_then_replay(gpu, || {
        let measure = gradient_norm(gradients.view()).gradient_scale(0.5);
        measure.clip_factor(max_norm, factor.view_mut()).run(gpu, norm.view_mut())
    })?;
    assert_close("norm", &norm.read(gpu), &[0.5 * length], |_| 1e-6 * length);
    assert_close("factor", &factor.read(gpu), &[0.5 * clipped(0.5 * length)], |_| 1e-6 * clipped(0.5 * length));

    clip_gradients_in_place(max_norm).norm(norm.view_mut()).run(gpu, gradients.view_mut())?;
    let expected: Vec<f64> = wide(&values).iter().map(|value| value * clipped(length)).collect();
    assert_close("norm", &norm.read(gpu), &[length], |_| 1e-6 * length);
    assert_close("gradients", &gradients.read(gpu), &expected, |i| 2e-6 * expected[i].abs());
    Ok(run_then_replay(gpu, || clip_gradients_in_place(max_norm).run(gpu, gradients.view_mut()))?)
}

#[test]
fn the_norm_and_the_clipping_are_right_in_any_layout() {
    on_device(|gpu| {
        let (rng, large) = (&mut Rng(1), if on_gpu() { 9_000_001 } else { 9001 });
        for shape in [&[0][..], &[], &[3], &[5], &[13], &[13], &[9, 31], &[4, 3, 50], &[large], &[large]] {
            check::<f32>(gpu, rng, shape)?;
            check::<bf16>(gpu, rng, shape)?;
        }
        Ok(())
    });
}

#[test]
fn a_norm_that_is_not_finite_leaves_the_gradients_and_the_weights_alone() {
    on_device(|gpu| {
        for (first, max_norm) in [(f32::INFINITY, 1.0), (f32::NAN, 1.0), (3.0, -1.0), (3.0, f32::NAN)] {
            let (mut gradients, max_norm) = (gpu.upload(&[first, 4.0], [2])?, gpu.upload(&[max_norm], [1])?);
            let (mut norm, mut factor, mut weights) = (gpu.zeros([1])?, gpu.zeros([1])?, gpu.zeros([2])?);
            gradient_norm(&gradients).clip_factor(&max_norm, &mut factor).run(gpu, &mut norm)?;
            sgd(&gradients, 1.0).gradient_scale(&factor).run(gpu, &mut weights)?;
            clip_gradients_in_place(&max_norm).run(gpu, &mut gradients)?;
            assert_eq!((gpu.download(&weights)?, gpu.download(&gradients)?[1]), (vec![0.0; 2], 4.0));
        }
        Ok(())
    });
}

#[test]
fn bad_settings_are_refused() {
    on_device(|gpu| {
        let (mut gradients, mut two) = (gpu.upload(&[3.0_f32, 4.0], [2])?, gpu.zeros([2])?);
        assert_refused(gradient_norm(&gradients).run(gpu, &mut two), Shape, "norm is 2, and must be one number");
        assert_refused(clip_gradients_in_place(-1.0).run(gpu, &mut gradients), Argument, "max_norm");
        assert_refused(clip_gradients_in_place(1.0).norm(&mut two).run(gpu, &mut gradients), Shape, "norm is 2");
        assert_eq!(gpu.download(&gradients)?, [3.0, 4.0]);
        Ok(())
    });
}
