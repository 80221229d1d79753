//! Tests the CPU references themselves: against values that PyTorch computed, and against finite differences.
//!
//! This crate is for tests alone, so it panics where others return errors.

mod differences;
mod fixture;

pub use differences::assert_gradient;
pub use fixture::{Fixture, fixtures};
