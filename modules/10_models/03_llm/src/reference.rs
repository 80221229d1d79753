//! The model on the CPU in `f64`, straight from the tensors as `transformers` names them.

use lesson::reference::softmax_in_place;
use lesson::{Result, parallel};

use crate::config::{Config, Shape};
use crate::weights::{Source, Weight};

/// A vector for each token.
type Rows = Vec<Vec<f64>>;

pub struct Reference<'a, S> {
    pub config: &'a Config,
    pub source: &'a S,
    /// Whether to round the matrices to INT8 first.
    pub quantizes: bool,
}

pub struct Logits {
    pub values: Vec<f64>,
    /// What they would typically be: each is a sum of terms with random signs, and this is the root of their squares.
    pub size: f64,
}

impl<S: Source> Reference<'_, S> {
    /// Of what follows `tokens`. The `known` tokens before them are in `cache`, laid out as [`Shape::cache`] says.
    pub fn logits(&self, tokens: &[u32], cache: &[f32], known: usize) -> Result<Logits> {
        let shape @ Shape { width, hidden, vocabulary, .. } = self.config.shape;
        let mut table = self.matrix("model.embed_tokens", vocabulary, width)?;
        let widen = |row: &[f32]| row.iter().map(|&value| f64::from(value)).collect::<Vec<_>>();
        let mut stream: Rows = tokens.iter().map(|&token| widen(&table[token as usize * width..][..width])).collect();

        for layer in 0..shape.layers {
            let name = |part: &str| format!("model.layers.{layer}.{part}");
            let normed = self.normalize(&name("input_layernorm"), &stream)?;
            let q = self.rotate(self.linear(&name("self_attn.q_proj"), shape.queries(), &normed)?, known);
            let k = self.rotate(self.linear(&name("self_attn.k_proj"), shape.keys(), &normed)?, known);
            let v = self.linear(&name("self_attn.v_proj"), shape.keys(), &normed)?;
            let after_cached = |which: usize, new: Rows| -> Rows {
                let groups = cache.chunks((cache.len() / (2 * shape.layers * shape.groups)).max(1));
                let groups = groups.skip((2 * layer + which) * shape.groups).take(shape.groups);
                let row = |place: usize| {
                    groups.clone().flat_map(move |group| widen(&group[place * shape.head_size..][..shape.head_size]))
                };
                (0..known).map(|place| row(place).collect()).chain(new).collect()
            };
            let (k, v) = (after_cached(0, k), after_cached(1, v));
            let mixed = parallel::map(q.len(), |token| self.attend(&q[token], &k[..=known + token], &v));
            stream = combine(&stream, &self.linear(&name("self_attn.o_proj"), width, &mixed)?, |x, y| x + y);

            let normed = self.normalize(&name("post_attention_layernorm"), &stream)?;
            let gate = self.linear(&name("mlp.gate_proj"), hidden, &normed)?;
            let up = self.linear(&name("mlp.up_proj"), hidden, &normed)?;
            let gated = combine(&gate, &up, |gate, up| gate / (1.0 + (-gate).exp()) * up);
            stream = combine(&stream, &self.linear(&name("mlp.down_proj"), width, &gated)?, |x, y| x + y);
        }

        let last = &self.normalize("model.norm", &stream)?[tokens.len() - 1];
        if !self.config.is_tied {
            table = self.matrix("lm_head", vocabulary, width)?;
        }
        let terms = |word: usize| table[word * width..][..width].iter().zip(last).map(|(&w, x)| f64::from(w) * x);
        let squares: f64 =
            parallel::map(vocabulary, |word| terms(word).map(|term| term * term).sum::<f64>()).iter().sum();
        Ok(Logits {
            values: parallel::map(vocabulary, |word| terms(word).sum()),
            size: (squares / vocabulary as f64).sqrt(),
        })
    }

    fn matrix(&self, name: &str, rows: usize, columns: usize) -> Result<Vec<f32>> {
        let mut values = self.source.floats(&format!("{name}.weight"), &[rows, columns])?;
        if self.quantizes {
            parallel::for_chunks(&mut values, columns, |_, row| {
                let scale = u8::scale(row);
                row.iter_mut().for_each(|value| *value = (f32::from(u8::store(*value, scale)) - 128.0) * scale);
            });
        }
        Ok(values)
    }

    fn linear(&self, name: &str, outputs: usize, x: &Rows) -> Result<Rows> {
        let (inputs, bias) = (x[0].len(), format!("{name}.bias"));
        let matrix = self.matrix(name, outputs, inputs)?;
        let biases =
            if self.config.has_bias(name) { self.source.floats(&bias, &[outputs])? } else { vec![0.0_f32; outputs] };
        let output = |x: &[f64], row: usize| {
            let terms = matrix[row * inputs..].iter().zip(x).map(|(&w, x)| f64::from(w) * x);
            terms.sum::<f64>() + f64::from(biases[row])
        };
        Ok(x.iter().map(|x| parallel::map(outputs, |row| output(x, row))).collect())
    }

    fn normalize(&self, name: &str, x: &Rows) -> Result<Rows> {
        let gains: Vec<f32> = self.source.floats(&format!("{name}.weight"), &[x[0].len()])?;
        let normalize = |x: &Vec<f64>| {
            let root_mean_square = (dot(x, x) / x.len() as f64 + self.config.epsilon).sqrt();
            x.iter().zip(&gains).map(|(x, &gain)| x / root_mean_square * f64::from(gain)).collect()
        };
        Ok(x.iter().map(normalize).collect())
    }

    fn rotate(&self, mut rows: Rows, first_position: usize) -> Rows {
        let half = self.config.frequencies.len();
        for (row, position) in rows.iter_mut().zip(first_position..) {
            for head in row.chunks_mut(2 * half) {
                for (i, frequency) in self.config.frequencies.iter().enumerate() {
                    let ((sine, cosine), a, b) = ((position as f64 * frequency).sin_cos(), head[i], head[half + i]);
                    (head[i], head[half + i]) = (a * cosine - b * sine, a * sine + b * cosine);
                }
            }
        }
        rows
    }

    fn attend(&self, query: &[f64], keys: &[Vec<f64>], values: &Rows) -> Vec<f64> {
        let Shape { heads, groups, head_size, .. } = self.config.shape;
        let mix = |(head, query): (usize, &[f64])| {
            let start = head / (heads / groups) * head_size;
            let mut weights: Vec<f64> =
                keys.iter().map(|key| dot(query, &key[start..]) / (head_size as f64).sqrt()).collect();
            softmax_in_place(&mut weights, keys.len());
            (start..start + head_size)
                .map(move |i| weights.iter().zip(values).map(|(weight, value)| weight * value[i]).sum::<f64>())
        };
        query.chunks(head_size).enumerate().flat_map(mix).collect()
    }
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

