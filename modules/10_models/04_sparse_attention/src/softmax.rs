//! The CPU's attention for one query, in `f64`, with a bound on how far a kernel's may be from it.

/// Rounding to BF16, as tensor cores need of the weights, moves a number by this share at most.
pub const BF16_ROUNDOFF: f64 = 1.0 / 256.0;
/// The same for a step of an FP32 sum. Tensor cores truncate, so it is twice the usual.
pub const F32_ROUNDOFF: f64 = f32::EPSILON as f64;
/// The kernels' exponential gives 0 for a weight that is far less than this.
const LEAST_WEIGHT: f64 = 1e-30;

/// A result, and the most that a kernel's may differ from it.
#[derive(Clone, Copy, Default)]
pub struct Near {
    pub value: f64,
    pub bound: f64,
}

impl Near {
    /// Adds `other` times an exact factor.
    pub fn add(&mut self, other: Self, factor: f64) {
        self.value += other.value * factor;
        self.bound += other.bound * factor.abs();
    }

    /// Widens the bound for steps that move the result by this share of itself.
    pub fn rounded(self, share: f64) -> Self {
        Self { value: self.value, bound: self.bound + share * (self.value.abs() + self.bound) }
    }
}

/// sums += weight · row
fn add_row(sums: &mut [Near], weight: Near, row: &[f64]) {
    sums.iter_mut().zip(row).for_each(|(sum, &x)| sum.add(weight, x));
}

/// A dot product that a kernel sums in FP32.
pub fn dot(a: &[f64], b: &[f64]) -> Near {
    let (value, magnitude) = a.iter().zip(b).fold((0.0, 0.0), |sums, (a, b)| (sums.0 + a * b, sums.1 + (a * b).abs()));
    Near { value, bound: (a.len() + 4) as f64 * F32_ROUNDOFF * magnitude }
}

/// The keys and values that a token sees, one row after another.
pub struct Keys {
    pub k: Vec<f64>,
    pub v: Vec<f64>,
    pub scale: f64,
}

/// What one query brings to the backward pass.
pub struct Upstream<'a> {
    pub q: &'a [f64],
    pub d_out: &'a [f64],
    pub gate: f64,
    pub d_gate: Near,
}

impl Keys {
    pub fn weights(&self, q: &[f64]) -> Vec<Near> {
        let dots: Vec<Near> = self.k.chunks(q.len()).map(|key| dot(q, key)).collect();
        let top = dots.iter().map(|dot| dot.value).fold(f64::NEG_INFINITY, f64::max);
        let powers: Vec<f64> = dots.iter().map(|dot| ((dot.value - top) * self.scale).exp()).collect();
        let sum: f64 = powers.iter().sum();
        // A score's error moves its own weight, and through the sum all the others. Then come the exponential and the
        // logarithm in the base, and two long sums: of the weights, and of what they weigh.
        let score_error = dots.iter().map(|dot| dot.bound * self.scale).fold(0.0, f64::max);
        let share = (2.0 * score_error).exp_m1() + (64 + 2 * dots.len()) as f64 * F32_ROUNDOFF;
        powers.iter().map(|power| Near { value: power / sum, bound: LEAST_WEIGHT }.rounded(share)).collect()
    }

    /// A query that sees no key gets zeros.
    pub fn attend(&self, q: &[f64]) -> Vec<Near> {
        let mut out = vec![Near::default(); q.len()];
        for (weight, value) in self.weights(q).into_iter().zip(self.v.chunks(q.len())) {
            add_row(&mut out, weight.rounded(BF16_ROUNDOFF), value);
        }
        out
    }

    /// Adds one query's share to the gradients of these keys and values, and returns its own.
    pub fn backward(&self, Upstream { q, d_out, gate, d_gate }: Upstream, [dk, dv]: &mut [Vec<Near>; 2]) -> Vec<Near> {
        let mut dq = vec![Near::default(); q.len()];
        for (i, weight) in self.weights(q).into_iter().enumerate() {
            let row = i * q.len()..(i + 1) * q.len();
            let weight = Near { value: gate * weight.value, bound: gate.abs() * weight.bound + LEAST_WEIGHT };
            let mut d_weight = dot(d_out, &self.v[row.clone()]);
            d_weight.add(d_gate, -1.0);
            let mut d_score = Near::default();
            d_score.add(weight, d_weight.value * self.scale);
            d_score.bound += (weight.value.abs() + weight.bound) * d_weight.bound * self.scale;

            add_row(&mut dq, d_score.rounded(BF16_ROUNDOFF), &self.k[row.clone()]);
            add_row(&mut dk[row.clone()], d_score.rounded(BF16_ROUNDOFF), q);
            add_row(&mut dv[row], weight.rounded(BF16_ROUNDOFF), d_out);
        }
        dq
    }
}
