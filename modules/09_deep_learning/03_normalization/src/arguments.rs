//! What the norms are given, and how it becomes the library's views.

use std::sync::Arc;

use cuda_kernels::{Element, Gpu, View, ViewMut};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use lesson::{Error, Result, check_buffer};

/// A norm's learned weight and bias, and its epsilon. Without them the weight is 1 and the bias 0.
#[derive(Clone, Copy)]
#[must_use]
pub struct Parameters<'a, T> {
    weight: Option<&'a dyn DevicePtr<T>>,
    bias: Option<&'a dyn DevicePtr<T>>,
    pub(crate) epsilon: Option<f32>,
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

/// A handle on the caller's stream, which checks each buffer's length before it makes a view of it.
pub(crate) struct Checker(pub Gpu);

/// [`Gradients`], as views.
pub(crate) struct CheckedGradients<'a, T> {
    pub dx: ViewMut<'a, T>,
    /// Of the weight and of the bias.
    pub parameters: [Option<ViewMut<'a, T>>; 2],
    pub accumulate: bool,
}

impl Checker {
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self> {
        Ok(Self(Gpu::on_stream(stream)?.fetching_compiler()))
    }

    pub fn read<'a, T: Element>(
        &self,
        name: &str,
        buffer: &'a dyn DevicePtr<T>,
        shape: &[usize],
    ) -> Result<View<'a, T>> {
        check_buffer(self.0.stream(), name, buffer, shape)?;
        Ok(View::new(buffer, shape)?)
    }

    pub fn write<'a, T: Element>(
        &self,
        name: &str,
        buffer: &'a mut dyn DevicePtrMut<T>,
        shape: &[usize],
    ) -> Result<ViewMut<'a, T>> {
        check_buffer(self.0.stream(), name, buffer, shape)?;
        Ok(ViewMut::new(buffer, shape)?)
    }

    /// The weight and the bias, which have `len` elements.
    pub fn parameters<'a, T: Element>(&self, of: &Parameters<'a, T>, len: usize) -> Result<[Option<View<'a, T>>; 2]> {
        let read = |name, vector: Option<_>| vector.map(|vector| self.read(name, vector, &[len])).transpose();
        Ok([read("weight", of.weight)?, read("bias", of.bias)?])
    }

    pub fn gradients<'a, T: Element>(
        &self,
        of: Gradients<'a, T>,
        shape: &[usize],
        len: usize,
    ) -> Result<CheckedGradients<'a, T>> {
        let write = |name, vector: Option<_>| vector.map(|vector| self.write(name, vector, &[len])).transpose();
        let (dx, parameters) =
            (self.write("dx", of.dx, shape)?, [write("dweight", of.dweight)?, write("dbias", of.dbias)?]);
        Ok(CheckedGradients { dx, parameters, accumulate: of.accumulate })
    }
}

/// Calls each named option of a builder whose value is `Some`.
macro_rules! with_options {
    ($call:expr $(, $option:ident: $value:expr)*) => {{
        let mut call = $call;
        $(if let Some(value) = $value {
            call = call.$option(value);
        })*
        call
    }};
}
pub(crate) use with_options;

/// The product of some of a shape's dimensions.
pub(crate) fn elements(dimensions: &[usize]) -> Result<usize> {
    let product = dimensions.iter().try_fold(1_usize, |product, &extent| product.checked_mul(extent));
    product.ok_or_else(|| Error::input(format!("the dimensions {dimensions:?} have too many elements to count")))
}
