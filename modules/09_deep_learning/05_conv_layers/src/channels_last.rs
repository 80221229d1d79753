//! The tensor-core rungs and their launches.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUtensorMap};
use cudarc::driver::{CudaContext, CudaStream, DevicePtr, DevicePtrMut, LaunchConfig, PushKernelArg};
use lesson::{Error, Float, Kernel, Result, Rung, SourceFile, check_buffer, grid, rung, source};
use tensor_cores::Half;
use tensor_cores::launch::{HEADERS as LOOPS, aligned, check_size};
use tensor_cores::tensor_map::{Matrix, TensorMaps};

use crate::launch::launch;
use crate::{Conv, Layer};

const OWN_HEADERS: [SourceFile; 3] = [source!("layer.cuh"), source!("places.cuh"), source!("channels_last.cuh")];
const HEADERS: [SourceFile; OWN_HEADERS.len() + LOOPS.len()] = {
    let mut all = [OWN_HEADERS[0]; OWN_HEADERS.len() + LOOPS.len()];
    let (own, loops) = all.split_at_mut(OWN_HEADERS.len());
    own.copy_from_slice(&OWN_HEADERS);
    loops.copy_from_slice(&LOOPS);
    all
};

/// A block's tile is `FILTERS` wide. It is as many pixels high with `mma_sync`, and `HOPPER_PIXELS` on Hopper.
const FILTERS: usize = 128;
const HOPPER_PIXELS: usize = 256;
const CLUSTER: usize = 2;
const WARP_ROWS: usize = 16;
/// TMA copies 64 channels for each tap. With fewer than this, so much of that is zeros that `mma_sync` is faster.
const LEAST_CHANNELS_FOR_TMA: usize = 32;

/// The shape of an array in memory, with its channels last.
pub fn last([outer, channels, rows, cols]: [usize; 4]) -> [usize; 4] {
    [outer, rows, cols, channels]
}

/// A rung, and how it is launched.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The kernel file.
    pub rung: Rung,
    uses_tma: bool,
}

impl Step {
    /// The rungs for elements of type `T`, slowest first.
    pub fn ladder<T: Half + Float>() -> [Self; 2] {
        [
            (rung!("half_1_mma_sync.cu").needs(8, 0), "mma_sync", false),
            (rung!("half_2_tma_im2col.cu").only_on(9, 0), "tma_im2col", true),
        ]
        .map(|(rung, name, uses_tma)| Self {
            rung: rung.named(name).entry(name).headers(&HEADERS).of_type::<T>().define("BF16", T::IS_BF16.into()),
            uses_tma,
        })
    }

    pub(crate) fn best<T: Half + Float>(context: &CudaContext, layer: &Layer) -> Result<Self> {
        let [mma_sync, tma] = Self::ladder::<T>();
        let suits_tma = layer.channels >= LEAST_CHANNELS_FOR_TMA && tma.obstacle(layer).is_none();
        Ok(if suits_tma && tma.rung.runs_on(context)? { tma } else { mma_sync })
    }

