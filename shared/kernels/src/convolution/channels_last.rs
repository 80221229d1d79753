//! The launches of the kernels for 16-bit floats, which use tensor cores. `channels_last.cuh` has their layout.

use cuda_kernels_runtime::grid;
use cudarc::driver::sys::{self, CUtensorMap};

use super::layer::{Layer, launch};
use super::plan::{Method, Plan};
use crate::handle::{Call, Operand};
use crate::tensor_core::tensor_map::{ALIGNMENT, BOX_BYTES, Matrix, TensorMaps};
use crate::{Error, Result};

/// The side of `mma_sync`'s tile.
const MMA_TILE: usize = 128;
const HOPPER_MULTIPROCESSORS: usize = 132;
const CLUSTER: usize = 2;
const WARP_ROWS: usize = 16;
/// The channels of a pixel are padded to a multiple of this, which is 16 bytes.
const CHANNELS_AT_ONCE: usize = 8;
/// So that an `int` can count a row's bytes.
const LONGEST_SIDE: usize = 1 << 28;

/// The pixels and filters of a Hopper block's tile: those that give a multiprocessor the least to do.
pub(super) fn hopper_tile(layer: &Layer) -> [usize; 2] {
    let time = |&&[pixels, filters]: &&[usize; 2]| {
        let tiles = CLUSTER * layer.pixels().div_ceil(CLUSTER * pixels) * layer.filters.div_ceil(filters);
        // A small tile fetches more for each product.
        tiles.div_ceil(HOPPER_MULTIPROCESSORS) * (pixels * filters + 32 * pixels + 16 * filters)
    };
    let tiles = [[256, 128], [128, 128], [256, 64], [128, 64], [64, 64]];
    *tiles.iter().min_by_key(time).unwrap_or(&tiles[0])
}

/// The same array, with its dimensions in the order images, height, width, channels.
pub fn channels_last(array: Operand) -> Result<Operand> {
    Ok(Operand { layout: array.layout.permute(&[0, 2, 3, 1])?, ..array })
}

/// Fails if the layer's product is too large for these kernels.
pub fn check_size(layer: &Layer) -> Result<()> {
    let depth = layer.window[0] * layer.window[1] * layer.channels.next_multiple_of(CHANNELS_AT_ONCE);
    let [m, n, k] = [layer.pixels(), layer.filters, depth];
    if m.max(n).max(k) > LONGEST_SIDE {
        return Err(Error::shape(format!("cannot multiply {m}x{n}x{k}: no size may be over {LONGEST_SIDE}")));
    }
    Ok(())
}

/// # Safety
/// The plan must be a forward pass on tensor cores, and the arrays the call's, with its shapes and its type.
pub unsafe fn forward(call: &mut Call, plan: &Plan, [x, w, y]: [Operand; 3], bias: Option<Operand>) -> Result<()> {
    let (gpu, layer) = (call.gpu(), plan.layer);
    check_size(&layer)?;
    let kernel = gpu.load(&plan.program())?;
    let (x, w, y) = (rows_of(call, x)?, rows_of(call, w)?, call.dense_output(channels_last(y)?)?.address);
    let bias = bias.map_or(Ok(0), |bias| call.dense(bias).map(|bias| bias.address))?;

    let tiles = |pixels, filters| layer.pixels().div_ceil(pixels) * layer.filters.div_ceil(filters);
    if plan.method == Method::MmaSync {
        let config = grid::blocks_with_shared(&kernel, tiles(MMA_TILE, MMA_TILE), 256, 96 << 10)?;
        // SAFETY: these are the kernel's arguments, and the arrays have the layer's shapes.
        return unsafe { launch(gpu, &kernel, config, &layer.for_kernels(), &[x.address, w.address, bias, y], &[]) };
    }
    let [pixels, filters] = hopper_tile(&layer);
    let blocks = CLUSTER * tiles(CLUSTER * pixels, filters).min(gpu.multiprocessors() / CLUSTER);
    let config = grid::blocks_with_shared(&kernel, blocks, 384, 227 << 10)?;
    let weights = Matrix { rows: layer.filters, row_bytes: layer.window[0] * layer.window[1] * w.row_bytes, ..w };
    let outputs = Matrix { address: y, rows: layer.pixels(), row_bytes: layer.filters * size_of::<u16>() };
    let mut maps = TensorMaps::new([(x, 1), (weights, filters / CLUSTER), (outputs, WARP_ROWS)])?;
    describe_windows(&mut maps.0[0], x, &layer, pixels)?;
    // SAFETY: as above.
    unsafe { launch!(gpu, kernel, config, maps, layer.for_kernels(), bias, y) }
}

/// x or w with an aligned row of channels for each pixel or tap: where it lies, or else copied.
fn rows_of(call: &mut Call, array: Operand) -> Result<Matrix> {
    let array = channels_last(array)?;
    let (rows, width) = (array.shape()[..3].iter().product(), array.shape()[3].next_multiple_of(CHANNELS_AT_ONCE));
    let is_followed = array.is_dense_at(ALIGNMENT) && array.shape()[3] == width;
    let array = if is_followed { array } else { call.zero_padded(array, width)? };
    Ok(Matrix { address: array.address, rows, row_bytes: width * array.element.size() })
}

/// Makes `map` an im2col map of x, whose rows are its pixels. Every list has the innermost dimension first.
fn describe_windows(map: &mut CUtensorMap, x: Matrix, layer: &Layer, pixels: usize) -> Result<()> {
    let Layer { images, input: [height, width], window, stride, padding, .. } = *layer;
    let shape = [x.row_bytes, width, height, images].map(|extent| extent as u64);
    let strides = [1, width, width * height].map(|step| (step * x.row_bytes) as u64);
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
            BOX_BYTES as u32,
            pixels as u32,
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
