//! Numbers that may live on the device.

use cudarc::driver::DeviceRepr;

use super::Call;
use crate::{Array, Element, Error, Result, View};

/// A setting that may change between the replays of a graph: a learning rate, a step count, a position.
///
/// Give a plain number, or an array or view of one element. A graph keeps a plain number as it was when captured, and
/// reads an array anew at each replay. A value on the device cannot be checked, so each operation says what it makes of
/// one that is out of range.
#[derive(Clone, Copy)]
pub enum Scalar<'a, T> {
    /// Known when the operation is queued.
    Host(T),
    /// Read when it runs.
    Device(View<'a, T>),
}

/// `Scalar` in `scalar.cuh`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ScalarArgument<T> {
    address: u64,
    value: T,
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl<T: Element> DeviceRepr for ScalarArgument<T> {}

impl<'a> Call<'a> {
    /// A scalar as a kernel takes it.
    pub fn scalar<T: Element>(&mut self, name: &'static str, scalar: Scalar<'a, T>) -> Result<ScalarArgument<T>> {
        match scalar {
            Scalar::Host(value) => Ok(ScalarArgument { address: 0, value }),
            Scalar::Device(view) if view.len() == 1 => {
                Ok(ScalarArgument { address: self.read(name, view)?.address, value: T::default() })
            }
            Scalar::Device(view) => Err(Error::shape(format!("{name} has {} elements, and must have one", view.len()))),
        }
    }
}

impl<T: Element> From<T> for Scalar<'_, T> {
    fn from(value: T) -> Self {
        Self::Host(value)
    }
}

impl<'a, T: Element> From<View<'a, T>> for Scalar<'a, T> {
    fn from(view: View<'a, T>) -> Self {
        Self::Device(view)
    }
}

impl<'a, T: Element> From<&'a Array<T>> for Scalar<'a, T> {
    fn from(array: &'a Array<T>) -> Self {
        Self::Device(array.view())
    }
}
