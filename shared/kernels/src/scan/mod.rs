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

const WAVE_THREADS: u32 = 256;
/// The blocks of `one_wave.cu` that a multiprocessor holds.
const RESIDENT: usize = 4;
/// The tiles of `one_wave.cu`, each with how many of them a multiprocessor is given at most.
const WAVE_TILES: [(usize, usize); 2] = [(2048, 2), (8192, 8 * RESIDENT)];

/// The rung for `n` elements that fill the device a few times at most, and its tile.
pub fn one_wave(gpu: &Gpu, n: usize) -> Option<(Program, usize)> {
    let (tile, _) = WAVE_TILES.into_iter().find(|(tile, each)| n <= tile * each * gpu.multiprocessors())?;
    let program = program!("one_wave.cu").headers(&[PREFIX_HEADER]).define("THREADS", WAVE_THREADS.into());
    let program = program.define("BY_TICKET", (n.div_ceil(tile) > RESIDENT * gpu.multiprocessors()).into());
    Some((program.define("TILE", tile as i64), tile))
}

/// The prefix sums of a vector: `y[i] = x[0] + ... + x[i]`. They wrap round.
pub fn scan<'a>(x: impl Into<View<'a, u32>>) -> Scan<'a> {
    Scan { x: x.into(), is_exclusive: false, looks_back: false }
}

/// See [`scan`].
#[must_use = "nothing happens until `run`"]
pub struct Scan<'a> {
    x: View<'a, u32>,
    is_exclusive: bool,
    looks_back: bool,
}

impl<'a> Scan<'a> {
    /// Leaves `x[i]` out of `y[i]`, so `y[0]` is zero.
    pub fn exclusive(self) -> Self {
        Self { is_exclusive: true, ..self }
    }

    /// By the rung `look_back`, however short it is.
    #[doc(hidden)]
    pub fn looking_back(self) -> Self {
        Self { looks_back: true, ..self }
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
        let (x, y) = (call.dense(x)?, call.dense_output(y)?);
        if let Some((program, tile)) = one_wave(gpu, n).filter(|_| !self.looks_back) {
            let (kernel, tiles) = (gpu.load(&program)?, n.div_ceil(tile));
            let (config, status) = (grid::blocks(tiles, WAVE_THREADS)?, call.counters(2 * (tiles + 1))?);
            // SAFETY: the arguments match the kernel's, x and y are dense, and the kernel leaves `status` zero.
            unsafe { launch!(gpu, kernel, config, x.address, y.address, n as u32, self.is_exclusive, status) }?;
            return call.finish();
        }
        let (kernel, tiles) = (gpu.load(&LOOK_BACK)?, n.div_ceil(TILE));
        let config = LaunchConfig { shared_mem_bytes: 4 * TILE as u32, ..grid::blocks(tiles, THREADS)? };
        let status = call.scratch(8 * (tiles + 1))?;
        // SAFETY: the arguments match the kernel's, x and y are dense, and `status` has its word for each tile.
        unsafe {
            clear(gpu, status, 8 * (tiles + 1))?;
            launch!(gpu, kernel, config, x.address, y.address, n, self.is_exclusive, status)?;
        }
        call.finish()
    }
}
