//! Prefix sums in a single pass.

use cuda_kernels_runtime::{Program, SourceFile, grid};
use cudarc::driver::LaunchConfig;

use crate::copy::fill::clear;
use crate::{Gpu, Result, View, ViewMut};

const THREADS: u32 = 64;
/// The elements that a block takes.
pub const TILE: usize = THREADS as usize * 176;
/// Prefix sums over a warp or a block.
pub const PREFIX_HEADER: SourceFile = source!("prefix.cuh");
/// The top rung of the scan lesson.
pub const LOOK_BACK: Program =
    program!("look_back.cu").headers(&[PREFIX_HEADER]).define("THREADS", THREADS as i64).define("TILE", TILE as i64);

/// The prefix sums of a vector: `y[i] = x[0] + ... + x[i]`. They wrap round.
pub fn scan<'a>(x: impl Into<View<'a, u32>>) -> Scan<'a> {
    Scan { x: x.into(), is_exclusive: false }
}

/// See [`scan`].
#[must_use = "nothing happens until `run`"]
pub struct Scan<'a> {
    x: View<'a, u32>,
    is_exclusive: bool,
}

impl<'a> Scan<'a> {
    /// Leaves `x[i]` out of `y[i]`, so `y[0]` is zero.
    pub fn exclusive(self) -> Self {
        Self { is_exclusive: true, ..self }
    }

    /// Queues it. `y` has the shape of `x`.
    pub fn run(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, u32>>) -> Result<()> {
        self.queue(gpu, y.into())
    }

    fn queue(self, gpu: &'a Gpu, y: ViewMut<'a, u32>) -> Result<()> {
        let mut call = gpu.call()?;
        let (x, y) = (call.read("x", self.x)?, call.write("y", y)?);
        let [n] = x.extents("a vector")?;
        y.must_be([n])?;
        if n == 0 {
            return Ok(());
        }
        let (kernel, tiles) = (gpu.load(&LOOK_BACK)?, n.div_ceil(TILE));
        let config = LaunchConfig { shared_mem_bytes: 4 * TILE as u32, ..grid::blocks(tiles, THREADS)? };
        let (x, y, status) = (call.dense(x)?, call.dense_output(y)?, call.scratch(8 * (tiles + 1))?);
        // SAFETY: the arguments match the kernel's, x and y are dense, and `status` has its word for each tile.
        unsafe {
            clear(gpu, status, 8 * (tiles + 1))?;
            launch!(gpu, kernel, config, x.address, y.address, n, self.is_exclusive, status)?;
        }
        call.finish()
    }
}
