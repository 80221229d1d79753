//! What the norms are given, and the checks that make it safe to launch on.

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, result};
use lesson::{Error, InUse, Result};

use crate::job::Job;

/// A norm's learned weight and bias, and its epsilon. Without them the weight is 1 and the bias 0.
#[derive(Clone, Copy)]
#[must_use]
pub struct Parameters<'a, T> {
    weight: Option<&'a dyn DevicePtr<T>>,
    bias: Option<&'a dyn DevicePtr<T>>,
    epsilon: Option<f32>,
}

impl<'a, T> Parameters<'a, T> {
    /// No weight, no bias, and PyTorch's epsilon: 10⁻⁵, or 2⁻²³ for RMSNorm.
    pub fn new() -> Self {
        Self { weight: None, bias: None, epsilon: None }
    }

    /// Multiplies the normalized elements.
    pub fn weight(self, weight: &'a impl DevicePtr<T>) -> Self {
        Self { weight: Some(weight), ..self }
    }

    /// Is added last.
    pub fn bias(self, bias: &'a impl DevicePtr<T>) -> Self {
        Self { bias: Some(bias), ..self }
    }

    /// Is added to the variance, under the root. It must be finite, and not negative.
    pub fn epsilon(self, epsilon: f32) -> Self {
        Self { epsilon: Some(epsilon), ..self }
    }
}

impl<T> Default for Parameters<'_, T> {
    fn default() -> Self {
        Self::new()
    }
}

/// Where a backward pass puts its results.
#[must_use]
pub struct Gradients<'a, T> {
    dx: &'a mut dyn DevicePtrMut<T>,
    dweight: Option<&'a mut dyn DevicePtrMut<T>>,
    dbias: Option<&'a mut dyn DevicePtrMut<T>>,
    accumulate: bool,
}

impl<'a, T> Gradients<'a, T> {
    /// Only the gradient of `x`.
    pub fn new(dx: &'a mut impl DevicePtrMut<T>) -> Self {
        Self { dx, dweight: None, dbias: None, accumulate: false }
    }

    /// That of the weight too.
    pub fn weight(self, dweight: &'a mut impl DevicePtrMut<T>) -> Self {
        Self { dweight: Some(dweight), ..self }
    }

    /// That of the bias too.
    pub fn bias(self, dbias: &'a mut impl DevicePtrMut<T>) -> Self {
        Self { dbias: Some(dbias), ..self }
    }

    /// Adds each gradient to what its buffer holds, as a residual connection or a second batch needs.
    pub fn accumulate(self) -> Self {
        Self { accumulate: true, ..self }
    }
}

/// A [`Job`] whose buffers have been checked. cudarc takes them to be in use until this is dropped.
pub(crate) struct Checked<'a> {
    pub job: Job,
    stream: &'a Arc<CudaStream>,
    in_use: InUse<'a>,
}

impl<'a> Checked<'a> {
    /// `len` is that of the weight and of the bias.
    pub fn new<T>(
        stream: &'a Arc<CudaStream>,
        parameters: &Parameters<'a, T>,
        len: usize,
        usual_epsilon: f32,
    ) -> Result<Self> {
        let epsilon = parameters.epsilon.unwrap_or(usual_epsilon);
        if !(0.0..f32::INFINITY).contains(&epsilon) {
            return Err(Error::input(format!("epsilon is {epsilon}, and must be finite and not negative")));
        }
        let mut checked = Self { job: Job { epsilon, ..Job::default() }, stream, in_use: InUse::new(stream) };
        checked.job.weight = checked.read("weight", parameters.weight, &[len])?;
        checked.job.bias = checked.read("bias", parameters.bias, &[len])?;
        Ok(checked)
    }

    pub fn read<T>(&mut self, name: &str, buffer: Option<&'a dyn DevicePtr<T>>, shape: &[usize]) -> Result<u64> {
        buffer.map_or(Ok(0), |buffer| self.in_use.read(name, buffer, shape))
    }

    pub fn write<T>(
        &mut self,
        name: &str,
        buffer: Option<&'a mut (dyn DevicePtrMut<T> + '_)>,
        shape: &[usize],
    ) -> Result<u64> {
        buffer.map_or(Ok(0), |buffer| self.in_use.write(name, buffer, shape))
    }

    /// Takes in the arrays of a backward pass. Returns false if they are empty, and the pass is then complete.
    pub fn backward<'g: 'a, T>(
        &mut self,
        [x, dy]: [&'a dyn DevicePtr<T>; 2],
        gradients: Gradients<'g, T>,
        shape: &[usize],
        len: usize,
    ) -> Result<bool> {
        self.job.x = self.read("x", Some(x), shape)?;
        self.job.dy = self.read("dy", Some(dy), shape)?;
        self.job.dx = self.write("dx", Some(gradients.dx), shape)?;
        self.job.dweight = self.write("dweight", gradients.dweight, &[len])?;
        self.job.dbias = self.write("dbias", gradients.dbias, &[len])?;
        self.job.accumulate = gradients.accumulate;
        if x.is_empty() && !gradients.accumulate {
            // They are sums of no terms.
            self.fill(self.job.dweight, 0, len * size_of::<T>())?;
            self.fill(self.job.dbias, 0, len * size_of::<T>())?;
        }
        Ok(!x.is_empty())
    }

    /// Sets the statistics of `groups` empty rows or channels to NaN.
    pub fn no_statistics(&self, groups: usize) -> Result<()> {
        self.fill(self.job.statistics, 0xff, groups.saturating_mul(2 * size_of::<f32>()))
    }

    fn fill(&self, address: u64, byte: u8, bytes: usize) -> Result<()> {
        if address != 0 && bytes > 0 {
            self.stream.context().bind_to_thread()?;
            // SAFETY: both callers give one of the job's outputs, and the length that it was checked to have.
            unsafe { result::memset_d8_async(address, byte, bytes, self.stream.cu_stream()) }?;
        }
        Ok(())
    }
}

/// The product of some of a shape's dimensions.
pub(crate) fn elements(dimensions: &[usize]) -> Result<usize> {
    let product = dimensions.iter().try_fold(1_usize, |product, &extent| product.checked_mul(extent));
    product.ok_or_else(|| Error::input(format!("the dimensions {dimensions:?} have too many elements to count")))
}
