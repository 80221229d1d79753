//! Accelerations on the CPU in `f64`, and how far from them a kernel's may be.

use std::sync::Arc;

use lesson::{Error, Expected, Float, Run, parallel};

/// The pulls that the CPU may add up. Past that, it takes a sample of the bodies.
const AFFORDABLE: usize = 1 << 29;

/// One body's.
struct Exact {
    body: usize,
    acceleration: [f64; 3],
    /// The sum of the pulls' lengths.
    magnitude: f64,
}

pub struct Reference {
    exact: Arc<Vec<Exact>>,
    /// What a sum of so many pulls may lose, as a share of their magnitude.
    rounding: f64,
}

impl Reference {
    pub fn new(run: &mut Run, places: &[[f32; 4]], softening: f32) -> Self {
        let (count, random) = (places.len(), run.random("sample"));
        let checked = (AFFORDABLE / count).clamp(2, count.max(2)).min(count);
        if checked < count {
            run.note(format!("{checked} of the {count} bodies are compared with the CPU's"));
        }
        let exact = parallel::map(checked, |number| {
            let (first, end) = (number * count / checked, (number + 1) * count / checked);
            let body = if end == count { count - 1 } else { first + random.bits(number) as usize % (end - first) };
            let (own, mut acceleration, mut magnitude) = (places[body].map(f64::from), [0.0; 3], 0.0);
            for other in places.iter().map(|other| other.map(f64::from)) {
                let offset = [0, 1, 2].map(|axis| other[axis] - own[axis]);
                let squared: f64 = offset.iter().map(|part| part * part).sum();
                let softened = squared + f64::from(softening).powi(2);
                let strength = other[3] / (softened * softened.sqrt());
                acceleration.iter_mut().zip(offset).for_each(|(sum, part)| *sum += strength * part);
                magnitude += strength * squared.sqrt();
            }
            Exact { body, acceleration, magnitude }
        });
        // In our own data the errors mostly cancel. In a user's, with masses of all sizes, they need not.
        let additions = if run.file("bodies").is_some() { count as f64 } else { 4.0 * (count as f64).sqrt() };
        Self { exact: Arc::new(exact), rounding: (32.0 + additions) * f32::ROUNDOFF }
    }

    /// As shares of a body's magnitude, and beyond rounding: the error that any one may have, and their root mean square.
    pub fn expected(&self, [worst, typical]: [f64; 2]) -> Expected<f32> {
        let (exact, rounding) = (self.exact.clone(), self.rounding);
        Expected::judged_by(move |actual: &[f32]| {
            if let Some(at) = actual.iter().position(|value| !value.is_finite()) {
                return Err(Error::failure(format!("the acceleration of body {} is {}", at / 3, actual[at])));
            }
            let mut squares = 0.0;
            for &Exact { body, acceleration, magnitude } in exact.iter() {
                let own = &actual[3 * body..][..3];
                let miss = own
                    .iter()
                    .zip(acceleration)
                    .fold(0.0, |miss: f64, (&own, exact)| miss.hypot(f64::from(own) - exact));
                let error = miss / magnitude.max(f64::from(f32::MIN_POSITIVE) / rounding);
                if error > worst + rounding {
                    return Err(Error::failure(format!(
                        "the acceleration of body {body} is {own:?}, expected {acceleration:?}"
                    )));
                }
                squares += error * error;
            }
            match (squares / exact.len() as f64).sqrt() {
                error if error <= typical + rounding => Ok(error),
                error => {
                    Err(Error::failure(format!("a typical body is out by {error:.1e}, and may be by {typical:.1e}")))
                }
            }
        })
    }
}
