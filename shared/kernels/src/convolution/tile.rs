//! The FP32 products' tiles, and a batch of plain products.

use cuda_kernels_runtime::{Program, grid};
use cudarc::driver::{CudaFunction, LaunchConfig};

use super::plan::HEADERS;
use crate::{Gpu, Result};

/// A shorter slice spends more on starting and on writing its copy than it gains.
const LEAST_SLICE: usize = 128;
/// About one for each multiprocessor of a large GPU.
const MANY_TILES: usize = 100;

/// The part of a product that a block computes, as in `tile.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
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

    /// For products that are not cut into slices, where a few large tiles would leave most multiprocessors idle.
    pub fn for_whole_depth(shape: [usize; 2], products: usize) -> Self {
        let usual = Self::for_product(shape);
        let small = Self { rows: 32, cols: 64, side: 4 };
        if usual.side == Self::LARGE.side && usual.count(shape).saturating_mul(products) < MANY_TILES {
            small
        } else {
            usual
        }
    }

    pub fn specialize(self, program: Program) -> Program {
        let Self { rows, cols, side } = self;
        program.define("TILE_ROWS", rows as i64).define("TILE_COLS", cols as i64).define("SIDE", side as i64)
    }

    fn threads(self) -> u32 {
        (self.rows * self.cols / (self.side * self.side)) as u32
    }

    fn count(self, [rows, cols]: [usize; 2]) -> usize {
        rows.div_ceil(self.rows) * cols.div_ceil(self.cols)
    }

    /// A block for each tile of each of `products` products of this shape.
    pub fn block_each(self, shape: [usize; 2], products: usize) -> Result<LaunchConfig> {
        grid::blocks(self.count(shape) * products, self.threads())
    }

    /// Into how many slices to cut the `depth` of those products, so that the device runs them all in one full wave.
    /// `slices.cuh` says why.
    pub fn slices(
        self,
        gpu: &Gpu,
        kernel: &CudaFunction,
        shape: [usize; 2],
        products: usize,
        depth: usize,
    ) -> Result<usize> {
        let resident = grid::resident_blocks(gpu.context(), kernel, self.threads())?;
        Ok((resident / (self.count(shape) * products)).min(depth / LEAST_SLICE).max(1))
    }
}

/// Queues `count` products C = A · B. Each B and C follows the last, and each A is `a_stride` elements after the last.
///
/// # Safety
/// The arrays must be live, and hold that many matrices.
pub unsafe fn products(
    gpu: &Gpu,
    [a, b, c]: [u64; 3],
    count: usize,
    [m, n, k]: [usize; 3],
    a_stride: usize,
) -> Result<()> {
    // These products are shallow, so a block is soon storing. Four medium blocks cover for each other better than two.
    let tile = Some(Tile::for_product([m, n])).filter(|&tile| tile != Tile::LARGE).unwrap_or(Tile::MEDIUM);
    let kernel = gpu.load(&tile.specialize(program!("products.cu").headers(&HEADERS)))?;
    let (config, [m, n, k, a_stride]) = (tile.block_each([m, n], count)?, grid::as_ints([m, n, k, a_stride])?);
    // SAFETY: these are the kernel's arguments, and the caller vouches for the arrays.
    unsafe { launch!(gpu, kernel, config, a, b, c, m, n, k, a_stride) }
}
