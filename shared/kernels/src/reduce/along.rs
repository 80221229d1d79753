//! Launches a reduction along one dimension.

use cuda_kernels_runtime::{ElementType, Layout, grid};

use super::{HEADERS, Reducer};
use crate::Result;
use crate::handle::{Call, Operand};

const THREADS: usize = 256;
/// The blocks for each multiprocessor that keep the memory busy.
const BLOCKS_WANTED: usize = 8;
/// The loads that make a thread, and then a part of the length, worth its overhead.
const LOADS_FOR_A_THREAD: usize = 8;
const LOADS_FOR_A_PART: usize = 16;

/// # Safety
/// `x` must be this call's, dense, and of outer × length × inner elements. `y` must have outer × inner floats, which is
/// not zero.
pub unsafe fn queue(
    call: &mut Call,
    reducer: Reducer,
    x: Operand,
    [outer, length, inner]: [usize; 3],
    y: u64,
) -> Result<()> {
    let (gpu, full, folds) = (call.gpu(), 16 / x.element.size(), inner == 1);
    let is_packed = x.is_dense_at(16) && (if folds { length } else { inner }).is_multiple_of(full);
    let width = if is_packed { full } else { 1 };
    let (length_packs, inner_packs) = if folds { (length / width, 1) } else { (length, inner / width) };

    let across = inner_packs.next_power_of_two().min(32);
    let down = length_packs.div_ceil(LOADS_FOR_A_THREAD).next_power_of_two().min(THREADS / across);
    let results = outer * inner_packs;
    let blocks = results.div_ceil(THREADS / down);
    let parts = (BLOCKS_WANTED * gpu.multiprocessors() / blocks).min(length_packs / (down * LOADS_FOR_A_PART)).max(1);
    let mut config = grid::blocks(blocks, THREADS as u32)?;
    config.grid_dim.1 = parts as u32;

    let program = program!("along.cu").headers(HEADERS).define("FLOAT", x.element.float_code());
    let program = program.define("WIDTH", width as i64);
    let kernel = gpu.load(&if reducer == Reducer::Maximum { program.define("MAXIMUM", 1) } else { program })?;
    let of_parts =
        (parts > 1).then(|| call.temporary("parts", ElementType::F32, Layout::dense(&[parts, outer * inner])?));
    let of_parts = of_parts.transpose()?;
    let (to, accumulates) = of_parts.map_or((y, reducer == Reducer::AddedSum), |parts| (parts.address, false));
    let (part_length, across, down) = (length_packs.div_ceil(parts), across as u32, down as u32);
    // SAFETY: the caller's promise; packs are aligned, and `to` has a result for each row of the grid.
    unsafe {
        launch!(
            gpu,
            kernel,
            config,
            x.address,
            to,
            results,
            length_packs,
            inner_packs,
            part_length,
            across,
            down,
            folds,
            accumulates
        )?;
        of_parts.map_or(Ok(()), |of_parts| queue(call, reducer, of_parts, [1, parts, outer * inner], y))
    }
}
