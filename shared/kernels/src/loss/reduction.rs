//! What every loss shares: turning its terms into the number that is asked for, and the gradient from above.

use cuda_kernels_runtime::{Program, grid};

use crate::handle::{Call, Operand};
use crate::{Error, Result, Scalar};

const THREADS: u32 = 1024;
/// The terms that one block adds up.
const SPAN: usize = 16 * THREADS as usize;
const TOTALS: Program = program!("totals.cu").define("THREADS", THREADS as i64).define("SPAN", SPAN as i64);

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

/// The options that every loss has.
#[derive(Clone, Copy)]
pub(super) struct Options<'a> {
    pub reduction: Reduction,
    pub dloss: Scalar<'a, f32>,
}

/// Their setters, for a builder with a field `options`.
macro_rules! loss_options {
    () => {
        /// What becomes of the terms. Unless set, the loss is their mean.
        pub fn reduction(mut self, reduction: crate::Reduction) -> Self {
            self.options.reduction = reduction;
            self
        }

        /// The gradient that arrives at the loss, which scales the gradient and not the loss. It is 1 unless set. Make
        /// it larger to keep `f16` gradients from underflowing, or 1/k to average k batches. Without a reduction it may
        /// also be an array like the loss.
        pub fn dloss(mut self, dloss: impl Into<crate::Scalar<'a, f32>>) -> Self {
            self.options.dloss = dloss.into();
            self
        }
    };
}
pub(super) use loss_options;

/// A loss's result and its `dloss`, checked and ready for a kernel.
pub(super) struct Outcome {
    pub reduces: bool,
    /// The address of the dense result.
    pub loss: u64,
    /// `Upstream` in upstream.cuh.
    pub dloss: u64,
    /// Whether that has an element for each term.
    pub has_each_dloss: bool,
    /// What the sum of the terms is divided by.
    pub divisor: f32,
}

impl<'a> Options<'a> {
    pub const DEFAULT: Self = Self { reduction: Reduction::Mean, dloss: Scalar::Host(1.0) };

    pub fn reduces(&self) -> bool {
        self.reduction != Reduction::None
    }

    pub fn specialize(&self, program: Program) -> Program {
        program.define("DLOSS_BY_VALUE", matches!(self.dloss, Scalar::Host(_)).into())
    }

    /// Checks `loss` and `dloss` against terms of this shape. Without a reduction, one vector will also do for each.
    pub fn prepare(&self, call: &mut Call<'a>, terms: &[usize], loss: Operand) -> Result<Outcome> {
        let (count, reduces) = (terms.iter().product(), self.reduces());
        let check = |array: Operand| match reduces {
            true if array.len() == 1 => Ok(()),
            true => Err(array.misfit("one number, since the loss has a reduction")),
            false => array.must_be([count]).or_else(|_| array.must_be(terms)),
        };
        check(loss)?;
        let divisor = match self.reduction {
            Reduction::None | Reduction::Sum => 1,
            Reduction::Mean => count,
            Reduction::BatchMean(rows) if count.is_multiple_of(rows) => rows,
            Reduction::BatchMean(rows) => {
                let message = format!("the loss has {count} terms, which do not divide into a batch of {rows}");
                return Err(Error::argument(message));
            }
        } as f32;
        let (dloss, has_each_dloss) = match self.dloss {
            Scalar::Host(value) => (value.to_bits().into(), false),
            Scalar::Device(view) if view.len() == 1 => (call.read("dloss", view)?.address, false),
            Scalar::Device(view) => {
                let dloss = call.read("dloss", view)?;
                check(dloss)?;
                (call.dense(dloss)?.address, true)
            }
        };
        Ok(Outcome { reduces, loss: call.dense_output(loss)?.address, dloss, has_each_dloss, divisor })
    }
}

impl Outcome {
    /// Where a kernel is to leave this many floats: its terms, or sums of some of them.
    pub fn room_for(&self, call: &mut Call, terms: usize) -> Result<u64> {
        if self.reduces { call.scratch(terms * size_of::<f32>()) } else { Ok(self.loss) }
    }

    /// Reduces them, if there is a reduction. Unless `counted` is 0, it is the address of the divisor.
    ///
    /// # Safety
    /// `terms` must be what [`room_for`](Self::room_for) gave for `n` of them.
    pub unsafe fn reduce(&self, call: &mut Call, terms: u64, n: usize, counted: u64) -> Result<()> {
        // SAFETY: the caller's promise, and a reduced loss is one float.
        if self.reduces { unsafe { sum(call, terms, n, (counted, self.divisor), self.loss) } } else { Ok(()) }
    }
}

/// Queues `*total = Σ terms / divisor`. The divisor is the address of a float, or if that is 0 the number beside it.
///
/// # Safety
/// `terms` must be the address of `n` floats, and `total` that of one.
unsafe fn sum(call: &mut Call, terms: u64, n: usize, divisor: (u64, f32), total: u64) -> Result<()> {
    let (gpu, blocks) = (call.gpu(), n.div_ceil(SPAN).max(1));
    let (kernel, config) = (gpu.load(&TOTALS)?, grid::blocks(blocks, THREADS)?);
    let (sums, (counted, known)) =
        if blocks == 1 { (total, divisor) } else { (call.scratch(blocks * size_of::<f32>())?, (0, 1.0)) };
    // SAFETY: the arguments match the kernel's, and `sums` has a float for each block.
    unsafe {
        launch_early!(gpu, kernel, config, terms, sums, n, counted, known)?;
        if blocks > 1 { sum(call, sums, blocks, divisor, total) } else { Ok(()) }
    }
}

/// Queues a count of the labels that are not ignored, and gives the address of that float.
///
/// # Safety
/// `labels` must be the address of `n` labels.
pub(super) unsafe fn count_labels(call: &mut Call, labels: u64, n: usize, ignored: i32) -> Result<u64> {
    let (gpu, blocks) = (call.gpu(), n.div_ceil(SPAN).max(1));
    let (kernel, config) = (gpu.load(&TOTALS.entry("count_labels"))?, grid::blocks(blocks, THREADS)?);
    let count = call.scratch((1 + blocks) * size_of::<f32>())?;
    let sums = if blocks == 1 { count } else { count + size_of::<f32>() as u64 };
    // SAFETY: the arguments match the kernel's, and `sums` has a float for each block.
    unsafe {
        launch!(gpu, kernel, config, labels, sums, n, ignored)?;
        if blocks > 1 {
            sum(call, sums, blocks, (0, 1.0), count)?;
        }
    }
    Ok(count)
}
