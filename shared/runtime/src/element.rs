//! The types that arrays hold. Code that takes an [`ElementType`] in place of a type parameter is compiled only once.

use cudarc::driver::DeviceRepr;
use half::{bf16, f16};

/// A number that arrays can be made of: `f16`, `bf16`, `f32`, `f64`, or an integer of 8 to 64 bits.
pub trait Element: Sealed + DeviceRepr + Copy + Default + Send + Sync + 'static {}

/// Implemented only for types that have no padding, and for which any bits are a value.
#[doc(hidden)]
pub trait Sealed {
    const TYPE: ElementType;
}

macro_rules! element_types {
    ($($variant:ident $type:ident),*) => {
        /// An [`Element`] as a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ElementType { $(#[doc = concat!("`", stringify!($type), "`")] $variant,)* }

        $(impl Sealed for $type { const TYPE: ElementType = ElementType::$variant; } impl Element for $type {})*

        impl ElementType {
            /// Its name in Rust.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($type),)* }
            }

            /// Its bytes.
            pub fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$type>(),)* }
            }
        }
    };
}

element_types!(F16 f16, BF16 bf16, F32 f32, F64 f64, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64);

impl ElementType {
    /// `FLOAT` in `floats.cuh`, for the type of a [`Float`](crate::Float).
    pub const fn float_code(self) -> i64 {
        match self {
            Self::F16 => 1,
            Self::BF16 => 2,
            _ => 0,
        }
    }
}

/// The bytes of `values`.
pub fn as_bytes<T: Element>(values: &[T]) -> &[u8] {
    // SAFETY: an `Element` has no padding.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

/// See [`as_bytes`].
pub fn as_bytes_mut<T: Element>(values: &mut [T]) -> &mut [u8] {
    // SAFETY: an `Element` has no padding, and any bits are a value of it.
    unsafe { std::slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size_of_val(values)) }
}
