//! Launches a reduction along one dimension.

use cuda_kernels_runtime::{ElementType, Layout, grid};
use cudarc::driver::DeviceRepr;

use super::{HEADERS, Reducer};
use crate::Result;
use crate::handle::{Call, Operand};

const THREADS: usize = 256;
/// The blocks for each multiprocessor that keep the memory busy.
const BLOCKS_WANTED: usize = 8;
/// The loads that make a thread, and then a part of the length, worth its overhead.
const LOADS_FOR_A_THREAD: usize = 8;
const LOADS_FOR_A_PART: usize = 16;

/// `Shape` in `along.cu`, whose extents count packs.
#[repr(C)]
struct Shape {
    results: usize,
    length: usize,
    inner: usize,
    part_length: usize,
    outer_stride: usize,
    step: usize,
}

// SAFETY: it has the layout of the kernel's struct.
unsafe impl DeviceRepr for Shape {}

/// `x` as outer × length × inner elements, if strides can say that and leave the inner ones contiguous.
pub fn arrange(x: Operand, extents @ [_, _, inner]: [usize; 3]) -> Option<Operand> {
    let layout = x.layout.reshape(&extents).ok().filter(|layout| inner == 1 || layout.strides()[2] == 1)?;
    Some(Operand { layout, ..x })
}

/// # Safety
/// `x` must be this call's, and [arranged](arrange). `y` must have outer × inner floats, which is not zero.
pub unsafe fn queue(call: &mut Call, reducer: Reducer, x: Operand, y: u64) -> Result<()> {
    let [outer, length, inner] = x.extents("outer x length x inner")?;
    let (gpu, full, folds) = (call.gpu(), 16 / x.element.size(), inner == 1);
    let (outer_stride, stride) = (x.strides()[0], x.strides()[1]);
    let fits = |counts: &[usize]| counts.iter().all(|count| count.is_multiple_of(full));
    let is_whole = if folds { stride == 1 && fits(&[length]) } else { fits(&[inner, stride]) };
    let width = if is_whole && fits(&[outer_stride]) && x.address.is_multiple_of(16) { full } else { 1 };
    let (length, inner_packs, step) =
        if folds { (length / width, 1, stride * width) } else { (length, inner / width, stride) };

    let across = inner_packs.next_power_of_two().min(32);
    let down = length.div_ceil(LOADS_FOR_A_THREAD).next_power_of_two().min(THREADS / across);
    let results = outer * inner_packs;
    let blocks = results.div_ceil(THREADS / down);
    let parts = (BLOCKS_WANTED * gpu.multiprocessors() / blocks).min(length / (down * LOADS_FOR_A_PART)).max(1);
    let mut config = grid::blocks(blocks, THREADS as u32)?;
    config.grid_dim.1 = parts as u32;
    let shape = Shape { results, length, inner: inner_packs, part_length: length.div_ceil(parts), outer_stride, step };

    let program = program!("along.cu").headers(HEADERS).define("FLOAT", x.element.float_code());
    let program = program.define("WIDTH", width as i64);
    let kernel = gpu.load(&if reducer == Reducer::Maximum { program.define("MAXIMUM", 1) } else { program })?;
    let of_parts = Layout::dense(&[1, parts, outer * inner])?;
    let of_parts = (parts > 1).then(|| call.temporary("parts", ElementType::F32, of_parts)).transpose()?;
    let (to, accumulates) = of_parts.map_or((y, reducer == Reducer::AddedSum), |parts| (parts.address, false));
    // SAFETY: the caller's promise; packs are aligned, and `to` has a result for each row of the grid.
    unsafe {
        launch!(gpu, kernel, config, x.address, to, shape, across as u32, down as u32, folds, accumulates)?;
        of_parts.map_or(Ok(()), |of_parts| queue(call, reducer, of_parts, y))
    }
}
