//! LayerNorm and RMSNorm.

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use lesson::{Error, Float, Result};

use crate::arguments::{Checked, Gradients, Parameters, elements};
use crate::row_launch::{Backward, Rows};

/// LayerNorm or RMSNorm for arrays of one shape. A *row* is the elements that are normalized together.
///
/// Making one allocates and launches nothing, so it can be made anew for every call.
#[derive(Clone, Copy)]
pub struct RowNorm<'a, T> {
    shape: Rows,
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
        Ok(Self { shape: Rows { rows: elements(leading)?, cols: elements(row)?, centered }, parameters })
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
        let (mut checked, Rows { rows, cols, .. }) = (self.check_parameters(stream)?, self.shape);
        checked.job.x = checked.read("x", Some(x), &[rows, cols])?;
        checked.job.y = checked.write("y", Some(y), &[rows, cols])?;
        checked.job.statistics = checked.write("statistics", statistics, &[2, rows])?;
        self.queue_forward(stream, &checked)
    }

    /// As [`forward`](Self::forward), for inference: the result takes the place of `x`.
    pub fn forward_in_place(&self, stream: &Arc<CudaStream>, x: &mut impl DevicePtrMut<T>) -> Result<()> {
        let mut checked = self.check_parameters(stream)?;
        checked.job.x = checked.write("x", Some(x), &[self.shape.rows, self.shape.cols])?;
        checked.job.y = checked.job.x;
        self.queue_forward(stream, &checked)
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
        let (mut checked, Rows { rows, cols, .. }) = (self.check_parameters(stream)?, self.shape);
        checked.job.statistics = checked.read("statistics", Some(statistics), &[2, rows])?;
        if !checked.backward([x, dy], gradients, &[rows, cols], cols)? {
            return Ok(());
        }
        let (separate, fused) = self.shape.backward::<T>(stream.context(), &checked.job)?;
        let plan = fused.filter(|_| checked.job.wants_parameter_gradients()).unwrap_or(separate);
        let mut backward = Backward::new(stream, plan, plan.rung.load(stream.context())?)?;
        // SAFETY: the plan was made for this job, whose arrays have been checked.
        unsafe { backward.launch(&checked.job) }
    }

    fn check_parameters<'b>(&'b self, stream: &'b Arc<CudaStream>) -> Result<Checked<'b>> {
        let usual_epsilon = if self.shape.centered { crate::EPSILON } else { f32::EPSILON };
        Checked::new(stream, &self.parameters, self.shape.cols, usual_epsilon)
    }

    fn queue_forward(&self, stream: &CudaStream, checked: &Checked) -> Result<()> {
        if self.shape.rows == 0 || self.shape.cols == 0 {
            return checked.no_statistics(self.shape.rows);
        }
        let (rung, config) = self.shape.on_chip::<T>(stream.context(), &checked.job)?;
        // SAFETY: the variant and its grid were chosen for this job, whose arrays have been checked.
        unsafe { self.shape.forward(stream, &rung.load(stream.context())?, config, &checked.job) }
    }
}
