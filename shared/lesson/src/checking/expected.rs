//! What an output should hold, and how far from that it may be.

use std::marker::PhantomData;
use std::ops::Range;

use crate::compare::{Reference, Tolerance};
use crate::element::{self, Element, ElementType};
use crate::{Error, Result, parallel};

/// What an output of `T`s should hold, and how far from that each element may be.
///
/// Whatever the tolerance, NaN is right only where the reference is NaN, and an infinity only where the reference is
/// that infinity or too large for `T`. A float is also allowed the error of rounding the reference to `T`.
pub struct Expected<T> {
    pub(crate) reference: Reference,
    element: PhantomData<T>,
}

impl<T: Element> Expected<T> {
    /// These very bits, except that any NaN stands for any other. For data that is moved or counted.
    pub fn exact(values: Vec<T>) -> Self {
        Self::new(Reference::Exact(Box::new(values)))
    }

    /// Each element within `relative` × its magnitude + `absolute`. For a formula of a few operations.
    pub fn close(values: Vec<f64>, relative: f64, absolute: f64) -> Self {
        Self::new(Reference::Near(values, Tolerance::Uniform { relative, absolute }))
    }

    /// Each element within a bound of its own.
    pub fn within(values: Vec<f64>, bounds: Vec<f64>) -> Self {
        Self::new(Reference::Near(values, Tolerance::Each(bounds)))
    }

    /// As [`within`](Self::within), from a function of an element's index that gives its value and its bound. It runs
    /// on every core.
    pub fn each(len: usize, value_and_bound: impl Fn(usize) -> (f64, f64) + Sync) -> Self {
        const CHUNK: usize = 1 << 16;
        let (mut values, mut bounds) = (vec![0.0; len], vec![0.0; len]);
        let mut chunks: Vec<_> = values.chunks_mut(CHUNK).zip(bounds.chunks_mut(CHUNK)).collect();
        parallel::for_chunks(&mut chunks, 1, |number, chunk| {
            let (values, bounds) = &mut chunk[0];
            for (index, (value, bound)) in (number * CHUNK..).zip(values.iter_mut().zip(bounds.iter_mut())) {
                (*value, *bound) = value_and_bound(index);
            }
        });
        Self::within(values, bounds)
    }

    /// Each element is a sum, added in any order in `f32` (in `f64` if `T` is). `magnitudes` holds the sums of the
    /// terms' absolute values, and `terms` is the longest chain of additions.
    ///
    /// The tolerance is the arithmetic's worst case. On the run's own noise, where rounding errors cancel, it is
    /// much tighter: docs/command-line.md has the formulas.
    pub fn sums(values: Vec<f64>, magnitudes: Vec<f64>, terms: usize) -> Self {
        let roundoff = if T::TYPE == ElementType::F64 { f64::EPSILON } else { f32::EPSILON.into() } / 2.0;
        Self::new(Reference::Near(values, Tolerance::Sums { magnitudes, terms: terms as f64, roundoff, noise: false }))
    }

    /// For [`sums`](Self::sums) in other arithmetic: the error of one of its operations, as a share of the value.
    /// TF32 has 2⁻¹¹. It changes no other kind of tolerance.
    pub fn with_roundoff(mut self, unit_roundoff: f64) -> Self {
        self.reference.set_roundoff(unit_roundoff);
        self
    }

    /// Whatever `judge` accepts, for a job with many right answers. It returns the error to report, or an
    /// [`Error::failure`](crate::Error::failure) that says what is wrong.
    pub fn judged_by(judge: impl Fn(&[T]) -> Result<f64> + Sync + 'static) -> Self {
        Self::new(Reference::Judged(Box::new(move |bytes| judge(element::from_bytes(bytes)))))
    }

    /// Compares an array that the lesson holds itself, and returns its error. `name` and `shape` are for the message.
    pub fn check(&self, name: &str, shape: &[usize], actual: &[T]) -> Result<f64> {
        self.reference.check(name, shape, T::TYPE, element::as_bytes(actual), None)
    }

    fn new(reference: Reference) -> Self {
        Self { reference, element: PhantomData }
    }
}

impl Expected<f32> {
    /// Each named part is judged as a whole, such as the gradient of one of a network's tensors: the length of its error
    /// may be `tolerance` times its own. Where a part's terms cancel their errors remain, so its elements count as no
    /// smaller than a tenth of what is usual in the whole array.
    pub fn by_parts(values: Vec<f64>, parts: Vec<(String, Range<usize>)>, tolerance: f64) -> Self {
        let squares = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>();
        let least_square = (0.01 * squares(&values) / values.len() as f64).max(f64::MIN_POSITIVE);
        Self::judged_by(move |actual| {
            parts.iter().try_fold(0.0, |worst: f64, (name, range)| {
                let (exact, actual) = (&values[range.clone()], &actual[range.clone()]);
                let misses = exact.iter().zip(actual).map(|(exact, &actual)| (f64::from(actual) - exact).powi(2));
                let error = (misses.sum::<f64>() / squares(exact).max(least_square * exact.len() as f64)).sqrt();
                if error <= tolerance {
                    return Ok(worst.max(error));
                }
                Err(Error::failure(format!(
                    "{name} is out by {error:.1e} of its length, and may be by {tolerance:.1e}"
                )))
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;

    fn accepts(expected: f64, actual: f32) -> bool {
        Expected::close(vec![expected], 1e-3, 0.0).check("y", &[1], &[actual]).is_ok()
    }

    #[test]
    fn nan_and_infinity_match_only_themselves() {
        let values = [1.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX];
        for (i, expected) in values.into_iter().enumerate().take(4) {
            assert_eq!(values.map(|actual| accepts(expected.into(), actual)), [0, 1, 2, 3, 4].map(|j| i == j));
        }
        assert_eq!(values.map(|actual| accepts(1e39, actual)), [false, false, true, false, false]);
        assert!(Expected::within(vec![1.0], vec![f64::INFINITY]).check("y", &[1], &[2.0_f32]).is_err());
    }

    #[test]
    fn rounding_to_the_output_type_is_allowed_and_no_more() {
        let check = |bits| Expected::close(vec![0.1], 0.0, 0.0).check("y", &[1], &[f16::from_bits(bits)]).is_ok();
        let nearest = f16::from_f64(0.1).to_bits();
        assert_eq!([nearest - 1, nearest, nearest + 2].map(check), [false, true, false]);
    }

    #[test]
    fn exact_means_bits() {
        let expected = Expected::exact(vec![0.0, f32::NAN]);
        assert_eq!(expected.check("y", &[2], &[0.0, -f32::NAN]), Ok(0.0));
        assert!(expected.check("y", &[2], &[-0.0, f32::NAN]).is_err());
        assert!(Expected::exact(vec![u64::MAX]).check("y", &[1], &[u64::MAX - 1]).is_err());
        assert!(expected.check("y", &[1], &[0.0]).is_err());
    }

    #[test]
    fn a_failure_counts_all_and_places_the_first() {
        let mut actual = vec![7; 300 * 1000];
        actual[250 * 1000 + 3..].fill(9);
        let message = Expected::exact(vec![7; actual.len()]).check("y", &[300, 1000], &actual).unwrap_err().to_string();
        assert!(message.starts_with("49997 of the 300000 elements of y are wrong\n  y[250, 3] is 9, expected 7\n"));
    }
}
