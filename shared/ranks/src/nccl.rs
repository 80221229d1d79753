//! NCCL, NVIDIA's library of collectives. It is loaded here, because cudarc asks for `libnccl.so`, and pip's wheel and
//! the distributions' runtime packages have only `libnccl.so.2`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use application::Device;
use cuda_kernels_runtime::Compiler;
use cudarc::driver::{CudaStream, sys::CUstream};
use lesson::{Error, Result};
use libloading::Library;

use crate::World;
use crate::all_reduce::Bucket;

const FLOAT32: c_int = 7;
const SUM: c_int = 0;

/// Where rank 0's NCCL listens. It is made there, and handed to the others.
#[repr(C)]
struct UniqueId([u8; 128]);

#[repr(transparent)]
#[derive(Clone, Copy)]
struct Communicator(*mut c_void);

// SAFETY: NCCL lets one thread ask for a communicator's errors while another uses it.
unsafe impl Send for Communicator {}

/// The functions of nccl.h that are used.
#[derive(Clone, Copy)]
pub struct Functions {
    get_unique_id: unsafe extern "C" fn(*mut UniqueId) -> c_int,
    init_rank: unsafe extern "C" fn(*mut Communicator, c_int, UniqueId, c_int) -> c_int,
    all_reduce: unsafe extern "C" fn(u64, u64, usize, c_int, c_int, Communicator, CUstream) -> c_int,
    get_async_error: unsafe extern "C" fn(Communicator, *mut c_int) -> c_int,
    destroy: unsafe extern "C" fn(Communicator) -> c_int,
    error_string: unsafe extern "C" fn(c_int) -> *const c_char,
}

impl Functions {
    pub fn load(device: &Device) -> Result<Self> {
        if !device.is_gpu() {
            return Err(Error::unavailable("NCCL runs only on a GPU; --all-reduce ring runs anywhere"));
        }
        let in_wheel = || Compiler::MayBeFetched.for_device(device.gpu.context()).ok()?.find_library("nccl");
        // SAFETY: NCCL's initialisers are sound to run, it is never unloaded, and the types are those of nccl.h.
        let load = || unsafe {
            let library = Library::new("libnccl.so.2").ok().or_else(|| Library::new(in_wheel()?).ok())?;
            let library: &Library = Box::leak(Box::new(library));
            Some(Self {
                get_unique_id: *library.get("ncclGetUniqueId").ok()?,
                init_rank: *library.get("ncclCommInitRank").ok()?,
                all_reduce: *library.get("ncclAllReduce").ok()?,
                get_async_error: *library.get("ncclCommGetAsyncError").ok()?,
                destroy: *library.get("ncclCommDestroy").ok()?,
                error_string: *library.get("ncclGetErrorString").ok()?,
            })
        };
        let advice = "`pip install nvidia-nccl-cu13` (or -cu12) installs it, and --all-reduce ring needs none";
        load().ok_or_else(|| Error::unavailable(format!("NCCL (libnccl.so.2) was not found; {advice}")))
    }

    fn check(&self, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it gives a static string for any number.
        let cause = unsafe { CStr::from_ptr((self.error_string)(status)) }.to_string_lossy();
        Err(Error::failure(format!("NCCL failed: {cause}")))
    }
}

pub struct Nccl {
    functions: Functions,
    communicator: Communicator,
    stream: Arc<CudaStream>,
    /// Tells the thread that looks after the communicator to destroy it, and hears when it has.
    close: Sender<()>,
    closed: Receiver<()>,
}

impl Nccl {
    pub fn new(world: &World, functions: Functions, stream: &Arc<CudaStream>) -> Result<Self> {
        configure(world, stream)?;
        let mut id = UniqueId([0; 128]);
        if world.rank() == 0 {
            // SAFETY: `id` is as large as NCCL's.
            functions.check(unsafe { (functions.get_unique_id)(&mut id) })?;
        }
        // The other ranks add zeros, which makes the sum a broadcast.
        let id = UniqueId(world.sum(id.0.map(f64::from))?.map(|byte| byte as u8));
        let (mut communicator, watch) = (Communicator(std::ptr::null_mut()), world.tree.watch.clone());
        stream.context().bind_to_thread()?;
        let (rank, size) = (world.rank() as c_int, world.size() as c_int);
        // SAFETY: the pointer is to a live local, and the GPU's context is current.
        let status = unsafe { (functions.init_rank)(&mut communicator, size, id, rank) };
        functions.check(status).inspect_err(|_| watch.disown_collectives())?;

        // A kernel whose network has failed spins for ever, and only this call tells.
        let ((close, closing), (has_closed, closed)) = (channel(), channel::<()>());
        let look_after = move || {
            let (communicator, mut status, _has_closed) = (communicator, 0, has_closed);
            while closing.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                // SAFETY: the communicator lives until this thread destroys it.
                unsafe { (functions.get_async_error)(communicator, &mut status) };
                functions.check(status).unwrap_or_else(|error| watch.lose_contact(&error.to_string()));
            }
            // SAFETY: its owner is being dropped, and makes no more calls.
            unsafe { (functions.destroy)(communicator) };
        };
        let started = std::thread::Builder::new().spawn(look_after);
        started.map_err(|cause| Error::failure(format!("cannot watch NCCL: {cause}")))?;
        Ok(Self { functions, communicator, stream: stream.clone(), close, closed })
    }

    pub fn start(&self, Bucket { address, len, ready }: Bucket) -> Result<()> {
        self.stream.wait(&ready)?;
        let (all_reduce, stream) = (self.functions.all_reduce, self.stream.cu_stream());
        // SAFETY: the bucket has that many floats, and is kept alive until the stream has been waited for.
        self.functions.check(unsafe { all_reduce(address, address, len, FLOAT32, SUM, self.communicator, stream) })
    }
}

impl Drop for Nccl {
    /// Destroying it sends the last bytes. It may also wait for the other ranks, so a rank that fails alone gives up.
    fn drop(&mut self) {
        let _ = self.close.send(());
        let _ = self.closed.recv_timeout(Duration::from_secs(3));
    }
}

/// Sets NCCL's variables, but for those that the user has set.
fn configure(world: &World, stream: &CudaStream) -> Result<()> {
    let mut settings = Vec::new();
    if world.is_on_loopback {
        settings.push(("NCCL_SOCKET_IFNAME", "lo".into()));
    }
    // NCCL refuses two ranks on one GPU, unless each claims a machine of its own. They then talk over sockets.
    let mut gpus = world.tree.gather(world.size(), &stream.context().uuid()?.bytes.map(|byte| byte as u8))?;
    gpus.sort_by(f64::total_cmp);
    if gpus.windows(2).any(|pair| pair[0] == pair[1]) {
        settings.extend([("NCCL_HOSTID", format!("rank{}", world.rank())), ("NCCL_NET", "Socket".into())]);
        settings.push(("NCCL_IB_DISABLE", "1".into()));
    }
    for (name, value) in settings.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()) {
        // SAFETY: Rust's threads read the environment under a lock. NCCL has started no thread yet, and the driver's
        // have nothing to do: this thread is the one that gives them work.
        unsafe { std::env::set_var(name, value) };
    }
    Ok(())
}