fn combine(x: &Rows, y: &Rows, f: fn(f64, f64) -> f64) -> Rows {
    x.iter().zip(y).map(|(x, y)| x.iter().zip(y).map(|(&x, &y)| f(x, y)).collect()).collect()
}

#[cfg(test)]
mod tests {
    use cuda_kernels::Float;
    use reference_checks::{Fixture, fixtures};

    use super::*;

    impl Source for Fixture {
        fn floats<T: Float>(&self, name: &str, _shape: &[usize]) -> Result<Vec<T>> {
            Ok(self.values(name).into_iter().map(T::from_f64).collect())
        }
    }

    #[test]
    fn it_agrees_with_transformers() {
        for case in fixtures(include_str!("../tests/fixtures.json"), "causal_lm") {
            let config = Config::from_json(&serde_json::from_str(case.text("config")).unwrap()).unwrap();
            let tokens: Vec<u32> = case.values("tokens").into_iter().map(|token| token as u32).collect();
            let ours = Reference { config: &config, source: &case, quantizes: false }.logits(&tokens, &[], 0).unwrap();
            // `transformers` takes its norms, angles and softmax in FP32, whatever the model's type.
            let (theirs, bounds) = (case.values("logits"), vec![1e-5 * ours.size; ours.values.len()]);
            let ours: Vec<f64> = ours.values;
            lesson::Expected::<f64>::within(theirs, bounds).check(case.text("config"), &[ours.len()], &ours).unwrap();
        }
    }
}
