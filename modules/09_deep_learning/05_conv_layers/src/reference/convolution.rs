//! Convolution and its gradients, by another route than any kernel's. x is padded in fact, and each weight in turn
//! multiplies a whole shifted plane of it.

use conv_layers::{Layer, Pass};
use lesson::{Expected, parallel};

use super::{Sum, Sums};

/// Offsets into a plane of x with its padding.
struct Padded {
    area: usize,
    /// Of each pixel of x.
    pixels: Vec<usize>,
    /// Of each output's window.
    corners: Vec<usize>,
    /// Of each weight, from its window's corner.
    taps: Vec<usize>,
}

impl Padded {
    fn new(&Layer { input, output, window, stride, padding, .. }: &Layer) -> Self {
        let [height, width] = [0, 1].map(|axis| input[axis] + 2 * padding[axis]);
        let grid = |[rows, cols]: [usize; 2], [down, across]: [usize; 2], [top, left]: [usize; 2]| {
            (0..rows * cols).map(|at| (top + at / cols * down) * width + left + at % cols * across).collect()
        };
        Self {
            area: height * width,
            pixels: grid(input, [1, 1], padding),
            corners: grid(output, stride, [0, 0]),
            taps: grid(window, [1, 1], [0, 0]),
        }
    }

    fn pad(&self, x: &[f64]) -> Vec<f64> {
        let mut padded = vec![0.0; x.len() / self.pixels.len() * self.area];
        parallel::for_chunks(&mut padded, self.area, |plane, padded| {
            self.pixels.iter().zip(&x[plane * self.pixels.len()..]).for_each(|(&at, &value)| padded[at] = value);
        });
        padded
    }
}

/// The result of a pass, from the two operands that [`Pass::arrays`] names.
pub fn compute(pass: Pass, layer: &Layer, a: &[f64], b: &[f64]) -> Sums {
    match pass {
        Pass::Forward => forward(layer, a, b),
        Pass::InputGradient => input_gradient(layer, a, b),
        Pass::WeightGradient => weight_gradient(layer, a, b),
    }
}

fn forward(layer @ &Layer { channels, filters, .. }: &Layer, x: &[f64], w: &[f64]) -> Sums {
    let plane = Padded::new(layer);
    let x = plane.pad(x);
    Sums::by_planes(layer.y_shape(), layer.taps(), |number, y| {
        let (image, filter) = (number / filters, number % filters);
        for channel in 0..channels {
            for (tap, weight) in plane.taps.iter().zip(&w[(filter * channels + channel) * plane.taps.len()..]) {
                let shifted = &x[(image * channels + channel) * plane.area + tap..];
                y.iter_mut().zip(&plane.corners).for_each(|(y, &corner)| *y += weight * shifted[corner]);
            }
        }
    })
}

/// Each output's gradient is scattered over its window, and the padding is then cut away.
fn input_gradient(layer @ &Layer { channels, filters, .. }: &Layer, dy: &[f64], w: &[f64]) -> Sums {
    let plane = Padded::new(layer);
    Sums::by_planes(layer.x_shape(), filters * plane.taps.len(), |number, dx| {
        let (image, channel) = (number / channels, number % channels);
        let mut padded = vec![Sum::default(); plane.area];
        for filter in 0..filters {
            let dy = &dy[(image * filters + filter) * plane.corners.len()..];
            for (&tap, weight) in plane.taps.iter().zip(&w[(filter * channels + channel) * plane.taps.len()..]) {
                let shifted = &mut padded[tap..];
                plane.corners.iter().zip(dy).for_each(|(&corner, dy)| shifted[corner] += weight * dy);
            }
        }
        dx.iter_mut().zip(&plane.pixels).for_each(|(dx, &at)| *dx = padded[at]);
    })
}

fn weight_gradient(layer @ &Layer { images, channels, filters, .. }: &Layer, x: &[f64], dy: &[f64]) -> Sums {
    let plane = Padded::new(layer);
    let x = plane.pad(x);
    Sums::by_planes(layer.w_shape(), layer.pixels(), |number, dw| {
        let (filter, channel) = (number / channels, number % channels);
        for image in 0..images {
            let dy = &dy[(image * filters + filter) * plane.corners.len()..];
            for (dw, tap) in dw.iter_mut().zip(&plane.taps) {
                let (shifted, mut sum) = (&x[(image * channels + channel) * plane.area + tap..], *dw);
                plane.corners.iter().zip(dy).for_each(|(&corner, dy)| sum += dy * shifted[corner]);
                *dw = sum;
            }
        }
    })
}

/// Adds each filter's bias to its planes of y. An empty bias adds nothing.
pub fn plus_bias(mut y: Sums, layer: &Layer, bias: &[f64]) -> Sums {
    for (plane, &bias) in y.sums.chunks_mut(layer.output[0] * layer.output[1]).zip(bias.iter().cycle()) {
        plane.iter_mut().for_each(|y| *y += bias);
    }
    y.terms += usize::from(!bias.is_empty());
    y
}

/// What Winograd's method or an FFT should give. They round more than a plain sum, in two ways.
///
/// They mix the pixels of a plane, so an output's error goes by its largest neighbour, and not by its own terms. So
/// every pixel of `a` counts here as the largest in its plane.
///
/// And their terms are larger, and cancel. From the matrices in `winograd.cuh`, those of the worst output are 31.4
/// times a plain sum's by root mean square, which is what counts on noise, and 256 times at most. That further factor
/// of 8 comes with a ninth as many additions, and 20 roundings in the transforms, which 160 more terms allow for.
///
/// Their transforms hold sixths, so unlike a plain sum they round even if the data is `of_integers`.
pub fn after_transforms(
    result: &Sums,
    pass: Pass,
    layer: &Layer,
    [a, b]: [&[f32]; 2],
    of_integers: bool,
) -> Expected<f32> {
    const GROWTH: f64 = 32.0;
    const TRANSFORM_TERMS: usize = 160;
    let [(_, a_shape), (_, b_shape), (_, shape)] = pass.arrays(layer);
    let of_planes = |values: &[f32], [.., rows, cols]: [usize; 4], combine: fn(f64, f64) -> f64| -> Vec<f64> {
        let finite = |plane: &[f32]| plane.iter().filter(|x| x.is_finite()).map(|x| x.abs().into()).fold(0.0, combine);
        values.chunks(rows * cols).map(finite).collect()
    };
    let (largest, totals) = (of_planes(a, a_shape, f64::max), of_planes(b, b_shape, |sum, x| sum + x));

    // With one number for each plane, the layer is a convolution of single pixels.
    let single_pixels = Layer { input: [1; 2], output: [1; 2], window: [1; 2], padding: [0; 2], ..*layer };
    let bounds = compute(pass, &single_pixels, &largest, &totals).values();
    let magnitudes = parallel::map(result.sums.len(), |index| {
        (GROWTH * bounds[index / (shape[2] * shape[3])]).max(result.sums[index].magnitude)
    });
    let terms = result.terms + TRANSFORM_TERMS;
    if of_integers {
        let worst_case = terms as f64 * f64::from(f32::EPSILON) / 2.0;
        return Expected::within(result.values(), magnitudes.iter().map(|magnitude| worst_case * magnitude).collect());
    }
    Expected::sums(result.values(), magnitudes, terms)
}
