//! Counts bytes.

use cuda_kernels_runtime::{Program, SourceFile, grid};

use crate::copy::{fill::clear, in_memory_order};
use crate::{Error, Gpu, Result, View, ViewMut};

/// What the histogram lesson's other rungs share with [`PER_LANE`].
pub const HEADERS: &[SourceFile] = &[source!("bytes.cuh")];
/// That lesson's top rung.
pub const PER_LANE: Program = program!("per_lane.cu").headers(HEADERS);
const THREADS: u32 = 1024;
const BINS: usize = 256;

/// How often each value from 0 to 255 occurs in all of `x`, which may have 2³² − 1 elements.
pub fn histogram<'a>(x: impl Into<View<'a, u8>>) -> Histogram<'a> {
    Histogram { x: x.into(), accumulates: false }
}

/// See [`histogram`].
#[must_use = "nothing happens until `run`"]
pub struct Histogram<'a> {
    x: View<'a, u8>,
    accumulates: bool,
}

impl<'a> Histogram<'a> {
    /// Adds to the counts, which wrap round.
    pub fn accumulate(self) -> Self {
        Self { accumulates: true, ..self }
    }

    /// Queues it. There are 256 `counts`.
    pub fn run(self, gpu: &'a Gpu, counts: impl Into<ViewMut<'a, u32>>) -> Result<()> {
        self.queue(gpu, counts.into())
    }

    fn queue(self, gpu: &'a Gpu, counts: ViewMut<'a, u32>) -> Result<()> {
        let mut call = gpu.call()?;
        let (x, counts) = (call.read("x", self.x)?, call.write("counts", counts)?);
        counts.must_be([BINS])?;
        if u32::try_from(x.len()).is_err() {
            return Err(Error::shape(format!("x has {} elements, and a count holds {}", x.len(), u32::MAX)));
        }
        let kernel = gpu.load(&PER_LANE)?;
        let resident = grid::resident_blocks(gpu.context(), &kernel, THREADS)?;
        let (x, counts) =
            (call.dense(in_memory_order(x)?)?, call.dense_output_at(counts, 1, self.accumulates)?.address);
        if !self.accumulates {
            // SAFETY: the counts are this call's, and dense.
            unsafe { clear(gpu, counts, 4 * BINS) }?;
        }
        // The bytes before the first multiple of 16 are too few for a wide load, so they may start anywhere.
        let head = x.len().min(x.address.wrapping_neg() as usize % 16);
        for (bytes, n) in [(x.address, head), (x.address + head as u64, x.len() - head)] {
            if n > 0 {
                let config = grid::blocks(n.div_ceil(THREADS as usize).min(resident), THREADS)?;
                // SAFETY: the arguments match the kernel's, and the bytes are a part of x.
                unsafe { launch!(gpu, kernel, config, bytes, counts, n) }?;
            }
        }
        call.finish()
    }
}
