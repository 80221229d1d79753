//! The last step of every sum that blocks share: adding up their partial sums, in a fixed order.

use cuda_kernels_runtime::{ElementType, Program, grid};
use cudarc::driver::LaunchConfig;

use crate::{Gpu, Result};

const THREADS: usize = 256;
/// The loads that a thread has in flight.
const BATCH: usize = 8;
/// This leaves a block eight columns, which are one sector.
const MOST_SHARES: usize = 32;
/// More rows than this are cut into bands, whose totals a second launch adds.
const BAND: usize = 2048;
const MOST_BANDS: usize = 65535;
/// About as many threads as a large GPU runs at once. A fixed number keeps the sums' order the same on every GPU.
const WAVE: usize = 1 << 18;

const PROGRAM: Program = program!("column_sum.cu").define("THREADS", THREADS as i64).define("BATCH", BATCH as i64);

/// Queues `totals[m][c] = Σ parts[m][r][c]` over the rows `r`, added to what is there if `accumulate`. There are one or
/// two matrices `m`, and one whose total has the address 0 is passed over. `element` is the totals' type of float.
///
/// # Safety
/// `parts` must be that many dense matrices of `f32`, one after the other, and each total must have `cols` elements.
pub unsafe fn column_sums(
    gpu: &Gpu,
    parts: u64,
    [rows, cols]: [usize; 2],
    totals: &[u64],
    element: ElementType,
    accumulate: bool,
) -> Result<()> {
    if cols == 0 {
        return Ok(());
    } else if rows <= BAND {
        // SAFETY: the caller's promise, and there is one band.
        return unsafe { sum_bands(gpu, parts, [rows, cols], BAND, totals, element, accumulate) };
    }
    let (mut call, band) = (gpu.call()?, rows.div_ceil(MOST_BANDS).max(BAND));
    let (bands, bytes) = (rows.div_ceil(band), rows.div_ceil(band) * cols * size_of::<f32>());
    let fewer = call.scratch(totals.len() * bytes)?;
    let of_bands = [fewer, fewer + bytes as u64];
    let of_bands: Vec<u64> = totals.iter().zip(of_bands).map(|(&total, at)| if total == 0 { 0 } else { at }).collect();
    // SAFETY: the caller's promise, and the scratch memory has a row for each band of each matrix.
    unsafe {
        sum_bands(gpu, parts, [rows, cols], band, &of_bands, ElementType::F32, false)?;
        column_sums(gpu, fewer, [bands, cols], totals, element, accumulate)
    }
}

/// # Safety
/// As [`column_sums`], but each total must have a row for each band.
unsafe fn sum_bands(
    gpu: &Gpu,
    parts: u64,
    [rows, cols]: [usize; 2],
    band: usize,
    totals: &[u64],
    element: ElementType,
    accumulate: bool,
) -> Result<()> {
    // With threads to spare, each takes one batch of loads, and the launch lasts one trip to memory.
    let (depth, [band]) = (rows.min(band), grid::as_ints([band])?);
    let batches = if depth.div_ceil(BATCH) * cols <= WAVE { 1 } else { 2 };
    let shares = depth.div_ceil(batches * BATCH).next_power_of_two().min(MOST_SHARES);
    let is_aligned = cols.is_multiple_of(4) && totals.iter().chain([&parts]).all(|address| address.is_multiple_of(16));
    let width = if is_aligned && cols * shares >= WAVE { 4 } else { 1 };

    let kernel = gpu.load(&PROGRAM.define("FLOAT", element.float_code()).define("WIDTH", width as i64))?;
    let across = grid::blocks(cols.div_ceil(THREADS / shares * width), THREADS as u32)?.grid_dim.0;
    let config = LaunchConfig {
        grid_dim: (across, rows.div_ceil(band as usize).max(1) as u32, totals.len() as u32),
        block_dim: ((THREADS / shares) as u32, shares as u32, 1),
        shared_mem_bytes: 0,
    };
    let [first, second] = [0, 1].map(|matrix| totals.get(matrix).copied().unwrap_or(0));
    // SAFETY: these are the kernel's arguments, and the caller vouches for the arrays.
    unsafe { launch!(gpu, kernel, config, parts, first, second, rows, cols, band, accumulate) }
}
