//! The loss of one sequence and its gradient, on the CPU in `f64`.
//!
//! Unlike the model, this has no backward pass written out. Each operation returns its result and a function that takes
//! a gradient back through it, and those are called in reverse: automatic differentiation at its smallest.

use std::f64::consts::FRAC_2_PI;
use std::ops::Range;

use lesson::parallel;
use lesson::reference::{product, softmax_in_place, transposed};

use crate::config::Config;

/// From the gradient of a result to that of the input. It adds to the flat gradient of the parameters on the way.
type Back<'a> = Box<dyn FnOnce(Vec<f64>, &mut [f64]) -> Vec<f64> + 'a>;

/// Rows of activations, and the backward pass from them.
struct Chain<'a> {
    weights: &'a [f64],
    x: Vec<f64>,
    backs: Vec<Back<'a>>,
}

/// Turns noise in [-1, 1] into weights that keep the activations near 1, so that every parameter matters to a check.
pub fn weights_from(config: Config, mut noise: Vec<f32>) -> Vec<f32> {
    for tensor in config.tensors() {
        let (middle, reach) = match tensor.shape[..] {
            [rows, _] => (0.0, (3.0 / if tensor.name.contains(".h.") { rows } else { config.width } as f32).sqrt()),
            _ => (if tensor.name.ends_with("weight") { 1.0 } else { 0.0 }, 0.2),
        };
        noise[tensor.range].iter_mut().for_each(|weight| *weight = middle + reach * *weight);
    }
    noise
}

/// Returns the mean loss of predicting each of `sequence`'s tokens but the first. Adds `share` of its gradient to `gradient`.
pub fn loss_and_gradient(config: Config, weights: &[f64], sequence: &[i32], share: f64, gradient: &mut [f64]) -> f64 {
    let rows = sequence.len() - 1;
    let (mut dlogits, backward) = forward(config, weights, &sequence[..rows]);
    softmax_in_place(&mut dlogits, config.vocabulary);
    let mut loss = 0.0;
    for (row, &label) in dlogits.chunks_mut(config.vocabulary).zip(&sequence[1..]) {
        loss -= row[label as usize].ln() / rows as f64;
        row[label as usize] -= 1.0;
        row.iter_mut().for_each(|value| *value *= share / rows as f64);
    }
    backward(&dlogits, gradient);
    loss
}

/// A row of logits for each token, and the function that takes their gradient and adds to that of the parameters.
pub fn forward<'a>(
    config: Config,
    weights: &'a [f64],
    tokens: &'a [i32],
) -> (Vec<f64>, impl FnOnce(&[f64], &mut [f64]) + 'a) {
    let (Config { width, heads, vocabulary, epsilon, .. }, rows) = (config, tokens.len());
    let tensors = config.tensors();
    let pair = |first: usize| [first, first + 1].map(|index| tensors[index].range.clone());
    let [words, places] = pair(0);
    let embedded = move |i: usize| [words.start + tokens[i / width] as usize * width + i % width, places.start + i];

    let x = parallel::map(rows * width, |i| embedded(i).iter().map(|&at| weights[at]).sum());
    let mut chain = Chain { weights, x, backs: Vec::new() };
    for first in (4..tensors.len()).step_by(12) {
        let [norm_1, qkv, out, norm_2, up, down] = [0, 2, 4, 6, 8, 10].map(|offset| pair(first + offset));
        chain = chain.plus(|x| x.norm(norm_1, epsilon).linear(qkv).attend(heads, width).linear(out));
        chain = chain.plus(|x| x.norm(norm_2, epsilon).linear(up).gelu().linear(down));
    }
    chain = chain.norm(pair(2), epsilon);

    let table = &weights[words.clone()];
    let logits = product(&chain.x, &transposed(table, width), [rows, vocabulary, width]);
    (logits, move |dlogits: &[f64], gradient: &mut [f64]| {
        add(&mut gradient[words], &product(&transposed(dlogits, vocabulary), &chain.x, [vocabulary, width, rows]));
        let dx = go_back(chain.backs, product(dlogits, table, [rows, width, vocabulary]), gradient);
        for (i, dx) in dx.into_iter().enumerate() {
            embedded(i).into_iter().for_each(|at| gradient[at] += dx);
        }
    })
}

fn go_back(backs: Vec<Back>, dy: Vec<f64>, gradient: &mut [f64]) -> Vec<f64> {
    backs.into_iter().rev().fold(dy, |dy, back| back(dy, gradient))
}

impl<'a> Chain<'a> {
    /// Moves on to `y`. `back` is given the old x too.
    fn then(mut self, y: Vec<f64>, back: impl FnOnce(Vec<f64>, Vec<f64>, &mut [f64]) -> Vec<f64> + 'a) -> Self {
        let x = std::mem::replace(&mut self.x, y);
        self.backs.push(Box::new(move |dy, gradient| back(x, dy, gradient)));
        self
    }

    /// x + branch(x)
    fn plus(self, branch: impl FnOnce(Self) -> Self) -> Self {
        let Self { x: mut y, backs, .. } = branch(Self { weights: self.weights, x: self.x.clone(), backs: Vec::new() });
        add(&mut y, &self.x);
        self.then(y, |_, mut dy, gradient| {
            let through_branch = go_back(backs, dy.clone(), gradient);
            add(&mut dy, &through_branch);
            dy
        })
    }

