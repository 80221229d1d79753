//! The losses and their gradients.

use cuda_kernels::*;

use crate::samples::{Padded, Sample, cases, each, in_each_type, log_sums, run_without_copies};
use crate::support::{Rng, Scattered, assert_close, assert_refused, on_device, run_then_replay};

/// A reduction, with the gradient from above and an array for the loss.
struct Reduced {
    reduction: Reduction,
    dloss: Sample<f32>,
    loss: Sample<f32>,
    divisor: f64,
}

impl Reduced {
    /// A mean divides by `counted`.
    fn new(gpu: &Gpu, rng: &mut Rng, case: usize, terms: &[usize], counted: usize) -> Result<Self> {
        let (reduction, divisor) = [
            (Reduction::Mean, counted),
            (Reduction::None, 1),
            (Reduction::Sum, 1),
            (Reduction::BatchMean(terms[0]), terms[0]),
        ][case % 4];
        let shape = if reduction == Reduction::None { terms } else { &[1] };
        let dloss = Sample::new(gpu, rng, if case % 8 == 5 { &[1] } else { shape })?;
        Ok(Self { reduction, dloss, loss: Sample::new(gpu, rng, shape)?, divisor: divisor as f64 })
    }

    fn weight(&self, term: usize) -> f64 {
        self.dloss.values[term % self.dloss.values.len()] / self.divisor
    }

    /// `bound` is the error of one term.
    #[track_caller]
    fn assert_reduces(&self, gpu: &Gpu, terms: &[f64], bound: f64) {
        if self.reduction == Reduction::None {
            return self.loss.assert_is(gpu, "the terms", terms, bound);
        }
        let total = terms.iter().sum::<f64>() / self.divisor;
        self.loss.assert_is(gpu, "the loss", &[total], bound * terms.len() as f64 / self.divisor);
    }
}

/// Each row's loss, and the gradient with these weights. The label -100 is ignored.
fn classify(logits: &[f64], cols: usize, labels: &[i32], weight: impl Fn(usize) -> f64) -> (Vec<f64>, Vec<f64>) {
    let logs = log_sums(logits, cols);
    let unless_special = |row: usize, value: &dyn Fn(usize) -> f64| match labels[row] {
        -100 => 0.0,
        label if (0..cols as i32).contains(&label) => value(label as usize),
        _ => f64::NAN,
    };
    let losses = each(labels.len(), |row| unless_special(row, &|label| logs[row] - logits[row * cols + label]));
    let slope = |i: usize, label| (logits[i] - logs[i / cols]).exp() - f64::from(i % cols == label);
    (losses, each(logits.len(), |i| unless_special(i / cols, &|label| weight(i / cols) * slope(i, label))))
}

fn check_cross_entropy<T: Float>(gpu: &Gpu, rng: &mut Rng, shape: &[usize], case: usize) -> Result<()> {
    let (&cols, leading) = shape.split_last().unwrap();
    let label = |row| if row % 4 == 3 { -100 } else { rng.below(cols) as i32 };
    let labels: Vec<i32> = (0..leading.iter().product()).map(label).collect();
    let on_device = Scattered::new(gpu, rng, leading, &labels)?;
    let [mut logits, mut dlogits] = [(); 2].map(|()| Sample::<T>::new(gpu, rng, shape).unwrap());
    let mut it = Reduced::new(gpu, rng, case, leading, labels.iter().filter(|&&label| label >= 0).count())?;
    let (losses, gradient) = classify(&logits.values, cols, &labels, |row| it.weight(row));

    run_then_replay(gpu, || {
        let loss = cross_entropy(logits.view(), on_device.view()).reduction(it.reduction).dloss(it.dloss.view());
        loss.gradient(dlogits.view_mut()).run(gpu, it.loss.view_mut())
    })?;
    it.assert_reduces(gpu, &losses, 1e-5);
    let loss = cross_entropy_in_place(logits.view_mut(), on_device.view()).reduction(it.reduction);
    loss.dloss(it.dloss.view()).run(gpu, it.loss.view_mut())?;
    it.assert_reduces(gpu, &losses, 1e-5);
    let bound = 2e-5 / (cols as f64 * it.divisor) + 3e-8 + 1e-6 / it.divisor;
    [dlogits, logits].iter().for_each(|result| result.assert_is(gpu, "dlogits", &gradient, bound));
    Ok(())
}

