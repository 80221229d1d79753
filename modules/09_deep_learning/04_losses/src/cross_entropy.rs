//! Softmax cross-entropy.

use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaFunction, CudaStream, DevicePtr, DevicePtrMut, DeviceRepr, DeviceSlice, LaunchConfig,
    PushKernelArg,
};
use lesson::rows::{Operands, RowLayout};
use lesson::{Error, Float, Result, Rung, SourceFile, check_buffer, grid};

use crate::reduction::{self, Divisor, Reducer, Reduction};

/// The headers in this crate's kernels folder.
pub const HEADERS: &[SourceFile] = &[lesson::source!("labels.cuh")];
const RUNG: Rung = lesson::rung!("3_on_chip.cu").headers(HEADERS);

/// −ln softmax(logits)\[label\], with a term for each row of logits. There are as many rows as labels.
///
/// A label that is neither a class nor the ignored one makes its row's loss and gradient NaN, where PyTorch would stop
/// the program. [The crate's page](crate) has an example, and explains `loss` and `dloss`, and the errors.
#[derive(Debug)]
pub struct CrossEntropy {
    classes: usize,
    ignore_index: i32,
    reducer: Reducer,
    launches: Option<Vec<(CudaFunction, LaunchConfig)>>,
}

/// `Batch` in labels.cuh.
#[repr(C)]
#[derive(Default)]
struct Batch {
    logits: u64,
    labels: u64,
    dloss: u64,
    counted: u64,
    losses: u64,
    dlogits: u64,
    rows: usize,
    cols: i32,
    ignore_index: i32,
    divisor: f32,
    dloss_per_row: bool,
}

// SAFETY: it is plain data, laid out as the kernel's struct is.
unsafe impl DeviceRepr for Batch {}

impl CrossEntropy {
    /// For rows of this many logits, from 1 to 2³⁰. As in PyTorch, the label −100 is ignored.
    pub fn new(classes: usize, reduction: Reduction) -> Self {
        Self { classes, ignore_index: -100, reducer: Reducer::new(reduction), launches: None }
    }

    /// Ignores this label in place of −100. Its rows have no loss and no gradient, and a mean does not count them.
    #[must_use]
    pub fn ignore_index(self, ignore_index: i32) -> Self {
        Self { ignore_index, ..self }
    }

    /// The loss alone.
    pub fn forward<T: Float>(
        &mut self,
        stream: &Arc<CudaStream>,
        logits: &impl DevicePtr<T>,
        labels: &impl DevicePtr<i32>,
        loss: &mut impl DevicePtrMut<f32>,
    ) -> Result<()> {
        let divisor = self.check(stream, logits, labels, loss, None)?;
        let (logits, _reading) = logits.device_ptr(stream);
        self.launch::<T>(stream, labels, loss, divisor, Batch { logits, ..Batch::default() })
    }

    /// The loss and its gradient.
    pub fn forward_backward<T: Float>(
        &mut self,
        stream: &Arc<CudaStream>,
        logits: &impl DevicePtr<T>,
        labels: &impl DevicePtr<i32>,
        dloss: &impl DevicePtr<f32>,
        loss: &mut impl DevicePtrMut<f32>,
        dlogits: &mut impl DevicePtrMut<T>,
    ) -> Result<()> {
        let divisor = self.check(stream, logits, labels, loss, Some(dloss))?;
        check_buffer(stream, "dlogits", dlogits, [labels.len(), self.classes])?;
        let ((logits, _reading), (dloss, _also_reading)) = (logits.device_ptr(stream), dloss.device_ptr(stream));
        let (dlogits, _writing) = dlogits.device_ptr_mut(stream);
        self.launch::<T>(stream, labels, loss, divisor, Batch { logits, dloss, dlogits, ..Batch::default() })
    }

    /// As [`forward_backward`](Self::forward_backward), but the gradient replaces the logits, which are often a model's
    /// largest array.
    pub fn forward_backward_in_place<T: Float>(
        &mut self,
        stream: &Arc<CudaStream>,
        logits: &mut impl DevicePtrMut<T>,
        labels: &impl DevicePtr<i32>,
        dloss: &impl DevicePtr<f32>,
        loss: &mut impl DevicePtrMut<f32>,
    ) -> Result<()> {
        let divisor = self.check(stream, logits, labels, loss, Some(dloss))?;
        let ((logits, _writing), (dloss, _reading)) = (logits.device_ptr_mut(stream), dloss.device_ptr(stream));
        self.launch::<T>(stream, labels, loss, divisor, Batch { logits, dloss, dlogits: logits, ..Batch::default() })
    }

