//! The product in `f64`, and how far from it a scheme may be.
//!
//! A fast scheme mixes blocks from all over A and B into each element of C. So its error is in proportion to the largest
//! values anywhere, and not, as in the classical product, to the element's own terms.

use lesson::{Error, Expected, Result, Run, Sum, parallel, reference};

use crate::table::Table;

/// On noise, rounding errors mostly cancel: a sum of any length stays within this many roundoffs of its terms' bound.
const ROUNDINGS_ON_NOISE: usize = 8;

pub struct Truth {
    values: Vec<f64>,
    /// The largest element of A times the largest of B.
    largest_term: f64,
    size: [usize; 3],
    is_noise: bool,
    is_integers: bool,
}

impl Truth {
    pub fn new(run: &Run, a: &[f32], b: &[f32], size: [usize; 3]) -> Result<Self> {
        // Without their signs, floats sort as their bits do, with infinity and NaN last.
        let largest = |values: &[f32]| {
            let rows = parallel::map(values.len().div_ceil(1 << 16), |i| {
                values[i << 16..].iter().take(1 << 16).fold(0, |largest, value| value.abs().to_bits().max(largest))
            });
            f64::from(f32::from_bits(rows.into_iter().max().unwrap_or(0)))
        };
        let largest_term = largest(a) * largest(b);
        if !largest_term.is_finite() {
            return Err(Error::input(
                "a and b must be finite: a fast scheme would spread an infinity or a NaN to other blocks",
            ));
        }
        let [a, b] = [a, b].map(|values| parallel::map(values.len(), |i| f64::from(values[i])));
        let (is_noise, is_integers) = (run.file("a").or(run.file("b")).is_none(), run.data() == Sum::INTEGERS);
        Ok(Self { values: reference::product(&a, &b, size), largest_term, size, is_noise, is_integers })
    }

    pub fn expected(&self, table: &Table) -> Expected<f32> {
        let [_, _, depth] = table.block_size(self.size);
        // A product that underflows is rounded as if it were the least normal number.
        let magnitude = table.growth() * depth as f64 * self.largest_term.max(f32::MIN_POSITIVE.into());
        let roundings = match self {
            // No step of the scheme rounds an integer that `f32` holds.
            Self { is_integers: true, .. } if magnitude <= f64::from(1 << f32::MANTISSA_DIGITS) => 0,
            Self { is_noise: true, .. } => ROUNDINGS_ON_NOISE,
            _ => depth + table.additions(),
        };
        let values = parallel::map(self.values.len(), |i| self.values[i]);
        Expected::close(values, 0.0, roundings as f64 * f64::from(f32::EPSILON) / 2.0 * magnitude)
    }
}
