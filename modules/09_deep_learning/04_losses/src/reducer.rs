//! What every loss keeps: its reduction, and a handle whose scratch memory is its workspace.

use std::sync::{Arc, Mutex, PoisonError};

use cuda_kernels::{Gpu, Reduction, Scalar, View, ViewMut};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use lesson::{Result, check_buffer};

#[derive(Debug)]
pub(crate) struct Reducer {
    reduction: Reduction,
    /// A handle is not `Sync`, and a loss is.
    gpu: Mutex<Option<Gpu>>,
}

/// What the library needs beside a loss's inputs.
pub(crate) struct Ready<'a> {
    pub gpu: &'a Gpu,
    pub reduction: Reduction,
    pub dloss: Scalar<'a, f32>,
    pub loss: ViewMut<'a, f32>,
}

impl Reducer {
    pub fn new(reduction: Reduction) -> Self {
        Self { reduction, gpu: Mutex::default() }
    }

    /// Fails unless `loss` and `dloss` suit this many terms.
    pub fn ready<'a>(
        &'a mut self,
        stream: &Arc<CudaStream>,
        terms: usize,
        loss: &'a mut dyn DevicePtrMut<f32>,
        dloss: Option<&'a dyn DevicePtr<f32>>,
    ) -> Result<Ready<'a>> {
        let shape = [if self.reduction == Reduction::None { terms } else { 1 }];
        check_buffer(stream, "loss", loss, shape)?;
        let dloss = match dloss {
            Some(dloss) => {
                check_buffer(stream, "dloss", dloss, shape).and_then(|()| Ok(View::new(dloss, shape)?.into()))?
            }
            None => Scalar::Host(1.0),
        };
        let slot = self.gpu.get_mut().unwrap_or_else(PoisonError::into_inner);
        let kept = slot.take().filter(|kept| Arc::ptr_eq(kept.stream(), stream));
        let gpu = slot.insert(kept.map_or_else(|| Gpu::on_stream(stream).map(Gpu::fetching_compiler), Ok)?);
        Ok(Ready { gpu, reduction: self.reduction, dloss, loss: ViewMut::new(loss, shape)? })
    }
}

/// A buffer as an input of this shape.
pub(crate) fn input<'a, T: cuda_kernels::Element>(
    stream: &CudaStream,
    name: &str,
    buffer: &'a dyn DevicePtr<T>,
    shape: &[usize],
) -> Result<View<'a, T>> {
    check_buffer(stream, name, buffer, shape)?;
    Ok(View::new(buffer, shape)?)
}

/// The same for an output.
pub(crate) fn output<'a, T: cuda_kernels::Element>(
    stream: &CudaStream,
    name: &str,
    buffer: &'a mut dyn DevicePtrMut<T>,
    shape: &[usize],
) -> Result<ViewMut<'a, T>> {
    check_buffer(stream, name, buffer, shape)?;
    Ok(ViewMut::new(buffer, shape)?)
}