    /// Why it cannot do this layer, if it cannot.
    pub fn obstacle(&self, layer: &Layer) -> Option<&'static str> {
        let is_within = |values: [usize; 2], most| values.iter().all(|&value| value <= most);
        let fits_a_map = is_within(layer.stride, 8) && is_within(layer.window, 127) && is_within(layer.padding, 127);
        (self.uses_tma && !fits_a_map).then_some("needs a stride up to 8, and a window and padding up to 127")
    }

    /// Checks the buffers, and queues the convolution on `stream`.
    ///
    /// # Safety
    /// `kernel` must be this step's rung for `T`, or take the same arguments and touch the same memory.
    pub unsafe fn launch<T: Half>(
        &self,
        kernel: &Kernel,
        stream: &Arc<CudaStream>,
        (x, w): (&impl DevicePtr<T>, &impl DevicePtr<T>),
        bias: Option<&dyn DevicePtr<T>>,
        y: &mut impl DevicePtrMut<T>,
        conv: Conv,
    ) -> Result<()> {
        let layer @ Layer { images, channels, filters, input, window, .. } = conv.layer()?;
        if let Some(obstacle) = self.obstacle(&layer) {
            return Err(Error::input(obstacle));
        }
        let (pixels, window_area) = (layer.pixels(), window[0] * window[1]);
        check_size([pixels, filters, window_area * channels.next_multiple_of(8)])?;
        check_buffer(stream, "x", x, last(layer.x_shape()))?;
        check_buffer(stream, "w", w, last(layer.w_shape()))?;
        check_buffer(stream, "y", y, last(layer.y_shape()))?;
        bias.map(|bias| check_buffer(stream, "bias", bias, [filters])).transpose()?;
        if y.is_empty() {
            return Ok(());
        }

        stream.context().bind_to_thread()?;
        // The guards make other streams wait for our launches, so they must live until those are queued.
        let ((x, _x), (w, _w), (y, _y)) = (x.device_ptr(stream), w.device_ptr(stream), y.device_ptr_mut(stream));
        let (bias, _bias) = bias.map(|bias| bias.device_ptr(stream)).unzip();
        let padded = |address, rows| {
            let matrix = Matrix { address, rows, row_bytes: channels * size_of::<T>() };
            // SAFETY: the array has that many rows of channels. Its copy is freed in the stream's order.
            if channels == 0 { Ok((matrix, None)) } else { unsafe { aligned(stream, matrix) } }
        };
        let ((x, _x_copy), (w, _w_copy)) =
            (padded(x, images * input[0] * input[1])?, padded(w, filters * window_area)?);

        let (config, bias, for_kernels) =
            (self.config(kernel, stream, &layer)?, bias.unwrap_or(0), layer.for_kernels());
        if !self.uses_tma {
            // SAFETY: these are the kernel's arguments, and the arrays have the layer's shapes.
            return unsafe { launch(stream, kernel, config, &for_kernels, &[x.address, w.address, bias, y], &[]) };
        }
        let weights = Matrix { rows: filters, row_bytes: window_area * w.row_bytes, ..w };
        let outputs = Matrix { address: y, rows: pixels, row_bytes: filters * size_of::<T>() };
        let mut maps = TensorMaps::new([(x, 1), (weights, FILTERS / CLUSTER), (outputs, WARP_ROWS)])?;
        describe_windows(&mut maps.0[0], x, &layer)?;
        // SAFETY: as above.
        unsafe { stream.launch_builder(kernel).arg(&maps).arg(&for_kernels).arg(&bias).arg(&y).launch(config) }?;
        Ok(())
    }

    /// As each file's first comment says.
    fn config(&self, kernel: &Kernel, stream: &CudaStream, layer: &Layer) -> Result<LaunchConfig> {
        let tiles = |pixels| layer.pixels().div_ceil(pixels) * layer.filters.div_ceil(FILTERS);
        let (blocks, threads, shared_kib) = if self.uses_tma {
            let multiprocessors = grid::multiprocessors(stream.context())?;
            (CLUSTER * tiles(CLUSTER * HOPPER_PIXELS).min(multiprocessors / CLUSTER), 384, 227)
        } else {
            (tiles(FILTERS), 256, 96)
        };
        grid::blocks_with_shared(kernel, blocks, threads, shared_kib << 10)
    }
}

/// Makes `map` an im2col map of x, whose rows are its pixels. Every list has the innermost dimension first.
fn describe_windows(map: &mut CUtensorMap, x: Matrix, layer: &Layer) -> Result<()> {
    const BOX_BYTES: u32 = 128;
    let Layer { images, input: [height, width], window, stride, padding, .. } = *layer;
    let shape = [x.row_bytes, width, height, images].map(|extent| extent as u64);
    let strides = [1, width, width * height].map(|pixels| (pixels * x.row_bytes) as u64);
    // Where windows' corners may lie: from this far after the image's first pixel, to this far after its last.
    let from = [1, 0].map(|axis| -(padding[axis] as i32));
    let to = [1, 0].map(|axis| padding[axis] as i32 + 1 - window[axis] as i32);
    let steps = [1, stride[1] as u32, stride[0] as u32, 1];
    // SAFETY: the lists have the lengths that four dimensions need, and x itself is not read.
    unsafe {
        sys::cuTensorMapEncodeIm2col(
            map,
            sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_UINT8,
            4,
            x.address as *mut _,
            shape.as_ptr(),
            strides.as_ptr(),
            from.as_ptr(),
            to.as_ptr(),
            BOX_BYTES,
            HOPPER_PIXELS as u32,
            steps.as_ptr(),
            sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
            sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_128B,
            sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
            sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
    }
    .result()?;
    Ok(())
}
