//! Convolution layers and their gradients. The lesson `conv_layers` explains the kernels.
//!
//! `layer` checks the sizes, `plan` chooses a method, and `fp32`, `winograd` and `channels_last` queue it.

/// The options that every pass has.
macro_rules! convolution_options {
    () => {
        /// Sets how far apart the windows are, down and across. By default that is 1.
        pub fn stride(mut self, stride: [usize; 2]) -> Self {
            self.options.stride = stride;
            self
        }

        /// Sets the rows of zeros above and below the input, and the columns to its left and right.
        pub fn padding(mut self, padding: [usize; 2]) -> Self {
            self.options.padding = padding;
            self
        }

        /// Rules out Winograd's method, which sums in FP32 otherwise use for 3 × 3 filters with a stride of 1 and at
        /// least 32 channels and filters. That gives up speed for smaller rounding errors and less scratch memory.
        pub fn without_winograd(mut self) -> Self {
            self.options.allows_winograd = false;
            self
        }

        /// For the lesson, which runs each method.
        #[doc(hidden)]
        pub fn options(self, options: Options) -> Self {
            Self { options, ..self }
        }
    };
}

mod backward;
pub(crate) mod cells;
pub(crate) mod channels_last;
mod forward;
mod fp32;
#[allow(missing_docs)] // It is hidden from the documentation.
pub(crate) mod layer;
#[allow(missing_docs)]
mod options;
#[allow(missing_docs)]
mod plan;
mod tile;
mod winograd;

pub use backward::{Conv2dBackwardInput, Conv2dBackwardWeights, conv2d_backward_input, conv2d_backward_weights};
pub use forward::{Conv2d, conv2d};

/// What the lesson needs.
pub mod internals {
    pub use super::channels_last::check_size as check_size_for_tensor_cores;
    pub use super::layer::{Layer, MAX_ELEMENTS, Sliding, THREADS, launch, thread_each};
    pub use super::options::Options;
    pub use super::plan::{HEADERS, Method, Pass, Plan};
    pub use super::tile::products;
    pub use crate::pooling::job::{Kind as PoolKind, Options as PoolOptions, Planes};
}
