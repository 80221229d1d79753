//! One head's attention in `f64`, straight from the formulas, with a worst-case bound on each result's error.

mod matrix;

use lesson::Float;
pub use matrix::Matrix;

/// The queries whose scores exist at one time.
const BAND: usize = 128;

/// The inputs of one head.
#[derive(Clone)]
pub struct Head {
    pub q: Matrix,
    pub k: Matrix,
    pub v: Matrix,
    /// Added to each key's scores.
    pub mask: Vec<f64>,
    pub scale: f64,
    pub causal: bool,
}

/// How the rungs round.
#[derive(Clone, Copy)]
pub struct Arithmetic {
    /// The error of rounding to the type of the elements. Tensor cores take weights and dS in that type.
    element: f64,
    /// What rounding to that type may lose of a number too small for it.
    underflow: f64,
    /// Whether dS is multiplied by the scale before it is rounded, which lets more of it underflow.
    scales_first: bool,
    /// The error of one addition. Tensor cores cut their sums off where other cores round, which doubles it.
    addition: f64,
}

impl Arithmetic {
    pub fn of<T: Float>() -> Self {
        let underflow = if T::NAME == half::f16::NAME { 2_f64.powi(-25) } else { f32::MIN_POSITIVE.into() };
        let addition = f32::ROUNDOFF * if size_of::<T>() > 2 { 1.0 } else { 2.0 };
        Self { element: T::ROUNDOFF, underflow, scales_first: false, addition }
    }

    /// The same for a peer that may scale dS and then round it. cuDNN's FP16 gradients need this allowance.
    pub fn scaling_first(self) -> Self {
        Self { scales_first: true, ..self }
    }
}

/// A result, and how far from it each element may be.
#[derive(Clone, Default)]
pub struct Bounded {
    pub values: Matrix,
    pub bounds: Matrix,
}

impl Bounded {
    fn zeros(rows: usize, cols: usize) -> Self {
        Self { values: Matrix::zeros(rows, cols), bounds: Matrix::zeros(rows, cols) }
    }

    /// Adds a · b to the rows from `first`. `b` is exact, and comes with its absolute values.
    fn add_product(&mut self, first: usize, factor: f64, a: &Self, b: &Operand, b_first: usize) {
        let rows = a.values.cols;
        self.values.add_product(first, factor, a.values.all(), b.values.view(b_first, rows));
        self.bounds.add_product(first, factor, a.bounds.all(), b.sizes.view(b_first, rows));
    }

    /// Adds aᵀ · b to the first rows.
    fn add_transposed_product(&mut self, factor: f64, a: &Self, b: &Operand, b_first: usize) {
        let rows = a.values.rows();
        self.values.add_product(0, factor, a.values.all().transposed(), b.values.view(b_first, rows));
        self.bounds.add_product(0, factor, a.bounds.all().transposed(), b.sizes.view(b_first, rows));
    }
}

struct Operand<'a> {
    values: &'a Matrix,
    sizes: Matrix,
    greatest_norm: f64,
}

impl<'a> Operand<'a> {
    fn new(values: &'a Matrix) -> Self {
        Self { values, sizes: values.abs(), greatest_norm: values.greatest_norm() }
    }
}

/// What a head gives.
pub struct Results {
    pub out: Bounded,
    pub log_sum_exp: Bounded,
    /// dQ, dK and dV, which are empty if no gradient of `out` was given.
    pub gradients: [Bounded; 3],
}

impl Head {
    pub fn attend(&self, d_out: Option<&Matrix>, arithmetic: Arithmetic) -> Results {
        let (queries, keys, size) = (self.q.rows(), self.k.rows(), self.q.cols);
        let [q, k, v] = [&self.q, &self.k, &self.v].map(Operand::new);
        let d_out = d_out.map(Operand::new);
        let (mut out, mut log_sum_exp) = (Bounded::zeros(queries, size), Bounded::zeros(queries, 1));
        let [mut dq, mut dk, mut dv] =
            [queries, keys, keys].map(|rows| Bounded::zeros(d_out.as_ref().map_or(0, |_| rows), size));

        for first in (0..queries).step_by(BAND) {
            let weights = self.weights(first, &k, arithmetic, &mut log_sum_exp);
            out.add_product(first, 1.0, &weights, &v, 0);
            let Some(d_out) = &d_out else { continue };
            let d_scores = d_scores(first, &weights, &v, &out.values, d_out.values, self.scale, arithmetic);
            dq.add_product(first, self.scale, &d_scores, &k, 0);
            dk.add_transposed_product(self.scale, &d_scores, &q, first);
            dv.add_transposed_product(1.0, &weights, d_out, first);
        }
        Results { out, log_sum_exp, gradients: [dq, dk, dv] }
    }

