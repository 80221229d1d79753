//! The triplet margin loss.

use std::sync::Arc;

use cuda_kernels::{Reduction, triplet_margin};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use lesson::{Error, Float, Result};

use crate::reducer::{Reducer, input, output};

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
}

impl TripletMargin {
    /// For rows of `cols` elements, from 1 to 2³⁰, with PyTorch's defaults: a margin of 1, an eps of 10⁻⁶ and no swap.
    pub fn new(cols: usize, reduction: Reduction) -> Self {
        Self { cols, margin: 1.0, eps: 1e-6, swap: false, reducer: Reducer::new(reduction) }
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
        let (call, shape) = self.call(stream, inputs)?;
        self.run(stream, call, shape, loss, None)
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
        let ((call, shape), [danchor, dpositive, dnegative]) = (self.call(stream, inputs)?, gradients);
        let call = call.gradients(
            output(stream, "danchor", danchor, &shape)?,
            output(stream, "dpositive", dpositive, &shape)?,
            output(stream, "dnegative", dnegative, &shape)?,
        );
        self.run(stream, call, shape, loss, Some(dloss))
    }

    /// The library's call on these inputs, and their shape.
    fn call<'a, T: Float>(
        &self,
        stream: &CudaStream,
        [anchor, positive, negative]: [&'a impl DevicePtr<T>; 3],
    ) -> Result<(cuda_kernels::TripletMargin<'a, T>, [usize; 2])> {
        let (len, cols) = (anchor.len(), self.cols);
        if cols == 0 || !len.is_multiple_of(cols) {
            return Err(Error::input(format!("anchor has {len} elements, which do not divide into rows of {cols}")));
        }
        let shape = [len / cols, cols];
        let input = |name, buffer| input(stream, name, buffer, &shape);
        let call = triplet_margin(input("anchor", anchor)?, input("positive", positive)?, input("negative", negative)?);
        Ok((call.margin(self.margin).eps(self.eps).swap(self.swap), shape))
    }

    fn run<T: Float>(
        &mut self,
        stream: &Arc<CudaStream>,
        call: cuda_kernels::TripletMargin<T>,
        [rows, _]: [usize; 2],
        loss: &mut dyn DevicePtrMut<f32>,
        dloss: Option<&dyn DevicePtr<f32>>,
    ) -> Result<()> {
        let ready = self.reducer.ready(stream, rows, loss, dloss)?;
        Ok(call.reduction(ready.reduction).dloss(ready.dloss).run(ready.gpu, ready.loss)?)
    }
}
