//! The launches of the two rungs that the library has no use for, and how its own are started.

use cuda_kernels::internals::attention::{HOPPER_SHARED_BYTES, Job, Role, Variant};
use cuda_kernels::{Array, Gpu, ViewMut, softmax};
use cudarc::driver::PushKernelArg;
use lesson::{Error, Float, Kernel, Result, Run, Rung, grid, rung};

const THREADS: u32 = 256;

/// Starts the row of a rung that lives in the library. `false` means that it is not to run.
pub fn library_rung(run: &mut Run, gpu: &Gpu, rung: Rung) -> Result<bool> {
    // SAFETY: the kernel is the library's own, or the user's file with the same parameters.
    Ok(run.rung(rung)?.map(|kernel| unsafe { gpu.substitute(kernel.loaded()) }).is_some())
}

/// The naive rung's scores and weights.
pub struct Naive {
    scores: Array<f32>,
    weights: Array<f32>,
}

impl Naive {
    pub fn rung(variant: Variant) -> Rung {
        Rung::of(variant.specialize(rung!("1_naive.cu").program()))
    }

    /// For this many queries, in all heads, and keys.
    pub fn new(gpu: &Gpu, shape @ [rows, keys]: [usize; 2]) -> Result<Self> {
        let [needed, free] = [2 * rows * keys * size_of::<f32>(), gpu.context().mem_get_info()?.0];
        if needed > free {
            let [needed, free] = [needed, free].map(|bytes| lesson::report::rounded(bytes as f64 / 1e9));
            return Err(Error::unavailable(format!(
                "needs {needed} GB for its scores and weights, and {free} is free"
            )));
        }
        Ok(Self { scores: gpu.zeros(shape)?, weights: gpu.zeros(shape)? })
    }

    /// # Safety
    /// `kernel` must be [`Self::rung`] for the job, or a file that is launched as that is. `out` must lie as Q does,
    /// and `new` must have been given the job's sizes.
    pub unsafe fn launch<'a, T: Float>(
        &mut self,
        kernel: &Kernel,
        mut job: Job<'a>,
        out: ViewMut<'a, T>,
    ) -> Result<()> {
        let ([q, k, v], out) = (job.inputs()?.map(|array| array.address), job.call.write("out", out)?);
        let (gpu, [scores, weights]) = (job.call.gpu(), [&self.scores, &self.weights].map(Array::address));
        let thread_each = |count: usize| grid::blocks(count.div_ceil(THREADS as usize), THREADS);

        let mut launch = gpu.stream().launch_builder(kernel);
        // SAFETY: the caller's promise.
        unsafe { launch.arg(&job.problem).arg(&q).arg(&k).arg(&scores).launch(thread_each(self.scores.len())?) }?;
        softmax(&self.scores).run(gpu, &mut self.weights)?;
        let weighted_sums = kernel.function("weighted_sums")?;
        let mut launch = gpu.stream().launch_builder(&weighted_sums);
        launch.arg(&job.problem).arg(&scores).arg(&weights).arg(&v).arg(&out.address);
        // SAFETY: as above.
        unsafe { launch.launch(thread_each(out.len())?) }?;
        Ok(job.finish()?)
    }
}

pub fn wgmma(variant: Variant) -> Rung {
    Rung::of(variant.specialize(rung!("4_wgmma.cu").entry("wgmma_tma").only_on(9, 0).program()))
}

/// # Safety
/// `kernel` must be [`wgmma`] for the job, or a file that is launched as that is. `out` must have the shape of Q, and
/// `log_sum_exp` must be dense, with a number for each query.
pub unsafe fn launch_wgmma<'a, T: Float>(
    kernel: &Kernel,
    mut job: Job<'a>,
    out: ViewMut<'a, T>,
    log_sum_exp: ViewMut<'a, f32>,
) -> Result<()> {
    let (out, log_sum_exp) = (job.call.write("out", out)?, job.call.write("log_sum_exp", log_sum_exp)?.address);
    let ([q, k, v], out) = (job.inputs()?, job.output(Role::Out, out)?);
    let maps = Job::maps([q, k, v, out], 3)?;
    let config = grid::blocks_with_shared(kernel, job.query_tiles(128), 256, HOPPER_SHARED_BYTES)?;
    let mut launch = job.call.gpu().stream().launch_builder(kernel);
    // SAFETY: the caller's promise.
    unsafe { launch.arg(&maps).arg(&job.problem).arg(&log_sum_exp).launch(config) }?;
    Ok(job.finish()?)
}
