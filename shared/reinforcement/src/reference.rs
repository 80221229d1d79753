//! The networks and PPO's objective on the CPU, in `f64`.

use cuda_kernels::Activation;
use lesson::parallel;
use lesson::reference::{product, transposed};

use crate::network::{Design, WINDOW};

/// A forward pass, with what the backward pass needs of it.
pub struct Pass<'a> {
    design: &'a Design,
    weights: &'a [f64],
    /// Each layer's input, and each hidden one's slopes.
    inputs: Vec<Vec<f64>>,
    slopes: Vec<Vec<f64>>,
    /// A row for each observation.
    pub outputs: Vec<f64>,
}

impl<'a> Pass<'a> {
    /// On rows of observations.
    pub fn new(design: &'a Design, weights: &'a [f64], seen: Vec<f64>) -> Self {
        let (rows, mut pass) =
            (seen.len() / design.widths[0], Self { design, weights, inputs: vec![], slopes: vec![], outputs: seen });
        for layer in 0..3 {
            let ([inputs, outputs], x) =
                ([layer, layer + 1].map(|at| design.widths[at]), std::mem::take(&mut pass.outputs));
            let [w, bias] = design.layout.ranges(layer).map(|range| &weights[range]);
            let mut sums = match design.picture.filter(|_| layer == 0) {
                Some(picture) => parallel::map(rows * outputs, |at| {
                    taps(picture, at % outputs)
                        .map(|[pixel, weight]| x[at / outputs * inputs + pixel] * w[weight])
                        .sum()
                }),
                None => product(&x, w, [rows, outputs, inputs]),
            };
            sums.iter_mut().enumerate().for_each(|(at, sum)| *sum += bias[at % outputs * bias.len() / outputs]);
            pass.inputs.push(x);
            if layer < 2 {
                let slopes;
                (sums, slopes) =
                    parallel::map(sums.len(), |at| activate(design.activation, sums[at])).into_iter().unzip();
                pass.slopes.push(slopes);
            }
            pass.outputs = sums;
        }
        pass
    }

    /// The gradient of the parameters, from that of the outputs.
    pub fn backward(&self, mut dy: Vec<f64>) -> Vec<f64> {
        let (design, mut gradient) = (self.design, vec![0.0; self.weights.len()]);
        for (layer, x) in self.inputs.iter().enumerate().rev() {
            let ([inputs, outputs], [w, bias]) =
                ([layer, layer + 1].map(|at| design.widths[at]), design.layout.ranges(layer));
            let rows = dy.len() / outputs;
            dy.iter().enumerate().for_each(|(at, dy)| gradient[bias.start + at % outputs * bias.len() / outputs] += dy);
            if let Some(picture) = design.picture.filter(|_| layer == 0) {
                for (at, dy) in dy.iter().enumerate() {
                    taps(picture, at % outputs).for_each(|[pixel, weight]| {
                        gradient[w.start + weight] += dy * x[at / outputs * inputs + pixel]
                    });
                }
            } else {
                gradient[w.clone()].copy_from_slice(&product(&transposed(x, inputs), &dy, [inputs, outputs, rows]));
            }
            if layer > 0 {
                dy = product(&dy, &transposed(&self.weights[w], outputs), [rows, inputs, outputs]);
                dy.iter_mut().zip(&self.slopes[layer - 1]).for_each(|(dy, slope)| *dy *= slope);
            }
        }
        gradient
    }
}

/// The pixel and the weight of each term of one of a convolution's outputs.
fn taps([planes, side]: [usize; 2], output: usize) -> impl Iterator<Item = [usize; 2]> {
    let (within, each) = (side + 1 - WINDOW, planes * WINDOW * WINDOW);
    let (filter, y, x) = (output / (within * within), output / within % within, output % within);
    (0..each).map(move |tap| {
        [(tap / (WINDOW * WINDOW) * side + y + tap / WINDOW % WINDOW) * side + x + tap % WINDOW, filter * each + tap]
    })
}

/// The value and the slope.
fn activate(activation: Activation, x: f64) -> (f64, f64) {
    if activation == Activation::Tanh {
        let y = x.tanh();
        return (y, 1.0 - y * y);
    }
    let gate = 1.0 / (1.0 + (-x).exp());
    (x * gate, gate * (1.0 + x * (1.0 - gate)))
}

/// The logarithms of the softmax.
pub fn log_chances(scores: &[f64]) -> Vec<f64> {
    let most = scores.iter().copied().fold(f64::MIN, f64::max);
    let total = scores.iter().map(|score| (score - most).exp()).sum::<f64>().ln();
    scores.iter().map(|score| score - most - total).collect()
}

/// PPO's loss for one action, and its slope with respect to the logarithm of the action's chance.
pub fn surrogate(ratio: f64, advantage: f64, clip: f64) -> (f64, f64) {
    let bound = 1.0 + clip * advantage.signum();
    if (ratio - bound) * advantage > 0.0 { (-advantage * bound, 0.0) } else { (-advantage * ratio, -advantage * ratio) }
}

/// With a mean of 0 and a variance of 1, as the library's `layer_norm` makes them.
pub fn standardized(values: &[f64]) -> Vec<f64> {
    let (mean, deviation) = crate::curves::mean_and_deviation(values);
    values.iter().map(|value| (value - mean) / (deviation * deviation + 1e-5).sqrt()).collect()
}
