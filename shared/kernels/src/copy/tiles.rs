//! Copies whose two sides are contiguous along different dimensions. They go through tiles in shared memory.

use cuda_kernels_runtime::{Program, SourceFile, grid};
use cudarc::driver::LaunchConfig;

use super::route::{Dimension, FROM, Route, SMALL, TO};
use crate::{Gpu, Result};

/// What the transpose lesson's other rungs share with [`VECTORIZED`].
pub const HEADERS: &[SourceFile] = &[source!("corner.cuh")];
/// That lesson's top rung.
pub const VECTORIZED: Program = program!("vectorized.cu").headers(HEADERS);
const BATCHED_HEADERS: &[SourceFile] = &[VECTORIZED.file(), HEADERS[0], super::WALK];
const BATCHED: Program = program!("batched.cu").headers(BATCHED_HEADERS);
const TILE: usize = 64;

/// A route seen as a batch of matrices to transpose.
pub struct Matrices {
    /// Contiguous in the destination.
    rows: Dimension,
    /// Contiguous in the source.
    cols: Dimension,
    batch: Route,
}

impl Matrices {
    /// `None` if it is no transpose, or if its tiles would be nearly empty. Items of 16 bytes need no tiles.
    pub fn of(route: &Route) -> Option<Self> {
        let axis = route.dimensions.iter().position(|dimension| dimension.strides[FROM] == route.sizes[FROM])?;
        let (rows, cols) = (route.dimensions[0], route.dimensions[axis]);
        let is_turned = axis > 0 && rows.strides[TO] == route.sizes[TO] && rows.strides[FROM] > 0;
        if !is_turned || route.sizes[FROM] > 8 || rows.extent < 16 || cols.extent < 4 || route.len() < SMALL {
            return None;
        }
        let mut batch = route.clone();
        batch.dimensions.remove(axis);
        batch.dimensions.remove(0);
        Some(Self { rows, cols, batch })
    }

    /// # Safety
    /// As for [`super::queue`]. The route must be a piece, with items of one size on both sides.
    pub unsafe fn queue(self, gpu: &Gpu) -> Result<()> {
        let Self { rows, cols, batch } = self;
        let ([x, y], size) = (batch.addresses, batch.sizes[FROM]);
        let pitches = [rows.strides[FROM] / size, cols.strides[TO] / size];
        let tiles = rows.extent.div_ceil(TILE) * cols.extent.div_ceil(TILE) * batch.len();
        let config = LaunchConfig { block_dim: (16, 16, 1), ..grid::blocks(tiles, 1)? };
        let starts_aligned = batch.is_aligned_to([4 * size; 2]);
        let is_one_dense_matrix = batch.len() == 1 && pitches == [cols.extent, rows.extent];
        let [rows, cols] = grid::as_ints([rows.extent, cols.extent])?;
        if size == 4 && is_one_dense_matrix && starts_aligned {
            let kernel = gpu.load(&VECTORIZED)?;
            // SAFETY: the caller's promise, and both arrays are dense and aligned.
            return unsafe { launch!(gpu, kernel, config, x, y, rows, cols) };
        }
        let kernel = gpu.load(&BATCHED.define("BYTES", size as i64))?;
        let is_aligned = starts_aligned && pitches.iter().all(|pitch| pitch.is_multiple_of(4));
        // SAFETY: the caller's promise.
        unsafe { launch!(gpu, kernel, config, x, y, rows, cols, pitches[FROM], pitches[TO], batch.walk(), is_aligned) }
    }
}
