//! Adds a gradient to a running total.

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, PushKernelArg};
use lesson::{Float, Kernel, Result, Rung, check_buffer, grid};

const THREADS: u32 = 256;

/// `total += scale · gradient`. With a scale of 1 it sums the gradients of several batches, and with minus the learning
/// rate it is a step of gradient descent.
pub fn accumulate<T: Float>(
    stream: &Arc<CudaStream>,
    gradient: &impl DevicePtr<T>,
    scale: f32,
    total: &mut impl DevicePtrMut<T>,
) -> Result<()> {
    Accumulation::load(stream)?.launch(stream, gradient, scale, total)
}

/// As [`accumulate`], into a total of `f32`. A 16-bit total would lose the terms that are small beside it.
pub fn accumulate_in_f32<T: Float>(
    stream: &Arc<CudaStream>,
    gradient: &impl DevicePtr<T>,
    scale: f32,
    total: &mut impl DevicePtrMut<f32>,
) -> Result<()> {
    Accumulation::load(stream)?.launch(stream, gradient, scale, total)
}

/// The kernel for gradients of `T` and a total of `Total`.
pub struct Accumulation<T, Total>(Kernel, PhantomData<(T, Total)>);

impl<T: Float, Total: Float> Accumulation<T, Total> {
    /// Its variant of the file.
    pub const RUNG: Rung = lesson::rung!("accumulate.cu")
        .of_type::<T>()
        .define("THREADS", THREADS as i64)
        .define("WIDE", (size_of::<Total>() > size_of::<T>()) as i64);

    fn load(stream: &CudaStream) -> Result<Self> {
        Ok(Self(Self::RUNG.load(stream.context())?, PhantomData))
    }

    /// # Safety
    /// `Total` must be `T` or `f32`. `kernel` must take the parameters, and keep within the arrays, of [`Self::RUNG`].
    pub unsafe fn new(kernel: Kernel) -> Self {
        Self(kernel, PhantomData)
    }

    /// Queues it.
    pub fn launch(
        &self,
        stream: &Arc<CudaStream>,
        gradient: &impl DevicePtr<T>,
        scale: f32,
        total: &mut impl DevicePtrMut<Total>,
    ) -> Result<()> {
        let n = gradient.len();
        check_buffer(stream, "gradient", gradient, [n])?;
        check_buffer(stream, "total", total, [n])?;
        if n == 0 {
            return Ok(());
        }
        let ((gradient, _reading), (total, _writing)) = (gradient.device_ptr(stream), total.device_ptr_mut(stream));
        let tile = THREADS as usize * 16 / size_of::<Total>();
        let (tiles, config) = grid::tiles_then_elements(n, tile, THREADS, &[gradient, total])?;
        let mut builder = stream.launch_builder(&self.0);
        // SAFETY: the arguments match the kernel's. Both arrays have n elements, and are aligned if there are tiles.
        unsafe { builder.arg(&total).arg(&gradient).arg(&scale).arg(&tiles).arg(&n).launch(config) }?;
        Ok(())
    }
}
