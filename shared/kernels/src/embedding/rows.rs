//! Arrays as the kernels see them: rows of channels, with any pitch.

use cudarc::driver::DeviceRepr;

use crate::Result;
use crate::handle::{Call, Operand};

/// `Rows` in `table.cuh`. The default has none.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Rows {
    pub address: u64,
    pub count: usize,
    pub pitch: usize,
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Rows {}

impl Rows {
    /// `None` unless the last dimension is contiguous, and the others space its rows evenly. A dense array always is so.
    fn of(array: Operand) -> Option<Self> {
        let (&channels, outer) = array.shape().split_last().unwrap_or((&1, &[]));
        let count = outer.iter().product();
        let matrix = array.layout.reshape(&[count, channels]).ok()?;
        let rows = Self { address: array.address, count, pitch: matrix.strides()[0] };
        (channels == 1 || matrix.strides()[1] == 1).then_some(rows)
    }

    /// The rows of an input, or else of a dense copy.
    pub fn read(call: &mut Call, input: Operand) -> Result<Self> {
        Self::of(input).map_or_else(|| call.dense(input).and_then(|dense| Self::read(call, dense)), Ok)
    }

    /// The rows of an output, or else of a dense stand-in; and whichever array that is.
    pub fn written(call: &mut Call, output: Operand, is_read: bool) -> Result<(Self, Operand)> {
        match Self::of(output) {
            Some(rows) => Ok((rows, output)),
            None => call.dense_output_at(output, 1, is_read).and_then(|dense| Self::written(call, dense, is_read)),
        }
    }

    /// Whether each row starts at a whole pack of `width` elements of `size` bytes.
    pub fn starts_at_packs(&self, width: usize, size: usize) -> bool {
        self.address.is_multiple_of((width * size) as u64) && self.pitch.is_multiple_of(width)
    }
}
