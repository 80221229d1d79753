//! The loss of one image and its gradient, on the CPU in `f64`.

use digits::{CLASSES, Judged, Layout, Sample};
use lesson::reference::product;

use crate::network::{Design, EPSILON};

pub struct Reference {
    pub design: Design,
    pub layout: Layout,
    pub backpropagates: bool,
}

impl Reference {
    pub fn judge(&self, weights: &[f64], sample: &Sample, gradient: &mut [f64]) -> Judged {
        let (Design { layers, width, threshold, sharpness }, mut judged) =
            (self.design, Judged { loss: 0.0, margin: f64::MAX });
        let wrong = (sample.label + 1 + (sample.draw >> 16) as usize % (CLASSES - 1)) % CLASSES;
        for (label, target) in [(sample.label, 1.0), (wrong, 0.0)] {
            let (mut x, mut kept) = (sample.pixels.clone(), Vec::new());
            x[..CLASSES].iter_mut().enumerate().for_each(|(class, pixel)| *pixel = 5.0 * f64::from(class == label));
            for layer in 0..layers {
                let [w, biases] = self.layout.ranges(layer).map(|range| &weights[range]);
                centre(&mut x);
                let size = (mean_product(&x, &x) + f64::from(EPSILON)).sqrt();
                let normed: Vec<f64> = x.iter().map(|x| x / size).collect();
                let before =
                    product(&normed, w, [1, width, x.len()]).into_iter().zip(biases).map(|(sum, bias)| sum + bias);
                x = before
                    .inspect(|value| judged.margin = judged.margin.min(value.abs()))
                    .map(|value| value.max(0.0))
                    .collect();
                kept.push((size, normed, x.clone()));
            }

            let mut from_above = vec![0.0; width];
            for (layer, (size, normed, y)) in kept.into_iter().enumerate().rev() {
                let logit = f64::from(sharpness) * (mean_product(&y, &y) - f64::from(threshold));
                judged.loss += logit.exp().ln_1p() - target * logit;
                let dgoodness = f64::from(sharpness) * (1.0 / (1.0 + (-logit).exp()) - target);
                let dy = y
                    .iter()
                    .zip(&from_above)
                    .map(|(&y, above)| f64::from(y > 0.0) * (2.0 * y * dgoodness / width as f64 + above));
                let (dy, [w, biases]) = (dy.collect::<Vec<_>>(), self.layout.ranges(layer));
                if self.backpropagates {
                    let mut dnormed = product(&weights[w.clone()], &dy, [normed.len(), 1, width]);
                    centre(&mut dnormed);
                    let along = mean_product(&dnormed, &normed);
                    from_above = dnormed.iter().zip(&normed).map(|(d, normed)| (d - normed * along) / size).collect();
                }
                let rows = gradient[w.start..biases.end].chunks_mut(width).zip(normed.iter().chain([&1.0]));
                rows.for_each(|(row, x)| row.iter_mut().zip(&dy).for_each(|(total, dy)| *total += x * dy));
            }
        }
        judged
    }
}

fn centre(x: &mut [f64]) {
    let mean = x.iter().sum::<f64>() / x.len() as f64;
    x.iter_mut().for_each(|x| *x -= mean);
}

fn mean_product(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum::<f64>() / x.len() as f64
}

#[test]
fn its_gradient_is_the_slope_of_its_loss() {
    let design = Design { layers: 3, width: 9, threshold: 1.0, sharpness: 2.0 };
    // With the local rule, that holds only for the top layer, whose weights change no other layer's loss.
    for (backpropagates, first_tensor) in [(true, 0), (false, 4)] {
        let reference = Reference { design, layout: design.layout().unwrap(), backpropagates };
        let judge = |weights: &[f64], sample: &Sample, gradient: &mut [f64]| reference.judge(weights, sample, gradient);
        digits::testing::assert_gradient_is_the_slope(&reference.layout, first_tensor, judge);
    }
}
