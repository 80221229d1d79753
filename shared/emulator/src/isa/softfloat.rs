//! Correctly rounded arithmetic for every float format and rounding mode.
//!
//! Operands come as `f64`, which holds every narrower format exactly. A result is worked out in integers and rounded
//! once, to the bits of the format asked for.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Format {
    /// FP8. This one has no infinity, and only one NaN of each sign.
    E4M3,
    E5M2,
    Half,
    Brain,
    /// TF32: an `f32` whose low 13 bits are unused.
    Tensor,
    Single,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    /// Ties go to the even neighbour.
    Nearest,
    /// Ties go away from zero.
    NearestAway,
    Zero,
    Down,
    Up,
}

impl Format {
    pub fn storage_bits(self) -> u32 {
        match self {
            Self::E4M3 | Self::E5M2 => 8,
            Self::Half | Self::Brain => 16,
            Self::Tensor | Self::Single => 32,
            Self::Double => 64,
        }
    }

    fn fraction_bits(self) -> i32 {
        match self {
            Self::E4M3 => 3,
            Self::E5M2 => 2,
            Self::Half | Self::Tensor => 10,
            Self::Brain => 7,
            Self::Single => 23,
            Self::Double => 52,
        }
    }

    fn unused_bits(self) -> u32 {
        if self == Self::Tensor { 13 } else { 0 }
    }

    /// The exponent of the smallest normal number.
    pub fn min_exponent(self) -> i32 {
        match self {
            Self::E4M3 => -6,
            Self::E5M2 | Self::Half => -14,
            Self::Double => -1022,
            _ => -126,
        }
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.storage_bits() - 1)
    }

    /// The bits after those of the largest number.
    fn infinity(self) -> u64 {
        if self == Self::E4M3 {
            return self.nan();
        }
        ((3 - 2 * self.min_exponent()) as u64) << self.fraction_bits() << self.unused_bits()
    }

    /// The NaN that a GPU's arithmetic produces.
    pub fn nan(self) -> u64 {
        if self == Self::Double {
            0xfff8 << 48
        } else {
            (self.sign_bit() - 1) >> self.unused_bits() << self.unused_bits()
        }
    }

    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Double => f64::from_bits(bits),
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Tensor => f32::from_bits(bits as u32 & !0x1fff).into(),
            Self::Brain => f32::from_bits((bits as u32) << 16).into(),
            Self::E5M2 => Self::Half.decode(bits << 8),
            Self::E4M3 if bits & 0x7f == 0x7f => f64::NAN,
            Self::E4M3 => Self::Half.decode((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 256.0,
            Self::Half => {
                let magnitude = match bits & 0x7fff {
                    0x7c00 => f64::INFINITY,
                    0x7c01.. => f64::NAN,
                    subnormal @ ..0x400 => subnormal as f64 / f64::from(1 << 24),
                    normal => f64::from_bits((normal + ((1023 - 15) << 10)) << 42),
                };
                if bits & 0x8000 == 0 { magnitude } else { -magnitude }
            }
        }
    }

    /// Turns a subnormal into a zero of the same sign.
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 { bits & self.sign_bit() } else { bits }
    }
}

/// The number `magnitude` × 2^`exponent`. Where it is not exact, the magnitude's lowest bit is set, far below the
/// place of rounding.
#[derive(Clone, Copy)]
pub(crate) struct Exact {
    pub negative: bool,
    pub magnitude: u128,
    pub exponent: i32,
}

impl Exact {
    /// A finite `value`.
    fn of(value: f64) -> Self {
        let (field, fraction) = ((value.to_bits() >> 52 & 0x7ff) as i32, value.to_bits() & ((1 << 52) - 1));
        let magnitude = fraction | u64::from(field != 0) << 52;
        Self { negative: value.is_sign_negative(), magnitude: magnitude.into(), exponent: field.max(1) - 1075 }
    }

    pub fn integer(value: i128) -> Self {
        Self { negative: value < 0, magnitude: value.unsigned_abs(), exponent: 0 }
    }

    /// The same nonzero number, with its leading bit at `position`.
    fn with_top_bit(self, position: u32) -> Self {
        let shift = position - self.magnitude.ilog2();
        Self { magnitude: self.magnitude << shift, exponent: self.exponent - shift as i32, ..self }
    }

    fn times(self, other: Self) -> Self {
        Self {
            negative: self.negative != other.negative,
            magnitude: self.magnitude * other.magnitude,
            exponent: self.exponent + other.exponent,
        }
    }

