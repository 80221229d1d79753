//! Draws from a softmax, as a language model picks its next token.

use cuda_kernels_runtime::grid;

use crate::pitch::Rows;
use crate::{Error, Float, Gpu, Result, Scalar, View, ViewMut, argmax};

/// Rows up to this long take one warp, and longer ones a whole block.
const SHORT_ROW: usize = 256;

/// Draws an index along the last dimension, with the probabilities `softmax(logits / temperature)`.
///
/// The draw depends on the seed, the offset and the row's number. NaN is never drawn; a row with nothing else gives 0.
pub fn sample<'a, T: Float>(logits: impl Into<View<'a, T>>, seed: impl Into<Scalar<'a, u64>>) -> Sample<'a, T> {
    let (logits, seed) = (logits.into(), seed.into());
    Sample { logits, seed, offset: Scalar::Host(0), temperature: 1.0, top_k: usize::MAX, top_p: 1.0 }
}

/// See [`sample`].
#[must_use = "nothing happens until `run`"]
pub struct Sample<'a, T> {
    logits: View<'a, T>,
    seed: Scalar<'a, u64>,
    offset: Scalar<'a, u64>,
    temperature: f32,
    top_k: usize,
    top_p: f32,
}

impl<'a, T: Float> Sample<'a, T> {
    /// Below 1 favours the likely further, and 0 is [`argmax`].
    pub fn temperature(self, temperature: f32) -> Self {
        Self { temperature, ..self }
    }

    /// Draws among the k largest only, and any that tie with the last of them.
    pub fn top_k(self, top_k: usize) -> Self {
        Self { top_k, ..self }
    }

    /// Of what `top_k` leaves, keeps the fewest of the largest whose share of the probability reaches p, and any ties.
    pub fn top_p(self, top_p: f32) -> Self {
        Self { top_p, ..self }
    }

    /// Picks an independent draw. Give a count on the device, and each replay of a graph draws anew.
    pub fn offset(self, offset: impl Into<Scalar<'a, u64>>) -> Self {
        Self { offset: offset.into(), ..self }
    }

    /// Queues it. `indices` has an element for each row, and a row from 1 to 2³⁰ elements.
    pub fn run(self, gpu: &'a Gpu, indices: impl Into<ViewMut<'a, i32>>) -> Result<()> {
        let Self { temperature, top_k, top_p, .. } = self;
        if !(0.0..=f32::MAX).contains(&temperature) {
            return Err(Error::argument(format!("the temperature is {temperature}, and must be finite and 0 or more")));
        } else if top_k == 0 || !(0.0..=1.0).contains(&top_p) {
            return Err(Error::argument(format!(
                "top_k is {top_k} and top_p {top_p}; they must be 1 or more, and 0 to 1"
            )));
        } else if temperature == 0.0 {
            return argmax(self.logits).run(gpu, indices);
        }
        let mut call = gpu.call()?;
        let (logits, indices) = (call.read("logits", self.logits)?, call.write("indices", indices.into())?);
        let (seed, offset) = (call.scalar("the seed", self.seed)?, call.scalar("the offset", self.offset)?);
        let shape @ Rows { rows, cols, .. } = Rows::of(logits)?;
        shape.check_one_for_each(indices, &[], &logits.shape()[..logits.shape().len() - 1])?;
        if rows == 0 {
            return Ok(());
        } else if cols == 0 {
            return Err(logits.misfit("rows of at least one element, to draw from"));
        }
        let (int_cols, top_k) = (shape.int_cols()?, top_k.min(cols) as u32);
        let (logits, indices) = (call.dense(logits)?.address, call.dense_output(indices)?.address);
        let threads = if cols <= SHORT_ROW { 32 } else { 1024 };
        let kernel = gpu.load(&program!("sample.cu").of_type::<T>().define("THREADS", threads.into()))?;
        let config = grid::blocks(rows, threads)?;
        // SAFETY: the arguments match the kernel's, and both arrays are dense, with an index for each row.
        unsafe { launch!(gpu, kernel, config, logits, indices, int_cols, temperature, top_k, top_p, seed, offset) }?;
        call.finish()
    }
}
