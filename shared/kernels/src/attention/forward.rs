//! The forward pass.

use cuda_kernels_runtime::grid;

use super::job::{Job, Options, Role};
use super::variant::{Cores, HOPPER_SHARED_BYTES, plain_rows};
use crate::handle::Operand;
use crate::{Float, Gpu, Result, Scalar, View, ViewMut};

/// `out = softmax(q · kᵀ · scale + mask) · v` for each head, as PyTorch's `scaled_dot_product_attention`.
///
/// Arrays are batch × heads × tokens × head size, and the head size is 128 at most. `k` and `v` may have other tokens
/// than `q`, and fewer heads: with `g` times fewer, head `h` uses their head `h / g` (grouped-query attention). A query
/// that sees no key gets zeros. No memory grows with queries × keys.
///
/// An array is used where it lies if its head size is 64 or 128, and each row has no gaps and starts at a multiple of
/// 16 bytes. So the parts of a packed QKV cost no copy.
///
/// The inputs must be finite, hidden keys and values too; the scores within ±10⁷; and 256 times the sum of the values
/// within `f32`.
pub fn attention<'a, T: Float>(
    q: impl Into<View<'a, T>>,
    k: impl Into<View<'a, T>>,
    v: impl Into<View<'a, T>>,
) -> Attention<'a, T> {
    Attention { qkv: [q.into(), k.into(), v.into()], options: Options::default(), log_sum_exp: None }
}

/// See [`attention`].
#[must_use = "nothing happens until `run`"]
pub struct Attention<'a, T> {
    qkv: [View<'a, T>; 3],
    options: Options<'a>,
    log_sum_exp: Option<ViewMut<'a, f32>>,
}

impl<'a, T: Float> Attention<'a, T> {
    training_options!();

    /// Saves the logarithm of each softmax's denominator, batch × heads × queries, for
    /// [`attention_backward`](crate::attention_backward).
    pub fn log_sum_exp(self, log_sum_exp: impl Into<ViewMut<'a, f32>>) -> Self {
        Self { log_sum_exp: Some(log_sum_exp.into()), ..self }
    }

    /// Queues it. `out` has the shape of `q`.
    pub fn run(self, gpu: &'a Gpu, out: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut job = self.job(gpu)?;
        let out = job.call.write("out", out.into())?;
        let log_sum_exp = job.call.write_some("log_sum_exp", self.log_sum_exp)?;
        queue(job, out, log_sum_exp)
    }

    /// Its checked inputs, for the lesson's own kernels.
    #[doc(hidden)]
    pub fn job(&self, gpu: &'a Gpu) -> Result<Job<'a>> {
        Job::new(gpu, self.qkv, self.options)
    }
}

fn queue(mut job: Job, out: Operand, log_sum_exp: Option<Operand>) -> Result<()> {
    out.must_be(job.qkv[0].shape())?;
    log_sum_exp.map(|array| array.must_be(job.one_for_each_query())).transpose()?;
    let rows = job.query_tiles(1);
    if rows == 0 {
        return Ok(());
    }
    let ([q, k, v], out) = (job.inputs()?, job.output(Role::Out, out)?);
    let log_sum_exp = match log_sum_exp {
        Some(array) => job.call.dense_output(array)?.address,
        None => job.call.scratch(rows * size_of::<f32>())?,
    };

    let (gpu, variant) = (job.call.gpu(), job.variant);
    let kernel = gpu.load(&variant.forward(job.cores))?;
    let (blocks, threads, shared_bytes) = match job.cores {
        Cores::Plain => (job.query_tiles(plain_rows(gpu)), 128, variant.plain_bytes(plain_rows(gpu) + 2 * 32)),
        Cores::Mma => (job.query_tiles(64), 128, variant.tile_bytes(3 * 64)),
        Cores::Wgmma => (job.query_tiles(128).min(gpu.multiprocessors()), 384, HOPPER_SHARED_BYTES),
    };
    let config = grid::blocks_with_shared(&kernel, blocks, threads, shared_bytes)?;
    // SAFETY: these are the kernel's arguments, and the arrays have the problem's sizes and strides.
    unsafe {
        if job.cores == Cores::Wgmma {
            launch!(gpu, kernel, config, Job::maps([q, k, v, out], 3)?, job.problem, log_sum_exp)?;
        } else {
            launch!(gpu, kernel, config, job.problem, q.address, k.address, v.address, out.address, log_sum_exp)?;
        }
    }
    job.finish()
}
