//! Activations, bias, dropout and gradient accumulation, as safe functions on cudarc's slices of `f32`, `f16` or
//! `bf16`.
//!
//! They are thin calls into `cuda_kernels`, which new code should use: it takes strided views, and can be captured.
//!
//! A [`Chain`] names the steps that follow a layer, and runs them in one kernel, forward or backward.
//!
//! ```no_run
//! use activations::{Activation, Chain};
//!
//! let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
//! let x = stream.clone_htod(&[1.0_f32, -2.0, 3.0, 4.0])?; // Two rows of two.
//! let bias = stream.clone_htod(&[0.5, 1.0])?;
//! let chain = Chain::new(Activation::Relu).bias(&bias);
//!
//! let mut y = stream.alloc_zeros(4)?;
//! chain.forward(&stream, &x, &mut y)?;
//! assert_eq!(stream.clone_dtoh(&y)?, [1.5, 0.0, 3.5, 5.0]);
//!
//! let (mut gradient, mut dbias) = (stream.clone_htod(&[1.0; 4])?, stream.alloc_zeros(2)?);
//! chain.backward_in_place(&stream, &x, &mut gradient)?;
//! activations::bias_gradient(&stream, &gradient, &mut dbias)?;
//! assert_eq!(stream.clone_dtoh(&dbias)?, [2.0, 1.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every function queues its work on the stream and returns. The arithmetic is in `f32`, and each result is rounded
//! once. Buffers may be empty, or views that start at any element; those that start at a multiple of 16 bytes are
//! several times faster. The first call for a context, a type and a set of steps compiles the kernel, or loads it from
//! the cache on disk.
//!
//! # Errors
//! If a length does not fit, a setting is out of range, or a buffer belongs to another context; the outputs are then
//! untouched. Also if there is no compiler, or the driver refuses an allocation or a launch.

mod chain;
mod sums;

use std::sync::Arc;

use cuda_kernels::Gpu;
use cudarc::driver::CudaStream;

pub use chain::Chain;
pub use cuda_kernels::Activation;
pub use lesson::{Error, Float, Result};
pub use sums::{accumulate, accumulate_in_f32, bias_gradient, channel_bias_gradient};

fn handle(stream: &Arc<CudaStream>) -> Result<Gpu> {
    Ok(Gpu::on_stream(stream)?.fetching_compiler())
}

/// The shape `[batch, channels, plane]` of an array of `len` elements.
fn with_batch(name: &str, len: usize, channels: usize, plane: usize) -> Result<[usize; 3]> {
    let each = channels.saturating_mul(plane);
    if len == 0 {
        return Ok([0, channels, 1]);
    } else if len.is_multiple_of(each) {
        return Ok([len / each, channels, plane]);
    }
    let unit = if plane == 1 { format!("rows of {channels}") } else { format!("{channels} channels of {plane}") };
    Err(Error::input(format!("{name} has {len} elements, which do not divide into the bias's {unit}")))
}
