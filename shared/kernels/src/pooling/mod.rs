//! Pooling layers and their gradients. The lesson `conv_layers` explains the kernels.

#[allow(missing_docs)] // It is hidden from the documentation.
pub(crate) mod job;

use crate::{Float, Gpu, Result, View, ViewMut};
use job::{Kind, Options};

/// The options that every pass has.
macro_rules! pooling_options {
    () => {
        /// Sets how far apart the windows are, down and across. By default that is the window. They may overlap.
        pub fn stride(mut self, stride: [usize; 2]) -> Self {
            self.options.sliding.stride = stride;
            self
        }

        /// Sets the padding above and below the input, and to its left and right: at most half the window.
        pub fn padding(mut self, padding: [usize; 2]) -> Self {
            self.options.sliding.padding = padding;
            self
        }

        /// Keeps a last window that starts in the input and ends beyond the padding.
        pub fn ceil_mode(mut self) -> Self {
            self.options.sliding.ceil_mode = true;
            self
        }

        /// For the lesson, which runs a slower kernel too.
        #[doc(hidden)]
        pub fn options(self, options: Options) -> Self {
            Self { options, ..self }
        }
    };
}

/// The largest pixel of each `window`, which is [height, width], as PyTorch's `max_pool2d`.
///
/// `x` is images × channels × height × width, with 2³⁰ elements at most, counting its padding. Arrays cost no copy if
/// they are dense, and all have their channels first in memory, or all last. The padding never wins, a tie goes to the
/// first pixel, and a NaN beats everything before it.
pub fn max_pool2d<'a, T: Float>(x: impl Into<View<'a, T>>, window: [usize; 2]) -> MaxPool2d<'a, T> {
    MaxPool2d { x: x.into(), indices: None, options: Options::new(window) }
}

/// See [`max_pool2d`].
#[must_use = "nothing happens until `run`"]
pub struct MaxPool2d<'a, T> {
    x: View<'a, T>,
    indices: Option<ViewMut<'a, u32>>,
    options: Options,
}

impl<'a, T: Float> MaxPool2d<'a, T> {
    pooling_options!();

    /// Saves each winner's row × width + column, in the shape of `y`, for [`max_pool2d_backward`].
    pub fn indices(self, indices: impl Into<ViewMut<'a, u32>>) -> Self {
        Self { indices: Some(indices.into()), ..self }
    }

    /// The shape that `y` must have.
    pub fn output_shape(&self) -> Result<[usize; 4]> {
        Ok(self.options.layer_of("x", self.x.shape())?.y_shape())
    }

    /// Queues it.
    pub fn run(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let arrays = [call.read("x", self.x)?, call.write("y", y.into())?];
        let indices = call.write_some("indices", self.indices)?;
        self.options.queue(call, Kind::Max, arrays, indices)
    }
}

/// The gradient of [`max_pool2d`]'s `x`, given that of its `y`. Give it the same window and options.
///
/// An output whose index lies outside its own window is ignored.
pub fn max_pool2d_backward<'a, T: Float>(
    dy: impl Into<View<'a, T>>,
    indices: impl Into<View<'a, u32>>,
    window: [usize; 2],
) -> MaxPool2dBackward<'a, T> {
    MaxPool2dBackward { dy: dy.into(), indices: indices.into(), options: Options::new(window) }
}

/// See [`max_pool2d_backward`].
#[must_use = "nothing happens until `run`"]
pub struct MaxPool2dBackward<'a, T> {
    dy: View<'a, T>,
    indices: View<'a, u32>,
    options: Options,
}

impl<'a, T: Float> MaxPool2dBackward<'a, T> {
    pooling_options!();

    /// Queues it. `dx` has the shape of `x`.
    pub fn run(self, gpu: &'a Gpu, dx: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let arrays = [call.read("dy", self.dy)?, call.write("dx", dx.into())?];
        let indices = call.read("indices", self.indices)?;
        self.options.queue(call, Kind::MaxBackward, arrays, Some(indices))
    }
}

/// The mean of each `window`, as PyTorch's `avg_pool2d`. The arrays are as for [`max_pool2d`].
pub fn avg_pool2d<'a, T: Float>(x: impl Into<View<'a, T>>, window: [usize; 2]) -> AvgPool2d<'a, T> {
    AvgPool2d { x: x.into(), options: Options::new(window) }
}

/// See [`avg_pool2d`].
#[must_use = "nothing happens until `run`"]
pub struct AvgPool2d<'a, T> {
    x: View<'a, T>,
    options: Options,
}

impl<'a, T: Float> AvgPool2d<'a, T> {
    pooling_options!();

    /// Whether a mean counts the padding as zeros, as it does by default, or leaves it out.
    pub fn count_include_pad(mut self, counts_padding: bool) -> Self {
        self.options.counts_padding = counts_padding;
        self
    }

    /// The shape that `y` must have.
    pub fn output_shape(&self) -> Result<[usize; 4]> {
        Ok(self.options.layer_of("x", self.x.shape())?.y_shape())
    }

    /// Queues it.
    pub fn run(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let arrays = [call.read("x", self.x)?, call.write("y", y.into())?];
        self.options.queue(call, Kind::Average, arrays, None)
    }
}

/// The gradient of [`avg_pool2d`]'s `x`, given that of its `y`. Give it the same window and options.
pub fn avg_pool2d_backward<'a, T: Float>(dy: impl Into<View<'a, T>>, window: [usize; 2]) -> AvgPool2dBackward<'a, T> {
    AvgPool2dBackward { dy: dy.into(), options: Options::new(window) }
}

/// See [`avg_pool2d_backward`].
#[must_use = "nothing happens until `run`"]
pub struct AvgPool2dBackward<'a, T> {
    dy: View<'a, T>,
    options: Options,
}

impl<'a, T: Float> AvgPool2dBackward<'a, T> {
    pooling_options!();

    /// As [`AvgPool2d::count_include_pad`].
    pub fn count_include_pad(mut self, counts_padding: bool) -> Self {
        self.options.counts_padding = counts_padding;
        self
    }

    /// Queues it. `dx` has the shape of `x`.
    pub fn run(self, gpu: &'a Gpu, dx: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let arrays = [call.read("dy", self.dy)?, call.write("dx", dx.into())?];
        self.options.queue(call, Kind::AverageBackward, arrays, None)
    }
}
