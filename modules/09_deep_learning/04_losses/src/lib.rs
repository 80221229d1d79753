//! Losses and their gradients, as safe functions on cudarc's slices of `f32`, `f16` or `bf16`. The definitions are
//! PyTorch's. They are thin calls into `cuda_kernels`, which new code should use: it takes strided views.
//!
//! ```no_run
//! use losses::{CrossEntropy, Reduction};
//!
//! let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
//! let mut logits = stream.clone_htod(&[0.0_f32; 4])?; // Two rows of two classes.
//! let labels = stream.clone_htod(&[0, 1])?;
//! let (one, mut loss) = (stream.clone_htod(&[1.0])?, stream.alloc_zeros(1)?);
//!
//! let mut cross_entropy = CrossEntropy::new(2, Reduction::Mean);
//! cross_entropy.forward_backward_in_place(&stream, &mut logits, &labels, &one, &mut loss)?;
//! assert!((stream.clone_dtoh(&loss)?[0] - 2.0_f32.ln()).abs() < 1e-6);
//! assert_eq!(stream.clone_dtoh(&logits)?, [-0.25, 0.25, 0.25, -0.25]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each loss has `forward`, for the loss alone, and `forward_backward`, which writes the gradient in the same pass.
//!
//! - `loss` is `f32` whatever the inputs are. It has one element, or with [`Reduction::None`] one for each term.
//! - `dloss` is the gradient that arrives from above, and is as long as `loss`. For plain training it holds a 1. Make
//!   it larger to keep `f16` gradients from underflowing, or 1/k to average k batches.
//! - A call queues its work on the stream and returns. The same input always gives the same bits.
//! - Buffers may be empty, or views that start at any element; those that start at a multiple of 16 bytes are faster.
//! - A loss owns a small workspace, so keep it from one call to the next. The first call for a context, a type and a
//!   length of row compiles the kernel, or loads it from the cache on disk.
//!
//! # Errors
//! If a length does not fit, a setting is out of range, or a buffer belongs to another context; the outputs are then
//! untouched. Also if there is no compiler, or the driver refuses an allocation or a launch.

mod cross_entropy;
mod pointwise;
mod reducer;
mod triplet;

pub use cross_entropy::CrossEntropy;
pub use cuda_kernels::Reduction;
pub use lesson::{Error, Float, Result};
pub use pointwise::Pointwise;
pub use triplet::TripletMargin;
