//! The layers on the CPU, in `f64`.

use half::f16;
use lesson::{Expected, parallel};

/// `count` sums of products; `terms(index, add)` gives each product of one sum to `add`.
fn sums(count: usize, longest: usize, terms: impl Fn(usize, &mut dyn FnMut(f32, f32)) + Sync) -> Expected<f32> {
    let sums = parallel::map(count, |index| {
        let (mut sum, mut magnitude) = (0.0, 0.0);
        terms(index, &mut |a, b| {
            let product = f64::from(a) * f64::from(b);
            (sum, magnitude) = (sum + product, magnitude + product.abs());
        });
        (sum, magnitude)
    });
    let (values, magnitudes) = sums.into_iter().unzip();
    Expected::sums(values, magnitudes, longest)
}

pub struct Convolution<'a> {
    /// N, C, H, W and K.
    pub size: [usize; 5],
    pub x: &'a [f32],
    pub w: &'a [f32],
    pub dy: &'a [f32],
}

impl Convolution<'_> {
    /// The pixel that tap 0 to 8 of a filter meets when the filter's centre is on `pixel`, unless that is the border.
    fn under(&self, pixel: usize, tap: usize) -> Option<usize> {
        let [_, _, height, width, _] = self.size;
        let (row, column) = ((pixel / width + tap / 3).checked_sub(1)?, (pixel % width + tap % 3).checked_sub(1)?);
        (row < height && column < width).then_some(row * width + column)
    }

    pub fn forward(&self) -> Expected<f32> {
        let ([n, c, _, _, k], area) = (self.size, self.size[2] * self.size[3]);
        sums(n * k * area, 9 * c, |at, add| {
            let (image, filter) = (at / area / k, at / area % k);
            for (tap, pixel) in (0..9).filter_map(|tap| Some((tap, self.under(at % area, tap)?))) {
                (0..c).for_each(|i| add(self.x[(image * c + i) * area + pixel], self.w[(filter * c + i) * 9 + tap]));
            }
        })
    }

    /// An input feeds the outputs around it, each through the opposite tap.
    pub fn backward_data(&self) -> Expected<f32> {
        let ([n, c, _, _, k], area) = (self.size, self.size[2] * self.size[3]);
        sums(n * c * area, 9 * k, |at, add| {
            let (image, channel) = (at / area / c, at / area % c);
            for (tap, pixel) in (0..9).filter_map(|tap| Some((tap, self.under(at % area, 8 - tap)?))) {
                (0..k).for_each(|i| add(self.dy[(image * k + i) * area + pixel], self.w[(i * c + channel) * 9 + tap]));
            }
        })
    }

    pub fn backward_filter(&self) -> Expected<f32> {
        let ([n, c, _, _, k], area) = (self.size, self.size[2] * self.size[3]);
        sums(k * c * 9, n * area, |at, add| {
            let (filter, channel) = (at / 9 / c, at / 9 % c);
            for (centre, pixel) in (0..area).filter_map(|centre| Some((centre, self.under(centre, at % 9)?))) {
                (0..n).for_each(|i| {
                    add(self.dy[(i * k + filter) * area + centre], self.x[(i * c + channel) * area + pixel])
                });
            }
        })
    }
}

/// The 2×2 window behind an output of pooling. An odd last row or column is dropped.
fn window(x: &[f32], [_, _, height, width]: [usize; 4], at: usize) -> [f32; 4] {
    let (row, column) = (at / (width / 2), at % (width / 2));
    let corner = (row / (height / 2) * height + row % (height / 2) * 2) * width + 2 * column;
    [0, 1, width, width + 1].map(|offset| x[corner + offset])
}

pub fn max_pool(x: &[f32], shape: [usize; 4], outputs: usize) -> Expected<f32> {
    let larger = |a: f32, b: f32| if a.is_nan() || a > b { a } else { b };
    Expected::close(
        parallel::map(outputs, |at| window(x, shape, at).into_iter().fold(f32::NEG_INFINITY, larger).into()),
        0.0,
        0.0,
    )
}

pub fn average_pool(x: &[f32], shape: [usize; 4], outputs: usize) -> Expected<f32> {
    sums(outputs, 4, |at, add| window(x, shape, at).into_iter().for_each(|x| add(x, 0.25)))
}

/// cuDNN sums in `f32`, but keeps each exponential as an `f16` until it divides. So there are two roundings to `f16`:
/// that one, and the result's own, which every check allows.
pub fn softmax(x: &[f16], columns: usize) -> Expected<f16> {
    let mut y = parallel::map(x.len(), |at| x[at].to_f64());
    lesson::reference::softmax_in_place(&mut y, columns);
    let (rounding, underflow) = (f16::EPSILON.to_f64() / 2.0, f16::MIN_POSITIVE_SUBNORMAL.to_f64() / 2.0);
    Expected::close(y, rounding + (columns + 32) as f64 * f64::from(f32::EPSILON), underflow)
}

#[test]
fn the_references_give_values_worked_out_on_paper() {
    // One row of three pixels, so that only the filter's middle row, 4 5 6, counts.
    let (w, dy) = ([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0], [1.0, 0.0, 2.0]);
    let convolution = Convolution { size: [1, 1, 1, 3, 1], x: &[1.0, 10.0, 100.0], w: &w, dy: &dy };
    assert!(convolution.forward().check("y", &[3], &[65.0, 654.0, 540.0]).is_ok());
    assert!(convolution.backward_data().check("dx", &[3], &[5.0, 14.0, 10.0]).is_ok());
    assert!(
        convolution.backward_filter().check("dw", &[9], &[0.0, 0.0, 0.0, 20.0, 201.0, 10.0, 0.0, 0.0, 0.0]).is_ok()
    );
    assert!(max_pool(&w, [1, 1, 3, 3], 1).check("y", &[1], &[5.0]).is_ok());
    assert!(average_pool(&w, [1, 1, 3, 3], 1).check("y", &[1], &[3.0]).is_ok());
    assert!(softmax(&[f16::MAX; 2], 2).check("y", &[2], &[f16::from_f32(0.5); 2]).is_ok());
}
