//! Counters on the device.

use cuda_kernels_runtime::grid;

use crate::{Element, Gpu, Result, Scalar, ViewMut};

/// A type that [`increment`] takes: `i32`, `u32`, `i64` or `u64`.
pub trait Counter: Element {}

impl Counter for i32 {}
impl Counter for u32 {}
impl Counter for i64 {}
impl Counter for u64 {}

/// Adds `amount` to every element, and wraps round. With it a graph counts its own steps and positions.
pub fn increment<'a, T: Counter>(amount: impl Into<Scalar<'a, T>>) -> Increment<'a, T> {
    Increment { amount: amount.into() }
}

/// See [`increment`].
#[must_use = "nothing happens until `run`"]
pub struct Increment<'a, T> {
    amount: Scalar<'a, T>,
}

impl<'a, T: Counter> Increment<'a, T> {
    /// Queues it.
    pub fn run(self, gpu: &'a Gpu, counters: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let (amount, counters) = (call.scalar("amount", self.amount)?, call.write("counters", counters.into())?);
        if counters.is_empty() {
            return Ok(());
        }
        let kernel = gpu.load(&program!("increment.cu").define("BYTES", size_of::<T>() as i64))?;
        let (config, counters) = (grid::blocks(counters.len().div_ceil(128), 128)?, call.dense_in_place(counters)?);
        // SAFETY: the arguments match the kernel's, and the counters are dense.
        unsafe { launch!(gpu, kernel, config, counters.address, counters.len(), amount) }?;
        call.finish()
    }
}
