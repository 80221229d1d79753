//! Launches the rungs. Each takes its matrices, of which the last is the output, and then the rows and the columns.

use cudarc::driver::{CudaContext, CudaStream, LaunchConfig, PushKernelArg};
use lesson::rows::{Operands, RowLayout};
use lesson::{Float, Kernel, Result, Rung, grid};

pub const FORWARD: Rung = lesson::rung!("5_on_chip.cu");
pub const BACKWARD: Rung = lesson::rung!("7_backward_on_chip.cu");

/// The variant of [`FORWARD`] or [`BACKWARD`] for matrices of this shape at these addresses, and its grid.
pub fn on_chip<T: Float>(
    context: &CudaContext,
    rung: Rung,
    matrices: &[u64],
    [rows, cols]: [usize; 2],
) -> Result<(Rung, LaunchConfig)> {
    let layout = RowLayout::new::<T>(context, cols, Operands { held: matrices.len() - 1, matrices, vectors: &[] })?;
    Ok((layout.specialize(rung).of_type::<T>(), layout.config(rows)?))
}

/// # Safety
/// `matrices` must be the kernel's, each of this shape, and `config` the grid that the kernel asks for.
pub unsafe fn launch(
    stream: &CudaStream,
    (kernel, config): (&Kernel, LaunchConfig),
    matrices: &[u64],
    [rows, cols]: [usize; 2],
) -> Result<()> {
    let [cols] = grid::as_ints([cols])?;
    let mut builder = stream.launch_builder(kernel);
    for matrix in matrices {
        builder.arg(matrix);
    }
    // SAFETY: the caller vouches for the matrices and the grid, and every rung ends with these two arguments.
    unsafe { builder.arg(&rows).arg(&cols).launch(config) }?;
    Ok(())
}
