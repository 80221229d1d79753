//! Arrays as sequences of elements, for the kernels that treat each element alike.

use cuda_kernels_runtime::grid;
use cudarc::driver::{DeviceRepr, LaunchConfig};

use super::divisor::Divisor;
use super::rows::pitch_of;
use crate::handle::{Call, Operand};
use crate::{Result, copy};

/// A `Divisor` finds the row of an element only in an array of at most so many.
const MOST_WITH_GAPS: usize = 1 << 31;
/// Shorter rows would waste most of each sector, and leave the kernel no packs. They are copied.
const LEAST_ROW: usize = 8;

/// `Elements` in pitch.cuh. A variant without `PITCHED` reads only the address, which is 0 for an array that is absent.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Elements {
    pub address: u64,
    gap: i64,
    cols: Divisor,
    padding: u32,
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Elements {}

/// Gathers the arrays of one launch, which all have one shape and are not empty.
pub(crate) struct Flat {
    /// The order in which the kernel walks the dimensions.
    axes: Vec<usize>,
    len: usize,
    /// Addresses and distances in bytes, which must be aligned for the kernel to use packs.
    offsets: Vec<u64>,
    pub is_pitched: bool,
}

impl Flat {
    /// For a kernel that needs each element's row-major index.
    pub fn in_row_major_order(like: Operand) -> Self {
        Self { axes: (0..like.shape().len()).collect(), len: like.len(), offsets: Vec::new(), is_pitched: false }
    }

    /// For one that does not. Arrays that are all transposed alike then cost no copy.
    pub fn in_order_of(array: Operand) -> Self {
        Self { axes: copy::memory_order(array), ..Self::in_row_major_order(array) }
    }

    /// An input as it lies, or a dense copy if it does not consist of evenly spaced runs of neighbours.
    pub fn input(&mut self, call: &mut Call, array: Operand) -> Result<Elements> {
        self.take(array, |array| call.dense(array))
    }

    /// The same for an output, whose contents matter only if it `is_read` too.
    pub fn output(&mut self, call: &mut Call, array: Operand, is_read: bool) -> Result<Elements> {
        self.take(array, |array| call.dense_output_at(array, 1, is_read))
    }

    /// Notes a dense array that the kernel also moves in packs.
    pub fn also_at(&mut self, address: u64) {
        self.offsets.push(address);
    }

    /// As `grid::tiles_then_elements`.
    pub fn grid(&self, tile: usize, threads: u32) -> Result<(u32, LaunchConfig)> {
        grid::tiles_then_elements(self.len, tile, threads, &self.offsets)
    }

    fn take(&mut self, array: Operand, stage: impl FnOnce(Operand) -> Result<Operand>) -> Result<Elements> {
        let array = Operand { layout: array.layout.permute(&self.axes)?, ..array };
        let Some((cols, pitch)) = self.rows_with_gaps(array) else {
            let address = stage(array)?.address;
            self.offsets.push(address);
            return Ok(Elements { address, ..Elements::default() });
        };
        self.is_pitched = true;
        self.offsets.extend([cols, pitch].map(|elements| (elements * array.element.size()) as u64));
        self.offsets.push(array.address);
        let gap = pitch as i64 - cols as i64;
        Ok(Elements { address: array.address, gap, cols: Divisor::new(cols as u32), padding: 0 })
    }

    /// The length and the pitch of its rows, if it has gaps that a kernel can step over.
    fn rows_with_gaps(&self, array: Operand) -> Option<(usize, usize)> {
        if array.layout.is_dense() || self.len > MOST_WITH_GAPS {
            return None;
        }
        let lengths = (1..array.shape().len()).map(|first| array.shape()[first..].iter().product::<usize>());
        let mut lengths = lengths.filter(|&cols| cols >= LEAST_ROW);
        lengths.find_map(|cols| Some((cols, pitch_of(array.layout, [self.len / cols, cols])?)))
    }
}
