//! The launches of the first rung: two for each column.

use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, PushKernelArg};
use lesson::{Kernel, Result, grid};

use crate::THREADS;

/// The rung's kernels, and the memory that they pass on to one another.
pub struct Steps {
    choose: CudaFunction,
    eliminate: CudaFunction,
    put_in_order: Kernel,
    work: CudaSlice<f32>,
    is_used: CudaSlice<i32>,
    pivot_row: CudaSlice<i32>,
    scaled: CudaSlice<f32>,
    factors: CudaSlice<f32>,
    batch: usize,
    n: usize,
}

impl Steps {
    pub fn new(stream: &Arc<CudaStream>, kernel: Kernel, batch: usize, n: usize) -> Result<Self> {
        Ok(Self {
            choose: kernel.function("choose")?,
            eliminate: kernel.function("eliminate")?,
            put_in_order: kernel,
            work: stream.alloc_zeros(batch * n * n)?,
            is_used: stream.alloc_zeros(batch * n)?,
            pivot_row: stream.alloc_zeros(batch * n)?,
            scaled: stream.alloc_zeros(batch * n)?,
            factors: stream.alloc_zeros(batch * n)?,
            batch,
            n,
        })
    }

    pub fn launch(
        &mut self,
        a: &CudaSlice<f32>,
        inverse: &mut CudaSlice<f32>,
        flags: &mut CudaSlice<i32>,
    ) -> Result<()> {
        let stream = a.stream();
        let per_matrix = grid::blocks(self.batch, THREADS)?;
        let per_entry = grid::blocks(self.work.len().div_ceil(THREADS as usize), THREADS)?;
        stream.memcpy_dtod(a, &mut self.work)?;
        stream.memset_zeros(&mut self.is_used)?;
        stream.memset_zeros(flags)?;

        for k in 0..self.n as i32 {
            let mut choose = stream.launch_builder(&self.choose);
            choose.arg(&self.work).arg(&mut self.is_used).arg(&mut self.pivot_row);
            choose.arg(&mut self.scaled).arg(&mut self.factors).arg(&mut *flags).arg(&k);
            // SAFETY: the arguments match the kernel's, and each buffer is sized for `batch` matrices of order n.
            unsafe { choose.launch(per_matrix) }?;

            let mut eliminate = stream.launch_builder(&self.eliminate);
            eliminate.arg(&mut self.work).arg(&self.pivot_row).arg(&self.scaled).arg(&self.factors);
            // SAFETY: as above.
            unsafe { eliminate.arg(&self.batch).arg(&k).launch(per_entry) }?;
        }
        let mut finish = stream.launch_builder(&self.put_in_order);
        finish.arg(&self.work).arg(&self.pivot_row).arg(&*flags).arg(inverse).arg(&self.batch);
        // SAFETY: as above.
        unsafe { finish.launch(per_entry) }?;
        Ok(())
    }
}
