//! cuSPARSE behind small owning types, and a plain kernel to compare it with.

mod handle;
#[doc(hidden)] // For the lessons that time cuSPARSE.
pub mod tuned;

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, PushKernelArg};
use formats::Csr;
pub use handle::Cusparse;
use lesson::{Error, Kernel, Result, Rung, grid};

/// The kernel for [`DeviceCsr::times_by_warps`].
pub const WARP_PER_ROW: Rung = lesson::rung!("warp_per_row.cu");

/// A [`Csr`] matrix in device memory.
pub struct DeviceCsr {
    shape: [usize; 2],
    offsets: CudaSlice<u32>,
    columns: CudaSlice<u32>,
    values: CudaSlice<f32>,
}

impl DeviceCsr {
    /// Copies `matrix` to the device, once its indices are seen to be in range: neither cuSPARSE nor a kernel checks.
    pub fn upload(stream: &Arc<CudaStream>, matrix: &Csr) -> Result<Self> {
        let Csr { shape: shape @ [rows, width], offsets, columns, values } = matrix;
        let is_sound = offsets.len() == rows + 1
            && offsets.is_sorted()
            && (offsets[0], offsets[*rows] as usize, columns.len()) == (0, values.len(), values.len())
            && values.len().max(*rows).max(*width) <= Csr::LIMIT
            && columns.iter().all(|&column| (column as usize) < *width);
        if !is_sound {
            return Err(Error::input("the sparse matrix's offsets or columns are out of range"));
        }
        let (offsets, columns, values) =
            (stream.clone_htod(offsets)?, stream.clone_htod(columns)?, stream.clone_htod(values)?);
        Ok(Self { shape: *shape, offsets, columns, values })
    }

    /// Copies it back to the host, and puts each row in order of column, which cuSPARSE does not do.
    pub fn download(&self) -> Result<Csr> {
        let stream = self.offsets.stream();
        let (offsets, columns) = (stream.clone_dtoh(&self.offsets)?, stream.clone_dtoh(&self.columns)?);
        let unsorted = Csr { shape: self.shape, offsets, columns, values: stream.clone_dtoh(&self.values)? };
        Csr::from_rows(self.shape, |row| {
            let mut entries: Vec<_> = unsorted.row(row).map(|(column, value)| (column as u32, value)).collect();
            entries.sort_by_key(|&(column, _)| column);
            entries
        })
    }

    /// Its offsets, columns and values, for a kernel's arguments.
    pub fn arrays(&self) -> (&CudaSlice<u32>, &CudaSlice<u32>, &CudaSlice<f32>) {
        (&self.offsets, &self.columns, &self.values)
    }

    /// The bytes of those three.
    pub fn num_bytes(&self) -> usize {
        self.offsets.num_bytes() + self.columns.num_bytes() + self.values.num_bytes()
    }

    /// y = A·x, with a warp for each row.
    ///
    /// # Safety
    /// `kernel` must be [`WARP_PER_ROW`], or one with the same parameters that stays within the arrays.
    pub unsafe fn times_by_warps(&self, kernel: &Kernel, x: &CudaSlice<f32>, y: &mut CudaSlice<f32>) -> Result<()> {
        self.check_operands(x.len(), y.len(), 1)?;
        let (rows, mut launch) = (self.shape[0], self.offsets.stream().launch_builder(kernel));
        launch.arg(&self.offsets).arg(&self.columns).arg(&self.values).arg(x).arg(y).arg(&rows);
        // SAFETY: the caller vouches for the kernel, and the lengths and indices have been checked.
        unsafe { launch.launch(grid::blocks(rows.div_ceil(8), 256)?) }?;
        Ok(())
    }

    fn check_operands(&self, x: usize, y: usize, width: usize) -> Result<()> {
        let [rows, columns] = self.shape;
        if [Some(x), Some(y)] == [columns.checked_mul(width), rows.checked_mul(width)] {
            return Ok(());
        }
        Err(Error::input(format!("arrays of {x} and {y} floats do not fit a {rows}x{columns} matrix")))
    }
}
