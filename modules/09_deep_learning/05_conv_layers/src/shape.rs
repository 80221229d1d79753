//! What a caller says of a layer, and the checked form that the kernels take.

use cudarc::driver::DeviceRepr;
use lesson::{Error, Result};

/// The most elements in one array, with the input's padding counted as part of it. The kernels index with `int`.
pub const MAX_ELEMENTS: usize = 1 << 30;

/// So that a window, its padding and a stride can be added in an `int`.
const MAX_STEP: usize = 1 << 28;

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
    sliding: Sliding,
    pub(crate) allows_winograd: bool,
}

impl Conv {
    /// `input` is [images, channels, height, width], and each filter covers `window`, which is [height, width]. The
    /// stride is 1 and there is no padding.
    pub const fn new(input: [usize; 4], filters: usize, window: [usize; 2]) -> Self {
        Self { input, filters, sliding: Sliding::new(window, [1, 1]), allows_winograd: true }
    }

    /// Sets how far apart the windows are, down and across.
    pub const fn stride(mut self, stride: [usize; 2]) -> Self {
        self.sliding.stride = stride;
        self
    }

    /// Sets the rows of zeros above and below the input, and the columns to its left and right.
    pub const fn padding(mut self, padding: [usize; 2]) -> Self {
        self.sliding.padding = padding;
        self
    }

    /// Rules out Winograd's method, which wide layers of 3 × 3 filters otherwise use. That gives up speed for smaller
    /// rounding errors and a smaller workspace.
    pub const fn without_winograd(self) -> Self {
        Self { allows_winograd: false, ..self }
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
        let layer = self.sliding.over(self.input, self.filters)?;
        check_size("w", layer.w_shape())?;
        Ok(layer)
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
    sliding: Sliding,
    pub(crate) counts_padding: bool,
}

impl Pool {
    /// `input` is [images, channels, height, width], and `window` is [height, width]. The stride is the window, and
    /// there is no padding.
    pub const fn new(input: [usize; 4], window: [usize; 2]) -> Self {
        Self { input, sliding: Sliding::new(window, window), counts_padding: true }
    }

    /// Sets how far apart the windows are, down and across. They may overlap.
    pub const fn stride(mut self, stride: [usize; 2]) -> Self {
        self.sliding.stride = stride;
        self
    }

    /// Sets the padding above and below the input, and to its left and right: at most half the window.
    pub const fn padding(mut self, padding: [usize; 2]) -> Self {
        self.sliding.padding = padding;
        self
    }

    /// Whether to keep a last window that starts in the input and ends beyond the padding. By default it is dropped.
    pub const fn ceil_mode(mut self, ceil_mode: bool) -> Self {
        self.sliding.ceil_mode = ceil_mode;
        self
    }

    /// Whether an average counts the padding as zeros, as it does by default, or leaves it out.
    pub const fn count_include_pad(self, counts_padding: bool) -> Self {
        Self { counts_padding, ..self }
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
        let Sliding { window, padding, .. } = self.sliding;
        if padding[0] > window[0] / 2 || padding[1] > window[1] / 2 {
            let (padding, window) = (written(&padding), written(&window));
            return Err(Error::input(format!("a padding of {padding} is more than half a window of {window}")));
        }
        self.sliding.over(self.input, self.input[1])
    }
}

/// How a window moves over an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Sliding {
    window: [usize; 2],
    stride: [usize; 2],
    padding: [usize; 2],
    ceil_mode: bool,
}

impl Sliding {
    const fn new(window: [usize; 2], stride: [usize; 2]) -> Self {
        Self { window, stride, padding: [0, 0], ceil_mode: false }
    }

    fn over(&self, [images, channels, height, width]: [usize; 4], filters: usize) -> Result<Layer> {
        let Self { window, stride, padding, .. } = *self;
        for (name, value, least) in [("window", window, 1), ("stride", stride, 1), ("padding", padding, 0)] {
            if !value.iter().all(|side| (least..=MAX_STEP).contains(side)) {
                let value = written(&value);
                return Err(Error::input(format!("the {name} is {value}, and must be from {least} to 2^28 each way")));
            }
        }
        let input = [height, width];
        if input.contains(&0) {
            return Err(Error::input(format!("an image of {} has no pixels", written(&input))));
        }
        let padded = [0, 1].map(|axis| input[axis].saturating_add(2 * padding[axis]));
        check_size("x with its padding", [images, channels, padded[0], padded[1]])?;

        let [Some(rows), Some(cols)] = [0, 1].map(|axis| self.outputs(axis, input[axis])) else {
            let (window, padded) = (written(&window), written(&padded));
            return Err(Error::input(format!("a window of {window} does not fit in a padded image of {padded}")));
        };
        check_size("y", [images, filters, rows, cols])?;
        Ok(Layer { images, channels, filters, input, output: [rows, cols], window, stride, padding })
    }

    fn outputs(&self, axis: usize, size: usize) -> Option<usize> {
        let (stride, padding) = (self.stride[axis], self.padding[axis]);
        let overhang = if self.ceil_mode { stride - 1 } else { 0 };
        let last = (size + 2 * padding + overhang).checked_sub(self.window[axis])? / stride;
        let starts_past_the_input = self.ceil_mode && last * stride >= size + padding;
        Some(if starts_past_the_input { last } else { last + 1 })
    }
}

/// A zero counts as one, since the kernels also multiply the other extents without it.
fn check_size(name: &str, shape: [usize; 4]) -> Result<()> {
    if shape.iter().fold(1_usize, |count, &extent| count.saturating_mul(extent.max(1))) > MAX_ELEMENTS {
        return Err(Error::input(format!("{name} is {}, and may have 2^30 elements at most", written(&shape))));
    }
    Ok(())
}

fn written(shape: &[usize]) -> String {
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

/// A layer whose sizes are known to suit the kernels. Each pair is [rows, columns].
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layer {
    pub images: usize,
    pub channels: usize,
    pub filters: usize,
    pub input: [usize; 2],
    pub output: [usize; 2],
    pub window: [usize; 2],
    pub stride: [usize; 2],
    pub padding: [usize; 2],
}

impl Layer {
    pub fn x_shape(&self) -> [usize; 4] {
        [self.images, self.channels, self.input[0], self.input[1]]
    }

    pub fn w_shape(&self) -> [usize; 4] {
        [self.filters, self.channels, self.window[0], self.window[1]]
    }

    pub fn y_shape(&self) -> [usize; 4] {
        [self.images, self.filters, self.output[0], self.output[1]]
    }

    /// The weights of one filter.
    pub fn taps(&self) -> usize {
        self.channels * self.window[0] * self.window[1]
    }

    /// The outputs of one filter, in all images.
    pub fn pixels(&self) -> usize {
        self.images * self.output[0] * self.output[1]
    }

    pub(crate) fn for_kernels(&self) -> KernelLayer {
        let ints = |pair: [usize; 2]| pair.map(|value| value as i32);
        KernelLayer {
            images: self.images as i32,
            channels: self.channels as i32,
            filters: self.filters as i32,
            input: ints(self.input),
            output: ints(self.output),
            window: ints(self.window),
            stride: ints(self.stride),
            padding: ints(self.padding),
        }
    }
}

/// `Layer` in `layer.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct KernelLayer {
    pub images: i32,
    pub channels: i32,
    pub filters: i32,
    pub input: [i32; 2],
    pub output: [i32; 2],
    pub window: [i32; 2],
    pub stride: [i32; 2],
    pub padding: [i32; 2],
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for KernelLayer {}
