//! Runs the library's kernels as rungs.

use cuda_kernels::Gpu;
use lesson::{Result, Run, Rung};

pub fn handle(run: &Run) -> Result<Gpu> {
    Ok(Gpu::on_stream(&run.stream())?.fetching_compiler())
}

/// Starts the row of one of the library's kernels, and says whether it is to run. `gpu` then launches that row's file.
pub fn start(run: &mut Run, gpu: &Gpu, rung: Rung) -> Result<bool> {
    // SAFETY: the kernel is that rung's, or the user's file with the same parameters.
    Ok(run.rung(rung)?.map(|kernel| unsafe { gpu.substitute(kernel.loaded()) }).is_some())
}
