//! Arrays of the shape `[batch, channels, ...]`, as kernels see them: `[batch, channels, plane]`, and dense.

use crate::Result;
use crate::handle::Operand;

/// The batch, the channels, and the elements of a plane.
pub(crate) fn extents(x: Operand) -> Result<[usize; 3]> {
    match x.shape() {
        &[batch, channels, ref plane @ ..] => Ok([batch, channels, plane.iter().product()]),
        _ => Err(x.misfit("batch x channels x ...")),
    }
}

/// If all these arrays of one shape are NHWC in memory, turns each into a matrix with a row for each pixel. Its columns
/// are then the channels, and it needs no copy.
pub(crate) fn prefer_channels_last<const N: usize>(arrays: [Operand; N]) -> [Operand; N] {
    let as_matrix = |array: Operand| {
        let (rank, channels) = (array.shape().len(), *array.shape().get(1)?);
        let axes: Vec<usize> = [0].into_iter().chain(2..rank).chain([1]).collect();
        let layout = array.layout.permute(&axes).ok().filter(|layout| layout.is_dense() && !array.layout.is_dense())?;
        Some(Operand { layout: layout.reshape(&[array.len().checked_div(channels)?, channels]).ok()?, ..array })
    };
    let matrices: Vec<Operand> = arrays.into_iter().map_while(as_matrix).collect();
    matrices.try_into().unwrap_or(arrays)
}
