//! CUDA kernels that a model can be written in, as safe functions on strided views.
//!
//! ```no_run
//! use cuda_kernels::{Gpu, copy};
//!
//! let gpu = Gpu::new(0)?;
//! let x = gpu.upload(&[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0], [2, 3])?;
//! let mut y = gpu.zeros::<f32>([3, 2])?;
//! copy(x.t()).run(&gpu, &mut y)?;
//! assert_eq!(gpu.download(&y)?, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
//! # Ok::<(), cuda_kernels::Error>(())
//! ```
//!
//! Every operation follows the same conventions. docs/library.md in the repository is the manual.
//!
//! - **`operation(inputs).option(..).run(&gpu, outputs)`** queues work on the [`Gpu`]'s stream, and does not wait.
//! - **Arrays** are `&`[`Array`] or a [`View`] as inputs, and `&mut Array` or a [`ViewMut`] as outputs. Any strides and
//!   any alignment are right; those that a kernel cannot follow cost a copy through scratch memory.
//! - **Outputs are overwritten**, unless `.accumulate()` asks to add to them. An `_in_place` operation reads the array
//!   that it writes.
//! - **Empty shapes** are allowed. A sum of nothing is zero.
//! - **What changes between steps** is a [`Scalar`], which may live on the device.
//! - **After the first call** with the same shapes nothing compiles, allocates or waits, and any sequence of calls can
//!   be [captured](Gpu::capture) as a graph.
//! - **Errors** have a [kind](ErrorKind). After `Shape` or `Argument`, nothing has been written.

/// Embeds a file that lies beside the calling one.
macro_rules! source {
    ($file:literal) => {
        cuda_kernels_runtime::SourceFile::new($file, include_str!($file))
    };
}

/// The same, as a program whose main kernel has the file's name.
macro_rules! program {
    ($file:literal) => {
        cuda_kernels_runtime::Program::new(source!($file))
    };
}

/// Queues a kernel with these arguments on a handle's stream. It is as unsafe as cudarc's `launch`.
macro_rules! launch {
    ($gpu:expr, $kernel:expr, $config:expr $(, $argument:expr)* $(,)?) => {{
        use cudarc::driver::PushKernelArg;
        let launched = $gpu.stream().launch_builder(&$kernel)$(.arg(&$argument))*.launch($config);
        launched.map(drop).map_err(cuda_kernels_runtime::Error::from)
    }};
}

mod copy;
mod handle;
#[doc(hidden)]
pub mod pipeline;
#[doc(hidden)]
pub mod tensor_core;

pub use copy::{CopyFrom, cast, copy};
pub use cuda_kernels_runtime::{Array, Element, Error, ErrorKind, Float, Result, View, ViewMut, ViewOf};
pub use half::{bf16, f16};
pub use handle::{Gpu, Graph, Scalar};
pub use tensor_core::Half;
pub use {cudarc, half};

// PART rows
#[allow(dead_code)] // part_rows
mod activation {
    pub(crate) mod function;
}
mod column_sum;
pub use activation::function::Activation;

// PART layers

// PART arrays

// PART products

/// Kernels and launch code for the course's lessons, which run them beside slower ones. They may change in any release.
#[doc(hidden)]
pub mod internals {
    pub use crate::handle::{Call, Operand};
    // INTERNALS rows
    pub use crate::column_sum::column_sums;

    // INTERNALS layers

    // INTERNALS arrays

    // INTERNALS products
}
