//! Describes a product's arrays to TMA.

use cudarc::driver::sys::CUtensorMap;

use super::arrays::Arrays;
use super::plan::Plan;
use super::task::Task;
use crate::Result;
use crate::handle::Operand;
use crate::tensor_core::tensor_map::{self, ALIGNMENT, BOX_BYTES, TensorMaps};

/// `Maps` in `wgmma_tiles.cu`. The driver copies only as many of them as the kernel declares.
pub(super) fn maps(plan: &Plan, arrays: &Arrays) -> Result<TensorMaps<10>> {
    const WARP_ROWS: usize = 16;
    let (tile, Task { m, n, a, b, in_bytes, out_bytes, .. }) = (plan.tile(), plan.seen());
    let mut maps = Vec::new();
    for (factor, is_down, rows, of_tile, sharers) in
        [(&arrays.a, a.is_down, m, tile.rows, tile.cluster[1]), (&arrays.b, b.is_down, n, tile.cols, tile.cluster[0])]
    {
        let panel = BOX_BYTES / in_bytes;
        let boxes = if is_down {
            let widths = [panel, last_part(last_part(rows, of_tile), panel), last_part(of_tile, panel)];
            widths.map(|width| [panel / sharers, (width * in_bytes).next_multiple_of(ALIGNMENT)])
        } else {
            let share = of_tile / sharers;
            [share, last_part(rows, share), share].map(|height| [height, BOX_BYTES])
        };
        let whole = map(factor, is_down, boxes[0], true)?;
        for size in boxes {
            maps.push(if size == boxes[0] { whole } else { map(factor, is_down, size, true)? });
        }
    }
    for output in arrays.outputs().filter(|_| plan.stores_by_tma()) {
        for width in [BOX_BYTES, last_part(tile.cols * out_bytes, BOX_BYTES)] {
            maps.push(map(&output, false, [WARP_ROWS, width], width == BOX_BYTES)?);
        }
    }
    Ok(TensorMaps(std::array::from_fn(|index| maps[index % maps.len()])))
}

/// What is left for the last piece, when `length` is cut into pieces of `size`.
fn last_part(length: usize, size: usize) -> usize {
    (length - 1) % size + 1
}

/// A batch of matrices as lines of bytes, which are its columns if `is_down`.
fn map(array: &Operand, is_down: bool, boxes: [usize; 2], is_swizzled: bool) -> Result<CUtensorMap> {
    let (shape, strides, bytes) = (array.shape(), array.strides(), array.element.size());
    let (across, along) = if is_down { (2, 1) } else { (1, 2) };
    let line = shape[along] * bytes;
    // TMA checks the stride even of a dimension that has one index.
    let dimension = |axis: usize| match (shape[axis], strides[axis]) {
        (1, _) | (_, 0) => (1, line.next_multiple_of(ALIGNMENT)),
        (extent, stride) => (extent, stride * bytes),
    };
    tensor_map::encode_boxes(array.address, line, &[dimension(across), dimension(0)], boxes, is_swizzled)
}
