//! A stable radix sort of 32-bit keys, with or without values.

pub mod onesweep;

use crate::handle::{Call, Operand};
use crate::{Element, Gpu, Result, View, ViewMut};
use onesweep::Arrays;

/// What can be sorted, or move with a key: `u32`, `i32` or `f32`. Floats are in the order of [`f32::total_cmp`], so −0
/// comes before +0, and a NaN goes to the end that its sign bit names.
pub trait SortKey: Element {}

impl SortKey for u32 {}
impl SortKey for i32 {}
impl SortKey for f32 {}

/// Puts a vector of up to 2³⁰ − 1 keys in ascending order.
pub fn sort<'a, K: SortKey>(keys: impl Into<View<'a, K>>) -> Sort<'a, K> {
    Sort { keys: keys.into() }
}

/// As [`sort`], and each value moves with its key. Equal keys keep their order.
pub fn sort_pairs<'a, K: SortKey, V: SortKey>(
    keys: impl Into<View<'a, K>>,
    values: impl Into<View<'a, V>>,
) -> SortPairs<'a, K, V> {
    SortPairs { keys: keys.into(), values: values.into() }
}

/// See [`sort`].
#[must_use = "nothing happens until `run`"]
pub struct Sort<'a, K> {
    keys: View<'a, K>,
}

impl<'a, K: SortKey> Sort<'a, K> {
    /// Queues it. `sorted` has the shape of the keys.
    pub fn run(self, gpu: &'a Gpu, sorted: impl Into<ViewMut<'a, K>>) -> Result<()> {
        let mut call = gpu.call()?;
        let keys = [call.read("keys", self.keys)?, call.write("sorted", sorted.into())?];
        queue(call, keys, None)
    }
}

/// See [`sort_pairs`].
#[must_use = "nothing happens until `run`"]
pub struct SortPairs<'a, K, V> {
    keys: View<'a, K>,
    values: View<'a, V>,
}

impl<'a, K: SortKey, V: SortKey> SortPairs<'a, K, V> {
    /// Queues it. All four arrays have one shape.
    pub fn run(
        self,
        gpu: &'a Gpu,
        sorted: impl Into<ViewMut<'a, K>>,
        sorted_values: impl Into<ViewMut<'a, V>>,
    ) -> Result<()> {
        let mut call = gpu.call()?;
        let keys = [call.read("keys", self.keys)?, call.write("sorted", sorted.into())?];
        let values = [call.read("values", self.values)?, call.write("sorted_values", sorted_values.into())?];
        queue(call, keys, Some(values))
    }
}

/// Each pair is an input and its output.
fn queue(mut call: Call, keys: [Operand; 2], values: Option<[Operand; 2]>) -> Result<()> {
    let [n] = keys[0].extents("a vector")?;
    onesweep::check_length(n)?;
    values.iter().flatten().chain(&keys).try_for_each(|array| array.must_be([n]))?;
    if n == 0 {
        return Ok(());
    }
    let mut dense =
        |[from, to]: [Operand; 2]| -> Result<_> { Ok([call.dense(from)?.address, call.dense_output(to)?.address]) };
    let (key, keys, values) = (keys[0].element, dense(keys)?, values.map_or(Ok([0; 2]), dense)?);
    let [input, output] = [0, 1].map(|side| Arrays { keys: keys[side], values: values[side] });
    // SAFETY: all are this call's, dense, and of n elements.
    unsafe { onesweep::queue(&mut call, key, input, output, n, 4) }?;
    call.finish()
}
