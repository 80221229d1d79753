//! Mean squared error and KL divergence.

use std::sync::Arc;

use cuda_kernels::{Reduction, kl_div, kl_div_of_logs, mse};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use lesson::{Float, Result};

use crate::reducer::{Reducer, input, output};

/// A loss with a term for each element of x and its target. The gradient is that of x. [The crate's page](crate)
/// explains `loss` and `dloss`, and the errors.
#[derive(Debug)]
pub struct Pointwise {
    term: Term,
    reducer: Reducer,
}

#[derive(Clone, Copy, Debug)]
enum Term {
    Mse,
    KlDiv,
    KlDivOfLogs,
}

impl Pointwise {
    /// (x − target)².
    pub fn mse(reduction: Reduction) -> Self {
        Self::new(Term::Mse, reduction)
    }

    /// target · (ln target − x), where x is a log-probability and the target a probability. A target of 0 gives 0,
    /// unless x is not finite.
    pub fn kl_div(reduction: Reduction) -> Self {
        Self::new(Term::KlDiv, reduction)
    }

    /// e^target · (target − x), where both are log-probabilities: PyTorch's `log_target=True`.
    pub fn kl_div_of_logs(reduction: Reduction) -> Self {
        Self::new(Term::KlDivOfLogs, reduction)
    }

    /// The loss alone.
    pub fn forward<T: Float>(
        &mut self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        target: &impl DevicePtr<T>,
        loss: &mut impl DevicePtrMut<f32>,
    ) -> Result<()> {
        self.run(stream, [x, target], loss, None)
    }

    /// The loss and its gradient.
    pub fn forward_backward<T: Float>(
        &mut self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        target: &impl DevicePtr<T>,
        dloss: &impl DevicePtr<f32>,
        loss: &mut impl DevicePtrMut<f32>,
        dx: &mut impl DevicePtrMut<T>,
    ) -> Result<()> {
        self.run(stream, [x, target], loss, Some((dloss, dx)))
    }

    fn new(term: Term, reduction: Reduction) -> Self {
        Self { term, reducer: Reducer::new(reduction) }
    }

    /// `backward` has `dloss` and `dx`.
    fn run<T: Float>(
        &mut self,
        stream: &Arc<CudaStream>,
        [x, target]: [&dyn DevicePtr<T>; 2],
        loss: &mut dyn DevicePtrMut<f32>,
        backward: Option<(&dyn DevicePtr<f32>, &mut dyn DevicePtrMut<T>)>,
    ) -> Result<()> {
        let (shape, (dloss, dx)) = ([x.len()], backward.unzip());
        let ready = self.reducer.ready(stream, x.len(), loss, dloss)?;
        let (x, target) = (input(stream, "x", x, &shape)?, input(stream, "target", target, &shape)?);
        let mut call = match self.term {
            Term::Mse => mse(x, target),
            Term::KlDiv => kl_div(x, target),
            Term::KlDivOfLogs => kl_div_of_logs(x, target),
        };
        if let Some(dx) = dx {
            call = call.gradient(output(stream, "dx", dx, &shape)?);
        }
        Ok(call.reduction(ready.reduction).dloss(ready.dloss).run(ready.gpu, ready.loss)?)
    }
}
