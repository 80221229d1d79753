//! The right answers, computed in `f64` on the CPU.

use std::ops::Range;

use lesson::{Expected, parallel};

use crate::updates::{ALPHA, Update};

/// A·x, where each row of A is `entry(row, col)` in its `columns`, and zero elsewhere.
pub fn product(
    rows: usize,
    x: &[f32],
    columns: impl Fn(usize) -> Range<usize> + Sync,
    entry: impl Fn(usize, usize) -> f32 + Sync,
) -> Expected<f32> {
    let sums = parallel::map(rows, |row| {
        let terms = columns(row).map(|col| f64::from(entry(row, col)) * f64::from(x[col]));
        terms.fold((0.0, 0.0), |(sum, magnitude), term| (sum + term, magnitude + term.abs()))
    });
    let (values, magnitudes) = sums.into_iter().unzip();
    Expected::sums(values, magnitudes, (0..rows).map(|row| columns(row).len()).max().unwrap_or(0))
}

/// A after the update. What a symmetric update must leave alone has no tolerance.
pub fn update(update: Update, a: &[f32], x: &[f32], y: &[f32]) -> Expected<f32> {
    let n = y.len();
    let outer = |i: usize, j: usize| f64::from(ALPHA) * f64::from(x[i]) * f64::from(y[j]);
    let each_element = |value: fn(f64, Option<[f64; 2]>) -> f64| {
        let mut values = vec![0.0; a.len()];
        parallel::for_chunks(&mut values, n, |row, values| {
            for (col, slot) in values.iter_mut().enumerate() {
                let changes = (update == Update::General || col <= row)
                    .then(|| [outer(row, col), if update == Update::SymmetricRank2 { outer(col, row) } else { 0.0 }]);
                *slot = value(a[row * n + col].into(), changes);
            }
        });
        values
    };
    let values = each_element(|old, changes| changes.map_or(old, |[first, second]| old + first + second));
    let magnitudes =
        each_element(|old, changes| changes.map_or(0.0, |[first, second]| old.abs() + first.abs() + second.abs()));
    // A term is rounded in two products and in at most two sums.
    Expected::sums(values, magnitudes, 4)
}
