//! Launches the fused kernel.

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceRepr, DeviceSlice, PushKernelArg};
use lesson::{Error, Float, Kernel, Result, Rung, SourceFile, check_buffer, grid};

use crate::activation::Activation;
use crate::bias::{self, batch_of};

/// The headers in this crate's kernels folder.
pub const HEADERS: &[SourceFile] = &[
    lesson::source!("bias.cuh"),
    lesson::source!("dropout.cuh"),
    lesson::source!("functions.cuh"),
    lesson::source!("special_unit.cuh"),
];
const THREADS: u32 = 128;
const PACKS: usize = 2;
const RUNG: Rung =
    lesson::rung!("4_chain.cu").headers(HEADERS).define("THREADS", THREADS as i64).define("PACKS", PACKS as i64);

/// Which of the file's two kernels runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    /// From x to y.
    Forward,
    /// From x and dy to dx.
    Backward,
}

/// The steps that follow a layer, run as one kernel: `chain(x) = dropout(activation(x + bias))`.
///
/// Bias and dropout may be left out, and the steps keep this order however they are named. A chain only borrows its
/// bias, so it costs nothing to make one for each call. [The crate's page](crate) has an example, and the errors.
#[derive(Clone)]
#[must_use]
pub struct Chain<'a, T> {
    activation: Activation,
    /// With the elements of a plane.
    bias: Option<(&'a dyn DevicePtr<T>, usize)>,
    /// The probability and the seed.
    dropout: Option<(f32, u64)>,
    kernel: Option<Kernel>,
}

/// The addresses of the arrays, all of one length. They may coincide.
#[derive(Clone, Copy)]
struct Arrays {
    x: u64,
    /// Only the backward pass has it.
    dy: Option<u64>,
    addend: Option<u64>,
    out: u64,
}

/// `Chain` in 4_chain.cu.
#[repr(C)]
struct OnDevice {
    arrays: [u64; 4],
    bias: bias::OnDevice,
    seed: u64,
    threshold: u32,
    scale: f32,
    settings: [f32; 3],
}

// SAFETY: it is plain data, laid out as the kernel's struct is.
unsafe impl DeviceRepr for OnDevice {}

impl<'a, T: Float> Chain<'a, T> {
    /// An activation alone.
    pub fn new(activation: Activation) -> Self {
        Self { activation, bias: None, dropout: None, kernel: None }
    }

    /// First adds `bias` to every row of x, as after a linear layer. The rows are as long as `bias`.
    pub fn bias(self, bias: &'a impl DevicePtr<T>) -> Self {
        self.channel_bias(bias, 1)
    }

    /// First adds `bias[c]` to all of channel c, where x has the shape `[batch, bias.len(), plane]`. In NCHW, `plane`
    /// is H · W. One image, of `bias.len() * plane` elements, may have 2³¹ at most.
    pub fn channel_bias(self, bias: &'a impl DevicePtr<T>, plane: usize) -> Self {
        Self { bias: Some((bias, plane)), ..self }
    }

    /// Afterwards zeroes each element with this probability (to within 2⁻¹⁶), and divides the others by
    /// 1 − `probability`. The mask depends on `seed` and on the element's index in x alone. So give a backward pass the
    /// seed of its forward pass, and every layer and training step a seed of its own; a counter will do.
    pub fn dropout(self, probability: f32, seed: u64) -> Self {
        Self { dropout: (probability != 0.0).then_some((probability, seed)), ..self }
    }

    /// `y = chain(x)`.
    pub fn forward(&self, stream: &Arc<CudaStream>, x: &impl DevicePtr<T>, y: &mut impl DevicePtrMut<T>) -> Result<()> {
        let n = common_length(stream, &[("x", x), ("y", y)])?;
        let ((x, _reading), (out, _writing)) = (x.device_ptr(stream), y.device_ptr_mut(stream));
        self.launch(stream, n, Arrays { x, dy: None, addend: None, out })
    }

    /// `x = chain(x)`.
    pub fn forward_in_place(&self, stream: &Arc<CudaStream>, x: &mut impl DevicePtrMut<T>) -> Result<()> {
        let n = common_length(stream, &[("x", x)])?;
        let (x, _writing) = x.device_ptr_mut(stream);
        self.launch(stream, n, Arrays { x, dy: None, addend: None, out: x })
    }

    /// `y = chain(x) + residual`. The gradient of `residual` is dy itself.
    pub fn forward_with_residual(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        residual: &impl DevicePtr<T>,
        y: &mut impl DevicePtrMut<T>,
    ) -> Result<()> {
        let n = common_length(stream, &[("x", x), ("residual", residual), ("y", y)])?;
        let ((x, _reading), (residual, _also_reading)) = (x.device_ptr(stream), residual.device_ptr(stream));
        let (out, _writing) = y.device_ptr_mut(stream);
        self.launch(stream, n, Arrays { x, dy: None, addend: Some(residual), out })
    }

    /// `y += chain(x)`, for a residual stream that is kept in one buffer.
    pub fn forward_accumulate(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        y: &mut impl DevicePtrMut<T>,
    ) -> Result<()> {
        let n = common_length(stream, &[("x", x), ("y", y)])?;
        let ((x, _reading), (out, _writing)) = (x.device_ptr(stream), y.device_ptr_mut(stream));
        self.launch(stream, n, Arrays { x, dy: None, addend: Some(out), out })
    }

