//! PTX's data types.

use std::fmt;

use super::softfloat::{self, Format, Rounding};
use crate::syntax::Number;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Predicate,
    Bits(u32),
    Unsigned(u32),
    Signed(u32),
    Float(Format),
    /// Two floats of 8 or 16 bits, side by side.
    Pair(Format),
}

/// As PTX spells it, without the dot.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Predicate => f.write_str("pred"),
            Self::Bits(bits) => write!(f, "b{bits}"),
            Self::Unsigned(bits) => write!(f, "u{bits}"),
            Self::Signed(bits) => write!(f, "s{bits}"),
            Self::Float(Format::E4M3) => f.write_str("e4m3"),
            Self::Float(Format::E5M2) => f.write_str("e5m2"),
            Self::Float(Format::Brain) => f.write_str("bf16"),
            Self::Float(Format::Tensor) => f.write_str("tf32"),
            Self::Float(_) => write!(f, "f{}", self.bits()),
            Self::Pair(format) => write!(f, "{}x2", Self::Float(format)),
        }
    }
}

impl Type {
    pub const B32: Self = Self::Bits(32);
    pub const B64: Self = Self::Bits(64);
    pub const U32: Self = Self::Unsigned(32);
    pub const S32: Self = Self::Signed(32);
    pub const F32: Self = Self::Float(Format::Single);
    pub const F64: Self = Self::Float(Format::Double);

    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "pred" => Self::Predicate,
            "e4m3" => Self::Float(Format::E4M3),
            "e5m2" => Self::Float(Format::E5M2),
            "e4m3x2" => Self::Pair(Format::E4M3),
            "e5m2x2" => Self::Pair(Format::E5M2),
            "f16" => Self::Float(Format::Half),
            "bf16" => Self::Float(Format::Brain),
            "tf32" => Self::Float(Format::Tensor),
            "f32" => Self::F32,
            "f64" => Self::F64,
            "f16x2" => Self::Pair(Format::Half),
            "bf16x2" => Self::Pair(Format::Brain),
            _ => match name.split_at_checked(1)? {
                ("b", bits @ ("8" | "16" | "32" | "64")) => Self::Bits(bits.parse().ok()?),
                ("u", bits @ ("8" | "16" | "32" | "64")) => Self::Unsigned(bits.parse().ok()?),
                ("s", bits @ ("8" | "16" | "32" | "64")) => Self::Signed(bits.parse().ok()?),
                _ => return None,
            },
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Predicate => 1,
            Self::Bits(bits) | Self::Unsigned(bits) | Self::Signed(bits) => bits,
            Self::Float(format) => format.storage_bits(),
            Self::Pair(format) => 2 * format.storage_bits(),
        }
    }

    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    pub fn is_wide(self) -> bool {
        self.bits() == 64
    }

    /// FP8, `.bf16` and `.tf32` exist only in instructions: their values are declared as plain bits.
    pub fn is_declarable(self) -> bool {
        !matches!(self.format(), Some(Format::E4M3 | Format::E5M2 | Format::Brain | Format::Tensor))
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Signed(_))
    }

    /// The format of a float, or of each half of a pair.
    pub fn format(self) -> Option<Format> {
        match self {
            Self::Float(format) | Self::Pair(format) => Some(format),
            _ => None,
        }
    }

    /// The integer type of the same kind with `bits` bits.
    pub fn with_bits(self, bits: u32) -> Self {
        if self.is_signed() { Self::Signed(bits) } else { Self::Unsigned(bits) }
    }

    /// The low bits of `raw` that this type holds, extended to 64 as its sign requires.
    #[inline]
    pub fn extend(self, raw: u64) -> u64 {
        let unused = 64 - self.bits();
        if self.is_signed() { ((raw << unused) as i64 >> unused) as u64 } else { raw << unused >> unused }
    }

    /// The integer that `raw` stands for.
    pub fn value(self, raw: u64) -> i128 {
        if self.is_signed() { (self.extend(raw) as i64).into() } else { self.extend(raw).into() }
    }

    /// The nearest integer that this type holds.
    pub fn saturate(self, value: i128) -> u64 {
        let count = 1i128 << self.bits();
        let least = if self.is_signed() { -count / 2 } else { 0 };
        value.clamp(least, least + count - 1) as u64
    }

    /// The bits of a literal that is used as this type.
    pub fn literal(self, number: Number) -> u64 {
        let rounded = |value, format| softfloat::convert(value, format, Rounding::Nearest);
        match (number, self) {
            (Number::Integer(value), Self::Predicate) => u64::from(value != 0),
            (Number::Integer(value), Self::F32) => (value as f32).to_bits().into(),
            (Number::Integer(value), Self::F64) => (value as f64).to_bits(),
            (Number::Integer(value), _) => value as u64,
            (Number::Single(bits), Self::Float(format)) if self != Self::F32 => {
                rounded(f32::from_bits(bits).into(), format)
            }
            (Number::Single(bits), _) => bits.into(),
            (Number::Double(value), _) if self.is_wide() => value.to_bits(),
            (Number::Double(value), _) => rounded(value, self.format().unwrap_or(Format::Single)),
        }
    }
}
