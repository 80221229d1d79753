//! The CPU references, in `f64`. Each gives a value, and a bound on what `f32` arithmetic may make of it. The check
//! itself allows for rounding that to the output's type.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use cuda_kernels::Activation;
use lesson::Float;
use lesson::reference::philox;

/// The error of one `f32` operation, as a share of its result.
pub const ROUNDOFF: f64 = <f32 as Float>::ROUNDOFF;
/// An exponential below 2⁻¹²⁶ becomes zero, and no function multiplies it by as much as 800 there.
const FLUSHED: f64 = 1e-35;
const ROOT_OF_2_OVER_PI: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

/// The relative error of a formula built on e^t: 16 roundings for the special-function unit and what follows it, and 8
/// in t, each of which the exponential multiplies by |t|. Past 90 it has overflowed or vanished.
fn through_exp(t: f64) -> f64 {
    ROUNDOFF * (16.0 + 8.0 * t.abs().min(90.0))
}

fn sigmoid(t: f64) -> f64 {
    1.0 / (1.0 + (-t).exp())
}

fn sigmoid_slope(t: f64) -> f64 {
    0.5 / (1.0 + t.cosh())
}

/// Φ(x). Its error is absolute, as that of (1 + erf) / 2 is: 1.3 roundings for the polynomial, and fewer than 15 for
/// evaluating it. Far out, the tail is all that can be lost.
fn normal_distribution(x: f64) -> (f64, f64) {
    let value = 0.5 * libm::erfc(-x * FRAC_1_SQRT_2);
    (value, if x < -8.0 { value } else { 16.0 * ROUNDOFF })
}

/// The t of GELU's tanh form x · sigmoid(t), and its derivative.
fn gelu_gate(x: f64) -> (f64, f64) {
    let cubic = 0.044715 * x * x;
    (2.0 * ROOT_OF_2_OVER_PI * x * (1.0 + cubic), 2.0 * ROOT_OF_2_OVER_PI * (1.0 + 3.0 * cubic))
}

/// f(x), for a result of type `T`.
pub fn forward<T: Float>(activation: Activation, x: f64) -> (f64, f64) {
    let within = |share: f64, value: f64| (value, share * value.abs() + FLUSHED);
    // For a 16-bit result, two functions are cut short.
    let cut = |share: f64| if size_of::<T>() == 2 { share } else { 0.0 };
    match activation {
        Activation::Relu if x <= 0.0 => (0.0, 0.0),
        Activation::LeakyRelu { slope } if x <= 0.0 => within(ROUNDOFF, f64::from(slope) * x),
        Activation::Sigmoid => within(through_exp(x), sigmoid(x)),
        // tanhf is within 2 units in the last place, and the unit's own tanh within about 2⁻¹¹.
        Activation::Tanh => within(4.0 * ROUNDOFF + cut(5e-4), x.tanh()),
        Activation::Gelu => {
            let (distribution, error) = normal_distribution(x);
            (x * distribution, x.abs() * (error + ROUNDOFF * distribution) + FLUSHED)
        }
        Activation::GeluTanh => within(through_exp(gelu_gate(x).0), x * sigmoid(gelu_gate(x).0)),
        Activation::Swish => within(through_exp(x), x * sigmoid(x)),
        // Three terms of the logarithm's series leave out less than 2⁻¹².
        Activation::Softplus { beta, threshold } if f64::from(beta) * x <= threshold.into() => {
            let z = f64::from(beta) * x;
            within(through_exp(z) + cut(2.5e-4), z.exp().ln_1p() / f64::from(beta))
        }
        _ => (x, 0.0),
    }
}

/// dy · f′(x).
pub fn backward(activation: Activation, x: f64, dy: f64) -> (f64, f64) {
    // A slope of two terms, which may cancel.
    let of_terms = |t: f64, first: f64, second: f64| (first + second, through_exp(t) * (first + second.abs()));
    let (slope, error) = match activation {
        Activation::Relu if x <= 0.0 => return (0.0, 0.0),
        Activation::LeakyRelu { slope } if x <= 0.0 || x.is_nan() => (slope.into(), ROUNDOFF * f64::from(slope.abs())),
        Activation::Sigmoid => of_terms(x, sigmoid_slope(x), 0.0),
        Activation::Tanh => of_terms(2.0 * x, x.cosh().powi(-2), 0.0),
        Activation::Gelu => {
            let (distribution, error) = normal_distribution(x);
            let (slope, more) = of_terms(x * x / 2.0, distribution, x * ROOT_OF_2_OVER_PI / 2.0 * (-x * x / 2.0).exp());
            (slope, error + more)
        }
        Activation::GeluTanh => {
            let (t, dt) = gelu_gate(x);
            of_terms(t, sigmoid(t), x * dt * sigmoid_slope(t))
        }
        Activation::Swish => of_terms(x, sigmoid(x), x * sigmoid_slope(x)),
        Activation::Softplus { beta, threshold } if f64::from(beta) * x <= threshold.into() || x.is_nan() => {
            of_terms(f64::from(beta) * x, sigmoid(f64::from(beta) * x), 0.0)
        }
        _ => return (dy, 0.0),
    };
    (dy * slope, dy.abs() * (error + FLUSHED))
}

