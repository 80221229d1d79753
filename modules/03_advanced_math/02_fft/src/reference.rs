//! The transform in `f64` on the CPU, and how far an `f32` result may be from it.

use std::f64::consts::PI;

use cudarc::cufft::FftDirection;
use lesson::gemm::transposed;
use lesson::{Error, Expected, Result, parallel};

type Complex = [f64; 2];

/// The error that one radix-2 stage may add, as a share of its inputs: a rounded twiddle, a product and a sum.
const STAGE_ERROR: f64 = 4.0 * (f32::EPSILON as f64 / 2.0);

/// The transforms of the signals in `x`, each of which is an image, or with a height of 1 a row.
///
/// Every input reaches an output through one path of butterflies, so that output is out by at most the stages' error
/// times Σ|x|. On noise the errors cancel, and √Σ|x|² takes the place of that sum.
pub fn expected(
    x: &[f32],
    [height, width]: [usize; 2],
    direction: FftDirection,
    is_noise: bool,
) -> Result<Expected<f32>> {
    let mut values = parallel::map(x.len() / 2, |i| [x[2 * i].into(), x[2 * i + 1].into()]);
    transform_rows(&mut values, width, direction);
    if height > 1 {
        values = transposed(&values, [height, width]);
        transform_rows(&mut values, height, direction);
        values = transposed(&values, [width, height]);
    }
    within_tolerance(values.into_flattened(), x, [height, width], 2 * height * width, is_noise)
}

/// The frequencies up to n / 2 of the real signals of `n` numbers in `x`.
pub fn expected_of_real(x: &[f32], n: usize, is_noise: bool) -> Result<Expected<f32>> {
    let (mut values, kept) = (parallel::map(x.len(), |i| [x[i].into(), 0.0]), n / 2 + 1);
    transform_rows(&mut values, n, FftDirection::Forward);
    within_tolerance(
        parallel::map(x.len() / n * kept, |i| values[i / kept * n + i % kept]).into_flattened(),
        x,
        [1, n],
        n,
        is_noise,
    )
}

fn padded(n: usize) -> usize {
    if n.is_power_of_two() { n } else { (2 * n).next_power_of_two() }
}

fn transform_rows(points: &mut [Complex], n: usize, direction: FftDirection) {
    let transform = Transform::new(n, padded(n), f64::from(direction as i32));
    parallel::for_chunks(points, n, |_, signal| transform.apply(signal));
}

/// `x` has as many signals as `values`, each of this `shape` and this many `numbers`.
fn within_tolerance(
    values: Vec<f64>,
    x: &[f32],
    shape: [usize; 2],
    numbers: usize,
    is_noise: bool,
) -> Result<Expected<f32>> {
    let stages_of = |n: usize| f64::from(padded(n).ilog2() + 1) * if padded(n) == n { 1.0 } else { 3.0 };
    let stages = stages_of(shape[1]) + if shape[0] > 1 { stages_of(shape[0]) } else { 0.0 };
    let (n, length) = (shape[0] * shape[1], padded(shape[0]) * padded(shape[1]));
    let results = values.len() / (x.len() / numbers);
    if is_noise {
        // Each of the numbers is uniform in [-1, 1], so its mean square is a third.
        return Ok(Expected::close(values, 0.0, STAGE_ERROR * stages * (numbers as f64 / 3.0).sqrt()));
    }

    let sums = parallel::map(x.len() / numbers, |signal| {
        // A value that underflows is rounded as if it were the least normal number.
        x[numbers * signal..][..numbers]
            .iter()
            .map(|value| f64::from(value.abs()) + f64::from(f32::MIN_POSITIVE) * length as f64)
            .sum::<f64>()
    });
    // Which outputs become NaN and which infinite depends on the order of the sums, so there is no one right answer.
    let limit = f64::from(f32::MAX) / if length == n { 2.0 } else { length as f64 };
    if let Some(signal) = sums.iter().position(|sum| sum.is_nan() || *sum > limit) {
        return Err(Error::input(format!(
            "signal {signal} of x holds NaN, infinity, or values so large that its transform could overflow f32"
        )));
    }
    let bounds = parallel::map(values.len(), |i| STAGE_ERROR * stages * sums[i / results]);
    Ok(Expected::within(values, bounds))
}

