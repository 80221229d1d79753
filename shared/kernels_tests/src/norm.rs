//! LayerNorm, RMSNorm and BatchNorm.

use cuda_kernels::*;

use crate::samples::{Padded, Sample, cases, each, in_each_type, run_without_copies};
use crate::support::{Rng, assert_close, assert_refused, on_device, run_then_replay, wide};

const EPSILON: f32 = 0.01;

/// Any of the norms on the CPU. An element belongs to a group, which is normalized together, and has a parameter.
struct Reference<'a> {
    x: &'a [f64],
    group: &'a dyn Fn(usize) -> usize,
    parameter: &'a dyn Fn(usize) -> usize,
    groups: usize,
    is_centered: bool,
}

impl Reference<'_> {
    fn means(&self, term: impl Fn(usize) -> f64) -> Vec<f64> {
        let sums = sums(self.x.len(), self.groups, self.group, term);
        sums.iter().map(|sum| sum * self.groups as f64 / self.x.len() as f64).collect()
    }

    fn statistics(&self) -> Vec<f64> {
        let means = self.means(|i| if self.is_centered { self.x[i] } else { 0.0 });
        let variances = self.means(|i| (self.x[i] - means[(self.group)(i)]).powi(2));
        [means, variances].concat()
    }

    fn scale(&self, statistics: &[f64], i: usize) -> f64 {
        (statistics[self.groups + (self.group)(i)] + f64::from(EPSILON)).sqrt().recip()
    }

    fn normalized(&self, statistics: &[f64]) -> Vec<f64> {
        each(self.x.len(), |i| (self.x[i] - statistics[(self.group)(i)]) * self.scale(statistics, i))
    }

    fn forward(&self, statistics: &[f64], weight: &[f64], bias: &[f64]) -> Vec<f64> {
        let normalized = self.normalized(statistics);
        each(self.x.len(), |i| normalized[i] * weight[(self.parameter)(i)] + bias[(self.parameter)(i)])
    }

    /// dx, dweight and dbias.
    fn backward(&self, statistics: &[f64], weight: &[f64], dy: &[f64], is_frozen: bool) -> [Vec<f64>; 3] {
        let (len, n, g) = (dy.len(), self.normalized(statistics), |i: usize| dy[i] * weight[(self.parameter)(i)]);
        let (mean_g, mean_gn) =
            (self.means(|i| if self.is_centered { g(i) } else { 0.0 }), self.means(|i| g(i) * n[i]));
        let through_statistics =
            |i| if is_frozen { 0.0 } else { mean_g[(self.group)(i)] + n[i] * mean_gn[(self.group)(i)] };
        [
            each(len, |i| self.scale(statistics, i) * (g(i) - through_statistics(i))),
            sums(len, weight.len(), self.parameter, |i| dy[i] * n[i]),
            sums(len, weight.len(), self.parameter, |i| dy[i]),
        ]
    }
}

fn sums(len: usize, count: usize, owner: &dyn Fn(usize) -> usize, term: impl Fn(usize) -> f64) -> Vec<f64> {
    let mut sums = vec![0.0; count];
    (0..len).for_each(|i| sums[owner(i)] += term(i));
    sums
}

fn plus(a: &[f64], b: &[f64], is_added: bool) -> Vec<f64> {
    each(a.len(), |i| a[i] + if is_added { b[i] } else { 0.0 })
}

/// The error of a parameter's gradient grows as the root of its terms.
fn sum_bound(terms: usize) -> f64 {
    1e-5 * (terms as f64).sqrt().max(1.0)
}

#[derive(Clone, Copy, PartialEq)]
enum Residual {
    None,
    Apart,
    InPlace,
}