    /// The softmax of a band of queries, over the keys that any of them can see. A weight's bound includes its share of
    /// the error of any sum that it goes into.
    fn weights(&self, first: usize, k: &Operand, arithmetic: Arithmetic, log_sum_exp: &mut Bounded) -> Bounded {
        let Arithmetic { element, underflow, addition, .. } = arithmetic;
        let rows = BAND.min(self.q.rows() - first);
        let keys = if self.causal { self.k.rows().min(first + rows) } else { self.k.rows() };
        let mut values = Matrix::product(self.scale, self.q.view(first, rows), self.k.view(0, keys).transposed());
        let mut bounds = Matrix::zeros(rows, keys);
        for (row, query) in (first..first + rows).enumerate() {
            let scores = values.row_mut(row);
            for (key, (score, mask)) in scores.iter_mut().zip(&self.mask).enumerate() {
                *score = if self.causal && key > query { f64::NEG_INFINITY } else { *score + mask };
            }
            let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            if top == f64::NEG_INFINITY {
                scores.fill(0.0);
                log_sum_exp.values.items[query] = top;
                continue;
            }
            scores.iter_mut().for_each(|score| *score = (*score - top).exp());
            let sum: f64 = scores.iter().sum();
            scores.iter_mut().for_each(|weight| *weight /= sum);

            // A score is a sum whose terms add up to ‖q‖‖k‖ at most. A few more roundings make it an exponent, and one
            // that still matters is within 100 of the top.
            let dot_error = self.q.cols as f64 * addition * self.scale * self.q.norm(query) * k.greatest_norm;
            let score_error = dot_error + f32::ROUNDOFF * (8.0 * top.abs() + 200.0);
            let sum_error = self.q.rows().max(self.k.rows()) as f64 * addition;
            (log_sum_exp.values.items[query], log_sum_exp.bounds.items[query]) =
                (top + sum.ln(), score_error + sum_error);
            // That error is in a weight's numerator and in its denominator.
            let relative = (2.0 * score_error).exp_m1() + element + sum_error;
            for (bound, weight) in bounds.row_mut(row).iter_mut().zip(values.row(row)) {
                *bound = if *weight > 0.0 { relative * weight + underflow } else { 0.0 };
            }
        }
        Bounded { values, bounds }
    }
}

/// The softmax's gradient for a band of queries: P ∘ (dP − Σ P ∘ dP).
fn d_scores(
    first: usize,
    weights: &Bounded,
    v: &Operand,
    out: &Matrix,
    d_out: &Matrix,
    scale: f64,
    arithmetic: Arithmetic,
) -> Bounded {
    let Arithmetic { element, underflow, addition, .. } = arithmetic;
    let lost = if arithmetic.scales_first { underflow / scale } else { underflow };
    let (rows, keys) = (weights.values.rows(), weights.values.cols);
    let mut values = Matrix::product(1.0, d_out.view(first, rows), v.values.view(0, keys).transposed());
    let mut bounds = Matrix::zeros(rows, keys);
    for (row, query) in (first..first + rows).enumerate() {
        let mean: f64 = weights.values.row(row).iter().zip(values.row(row)).map(|(p, dp)| p * dp).sum();
        // The rungs get the mean from the rounded `out`. It and dP are both dot products of this row of dOut.
        let rounding = |(out, d_out): (&f64, &f64)| (element * out.abs() + underflow) * d_out.abs();
        let rounded_out: f64 = out.row(query).iter().zip(d_out.row(query)).map(rounding).sum();
        let error = rounded_out + 2.0 * out.cols as f64 * addition * d_out.norm(query) * v.greatest_norm;

        let weights = weights.values.row(row).iter().zip(weights.bounds.row(row));
        for ((value, bound), (weight, weight_error)) in
            values.row_mut(row).iter_mut().zip(bounds.row_mut(row)).zip(weights)
        {
            let difference = *value - mean;
            *value = weight * difference;
            *bound = weight_error * difference.abs()
                + (weight + weight_error) * error
                + if *weight > 0.0 { lost } else { 0.0 };
        }
    }
    Bounded { values, bounds }
}

#[cfg(test)]
mod tests {
    use reference_checks::{Fixture, assert_gradient, fixtures};

    use super::*;

    fn cases() -> impl Iterator<Item = (Fixture, Head, Matrix)> {
        fixtures(include_str!("../../tests/attention/fixtures.json"), "attention").into_iter().map(|case| {
            let [q, k, v, d_out] = ["q", "k", "v", "d_out"]
                .map(|name| Matrix { cols: case.shape::<2>(name)[1], items: case.values(name) });
            let (scale, causal) = (case.number("scale"), case.number("causal") == 1.0);
            let head = Head { q, k, v, mask: case.values("mask"), scale, causal };
            (case, head, d_out)
        })
    }

    fn assert_gradients(head: &Head, d_out: &Matrix) {
        let gradients = head.attend(Some(d_out), Arithmetic::of::<f32>()).gradients;
        let inputs: [fn(&mut Head) -> &mut Matrix; 3] = [|head| &mut head.q, |head| &mut head.k, |head| &mut head.v];
        for (input, gradient) in inputs.into_iter().zip(gradients) {
            let forward = |items: &[f64]| {
                let mut moved = head.clone();
                input(&mut moved).items = items.to_vec();
                moved.attend(None, Arithmetic::of::<f32>()).out.values.items
            };
            assert_gradient(forward, &input(&mut head.clone()).items, &d_out.items, &gradient.values.items);
        }
    }

    #[test]
    fn values_and_gradients_are_pytorchs() {
        for (case, head, d_out) in cases() {
            let Results { out, log_sum_exp, gradients: [dq, dk, dv] } =
                head.attend(Some(&d_out), Arithmetic::of::<f32>());
            for (name, ours) in [("out", out), ("log_sum_exp", log_sum_exp), ("dq", dq), ("dk", dk), ("dv", dv)] {
                case.assert_matches(name, &ours.values.items);
            }
        }
    }

    #[test]
    fn gradients_are_the_slopes_of_the_forward_pass() {
        for (_, head, d_out) in cases().filter(|(_, head, _)| head.scale < 2.0) {
            assert_gradients(&head, &d_out);
        }
        // More queries than one band.
        let wave = |step: f64| Matrix { cols: 1, items: (0..BAND + 3).map(|i| (i as f64 * step).sin()).collect() };
        let head =
            Head { q: wave(0.7), k: wave(1.3), v: wave(2.1), mask: vec![0.0; BAND + 3], scale: 1.5, causal: true };
        assert_gradients(&head, &wave(2.9));
    }
}
