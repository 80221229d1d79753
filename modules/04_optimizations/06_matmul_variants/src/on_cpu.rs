//! The CPU reference for products that `lesson::reference::matmul` cannot give whole.

use lesson::{parallel, reference};

/// For each product of a batch, its values in `f64`, and a bound on the sums of their terms' magnitudes.
pub fn products(a: &[f32], b: &[f32], [batch, m, n, k]: [usize; 4]) -> (Vec<f64>, Vec<f64>) {
    let [a, b] = [a, b].map(|values| parallel::map(values.len(), |i| f64::from(values[i])));
    let pairs = a.chunks(m * k).zip(b.chunks(k * n));
    let values = pairs.map(|(a, b)| reference::product(a, b, [m, n, k])).collect::<Vec<_>>().concat();

    // The length of a row times that of a column bounds their terms (Cauchy-Schwarz), and needs no second product.
    let length = |from: &[f64], step: usize| from.iter().step_by(step).take(k).map(|x| x * x).sum::<f64>().sqrt();
    let rows = parallel::map(batch * m, |row| length(&a[row * k..], 1));
    let cols = parallel::map(batch * n, |col| length(&b[col / n * k * n + col % n..], n));
    (values, parallel::map(batch * m * n, |i| rows[i / n] * cols[i / (m * n) * n + i % n]))
}
