//! The launches of Winograd's method. `4_winograd.cu` and `dw_3_winograd.cu` have pictures of the steps.
//!
//! Each function is unsafe for the reason that [`Job`] gives.

use cuda_kernels_runtime::{ElementType, Layout, Program, grid};

use super::fp32::Job;
use super::layer::{KernelLayer, Layer, launch, thread_each};
use super::plan::HEADERS;
use super::tile::{Tile, products};
use crate::Result;
use crate::column_sum::column_sums;
use crate::handle::{Call, Operand};

pub const FORWARD: Program = program!("4_winograd.cu").headers(&HEADERS);
pub const TURN: Program = program!("dx_3_winograd.cu").entry("winograd").headers(&HEADERS);

/// The side of a block of outputs, and the points to which its patch is transformed.
const BLOCK: usize = 4;
const POINTS: usize = 36;
/// The matrices' rows are padded to whole sectors.
const SECTOR: usize = 8;
/// With fewer channels, filters or blocks than this, the transforms cost more than the multiplications that they save.
const LEAST_WORTHWHILE: usize = 32;
/// Up to this many blocks, a faster product makes up for gathering V across its channels.
const MOST_SHALLOW: usize = 1024;

pub fn fits(layer: &Layer) -> bool {
    layer.window == [3, 3] && layer.stride == [1, 1]
}

pub fn pays(layer: &Layer) -> bool {
    let blocks = blocks(layer.images, layer.output);
    let fills_half_its_blocks = 2 * layer.pixels() >= BLOCK * BLOCK * blocks;
    fits(layer) && layer.channels.min(layer.filters).min(blocks) >= LEAST_WORTHWHILE && fills_half_its_blocks
}

fn blocks(images: usize, [rows, cols]: [usize; 2]) -> usize {
    (images * rows.div_ceil(BLOCK) * cols.div_ceil(BLOCK)).next_multiple_of(SECTOR)
}

pub unsafe fn forward(job: &mut Job, [x, w, bias, y]: [u64; 4]) -> Result<()> {
    let Layer { images, channels, filters, output, .. } = job.layer;
    // SAFETY: see `Job`.
    unsafe {
        convolve(job.call, &job.layer.for_kernels(), [filters, blocks(images, output), channels], [x, w, bias, y])
    }
}

pub unsafe fn input_gradient(job: &mut Job, [dy, w, dx]: [u64; 3]) -> Result<()> {
    let (Layer { images, channels, filters, input, .. }, layer) = (job.layer, job.layer.for_kernels());
    let backwards = KernelLayer {
        channels: layer.filters,
        filters: layer.channels,
        input: layer.output,
        output: layer.input,
        padding: layer.padding.map(|padding| 2 - padding),
        ..layer
    };
    // SAFETY: see `Job`. dy, the rotated filters and dx are the x, w and y of the layer `backwards`.
    unsafe {
        let turned = turned(job.call, &job.layer, w)?.address;
        convolve(job.call, &backwards, [channels, blocks(images, input), filters], [dy, turned, 0, dx])
    }
}

/// The filters with which the gradient of x is a convolution of dy. `w` must be the layer's, dense and in FP32.
pub unsafe fn turned(call: &mut Call, layer: &Layer, w: u64) -> Result<Operand> {
    let (gpu, [filters, channels, rows, cols]) = (call.gpu(), layer.w_shape());
    let turned = call.temporary("w", ElementType::F32, Layout::dense(&[channels, filters, rows, cols])?)?;
    let (kernel, config) = (gpu.load(&TURN)?, thread_each(turned.len())?);
    // SAFETY: these are the kernel's arguments, and the caller vouches for `w`.
    unsafe { launch(gpu, &kernel, config, &layer.for_kernels(), &[w, turned.address], &[]) }?;
    Ok(turned)
}

/// Room for a matrix of this many floats at each point.
fn matrices(call: &mut Call, floats: usize) -> Result<u64> {
    call.scratch(POINTS * floats * size_of::<f32>())
}

/// The forward pass of `layer`, whose products are of `size`.
unsafe fn convolve(call: &mut Call, layer: &KernelLayer, size: [usize; 3], [x, w, bias, y]: [u64; 4]) -> Result<()> {
    let (gpu, [filters, blocks, channels]) = (call.gpu(), size);
    let to_y = gpu.load(&FORWARD)?;
    let (to_u, to_v) = (to_y.function("winograd_filters")?, to_y.function("winograd_patches")?);
    let (in_u, in_v, in_m) = (filters * channels, channels * blocks, filters * blocks);
    let (u, v, m, ints) =
        (matrices(call, in_u)?, matrices(call, in_v)?, matrices(call, in_m)?, grid::as_ints([blocks])?);
    // SAFETY: these are the kernels' arguments, and the caller vouches for the arrays.
    unsafe {
        launch(gpu, &to_u, thread_each(in_u)?, layer, &[w, u], &[])?;
        launch(gpu, &to_v, thread_each(in_v)?, layer, &[x, v], &[ints[0], 0])?;
        products(gpu, [u, v, m], POINTS, size, in_u)?;
        launch(gpu, &to_y, thread_each(in_m)?, layer, &[m, x, w, bias, y], &ints)
    }
}

/// Writes dw, which is FP32.
pub unsafe fn weight_gradient(job: &mut Job, [x, dy, dw]: [u64; 3]) -> Result<()> {
    let (gpu, Layer { images, channels, filters, output, .. }) = (job.call.gpu(), job.layer);
    let (product, blocks) = ([filters, channels], blocks(images, output));
    let to_v = gpu.load(&FORWARD)?.function("winograd_patches")?;
    let (to_dm, to_du) = (job.kernel.function("winograd_blocks")?, job.kernel.function("winograd_products")?);

    let tile = Tile::for_product(product);
    let slices = tile.slices(gpu, &to_du, product, POINTS, blocks)?;
    let (in_u, in_v, in_m) = (filters * channels, channels * blocks, filters * blocks);
    let (du, v, dm) = (matrices(job.call, in_u)?, matrices(job.call, in_v)?, matrices(job.call, in_m)?);
    let is_shallow = blocks <= MOST_SHALLOW && slices <= 2 && in_v <= i32::MAX as usize;
    let ints @ [int_blocks, _] = grid::as_ints([blocks, slices])?;
    // SAFETY: see `Job`. `copies` has room for dU once for each slice.
    unsafe {
        job.launch(&to_v, thread_each(in_v)?, &[x, v], &[int_blocks, is_shallow.into()])?;
        job.launch(&to_dm, thread_each(in_m)?, &[dy, dm], &[int_blocks])?;
        if is_shallow {
            products(gpu, [dm, v, du], POINTS, [filters, channels, blocks], in_m)?;
        } else {
            let copies = matrices(job.call, slices * in_u)?;
            job.launch(&to_du, tile.block_each(product, POINTS * slices)?, &[dm, v, copies], &ints)?;
            column_sums(gpu, copies, [slices, POINTS * in_u], &[du], ElementType::F32, false)?;
        }
        job.launch(&job.kernel, thread_each(in_u)?, &[du, x, dy, dw], &[])
    }
}
