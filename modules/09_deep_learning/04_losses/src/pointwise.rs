//! Mean squared error and KL divergence.

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceRepr, PushKernelArg};
use lesson::{Float, Kernel, Result, Rung, check_buffer, grid};

use crate::reduction::{self, Divisor, Reducer, Reduction};

const THREADS: u32 = 256;
const PACKS: usize = 2;
const RUNG: Rung = lesson::rung!("pointwise.cu").define("THREADS", THREADS as i64).define("PACKS", PACKS as i64);

/// A loss with a term for each element of x and its target. The gradient is that of x. [The crate's page](crate)
/// explains `loss` and `dloss`, and the errors.
#[derive(Debug)]
pub struct Pointwise {
    entry: &'static str,
    reducer: Reducer,
    kernel: Option<Kernel>,
}

/// `Arrays` in pointwise.cu.
#[repr(C)]
#[derive(Default)]
struct Arrays {
    x: u64,
    target: u64,
    dloss: u64,
    losses: u64,
    dx: u64,
    n: usize,
    tiles: u32,
    factor: f32,
}

// SAFETY: it is plain data, laid out as the kernel's struct is.
unsafe impl DeviceRepr for Arrays {}

impl Pointwise {
    /// (x − target)².
    pub fn mse(reduction: Reduction) -> Self {
        Self::new("mse", reduction)
    }

    /// target · (ln target − x), where x is a log-probability and the target a probability. A target of 0 gives 0,
    /// unless x is not finite.
    pub fn kl_div(reduction: Reduction) -> Self {
        Self::new("kl_div", reduction)
    }

    /// e^target · (target − x), where both are log-probabilities: PyTorch's `log_target=True`.
    pub fn kl_div_of_logs(reduction: Reduction) -> Self {
        Self::new("kl_div_of_logs", reduction)
    }

    /// The loss alone.
    pub fn forward<T: Float>(
        &mut self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        target: &impl DevicePtr<T>,
        loss: &mut impl DevicePtrMut<f32>,
    ) -> Result<()> {
        let divisor = self.reducer.check(stream, x.len(), loss, None)?;
        self.launch(stream, x, target, loss, divisor, Arrays::default())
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
        let divisor = self.reducer.check(stream, x.len(), loss, Some(dloss))?;
        check_buffer(stream, "dx", dx, [x.len()])?;
        let ((dloss, _reading), (dx, _writing)) = (dloss.device_ptr(stream), dx.device_ptr_mut(stream));
        self.launch(stream, x, target, loss, divisor, Arrays { dloss, dx, ..Arrays::default() })
    }

    /// The variant of the kernel that runs it.
    #[doc(hidden)]
    pub fn rung<T: Float>(&self) -> Rung {
        RUNG.entry(self.entry).of_type::<T>().define("REDUCES", self.reducer.reduces().into())
    }

    /// Makes it launch `kernel`.
    ///
    /// # Safety
    /// `kernel` must take the parameters, and keep within the arrays, of the [`rung`](Self::rung) for each later call.
    #[doc(hidden)]
    pub unsafe fn with_kernel(self, kernel: Kernel) -> Self {
        Self { kernel: Some(kernel), ..self }
    }

    fn new(entry: &'static str, reduction: Reduction) -> Self {
        Self { entry, reducer: Reducer::new(reduction), kernel: None }
    }

    /// `gradient` has `dloss` and `dx` filled in, if they are wanted.
    fn launch<T: Float>(
        &mut self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        target: &impl DevicePtr<T>,
        loss: &mut impl DevicePtrMut<f32>,
        divisor: f32,
        gradient: Arrays,
    ) -> Result<()> {
        let (n, reduces) = (x.len(), self.reducer.reduces());
        check_buffer(stream, "x", x, [n])?;
        check_buffer(stream, "target", target, [n])?;
        let kernel = self.kernel.clone().map_or_else(|| self.rung::<T>().load(stream.context()), Ok)?;
        let ((x, _reading), (target, _also_reading)) = (x.device_ptr(stream), target.device_ptr(stream));
        let (loss, _writing) = loss.device_ptr_mut(stream);

        let arrays = [x, target, gradient.dx, gradient.dloss, loss];
        let (widest, in_packs) = if reduces { (size_of::<T>(), &arrays[..3]) } else { (size_of::<f32>(), &arrays[..]) };
        let (tiles, config) = grid::tiles_then_elements(n, THREADS as usize * PACKS * 16 / widest, THREADS, in_packs)?;
        let blocks = config.grid_dim.0 as usize;
        let losses = self.reducer.reserve(stream, blocks, loss)?.terms;
        if n > 0 {
            let arrays = Arrays { x, target, losses, n, tiles, factor: divisor.recip(), ..gradient };
            // SAFETY: the argument matches the kernel's. The arrays' lengths were checked, those read in packs are
            // aligned if there are tiles, and `losses` has a float for each block, or for each term.
            unsafe { stream.launch_builder(&kernel).arg(&arrays).launch(config) }?;
        }
        if reduces {
            // SAFETY: the workspace was reserved for this many terms, and `loss` is one float.
            unsafe { reduction::sum(stream, losses, blocks, Divisor::Known(divisor), loss) }?;
        }
        Ok(())
    }
}
