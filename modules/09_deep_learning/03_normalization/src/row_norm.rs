//! LayerNorm and RMSNorm.

use std::sync::Arc;

use cuda_kernels::{
    ViewMut, layer_norm, layer_norm_backward, layer_norm_in_place, rms_norm, rms_norm_backward, rms_norm_in_place,
};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use lesson::{Error, Float, Result};

use crate::arguments::{Checker, Gradients, Parameters, elements, with_options};

/// LayerNorm or RMSNorm for arrays of one shape. A *row* is the elements that are normalized together.
///
/// Making one allocates and launches nothing, so it can be made anew for every call.
#[derive(Clone, Copy)]
pub struct RowNorm<'a, T> {
    /// The rows, and the elements of each.
    shape: [usize; 2],
    centered: bool,
    parameters: Parameters<'a, T>,
}

impl<'a, T: Float> RowNorm<'a, T> {
    /// LayerNorm, `(x − mean) / √(variance + ε) · weight + bias`, over the last `trailing` dimensions of `shape`. The
    /// weight and the bias have those dimensions.
    ///
    /// # Errors
    /// Unless `trailing` is at least 1, and `shape` has that many dimensions.
    pub fn layer(shape: &[usize], trailing: usize, parameters: Parameters<'a, T>) -> Result<Self> {
        Self::new(shape, trailing, true, parameters)
    }

    /// RMSNorm, `x / √(mean(x²) + ε) · weight`, and the bias if there is one. Otherwise as [`layer`](Self::layer).
    pub fn rms(shape: &[usize], trailing: usize, parameters: Parameters<'a, T>) -> Result<Self> {
        Self::new(shape, trailing, false, parameters)
    }

    fn new(shape: &[usize], trailing: usize, centered: bool, parameters: Parameters<'a, T>) -> Result<Self> {
        if !(1..=shape.len()).contains(&trailing) {
            return Err(Error::input(format!("cannot normalize over the last {trailing} dimensions of {shape:?}")));
        }
        let (leading, row) = shape.split_at(shape.len() - trailing);
        Ok(Self { shape: [elements(leading)?, elements(row)?], centered, parameters })
    }

    /// Normalizes `x` into `y`. `statistics` gets what [`backward`](Self::backward) needs: every row's mean, and then
    /// every row's variance. RMSNorm's are 0 and the mean square.
    pub fn forward(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        y: &mut impl DevicePtrMut<T>,
        statistics: Option<&mut dyn DevicePtrMut<f32>>,
    ) -> Result<()> {
        let checker = Checker::new(stream)?;
        let (x, y) = (checker.read("x", x, &self.shape)?, checker.write("y", y, &self.shape)?);
        let statistics =
            statistics.map(|buffer| checker.write("statistics", buffer, &[2, self.shape[0]])).transpose()?;
        let call = if self.centered { layer_norm(x) } else { rms_norm(x) };
        self.run(&checker, with_options!(call, statistics: statistics), y)
    }

    /// As [`forward`](Self::forward), for inference: the result takes the place of `x`.
    pub fn forward_in_place(&self, stream: &Arc<CudaStream>, x: &mut impl DevicePtrMut<T>) -> Result<()> {
        let checker = Checker::new(stream)?;
        let call = if self.centered { layer_norm_in_place() } else { rms_norm_in_place() };
        self.run(&checker, call, checker.write("x", x, &self.shape)?)
    }

    /// The gradients, from the `x` and the `statistics` of [`forward`](Self::forward), and the gradient of its `y`.
    pub fn backward(
        &self,
        stream: &Arc<CudaStream>,
        x: &impl DevicePtr<T>,
        statistics: &impl DevicePtr<f32>,
        dy: &impl DevicePtr<T>,
        gradients: Gradients<T>,
    ) -> Result<()> {
        let (checker, [rows, cols]) = (Checker::new(stream)?, self.shape);
        let [weight, _] = checker.parameters(&self.parameters, cols)?;
        let statistics = checker.read("statistics", statistics, &[2, rows])?;
        let (x, dy) = (checker.read("x", x, &self.shape)?, checker.read("dy", dy, &self.shape)?);
        let gradients = checker.gradients(gradients, &self.shape, cols)?;
        let call =
            if self.centered { layer_norm_backward(x, statistics, dy) } else { rms_norm_backward(x, statistics, dy) };
        let call = with_options!(call, weight: weight, epsilon: self.parameters.epsilon)
            .narrow_gradients(gradients.parameters);
        let call = if gradients.accumulate { call.accumulate().accumulate_dx() } else { call };
        Ok(call.run(&checker.0, gradients.dx)?)
    }

    fn run(&self, checker: &Checker, call: cuda_kernels::RowNorm<T>, y: ViewMut<T>) -> Result<()> {
        let [weight, bias] = checker.parameters(&self.parameters, self.shape[1])?;
        Ok(with_options!(call, weight: weight, bias: bias, epsilon: self.parameters.epsilon).run(&checker.0, y)?)
    }
}
