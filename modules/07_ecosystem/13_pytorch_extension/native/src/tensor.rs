//! A tensor as the library's view, with no copy.

use std::sync::Arc;

use cuda_kernels::{Element, Error, Result, View, ViewMut};
use cuda_kernels_runtime::ElementType::{self, BF16, F16, F32, I32};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};

/// A tensor's `kind` is its place here, counted from 1. native.py has the same list.
const KINDS: [ElementType; 4] = [F32, F16, BF16, I32];
const MOST_DIMENSIONS: usize = 6;

/// What native.py says of a tensor. The default stands for `None`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Tensor {
    address: u64,
    kind: usize,
    dimensions: usize,
    shape: [usize; MOST_DIMENSIONS],
    /// In elements.
    strides: [usize; MOST_DIMENSIONS],
}

impl Tensor {
    /// A cudarc buffer as a row-major tensor, for a caller in Rust.
    pub fn of<T: Element>(buffer: &dyn DevicePtr<T>, shape: &[usize]) -> Self {
        let kind = KINDS.iter().position(|&kind| kind == T::TYPE).map_or(0, |place| place + 1);
        Self {
            address: buffer.device_ptr(buffer.stream()).0,
            kind,
            dimensions: shape.len(),
            shape: std::array::from_fn(|i| shape.get(i).copied().unwrap_or(1)),
            strides: std::array::from_fn(|i| shape.iter().skip(i + 1).product()),
        }
    }

    /// A matrix's transpose.
    pub fn t(mut self) -> Self {
        self.shape.swap(0, 1);
        self.strides.swap(0, 1);
        self
    }

    fn layout<T: Element>(&self) -> Result<(&[usize], &[usize])> {
        if self.element() != Some(T::TYPE) {
            let found = self.element().map_or("None", ElementType::name);
            return Err(Error::argument(format!("a tensor is {found}, and must be {}", T::TYPE.name())));
        }
        let layout = self.shape.get(..self.dimensions).zip(self.strides.get(..self.dimensions));
        layout.ok_or_else(|| Error::shape(format!("a tensor may have {MOST_DIMENSIONS} dimensions at most")))
    }

    fn element(&self) -> Option<ElementType> {
        KINDS.get(self.kind.checked_sub(1)?).copied()
    }
}

/// A tensor during one call. To cudarc, and so to the library, it is a buffer that someone else owns.
pub struct Argument<'a> {
    tensor: Tensor,
    stream: &'a Arc<CudaStream>,
}

impl<'a> Argument<'a> {
    /// # Safety
    /// The tensor's memory must live until `stream` has done what is queued while this exists.
    pub unsafe fn new(tensor: &Tensor, stream: &'a Arc<CudaStream>) -> Self {
        Self { tensor: *tensor, stream }
    }

    /// `None` if Python passed that.
    pub fn element(&self) -> Option<ElementType> {
        self.tensor.element()
    }

    pub fn read<T: Element>(&self) -> Result<View<'_, T>> {
        let (shape, strides) = self.tensor.layout::<T>()?;
        View::strided(self, shape, strides)
    }

    pub fn write<T: Element>(&mut self) -> Result<ViewMut<'_, T>> {
        let tensor = self.tensor;
        let (shape, strides) = tensor.layout::<T>()?;
        ViewMut::strided(self, shape, strides)
    }
}

impl<T> DeviceSlice<T> for Argument<'_> {
    /// From its first element to its last.
    fn len(&self) -> usize {
        let Tensor { shape, strides, dimensions, .. } = self.tensor;
        let steps = shape.into_iter().zip(strides).take(dimensions);
        1 + steps.map(|(extent, stride)| extent.saturating_sub(1) * stride).sum::<usize>()
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.stream
    }
}

impl<T> DevicePtr<T> for Argument<'_> {
    fn device_ptr<'a>(&'a self, _: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        (self.tensor.address, SyncOnDrop::Record(None))
    }
}

impl<T> DevicePtrMut<T> for Argument<'_> {
    fn device_ptr_mut<'a>(&'a mut self, _: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        (self.tensor.address, SyncOnDrop::Record(None))
    }
}
