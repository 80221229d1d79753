//! Arithmetic on elements of any type. The heavy loops work on bytes and an [`ElementType`], so that they are compiled
//! once, here, and not in every lesson.

use std::fmt;

pub use cuda_kernels_runtime::element::{Element, ElementType, as_bytes, as_bytes_mut};
use half::{bf16, f16};

/// An element of any type, exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    fn to_integer(self) -> Option<i128> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Float(value) => (value.fract() == 0.0).then_some(value as i128),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Integer(value) => write!(f, "{value}"),
            // An f32 shows its own shortest digits, and not those of its double.
            Self::Float(value) if f64::from(value as f32) == value => write!(f, "{:?}", value as f32),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// What the harness does with elements whose type it knows only as a value.
pub trait Numeric {
    /// A float's largest rounding error as a share of its value, its least normal value, and its greatest.
    fn float_limits(self) -> Option<[f64; 3]>;

    /// The element that `bytes` starts with.
    fn read(self, bytes: &[u8]) -> Number;

    /// Stores one element, rounding it if this is a float. Returns `None` if it does not fit.
    fn write(self, number: Number, bytes: &mut [u8]) -> Option<()>;

    /// Reads as many elements as `values` holds.
    fn widen(self, bytes: &[u8], values: &mut [f64]);

    /// Fills `bytes` with elements made from `random(0)`, `random(1)`, ...: floats in [-1, 1], any integers.
    fn fill(self, bytes: &mut [u8], random: impl Fn(usize) -> u64);
}

macro_rules! element_types {
    (floats: $($fv:ident $float:ident $narrow:expr),*; integers: $($iv:ident $integer:ident),*) => {
        impl Numeric for ElementType {
            fn float_limits(self) -> Option<[f64; 3]> {
                match self {
                    $(Self::$fv => {
                        Some([f64::from($float::EPSILON) / 2.0, $float::MIN_POSITIVE.into(), $float::MAX.into()])
                    })*
                    _ => None,
                }
            }

            fn read(self, bytes: &[u8]) -> Number {
                match self {
                    $(Self::$fv => Number::Float($float::from_ne_bytes(first(bytes)).into()),)*
                    $(Self::$iv => Number::Integer($integer::from_ne_bytes(first(bytes)).into()),)*
                }
            }

            fn write(self, number: Number, bytes: &mut [u8]) -> Option<()> {
                match self {
                    $(Self::$fv => {
                        let narrow: $float = $narrow(number.to_f64());
                        bytes.copy_from_slice(&narrow.to_ne_bytes());
                        (narrow.is_finite() == number.to_f64().is_finite()).then_some(())
                    })*
                    $(Self::$iv => {
                        bytes.copy_from_slice(&$integer::try_from(number.to_integer()?).ok()?.to_ne_bytes());
                        Some(())
                    })*
                }
            }

            fn widen(self, bytes: &[u8], values: &mut [f64]) {
                match self {
                    $(Self::$fv => widen(bytes, values, |raw| $float::from_ne_bytes(raw).into()),)*
                    $(Self::$iv => widen(bytes, values, |raw| $integer::from_ne_bytes(raw) as f64),)*
                }
            }

            fn fill(self, bytes: &mut [u8], random: impl Fn(usize) -> u64) {
                let signed_unit = |index| random(index) as i64 as f64 / -(i64::MIN as f64);
                match self {
                    $(Self::$fv => fill(bytes, |index| $narrow(signed_unit(index)).to_ne_bytes()),)*
                    $(Self::$iv => fill(bytes, |index| (random(index) as $integer).to_ne_bytes()),)*
                }
            }
        }
    };
}

element_types! {
    floats: F16 f16 f16::from_f64, BF16 bf16 bf16::from_f64, F32 f32 |x| x as f32, F64 f64 f64::from;
    integers: I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64
}

fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("a whole element")
}

fn widen<const N: usize>(bytes: &[u8], values: &mut [f64], read: impl Fn([u8; N]) -> f64) {
    values.iter_mut().zip(bytes.as_chunks().0).for_each(|(value, raw)| *value = read(*raw));
}

fn fill<const N: usize>(bytes: &mut [u8], make: impl Fn(usize) -> [u8; N]) {
    bytes.as_chunks_mut().0.iter_mut().enumerate().for_each(|(index, raw)| *raw = make(index));
}

/// The elements in `bytes`, which must be aligned for them.
pub fn from_bytes<T: Element>(bytes: &[u8]) -> &[T] {
    // SAFETY: any bits are a value of an `Element`.
    let (unaligned, values, _) = unsafe { bytes.align_to() };
    assert!(unaligned.is_empty());
    values
}

/// See [`from_bytes`].
pub fn from_bytes_mut<T: Element>(bytes: &mut [u8]) -> &mut [T] {
    // SAFETY: any bits are a value of an `Element`, and it has no padding.
    let (unaligned, values, _) = unsafe { bytes.align_to_mut() };
    assert!(unaligned.is_empty());
    values
}

/// The coordinates of an element of a row-major array.
pub fn coordinates(mut index: usize, shape: &[usize]) -> Vec<usize> {
    let mut place = vec![0; shape.len()];
    for (coordinate, extent) in place.iter_mut().zip(shape).rev() {
        (index, *coordinate) = (index / extent, index % extent);
    }
    place
}
