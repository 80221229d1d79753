//! The launches of the Winograd rungs. `4_winograd.cu` and `dw_3_winograd.cu` have pictures of the steps.
//!
//! Each function is unsafe for the reason that [`Job`] gives.

use cudarc::driver::sys::CUdeviceptr;
use lesson::{Result, grid};

use crate::ladder::WINOGRAD;
use crate::launch::{Tile, launch, products, thread_each};
use crate::passes::Job;
use crate::shape::{KernelLayer, Layer};
use crate::{Workspace, slices};

/// The side of a block of outputs, and the points to which its patch is transformed.
const BLOCK: usize = 4;
const POINTS: usize = 36;
/// The matrices' rows are padded to whole sectors.
const SECTOR: usize = 8;
/// With fewer channels, filters or blocks than this, the transforms cost more than the multiplications that they save.
const LEAST_WORTHWHILE: usize = 32;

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

pub unsafe fn forward(job: &Job, workspace: &mut Workspace) -> Result<()> {
    let Layer { images, channels, filters, output, .. } = job.layer;
    let size = [filters, blocks(images, output), channels];
    let (matrices, _guard) = workspace.parts::<f32, _>(job.stream, lengths(size))?;
    // SAFETY: see `Job`.
    unsafe { convolve(job, &job.layer.for_kernels(), size, matrices) }
}

pub unsafe fn input_gradient(job: &Job, workspace: &mut Workspace) -> Result<()> {
    let (Layer { images, channels, filters, input, .. }, layer) = (job.layer, job.layer.for_kernels());
    let backwards = KernelLayer {
        channels: layer.filters,
        filters: layer.channels,
        input: layer.output,
        output: layer.input,
        padding: layer.padding.map(|padding| 2 - padding),
        ..layer
    };
    let (size, weights) = ([channels, blocks(images, input), filters], filters * job.layer.taps());
    let [u, v, m] = lengths(size);
    let ([turned, matrices @ ..], _guard) = workspace.parts::<f32, _>(job.stream, [weights, u, v, m])?;
    let kernel = &WINOGRAD.load(job.stream.context())?;
    // SAFETY: see `Job`. dy, the turned filters and dx are the x, w and y of the layer `backwards`.
    unsafe {
        job.launch(job.kernel, thread_each(weights)?, &[job.b, turned], &[])?;
        convolve(&Job { kernel, b: turned, ..*job }, &backwards, size, matrices)
    }
}

/// Of U, V and M.
fn lengths([filters, blocks, channels]: [usize; 3]) -> [usize; 3] {
    [filters * channels, channels * blocks, filters * blocks].map(|matrix| POINTS * matrix)
}

/// The forward pass of `layer`, whose products are of `size`. U, V and M must have the [`lengths`] for that.
unsafe fn convolve(job: &Job, layer: &KernelLayer, size: [usize; 3], [u, v, m]: [CUdeviceptr; 3]) -> Result<()> {
    let Job { stream, kernel, a: x, b: w, bias, result: y, .. } = *job;
    let [filters, blocks, channels] = size;
    let (to_u, to_v) = (kernel.function("winograd_filters")?, kernel.function("winograd_patches")?);
    let ints = grid::as_ints([blocks])?;
    // SAFETY: these are the kernels' arguments, and the caller vouches for the arrays.
    unsafe {
        launch(stream, &to_u, thread_each(filters * channels)?, layer, &[w, u], &[])?;
        launch(stream, &to_v, thread_each(channels * blocks)?, layer, &[x, v], &ints)?;
        products(stream, [u, v, m], POINTS, size, filters * channels)?;
        launch(stream, kernel, thread_each(filters * blocks)?, layer, &[m, x, w, bias, y], &ints)
    }
}

pub unsafe fn weight_gradient(job: &Job, product: [usize; 2], workspace: &mut Workspace) -> Result<()> {
    let Job { stream, kernel, layer, a: x, b: dy, result: dw, .. } = *job;
    let ([filters, channels], blocks) = (product, blocks(layer.images, layer.output));
    let to_v = WINOGRAD.load(stream.context())?.function("winograd_patches")?;
    let (to_dm, to_du) = (kernel.function("winograd_blocks")?, kernel.function("winograd_products")?);

    let tile = Tile::for_product(product);
    let slices = slices::count(stream.context(), &to_du, tile, POINTS * tile.count(product), blocks)?;
    let [u, v, m] = lengths([filters, blocks, channels]);
    let ([copies, du, v, dm], _guard) = workspace.parts::<f32, _>(stream, [slices * u, u, v, m])?;
    let ints @ [blocks_int, _] = grid::as_ints([blocks, slices])?;
    // SAFETY: see `Job`. `copies` has room for dU once for each slice.
    unsafe {
        job.launch(&to_v, thread_each(channels * blocks)?, &[x, v], &[blocks_int])?;
        job.launch(&to_dm, thread_each(filters * blocks)?, &[dy, dm], &[blocks_int])?;
        job.launch(&to_du, tile.block_each(product, POINTS * slices)?, &[dm, v, copies], &ints)?;
        slices::add(stream, [copies, du], u, slices)?;
        job.launch(kernel, thread_each(filters * channels)?, &[du, x, dy, dw], &[])
    }
}
