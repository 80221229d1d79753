//! SGD and AdamW.

use std::ops::Range;

use cuda_kernels::ErrorKind::{Argument, Shape};
use cuda_kernels::{Float, Gpu, adamw, bf16, f16, increment, sgd};

use crate::support::*;

fn shapes() -> Vec<Vec<usize>> {
    let mut shapes = vec![vec![0], vec![], vec![7, 9], vec![1024], vec![2500], vec![33, 65]];
    if on_gpu() {
        shapes.extend([vec![5_000_003], vec![768, 3072]]);
    }
    shapes
}

/// Ranges to spare, which may overlap or be empty, and whether each weight decays.
fn spare_some(rng: &mut Rng, n: usize, count: usize, longest: usize) -> (Vec<Range<usize>>, Vec<bool>) {
    let mut range = |_| {
        let start = rng.below(n + 1);
        start..n.min(start + rng.below(longest + 1))
    };
    let (spared, mut decays): (Vec<_>, _) = ((0..count).map(&mut range).collect(), vec![true; n]);
    spared.iter().for_each(|range| decays[range.clone()].fill(false));
    (spared, decays)
}

fn check_adamw<T: Float>(gpu: &Gpu, rng: &mut Rng, shape: &[usize]) -> Outcome {
    let n = shape.iter().product();
    let (start, slopes) = (rng.noise::<f32>(n), rng.noise::<T>(n));
    let ((spared, decays), steps_before) = (spare_some(rng, n, 4, n / 4), rng.pick(&[0, 0, 9, 1 << 33]));
    let (gradients, mut weights) =
        (Scattered::new(gpu, rng, shape, &slopes)?, Scattered::new(gpu, rng, shape, &start)?);
    let mut first = Scattered::new(gpu, rng, shape, &vec![0.0; n])?;
    let mut second = Scattered::new(gpu, rng, shape, &vec![0.0; n])?;
    let mut working = Scattered::<bf16>::output(gpu, rng, shape)?;
    let (rate, mut step) = (gpu.upload(&[0.125_f32], [1])?, gpu.upload(&[steps_before], [1])?);
    run_then_replay(gpu, || {
        increment(1).run(gpu, &mut step)?;
        adamw(gradients.view(), &rate, &step)
            .betas(0.75, 0.999)
            .epsilon(0.01)
            .weight_decay(0.25)
            .no_decay(spared.clone())
            .gradient_scale(0.5)
            .working_copy(working.view_mut())
            .run(gpu, weights.view_mut(), first.view_mut(), second.view_mut())
    })?;

    let (mut w, mut m, mut v, beta) = (wide(&start), vec![0.0; n], vec![0.0; n], f64::from(0.999_f32));
    for step in [steps_before + 1, steps_before + 2] {
        let [filled_m, filled_v] = [0.75, beta].map(|beta: f64| 1.0 - beta.powf(step as f64));
        for i in 0..n {
            let g = 0.5 * slopes[i].to_f64();
            (m[i], v[i]) = (0.75 * m[i] + 0.25 * g, beta * v[i] + (1.0 - beta) * g * g);
            w[i] *= if decays[i] { 1.0 - 0.125 * 0.25 } else { 1.0 };
            w[i] -= 0.125 * (m[i] / filled_m) / ((v[i] / filled_v).sqrt() + 0.01);
        }
    }
    let weights = weights.read(gpu);
    assert_close("weights", &weights, &w, |_| 2e-6);
    assert_close("first moment", &first.read(gpu), &m, |i| 3e-7 * m[i].abs());
    assert_close("second moment", &second.read(gpu), &v, |i| 5e-7 * v[i]);
    assert!(working.read(gpu).into_iter().eq(weights.into_iter().map(bf16::from_f32)));
    Ok(())
}

#[test]
fn adamw_follows_its_formula_through_replays() {
    on_device(|gpu| {
        let rng = &mut Rng(1);
        for shape in shapes() {
            check_adamw::<f32>(gpu, rng, &shape)?;
            check_adamw::<bf16>(gpu, rng, &shape)?;
        }
        Ok(())
    });
}

#[test]
fn adamw_has_pytorchs_defaults_and_takes_a_count_of_zero_as_one() {
    on_device(|gpu| {
        let (gradients, step) = (gpu.upload(&[2.0_f32, -1e-8, 0.0], [3])?, gpu.zeros::<u64>([1])?);
        let (mut weights, mut first, mut second) = (gpu.upload(&[1.0; 3], [3])?, gpu.zeros([3])?, gpu.zeros([3])?);
        adamw(&gradients, 0.5, &step).run(gpu, &mut weights, &mut first, &mut second)?;
        assert_close("weights", &gpu.download(&weights)?, &[0.495, 1.245, 0.995], |_| 1e-6);
        assert_close("first moment", &gpu.download(&first)?[..1], &[0.2], |_| 1e-7);
        assert_close("second moment", &gpu.download(&second)?[..1], &[0.004], |_| 1e-7);
        Ok(())
    });
}

