//! Decoding from a cache.

use cuda_kernels_runtime::grid;

use super::job::{Job, Options, Role};
use super::position::Position;
use crate::handle::{Operand, launch_early, untyped};
use crate::{Error, Float, Gpu, Result, Scalar, View, ViewMut};

const THREADS: u32 = 128;
/// With fewer keys in a part, or more parts, merging costs more than splitting saves.
const LEAST_KEYS: usize = 64;
const MOST_SPLITS: usize = 64;

/// [`attention`](crate::attention) of one new query for each head, over the keys and values in a cache.
///
/// `q` is batch × heads × 1 × head size. The caches' tokens are all that they have room for, and
/// [`length`](AttentionDecode::length) or [`position`](AttentionDecode::position) says how many are in use. The rest
/// may hold anything. Up to eight heads of a group share one read of the cache.
///
/// A cache that `attention` would copy is copied whole at each call. For a head size such as 80, keep rows of 128 with
/// zeros at the end of the queries and keys, and set the [`scale`](AttentionDecode::scale).
pub fn attention_decode<'a, T: Float>(
    q: impl Into<View<'a, T>>,
    k_cache: impl Into<View<'a, T>>,
    v_cache: impl Into<View<'a, T>>,
) -> AttentionDecode<'a, T> {
    let qkv = [q.into(), k_cache.into(), v_cache.into()];
    AttentionDecode { qkv, options: Options::default(), used: Used::All, most_splits: MOST_SPLITS }
}

/// See [`attention_decode`].
#[must_use = "nothing happens until `run`"]
pub struct AttentionDecode<'a, T> {
    qkv: [View<'a, T>; 3],
    options: Options<'a>,
    used: Used<'a>,
    most_splits: usize,
}

/// How much of the cache is in use.
enum Used<'a> {
    All,
    Length(Scalar<'a, i32>),
    Through(Scalar<'a, i32>),
}

impl<'a, T: Float> AttentionDecode<'a, T> {
    score_options!();

    /// Only the first `length` tokens are in use. On the device it is one number or one for each sequence, and is
    /// clamped to between 0 and the cache's tokens.
    pub fn length(self, length: impl Into<Scalar<'a, i32>>) -> Self {
        Self { used: Used::Length(length.into()), ..self }
    }

    /// The same as a length of `position + 1`. So one counter on the device can serve this,
    /// [`rope_in_place`](crate::rope_in_place) and [`append_to_cache`](crate::append_to_cache).
    pub fn position(self, position: impl Into<Scalar<'a, i32>>) -> Self {
        Self { used: Used::Through(position.into()), ..self }
    }

    /// For the lesson, which shows what splitting the keys is for.
    #[doc(hidden)]
    pub fn split_keys(self, splits: bool) -> Self {
        Self { most_splits: if splits { MOST_SPLITS } else { 1 }, ..self }
    }

    /// Queues it. `out` has the shape of `q`.
    pub fn run(self, gpu: &'a Gpu, out: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut job = Job::new(gpu, self.qkv, self.options)?;
        let out = job.call.write("out", out.into())?;
        self.used.limit(&mut job)?;
        queue(job, out, self.most_splits)
    }
}

impl<'a> Used<'a> {
    fn limit(self, job: &mut Job<'a>) -> Result<()> {
        let (batch, room) = (job.qkv[0].shape()[0], job.problem.keys);
        let (name, number, is_last) = match self {
            Self::All => return Ok(()),
            Self::Length(length) => ("the length", length, false),
            Self::Through(position) => ("the position", position, true),
        };
        match number {
            Scalar::Host(value) if (0..=room - i32::from(is_last)).contains(&value) => {
                job.problem.keys = value + i32::from(is_last);
            }
            Scalar::Host(value) => {
                return Err(Error::argument(format!("{name} is {value}, and the cache has room for {room} tokens")));
            }
            Scalar::Device(_) => {
                let number = Position::new(&mut job.call, name, number, batch)?;
                (job.problem.position, job.variant.has_offset) = (if is_last { number.next() } else { number }, true);
            }
        }
        Ok(())
    }
}

fn queue(mut job: Job, out: Operand, most_splits: usize) -> Result<()> {
    let (queries, heads) = (job.qkv[0].shape()[2], job.query_tiles(1));
    if queries != 1 {
        return Err(Error::shape(format!("decoding takes one query for each head, and not {queries}")));
    }
    out.must_be(job.qkv[0].shape())?;
    if out.is_empty() {
        return Ok(());
    }
    let ([q, k, v], out) = (job.inputs()?, job.output(Role::Out, out)?);

    let (gpu, variant) = (job.call.gpu(), job.variant);
    let (kernel, teams) = (gpu.load(&variant.decode())?, heads / variant.sharing());
    // As many blocks as run at once: a few more would leave most of the GPU waiting for those.
    let to_fill = (grid::resident_blocks(gpu.context(), &kernel, THREADS)? / teams).clamp(1, most_splits);
    let splits = (job.problem.keys as usize / LEAST_KEYS).clamp(1, to_fill);
    // A `Part` for each split of each head, at any length, so that a growing cache never needs more.
    let parts = job.call.scratch(heads * to_fill * (variant.head_size + 2) * size_of::<f32>())?;

    let (for_parts, for_heads) =
        (grid::blocks(teams * splits, THREADS)?, grid::blocks(heads, variant.head_size as u32)?);
    let splits = splits as i32;
    // SAFETY: these are the kernels' arguments, the arrays have the problem's sizes, and the kernel clamps the length.
    unsafe {
        launch!(gpu, kernel, for_parts, job.problem, q.address, k.address, v.address, splits, parts)?;
        let arguments = &mut [untyped(&job.problem), untyped(&splits), untyped(&parts), untyped(&out.address)];
        launch_early(gpu, &kernel.function("merge")?, for_heads, arguments)?;
    }
    job.finish()
}
