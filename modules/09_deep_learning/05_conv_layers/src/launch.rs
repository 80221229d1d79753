//! What all the launches have in common.

use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaFunction, CudaStream, LaunchConfig, PushKernelArg};
use lesson::{Result, Rung, SourceFile, grid, rung, source};
use tiled_matmul::ladder::PIPELINE_FILES;

use crate::shape::KernelLayer;

pub(crate) const THREADS: u32 = 256;

pub(crate) const HEADERS: &[SourceFile] = &[
    source!("layer.cuh"),
    source!("definition.cuh"),
    source!("tile.cuh"),
    source!("places.cuh"),
    source!("gathered_product.cuh"),
    source!("slices.cuh"),
    source!("winograd.cuh"),
    source!("pooling.cuh"),
    PIPELINE_FILES[0],
    PIPELINE_FILES[1],
];

const PRODUCTS: Rung = rung!("products.cu").headers(HEADERS);

pub(crate) fn thread_each(count: usize) -> Result<LaunchConfig> {
    grid::blocks(count.div_ceil(THREADS as usize), THREADS)
}

/// Queues a kernel that takes a layer, then arrays, then `int`s. An empty grid has nothing to do.
///
/// # Safety
/// Those must be the kernel's parameters, and each array must be live and as long as the kernel takes it to be.
pub(crate) unsafe fn launch(
    stream: &CudaStream,
    kernel: &CudaFunction,
    config: LaunchConfig,
    layer: &KernelLayer,
    arrays: &[CUdeviceptr],
    ints: &[i32],
) -> Result<()> {
    if config.grid_dim.0 == 0 {
        return Ok(());
    }
    let mut launch = stream.launch_builder(kernel);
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

/// The part of a product that a block computes, as in `tile.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tile {
    rows: usize,
    cols: usize,
    side: usize,
}

impl Tile {
    const LARGE: Self = Self { rows: 128, cols: 128, side: 8 };
    const MEDIUM: Self = Self { rows: 64, cols: 128, side: 8 };
    const FLAT: Self = Self { rows: 16, cols: 128, side: 4 };
    const SMALL: Self = Self { rows: 16, cols: 32, side: 4 };

    /// Large tiles do the most with each value that they load, unless much of them hangs over the product's edges.
    pub fn for_product([rows, cols]: [usize; 2]) -> Self {
        match (rows, cols) {
            (_, ..=64) | (..=32, ..=256) => Self::SMALL,
            (..=32, _) => Self::FLAT,
            _ if rows.next_multiple_of(Self::MEDIUM.rows).is_multiple_of(Self::LARGE.rows) => Self::LARGE,
            _ => Self::MEDIUM,
        }
    }

    pub fn specialize(self, rung: Rung) -> Rung {
        let Self { rows, cols, side } = self;
        rung.define("TILE_ROWS", rows as i64).define("TILE_COLS", cols as i64).define("SIDE", side as i64)
    }

    pub fn threads(self) -> u32 {
        (self.rows * self.cols / (self.side * self.side)) as u32
    }

    pub fn count(self, [rows, cols]: [usize; 2]) -> usize {
        rows.div_ceil(self.rows) * cols.div_ceil(self.cols)
    }

    /// A block for each tile of each of `products` products of this shape.
    pub fn block_each(self, shape: [usize; 2], products: usize) -> Result<LaunchConfig> {
        grid::blocks(self.count(shape) * products, self.threads())
    }
}

/// Queues `count` products C = A · B. Each B and C follows the last, and each A is `a_stride` elements after the last.
///
/// # Safety
/// The arrays must be live, and hold that many matrices.
pub(crate) unsafe fn products(
    stream: &Arc<CudaStream>,
    [a, b, c]: [CUdeviceptr; 3],
    count: usize,
    [m, n, k]: [usize; 3],
    a_stride: usize,
) -> Result<()> {
    // These products are shallow, so a block is soon storing. Four medium blocks cover for each other better than two.
    let tile = Some(Tile::for_product([m, n])).filter(|&tile| tile != Tile::LARGE).unwrap_or(Tile::MEDIUM);
    let (kernel, config) = (tile.specialize(PRODUCTS).load(stream.context())?, tile.block_each([m, n], count)?);
    let [m, n, k, a_stride] = grid::as_ints([m, n, k, a_stride])?;
    let mut launch = stream.launch_builder(&kernel);
    // SAFETY: these are the kernel's arguments, and the caller vouches for the arrays.
    unsafe { launch.arg(&a).arg(&b).arg(&c).arg(&m).arg(&n).arg(&k).arg(&a_stride).launch(config) }?;
    Ok(())
}
