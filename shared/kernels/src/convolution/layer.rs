//! How a window slides over images, and the checked form of a layer that the kernels take.

use cuda_kernels_runtime::{SourceFile, describe, grid};
use cudarc::driver::{CudaFunction, DeviceRepr, LaunchConfig, PushKernelArg};

use crate::{Error, Gpu, Result};

pub const HEADER: SourceFile = source!("layer.cuh");
pub const IMAGES: &str = "images x channels x height x width";
pub const THREADS: u32 = 256;

/// The most elements in one array, with the input's padding counted as part of it. The kernels index with `int`.
pub const MAX_ELEMENTS: usize = 1 << 30;

/// So that a window, its padding and a stride can be added in an `int`.
const MAX_STEP: usize = 1 << 28;

/// How a window moves over an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sliding {
    pub window: [usize; 2],
    pub stride: [usize; 2],
    pub padding: [usize; 2],
    pub ceil_mode: bool,
}

impl Sliding {
    pub const fn new(window: [usize; 2], stride: [usize; 2]) -> Self {
        Self { window, stride, padding: [0, 0], ceil_mode: false }
    }

    pub fn convolving(&self, input: [usize; 4], filters: usize) -> Result<Layer> {
        let layer = self.over(input, filters)?;
        check_size("w", layer.w_shape())?;
        Ok(layer)
    }

    pub fn pooling(&self, input: [usize; 4]) -> Result<Layer> {
        let Self { window, padding, .. } = *self;
        if padding[0] > window[0] / 2 || padding[1] > window[1] / 2 {
            let (padding, window) = (describe(&padding), describe(&window));
            return Err(Error::argument(format!("a padding of {padding} is more than half a window of {window}")));
        }
        self.over(input, input[1])
    }

    fn over(&self, [images, channels, height, width]: [usize; 4], filters: usize) -> Result<Layer> {
        let Self { window, stride, padding, .. } = *self;
        for (name, value, least) in [("window", window, 1), ("stride", stride, 1), ("padding", padding, 0)] {
            if !value.iter().all(|side| (least..=MAX_STEP).contains(side)) {
                let value = describe(&value);
                return Err(Error::argument(format!(
                    "the {name} is {value}, and must be from {least} to 2^28 each way"
                )));
            }
        }
        let input = [height, width];
        if input.contains(&0) {
            return Err(Error::shape(format!("an image of {} has no pixels", describe(&input))));
        }
        let padded = [0, 1].map(|axis| input[axis].saturating_add(2 * padding[axis]));
        check_size("x with its padding", [images, channels, padded[0], padded[1]])?;

        let [Some(rows), Some(cols)] = [0, 1].map(|axis| self.outputs(axis, input[axis])) else {
            let (window, padded) = (describe(&window), describe(&padded));
            return Err(Error::shape(format!("a window of {window} does not fit in a padded image of {padded}")));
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

/// The shape of an array that must have the four dimensions which `meaning` names.
pub fn extents(name: &str, shape: &[usize], meaning: &str) -> Result<[usize; 4]> {
    shape.try_into().map_err(|_| Error::shape(format!("{name} is {}, and must be {meaning}", describe(shape))))
}

/// A zero counts as one, since the kernels also multiply the other extents without it.
fn check_size(name: &str, shape: [usize; 4]) -> Result<()> {
    if shape.iter().fold(1_usize, |count, &extent| count.saturating_mul(extent.max(1))) > MAX_ELEMENTS {
        return Err(Error::shape(format!("{name} is {}, and may have 2^30 elements at most", describe(&shape))));
    }
    Ok(())
}

/// A layer whose sizes are known to suit the kernels. Each pair is [rows, columns].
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

    pub fn for_kernels(&self) -> KernelLayer {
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
pub struct KernelLayer {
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

pub fn thread_each(count: usize) -> Result<LaunchConfig> {
    grid::blocks(count.div_ceil(THREADS as usize), THREADS)
}

/// Queues a kernel that takes a layer, then arrays, then `int`s. An empty grid has nothing to do.
///
/// # Safety
/// Those must be the kernel's parameters, and each array must be live and as long as the kernel takes it to be.
pub unsafe fn launch(
    gpu: &Gpu,
    kernel: &CudaFunction,
    config: LaunchConfig,
    layer: &KernelLayer,
    arrays: &[u64],
    ints: &[i32],
) -> Result<()> {
    if config.grid_dim.0 == 0 {
        return Ok(());
    }
    let mut launch = gpu.stream().launch_builder(kernel);
    launch.arg(layer);
    for array in arrays {
        launch.arg(array);
    }
    for int in ints {
        launch.arg(int);
    }
    // SAFETY: the caller's promise.
    unsafe { launch.launch(config) }?;
    Ok(())
}
