//! Where each sequence of a batch has got to.

use cuda_kernels_runtime::SourceFile;
use cudarc::driver::DeviceRepr;

use crate::handle::Call;
use crate::{Result, Scalar};

pub const HEADER: SourceFile = source!("position.cuh");

/// `Position` in `position.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Position {
    address: u64,
    stride: usize,
    value: i32,
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Position {}

impl Position {
    /// On the device there may be one number, or one for each of `batch` sequences.
    pub fn new<'a>(call: &mut Call<'a>, name: &'static str, scalar: Scalar<'a, i32>, batch: usize) -> Result<Self> {
        let numbers = match scalar {
            Scalar::Host(value) => return Ok(Self { value, ..Self::default() }),
            Scalar::Device(view) => call.read(name, view)?,
        };
        let stride = match numbers.len() {
            1 => 0,
            _ if numbers.shape() == [batch] => numbers.strides()[0],
            _ => return Err(numbers.misfit(&format!("one number, or one for each of the {batch} sequences"))),
        };
        Ok(Self { address: numbers.address, stride, value: 0 })
    }

    /// One more than the numbers on the device.
    pub fn next(self) -> Self {
        Self { value: 1, ..self }
    }
}
