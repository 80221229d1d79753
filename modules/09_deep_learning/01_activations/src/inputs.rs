//! The arrays that the cases run on.

use half::bf16;
use lesson::{Float, Result, Run, Sum, parallel};

lesson::data_kinds!(pub Data {
    /// Every 16-bit value: zeros, subnormals, huge numbers, infinities and NaN. In `f32` it has the values of `bf16`,
    /// which span the same range.
    EveryValue = "every value",
    /// ±1. Rounding hides a lost term in a long sum of noise, but these sums are exact.
    Integers = Sum::INTEGERS,
});

/// The activations' input. Its noise is spread over [-4, 4], where the functions bend.
pub fn x<T: Float>(run: &Run, shape: impl AsRef<[usize]>) -> Result<Vec<T>> {
    let mut x = run.input::<T>("x", shape)?;
    if run.kind()? == Some(Data::EveryValue) {
        let is_f16 = T::NAME == half::f16::NAME;
        let value = |bits| if is_f16 { half::f16::from_bits(bits).into() } else { bf16::from_bits(bits).into() };
        x.iter_mut().enumerate().for_each(|(i, x)| *x = T::from_f64(value(i as u16)));
    } else if run.file("x").is_none() {
        parallel::for_chunks(&mut x, 1 << 16, |_, x| x.iter_mut().for_each(|x| *x = T::from_f64(4.0 * x.to_f64())));
    }
    Ok(x)
}

/// The probability and the seed of the cases' dropout.
pub fn dropout(run: &Run) -> (f32, u64) {
    (0.1, run.random("dropout").bits(0))
}