    fn linear(self, [weight, bias]: [Range<usize>; 2]) -> Self {
        let (matrix, outputs) = (&self.weights[weight.clone()], bias.len());
        let (inputs, rows) = (matrix.len() / outputs, self.x.len() * outputs / matrix.len());
        let mut y = product(&self.x, matrix, [rows, outputs, inputs]);
        y.chunks_mut(outputs).for_each(|row| add(row, &self.weights[bias.clone()]));
        self.then(y, move |x, dy, gradient| {
            add(&mut gradient[weight], &product(&transposed(&x, inputs), &dy, [inputs, outputs, rows]));
            dy.chunks(outputs).for_each(|row| add(&mut gradient[bias.clone()], row));
            product(&dy, &transposed(matrix, outputs), [rows, inputs, outputs])
        })
    }

    fn norm(self, [weight, bias]: [Range<usize>; 2], epsilon: f64) -> Self {
        let (gains, biases, width) = (&self.weights[weight.clone()], &self.weights[bias.clone()], bias.len());
        let mean = move |values: &mut dyn Iterator<Item = f64>| values.sum::<f64>() / width as f64;
        let standardize = move |row: &[f64]| {
            let middle = mean(&mut row.iter().copied());
            let deviation = (mean(&mut row.iter().map(|x| (x - middle).powi(2))) + epsilon).sqrt();
            (row.iter().map(|x| (x - middle) / deviation).collect::<Vec<_>>(), deviation)
        };
        let z: Vec<f64> = self.x.chunks(width).flat_map(|row| standardize(row).0).collect();
        self.then(parallel::map(z.len(), |i| z[i] * gains[i % width] + biases[i % width]), move |x, mut d, gradient| {
            for (row, d) in x.chunks(width).zip(d.chunks_mut(width)) {
                let (z, deviation) = standardize(row);
                for i in 0..width {
                    gradient[weight.start + i] += d[i] * z[i];
                    gradient[bias.start + i] += d[i];
                    d[i] *= gains[i];
                }
                let (level, along) = (mean(&mut d.iter().copied()), mean(&mut d.iter().zip(&z).map(|(d, z)| d * z)));
                d.iter_mut().zip(z).for_each(|(d, z)| *d = (*d - level - z * along) / deviation);
            }
            d
        })
    }

    fn gelu(self) -> Self {
        let gate = |x: f64| (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh()) / 2.0;
        let slope =
            move |x: f64, g: f64| g + 2.0 * x * g * (1.0 - g) * FRAC_2_PI.sqrt() * (1.0 + 3.0 * 0.044715 * x * x);
        let y = parallel::map(self.x.len(), |i| self.x[i] * gate(self.x[i]));
        self.then(y, move |x, dy, _| parallel::map(x.len(), |i| dy[i] * slope(x[i], gate(x[i]))))
    }

    fn attend(self, heads: usize, width: usize) -> Self {
        let (size, rows) = (width / heads, self.x.len() / (3 * width));
        let head = move |x: &[f64], number: usize| -> Vec<f64> {
            x.chunks(x.len() / rows).flat_map(|row| &row[number * size..][..size]).copied().collect()
        };
        let side_by_side = move |parts: Vec<Vec<f64>>| -> Vec<f64> {
            (0..rows).flat_map(|row| parts.iter().flat_map(move |part| &part[row * size..][..size])).copied().collect()
        };
        let (scale, square, thin) = ((size as f64).sqrt().recip(), [rows, rows, size], [rows, size, rows]);
        let shares = move |x: &[f64], number: usize| {
            let mut scores = product(&head(x, number), &transposed(&head(x, heads + number), size), square);
            for (i, score) in scores.iter_mut().enumerate() {
                *score = if i % rows > i / rows { f64::NEG_INFINITY } else { *score * scale };
            }
            softmax_in_place(&mut scores, rows);
            scores
        };
        let mix = |number: usize| product(&shares(&self.x, number), &head(&self.x, 2 * heads + number), thin);
        let y = side_by_side(parallel::map(heads, mix));
        self.then(y, move |x, dy, _| {
            let of_heads = parallel::map(heads, |number| {
                let ([q, k, v], p, dy) =
                    ([0, 1, 2].map(|part| head(&x, part * heads + number)), shares(&x, number), head(&dy, number));
                let mut ds = product(&dy, &transposed(&v, size), square);
                for (ds, p) in ds.chunks_mut(rows).zip(p.chunks(rows)) {
                    let mean: f64 = ds.iter().zip(p).map(|(d, p)| d * p).sum();
                    ds.iter_mut().zip(p).for_each(|(d, p)| *d = (*d - mean) * p * scale);
                }
                [
                    product(&ds, &k, thin),
                    product(&transposed(&ds, rows), &q, thin),
                    product(&transposed(&p, rows), &dy, thin),
                ]
            });
            side_by_side((0..3).flat_map(|part| of_heads.iter().map(move |of_head| of_head[part].clone())).collect())
        })
    }
}

fn add(total: &mut [f64], x: &[f64]) {
    total.iter_mut().zip(x).for_each(|(total, x)| *total += x);
}
