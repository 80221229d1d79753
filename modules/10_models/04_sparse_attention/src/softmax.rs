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
pub struct Upstream {
    pub q: Vec<f64>,
    pub d_out: Vec<f64>,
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

    /// Returns the gradients of queries that all see these keys. It calls `add_to_key(i, [dk, dv])` with their share
    /// of the gradients of each key and its value.
    pub fn backward(&self, queries: &[Upstream], add_to_key: impl Fn(usize, [Vec<Near>; 2])) -> Vec<Near> {
        let size = queries[0].q.len();
        let weights: Vec<_> = queries.iter().map(|query| self.weights(&query.q)).collect();
        let mut dq = vec![Near::default(); queries.len() * size];
        for (i, (key, value)) in self.k.chunks(size).zip(self.v.chunks(size)).enumerate() {
            let [mut dk, mut dv] = [(); 2].map(|()| vec![Near::default(); size]);
            for ((query, weights), dq) in queries.iter().zip(&weights).zip(dq.chunks_mut(size)) {
                let mut weight = Near { value: 0.0, bound: LEAST_WEIGHT };
                weight.add(weights[i], query.gate);
                let mut d_weight = dot(&query.d_out, value);
                d_weight.add(query.d_gate, -1.0);
                let mut d_score = Near::default();
                d_score.add(weight, d_weight.value * self.scale);
                d_score.bound += (weight.value.abs() + weight.bound) * d_weight.bound * self.scale;

                add_row(dq, d_score.rounded(BF16_ROUNDOFF), key);
                add_row(&mut dk, d_score.rounded(BF16_ROUNDOFF), &query.q);
                add_row(&mut dv, weight.rounded(BF16_ROUNDOFF), &query.d_out);
            }
            add_to_key(i, [dk, dv]);
        }
        dq
    }
}
