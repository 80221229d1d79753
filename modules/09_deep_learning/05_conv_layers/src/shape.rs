//! What a caller says of a layer.

use cuda_kernels::internals::convolution::{self, Layer, Options, PoolOptions};
use lesson::Result;

/// The most elements in one array, with the input's padding counted as part of it. The kernels index with `int`.
pub const MAX_ELEMENTS: usize = convolution::MAX_ELEMENTS;

/// The shapes and settings of a convolution layer, as in PyTorch's `conv2d`.
///
/// ```
/// let conv = conv_layers::Conv::new([64, 3, 224, 224], 32, [7, 7]).stride([2, 2]).padding([3, 3]);
/// assert_eq!(conv.output_shape()?, [64, 32, 112, 112]);
/// # Ok::<(), conv_layers::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Conv {
    input: [usize; 4],
    filters: usize,
    window: [usize; 2],
    pub(crate) options: Options,
}

impl Conv {
    /// `input` is [images, channels, height, width], and each filter covers `window`, which is [height, width]. The
    /// stride is 1 and there is no padding.
    pub const fn new(input: [usize; 4], filters: usize, window: [usize; 2]) -> Self {
        Self { input, filters, window, options: Options::DEFAULT }
    }

    /// Sets how far apart the windows are, down and across.
    pub const fn stride(mut self, stride: [usize; 2]) -> Self {
        self.options.stride = stride;
        self
    }

    /// Sets the rows of zeros above and below the input, and the columns to its left and right.
    pub const fn padding(mut self, padding: [usize; 2]) -> Self {
        self.options.padding = padding;
        self
    }

    /// Rules out Winograd's method, which wide layers of 3 × 3 filters otherwise use. That gives up speed for smaller
    /// rounding errors and a smaller workspace.
    pub const fn without_winograd(mut self) -> Self {
        self.options.allows_winograd = false;
        self
    }

    /// [images, filters, height, width] of the output.
    ///
    /// # Errors
    /// If the window or the stride is zero, the window does not fit in the padded input, or an array would have more
    /// than [`MAX_ELEMENTS`]. Only the counts of images, channels and filters may be zero.
    pub fn output_shape(&self) -> Result<[usize; 4]> {
        Ok(self.layer()?.y_shape())
    }

    #[doc(hidden)]
    pub fn layer(&self) -> Result<Layer> {
        Ok(self.options.layer(self.input, self.filters, self.window)?)
    }
}

/// The shapes and settings of a pooling layer, as in PyTorch's `max_pool2d` and `avg_pool2d`.
///
/// ```
/// assert_eq!(conv_layers::Pool::new([64, 6, 28, 28], [2, 2]).output_shape()?, [64, 6, 14, 14]);
/// # Ok::<(), conv_layers::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Pool {
    input: [usize; 4],
    pub(crate) options: PoolOptions,
}

impl Pool {
    /// `input` is [images, channels, height, width], and `window` is [height, width]. The stride is the window, and
    /// there is no padding.
    pub const fn new(input: [usize; 4], window: [usize; 2]) -> Self {
        Self { input, options: PoolOptions::new(window) }
    }

    /// Sets how far apart the windows are, down and across. They may overlap.
    pub const fn stride(mut self, stride: [usize; 2]) -> Self {
        self.options.sliding.stride = stride;
        self
    }

    /// Sets the padding above and below the input, and to its left and right: at most half the window.
    pub const fn padding(mut self, padding: [usize; 2]) -> Self {
        self.options.sliding.padding = padding;
        self
    }

    /// Whether to keep a last window that starts in the input and ends beyond the padding. By default it is dropped.
    pub const fn ceil_mode(mut self, ceil_mode: bool) -> Self {
        self.options.sliding.ceil_mode = ceil_mode;
        self
    }

    /// Whether an average counts the padding as zeros, as it does by default, or leaves it out.
    pub const fn count_include_pad(mut self, counts_padding: bool) -> Self {
        self.options.counts_padding = counts_padding;
        self
    }

    /// [images, channels, height, width] of the output.
    ///
    /// # Errors
    /// As for [`Conv::output_shape`], and if the padding is more than half the window.
    pub fn output_shape(&self) -> Result<[usize; 4]> {
        Ok(self.layer()?.y_shape())
    }

    #[doc(hidden)]
    pub fn layer(&self) -> Result<Layer> {
        Ok(self.options.sliding.pooling(self.input)?)
    }
}
