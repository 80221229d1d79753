//! Softmax and its gradient on the CPU, in `f64`, and how far from them `f32` arithmetic may end.

use lesson::{Expected, Float, parallel};

const ROUNDOFF: f64 = <f32 as Float>::ROUNDOFF;
/// Below this, the kernels' exponential gives 0.
const LEAST_NORMAL: f64 = f32::MIN_POSITIVE as f64;
/// The most terms that one thread may add up. At four times as many, a term is below half of the sum's last bit.
pub const LONGEST_CHAIN: usize = 1 << 22;

pub fn softmax<T: Copy + Sync>(x: &[T], cols: usize, widen: impl Fn(T) -> f64 + Sync) -> Vec<f64> {
    let mut y = parallel::map(x.len(), |i| widen(x[i]));
    lesson::reference::softmax_in_place(&mut y, cols);
    y
}

/// How many roundings' worth of error a sum of `terms` may have. In the worst case each addition adds one, and each
/// rescaling of an online sum five more. On noise there are few rescalings, and the errors add up as a random walk.
fn roundings_in_sum(terms: usize, is_noise: bool) -> f64 {
    if is_noise { 3.0 * (terms as f64).sqrt() } else { 6.0 * terms as f64 }
}

/// The roundings by which a thread's sum of `chain` terms of noise may lean one way. Each term is rounded to a multiple
/// of the sum's last bit h, and as the terms are not spread evenly, that is off by up to h² / 3 on average.
fn drift(chain: usize) -> f64 {
    0.6 * (chain as f64).powi(2) * ROUNDOFF
}

/// Whether that outgrows the random walk of a row of noise, as it does for one thread from 191,000 columns on.
pub fn drifts(cols: usize, chain: usize) -> bool {
    drift(chain) > roundings_in_sum(cols, true)
}

/// As [`forward`] on noise, for a rung whose sum [`drifts`].
pub fn drifting<T: Float>(x: &[T], cols: usize, chain: usize) -> Expected<T> {
    with_error_in_sum(x, cols, drift(chain), false)
}

/// With `rounds_twice`, each exponential may be rounded to `T` before it is divided, as cuDNN does.
pub fn forward<T: Float>(x: &[T], cols: usize, is_noise: bool, rounds_twice: bool) -> Expected<T> {
    with_error_in_sum(x, cols, roundings_in_sum(cols, is_noise), rounds_twice)
}

fn with_error_in_sum<T: Float>(x: &[T], cols: usize, in_sum: f64, rounds_twice: bool) -> Expected<T> {
    let y = softmax(x, cols, T::to_f64);
    // An exponent d = x - max is rounded three times on its way to base 2, which changes exp(d) by 3|d| roundings. An
    // element's own |d| is at most -ln y, and the mean |d| of the sum's terms at most ln cols. Two exponentials, the
    // merges of partial sums and the division account for the rest.
    let of_row = 3.0 * (cols as f64).ln() + in_sum + 64.0;
    let (first_rounding, least) = if rounds_twice { (T::ROUNDOFF, least_positive::<T>()) } else { (0.0, 0.0) };
    Expected::each(y.len(), |i| {
        let roundings = of_row - 3.0 * y[i].max(LEAST_NORMAL).ln();
        (y[i], y[i] * (roundings * ROUNDOFF + first_rounding) + LEAST_NORMAL + least / 2.0)
    })
}

fn least_positive<T: Float>() -> f64 {
    std::iter::successors(Some(1.0), |x| Some(x / 2.0).filter(|&half| T::from_f64(half).to_f64() == half))
        .fold(1.0, f64::min)
}

/// For each row, Σ y·dy and Σ |y·dy|.
fn dot_products<T: Copy + Sync + Into<f64>>(y: &[T], dy: &[T], cols: usize) -> Vec<(f64, f64)> {
    parallel::map(y.len() / cols, |row| {
        let products = (row * cols..(row + 1) * cols).map(|i| y[i].into() * dy[i].into());
        products.fold((0.0, 0.0), |(sum, magnitude), product| (sum + product, magnitude + product.abs()))
    })
}

pub fn gradient<T: Copy + Sync + Into<f64>>(y: &[T], dy: &[T], cols: usize) -> Vec<f64> {
    let dots = dot_products(y, dy, cols);
    parallel::map(y.len(), |i| y[i].into() * (dy[i].into() - dots[i / cols].0))
}

pub fn backward(y: &[f32], dy: &[f32], cols: usize, is_noise: bool) -> Expected<f32> {
    let dots = dot_products(y, dy, cols);
    // Terms of both signs keep a random walk's partial sums far below their magnitude.
    let in_sum = if is_noise { 10.0 } else { cols as f64 };
    let bounds = parallel::map(y.len(), |i| {
        // The sum's error, and the roundings of the difference and of the product.
        let roundings = (in_sum + 2.0) * dots[i / cols].1 + 2.0 * f64::from(dy[i].abs());
        f64::from(y[i].abs()) * roundings * ROUNDOFF + LEAST_NORMAL
    });
    Expected::within(gradient(y, dy, cols), bounds)
}

#[cfg(test)]
mod tests {
    use reference_checks::{assert_gradient, fixtures};

    use super::*;

    #[test]
    fn values_and_gradients_are_pytorchs() {
        for case in fixtures(include_str!("../tests/softmax/fixtures.json"), "softmax") {
            let [_, cols] = case.shape("x");
            let y = softmax(&case.values("x"), cols, |x| x);
            case.assert_matches("y", &y);
            case.assert_matches("dx", &gradient(&y, &case.values("dy"), cols));
        }
    }

    #[test]
    fn the_gradient_is_the_slope() {
        let (x, dy) = ([0.3, -1.2, 2.0, 0.7, 0.7, -4.0], [1.0, -0.5, 0.25, 2.0, -1.5, 0.1]);
        let forward = |x: &[f64]| softmax(x, 3, |x| x);
        assert_gradient(forward, &x, &dy, &gradient(&forward(&x), &dy, 3));
    }

    #[test]
    fn one_threads_sum_passes_up_to_the_longest_chain() {
        for cols in [1 << 17, 1 << 19, 1 << 21, LONGEST_CHAIN] {
            let random = lesson::Random::new(0, "x");
            let x: Vec<f32> = (0..cols).map(|i| 2.0 * random.uniform(i) as f32 - 1.0).collect();
            let sum: f32 = x.iter().map(|x| (x - 1.0).exp()).sum();
            let y: Vec<f32> = x.iter().map(|x| (x - 1.0).exp() / sum).collect();
            let expected = if drifts(cols, cols) { drifting(&x, cols, cols) } else { forward(&x, cols, true, false) };
            expected.check("y", &[cols], &y).unwrap();
        }
    }

    #[test]
    fn a_sum_that_lacks_one_of_4096_terms_is_refused() {
        let passes = |sum: f32| forward(&[0.0_f32; 4096], 4096, true, false).check("y", &[4096], &[1.0 / sum; 4096]);
        assert!(passes(4096.0).is_ok() && passes(4095.0).is_err());
    }
}