    /// The variant of the kernel, and its grid. `matrices` has the address of the logits, and of the gradient if any.
    #[doc(hidden)]
    pub fn rung<T: Float>(&self, context: &CudaContext, rows: usize, matrices: &[u64]) -> Result<(Rung, LaunchConfig)> {
        let choose = if matrices.len() == 1 { RowLayout::for_one_pass::<T> } else { RowLayout::new::<T> };
        let layout = choose(context, self.classes, Operands { held: 1, matrices, vectors: &[] })?;
        Ok((layout.specialize(RUNG).of_type::<T>(), layout.config(rows)?))
    }

    /// Makes it launch these kernels in turn, in place of its own.
    ///
    /// # Safety
    /// Each must take a `Batch`, and on its grid keep within the arrays of each later call.
    #[doc(hidden)]
    pub unsafe fn with_launches(self, launches: Vec<(CudaFunction, LaunchConfig)>) -> Self {
        Self { launches: Some(launches), ..self }
    }

    fn check<T>(
        &self,
        stream: &CudaStream,
        logits: &impl DeviceSlice<T>,
        labels: &impl DeviceSlice<i32>,
        loss: &impl DeviceSlice<f32>,
        dloss: Option<&dyn DeviceSlice<f32>>,
    ) -> Result<f32> {
        if self.classes == 0 {
            return Err(Error::input("cross-entropy needs at least one class"));
        }
        check_buffer(stream, "labels", labels, [labels.len()])?;
        check_buffer(stream, "logits", logits, [labels.len(), self.classes])?;
        self.reducer.check(stream, labels.len(), loss, dloss)
    }

    /// `given` has `logits` filled in, and `dloss` and `dlogits` if they are wanted.
    fn launch<T: Float>(
        &mut self,
        stream: &Arc<CudaStream>,
        labels: &impl DevicePtr<i32>,
        loss: &mut impl DevicePtrMut<f32>,
        divisor: f32,
        given: Batch,
    ) -> Result<()> {
        let (rows, [cols], ignore_index) = (labels.len(), grid::as_ints([self.classes])?, self.ignore_index);
        let launches = match &self.launches {
            _ if rows == 0 => Vec::new(),
            Some(launches) => launches.clone(),
            None => {
                let matrices = &[given.logits, given.dlogits][..if given.dlogits == 0 { 1 } else { 2 }];
                let (rung, config) = self.rung::<T>(stream.context(), rows, matrices)?;
                vec![(CudaFunction::clone(&*rung.load(stream.context())?), config)]
            }
        };
        let ((labels, _reading), (loss, _writing)) = (labels.device_ptr(stream), loss.device_ptr_mut(stream));
        let (places, reduces) = (self.reducer.reserve(stream, rows, loss)?, self.reducer.reduces());
        let losses = places.terms;
        let mut batch = Batch { labels, losses, rows, cols, ignore_index, divisor, dloss_per_row: !reduces, ..given };

        let mut divisor = Divisor::Known(divisor);
        if self.reducer.reduction == Reduction::Mean {
            // SAFETY: there are `rows` labels, and the workspace was reserved for as many terms.
            unsafe { reduction::count_labels(stream, labels, rows, ignore_index, places) }?;
            (batch.counted, divisor) = (places.count, Divisor::Counted(places.count));
        }
        for (kernel, config) in launches {
            // SAFETY: the argument matches the kernel's, the arrays' lengths were checked, and the kernel checks each
            // label before it uses it as an index.
            unsafe { stream.launch_builder(&kernel).arg(&batch).launch(config) }?;
        }
        if reduces {
            // SAFETY: the workspace was reserved for this many terms, and `loss` is one float.
            unsafe { reduction::sum(stream, losses, rows, divisor, loss) }?;
        }
        Ok(())
    }
}
