//! Sums buckets of a gradient over the ranks, on a second stream, while the first goes on with the backward pass.

use std::rc::Rc;
use std::sync::Arc;

use application::Device;
use cuda_kernels::{Error as ArgumentError, Gpu, ViewMut};
use cuda_kernels_runtime::{Allocation, Owner};
use cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE as NOT_CAPTURING;
use cudarc::driver::{CudaEvent, CudaStream};
use lesson::{Error, Result};

use crate::nccl::{Functions, Nccl};
use crate::ring::Ring;
use crate::tree::Tree;
use crate::{Method, World};

/// Above the default of 0, so that a sum's blocks need not queue behind those of a long matmul.
const PRIORITY: i32 = -1;

/// Floats on the device, and the event after which they may be read.
pub(crate) struct Bucket {
    pub address: u64,
    pub len: usize,
    pub ready: CudaEvent,
}

enum Backend {
    /// One rank's sums are its own values.
    Alone,
    Ring(Ring),
    Nccl(Nccl),
}

/// Sums `f32` arrays over the ranks, in place. It does not divide by their number, so scale the loss. In a world of
/// one it does nothing.
pub struct AllReduce {
    backend: Backend,
    method: Method,
    stream: Arc<CudaStream>,
    /// The arrays of the buckets that are under way.
    in_use: Vec<Arc<Allocation>>,
    tree: Rc<Tree>,
}

impl AllReduce {
    /// Every rank must make one, and only one.
    pub fn new(world: &World, device: &Device) -> Result<Self> {
        let asked = world.method;
        world.agree("--all-reduce", format!("{asked:?}").as_bytes())?;
        let nccl = match asked {
            Some(Method::Nccl) => Some(Functions::load(device)?),
            None if world.size() > 1 => Functions::load(device).ok(),
            _ => None,
        };
        let [lacking] = world.sum([f64::from(nccl.is_none())])?;
        let nccl = nccl.filter(|_| lacking == 0.0);
        let method = if nccl.is_some() { Method::Nccl } else { Method::Ring };

        let stream = device.gpu.context().new_stream_with_priority(PRIORITY)?;
        let backend = match (world.ring.take(), nccl) {
            _ if world.size() == 1 => Backend::Alone,
            (None, _) => return Err(Error::failure("a world has only one AllReduce")),
            (_, Some(functions)) => Backend::Nccl(Nccl::new(world, functions, &stream)?),
            (Some(links), None) => Backend::Ring(Ring::new(world, links, &stream)?),
        };
        Ok(Self { backend, method, stream, in_use: Vec::new(), tree: world.tree.clone() })
    }

    /// The method that was chosen.
    pub fn method(&self) -> Method {
        self.method
    }

    /// Starts to sum a bucket, as soon as the work queued on `gpu` so far is done. It does not wait. The bucket is a
    /// part of an `Array` with no gaps, which nothing may read or write until [`finish`](Self::finish).
    ///
    /// With several ranks it cannot be captured: make a graph of the work between two calls instead.
    pub fn start<'a>(&mut self, gpu: &Gpu, bucket: impl Into<ViewMut<'a, f32>>) -> Result<()> {
        let (owner, offset, layout) = bucket.into().into_parts();
        let memory = match owner {
            Owner::Array(memory) if layout.is_dense() && memory.stream() == gpu.stream() => memory,
            _ => return Err(ArgumentError::argument("a bucket must have no gaps, in an Array of this handle").into()),
        };
        if layout.is_empty() || matches!(self.backend, Backend::Alone) {
            return Ok(());
        } else if gpu.stream().capture_status()? != NOT_CAPTURING {
            return Err(ArgumentError::argument("cannot sum over the ranks inside a capture").into());
        }
        let address = memory.address() + (offset * size_of::<f32>()) as u64;
        let bucket = Bucket { address, len: layout.len(), ready: gpu.stream().record_event(None)? };
        self.in_use.push(memory.clone());
        self.tree.watch.start_collective();
        match &mut self.backend {
            Backend::Alone => {}
            Backend::Ring(ring) => ring.start(bucket),
            Backend::Nccl(nccl) => nccl.start(bucket).inspect_err(|_| self.tree.watch.disown_collectives())?,
        }
        Ok(())
    }

    /// Makes the work that is queued on `gpu` from now on wait for all the sums. With NCCL the host does not wait.
    /// With the ring it does, since it carries the bytes.
    pub fn finish(&mut self, gpu: &Gpu) -> Result<()> {
        if !self.in_use.is_empty() {
            self.wait_for_ring().inspect_err(|_| self.tree.watch.disown_collectives())?;
            gpu.stream().join(&self.stream)?;
            self.in_use.clear();
        }
        Ok(())
    }

    fn wait_for_ring(&mut self) -> Result<()> {
        if let Backend::Ring(ring) = &mut self.backend { ring.wait() } else { Ok(()) }
    }
}

impl Drop for AllReduce {
    /// The other ranks count on the sums that this one has started.
    fn drop(&mut self) {
        if self.wait_for_ring().and_then(|()| Ok(self.stream.synchronize()?)).is_err() {
            self.tree.watch.disown_collectives();
        }
    }
}
