//! Activations, bias, dropout and gradient accumulation, as safe functions on cudarc's slices of `f32`, `f16` or
//! `bf16`.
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

mod accumulation;
mod activation;
mod bias;
mod bias_sums;
mod chain;

pub use accumulation::{accumulate, accumulate_in_f32};
pub use activation::Activation;
pub use bias_sums::{bias_gradient, channel_bias_gradient};
pub use chain::Chain;
pub use lesson::{Error, Float, Result};

/// For this crate's lesson.
#[doc(hidden)]
pub mod internals {
    pub use crate::accumulation::Accumulation;
    pub use crate::bias_sums::BiasSums;
    pub use crate::chain::{Direction, HEADERS};
}
