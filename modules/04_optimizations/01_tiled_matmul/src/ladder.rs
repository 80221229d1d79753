//! The rungs, and how each one is launched.

use std::{ops::Range, sync::Arc};

pub use cuda_kernels::pipeline::FILES as PIPELINE_FILES;
use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaFunction, CudaStream, DevicePtr, DevicePtrMut, LaunchConfig, PushKernelArg};
use lesson::{Error, Kernel, Result, Rung, SourceFile, check_buffer, grid, rung};

use crate::MAX_DIMENSION;
use crate::plan::{LARGE, MEDIUM, Part, SMALL, Tile, plan};

/// A rung, and the tile that each of its blocks computes.
#[derive(Clone, Copy, Debug)]
pub struct TiledRung {
    /// The kernel file.
    pub rung: Rung,
    tile: Tile,
}

const HEADERS: &[SourceFile] = &[PIPELINE_FILES[1]];

const fn step(rung: Rung, [rows, cols]: [usize; 2], threads: (u32, u32, u32)) -> TiledRung {
    TiledRung { rung: rung.headers(HEADERS), tile: Tile { rows, cols, threads } }
}

const PIPELINED: TiledRung = TiledRung { rung: Rung::new(PIPELINE_FILES[0]).headers(HEADERS), tile: LARGE.tile };

/// The ladder, slowest first.
pub const RUNGS: [TiledRung; 8] = [
    step(rung!("1_naive.cu"), [32, 32], (32, 32, 1)),
    step(rung!("2_coalesced.cu"), [32, 32], (32, 32, 1)),
    step(rung!("3_tiled.cu"), [32, 32], (32, 32, 1)),
    step(rung!("4_register_1d.cu"), [64, 64], (512, 1, 1)),
    step(rung!("5_register_2d.cu"), [64, 128], (128, 1, 1)),
    step(rung!("6_vectorized.cu"), [64, 128], (128, 1, 1)),
    step(rung!("7_warp_tiled.cu"), [64, 128], (128, 1, 1)),
    PIPELINED,
];

impl TiledRung {
    /// Queues C = A · B on `stream`, after checking the buffers against the sizes.
    ///
    /// # Safety
    /// `kernel` must be this step's rung, or a file whose kernels take the same arguments and touch only A, B and C.
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        stream: &Arc<CudaStream>,
        a: &impl DevicePtr<f32>,
        b: &impl DevicePtr<f32>,
        c: &mut impl DevicePtrMut<f32>,
        size @ [m, n, _]: [usize; 3],
    ) -> Result<()> {
        check_operands(stream, a, b, c, size)?;
        // The guards make other streams wait for our launches, so they must live until those are queued.
        let ((a, _a), (b, _b), (c, _c)) = (a.device_ptr(stream), b.device_ptr(stream), c.device_ptr_mut(stream));
        let product = Product { stream, a, b, c, size };

        // A reader's own version of the last rung need not have the smaller shapes.
        if self.tile == LARGE.tile && [MEDIUM, SMALL].iter().all(|shape| kernel.function(shape.kernel).is_ok()) {
            let count = grid::multiprocessors(stream.context())?;
            // SAFETY: the buffers are as long as the sizes say, and the caller vouches for the kernels.
            unsafe { product.launch_parts(kernel, plan(size, count)) }
        } else {
            // SAFETY: as above.
            unsafe { product.launch(kernel, self.tile, 0..m, 0..n) }
        }
    }
}

/// C = A · B by the last rung, for the lessons that build on it.
pub fn pipelined(
    stream: &Arc<CudaStream>,
    a: &impl DevicePtr<f32>,
    b: &impl DevicePtr<f32>,
    c: &mut impl DevicePtrMut<f32>,
    size: [usize; 3],
) -> Result<()> {
    // SAFETY: the kernel is the rung's own.
    unsafe { PIPELINED.launch(&PIPELINED.rung.load(stream.context())?, stream, a, b, c, size) }
}

pub(crate) fn check_operands(
    stream: &CudaStream,
    a: &impl DevicePtr<f32>,
    b: &impl DevicePtr<f32>,
    c: &impl DevicePtrMut<f32>,
    [m, n, k]: [usize; 3],
) -> Result<()> {
    if m.max(n).max(k) > MAX_DIMENSION {
        return Err(Error::input(format!("{m}x{n}x{k} is too large: m, n and k may each be {MAX_DIMENSION} at most")));
    }
    check_buffer(stream, "a", a, [m, k])?;
    check_buffer(stream, "b", b, [k, n])?;
    check_buffer(stream, "c", c, [m, n])
}

/// A grid is at most 65535 blocks high, so a taller matrix takes several launches.
fn slabs(rows: Range<usize>, tile_rows: usize) -> impl Iterator<Item = Range<usize>> {
    let height = 65535 * tile_rows;
    rows.clone().step_by(height).map(move |top| top..rows.end.min(top + height))
}

/// The operands, as addresses on the device.
struct Product<'a> {
    stream: &'a CudaStream,
    a: CUdeviceptr,
    b: CUdeviceptr,
    c: CUdeviceptr,
    size: [usize; 3],
}

impl Product<'_> {
    /// # Safety
    /// As for [`Self::launch`].
    unsafe fn launch_parts(&self, kernel: &Kernel, parts: Vec<Part>) -> Result<()> {
        for Part { shape, rows, cols } in parts {
            // SAFETY: the caller's promise.
            unsafe { self.launch(&kernel.function(shape.kernel)?, shape.tile, rows, cols) }?;
        }
        Ok(())
    }

    /// Computes a rectangle of C.
    ///
    /// # Safety
    /// The addresses must hold matrices of `self.size`, and `function` must take the arguments below.
    unsafe fn launch(&self, function: &CudaFunction, tile: Tile, rows: Range<usize>, cols: Range<usize>) -> Result<()> {
        let [_, n, k] = self.size;
        // Each slab is a product of its own, with A and C starting further down.
        for Range { start: top, end } in slabs(rows, tile.rows).filter(|_| !cols.is_empty()) {
            let m = end - top;
            let [a, c] =
                [(self.a, k), (self.c, n)].map(|(start, width)| start + (top * width * size_of::<f32>()) as u64);
            let grid_dim = (cols.len().div_ceil(tile.cols) as u32, m.div_ceil(tile.rows) as u32, 1);
            let [m, n, k, first_col] = [m, n, k, cols.start].map(|value| value as i32);

            let mut launch = self.stream.launch_builder(function);
            launch.arg(&a).arg(&self.b).arg(&c).arg(&m).arg(&n).arg(&k);
            if tile == SMALL.tile {
                launch.arg(&first_col);
            }
            // SAFETY: the slab lies within A and C, and the caller promises the rest.
            unsafe { launch.launch(LaunchConfig { grid_dim, block_dim: tile.threads, shared_mem_bytes: 0 }) }?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
