//! What the tensor core lessons need to check a product on the CPU.

use lesson::parallel;

/// The transpose of each matrix of `rows` × `cols` that `values` holds.
pub fn transposed<T: Copy + Send + Sync>(values: &[T], [rows, cols]: [usize; 2]) -> Vec<T> {
    let size = rows * cols;
    parallel::map(values.len(), |i| values[i / size * size + i % rows * cols + i % size / rows])
}

/// The roundoff, for `Expected::sums`, of `terms` products summed inside tensor cores.
///
/// They cut off where other adders round, which doubles the error. It also makes every error point towards zero, so
/// that in a long sum they cancel less than chance would have it, by a factor that grows as the root of its length.
pub fn truncating_roundoff(terms: usize) -> f64 {
    f64::from(f32::EPSILON) * ((terms as f64).sqrt() / 128.0).max(1.0)
}