struct Transform {
    /// The twiddles of a stage that splits 2h points are at h..2h.
    twiddles: Vec<Complex>,
    /// For a length that is no power of two: the chirp, and the spectrum of its conjugate.
    convolution: Option<(Vec<Complex>, Vec<Complex>)>,
}

impl Transform {
    fn new(n: usize, length: usize, sign: f64) -> Self {
        let half_turns = |top: usize, bottom: usize| {
            let (sin, cos) = (sign * PI * top as f64 / bottom as f64).sin_cos();
            [cos, sin]
        };
        let twiddles = parallel::map(length, |i| {
            let half = 1 << i.max(1).ilog2();
            half_turns(i % half, half)
        });
        let convolution = (length != n).then(|| {
            let chirp = parallel::map(n, |j| half_turns(j * j % (2 * n), n));
            let mut filter = vec![[0.0; 2]; length];
            for (j, &[re, im]) in chirp.iter().enumerate() {
                for place in [j, (length - j) % length] {
                    filter[place] = [re / length as f64, -im / length as f64];
                }
            }
            power_of_two(&mut filter, &twiddles);
            (chirp, filter)
        });
        Self { twiddles, convolution }
    }

    fn apply(&self, points: &mut [Complex]) {
        let Some((chirp, filter)) = &self.convolution else { return power_of_two(points, &self.twiddles) };
        let mut padded = vec![[0.0; 2]; filter.len()];
        (0..points.len()).for_each(|j| padded[j] = times(points[j], chirp[j]));
        power_of_two(&mut padded, &self.twiddles);
        padded.iter_mut().zip(filter).for_each(|(point, factor)| *point = times(*point, *factor));
        // A second transform in the same direction undoes the first, but leaves the points in reverse.
        power_of_two(&mut padded, &self.twiddles);
        (0..points.len()).for_each(|k| points[k] = times(padded[(padded.len() - k) % padded.len()], chirp[k]));
    }
}

/// Splits by frequency, where every kernel splits by time.
fn power_of_two(points: &mut [Complex], twiddles: &[Complex]) {
    fn split(points: &mut [Complex], twiddles: &[Complex]) {
        let half = points.len() / 2;
        let (low, high) = points.split_at_mut(half);
        for ((a, b), twiddle) in low.iter_mut().zip(high.iter_mut()).zip(&twiddles[half..]) {
            (*a, *b) = ([a[0] + b[0], a[1] + b[1]], times([a[0] - b[0], a[1] - b[1]], *twiddle));
        }
        if half > 1 {
            split(low, twiddles);
            split(high, twiddles);
        }
    }
    split(points, twiddles);
    let unused_bits = usize::BITS - points.len().ilog2();
    for i in 1..points.len() {
        let reversed = i.reverse_bits() >> unused_bits;
        if i < reversed {
            points.swap(i, reversed);
        }
    }
}

#[inline]
fn times(a: Complex, b: Complex) -> Complex {
    [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_definition_and_rejects_a_small_error() {
        for n in [1, 2, 3, 12, 64, 127, 129] {
            for (direction, sign) in [(FftDirection::Forward, -1.0), (FftDirection::Inverse, 1.0)] {
                let x: Vec<f32> = (0..2 * n).map(|i| ((i * i + 1) as f32).sin()).collect();
                let frequency = |k: usize| {
                    (0..n).fold([0.0; 2], |[re, im], j| {
                        let (sin, cos) = (sign * 2.0 * PI * (j * k) as f64 / n as f64).sin_cos();
                        let (a, b) = (f64::from(x[2 * j]), f64::from(x[2 * j + 1]));
                        [re + a * cos - b * sin, im + a * sin + b * cos]
                    })
                };
                let mut y: Vec<f32> = (0..n).flat_map(frequency).map(|value| value as f32).collect();
                let expected = expected(&x, [1, n], direction, true).unwrap();
                expected.check("y", &[n, 2], &y).unwrap();
                y[n] += 1e-4;
                assert!(expected.check("y", &[n, 2], &y).is_err(), "{n}");
            }
        }
    }
}
