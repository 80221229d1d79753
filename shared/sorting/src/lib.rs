//! Awkward keys and a CPU reference for the lessons that sort.

use lesson::{Result, Run, parallel};
use rayon::slice::ParallelSliceMut;

lesson::data_kinds!(
    /// The kinds of data that [`integers`] makes, besides noise.
    pub Integers { Sorted = "sorted", Reversed = "reversed", Equal = "equal", Few = "few" }
);
lesson::data_kinds!(
    /// The kind of data in which [`floats`] mixes both zeros, both infinities and NaN.
    pub Floats { Special = "special" }
);

/// The input `keys`: the user's file, noise, or one of the [`Integers`].
pub fn integers(run: &Run, n: usize) -> Result<Vec<u32>> {
    let mut keys = run.input::<u32>("keys", [n])?;
    match run.kind()? {
        Some(Integers::Sorted) => sort(&mut keys),
        Some(Integers::Reversed) => keys.sort_unstable_by(|a, b| b.cmp(a)),
        // The largest key, which a kernel might mistake for its own padding.
        Some(Integers::Equal) => keys.fill(u32::MAX),
        Some(Integers::Few) => keys.iter_mut().for_each(|key| *key &= 0x8001_0001),
        None => {}
    }
    Ok(keys)
}

/// The input `keys`: the user's file, noise, or [`Floats::Special`].
pub fn floats(run: &Run, n: usize) -> Result<Vec<f32>> {
    let mut keys = run.input::<f32>("keys", [n])?;
    if run.kind()? == Some(Floats::Special) {
        let special = [0.0, f32::INFINITY, f32::NAN, f32::MAX, f32::from_bits(1)];
        for (key, value) in keys.iter_mut().step_by(2).zip(special.into_iter().cycle()) {
            *key = value.copysign(*key);
        }
    }
    Ok(keys)
}

/// Sorts on every core.
pub fn sort(keys: &mut [u32]) {
    keys.par_sort_unstable();
}

/// Where each element of a stable sort of `n` elements comes from, if `rank(i)` gives their order. `n` must fit `u32`.
pub fn stable_order(n: usize, rank: impl Fn(usize) -> u32 + Sync) -> Vec<u32> {
    // The index in the lower half breaks ties.
    let mut ranked = parallel::map(n, |i| u64::from(rank(i)) << 32 | i as u64);
    sort_wide(&mut ranked);
    parallel::map(n, |i| ranked[i] as u32)
}

/// Sorts on every core.
pub fn sort_wide(keys: &mut [u64]) {
    keys.par_sort_unstable();
}

/// A number that is in the same order as `f32::total_cmp`.
pub fn float_rank(key: f32) -> u32 {
    let (zero, magnitude) = (1 << 31, key.abs().to_bits());
    if key.is_sign_negative() { zero - 1 - magnitude } else { zero + magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_that_of_the_standard_stable_sort() {
        let rank = |i: usize| (i * 7919 % 1009) as u32;
        let mut expected: Vec<u32> = (0..200_003).collect();
        expected.sort_by_key(|&i| rank(i as usize));
        assert!(stable_order(expected.len(), rank) == expected);
    }

    #[test]
    fn float_ranks_ascend() {
        let floats = [-f32::NAN, f32::NEG_INFINITY, -1.0, -0.0, 0.0, 1e-45, f32::INFINITY, f32::NAN];
        assert!(floats.map(float_rank).is_sorted_by(|a, b| a < b));
    }
}
