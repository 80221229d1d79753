//! Loops that use every core, for CPU references.

use rayon::prelude::*;

/// `[f(0), f(1), ..., f(len - 1)]`.
///
/// ```
/// assert_eq!(lesson::parallel::map(4, |i| i * i), [0, 1, 4, 9]);
/// ```
pub fn map<T: Send>(len: usize, f: impl Fn(usize) -> T + Sync) -> Vec<T> {
    // Through `dyn`, rayon's machinery is compiled once for each `T`, and not for each closure.
    (0..len).into_par_iter().map(&f as &(dyn Fn(usize) -> T + Sync)).collect()
}

/// Calls `f(number, chunk)` on each chunk of `chunk_len` values, such as each row of a matrix. The last may be short.
pub fn for_chunks<T: Send>(values: &mut [T], chunk_len: usize, f: impl Fn(usize, &mut [T]) + Sync) {
    let visit: &Visit<T> = &|(number, chunk)| f(number, chunk);
    values.par_chunks_mut(chunk_len.max(1)).enumerate().for_each(visit);
}

type Visit<'a, T> = dyn Fn((usize, &mut [T])) + Sync + 'a;

#[cfg(test)]
mod tests {
    #[test]
    fn map_keeps_order_at_any_length() {
        for len in [0, 1, 33, 100_003] {
            assert_eq!(super::map(len, |i| i.to_string()), (0..len).map(|i| i.to_string()).collect::<Vec<_>>());
        }
    }
}