/// What dropout multiplies element `index` by.
pub fn dropout_factor(probability: f32, seed: u64, index: usize) -> f64 {
    let (call, probability) = (index as u64 / 8, f64::from(probability));
    let words = philox::<7>([call as u32, (call >> 32) as u32, 0, 0], [seed as u32, (seed >> 32) as u32]);
    let bits = (words[index % 8 / 2] >> (index % 2 * 16)) as u16;
    let is_dropped = probability == 1.0 || bits < (probability * 65536.0).round() as u16;
    if is_dropped { 0.0 } else { 1.0 / (1.0 - probability) }
}

/// The channel of element `index`, in an array of this shape.
pub fn channel_of(index: usize, [_, channels, plane]: [usize; 3]) -> usize {
    index / plane % channels
}

/// For each channel, the sum of `term` over its elements.
pub fn channel_sums([batch, channels, plane]: [usize; 3], term: impl Fn(usize) -> f64 + Sync) -> Vec<f64> {
    // Some neighbouring channels at a time, so that a cache line is fetched once.
    let (mut sums, together) = (vec![0.0; channels], 64_usize.div_ceil(plane));
    lesson::parallel::for_chunks(&mut sums, together, |number, sums| {
        for image in 0..batch {
            for (sum, channel) in sums.iter_mut().zip(image * channels + number * together..) {
                *sum += (channel * plane..(channel + 1) * plane).map(&term).sum::<f64>();
            }
        }
    });
    sums
}

#[cfg(test)]
mod tests {
    use reference_checks::{assert_gradient, fixtures};

    use super::*;
    use crate::functions::FUNCTIONS;

    const FIXTURES: &str = include_str!("../tests/fixtures.json");
    /// Settings that `f32` holds exactly.
    const OTHER_SETTINGS: [(&str, Activation); 2] = [
        ("steep_leaky_relu", Activation::LeakyRelu { slope: 0.25 }),
        ("sharp_softplus", Activation::Softplus { beta: 2.0, threshold: 3.0 }),
    ];

    fn values(activation: Activation, x: &[f64]) -> Vec<f64> {
        x.iter().map(|&x| forward::<f32>(activation, x).0).collect()
    }

    fn gradients(activation: Activation, x: &[f64], dy: &[f64]) -> Vec<f64> {
        x.iter().zip(dy).map(|(&x, &dy)| backward(activation, x, dy).0).collect()
    }

    #[test]
    fn values_and_gradients_are_pytorchs() {
        for (name, activation) in FUNCTIONS.into_iter().chain(OTHER_SETTINGS) {
            for case in fixtures(FIXTURES, name) {
                case.assert_matches("y", &values(activation, &case.values("x")));
                case.assert_matches("dx", &gradients(activation, &case.values("x"), &case.values("dy")));
            }
        }
    }

    #[test]
    fn gradients_agree_with_finite_differences() {
        let (x, dy) = ([-6.0, -1.3, -0.75, -0.01, 0.02, 0.9, 2.5, 7.0], [0.5, -1.0, 2.0, 1.0, -0.3, 0.7, 1.1, -0.9]);
        for (_, activation) in FUNCTIONS.into_iter().chain(OTHER_SETTINGS) {
            assert_gradient(|x| values(activation, x), &x, &dy, &gradients(activation, &x, &dy));
        }
    }

    #[test]
    fn the_bias_and_its_gradient_are_pytorchs_and_agree() {
        for case in fixtures(FIXTURES, "bias") {
            let (shape, x, dy) = (case.shape("x"), case.values("x"), case.values("dy"));
            let add = |bias: &[f64]| (0..x.len()).map(|i| x[i] + bias[channel_of(i, shape)]).collect::<Vec<_>>();
            let dbias = channel_sums(shape, |i| dy[i]);
            case.assert_matches("y", &add(&case.values("bias")));
            case.assert_matches("dbias", &dbias);
            assert_gradient(add, &case.values("bias"), &dy, &dbias);
        }
    }

    /// The vector is published with Random123 by D. E. Shaw Research.
    #[test]
    fn seven_rounds_of_philox_give_the_published_answer() {
        assert_eq!(philox::<7>([!0; 4], [!0; 2]), [0x5207ddc2, 0x45165e59, 0x4d8ee751, 0x8c52f662]);
    }

    #[test]
    fn dropout_keeps_the_mean_and_its_masks_are_independent() {
        let n = 100_000;
        let mean = |term: &dyn Fn(usize) -> f64| (0..n).map(term).sum::<f64>() / n as f64;
        // Each of these means has a standard deviation of less than 0.004.
        assert!((mean(&|i| dropout_factor(0.25, 1, i)) - 1.0).abs() < 0.015);
        assert!((mean(&|i| dropout_factor(0.25, 1, i) * dropout_factor(0.25, 2, i)) - 1.0).abs() < 0.015);
        assert!((mean(&|i| dropout_factor(0.25, 1, i) * dropout_factor(0.25, 1, i + 1)) - 1.0).abs() < 0.015);
        assert_eq!([0.0, 1.0].map(|probability| mean(&|i| dropout_factor(probability, 1, i))), [1.0, 0.0]);
    }
}
