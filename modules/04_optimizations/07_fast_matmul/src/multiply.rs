//! Multiplies by a table: forms every product's factors, multiplies them, and combines the products into C.

use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaSlice, CudaStream, PushKernelArg};
use lesson::{Kernel, Result, Rung, SourceFile, grid, rung};

use crate::table::{Table, shapes};

const THREADS: usize = 256;

/// A table, and `combine.cu` compiled for it.
pub struct Scheme {
    pub table: Table,
    pub rung: Rung,
}

impl Scheme {
    pub fn new(name: &'static str, table: Table) -> Self {
        // A rung's files live as long as the program does. These are a few kilobytes for each case.
        let headers = vec![SourceFile::new("table.cuh", table.header().leak())].leak();
        Self { table, rung: rung!("combine.cu").named(name).headers(headers) }
    }
}

/// What one scheme needs at one size.
pub struct Plan {
    stream: Arc<CudaStream>,
    kernels: [CudaFunction; 3],
    /// Each product's left factor, right factor and result.
    scratch: [CudaSlice<f32>; 3],
    rank: usize,
    size: [usize; 3],
    block_size: [usize; 3],
}

impl Plan {
    pub fn new(stream: &Arc<CudaStream>, kernel: &Kernel, table: &Table, size: [usize; 3]) -> Result<Self> {
        let (rank, block_size) = (table.rank(), table.block_size(size));
        let [left, right, products] = shapes(block_size).map(|[rows, cols]| stream.alloc_zeros(rank * rows * cols));
        let kernels = [kernel.function("factors_of_a")?, kernel.function("factors_of_b")?, kernel.function("combine")?];
        Ok(Self { stream: stream.clone(), kernels, scratch: [left?, right?, products?], rank, size, block_size })
    }

    /// # Safety
    /// The buffers must have the size that was planned, and the kernels must have been compiled for the same table.
    pub unsafe fn launch(&mut self, a: &CudaSlice<f32>, b: &CudaSlice<f32>, c: &mut CudaSlice<f32>) -> Result<()> {
        let Self { stream, kernels, scratch: [left, right, products], rank, size, block_size } = self;
        let lengths = shapes(*block_size).map(|[rows, cols]| rows * cols);
        let add = |matrix: usize, from: &CudaSlice<f32>, to: &mut CudaSlice<f32>| -> Result<()> {
            let config = grid::blocks(lengths[matrix].div_ceil(THREADS), THREADS as u32)?;
            let [rows, cols] = shapes(*size)[matrix].map(|extent| extent as i32);
            // SAFETY: these are the kernel's arguments: one is the matrix, and the other has a block for each product.
            unsafe { stream.launch_builder(&kernels[matrix]).arg(from).arg(to).arg(&rows).arg(&cols).launch(config) }?;
            Ok(())
        };

        add(0, a, left)?;
        add(1, b, right)?;
        for r in 0..*rank {
            let [a, b, c] = lengths.map(|length| r * length..(r + 1) * length);
            tiled_matmul::ladder::pipelined(
                stream,
                &left.slice(a),
                &right.slice(b),
                &mut products.slice_mut(c),
                *block_size,
            )?;
        }
        add(2, products, c)
    }
}
