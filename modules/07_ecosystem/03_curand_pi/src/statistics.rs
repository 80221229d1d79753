//! Checks that samples have the distribution that they should. A recount cannot: it would agree with a bad generator.

use std::f64::consts::{FRAC_PI_4, PI};

use lesson::{Error, Result};

/// Whether `hits` of `n` is believable for an event of this probability. By Bernstein's inequality, a good generator
/// fails less than once in 10⁹, however few the samples.
fn is_believable(hits: u64, n: usize, probability: f64) -> bool {
    let (variance, log_odds) = (n as f64 * probability * (1.0 - probability), 2e9_f64.ln());
    (hits as f64 - n as f64 * probability).abs() <= (2.0 * variance * log_odds).sqrt() + 2.0 / 3.0 * log_odds
}

/// The estimate with its 95% confidence interval, or a failure if π is much too far outside that.
pub fn estimate_pi(hits: u64, n: usize) -> Result<String> {
    let estimate = 4.0 * hits as f64 / n as f64;
    let margin = 1.96 * (PI * (4.0 - PI) / n as f64).sqrt();
    let text = format!("π ≈ {estimate:.5} ± {margin:.5} (95% confidence)");
    if is_believable(hits, n, FRAC_PI_4) {
        Ok(text)
    } else {
        Err(Error::failure(format!("the points are not uniform: {text}")))
    }
}

/// Compares the share of samples below each of several points with the standard normal distribution's. Returns the
/// largest difference.
pub fn check_normal(samples: &[f32]) -> Result<f64> {
    const BELOW: [(f32, f64); 5] =
        [(0.0, 0.5), (0.5, 0.691_462_46), (1.0, 0.841_344_75), (2.0, 0.977_249_87), (3.0, 0.998_650_10)];
    if !samples.iter().all(|x| x.is_finite()) {
        return Err(Error::failure("a sample is not finite"));
    }
    let mut both_sides = BELOW.into_iter().flat_map(|(point, share)| [(point, share), (-point, 1.0 - share)]);
    both_sides.try_fold(0.0, |worst: f64, (point, share)| {
        let below = samples.iter().filter(|&&x| x < point).count();
        let found = below as f64 / samples.len() as f64;
        match is_believable(below as u64, samples.len(), share) {
            true => Ok(worst.max((found - share).abs())),
            false => Err(Error::failure(format!("{found:.5} of the samples are below {point}, not about {share:.5}"))),
        }
    })
}

#[test]
fn wrong_distributions_are_refused() {
    assert!(estimate_pi(785_400, 1_000_000).is_ok() && estimate_pi(780_000, 1_000_000).is_err());
    let uniform: Vec<f32> = (-5000..5000).map(|i| i as f32 / 5000.0 * 3_f32.sqrt()).collect();
    assert!(check_normal(&uniform).is_err());
}
