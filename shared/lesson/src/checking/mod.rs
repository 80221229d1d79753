//! What a result should be, and whether it is.

pub(crate) mod compare;
pub(crate) mod expected;
pub mod reference;
pub(crate) mod sum;
