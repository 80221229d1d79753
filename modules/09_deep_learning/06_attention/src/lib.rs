//! Multi-head attention, its gradients, and decoding from a cache, as safe functions on cudarc's slices.
//!
//! They call [`cuda_kernels::attention`] and its kin, which take more shapes and layouts, and suit a model better.
//!
//! ```no_run
//! use attention::Attention;
//! use half::bf16;
//!
//! let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
//! let shape = Attention::new([1, 12, 100, 64]).causal(); // batch, heads, tokens, head size
//! let x = stream.clone_htod(&vec![bf16::ONE; 12 * 100 * 64])?;
//! let (mut out, mut log_sum_exp) = (stream.alloc_zeros(x.len())?, stream.alloc_zeros(12 * 100)?);
//! attention::forward(&stream, &shape, [&x, &x, &x], &mut out, &mut log_sum_exp)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The results are those of PyTorch's `scaled_dot_product_attention`. Elements are `f32`, `f16` or `bf16`, and sums are
//! kept in `f32`. Each function queues the fastest kernels that the device can run for the type, and does not wait for
//! them. Their first use compiles them, or loads them from the cache on disk. No memory grows with queries × keys.
//!
//! Q, K and V must be finite, hidden keys too, scores within ±10⁷, and 256 times the sum of the values within `f32`.
//!
//! # Errors
//! If the [`Attention`] is outside its limits, or a buffer has the wrong length, belongs to another context, or (but for
//! the mask and the log-sum-exp) does not start at a multiple of 16 bytes; nothing is then written. Also if there is no
//! compiler, or the driver refuses an allocation or a launch.

mod description;
#[doc(hidden)] // For this lesson's binary.
pub mod views;

use std::sync::Arc;

use cuda_kernels::Gpu;
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
pub use description::Attention;
pub use lesson::{Error, Float, Result};
use views::{Side, Views};

/// `out = softmax(q · kᵀ · scale + mask) · v` for each head. A query that sees no key gets zeros.
///
/// `log_sum_exp`, batch × heads × queries, gets the logarithm of each softmax's denominator, for [`backward`].
pub fn forward<T: Float>(
    stream: &Arc<CudaStream>,
    attention: &Attention,
    [q, k, v]: [&dyn DevicePtr<T>; 3],
    out: &mut dyn DevicePtrMut<T>,
    log_sum_exp: &mut dyn DevicePtrMut<f32>,
) -> Result<()> {
    let (gpu, views) = (handle(stream)?, Views::new(stream, attention)?);
    let (forward, out) = (views.forward([q, k, v])?, views.write("out", Side::Queries, out)?);
    Ok(forward.log_sum_exp(views.log_sum_exp(log_sum_exp)?).run(&gpu, out)?)
}

/// The gradients of q, k and v, given what [`forward`] wrote and the gradient of its `out`.
///
/// It takes 8 bytes of temporary memory for each query. With 16-bit floats on Hopper it takes an `f32` for each element
/// of `dq` too, whose last bits may then differ from run to run.
pub fn backward<T: Float>(
    stream: &Arc<CudaStream>,
    attention: &Attention,
    [q, k, v]: [&dyn DevicePtr<T>; 3],
    (out, log_sum_exp): (&dyn DevicePtr<T>, &dyn DevicePtr<f32>),
    d_out: &dyn DevicePtr<T>,
    [dq, dk, dv]: [&mut dyn DevicePtrMut<T>; 3],
) -> Result<()> {
    let (gpu, views) = (handle(stream)?, Views::new(stream, attention)?);
    let backward = views.backward([q, k, v], (out, log_sum_exp), d_out)?;
    let [dq, dk, dv] = views.gradients([dq, dk, dv])?;
    Ok(backward.run(&gpu, dq, dk, dv)?)
}

/// Attention of one new query for each head over all the keys and values in a [cache](Attention::cached).
///
/// The newest token has no future, so [`causal`](Attention::causal) changes nothing here. What lies in the unused part
/// of the caches is never read.
pub fn decode<T: Float>(
    stream: &Arc<CudaStream>,
    attention: &Attention,
    [q, k_cache, v_cache]: [&dyn DevicePtr<T>; 3],
    out: &mut dyn DevicePtrMut<T>,
) -> Result<()> {
    let (gpu, views) = (handle(stream)?, Views::new(stream, attention)?);
    Ok(views.decode([q, k_cache, v_cache])?.run(&gpu, views.write("out", Side::Queries, out)?)?)
}

/// Writes the new tokens' keys, or their values, into a [cache](Attention::cached) as its last.
///
/// `newest` is shaped as the queries are, and the cache's length counts those tokens already. So the same `attention`
/// then serves [`decode`].
pub fn append_to_cache<T: Float>(
    stream: &Arc<CudaStream>,
    attention: &Attention,
    newest: &dyn DevicePtr<T>,
    cache: &mut dyn DevicePtrMut<T>,
) -> Result<()> {
    let (gpu, views, Attention { queries, keys, .. }) = (handle(stream)?, Views::new(stream, attention)?, *attention);
    let Some(position) = keys.checked_sub(queries) else {
        return Err(Error::input(format!("the cache's length is {keys}, and must count the {queries} new tokens")));
    };
    let (newest, cache) = (views.read("newest", Side::Queries, newest)?, views.write("cache", Side::Keys, cache)?);
    Ok(cuda_kernels::append_to_cache(newest, position as i32).run(&gpu, cache)?)
}

fn handle(stream: &Arc<CudaStream>) -> Result<Gpu> {
    Ok(Gpu::on_stream(stream)?.fetching_compiler())
}