fn check_rows<T: Float>(
    gpu: &Gpu,
    rng: &mut Rng,
    shape: &[usize],
    is_centered: bool,
    residual: Residual,
) -> Result<()> {
    let (row, accumulates) = (&shape[1..], rng.flip());
    let (rows, cols) = (shape[0], row.iter().product::<usize>());
    let [x, other, dy, mut sum, mut y, mut dx] = [(); 6].map(|()| Sample::<T>::new(gpu, rng, shape).unwrap());
    let [weight, bias] = [(); 2].map(|()| Sample::<T>::new(gpu, rng, row).unwrap());
    let [mut dweight, mut dbias, mut saved] =
        [row, row, &[2, rows]].map(|shape| Sample::<f32>::new(gpu, rng, shape).unwrap());

    let norm = if is_centered { layer_norm(x.view()) } else { rms_norm(x.view()) };
    let norm = norm.trailing(row.len()).epsilon(EPSILON).weight(weight.view()).bias(bias.view());
    match residual {
        Residual::None => norm,
        Residual::Apart => norm.residual(other.view(), sum.view_mut()),
        Residual::InPlace => norm.residual_in_place(sum.view_mut()),
    }
    .statistics(saved.view_mut())
    .run(gpu, y.view_mut())?;
    if residual != Residual::None {
        let term = if residual == Residual::Apart { &other } else { &sum };
        sum.assert_is(gpu, "the sum", &plus(&x.values, &term.values, true), 1e-6);
    }
    let input = if residual == Residual::None { &x } else { &sum };
    let reference =
        Reference { x: &input.read(gpu), group: &|i| i / cols, parameter: &|i| i % cols, groups: rows, is_centered };
    let statistics = reference.statistics();
    saved.assert_is(gpu, "the statistics", &statistics, 2e-5);
    y.assert_is(gpu, "y", &reference.forward(&statistics, &weight.values, &bias.values), 2e-5);

    let mut backward =
        [rms_norm_backward, layer_norm_backward][usize::from(is_centered)](input.view(), saved.view(), dy.view());
    backward = backward.trailing(row.len()).epsilon(EPSILON).weight(weight.view());
    backward = backward.dweight(dweight.view_mut()).dbias(dbias.view_mut());
    backward = if accumulates { backward.accumulate() } else { backward };
    match residual {
        Residual::None => backward,
        Residual::Apart => backward.residual(other.view()),
        Residual::InPlace => backward.accumulate_dx(),
    }
    .run(gpu, dx.view_mut())?;
    let expected = reference.backward(&statistics, &weight.values, &dy.values, false);
    let addend = if residual == Residual::Apart { &other } else { &dx };
    dx.assert_is(gpu, "dx", &plus(&expected[0], &addend.values, residual != Residual::None), 2e-5);
    dweight.assert_is(gpu, "dweight", &plus(&expected[1], &dweight.values, accumulates), sum_bound(rows));
    dbias.assert_is(gpu, "dbias", &plus(&expected[2], &dbias.values, accumulates), sum_bound(rows));
    Ok(())
}

#[test]
fn row_norms_are_right_both_ways_on_any_views() {
    let small: &[&[usize]] = &[&[37, 10], &[9, 263], &[21, 3, 64], &[2, 20_001], &[0, 4], &[3, 0], &[5, 1], &[13, 768]];
    let large: &[&[usize]] = &[&[5000, 768], &[70, 16_384], &[9, 50_257], &[3, 300_000]];
    on_device(|gpu| {
        let rng = &mut Rng(1);
        for (case, shape) in cases(small, large).enumerate() {
            let residual = [Residual::None, Residual::InPlace, Residual::Apart, Residual::InPlace][case % 4];
            in_each_type!(case, check_rows(gpu, rng, shape, case % 2 == 0 || case == 5, residual))?;
        }
        Ok(())
    });
}

