//! Turns a loss's terms into the number that is asked for.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DeviceSlice, PushKernelArg};
use lesson::{Error, Result, Rung, check_buffer, grid};

const THREADS: u32 = 1024;
/// The terms that one block adds up.
const SPAN: usize = 16 * THREADS as usize;
const TOTALS: Rung = lesson::rung!("totals.cu").define("THREADS", THREADS as i64).define("SPAN", SPAN as i64);
const FLOAT_BYTES: u64 = size_of::<f32>() as u64;

/// What becomes of a loss's terms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// They are the result.
    None,
    /// Their sum.
    Sum,
    /// Their mean, which is NaN if there are none.
    #[default]
    Mean,
    /// Their sum divided by this number of rows: PyTorch's `batchmean`, which makes KL divergence that of the textbook.
    BatchMean(usize),
}

/// What a sum is divided by.
#[derive(Clone, Copy)]
pub(crate) enum Divisor {
    Known(f32),
    /// The address of a float.
    Counted(u64),
}

/// A reduction and its workspace.
#[derive(Debug)]
pub(crate) struct Reducer {
    pub reduction: Reduction,
    workspace: Option<CudaSlice<f32>>,
}

/// Addresses in a workspace.
#[derive(Clone, Copy)]
pub(crate) struct Places {
    /// Where a kernel is to leave its terms. Each level of their sums has room after them.
    pub terms: u64,
    /// One float.
    pub count: u64,
}

impl Reducer {
    pub fn new(reduction: Reduction) -> Self {
        Self { reduction, workspace: None }
    }

    pub fn reduces(&self) -> bool {
        self.reduction != Reduction::None
    }

    /// Fails unless `loss` and `dloss` suit this many terms. Returns what their sum is to be divided by.
    pub fn check(
        &self,
        stream: &CudaStream,
        terms: usize,
        loss: &impl DeviceSlice<f32>,
        dloss: Option<&dyn DeviceSlice<f32>>,
    ) -> Result<f32> {
        let len = if self.reduces() { 1 } else { terms };
        check_buffer(stream, "loss", loss, [len])?;
        dloss.map_or(Ok(()), |dloss| check_buffer(stream, "dloss", dloss, [len]))?;
        match self.reduction {
            Reduction::None | Reduction::Sum => Ok(1.0),
            Reduction::Mean => Ok(terms as f32),
            Reduction::BatchMean(rows) if terms.is_multiple_of(rows) => Ok(rows as f32),
            Reduction::BatchMean(rows) => {
                Err(Error::input(format!("the loss has {terms} terms, which do not divide into a batch of {rows}")))
            }
        }
    }

    /// Makes room for `terms` terms. If there is no reduction, they go straight to `loss`.
    pub fn reserve(&mut self, stream: &Arc<CudaStream>, terms: usize, loss: u64) -> Result<Places> {
        if !self.reduces() {
            return Ok(Places { terms: loss, count: 0 });
        }
        // Each level is a SPAN-th of the one before, rounded up, and no array has as many as five.
        let len = 1 + terms + terms / (SPAN - 1) + 5;
        let kept = self.workspace.take().filter(|kept| kept.len() >= len && Arc::ptr_eq(kept.stream(), stream));
        // SAFETY: every launch writes what the next reads.
        let workspace = self.workspace.insert(kept.map_or_else(|| unsafe { stream.alloc(len) }, Ok)?);
        // The workspace never leaves its stream, which orders all uses of it.
        let count = workspace.device_ptr(stream).0;
        Ok(Places { terms: count + FLOAT_BYTES, count })
    }
}

/// Queues `*total = Σ terms / divisor`.
///
/// # Safety
/// `terms` must be the [`Places::terms`] of a workspace for at least `n`, and the other addresses those of floats.
pub(crate) unsafe fn sum(stream: &CudaStream, terms: u64, n: usize, divisor: Divisor, total: u64) -> Result<()> {
    let (kernel, blocks) = (TOTALS.load(stream.context())?, n.div_ceil(SPAN).max(1));
    let sums = if blocks == 1 { total } else { terms + n as u64 * FLOAT_BYTES };
    let (counted, known) = match divisor {
        _ if blocks > 1 => (0, 1.0),
        Divisor::Known(known) => (0, known),
        Divisor::Counted(address) => (address, 1.0),
    };
    let mut builder = stream.launch_builder(&kernel);
    // SAFETY: the arguments match the kernel's, and the workspace has room for a sum from each block.
    unsafe {
        builder.arg(&terms).arg(&sums).arg(&n).arg(&counted).arg(&known).launch(grid::blocks(blocks, THREADS)?)?;
        if blocks > 1 { sum(stream, sums, blocks, divisor, total) } else { Ok(()) }
    }
}

/// Queues a count of the labels that are not ignored, into [`Places::count`].
///
/// # Safety
/// `labels` must be the address of `n` labels, and `places` those of a workspace for at least `n`.
pub(crate) unsafe fn count_labels(
    stream: &CudaStream,
    labels: u64,
    n: usize,
    ignored: i32,
    places: Places,
) -> Result<()> {
    let (kernel, blocks) = (TOTALS.entry("count_labels").load(stream.context())?, n.div_ceil(SPAN).max(1));
    let sums = if blocks == 1 { places.count } else { places.terms };
    let mut builder = stream.launch_builder(&kernel);
    // SAFETY: the arguments match the kernel's, and the workspace has room for a count from each block.
    unsafe {
        builder.arg(&labels).arg(&sums).arg(&n).arg(&ignored).launch(grid::blocks(blocks, THREADS)?)?;
        if blocks > 1 { sum(stream, sums, blocks, Divisor::Known(1.0), places.count) } else { Ok(()) }
    }
}
