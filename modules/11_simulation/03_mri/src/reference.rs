//! F and Fᴴ on the CPU in `f64`. A wave is a wave along x times one along y, so both are products of matrices.

use std::f64::consts::TAU;

use lesson::parallel;
use lesson::reference::{product, transposed};

use crate::gridding::Sample;

/// The real parts, and the imaginary ones.
type Complex = [Vec<f64>; 2];

/// e^(2πi k x), with a row for each k.
pub fn waves(side: usize, frequencies: &[f64]) -> Complex {
    let angle = |at: usize| TAU * frequencies[at / side] * ((at % side) as f64 - (side / 2) as f64);
    [f64::cos, f64::sin].map(|part| parallel::map(frequencies.len() * side, |at| part(angle(at))))
}

pub fn times(a: &Complex, b: &Complex, size: [usize; 3]) -> Complex {
    [(0, 1, -1.0), (1, 0, 1.0)].map(|(first, second, sign)| {
        let pairs = product(&a[0], &b[first], size).into_iter().zip(product(&a[1], &b[second], size));
        pairs.map(|(first, second)| first + sign * second).collect()
    })
}

pub fn interleaved([re, im]: Complex) -> Vec<f64> {
    re.into_iter().zip(im).flat_map(<[f64; 2]>::from).collect()
}

fn waves_along(axis: usize, sign: f64, side: usize, samples: &[Sample]) -> Complex {
    waves(side, &Vec::from_iter(samples.iter().map(|sample| sign * f64::from(sample[axis]))))
}

/// Side × side × 2.
pub fn adjoint(side: usize, samples: &[Sample]) -> Vec<f64> {
    let mut image = vec![0.0; 2 * side * side];
    for some in samples.chunks(4096) {
        let [mut re, mut im] = waves_along(0, 1.0, side, some);
        for (at, (re, im)) in re.iter_mut().zip(&mut im).enumerate() {
            let [.., a, b] = some[at / side].map(f64::from);
            (*re, *im) = (a * *re - b * *im, a * *im + b * *re);
        }
        let down = waves_along(1, 1.0, side, some).map(|part| transposed(&part, side));
        let part = interleaved(times(&down, &[re, im], [side, side, some.len()]));
        image.iter_mut().zip(part).for_each(|(total, part)| *total += part);
    }
    image
}

/// The samples, with the image's transform as their values.
pub fn forward(side: usize, image: &[f32], samples: &[Sample]) -> Vec<f64> {
    let (image, mut rows) = ([0, 1].map(|part| image.chunks(2).map(|pixel| pixel[part].into()).collect()), Vec::new());
    for some in samples.chunks(4096) {
        let [re, im] = times(&waves_along(1, -1.0, side, some), &image, [some.len(), side, side]);
        let [cos, sin] = waves_along(0, -1.0, side, some);
        for (number, &[kx, ky, ..]) in some.iter().enumerate() {
            let term = |[a, b]: [f64; 2], at: usize| {
                [a + re[at] * cos[at] - im[at] * sin[at], b + re[at] * sin[at] + im[at] * cos[at]]
            };
            let [a, b] = (number * side..(number + 1) * side).fold([0.0; 2], term);
            rows.extend([kx.into(), ky.into(), a, b]);
        }
    }
    rows
}