/// A transformer's step: aligned rows, which the backward pass reads once.
#[test]
fn a_residual_stream_with_a_pitch_costs_no_copy_and_replays() {
    for (shape @ [rows, cols], pitch) in cases(&[([21, 256], 264)], &[([3000, 4096], 4096), ([150, 16_384], 16_392)]) {
        on_device(|gpu| {
            let rng = &mut Rng(2);
            let [mut x, mut stream, dy, dsum, mut dx] =
                [(); 5].map(|()| Padded::<bf16>::new(gpu, rng, shape, pitch).unwrap());
            let (mut saved, mut dweight) = (gpu.zeros::<f32>([2, rows])?, gpu.zeros::<f32>([cols])?);
            run_without_copies(gpu, || {
                let norm = rms_norm_in_place().epsilon(EPSILON).residual_in_place(stream.view_mut());
                norm.statistics(&mut saved).run(gpu, x.view_mut())
            })?;
            run_then_replay(gpu, || {
                let backward = rms_norm_backward(stream.view(), &saved, dy.view()).epsilon(EPSILON);
                backward.residual(dsum.view()).dweight(&mut dweight).run(gpu, dx.view_mut())
            })?;
            assert_close("the stream", &stream.read(gpu), &plus(&x.values, &stream.values, true), |_| 1e-6);
            let sum = &wide(&stream.read(gpu));
            let reference =
                Reference { x: sum, group: &|i| i / cols, parameter: &|i| i % cols, groups: rows, is_centered: false };
            let statistics = reference.statistics();
            let expected = reference.backward(&statistics, &vec![1.0; cols], &dy.values, false);
            assert_close("y", &x.read(gpu), &reference.normalized(&statistics), |_| 1e-5);
            assert_close("dx", &dx.read(gpu), &plus(&expected[0], &dsum.values, true), |_| 1e-5);
            assert_close("dweight", &gpu.download(&dweight)?, &expected[1], |_| sum_bound(rows));
            Ok(())
        });
    }
}

fn check_batch<T: Float>(gpu: &Gpu, rng: &mut Rng, shape: &[usize], is_frozen: bool) -> Result<()> {
    let (channels, plane, accumulates) = (shape[1], shape[2..].iter().product::<usize>(), rng.flip());
    let [x, dy, mut y, mut dx] = [(); 4].map(|()| Sample::<T>::new(gpu, rng, shape).unwrap());
    let [weight, bias] = [(); 2].map(|()| Sample::<T>::new(gpu, rng, [channels]).unwrap());
    let [mut dweight, mut dbias, mut saved] =
        [&[channels][..], &[channels], &[2, channels]].map(|shape| Sample::<f32>::new(gpu, rng, shape).unwrap());
    let mut running = Sample::<f32>::of(gpu, rng, [2, channels], each(2 * channels, |i| 1.0 + (i % 5) as f64))?;

    match is_frozen {
        true => batch_norm_inference(x.view(), running.view()),
        false => batch_norm(x.view()).statistics(saved.view_mut()).running(running.view_mut()).momentum(0.25),
    }
    .epsilon(EPSILON)
    .weight(weight.view())
    .bias(bias.view())
    .run(gpu, y.view_mut())?;
    let channel = &|i| i / plane % channels;
    let reference = Reference { x: &x.values, group: channel, parameter: channel, groups: channels, is_centered: true };
    let (statistics, count) =
        (if is_frozen { running.values.clone() } else { reference.statistics() }, shape[0] * plane);
    y.assert_is(gpu, "y", &reference.forward(&statistics, &weight.values, &bias.values), 2e-5);
    if is_frozen || count == 0 {
        running.assert_unchanged(gpu);
    } else {
        let unbiased = |i: usize| statistics[i] * if i < channels { 1.0 } else { count as f64 / (count - 1) as f64 };
        running.assert_is(gpu, "running", &each(2 * channels, |i| 0.75 * running.values[i] + 0.25 * unbiased(i)), 1e-5);
    }

    let mut backward = match is_frozen {
        true => batch_norm_backward(x.view(), running.view(), dy.view()).frozen(),
        false => batch_norm_backward(x.view(), saved.view(), dy.view()),
    };
    backward = backward.epsilon(EPSILON).weight(weight.view()).dweight(dweight.view_mut()).dbias(dbias.view_mut());
    if accumulates { backward.accumulate() } else { backward.accumulate_dx() }.run(gpu, dx.view_mut())?;
    let expected = reference.backward(&statistics, &weight.values, &dy.values, is_frozen);
    dx.assert_is(gpu, "dx", &plus(&expected[0], &dx.values, !accumulates), 2e-5);
    dweight.assert_is(gpu, "dweight", &plus(&expected[1], &dweight.values, accumulates), sum_bound(count));
    dbias.assert_is(gpu, "dbias", &plus(&expected[2], &dbias.values, accumulates), sum_bound(count));
    Ok(())
}

