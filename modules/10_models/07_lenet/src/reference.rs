//! The loss of one image and its gradient, on the CPU in `f64`.
//!
//! Each layer is a list of its connections. One loop then serves for a convolution and a dense layer, and both ways.

use digits::{CLASSES, Judged, Layout, Sample};
use lesson::reference::softmax_in_place;

use crate::layers::{CONVOLUTIONS, WIDTHS, WINDOW};

struct Layer {
    /// An output, an input, and the weight between them.
    links: Vec<[usize; 3]>,
    /// That of each output.
    biases: Vec<usize>,
    /// The outputs of which the largest goes on: four if it pools, and else one.
    cells: Vec<Vec<usize>>,
}

pub struct Reference(Vec<Layer>);

impl Reference {
    pub fn new(layout: &Layout) -> Self {
        // A dense layer is a convolution of single pixels.
        let dense = WIDTHS.windows(2).map(|pair| ([pair[0], 1, 0, pair[1]], 1));
        let shapes = CONVOLUTIONS.into_iter().map(|sizes| (sizes, WINDOW)).chain(dense);
        let layer = |(number, ([inputs, side, padding, planes], window)): (usize, ([usize; 4], usize))| {
            let ([weights, biases], edge, taps) =
                (layout.ranges(number), side + 2 * padding + 1 - window, window * window);
            let (area, mut links) = (edge * edge, Vec::new());
            for (output, tap) in (0..planes * area).flat_map(|output| (0..inputs * taps).map(move |tap| (output, tap)))
            {
                let y = (output % area / edge + tap % taps / window).wrapping_sub(padding);
                let x = (output % edge + tap % window).wrapping_sub(padding);
                if y < side && x < side {
                    links.push([
                        output,
                        (tap / taps * side + y) * side + x,
                        weights.start + output / area * inputs * taps + tap,
                    ]);
                }
            }
            let corners = (0..planes * area).filter(|output| output % edge % 2 == 0 && output % area / edge % 2 == 0);
            let cells = corners.map(|at| if edge == 1 { vec![at] } else { vec![at, at + 1, at + edge, at + edge + 1] });
            Layer {
                links,
                biases: (0..planes * area).map(|output| biases.start + output / area).collect(),
                cells: cells.collect(),
            }
        };
        Self(shapes.enumerate().map(layer).collect())
    }

    pub fn judge(&self, weights: &[f64], sample: &Sample, gradient: &mut [f64]) -> Judged {
        let (mut x, mut margin, mut kept) = (sample.pixels.clone(), f64::MAX, Vec::new());
        for (number, layer) in self.0.iter().enumerate() {
            let mut y: Vec<f64> = layer.biases.iter().map(|&bias| weights[bias]).collect();
            layer.links.iter().for_each(|&[output, input, weight]| y[output] += weights[weight] * x[input]);
            // ReLU is one more candidate in each cell: a zero, which passes no gradient back.
            let winner = |cell: &Vec<usize>| {
                let mut candidates: Vec<(f64, Option<usize>)> =
                    cell.iter().map(|&output| (y[output], Some(output))).collect();
                candidates.extend((number + 1 < self.0.len()).then_some((0.0, None)));
                candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
                margin = candidates.get(1).map_or(margin, |second| margin.min(candidates[0].0 - second.0));
                candidates[0]
            };
            let (values, winners): (Vec<f64>, Vec<Option<usize>>) = layer.cells.iter().map(winner).unzip();
            kept.push((std::mem::replace(&mut x, values), winners));
        }

        let mut d = x;
        softmax_in_place(&mut d, CLASSES);
        let loss = -d[sample.label].ln();
        d[sample.label] -= 1.0;
        for (layer, (x, winners)) in self.0.iter().zip(kept).rev() {
            let mut dy = vec![0.0; layer.biases.len()];
            winners
                .iter()
                .zip(&d)
                .filter_map(|(winner, d)| Some(((*winner)?, d)))
                .for_each(|(output, &d)| dy[output] = d);
            layer.biases.iter().zip(&dy).for_each(|(&bias, dy)| gradient[bias] += dy);
            d = vec![0.0; x.len()];
            for &[output, input, weight] in &layer.links {
                gradient[weight] += dy[output] * x[input];
                d[input] += dy[output] * weights[weight];
            }
        }
        Judged { loss, margin }
    }
}

#[test]
fn its_gradient_is_the_slope_of_its_loss() {
    let layout = crate::layers::layout();
    let reference = Reference::new(&layout);
    digits::testing::assert_gradient_is_the_slope(&layout, 0, |weights, sample, gradient| {
        reference.judge(weights, sample, gradient)
    });
}
