//! What a product should be when its operands are cut short first.

use lesson::{Expected, Run, Sum, parallel, reference};

/// The share of an operand that TF32 may lose. It has 10 bits of fraction, and the rest may simply be dropped.
pub const TF32: f64 = 1.0 / 1024.0;
/// FP16 has as many, and we round to it.
pub const FP16: f64 = TF32 / 2.0;

/// `finish(column, sum)` of the exact product. Each operand may be off by the share `loss`; `finish` must not stretch
/// an error.
pub fn product(
    run: &Run,
    a: &[f32],
    b: &[f32],
    size @ [_, n, k]: [usize; 3],
    loss: f64,
    finish: impl Fn(usize, f64) -> f64 + Sync,
) -> Expected<f32> {
    let wide = |values: &[f32], f: fn(f64) -> f64| parallel::map(values.len(), |i| f(values[i].into()));
    let sums = reference::product(&wide(a, |x| x), &wide(b, |x| x), size);
    // Below its smallest normal number, FP16 loses as much as it does there.
    let magnitude = |x: f64| x.abs().max(half::f16::MIN_POSITIVE.into());
    let magnitudes = reference::product(&wide(a, magnitude), &wide(b, magnitude), size);
    // Every format holds small integers whole, and `f32` their sums.
    let is_exact = run.data() == Sum::INTEGERS;
    let share = if is_exact { 0.0 } else { (1.0 + loss).powi(2) - 1.0 + k as f64 * f64::from(f32::EPSILON) };
    let values = parallel::map(sums.len(), |at| finish(at % n, sums[at]));
    Expected::within(values, parallel::map(sums.len(), |at| share * magnitudes[at]))
}
