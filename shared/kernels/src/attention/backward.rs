//! The backward pass.

use cuda_kernels_runtime::grid;
use cudarc::driver::DeviceRepr;
use cudarc::driver::result::memset_d8_async;

use super::job::{Job, Options, Role};
use super::variant::{Cores, HOPPER_SHARED_BYTES, MMA_BACKWARD_ROWS, plain_rows};
use crate::handle::Operand;
use crate::{Float, Gpu, Result, Scalar, View, ViewMut};

/// `RowTerms::ROWS` in `backward.cuh`.
const TERM_ROWS: usize = 64;

/// The gradients of [`attention`](crate::attention)'s `q`, `k` and `v`, given that of its `out`, and what it wrote. Give
/// it the same options.
///
/// It takes 8 bytes of scratch memory for each query. With 16-bit floats on Hopper it takes an `f32` for each element
/// of `dq` too, which atomics add to: the last bits of `dq` may then differ from run to run, unless it is
/// [`repeatable`](AttentionBackward::repeatable).
pub fn attention_backward<'a, T: Float>(
    d_out: impl Into<View<'a, T>>,
    q: impl Into<View<'a, T>>,
    k: impl Into<View<'a, T>>,
    v: impl Into<View<'a, T>>,
    out: impl Into<View<'a, T>>,
    log_sum_exp: impl Into<View<'a, f32>>,
) -> AttentionBackward<'a, T> {
    AttentionBackward {
        d_out: d_out.into(),
        qkv: [q.into(), k.into(), v.into()],
        out: out.into(),
        log_sum_exp: log_sum_exp.into(),
        options: Options::default(),
    }
}

/// See [`attention_backward`].
#[must_use = "nothing happens until `run`"]
pub struct AttentionBackward<'a, T> {
    d_out: View<'a, T>,
    qkv: [View<'a, T>; 3],
    out: View<'a, T>,
    log_sum_exp: View<'a, f32>,
    options: Options<'a>,
}

impl<'a, T: Float> AttentionBackward<'a, T> {
    training_options!();

    /// Gives the same bits in every run on Hopper too, by the slower kernels that other GPUs use.
    pub fn repeatable(self) -> Self {
        self.at_most(Cores::Mma)
    }

    /// Queues it. Each gradient has the shape of its array, so `dk` and `dv` are summed over each group of heads.
    pub fn run(
        self,
        gpu: &'a Gpu,
        dq: impl Into<ViewMut<'a, T>>,
        dk: impl Into<ViewMut<'a, T>>,
        dv: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        let mut job = Job::new(gpu, self.qkv, self.options)?;
        let call = &mut job.call;
        let saved =
            [call.read("out", self.out)?, call.read("d_out", self.d_out)?, call.read("log_sum_exp", self.log_sum_exp)?];
        let gradients = [call.write("dq", dq.into())?, call.write("dk", dk.into())?, call.write("dv", dv.into())?];
        queue(job, saved, gradients)
    }
}

/// `Arrays` in `backward.cuh`.
#[repr(C)]
struct Arrays([u64; 9]);

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Arrays {}

fn queue(mut job: Job, [out, d_out, log_sum_exp]: [Operand; 3], [dq, dk, dv]: [Operand; 3]) -> Result<()> {
    [out, d_out, dq].iter().try_for_each(|array| array.must_be(job.qkv[0].shape()))?;
    [dk, dv].iter().try_for_each(|array| array.must_be(job.qkv[1].shape()))?;
    log_sum_exp.must_be(job.one_for_each_query())?;
    if dq.is_empty() && dk.is_empty() {
        return Ok(());
    }
    let [q, k, v] = job.inputs()?;
    let (out, d_out) = (job.input(Role::Out, out)?, job.input(Role::DOut, d_out)?);
    let [dq, dk, dv] = [job.output(Role::Dq, dq)?, job.output(Role::Dk, dk)?, job.output(Role::Dv, dv)?];
    let arrays = Arrays([q, k, v, out, d_out, job.call.dense(log_sum_exp)?, dq, dk, dv].map(|array| array.address));

    let (gpu, variant, tiles) = (job.call.gpu(), job.variant, job.query_tiles(TERM_ROWS));
    let kernel = gpu.load(&variant.backward(job.cores))?;
    let column_bytes = tiles * TERM_ROWS * size_of::<f32>();
    let terms = job.call.scratch(2 * column_bytes)?;
    if tiles > 0 {
        // SAFETY: these are the kernel's arguments, and the arrays have the problem's sizes and strides.
        unsafe { launch!(gpu, kernel.function("prepare")?, grid::blocks(tiles, 256)?, job.problem, arrays, terms) }?;
    }

    if job.cores == Cores::Wgmma {
        let (maps, share_bytes) = (Job::maps([q, k, v, d_out, dk, dv], 4)?, variant.head_size * column_bytes);
        let shares = job.call.scratch(share_bytes)?;
        let for_keys = grid::blocks_with_shared(&kernel, job.key_tiles(128), 384, HOPPER_SHARED_BYTES)?;
        let for_shares = grid::blocks(tiles, 4 * variant.head_size as u32)?;
        // SAFETY: as for `prepare`, and `shares` has a float for each element of dq's tiles.
        unsafe {
            memset_d8_async(shares, 0, share_bytes, gpu.stream().cu_stream())?;
            launch!(gpu, kernel, for_keys, maps, job.problem, terms, shares)?;
            launch!(gpu, kernel.function("round_shares")?, for_shares, job.problem, arrays, shares)?;
        }
    } else {
        let (rows, shared_bytes) = match job.cores {
            Cores::Plain => (plain_rows(gpu), variant.plain_bytes(2 * (plain_rows(gpu) + 32))),
            _ => (64, variant.tile_bytes(MMA_BACKWARD_ROWS)),
        };
        let query_gradients = kernel.function("query_gradients")?;
        for (function, blocks) in [(&*kernel, job.key_tiles(rows)), (&query_gradients, job.query_tiles(rows))] {
            if blocks > 0 {
                let config = grid::blocks_with_shared(function, blocks, 128, shared_bytes)?;
                // SAFETY: as for `prepare`.
                unsafe { launch!(gpu, *function, config, job.problem, arrays, terms) }?;
            }
        }
    }
    job.finish()
}