#[test]
fn sgd_follows_its_formula_with_each_kind_of_momentum() {
    on_device(|gpu| {
        let rng = &mut Rng(2);
        for shape in shapes() {
            for (momentum, is_nesterov) in [(0.0, false), (0.75, false), (0.75, true)] {
                let n = shape.iter().product();
                let (start, slopes, speeds) = (rng.noise::<f32>(n), rng.noise::<f16>(n), rng.noise::<f32>(n));
                let ((spared, decays), gradients) =
                    (spare_some(rng, n, 3, n / 3), Scattered::new(gpu, rng, &shape, &slopes)?);
                let mut weights = Scattered::new(gpu, rng, &shape, &start)?;
                let mut velocity = Scattered::new(gpu, rng, &shape, &speeds)?;
                run_then_replay(gpu, || {
                    let step = sgd(gradients.view(), 0.125).weight_decay(0.25).no_decay(spared.clone());
                    let step = if momentum > 0.0 { step.momentum(momentum as f32, velocity.view_mut()) } else { step };
                    if is_nesterov { step.nesterov() } else { step }.run(gpu, weights.view_mut())
                })?;

                let (mut w, mut v) = (wide(&start), wide(&speeds));
                for i in (0..n).chain(0..n) {
                    let g = slopes[i].to_f64() + if decays[i] { 0.25 * w[i] } else { 0.0 };
                    v[i] = momentum * v[i] + g;
                    w[i] -= 0.125 * if is_nesterov { g + momentum * v[i] } else { v[i] };
                }
                assert_close("weights", &weights.read(gpu), &w, |_| 5e-7);
                assert_close("velocity", &velocity.read(gpu), &if momentum > 0.0 { v } else { wide(&speeds) }, |_| {
                    5e-7
                });
            }
        }
        Ok(())
    });
}

#[test]
fn more_ranges_can_be_spared_than_one_launch_takes() {
    on_device(|gpu| {
        let (rng, n) = (&mut Rng(3), 9001);
        let alternate = ((0..n).step_by(2).map(|i| i..i + 1).collect(), (0..n).map(|i| i % 2 == 1).collect());
        for (spared, decays) in [spare_some(rng, n, 1500, 5), alternate] {
            let (gradients, mut weights) = (gpu.zeros::<f32>([n])?, gpu.upload(&vec![1.0; n], [n])?);
            sgd(&gradients, 1.0).weight_decay(0.5).no_decay(spared).run(gpu, &mut weights)?;
            let expected = decays.into_iter().map(|decays| if decays { 0.5 } else { 1.0 });
            assert!(gpu.download(&weights)?.into_iter().eq(expected));
        }
        Ok(())
    });
}

#[test]
fn a_skipped_or_refused_step_writes_nothing() {
    on_device(|gpu| {
        let (g, mut short) = (gpu.upload(&[1.0_f32; 6], [2, 3])?, gpu.zeros::<f32>([5])?);
        let (mut w, mut m, mut v) = (gpu.zeros([2, 3])?, gpu.zeros([2, 3])?, gpu.zeros([2, 3])?);
        let mut working = gpu.upload(&[7.0_f32; 6], [3, 2])?;
        for scale in [f32::NAN, f32::INFINITY] {
            let step = adamw(&g, 0.1, 1).gradient_scale(scale).working_copy(working.view_mut().t());
            step.run(gpu, &mut w, &mut m, &mut v)?;
        }

        assert_refused(adamw(&g, 0.1, 0).run(gpu, &mut w, &mut m, &mut v), Argument, "steps count from 1");
        assert_refused(adamw(&g, 0.1, 1).betas(0.9, 1.0).run(gpu, &mut w, &mut m, &mut v), Argument, "a beta is 1");
        assert_refused(adamw(&g, 0.1, 1).epsilon(-1.0).run(gpu, &mut w, &mut m, &mut v), Argument, "epsilon is -1");
        assert_refused(adamw(&g, 0.1, 1).run(gpu, &mut w, &mut m, &mut short), Shape, "second_moment is 5");
        assert_refused(sgd(&g, f32::NAN).run(gpu, &mut w), Argument, "the learning rate is NaN");
        assert_refused(sgd(&g, 0.1).weight_decay(-1.0).run(gpu, &mut w), Argument, "the weight decay is -1");
        assert_refused(sgd(&g, 0.1).momentum(-1.0, &mut m).run(gpu, &mut w), Argument, "the momentum is -1");
        assert_refused(sgd(&g, 0.1).nesterov().run(gpu, &mut w), Argument, "needs a momentum");
        assert_refused(sgd(&g, 0.1).no_decay([0..1, 4..7]).run(gpu, &mut w), Argument, "4..7");
        assert_refused(sgd(&g, 0.1).working_copy(&mut short).run(gpu, &mut w), Shape, "working_copy is 5");
        assert_refused(sgd(g.t(), 0.1).run(gpu, &mut w), Shape, "gradients is 3x2");
        assert_refused(sgd(&g, &g).run(gpu, &mut w), Shape, "learning_rate has 6 elements");

        for (array, value) in [(&w, 0.0), (&m, 0.0), (&v, 0.0), (&working, 7.0)] {
            assert_eq!(gpu.download(array)?, [value; 6]);
        }
        Ok(())
    });
}
