//! The FP32 convolution's rungs: which there are, which is best for a layer, and what each is given.

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use lesson::{Error, Kernel, Result, Rung, check_buffer, rung};

use crate::launch::{HEADERS, Tile};
use crate::passes::Job;
use crate::shape::Layer;
use crate::{Conv, Workspace, winograd};

/// What is computed, from which two arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// y from x and w.
    Forward,
    /// dx from dy and w.
    InputGradient,
    /// dw from x and dy.
    WeightGradient,
}

impl Pass {
    /// The names and shapes of its two operands and its result.
    pub fn arrays(self, layer: &Layer) -> [(&'static str, [usize; 4]); 3] {
        let (x, w, y) = (layer.x_shape(), layer.w_shape(), layer.y_shape());
        match self {
            Self::Forward => [("x", x), ("w", w), ("y", y)],
            Self::InputGradient => [("dy", y), ("w", w), ("dx", x)],
            Self::WeightGradient => [("x", x), ("dy", y), ("dw", w)],
        }
    }
}

/// A way to compute a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// One sum at a time.
    Direct,
    /// A product with a matrix of all the windows.
    Im2col,
    /// The same product, without storing that matrix.
    ImplicitGemm,
    /// Fewer multiplications, for 3 × 3 filters.
    Winograd,
}

pub(crate) const WINOGRAD: Rung = rung!("4_winograd.cu").headers(HEADERS);

/// One method for one pass of one layer.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pass: Pass,
    method: Method,
    layer: Layer,
}

impl Plan {
    /// The rungs of a pass, slowest first.
    pub fn ladder(pass: Pass, conv: Conv) -> Result<Vec<Self>> {
        let layer = conv.layer()?;
        let methods = [Method::Direct, Method::Im2col, Method::ImplicitGemm, Method::Winograd].into_iter();
        let methods = methods.filter(|&method| method != Method::Im2col || pass == Pass::Forward);
        Ok(methods.map(|method| Self { pass, method, layer }).collect())
    }

    /// The rung that the safe functions run.
    pub(crate) fn best(pass: Pass, conv: Conv) -> Result<Self> {
        let layer = conv.layer()?;
        let method =
            if conv.allows_winograd && winograd::pays(&layer) { Method::Winograd } else { Method::ImplicitGemm };
        Ok(Self { pass, method, layer })
    }

    /// Its method.
    pub fn method(&self) -> Method {
        self.method
    }

    /// Why its method cannot do its layer, if it cannot.
    pub fn obstacle(&self, has_bias: bool) -> Option<&'static str> {
        match self.method {
            Method::Winograd if !winograd::fits(&self.layer) => Some("only for 3x3 filters and a stride of 1"),
            Method::Im2col if has_bias => Some("only for a layer without a bias"),
            _ => None,
        }
    }

    /// Its kernel file, with a tile to suit the layer.
    pub fn rung(&self) -> Rung {
        use {Method::*, Pass::*};
        let rung = match (self.pass, self.method) {
            (Forward, Direct) => rung!("1_direct.cu"),
            (_, Im2col) => rung!("2_im2col.cu"),
            (Forward, ImplicitGemm) => rung!("3_implicit_gemm.cu"),
            (Forward, Winograd) => return WINOGRAD,
            (InputGradient, Direct) => rung!("dx_1_direct.cu"),
            (InputGradient, ImplicitGemm) => rung!("dx_2_implicit_gemm.cu"),
            (InputGradient, Winograd) => rung!("dx_3_winograd.cu"),
            (WeightGradient, Direct) => rung!("dw_1_direct.cu"),
            (WeightGradient, ImplicitGemm) => rung!("dw_2_implicit_gemm.cu"),
            (WeightGradient, Winograd) => rung!("dw_3_winograd.cu"),
        };
        let name = ["direct", "im2col", "implicit_gemm", "winograd"][self.method as usize];
        let rung = rung.named(name).entry(name).headers(HEADERS);
        self.product().map_or(rung, |shape| Tile::for_product(shape).specialize(rung))
    }

    /// The rows and columns of the product in the rung's own file, if it has one.
    fn product(&self) -> Option<[usize; 2]> {
        let layer @ Layer { images, channels, filters, input, stride, .. } = self.layer;
        match (self.pass, self.method) {
            (Pass::Forward, Method::ImplicitGemm) => Some([filters, layer.pixels()]),
            (Pass::InputGradient, Method::ImplicitGemm) => {
                Some([channels, images * input[0].div_ceil(stride[0]) * input[1].div_ceil(stride[1])])
            }
            (Pass::WeightGradient, Method::ImplicitGemm) => Some([filters, layer.taps()]),
            (Pass::WeightGradient, Method::Winograd) => Some([filters, channels]),
            _ => None,
        }
    }

    /// Checks the buffers, and queues the pass on `stream`. Only the forward pass has a bias.
    ///
    /// # Safety
    /// `kernel` must be this plan's rung, or a file whose kernels take the same arguments and touch the same memory.
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        stream: &Arc<CudaStream>,
        (a, b): (&impl DevicePtr<f32>, &impl DevicePtr<f32>),
        bias: Option<&dyn DevicePtr<f32>>,
        result: &mut impl DevicePtrMut<f32>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        if let Some(obstacle) = self.obstacle(bias.is_some()) {
            return Err(Error::input(format!("`{}` is {obstacle}", self.rung().name())));
        }
        let [(a_name, a_shape), (b_name, b_shape), (name, shape)] = self.pass.arrays(&self.layer);
        check_buffer(stream, a_name, a, a_shape)?;
        check_buffer(stream, b_name, b, b_shape)?;
        check_buffer(stream, name, result, shape)?;
        bias.map(|bias| check_buffer(stream, "bias", bias, [self.layer.filters])).transpose()?;
        if result.is_empty() {
            return Ok(());
        }

        // The guards make other streams wait for our launches, so they must live until those are queued.
        let ((a, _a), (b, _b), (result, _result)) =
            (a.device_ptr(stream), b.device_ptr(stream), result.device_ptr_mut(stream));
        let (bias, _bias) = bias.map(|bias| bias.device_ptr(stream)).unzip();
        let job = Job { stream, kernel, layer: self.layer, a, b, bias: bias.unwrap_or(0), result };
        let product = self.product().unwrap_or_default();
        // SAFETY: the arrays have the pass's shapes, and the caller vouches for the kernels.
        unsafe {
            match (self.pass, self.method) {
                (pass, Method::Direct) => job.direct(pass),
                (_, Method::Im2col) => job.im2col(workspace),
                (Pass::Forward, Method::ImplicitGemm) => job.implicit_forward(product),
                (Pass::InputGradient, Method::ImplicitGemm) => job.implicit_input_gradient(product),
                (Pass::WeightGradient, Method::ImplicitGemm) => job.implicit_weight_gradient(product, workspace),
                (Pass::Forward, Method::Winograd) => winograd::forward(&job, workspace),
                (Pass::InputGradient, Method::Winograd) => winograd::input_gradient(&job, workspace),
                (Pass::WeightGradient, Method::Winograd) => winograd::weight_gradient(&job, product, workspace),
            }
        }
    }
}
