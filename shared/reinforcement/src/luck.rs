//! `luck.cuh` on the host.

/// Four words for one step of one agent.
#[inline]
pub fn luck_of(seed: u64, agent: usize, step: u32, purpose: u32) -> [u32; 4] {
    lesson::reference::philox::<7>([step, agent as u32, purpose, 0], [seed as u32, (seed >> 32) as u32])
}

/// From 0 to n − 1.
#[inline]
pub fn below(bits: u32, n: usize) -> usize {
    ((u64::from(bits) * u64::from(n as u32)) >> 32) as usize
}

/// In [0, 1).
#[inline]
pub fn uniform(bits: u32) -> f32 {
    (bits >> 8) as f32 / 16_777_216.0
}

/// Close to a normal with a deviation of 1.
#[inline]
pub fn normal(bits: u32) -> f32 {
    ((bits >> 8).count_ones() as f32 + (bits & 255) as f32 / 256.0 - 12.498_047) * 0.405_442_42
}

#[test]
fn the_normal_has_a_normals_mean_deviation_and_tails() {
    let draws = Vec::from_iter((0..400_000).map(|step| f64::from(normal(luck_of(1, 2, step, 0)[0]))));
    let mean = |of: fn(f64) -> f64| draws.iter().map(|&x| of(x)).sum::<f64>() / draws.len() as f64;
    assert!(mean(|x| x).abs() < 0.005 && (mean(|x| x * x) - 1.0).abs() < 0.007);
    assert!((mean(|x| f64::from(x.abs() > 1.96)) - 0.05).abs() < 0.003);
}
