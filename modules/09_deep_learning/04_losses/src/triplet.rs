//! The triplet margin loss.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, DevicePtr, DevicePtrMut, DeviceRepr, LaunchConfig, PushKernelArg};
use lesson::rows::{Operands, RowLayout};
use lesson::{Error, Float, Kernel, Result, Rung, check_buffer, grid};

use crate::reduction::{self, Divisor, Reducer, Reduction};

const RUNG: Rung = lesson::rung!("triplet.cu");

/// max(‖anchor − positive‖ − ‖anchor − negative‖ + margin, 0), with a term for each row, and Euclidean distances.
///
/// Inputs and gradients come in threes: anchor, positive, negative. [The crate's page](crate) explains `loss` and
/// `dloss`, and the errors.
#[derive(Debug)]
pub struct TripletMargin {
    cols: usize,
    margin: f32,
    eps: f32,
    swap: bool,
    reducer: Reducer,
    kernel: Option<Kernel>,
}

/// `Triplets` in triplet.cu.
#[repr(C)]
#[derive(Default)]
struct Triplets {
    inputs: [u64; 3],
    gradients: [u64; 3],
    dloss: u64,
    losses: u64,
    rows: usize,
    cols: i32,
    margin: f32,
    eps: f32,
    factor: f32,
    dloss_per_row: bool,
}

// SAFETY: it is plain data, laid out as the kernel's struct is.
unsafe impl DeviceRepr for Triplets {}

impl TripletMargin {
    /// For rows of `cols` elements, from 1 to 2³⁰, with PyTorch's defaults: a margin of 1, an eps of 10⁻⁶ and no swap.
    pub fn new(cols: usize, reduction: Reduction) -> Self {
        Self { cols, margin: 1.0, eps: 1e-6, swap: false, reducer: Reducer::new(reduction), kernel: None }
    }

    /// How much farther the negative must be for a loss of 0. It must be positive.
    #[must_use]
    pub fn margin(self, margin: f32) -> Self {
        Self { margin, ..self }
    }

    /// What is added to each element of a difference before its length is taken.
    #[must_use]
    pub fn eps(self, eps: f32) -> Self {
        Self { eps, ..self }
    }

    /// Whether to measure the negative from the positive, where that is nearer than the anchor.
    #[must_use]
    pub fn swap(self, swap: bool) -> Self {
        Self { swap, ..self }
    }

    /// The loss alone.
    pub fn forward<T: Float>(
        &mut self,
        stream: &Arc<CudaStream>,
        inputs: [&impl DevicePtr<T>; 3],
        loss: &mut impl DevicePtrMut<f32>,
    ) -> Result<()> {
        let rows = self.check(stream, inputs)?;
        let divisor = self.reducer.check(stream, rows, loss, None)?;
        self.launch(stream, inputs, loss, divisor, Triplets { rows, ..Triplets::default() })
    }

    /// The loss and its three gradients.
    pub fn forward_backward<T: Float>(
        &mut self,
        stream: &Arc<CudaStream>,
        inputs: [&impl DevicePtr<T>; 3],
        dloss: &impl DevicePtr<f32>,
        loss: &mut impl DevicePtrMut<f32>,
        gradients: [&mut impl DevicePtrMut<T>; 3],
    ) -> Result<()> {
        let rows = self.check(stream, inputs)?;
        let divisor = self.reducer.check(stream, rows, loss, Some(dloss))?;
        for (name, gradient) in ["danchor", "dpositive", "dnegative"].into_iter().zip(&gradients) {
            check_buffer(stream, name, &**gradient, [rows, self.cols])?;
        }
        let ((dloss, _reading), writing) =
            (dloss.device_ptr(stream), gradients.map(|each| each.device_ptr_mut(stream)));
        let gradients = writing.each_ref().map(|(address, _)| *address);
        self.launch(stream, inputs, loss, divisor, Triplets { rows, dloss, gradients, ..Triplets::default() })
    }

    /// The variant of the kernel for matrices at these addresses, and its grid.
    #[doc(hidden)]
    pub fn rung<T: Float>(&self, context: &CudaContext, rows: usize, matrices: &[u64]) -> Result<(Rung, LaunchConfig)> {
        let layout = RowLayout::new::<T>(context, self.cols, Operands { held: 3, matrices, vectors: &[] })?;
        let rung = if self.swap { RUNG.entry("triplet_with_swap") } else { RUNG };
        Ok((layout.specialize(rung).of_type::<T>(), layout.config(rows)?))
    }

    /// Makes it launch `kernel`.
    ///
    /// # Safety
    /// `kernel` must take the parameters, and keep within the arrays, of the [`rung`](Self::rung) for each later call.
    #[doc(hidden)]
    pub unsafe fn with_kernel(self, kernel: Kernel) -> Self {
        Self { kernel: Some(kernel), ..self }
    }

    /// Returns the number of rows.
    fn check<T>(&self, stream: &CudaStream, inputs: [&impl DevicePtr<T>; 3]) -> Result<usize> {
        let (len, cols, margin) = (inputs[0].len(), self.cols, self.margin);
        if margin <= 0.0 || margin.is_nan() {
            return Err(Error::input(format!("the margin is {margin}, and must be greater than 0")));
        } else if cols == 0 || !len.is_multiple_of(cols) {
            return Err(Error::input(format!("anchor has {len} elements, which do not divide into rows of {cols}")));
        }
        for (name, input) in ["anchor", "positive", "negative"].into_iter().zip(inputs) {
            check_buffer(stream, name, input, [len / cols, cols])?;
        }
        Ok(len / cols)
    }

    /// `given` has `rows` filled in, and `dloss` and `gradients` if they are wanted.
    fn launch<T: Float>(
        &mut self,
        stream: &Arc<CudaStream>,
        inputs: [&impl DevicePtr<T>; 3],
        loss: &mut impl DevicePtrMut<f32>,
        divisor: f32,
        given: Triplets,
    ) -> Result<()> {
        let (rows, [cols], reduces) = (given.rows, grid::as_ints([self.cols])?, self.reducer.reduces());
        let (reading, (loss, _writing)) = (inputs.map(|input| input.device_ptr(stream)), loss.device_ptr_mut(stream));
        let inputs = reading.each_ref().map(|(address, _)| *address);
        let losses = self.reducer.reserve(stream, rows, loss)?.terms;
        if rows > 0 {
            let matrices: Vec<u64> =
                inputs.into_iter().chain(given.gradients).filter(|&address| address != 0).collect();
            let (rung, config) = self.rung::<T>(stream.context(), rows, &matrices)?;
            let kernel = self.kernel.clone().map_or_else(|| rung.load(stream.context()), Ok)?;
            let (margin, eps, factor) = (self.margin, self.eps, divisor.recip());
            let triplets = Triplets { inputs, losses, cols, margin, eps, factor, dloss_per_row: !reduces, ..given };
            // SAFETY: the argument matches the kernel's, the arrays' lengths were checked, and the layout suits them.
            unsafe { stream.launch_builder(&kernel).arg(&triplets).launch(config) }?;
        }
        if reduces {
            // SAFETY: the workspace was reserved for this many terms, and `loss` is one float.
            unsafe { reduction::sum(stream, losses, rows, Divisor::Known(divisor), loss) }?;
        }
        Ok(())
    }
}