#[test]
fn batch_norm_is_right_both_ways_on_any_views() {
    let small: &[&[usize]] = &[&[67, 5], &[9, 2, 16, 16], &[5, 3, 7], &[0, 2, 3], &[4, 3, 5, 5]];
    on_device(|gpu| {
        let rng = &mut Rng(3);
        for (case, shape) in cases(small, &[&[16, 32, 28, 28], &[3000, 100]]).enumerate() {
            in_each_type!(case, check_batch(gpu, rng, shape, case % 4 == 2))?;
        }
        Ok(())
    });
}

#[test]
fn channels_last_images_cost_no_copy_and_training_replays() {
    on_device(|gpu| {
        let (values, nchw) = (Rng(4).noise::<f32>(3 * 4 * 4 * 5), [0, 3, 1, 2]);
        let (x, mut y) = (gpu.upload(&values, [3, 4, 4, 5])?, gpu.zeros::<f32>([3, 4, 4, 5])?);
        let reference =
            Reference { x: &wide(&values), group: &|i| i % 5, parameter: &|i| i % 5, groups: 5, is_centered: true };
        let (x, running) = (x.view().permute(nchw)?, gpu.upload(&[0.5; 10], [2, 5])?);
        run_without_copies(gpu, || {
            batch_norm_inference(x, &running).epsilon(EPSILON).run(gpu, y.view_mut().permute(nchw)?)
        })?;
        assert_close("inference", &gpu.download(&y)?, &reference.normalized(&[0.5; 10]), |_| 1e-5);
        run_then_replay(gpu, || batch_norm(x).epsilon(EPSILON).run(gpu, y.view_mut().permute(nchw)?))?;
        assert_close("training", &gpu.download(&y)?, &reference.normalized(&reference.statistics()), |_| 1e-5);
        Ok(())
    });
}

#[test]
fn misfits_are_named_and_change_nothing() {
    on_device(|gpu| {
        let (x, four, saved) = (gpu.zeros::<f32>([2, 3])?, gpu.zeros::<f32>([4])?, gpu.zeros::<f32>([2, 2])?);
        let [mut y, mut short] = [&[2, 3][..], &[2]].map(|shape| Sample::<f32>::new(gpu, &mut Rng(5), shape).unwrap());
        let (shape, argument) = (ErrorKind::Shape, ErrorKind::Argument);
        assert_refused(layer_norm(&x).weight(&four).run(gpu, y.view_mut()), shape, "weight is 4, and must be 3");
        assert_refused(layer_norm(&x).trailing(3).run(gpu, y.view_mut()), shape, "span 3 of its dimensions");
        assert_refused(rms_norm(&x).statistics(short.view_mut()).run(gpu, y.view_mut()), shape, "must be 2x2");
        assert_refused(rms_norm(&x).residual_in_place(short.view_mut()).run(gpu, y.view_mut()), shape, "sum is 2");
        assert_refused(rms_norm(&x).epsilon(-1.0).run(gpu, y.view_mut()), argument, "epsilon is -1");
        let backward = || layer_norm_backward(&x, &saved, &x);
        assert_refused(backward().dbias(short.view_mut()).run(gpu, y.view_mut()), shape, "dbias is 2, and must be 3");
        assert_refused(backward().residual(&x).accumulate_dx().run(gpu, y.view_mut()), argument, "both");
        assert_refused(layer_norm_backward(&x, &four, &x).run(gpu, y.view_mut()), shape, "statistics is 4");
        assert_refused(batch_norm(&x).momentum(f32::NAN).run(gpu, y.view_mut()), argument, "the momentum is NaN");
        assert_refused(batch_norm_inference(&x, &saved).run(gpu, y.view_mut()), shape, "running is 2x2");
        let frozen = batch_norm_inference(&x, &x).statistics(short.view_mut());
        assert_refused(frozen.run(gpu, y.view_mut()), argument, "in inference");
        let one_image = batch_norm(x.view().slice(0, 0..1)?);
        assert_refused(one_image.run(gpu, y.view_mut().slice(0, 0..1)?), shape, "more than one value");
        assert_refused(batch_norm_backward(&x, &saved, &x).run(gpu, y.view_mut()), shape, "statistics is 2x2");
        [y, short].iter().for_each(|output| output.assert_unchanged(gpu));
        Ok(())
    });
}
