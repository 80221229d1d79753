//! Softmax cross-entropy.

use std::sync::Arc;

use cuda_kernels::{Reduction, cross_entropy, cross_entropy_in_place};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use lesson::{Error, Float, Result};

use crate::reducer::{Reducer, input, output};

/// −ln softmax(logits)\[label\], with a term for each row of logits. There are as many rows as labels.
///
/// A label that is neither a class nor the ignored one makes its row's loss and gradient NaN, where PyTorch would stop
/// the program. [The crate's page](crate) has an example, and explains `loss` and `dloss`, and the errors.
#[derive(Debug)]
pub struct CrossEntropy {
    classes: usize,
    ignore_index: i32,
    reducer: Reducer,
}

impl CrossEntropy {
    /// For rows of this many logits, from 1 to 2³⁰. As in PyTorch, the label −100 is ignored.
    pub fn new(classes: usize, reduction: Reduction) -> Self {
        Self { classes, ignore_index: -100, reducer: Reducer::new(reduction) }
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
        let shape = self.shape(labels.len())?;
        let labels = input(stream, "labels", labels, &shape[..1])?;
        let call = cross_entropy(input(stream, "logits", logits, &shape)?, labels);
        self.run(stream, call, shape, loss, None)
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
        let shape = self.shape(labels.len())?;
        let labels = input(stream, "labels", labels, &shape[..1])?;
        let call = cross_entropy(input(stream, "logits", logits, &shape)?, labels);
        self.run(stream, call.gradient(output(stream, "dlogits", dlogits, &shape)?), shape, loss, Some(dloss))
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
        let shape = self.shape(labels.len())?;
        let labels = input(stream, "labels", labels, &shape[..1])?;
        let call = cross_entropy_in_place(output(stream, "logits", logits, &shape)?, labels);
        self.run(stream, call, shape, loss, Some(dloss))
    }

    fn shape(&self, rows: usize) -> Result<[usize; 2]> {
        if self.classes == 0 {
            return Err(Error::input("cross-entropy needs at least one class"));
        }
        Ok([rows, self.classes])
    }

    fn run<T: Float>(
        &mut self,
        stream: &Arc<CudaStream>,
        call: cuda_kernels::CrossEntropy<T>,
        [rows, _]: [usize; 2],
        loss: &mut dyn DevicePtrMut<f32>,
        dloss: Option<&dyn DevicePtr<f32>>,
    ) -> Result<()> {
        let ready = self.reducer.ready(stream, rows, loss, dloss)?;
        Ok(call
            .ignore_index(self.ignore_index)
            .reduction(ready.reduction)
            .dloss(ready.dloss)
            .run(ready.gpu, ready.loss)?)
    }
}
