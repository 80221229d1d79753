//! A case's arrays: their elements, and where they come from.

pub(crate) mod element;
pub(crate) mod npy;
pub(crate) mod output;
pub mod parallel;
pub(crate) mod random;
