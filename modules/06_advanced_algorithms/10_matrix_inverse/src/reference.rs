//! Inverses in `f64`, by another method than the kernels': elimination with row swaps, then back substitution.

use lesson::{Expected, parallel};

const ROUNDOFF: f64 = f32::EPSILON as f64 / 2.0;

pub struct Inverse {
    values: Vec<f64>,
    /// How much inversion can magnify a relative error: ‖A‖ ‖A⁻¹‖, in the norm of the largest row sum.
    pub condition: f64,
}

impl Inverse {
    /// Whether rounding the matrix to `f32` could be all that stands between it and a singular one.
    pub fn is_singular(&self) -> bool {
        self.condition.is_nan() || self.condition * ROUNDOFF >= 1.0
    }

    pub fn why_singular(&self) -> String {
        match self.condition {
            condition if condition.is_nan() => "it holds NaN or an infinity".into(),
            f64::INFINITY => "it is singular".into(),
            condition => format!("it is singular as far as f32 can tell, with a condition number of {condition:.1e}"),
        }
    }
}

pub fn invert(a: &[f32], n: usize) -> Inverse {
    let none = |condition| Inverse { values: vec![f64::NAN; n * n], condition };
    if !a.iter().all(|entry| entry.is_finite()) {
        return none(f64::NAN);
    }
    let a: Vec<f64> = a.iter().copied().map(f64::from).collect();
    // Each row of A, followed by that row of the identity.
    let augmented = |(i, row): (usize, &[f64])| row.iter().copied().chain((0..n).map(|j| f64::from(i == j))).collect();
    let mut rows: Vec<Vec<f64>> = a.chunks(n).enumerate().map(augmented).collect();
    for k in 0..n {
        let largest = (k..n).max_by(|&i, &j| rows[i][k].abs().total_cmp(&rows[j][k].abs())).unwrap_or(k);
        rows.swap(k, largest);
        if rows[k][k] == 0.0 {
            return none(f64::INFINITY);
        }
        let (done, below) = rows.split_at_mut(k + 1);
        clear_column(below, &done[k], k);
    }
    for k in (0..n).rev() {
        let (above, done) = rows.split_at_mut(k);
        clear_column(above, &done[0], k);
    }
    let values: Vec<f64> =
        rows.iter().enumerate().flat_map(|(i, row)| row[n..].iter().map(move |x| x / row[i])).collect();
    let norm = |matrix: &[f64]| matrix.chunks(n).map(|row| row.iter().map(|x| x.abs()).sum()).fold(0.0, f64::max);
    Inverse { condition: norm(&a) * norm(&values), values }
}

fn clear_column(rows: &mut [Vec<f64>], pivot_row: &[f64], k: usize) {
    for row in rows {
        let factor = row[k] / pivot_row[k];
        row[k..].iter_mut().zip(&pivot_row[k..]).for_each(|(entry, pivot)| *entry -= factor * pivot);
    }
}

/// An entry goes through about N + 2 operations of two roundings each, and the condition number magnifies those. The
/// cap keeps the check able to fail.
pub fn expected(inverses: &[Inverse], n: usize) -> Expected<f32> {
    let bounds = parallel::map(inverses.len(), |matrix| {
        let Inverse { values, condition } = &inverses[matrix];
        let largest = values.iter().map(|value| value.abs()).fold(0.0, f64::max);
        (2.0 * (n + 2) as f64 * ROUNDOFF * condition).min(0.01) * largest
    });
    let (size, len) = (n * n, inverses.len() * n * n);
    Expected::within(
        parallel::map(len, |i| inverses[i / size].values[i % size]),
        parallel::map(len, |i| bounds[i / size]),
    )
}
