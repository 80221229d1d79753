//! `choice.cuh` on the host. An action that is not allowed has the value −∞.

use crate::luck::uniform;

/// The most of some values, which must not be empty.
#[inline]
pub fn largest(values: &[f32]) -> f32 {
    values.iter().copied().fold(values[0], f32::max)
}

/// The first of the largest.
#[inline]
pub fn best(values: &[f32]) -> usize {
    let most = largest(values);
    values.iter().position(|&value| value == most).unwrap_or(0)
}

/// Replaces values by chances: the first `allowed` share ε, and the best ones share the rest.
#[inline]
pub fn epsilon_greedy(values: &mut [f32], allowed: usize, epsilon: f32) {
    let (most, any) = (largest(values), epsilon / allowed as f32);
    let best = any + (1.0 - epsilon) / values.iter().filter(|&&value| value == most).count() as f32;
    for (action, value) in values.iter_mut().enumerate() {
        let explored = if action < allowed { any } else { 0.0 };
        *value = if *value == most { best } else { explored };
    }
}

/// Replaces values by chances in proportion to e^(value / temperature).
#[inline]
pub fn boltzmann(values: &mut [f32], temperature: f32) {
    let (most, coldness) = (largest(values), temperature.recip());
    for value in &mut *values {
        let x = (*value - most) * coldness;
        let root = if x < -80.0 { 0.0 } else { 1.0 + x / 256.0 + (x / 256.0) * (x / 256.0) / 2.0 };
        *value = (0..8).fold(root, |power, _| power * power);
    }
    let share = values.iter().sum::<f32>().recip();
    values.iter_mut().for_each(|value| *value *= share);
}

/// One action, by these chances.
#[inline]
pub fn draw(chances: &[f32], bits: u32) -> usize {
    let (mut dart, mut chosen) = (uniform(bits), 0);
    for (action, &chance) in chances.iter().enumerate() {
        chosen = if chance > 0.0 && dart >= 0.0 { action } else { chosen };
        dart -= chance;
    }
    chosen
}

#[test]
fn chances_are_the_definitions_and_a_forbidden_action_is_never_drawn() {
    let values = [1.0, -2.0, 1.0, f32::NEG_INFINITY];
    let (mut greedy, mut soft) = (values, values);
    epsilon_greedy(&mut greedy, 3, 0.75);
    assert_eq!(greedy, [0.375, 0.25, 0.375, 0.0]);
    boltzmann(&mut soft, 1.5);
    assert!((soft[1] / soft[0] - (-2.0_f32).exp()).abs() < 1e-5 && soft[3] == 0.0);
    assert_eq!([0, 3 << 29, 5 << 29, u32::MAX].map(|bits| draw(&greedy, bits)), [0, 1, 2, 2]);
    assert_eq!(draw(&[0.0, 0.9, 0.0], u32::MAX), 1);
}
