//! A scan of Shepp and Logan's phantom: a head made of ellipses, whose Fourier transform is known in closed form.

use std::f64::consts::{PI, TAU};

use lesson::{Random, parallel};

use crate::gridding::Sample;
use crate::reference;

/// Brightness (Toft's, which have more contrast), the two half axes, the centre, and the tilt in degrees. The phantom
/// spans ±1, with y upwards.
const ELLIPSES: [[f64; 6]; 10] = [
    [1.0, 0.69, 0.92, 0.0, 0.0, 0.0],
    [-0.8, 0.6624, 0.874, 0.0, -0.0184, 0.0],
    [-0.2, 0.11, 0.31, 0.22, 0.0, -18.0],
    [-0.2, 0.16, 0.41, -0.22, 0.0, 18.0],
    [0.1, 0.21, 0.25, 0.0, 0.35, 0.0],
    [0.1, 0.046, 0.046, 0.0, 0.1, 0.0],
    [0.1, 0.046, 0.046, 0.0, -0.1, 0.0],
    [0.1, 0.046, 0.023, -0.08, -0.605, 0.0],
    [0.1, 0.023, 0.023, 0.0, -0.606, 0.0],
    [0.1, 0.023, 0.046, 0.06, -0.605, 0.0],
];

/// The pixels that are left round it, for its blur.
const MARGIN: f64 = 3.0;

#[derive(clap::ValueEnum, Clone, Copy)]
pub enum Path {
    Radial,
    Spiral,
}

impl Path {
    /// Spokes or arms, and the samples along each. A `coverage` of 1 is enough for every pixel.
    pub fn shape(self, side: usize, coverage: f64) -> [usize; 2] {
        let (lines, points) = match self {
            Self::Radial => (PI / 2.0 * side as f64, 2 * side),
            Self::Spiral => (24.0, side * side / 8 + 8),
        };
        [((coverage * lines).ceil() as usize).max(1), points]
    }

    fn point(self, side: usize, line: f64, along: f64) -> [f64; 2] {
        let (radius, angle) = match self {
            Self::Radial => (along - 0.5, PI * line),
            Self::Spiral => (0.5 * along.powf(0.6), TAU * (line + side as f64 / 32.0 * along.powf(0.6))),
        };
        [radius * angle.cos(), radius * angle.sin()]
    }
}

/// The phantom's transform, faded out towards the highest frequency that pixels can hold, so that its edges do not ring.
fn transform(side: usize, [kx, ky]: [f64; 2]) -> [f64; 4] {
    let (half, fade) =
        ((side as f64 / 2.0 - MARGIN).max(side as f64 / 4.0), (PI * kx.hypot(ky).min(0.5)).cos().powi(2));
    let ([u, v], mut sample) = ([kx * half, -ky * half], [kx, ky, 0.0, 0.0]);
    for [brightness, a, b, x, y, tilt] in ELLIPSES {
        let (sin, cos) = tilt.to_radians().sin_cos();
        let frequency = (a * (u * cos + v * sin)).hypot(b * (v * cos - u * sin)).max(1e-12);
        let size = fade * brightness * a * b * half * half * libm::j1(TAU * frequency) / frequency;
        let (sin, cos) = (-TAU * (u * x + v * y)).sin_cos();
        (sample[2], sample[3]) = (sample[2] + size * cos, sample[3] + size * sin);
    }
    sample
}

/// `noise` is about what it comes to in a pixel, of a skull that is 1.
pub fn samples(side: usize, path: Path, coverage: f64, noise: f64, random: Random) -> Vec<Sample> {
    let [lines, points] = path.shape(side, coverage);
    parallel::map(lines * points, |number| {
        let k = path.point(side, (number / points) as f64 / lines as f64, (number % points) as f64 / points as f64);
        let (size, angle) = (
            noise * side as f64 * (-2.0 * (1.0 - random.uniform(2 * number)).ln()).sqrt(),
            TAU * random.uniform(2 * number + 1),
        );
        let [kx, ky, re, im] = transform(side, k);
        [kx, ky, re + size * angle.cos(), im + size * angle.sin()].map(|value| value as f32)
    })
}

/// The image that is to be recovered, side × side × 2: the inverse transform on a full grid.
pub fn phantom(side: usize) -> Vec<f64> {
    let frequency = |index: usize| (index as f64 - (side / 2) as f64) / side as f64;
    let grid = parallel::map(side * side, |at| transform(side, [frequency(at % side), frequency(at / side)]));
    let [re, im] = [2, 3].map(|part| Vec::from_iter(grid.iter().map(|sample| sample[part] / (side * side) as f64)));
    let waves = reference::waves(side, &Vec::from_iter((0..side).map(frequency)));
    let along_rows = reference::times(&[re, im], &waves, [side; 3]);
    reference::interleaved(reference::times(
        &waves.map(|part| lesson::reference::transposed(&part, side)),
        &along_rows,
        [side; 3],
    ))
}

/// The length of the difference, as a share of the phantom's.
pub fn error(image: &[f32], phantom: &[f64]) -> f64 {
    let misses: f64 = image.iter().zip(phantom).map(|(&ours, exact)| (f64::from(ours) - exact).powi(2)).sum();
    (misses / phantom.iter().map(|value| value * value).sum::<f64>()).sqrt()
}

#[test]
fn the_phantom_has_its_published_brightness_inside_each_part() {
    let image = phantom(256);
    let at = |x: f64, y: f64| image[2 * ((128.0 - 125.0 * y) as usize * 256 + (128.0 + 125.0 * x) as usize)];
    for (x, y, brightness) in
        [(0.0, 0.89, 1.0), (0.0, 0.35, 0.3), (0.0, -0.35, 0.2), (-0.33, 0.3, 0.0), (0.9, 0.9, 0.0)]
    {
        assert!((at(x, y) - brightness).abs() < 0.01, "{x}, {y}: {}", at(x, y));
    }
}
