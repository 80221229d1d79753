//! Attention and its gradients on the CPU, in `f64`.

use cuda_kernels::Float;

use crate::support::*;

/// Noise alone gives weights that are all alike.
const QUERY_GAIN: f64 = 4.0;
/// What the sums and exponentials in `f32` may lose, as a share of a weight.
const SLACK: f64 = 1e-5;
/// What rounding a tiny weight to FP16 may lose.
const UNDERFLOW: f64 = 3e-8;

/// The inputs of one call. No element but a query's is over 1.
pub struct Case<T> {
    pub of_queries: [usize; 4],
    pub of_keys: [usize; 4],
    pub q: Vec<T>,
    pub k: Vec<T>,
    pub v: Vec<T>,
    pub d_out: Vec<T>,
    pub mask: Option<Vec<f32>>,
    /// For each sequence, how many keys its first query sees. Each later query sees one more.
    pub seen: Vec<usize>,
    pub scale: f64,
}

impl<T: Float> Case<T> {
    pub fn new(rng: &mut Rng, [batch, heads, key_heads, queries, keys, head_size]: [usize; 6]) -> Self {
        let (of_queries, of_keys) = ([batch, heads, queries, head_size], [batch, key_heads, keys, head_size]);
        let [q, d_out, k, v] =
            [of_queries, of_queries, of_keys, of_keys].map(|shape| rng.noise::<T>(shape.iter().product()));
        let q = q.into_iter().map(|x| T::from_f64(QUERY_GAIN * x.to_f64())).collect();
        let scale = (head_size as f64).sqrt().recip();
        Self { of_queries, of_keys, q, k, v, d_out, mask: None, seen: vec![keys; batch], scale }
    }

    /// Hides a third of the keys, and all those of a third sequence.
    pub fn masked(self, rng: &mut Rng) -> Self {
        let [batch, _, keys, _] = self.of_keys;
        let biases = rng.noise::<f32>(batch * keys).into_iter().enumerate();
        let mask = biases.map(|(at, bias)| if bias < -0.3 || at / keys == 2 { f32::NEG_INFINITY } else { bias });
        Self { mask: Some(mask.collect()), ..self }
    }

    /// Calls `body(query's row, first key's row, weights, log-sum-exp)` for each query.
    fn for_each_query(&self, mut body: impl FnMut(usize, usize, &[f64], f64)) {
        let ([batch, heads, queries, size], [_, key_heads, keys, _]) = (self.of_queries, self.of_keys);
        let (q, k) = (wide(&self.q), wide(&self.k));
        for row in 0..batch * heads * queries {
            let (sequence, first) = (row / queries / heads, row / queries / (heads / key_heads) * keys);
            let bias = |key| self.mask.as_ref().map_or(0.0, |mask| f64::from(mask[sequence * keys + key]));
            let score = |key| dot(&q[row * size..][..size], &k[(first + key) * size..]) * self.scale + bias(key);
            let powers: Vec<f64> =
                (0..keys.min(self.seen[sequence] + row % queries)).map(|key| score(key).exp()).collect();
            let sum: f64 = powers.iter().sum();
            let weights: Vec<f64> = powers.iter().map(|power| if sum > 0.0 { power / sum } else { 0.0 }).collect();
            body(row, first, &weights, sum.ln());
        }
    }

    #[track_caller]
    pub fn check_forward(&self, out: &[T], log_sum_exp: Option<&[f32]>) {
        let (size, v) = (self.of_queries[3], wide(&self.v));
        let (mut expected, mut logarithms) = (vec![0.0; self.q.len()], Vec::new());
        self.for_each_query(|row, first, weights, logarithm| {
            for (key, &weight) in weights.iter().enumerate() {
                add(&mut expected[row * size..][..size], weight, &v[(first + key) * size..]);
            }
            logarithms.push(logarithm);
        });
        // Tensor cores take the weights rounded to `T`, and those add up to 1.
        assert_close(&format!("out of {self}"), out, &expected, |_| T::ROUNDOFF + SLACK);
        if let Some(actual) = log_sum_exp {
            assert_close(&format!("log_sum_exp of {self}"), actual, &logarithms, |_| 2.0 * SLACK);
        }
    }

    /// `out` is what the backward pass was given.
    #[track_caller]
    pub fn check_backward(&self, out: &[T], actual: [Vec<T>; 3]) {
        let (size, [q, k, v, out, d_out]) =
            (self.of_queries[3], [&self.q, &self.k, &self.v, out, &self.d_out].map(wide));
        let mut sums = [q.len(), k.len(), k.len()].map(|len| (vec![0.0; len], vec![0.0; len / size]));
        self.for_each_query(|row, first, weights, _| {
            let (query, d_out) = (&q[row * size..], &d_out[row * size..][..size]);
            let mean = dot(d_out, &out[row * size..]);
            for (key, &weight) in (first..).zip(weights) {
                let d_score = weight * (dot(d_out, &v[key * size..]) - mean);
                let error = d_score.abs() * (T::ROUNDOFF + SLACK) + weight * SLACK + UNDERFLOW;
                let terms = [
                    (row, d_score * self.scale, &k[key * size..], error * self.scale),
                    (key, d_score * self.scale, query, error * self.scale * QUERY_GAIN),
                    (key, weight, d_out, weight * (T::ROUNDOFF + SLACK) + UNDERFLOW),
                ];
                for ((sums, bounds), (row, factor, values, error)) in sums.iter_mut().zip(terms) {
                    add(&mut sums[row * size..][..size], factor, values);
                    bounds[row] += error;
                }
            }
        });
        for ((name, actual), (expected, bounds)) in ["dq", "dk", "dv"].into_iter().zip(actual).zip(sums) {
            assert_close(&format!("{name} of {self}"), &actual, &expected, |at| bounds[at / size] + UNDERFLOW);
        }
    }
}

impl<T: Float> std::fmt::Display for Case<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {:?} over {:?}, seeing {:?}", T::NAME, self.of_queries, self.of_keys, self.seen)
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}
