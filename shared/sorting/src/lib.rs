//! Awkward keys and a CPU reference for the lessons that sort.

use std::thread;

use lesson::{Result, Run, parallel};

/// The kinds of data that [`integers`] makes, besides noise.
pub const PATTERNS: [&str; 4] = ["sorted", "reversed", "equal", "few"];
/// The name of the data in which [`floats`] mixes both zeros, both infinities and NaN.
pub const SPECIAL: &str = "special";

/// The input `keys`: the user's file, noise, or one of the [`PATTERNS`].
pub fn integers(run: &Run, n: usize) -> Result<Vec<u32>> {
    let mut keys = run.input::<u32>("keys", [n])?;
    match run.data() {
        "sorted" => sort(&mut keys),
        "reversed" => keys.sort_unstable_by(|a, b| b.cmp(a)),
        // The largest key, which a kernel might mistake for its own padding.
        "equal" => keys.fill(u32::MAX),
        "few" => keys.iter_mut().for_each(|key| *key &= 0x8001_0001),
        _ => {}
    }
    Ok(keys)
}

/// The input `keys`: the user's file, noise, or [`SPECIAL`].
pub fn floats(run: &Run, n: usize) -> Result<Vec<f32>> {
    let mut keys = run.input::<f32>("keys", [n])?;
    if run.data() == SPECIAL {
        let special = [0.0, f32::INFINITY, f32::NAN, f32::MAX, f32::from_bits(1)];
        for (key, value) in keys.iter_mut().step_by(2).zip(special.into_iter().cycle()) {
            *key = value.copysign(*key);
        }
    }
    Ok(keys)
}

/// Sorts on every core.
pub fn sort(keys: &mut [u32]) {
    sort_by_halves(keys);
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
    sort_by_halves(keys);
}

/// A number that is in the same order as `f32::total_cmp`.
pub fn float_rank(key: f32) -> u32 {
    let (zero, magnitude) = (1 << 31, key.abs().to_bits());
    if key.is_sign_negative() { zero - 1 - magnitude } else { zero + magnitude }
}

fn sort_by_halves<T: Ord + Send>(keys: &mut [T]) {
    let piece = (keys.len() / thread::available_parallelism().map_or(1, usize::from)).max(1 << 16);
    let mut parts = vec![keys];
    while parts[0].len() > piece {
        parallel::for_chunks(&mut parts, 1, |_, part| {
            part[0].select_nth_unstable(part[0].len() / 2);
        });
        parts = parts.into_iter().flat_map(|part| <[_; 2]>::from(part.split_at_mut(part.len() / 2))).collect();
    }
    parallel::for_chunks(&mut parts, 1, |_, part| part[0].sort_unstable());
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