#[test]
fn cross_entropy_is_right_on_any_views() {
    let small: &[&[usize]] = &[&[2, 9, 10], &[5, 263], &[4, 512], &[2, 33_001], &[0, 5], &[7, 1]];
    let large: &[&[usize]] = &[&[40, 50_257], &[3, 300_000], &[40_000, 10]];
    on_device(|gpu| {
        let rng = &mut Rng(1);
        for (case, shape) in cases(small, large).enumerate() {
            in_each_type!(case, check_cross_entropy(gpu, rng, shape, case))?;
        }
        Ok(())
    });
}

#[test]
fn padded_logits_cost_no_copy_and_bad_labels_give_nan() {
    on_device(|gpu| {
        for (shape @ [rows, cols], pitch) in cases(&[([9, 1001], 1024)], &[([200, 50_257], 50_304)]) {
            let mut logits = Padded::<bf16>::new(gpu, &mut Rng(2), shape, pitch)?;
            let last = cols as i32 - 1;
            let labels: Vec<i32> =
                [0, last, last + 1, -1, i32::MAX, i32::MIN, -100, 9].into_iter().cycle().take(rows).collect();
            let (on_device, [mut alone, mut loss]) =
                (gpu.upload(&labels, [rows])?, [(); 2].map(|()| gpu.zeros([rows]).unwrap()));
            run_without_copies(gpu, || {
                cross_entropy(logits.view(), &on_device).reduction(Reduction::None).run(gpu, &mut alone)?;
                cross_entropy_in_place(logits.view_mut(), &on_device)
                    .reduction(Reduction::None)
                    .dloss(8.0)
                    .run(gpu, &mut loss)
            })?;
            let (losses, gradient) = classify(&logits.values, cols, &labels, |_| 8.0);
            assert_close("the loss alone", &gpu.download(&alone)?, &losses, |_| 1e-5);
            assert_close("the loss", &gpu.download(&loss)?, &losses, |_| 1e-5);
            assert_close("dlogits", &logits.read(gpu), &gradient, |i| 1e-5 * gradient[i].abs());
        }
        Ok(())
    });
}

fn check_pointwise<T: Float>(gpu: &Gpu, rng: &mut Rng, shape: &[usize], case: usize) -> Result<()> {
    let [x, mut dx] = [(); 2].map(|()| Sample::<T>::new(gpu, rng, shape).unwrap());
    let (len, kind) = (x.values.len(), case / 2 % 3);
    let targets: Vec<f64> = (0..len).map(|_| rng.below(16) as f64 / 16.0).collect();
    let (target, mut it) = (Sample::<T>::of(gpu, rng, shape, targets)?, Reduced::new(gpu, rng, case, shape, len)?);
    run_then_replay(gpu, || {
        let loss = [mse, kl_div, kl_div_of_logs][kind](x.view(), target.view());
        loss.reduction(it.reduction).dloss(it.dloss.view()).gradient(dx.view_mut()).run(gpu, it.loss.view_mut())
    })?;
    let term = |i: usize| match (kind, x.values[i], target.values[i]) {
        (0, x, target) => ((x - target).powi(2), 2.0 * (x - target)),
        (1, x, target) => (target * (target.max(1e-300).ln() - x), -target),
        (_, x, target) => (target.exp() * (target - x), -target.exp()),
    };
    it.assert_reduces(gpu, &each(len, |i| term(i).0), 1e-5);
    dx.assert_is(gpu, "dx", &each(len, |i| term(i).1 * it.weight(i)), 1e-5 / it.divisor + 3e-8);
    Ok(())
}

