//! Checks a backward pass against its forward pass.

/// A central difference is out by about STEP² from the curvature, and by 1e-16 / STEP from rounding.
const STEP: f64 = 1e-5;
const TOLERANCE: f64 = 1e-6;

/// Asserts that `dx` is the gradient at `x` of Σ `dy` · `forward(x)`, which is what a backward pass computes.
///
/// Each element of `x` is moved by ±10⁻⁵ in turn, so `x` must be further than that from any kink.
#[track_caller]
pub fn assert_gradient(forward: impl Fn(&[f64]) -> Vec<f64>, x: &[f64], dy: &[f64], dx: &[f64]) {
    assert!(!x.is_empty() && x.len() == dx.len(), "x has {} elements, and its gradient {}", x.len(), dx.len());
    let loss_with = |index: usize, step: f64| {
        let mut moved = x.to_vec();
        moved[index] += step;
        let y = forward(&moved);
        assert_eq!(y.len(), dy.len(), "the lengths of y and its gradient");
        y.iter().zip(dy).map(|(y, dy)| y * dy).sum::<f64>()
    };
    for (index, claimed) in dx.iter().enumerate() {
        let slope = (loss_with(index, STEP) - loss_with(index, -STEP)) / (2.0 * STEP);
        let agrees = slope.is_finite() && (claimed - slope).abs() <= TOLERANCE * slope.abs().max(0.01);
        assert!(agrees, "element {index} of the gradient is {claimed}, and finite differences give {slope}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_true_gradient_passes() {
        let forward = |x: &[f64]| vec![x[0] * x[1], x[1].powi(3)];
        let passes =
            |dx: [f64; 2]| std::panic::catch_unwind(|| assert_gradient(forward, &[2.0, 3.0], &[1.0, 0.5], &dx)).is_ok();
        assert_eq!([[3.0, 15.5], [3.0, 15.501], [f64::NAN, 15.5]].map(passes), [true, false, false]);
    }
}
