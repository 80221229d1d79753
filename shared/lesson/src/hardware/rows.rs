//! The runtime's layout of rows, for a lesson's own rung that includes `rows.cuh`.

use cuda_kernels_runtime::rows;
pub use cuda_kernels_runtime::rows::Operands;
use cudarc::driver::{CudaContext, CudaFunction, CudaStream, LaunchConfig};

use crate::{Float, Result, Rung};

/// [`rows::RowLayout`], with a lesson's rungs and errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowLayout(rows::RowLayout);

#[allow(missing_docs)]
impl RowLayout {
    pub fn new<T: Float>(context: &CudaContext, cols: usize, operands: Operands) -> Result<Self> {
        Ok(Self(rows::RowLayout::new::<T>(context, cols, operands)?))
    }

    pub fn for_many_rows<T: Float>(context: &CudaContext, cols: usize, operands: Operands) -> Result<Self> {
        Ok(Self(rows::RowLayout::for_many_rows::<T>(context, cols, operands)?))
    }

    pub fn for_one_pass<T: Float>(context: &CudaContext, cols: usize, operands: Operands) -> Result<Self> {
        Ok(Self(rows::RowLayout::for_one_pass::<T>(context, cols, operands)?))
    }

    pub fn specialize(&self, rung: Rung) -> Rung {
        rung.with_program(self.0.specialize(rung.program()))
    }

    pub fn config(&self, rows: usize) -> Result<LaunchConfig> {
        Ok(self.0.config(rows)?)
    }

    pub fn resident_teams(&self, stream: &CudaStream, kernel: &CudaFunction, most: usize) -> Result<usize> {
        Ok(self.0.resident_teams(stream, kernel, most)?)
    }

    pub fn keeps_columns(&self) -> bool {
        self.0.keeps_columns()
    }
}