    fn plus(self, other: Self, rounding: Rounding) -> Self {
        let cancelled = Self { negative: rounding == Rounding::Down, magnitude: 0, exponent: 0 };
        match (self.magnitude, other.magnitude) {
            (0, 0) if self.negative != other.negative => return cancelled,
            (_, 0) => return self,
            (0, _) => return other,
            _ => {}
        }
        let (a, b) = (self.with_top_bit(125), other.with_top_bit(125));
        let (large, small) = if (a.exponent, a.magnitude) >= (b.exponent, b.magnitude) { (a, b) } else { (b, a) };
        let shift = (large.exponent - small.exponent).min(127);
        let aligned = small.magnitude >> shift | u128::from(small.magnitude & ((1 << shift) - 1) != 0);
        let magnitude = if a.negative == b.negative { large.magnitude + aligned } else { large.magnitude - aligned };
        if magnitude == 0 { cancelled } else { Self { magnitude, ..large } }
    }

    pub fn round(self, format: Format, rounding: Rounding) -> u64 {
        let sign = if self.negative { format.sign_bit() } else { 0 };
        if self.magnitude == 0 {
            return sign;
        }
        let Self { magnitude, exponent, .. } = self.with_top_bit(126);
        let leading = (exponent + 126).max(format.min_exponent());
        let dropped = leading - format.fraction_bits() - exponent;
        let (kept, rest, half) = match dropped {
            128.. => (0, 1, 2),
            _ => ((magnitude >> dropped) as u64, magnitude & ((1 << dropped) - 1), 1 << (dropped - 1)),
        };
        let outwards = rounding == if self.negative { Rounding::Down } else { Rounding::Up };
        let increment = match rounding {
            Rounding::Nearest => rest > half || (rest == half && kept & 1 == 1),
            Rounding::NearestAway => rest >= half,
            _ => outwards && rest != 0,
        };
        // `kept` includes the leading one, which adds 1 to the exponent field; so does a carry out of the fraction.
        let field = (leading - format.min_exponent()).min(2 - 2 * format.min_exponent()) as u64;
        let bits = ((field << format.fraction_bits()) + kept + u64::from(increment)) << format.unused_bits();
        let overflows = outwards || matches!(rounding, Rounding::Nearest | Rounding::NearestAway);
        sign | bits.min(format.infinity() - (u64::from(!overflows) << format.unused_bits()))
    }
}

pub(crate) fn convert(value: f64, format: Format, rounding: Rounding) -> u64 {
    if value.is_finite() && (format, rounding) == (Format::Single, Rounding::Nearest) {
        (value as f32).to_bits().into()
    } else if value.is_finite() {
        Exact::of(value).round(format, rounding)
    } else if value.is_nan() {
        if format == Format::Double { value.to_bits() | 1 << 51 } else { format.nan() }
    } else {
        format.infinity() | if value < 0.0 { format.sign_bit() } else { 0 }
    }
}

pub(crate) fn fused_multiply_add([a, b, c]: [f64; 3], format: Format, rounding: Rounding) -> u64 {
    if a.is_finite() && b.is_finite() && c.is_finite() {
        Exact::of(a).times(Exact::of(b)).plus(Exact::of(c), rounding).round(format, rounding)
    } else {
        convert(a.mul_add(b, c), format, rounding)
    }
}

pub(crate) fn add(a: f64, b: f64, format: Format, rounding: Rounding) -> u64 {
    fused_multiply_add([a, 1.0, b], format, rounding)
}

pub(crate) fn multiply(a: f64, b: f64, format: Format, rounding: Rounding) -> u64 {
    if a.is_finite() && b.is_finite() {
        Exact::of(a).times(Exact::of(b)).round(format, rounding)
    } else {
        convert(a * b, format, rounding)
    }
}

pub(crate) fn divide(a: f64, b: f64, format: Format, rounding: Rounding) -> u64 {
    if !a.is_finite() || !b.is_finite() || a == 0.0 || b == 0.0 {
        return convert(a / b, format, rounding);
    }
    let (a, b) = (Exact::of(a).with_top_bit(126), Exact::of(b).with_top_bit(52));
    let magnitude = (a.magnitude / b.magnitude) | u128::from(a.magnitude % b.magnitude != 0);
    Exact { negative: a.negative != b.negative, magnitude, exponent: a.exponent - b.exponent }.round(format, rounding)
}

pub(crate) fn square_root(value: f64, format: Format, rounding: Rounding) -> u64 {
    if !value.is_finite() || value <= 0.0 {
        return convert(value.sqrt(), format, rounding);
    }
    let mut square = Exact::of(value).with_top_bit(124);
    if square.exponent % 2 != 0 {
        square = square.with_top_bit(125);
    }
    let root = square.magnitude.isqrt();
    let magnitude = root | u128::from(root * root != square.magnitude);
    Exact { negative: false, magnitude, exponent: square.exponent / 2 }.round(format, rounding)
}
