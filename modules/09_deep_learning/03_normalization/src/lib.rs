//! LayerNorm, RMSNorm and BatchNorm with their gradients, as safe functions on cudarc's slices.
//!
//! They are thin calls into `cuda_kernels`, which new code should use: it takes strided views, adds a residual in the
//! same pass, and keeps the parameters' gradients in `f32`.
//!
//! ```no_run
//! use normalization::{Gradients, Parameters, RowNorm};
//!
//! let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
//! let zeros = |len| stream.alloc_zeros::<f32>(len);
//! let (x, weight, bias, dy) = (zeros(4 * 64 * 768)?, zeros(768)?, zeros(768)?, zeros(4 * 64 * 768)?);
//! let norm = RowNorm::layer(&[4, 64, 768], 1, Parameters::new().weight(&weight).bias(&bias))?;
//!
//! let (mut y, mut statistics) = (zeros(x.len())?, zeros(2 * 4 * 64)?);
//! norm.forward(&stream, &x, &mut y, Some(&mut statistics))?;
//!
//! let (mut dx, mut dweight, mut dbias) = (zeros(x.len())?, zeros(768)?, zeros(768)?);
//! norm.backward(&stream, &x, &statistics, &dy, Gradients::new(&mut dx).weight(&mut dweight).bias(&mut dbias))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every call queues its kernels on `stream`, and does not wait for them. Arrays are row-major, of `f32`, `f16` or
//! `bf16`; statistics and arithmetic are in `f32`, so the sum of a group's squares must be finite in it. The buffers
//! may be empty, or views that start at any element; those that start at a multiple of 16 bytes are fastest. No kernel
//! uses atomics, so the same call on the same device gives the same bits.
//!
//! The first call for a type and a class of shapes compiles the kernels, or loads them from the cache on disk.
//!
//! # Errors
//! If a buffer has the wrong length or belongs to another context; if epsilon is negative or not finite; or if a row, a
//! plane or the number of channels exceeds 2³⁰. Nothing is then written. Also if there is no compiler, or the driver
//! refuses an allocation or a launch.

mod arguments;
mod batch_norm;
mod row_norm;

pub use arguments::{Gradients, Parameters};
pub use batch_norm::BatchNorm;
pub use lesson::{Error, Float, Result};
pub use row_norm::RowNorm;
