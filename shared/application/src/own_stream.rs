//! A lesson's rows are timed on the default stream, which cannot be captured as a graph. So those that need a graph work
//! on another.

use std::ops::Deref;
use std::sync::Arc;

use cuda_kernels::cudarc::driver::CudaStream;
use cuda_kernels::{Gpu, Graph};
use lesson::{Result, Run};

/// [`Gpu::capture`], for calls that fail with a lesson's errors.
pub fn capture(gpu: &Gpu, calls: impl FnOnce() -> Result<()>) -> Result<Graph> {
    let mut outcome = Ok(());
    let graph = gpu.capture(|| {
        outcome = calls();
        Ok(())
    });
    outcome.and_then(|()| Ok(graph?))
}

/// The library's handle, on a stream of its own.
pub struct OwnStream {
    gpu: Gpu,
    timed: Arc<CudaStream>,
}

impl OwnStream {
    /// On the run's device.
    pub fn new(run: &Run) -> Result<Self> {
        let timed = run.stream();
        Ok(Self { gpu: Gpu::on_stream(&timed.context().new_stream()?)?.fetching_compiler(), timed })
    }

    /// Makes what `queue` queues count in the row's time.
    pub fn timed<E: Into<lesson::Error>>(&self, queue: impl FnOnce() -> Result<(), E>) -> Result<()> {
        self.gpu.stream().join(&self.timed)?;
        queue().map_err(Into::into)?;
        Ok(self.timed.join(self.gpu.stream())?)
    }
}

impl Deref for OwnStream {
    type Target = Gpu;

    fn deref(&self) -> &Gpu {
        &self.gpu
    }
}
