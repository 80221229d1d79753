//! The floats that a kernel can be compiled for.

use half::{bf16, f16};

use crate::element::{Element, Sealed};

/// `f32`, `f16` or `bf16`. Kernels store these, and compute in `f32`.
pub trait Float: Element {
    /// "fp32", "fp16" or "bf16".
    const NAME: &'static str;
    /// The largest error of rounding to it, as a share of the value.
    const ROUNDOFF: f64;
    /// `FLOAT` in `floats.cuh`.
    #[doc(hidden)]
    const CODE: i64;

    /// The nearest value of this type.
    fn from_f64(value: f64) -> Self;

    /// The same value, exactly.
    fn to_f64(self) -> f64;
}

macro_rules! floats {
    ($($float:ident $name:literal $narrow:expr;)*) => {$(
        impl Float for $float {
            const NAME: &'static str = $name;
            const ROUNDOFF: f64 = 1.0 / (1_u64 << $float::MANTISSA_DIGITS) as f64;
            const CODE: i64 = <$float as Sealed>::TYPE.float_code();

            fn from_f64(value: f64) -> Self {
                $narrow(value)
            }

            fn to_f64(self) -> f64 {
                self.into()
            }
        }
    )*};
}

floats! {
    f32 "fp32" |value| value as f32;
    f16 "fp16" |value| f16::from_f32(round_to_odd(value));
    bf16 "bf16" |value| bf16::from_f32(round_to_odd(value));
}

/// An `f32` that rounds on to 16 bits as `value` would: if it is inexact it is odd, and so is no tie. The `half` crate's
/// own `from_f64` drops the last bits of its argument, which can make a tie of what is none.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() || nearest.to_bits() % 2 == 1 {
        nearest
    } else if f64::from(nearest) < value {
        nearest.next_up()
    } else {
        nearest.next_down()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_just_past_a_tie_rounds_away_from_it() {
        fn check<T: Float>() {
            let (tie, round) = (1.0 + T::ROUNDOFF, |value: f64| T::from_f64(value).to_f64());
            let (above, below) = (1.0 + 2.0 * T::ROUNDOFF, 1.0);
            assert_eq!([tie, tie.next_up(), tie.next_down(), -tie.next_up()].map(round), [below, above, below, -above]);
        }
        check::<f16>();
        check::<bf16>();
    }

    #[test]
    fn roundoff_is_half_the_gap_above_one() {
        let gaps = [f32::EPSILON.into(), f16::EPSILON.to_f64(), bf16::EPSILON.to_f64()];
        assert_eq!([f32::ROUNDOFF, f16::ROUNDOFF, bf16::ROUNDOFF], gaps.map(|gap| gap / 2.0));
    }
}
