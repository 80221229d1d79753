//! Decoding from a cache, and filling one.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut, PushKernelArg};
use lesson::{Error, Float, Kernel, Result, Rung, grid, rung};

use super::arguments::{Arguments, Side};
use super::specialize;
use crate::Attention;

const THREADS: u32 = 128;
/// With fewer keys in a part, or more parts, merging costs more than splitting saves.
const LEAST_KEYS: usize = 64;
const MOST_SPLITS: usize = 64;

/// A decoding rung.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decode {
    BlockPerHead,
    SplitKeys,
}

/// A decoding rung with its temporary memory.
pub struct DecodePlan<'a> {
    kernel: Kernel,
    attention: &'a Attention<'a>,
    splits: usize,
    /// A `Part` of `9_decode.cu` for each block.
    parts: CudaSlice<f32>,
}

impl Decode {
    pub fn rung<T: Float>(self, attention: &Attention) -> Rung {
        let name = if self == Self::SplitKeys { "split_keys" } else { "block_per_head" };
        specialize::<T>(rung!("9_decode.cu").named(name), attention)
    }

    /// # Safety
    /// `kernel` must be [`Self::rung`] for this description and the type given to [`DecodePlan::launch`], or a file
    /// that is launched as that is.
    pub unsafe fn plan<'a>(
        self,
        kernel: Kernel,
        stream: &Arc<CudaStream>,
        attention: &'a Attention<'a>,
    ) -> Result<DecodePlan<'a>> {
        attention.check()?;
        if attention.queries != 1 {
            return Err(Error::input(format!("decoding takes one query for each head, and not {}", attention.queries)));
        }
        // As many blocks as run at once: a few more would leave most of the GPU waiting for those.
        let to_fill = grid::resident_blocks(stream.context(), &kernel, THREADS)? / attention.all_heads();
        let splits =
            if self == Self::SplitKeys { to_fill.min(attention.keys / LEAST_KEYS).clamp(1, MOST_SPLITS) } else { 1 };
        // SAFETY: each launch writes all of it before it reads any.
        let parts = unsafe { stream.alloc(attention.all_heads() * splits * (attention.head_size + 2)) }?;
        Ok(DecodePlan { kernel, attention, splits, parts })
    }
}

impl DecodePlan<'_> {
    pub fn launch<T: Float>(&mut self, qkv: [&dyn DevicePtr<T>; 3], out: &mut dyn DevicePtrMut<T>) -> Result<()> {
        let Self { kernel, attention, splits, parts } = self;
        let (stream, heads) = (parts.stream().clone(), attention.all_heads());
        let mut arguments = Arguments::new(&stream, attention)?;
        let ([q, k, v], out) = (arguments.read_qkv(qkv)?, arguments.write("out", Side::Queries, out)?);

        let (for_parts, for_heads) =
            (grid::blocks(heads * *splits, THREADS)?, grid::blocks(heads, attention.head_size as u32)?);
        let (problem, splits, merge) = (&arguments.problem, *splits as i32, kernel.function("merge")?);
        // SAFETY: the buffers have the problem's sizes, and `plan` was given the right kernel.
        unsafe {
            stream
                .launch_builder(kernel)
                .arg(problem)
                .arg(&q)
                .arg(&k)
                .arg(&v)
                .arg(&splits)
                .arg(&mut *parts)
                .launch(for_parts)?;
            stream.launch_builder(&merge).arg(problem).arg(&splits).arg(&*parts).arg(&out).launch(for_heads)?;
        }
        Ok(())
    }
}

pub(crate) fn append<T: Float>(
    stream: &CudaStream,
    attention: &Attention,
    newest: &dyn DevicePtr<T>,
    cache: &mut dyn DevicePtrMut<T>,
) -> Result<()> {
    let mut arguments = Arguments::new(stream, attention)?;
    let Attention { queries, keys, .. } = *attention;
    if queries > keys {
        return Err(Error::input(format!("the cache's length is {keys}, and must count the {queries} new tokens")));
    }
    let config = grid::blocks(newest.num_bytes().div_ceil(16 * THREADS as usize), THREADS)?;
    let (newest, cache) =
        (arguments.read("newest", Side::Queries, newest)?, arguments.write("cache", Side::Keys, cache)?);
    let kernel = specialize::<T>(rung!("append.cu"), attention).load(stream.context())?;
    // SAFETY: the buffers have the problem's sizes, and the new tokens fit within the cache's length.
    unsafe { stream.launch_builder(&kernel).arg(&arguments.problem).arg(&newest).arg(&cache).launch(config) }?;
    Ok(())
}
