//! What the rungs of both ladders share.

use cuda_kernels::Gpu;
use cuda_kernels::internals::rows::NORM_HEADERS;
use cuda_kernels::tensor_core::joined;
use lesson::{Result, Run, Rung, SourceFile, source};

/// The block of the lesson's own rungs.
pub const THREADS: u32 = 256;
const HEADERS: [SourceFile; NORM_HEADERS.len() + 1] = joined(&NORM_HEADERS, &[source!("last_pass.cuh")]);

/// One of those, with its block and its headers.
pub const fn plain(rung: Rung) -> Rung {
    rung.headers(&HEADERS).define("THREADS", THREADS as i64)
}

pub fn handle(run: &Run) -> Result<Gpu> {
    Ok(Gpu::on_stream(&run.stream())?.fetching_compiler())
}

/// Starts the row of one of the library's kernels, and says whether it is to run. `gpu` then launches that row's file.
pub fn start(run: &mut Run, gpu: &Gpu, rung: Rung) -> Result<bool> {
    // SAFETY: the kernel is that rung's, or the user's file with the same parameters.
    Ok(run.rung(rung)?.map(|kernel| unsafe { gpu.substitute(kernel.loaded()) }).is_some())
}
