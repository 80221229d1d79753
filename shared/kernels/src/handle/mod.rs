//! The handle, which owns the stream, the loaded kernels and the scratch memory.

#[allow(missing_docs)] // Its users are hidden from the documentation.
mod call;
mod dependent_launch;
mod graph;
mod scalar;
mod scratch;
mod tables;
mod transfer;

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use cuda_kernels_runtime::{Compiler, Kernel, Program, grid, kernel};
use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
use cudarc::driver::{CudaContext, CudaStream, sys};

pub(crate) use call::AnyFloats;
pub use call::{Call, Operand};
pub use dependent_launch::{launch_early, untyped};
pub use graph::Graph;
pub use scalar::Scalar;

use crate::{Error, ErrorKind, Result};
use graph::{Memory, Recording};
use scratch::Scratch;
use tables::Tables;

/// A stream on one GPU, with the kernels and the scratch memory of the operations that have run on it.
///
/// Operations run in the order of their calls. A handle can move to another thread, but two threads cannot share one.
pub struct Gpu {
    stream: Arc<CudaStream>,
    compiler: Compiler,
    capability: (u32, u32),
    multiprocessors: usize,
    most_shared_bytes: usize,
    kernels: RefCell<HashMap<Program, Kernel>>,
    scratch: Scratch,
    counters: Scratch,
    tables: Tables,
    recording: RefCell<Option<Recording>>,
    /// What graphs that were captured through cudarc use.
    captured: RefCell<Memory>,
    identity: Arc<()>,
}

impl Gpu {
    /// A new stream on the GPU of this number, counted from 0.
    pub fn new(ordinal: usize) -> Result<Self> {
        let absent = |why: String| Error::new(ErrorKind::NoDevice, format!("GPU {ordinal} cannot be used: {why}"));
        // SAFETY: the driver's initialisers are sound to run. cudarc would panic if it were absent.
        if !unsafe { sys::is_culib_present() } {
            return Err(absent("no NVIDIA driver was found. `cuda_emu -- PROGRAM` runs a program without one".into()));
        }
        let context = CudaContext::new(ordinal).map_err(|error| match Error::from(error) {
            error if error.kind() == ErrorKind::OutOfMemory => error,
            error => absent(error.to_string()),
        })?;
        Self::on_stream(&context.new_stream()?)
    }

    /// Queues its work on a stream of yours.
    pub fn on_stream(stream: &Arc<CudaStream>) -> Result<Self> {
        Ok(Self {
            stream: stream.clone(),
            compiler: Compiler::Installed,
            capability: kernel::compute_capability(stream.context())?,
            multiprocessors: grid::multiprocessors(stream.context())?,
            most_shared_bytes: stream
                .context()
                .attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                .max(48 << 10) as usize,
            kernels: RefCell::default(),
            scratch: Scratch::undefined(),
            counters: Scratch::zeroed(),
            tables: Tables::default(),
            recording: RefCell::default(),
            captured: RefCell::default(),
            identity: Arc::default(),
        })
    }

    /// Lets it download NVIDIA's compiler, NVRTC, if this machine has none. Without this, nothing uses the network.
    #[must_use]
    pub fn fetching_compiler(self) -> Self {
        Self { compiler: Compiler::MayBeFetched, ..self }
    }

    /// Its stream, for cudarc's calls and for kernels of your own.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// Waits for all that has been queued.
    pub fn synchronize(&self) -> Result<()> {
        self.refuse_in_capture("wait for the GPU")?;
        Ok(self.stream.synchronize()?)
    }
}

/// For operations, and for the lessons that run their kernels.
#[doc(hidden)]
impl Gpu {
    pub fn context(&self) -> &Arc<CudaContext> {
        self.stream.context()
    }

    pub fn capability(&self) -> (u32, u32) {
        self.capability
    }

    pub fn multiprocessors(&self) -> usize {
        self.multiprocessors
    }

    /// What one block may ask for.
    pub fn most_shared_bytes(&self) -> usize {
        self.most_shared_bytes
    }

    /// Compiles and loads `program` the first time, and looks it up afterwards.
    pub fn load(&self, program: &Program) -> Result<Kernel> {
        if let Some(kernel) = self.kernels.borrow().get(program) {
            return Ok(kernel.clone());
        }
        let kernel = Kernel::load(program, self.context(), self.compiler)?;
        self.kernels.borrow_mut().insert(*program, kernel.clone());
        Ok(kernel)
    }

    /// From now on, operations launch `kernel` wherever they would launch its program: a reader's `--kernel`.
    ///
    /// # Safety
    /// It must take the same arguments as the program's own file, and touch no other memory.
    pub unsafe fn substitute(&self, kernel: &Kernel) {
        self.kernels.borrow_mut().insert(*kernel.program(), kernel.clone());
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu").field("ordinal", &self.context().ordinal()).finish_non_exhaustive()
    }
}
