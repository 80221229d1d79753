//! The rung that keeps every score in memory.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut, PushKernelArg};
use lesson::{Error, Float, Kernel, Result, Rung, grid, rung};

use super::arguments::{Arguments, Side};
use super::specialize;
use crate::Attention;

const THREADS: u32 = 256;

/// The naive rung, with its scores and weights.
pub struct Naive<'a> {
    kernel: Kernel,
    attention: &'a Attention<'a>,
    scores: CudaSlice<f32>,
    weights: CudaSlice<f32>,
}

impl<'a> Naive<'a> {
    pub fn rung<T: Float>(attention: &Attention) -> Rung {
        specialize::<T>(rung!("1_naive.cu"), attention)
    }

    /// # Safety
    /// `kernel` must be [`Self::rung`] for this description and the type given to [`Self::launch`], or a file that is
    /// launched as that is.
    pub unsafe fn new(kernel: Kernel, stream: &Arc<CudaStream>, attention: &'a Attention<'a>) -> Result<Self> {
        attention.check()?;
        let len = attention.all_heads() * attention.queries * attention.keys;
        let [needed, free] = [2 * len * size_of::<f32>(), stream.context().mem_get_info()?.0];
        if needed > free {
            let [needed, free] = [needed, free].map(|bytes| lesson::report::rounded(bytes as f64 / 1e9));
            return Err(Error::unavailable(format!(
                "needs {needed} GB for its scores and weights, and {free} is free"
            )));
        }
        Ok(Self { kernel, attention, scores: stream.alloc_zeros(len)?, weights: stream.alloc_zeros(len)? })
    }

    pub fn launch<T: Float>(&mut self, qkv: [&dyn DevicePtr<T>; 3], out: &mut dyn DevicePtrMut<T>) -> Result<()> {
        let Self { kernel, attention, scores, weights } = self;
        let (stream, rows) = (scores.stream().clone(), attention.all_heads() * attention.queries);
        let mut arguments = Arguments::new(&stream, attention)?;
        let ([q, k, v], out) = (arguments.read_qkv(qkv)?, arguments.write("out", Side::Queries, out)?);
        let threads_for = |columns: usize| grid::blocks((rows * columns).div_ceil(THREADS as usize), THREADS);

        let mut launch = stream.launch_builder(kernel);
        // SAFETY: the buffers have the problem's sizes, and `new` was given the right kernel.
        unsafe {
            launch.arg(&arguments.problem).arg(&q).arg(&k).arg(&mut *scores).launch(threads_for(attention.keys)?)
        }?;
        softmax::forward(&stream, scores, weights, [rows, attention.keys])?;
        let weighted_sums = kernel.function("weighted_sums")?;
        let mut launch = stream.launch_builder(&weighted_sums);
        launch.arg(&arguments.problem).arg(&*scores).arg(&*weights).arg(&v).arg(&out);
        // SAFETY: as above.
        unsafe { launch.launch(threads_for(attention.head_size)?) }?;
        Ok(())
    }
}
