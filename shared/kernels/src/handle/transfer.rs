//! Making arrays, and moving them between the host and the device.

use cuda_kernels_runtime::{Layout, describe};
use cudarc::driver::result;

use super::Gpu;
use crate::{Array, Element, Error, Result, View, ViewMut};

impl Gpu {
    /// A new array of zeros.
    pub fn zeros<T: Element>(&self, shape: impl AsRef<[usize]>) -> Result<Array<T>> {
        self.refuse_in_capture("make an array")?;
        Array::zeros(&self.stream, shape.as_ref())
    }

    /// A new array that holds `values`, row after row.
    pub fn upload<T: Element>(&self, values: &[T], shape: impl AsRef<[usize]>) -> Result<Array<T>> {
        check_count(values.len(), &Layout::dense(shape.as_ref())?)?;
        let mut array = self.zeros(shape)?;
        self.write(values, &mut array)?;
        Ok(array)
    }

    /// Copies `values`, row after row, into an array that exists: the next batch, where a graph will look for it. It
    /// waits for the stream.
    pub fn write<'a, T: Element>(&'a self, values: &[T], to: impl Into<ViewMut<'a, T>>) -> Result<()> {
        self.refuse_in_capture("copy from the host")?;
        let mut call = self.call()?;
        let to = call.write("the array", to.into())?;
        check_count(values.len(), &to.layout)?;
        if !to.is_empty() {
            let to = call.dense_output(to)?;
            // SAFETY: `to` is dense and as long as `values`, which stay borrowed until the stream has been waited for.
            unsafe { result::memcpy_htod_async(to.address, values, self.stream.cu_stream()) }?;
            self.stream.synchronize()?;
        }
        call.finish()
    }

    /// An array's elements, row after row. It waits for the stream.
    pub fn download<'a, T: Element>(&'a self, from: impl Into<View<'a, T>>) -> Result<Vec<T>> {
        self.refuse_in_capture("copy to the host")?;
        let mut call = self.call()?;
        let from = call.read("the array", from.into())?;
        let from = call.dense(from)?;
        let mut values = vec![T::default(); from.len()];
        if !values.is_empty() {
            // SAFETY: `from` is dense and as long as `values`, which live until the stream has been waited for.
            unsafe { result::memcpy_dtoh_async(&mut values, from.address, self.stream.cu_stream()) }?;
        }
        self.stream.synchronize()?;
        Ok(values)
    }
}

fn check_count(count: usize, layout: &Layout) -> Result<()> {
    if count == layout.len() {
        return Ok(());
    }
    Err(Error::shape(format!("{count} values cannot fill an array of {}", describe(layout.shape()))))
}