#[test]
fn pointwise_losses_are_right_on_any_views() {
    let small: &[&[usize]] = &[&[9, 264], &[9, 264], &[3, 5, 7], &[2, 3, 520], &[0, 3], &[5, 520], &[1], &[17, 264]];
    let large: &[&[usize]] = &[&[1000, 1024], &[301, 1001], &[4_500_001]];
    on_device(|gpu| {
        let rng = &mut Rng(3);
        for (case, shape) in cases(small, large).enumerate() {
            in_each_type!(case, check_pointwise(gpu, rng, shape, case))?;
        }
        Ok(())
    });
}

#[test]
fn a_plain_dloss_scales_each_term_of_padded_rows() {
    on_device(|gpu| {
        let rng = &mut Rng(4);
        let [x, target, mut dx] = [272, 264, 280].map(|pitch| Padded::<f16>::new(gpu, rng, [9, 264], pitch).unwrap());
        let (mut loss, error) = (gpu.zeros::<f32>([9, 264])?, |i: usize| x.values[i] - target.values[i]);
        run_without_copies(gpu, || {
            mse(x.view(), target.view())
                .reduction(Reduction::None)
                .dloss(3.0)
                .gradient(dx.view_mut())
                .run(gpu, &mut loss)
        })?;
        assert_close("the terms", &gpu.download(&loss)?, &each(9 * 264, |i| error(i).powi(2)), |_| 1e-6);
        assert_close("dx", &dx.read(gpu), &each(9 * 264, |i| 6.0 * error(i)), |_| 1e-6);
        Ok(())
    });
}

fn check_triplets<T: Float>(gpu: &Gpu, rng: &mut Rng, shape @ [rows, cols]: [usize; 2], case: usize) -> Result<()> {
    let [a, p, n, mut da, mut dp, mut dn] = [(); 6].map(|()| Sample::<T>::new(gpu, rng, shape).unwrap());
    let (mut it, swaps) = (Reduced::new(gpu, rng, case, &[rows], rows)?, case % 2 == 1);
    run_then_replay(gpu, || {
        let loss =
            triplet_margin(a.view(), p.view(), n.view()).margin(0.5).eps(0.0).swap(swaps).reduction(it.reduction);
        loss.dloss(it.dloss.view()).gradients(da.view_mut(), dp.view_mut(), dn.view_mut()).run(gpu, it.loss.view_mut())
    })?;
    let (corners, mut losses, mut gradients) =
        ([&a.values, &p.values, &n.values], vec![], vec![vec![0.0; rows * cols]; 3]);
    for row in 0..rows {
        let places = row * cols..(row + 1) * cols;
        let length = |from: usize, to: usize| {
            places.clone().map(|i| (corners[from][i] - corners[to][i]).powi(2)).sum::<f64>().sqrt()
        };
        let nearest = usize::from(swaps && length(1, 2) < length(0, 2));
        losses.push((0.5 + length(0, 1) - length(nearest, 2)).max(0.0));
        for (from, to, sign) in [(0, 1, 1.0), (nearest, 2, -1.0)].into_iter().filter(|_| losses[row] > 0.0) {
            let factor = sign * it.weight(row) / length(from, to);
            for i in places.clone() {
                gradients[from][i] += factor * (corners[from][i] - corners[to][i]);
                gradients[to][i] -= factor * (corners[from][i] - corners[to][i]);
            }
        }
    }
    it.assert_reduces(gpu, &losses, 1e-5 * (cols as f64).sqrt());
    [da, dp, dn].iter().zip(gradients).for_each(|(ours, expected)| ours.assert_is(gpu, "a gradient", &expected, 2e-6));
    Ok(())
}

