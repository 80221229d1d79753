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
    f16 "fp16" f16::from_f64;
    bf16 "bf16" bf16::from_f64;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roundoff_is_half_the_gap_above_one() {
        let gaps = [f32::EPSILON.into(), f16::EPSILON.to_f64(), bf16::EPSILON.to_f64()];
        assert_eq!([f32::ROUNDOFF, f16::ROUNDOFF, bf16::ROUNDOFF], gaps.map(|gap| gap / 2.0));
    }
}