    /// `dx = dy · chain′(x)`, where x is what the forward pass was given. The bias's gradient is then the
    /// [`bias_gradient`](crate::bias_gradient) of `dx`.
    ///
    /// With [`Activation::Identity`], x is not read. With [`Activation::Relu`] and no bias, y will do in place of x.
    pub fn backward(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        dy: &impl DevicePtr<T>,
        dx: &mut impl DevicePtrMut<T>,
    ) -> Result<()> {
        self.backward_into(stream, x, dy, dx, false)
    }

    /// `dx += dy · chain′(x)`, for an x that has gradients from elsewhere too.
    pub fn backward_accumulate(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        dy: &impl DevicePtr<T>,
        dx: &mut impl DevicePtrMut<T>,
    ) -> Result<()> {
        self.backward_into(stream, x, dy, dx, true)
    }

    /// As [`backward`](Self::backward): `gradient` holds dy before, and dx after.
    pub fn backward_in_place(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        gradient: &mut impl DevicePtrMut<T>,
    ) -> Result<()> {
        let n = common_length(stream, &[("x", x), ("gradient", gradient)])?;
        let ((x, _reading), (out, _writing)) = (x.device_ptr(stream), gradient.device_ptr_mut(stream));
        self.launch(stream, n, Arrays { x, dy: Some(out), addend: None, out })
    }

    /// The variant of the kernel that runs it.
    #[doc(hidden)]
    pub fn rung(&self, direction: Direction, has_addend: bool) -> Rung {
        let reads_x = direction == Direction::Forward || self.activation != Activation::Identity;
        RUNG.of_type::<T>()
            .flags(self.activation.flags())
            .entry(if direction == Direction::Backward && reads_x { "backward" } else { "forward" })
            .define("HAS_BIAS", (self.bias.is_some() && reads_x).into())
            .define("HAS_DROPOUT", self.dropout.is_some().into())
            .define("HAS_ADDEND", has_addend.into())
    }

    /// Makes it launch `kernel`.
    ///
    /// # Safety
    /// `kernel` must take the parameters, and keep within the arrays, of the [`rung`](Self::rung) for each later call.
    #[doc(hidden)]
    pub unsafe fn with_kernel(self, kernel: Kernel) -> Self {
        Self { kernel: Some(kernel), ..self }
    }

    fn backward_into(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        dy: &impl DevicePtr<T>,
        dx: &mut impl DevicePtrMut<T>,
        accumulates: bool,
    ) -> Result<()> {
        let n = common_length(stream, &[("x", x), ("dy", dy), ("dx", dx)])?;
        let ((x, _reading), (dy, _also_reading)) = (x.device_ptr(stream), dy.device_ptr(stream));
        let (out, _writing) = dx.device_ptr_mut(stream);
        self.launch(stream, n, Arrays { x, dy: Some(dy), addend: accumulates.then_some(out), out })
    }

    fn launch(&self, stream: &Arc<CudaStream>, n: usize, Arrays { x, dy, addend, out }: Arrays) -> Result<()> {
        let (settings, (probability, seed)) = (self.activation.settings()?, self.dropout.unwrap_or_default());
        if !(0.0..=1.0).contains(&probability) {
            return Err(Error::input(format!("the probability of dropout is {probability}, and must be from 0 to 1")));
        }
        if let Some((bias, plane)) = self.bias {
            check_buffer(stream, "bias", bias, [bias.len()])?;
            batch_of("x", n, bias.len(), plane)?;
        }
        if n == 0 {
            return Ok(());
        }
        let direction = if dy.is_some() { Direction::Backward } else { Direction::Forward };
        let kernel =
            self.kernel.clone().map_or_else(|| self.rung(direction, addend.is_some()).load(stream.context()), Ok)?;

        // With no activation, the backward pass is the forward pass of dropout, on dy.
        let x = dy.filter(|_| self.activation == Activation::Identity).unwrap_or(x);
        let arrays = [x, dy.unwrap_or(0), addend.unwrap_or(0), out];
        let reading_bias = self.bias.map(|(bias, plane)| (bias.device_ptr(stream), bias.len(), plane));
        let bias = match reading_bias {
            Some(((address, _), channels, plane)) => bias::OnDevice::new(address, channels, plane)?,
            None => bias::OnDevice::default(),
        };
        let chain = OnDevice {
            arrays,
            bias,
            seed,
            threshold: u32::from((probability * 65536.0).round() as u16) << 16,
            scale: if probability < 1.0 { (1.0 / (1.0 - f64::from(probability))) as f32 } else { 0.0 },
            settings,
        };
        let tile = THREADS as usize * PACKS * 16 / size_of::<T>();
        let (tiles, config) = grid::tiles_then_elements(n, tile, THREADS, &arrays)?;
        // SAFETY: the arguments match the kernel's. Each array that it uses has n elements, and is aligned if there are
        // tiles. It indexes the bias modulo its length, which is not zero.
        unsafe { stream.launch_builder(&kernel).arg(&chain).arg(&tiles).arg(&n).launch(config) }?;
        Ok(())
    }
}

/// The length of the first buffer, if a kernel on `stream` may use them all at that length.
fn common_length<T>(stream: &CudaStream, buffers: &[(&str, &dyn DeviceSlice<T>)]) -> Result<usize> {
    let n = buffers[0].1.len();
    buffers.iter().try_for_each(|(name, buffer)| check_buffer(stream, name, *buffer, [n])).map(|()| n)
}