#[test]
fn triplets_are_right_on_any_views() {
    on_device(|gpu| {
        let rng = &mut Rng(5);
        for (case, shape) in cases(&[[9, 263], [37, 10], [5, 64], [0, 4]], &[[9, 20_000]]).enumerate() {
            in_each_type!(case, check_triplets(gpu, rng, shape, case))?;
        }
        Ok(())
    });
}

#[test]
fn a_triplet_on_a_corner_has_pytorchs_gradient() {
    on_device(|gpu| {
        // The first negative is as far from both others, so they share its push. The second loss is just zero.
        let corners = [[0.0_f32; 4], [6.0, 0.0, -1.0, 0.0], [3.0, 4.0, 2.0, 0.0]];
        let [a, p, n] = corners.map(|corner| gpu.upload(&corner, [2, 2]).unwrap());
        let ([mut da, mut dp, mut dn], mut loss) =
            ([(); 3].map(|()| gpu.zeros::<f32>([2, 2]).unwrap()), gpu.zeros([2])?);
        let triplets = triplet_margin(&a, &p, &n).margin(1.0).eps(0.0).swap(true).reduction(Reduction::None);
        triplets.gradients(&mut da, &mut dp, &mut dn).run(gpu, &mut loss)?;
        assert_eq!(gpu.download(&loss)?, [2.0, 0.0]);
        for (gradient, expected) in
            [(da, [-0.7, 0.4, 2.0, 0.0]), (dp, [0.7, 0.4, -1.0, 0.0]), (dn, [0.0, -0.8, -1.0, 0.0])]
        {
            assert_close("a gradient", &gpu.download(&gradient)?, &expected, |_| 1e-6);
        }
        Ok(())
    });
}

#[test]
fn misfits_are_named_and_change_nothing() {
    on_device(|gpu| {
        let (x, other, labels) = (gpu.zeros::<f32>([2, 3])?, gpu.zeros::<f32>([3, 2])?, gpu.zeros::<i32>([2])?);
        let [mut loss, mut dx] = [&[1][..], &[2, 3]].map(|shape| Sample::<f32>::new(gpu, &mut Rng(6), shape).unwrap());
        let (shape, argument, none) = (ErrorKind::Shape, ErrorKind::Argument, Reduction::None);
        assert_refused(cross_entropy(&other, &labels).run(gpu, loss.view_mut()), shape, "labels is 2, and must be 3");
        assert_refused(cross_entropy(&x, &labels).reduction(none).run(gpu, loss.view_mut()), shape, "loss is 1");
        assert_refused(cross_entropy(&x, &labels).run(gpu, dx.view_mut()), shape, "must be one number");
        assert_refused(
            cross_entropy(&gpu.zeros::<f32>([2, 0])?, &labels).run(gpu, loss.view_mut()),
            shape,
            "one class",
        );
        let in_place = cross_entropy_in_place(dx.view_mut(), &labels);
        assert_refused(in_place.dloss(&x).run(gpu, loss.view_mut()), shape, "dloss is 2x3");
        let mut spare = gpu.zeros([2, 3])?;
        let twice = cross_entropy_in_place(dx.view_mut(), &labels).gradient(&mut spare);
        assert_refused(twice.run(gpu, loss.view_mut()), argument, "replaces the logits");
        assert_refused(mse(&x, &other).run(gpu, loss.view_mut()), shape, "target is 3x2");
        assert_refused(mse(&other, &other).gradient(dx.view_mut()).run(gpu, loss.view_mut()), shape, "dx is 2x3");
        let batch = Reduction::BatchMean(4);
        assert_refused(kl_div(&x, &x).reduction(batch).run(gpu, loss.view_mut()), argument, "a batch of 4");
        assert_refused(triplet_margin(&x, &x, &other).run(gpu, loss.view_mut()), shape, "negative is 3x2");
        assert_refused(triplet_margin(&x, &x, &x).margin(0.0).run(gpu, loss.view_mut()), argument, "the margin is 0");
        [loss, dx].iter().for_each(|output| output.assert_unchanged(gpu));
        Ok(())
    });
}
