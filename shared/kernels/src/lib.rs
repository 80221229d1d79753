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

/// As `launch!`, for a kernel that may start early: see [`handle::launch_early`].
macro_rules! launch_early {
    ($gpu:expr, $kernel:expr, $config:expr $(, $argument:expr)* $(,)?) => {
        crate::handle::launch_early($gpu, &$kernel, $config, &mut [$(crate::handle::untyped(&$argument)),*])
    };
}

mod activation;
mod add;
mod argmax;
mod attention;
mod channels;
mod column_sum;
mod convolution;
mod copy;
mod embedding;
mod fft;
mod gradient_norm;
mod handle;
mod histogram;
mod increment;
mod loss;
#[allow(missing_docs)] // Its public parts, but for the operation, are hidden from the documentation.
mod matmul;
mod norm;
mod optimizer;
mod optional;
mod padding;
mod pitch;
mod pooling;
mod random;
mod reduce;
mod rope;
mod sample;
mod scan;
mod softmax;
mod sort;
mod spmv;
mod sum_rows;
mod swiglu;

#[doc(hidden)]
pub mod pipeline;
#[doc(hidden)]
pub mod tensor_core;

pub use activation::function::Activation;
pub use activation::{
    Chain, activation, activation_backward, activation_backward_in_place, activation_in_place, add_bias, dropout,
};
pub use add::{Add, add, add_in_place};
pub use argmax::{Argmax, argmax};
pub use attention::{AppendToCache, Attention, AttentionBackward, AttentionDecode};
pub use attention::{append_to_cache, attention, attention_backward, attention_decode};
pub use convolution::{Conv2d, Conv2dBackwardInput, Conv2dBackwardWeights};
pub use convolution::{conv2d, conv2d_backward_input, conv2d_backward_weights};
pub use copy::fill::{Fill, fill};
pub use copy::{CopyFrom, cast, copy, transpose};
pub use cuda_kernels_runtime::{Array, Element, Error, ErrorKind, Float, Result, View, ViewMut, ViewOf};
pub use embedding::{Embedding, EmbeddingBackward, embedding, embedding_backward};
pub use fft::{Fft, RealFft, fft, fft2, irfft, rfft};
pub use gradient_norm::{ClipGradients, GradientNorm, clip_gradients_in_place, gradient_norm};
pub use half::{bf16, f16};
pub use handle::{Gpu, Graph, Scalar};
pub use histogram::{Histogram, histogram};
pub use increment::{Counter, Increment, increment};
pub use loss::cross_entropy::{CrossEntropy, cross_entropy, cross_entropy_in_place};
pub use loss::pointwise::{PointwiseLoss, kl_div, kl_div_of_logs, mse};
pub use loss::reduction::Reduction;
pub use loss::triplet::{TripletMargin, triplet_margin};
pub use matmul::{Matmul, matmul};
pub use norm::batch::{BatchNorm, batch_norm, batch_norm_inference};
pub use norm::batch_backward::{BatchNormBackward, batch_norm_backward};
pub use norm::row::{RowNorm, layer_norm, layer_norm_in_place, rms_norm, rms_norm_in_place};
pub use norm::row_backward::{RowNormBackward, layer_norm_backward, rms_norm_backward};
pub use optimizer::{AdamW, Optimizer, Sgd, adamw, sgd};
pub use pooling::{AvgPool2d, AvgPool2dBackward, MaxPool2d, MaxPool2dBackward};
pub use pooling::{avg_pool2d, avg_pool2d_backward, max_pool2d, max_pool2d_backward};
pub use random::{RandomFill, random_normal, random_uniform};
pub use reduce::{Maximum, Sum, maximum, sum};
pub use rope::{Rope, rope_backward_in_place, rope_in_place};
pub use sample::{Sample, sample};
pub use scan::{Scan, scan};
pub use softmax::{
    Softmax, log_softmax, log_softmax_backward, softmax, softmax_backward, softmax_backward_in_place, softmax_in_place,
};
pub use sort::{Sort, SortKey, SortPairs, sort, sort_pairs};
pub use spmv::{Spmv, spmv};
pub use sum_rows::{SumRows, sum_channels, sum_rows};
pub use swiglu::{SwiGlu, SwiGluBackward, swiglu, swiglu_backward, swiglu_backward_in_place};
pub use tensor_core::Half;
pub use {cudarc, half};

/// Kernels and launch code for the course's lessons, which run them beside slower ones. They may change in any release.
#[doc(hidden)]
pub mod internals {
    pub use crate::column_sum::column_sums;
    pub use crate::handle::{Call, Operand, launch_early, untyped};
    pub mod rows {
        pub use crate::activation::{CHAIN, CHAIN_HEADERS};
        pub use crate::loss::{LOSS_HEADERS, cross_entropy::CROSS_ENTROPY, pointwise::POINTWISE};
        pub use crate::norm::{NORM_HEADERS, batch::SLICED, batch_backward::SLICED_BACKWARD};
        pub use crate::norm::{row_backward::FUSED, slices::Channels};
        pub use crate::softmax::SOFTMAX_BACKWARD;
    }

    pub use crate::attention::internals as attention;
    pub use crate::convolution::internals as convolution;

    pub mod transpose {
        pub use crate::copy::tiles::{HEADERS, VECTORIZED};
    }
    pub mod fft {
        pub use crate::fft::MAX_LENGTH;
        pub use crate::fft::bluestein::padded_length;
        pub use crate::fft::mixed_radix::program as mixed_radix;
        pub use crate::fft::power_of_two::{HEADERS, Plan, Signals};
    }
    pub mod histogram {
        pub use crate::histogram::{HEADERS, PER_LANE};
    }
    pub mod reduce {
        pub use crate::reduce::{HEADERS, REPEATABLE, THREADS, TILE, per_thread};
    }
    pub mod scan {
        pub use crate::scan::{LOOK_BACK, PREFIX_HEADER, TILE, one_wave};
    }
    pub mod sort {
        pub use crate::sort::onesweep::{
            Arrays, MAX_KEYS, check_length, for_keys, one_tile, program, queue_passes, tile,
        };
    }
    pub mod spmv {
        pub use crate::spmv::{MERGE_PATH, THREADS, TILE};
    }

    pub use crate::matmul::{plan::Plan, task::Task, tile::Method, tile::Tile};
}
