//! Borrowed arrays: some of a buffer's elements, with a shape and strides.
//!
//! Every view lies within its buffer, and no two elements of a `ViewMut` share a place. The constructors check that,
//! and the methods only ever take a part or a rearrangement of what they were given.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};

use crate::{Allocation, Array, Element, Error, Layout, Result, describe};

/// An array to be read. It is `Copy`, and its elements may share places, as a broadcast's do.
pub type View<'a, T> = ViewOf<'a, T, Shared>;

/// An array to be written. No other live view reaches its elements.
pub type ViewMut<'a, T> = ViewOf<'a, T, Exclusive>;

/// Marks a [`View`].
#[derive(Clone, Copy, Debug)]
pub enum Shared {}

/// Marks a [`ViewMut`].
#[derive(Debug)]
pub enum Exclusive {}

/// A [`View`] or a [`ViewMut`]. Making one, or taking a part of one, costs no work on the device.
#[derive(Clone, Copy)]
pub struct ViewOf<'a, T, Access> {
    owner: Owner<'a, T>,
    offset: usize,
    layout: Layout,
    access: PhantomData<Access>,
}

/// Whose memory a view looks at.
#[derive(Clone, Copy)]
pub enum Owner<'a, T> {
    /// An [`Array`]'s.
    Array(&'a Arc<Allocation>),
    /// A cudarc buffer's.
    Buffer(&'a dyn DevicePtr<T>),
    /// A cudarc buffer's that is borrowed mutably. The parts of a split view share it.
    BufferMut(BorrowedMut<'a, T>),
}

/// A `&'a mut` that is used only for the length of one call at a time, and cannot leave its thread.
#[derive(Clone, Copy)]
pub struct BorrowedMut<'a, T>(NonNull<dyn DevicePtrMut<T> + 'a>);

impl<T> Owner<'_, T> {
    /// The stream that allocated it.
    pub fn stream(&self) -> Arc<CudaStream> {
        match self {
            Self::Array(memory) => memory.stream().clone(),
            Self::Buffer(buffer) => buffer.stream().clone(),
            // SAFETY: the buffer is borrowed for as long as `self` lives, and no reference to it outlives a call.
            Self::BufferMut(buffer) => unsafe { buffer.0.as_ref() }.stream().clone(),
        }
    }

    /// The buffer's address. Where cudarc tracks it, `stream` then waits for its other users, and they for what
    /// `stream` has queued so far: so call this both before and after the launches.
    pub fn claim(&self, stream: &CudaStream) -> u64 {
        match self {
            Self::Array(memory) => memory.address(),
            Self::Buffer(buffer) => buffer.device_ptr(stream).0,
            // SAFETY: as in `stream`. The guard, which holds the reference, is dropped here.
            Self::BufferMut(buffer) => unsafe { &mut *buffer.0.as_ptr() }.device_ptr_mut(stream).0,
        }
    }
}

fn dense_within(len: usize, shape: &[usize]) -> Result<Layout> {
    let layout = Layout::dense(shape)?;
    if layout.len() != len {
        return Err(Error::shape(format!("a buffer of {len} elements cannot be seen as {}", describe(shape))));
    }
    Ok(layout)
}

fn strided_within(len: usize, shape: &[usize], strides: &[usize]) -> Result<Layout> {
    let layout = Layout::strided(shape, strides)?;
    if layout.span() > len {
        return Err(Error::shape(format!("{layout:?} spans {} elements, and the buffer has {len}", layout.span())));
    }
    Ok(layout)
}

impl<'a, T: Element> View<'a, T> {
    /// A whole cudarc buffer as a row-major array.
    pub fn new(buffer: &'a dyn DevicePtr<T>, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(Self::of(Owner::Buffer(buffer), dense_within(buffer.len(), shape.as_ref())?))
    }

    /// An array that starts at a cudarc buffer's first element. Strides count elements.
    pub fn strided(
        buffer: &'a dyn DevicePtr<T>,
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[usize]>,
    ) -> Result<Self> {
        Ok(Self::of(Owner::Buffer(buffer), strided_within(buffer.len(), shape.as_ref(), strides.as_ref())?))
    }

    /// Repeated to fill `shape`, by NumPy's rule: dimensions are matched from the last, and those of 1 stretch.
    pub fn broadcast(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(self.part((self.layout.broadcast(shape.as_ref())?, 0)))
    }
}

impl<'a, T: Element> ViewMut<'a, T> {
    /// A whole cudarc buffer as a row-major array.
    pub fn new(buffer: &'a mut dyn DevicePtrMut<T>, shape: impl AsRef<[usize]>) -> Result<Self> {
        let layout = dense_within(buffer.len(), shape.as_ref())?;
        Ok(Self::of(Owner::BufferMut(BorrowedMut(buffer.into())), layout))
    }

    /// An array that starts at a cudarc buffer's first element. Strides count elements, and each must step over all
    /// that the smaller ones reach.
    pub fn strided(
        buffer: &'a mut dyn DevicePtrMut<T>,
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[usize]>,
    ) -> Result<Self> {
        let layout = strided_within(buffer.len(), shape.as_ref(), strides.as_ref())?;
        if !layout.is_free_of_overlap() {
            return Err(Error::shape(format!("{layout:?} cannot be written: its elements may share places")));
        }
        Ok(Self::of(Owner::BufferMut(BorrowedMut(buffer.into())), layout))
    }

    /// Lends it out to be read.
    pub fn view(&self) -> View<'_, T> {
        self.part((self.layout, 0))
    }

    /// Lends it out to be written.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        self.part((self.layout, 0))
    }
}

impl<'a, T: Element, Access> ViewOf<'a, T, Access> {
    pub(crate) fn of(owner: Owner<'a, T>, layout: Layout) -> Self {
        Self { owner, offset: 0, layout, access: PhantomData }
    }

    fn part<Other>(&self, (layout, offset): (Layout, usize)) -> ViewOf<'a, T, Other> {
        ViewOf { owner: self.owner, offset: self.offset + offset, layout, access: PhantomData }
    }

    /// The extent of each dimension.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The elements between neighbours along each dimension.
    pub fn strides(&self) -> &[usize] {
        self.layout.strides()
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.layout.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.layout.is_empty()
    }

    /// With its last two dimensions swapped: the transpose of a matrix, or of each in a batch.
    pub fn t(self) -> Self {
        self.part((self.layout.transposed(), 0))
    }

    /// Dimension `i` of the result is dimension `axes[i]` of this one.
    pub fn permute(self, axes: impl AsRef<[usize]>) -> Result<Self> {
        Ok(self.part((self.layout.permute(axes.as_ref())?, 0)))
    }

    /// The same elements in the same row-major order. Fails if no strides can say that, as after a transpose.
    pub fn reshape(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(self.part((self.layout.reshape(shape.as_ref())?, 0)))
    }

    /// A range of one dimension.
    pub fn slice(self, axis: usize, range: Range<usize>) -> Result<Self> {
        Ok(self.part(self.layout.slice(axis, range)?))
    }

    /// One index of a dimension, which the result then lacks: one layer's weights out of all layers'.
    pub fn select(self, axis: usize, index: usize) -> Result<Self> {
        Ok(self.part(self.layout.select(axis, index)?))
    }

    /// Cuts a dimension into parts of these extents, which must add up to it: Q, K and V out of one projection.
    pub fn split<const N: usize>(self, axis: usize, extents: [usize; N]) -> Result<[Self; N]> {
        if extents.iter().fold(0_usize, |sum, &extent| sum.saturating_add(extent)) != self.layout.extent(axis)? {
            let shape = describe(self.shape());
            return Err(Error::shape(format!("dimension {axis} of {shape} cannot be split into {extents:?}")));
        }
        let (mut parts, mut start) = ([(self.layout, 0); N], 0);
        for (part, extent) in parts.iter_mut().zip(extents) {
            *part = self.layout.slice(axis, start..start + extent)?;
            start += extent;
        }
        Ok(parts.map(|part| self.part(part)))
    }

    /// Takes the next array of this shape off the front of a vector: one parameter out of a flat buffer.
    pub fn take(&mut self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let (wanted, left) = (Layout::dense(shape.as_ref())?, self.len());
        if self.shape().len() != 1 || wanted.len() > left {
            return Err(Error::shape(format!("{wanted:?} cannot be taken off the front of {:?}", self.layout)));
        }
        let front = self.layout.slice(0, 0..wanted.len())?.0.reshape(wanted.shape())?;
        let front = self.part((front, 0));
        *self = self.part(self.layout.slice(0, wanted.len()..left)?);
        Ok(front)
    }

    /// The address of its first element, for a kernel of your own on the stream that allocated it.
    pub fn address(&self) -> u64 {
        self.owner.claim(&self.owner.stream()) + (self.offset * size_of::<T>()) as u64
    }

    /// Its buffer, the offset of its first element there, and its layout.
    #[doc(hidden)]
    pub fn into_parts(self) -> (Owner<'a, T>, usize, Layout) {
        (self.owner, self.offset, self.layout)
    }
}

impl<T: Element, Access> fmt::Debug for ViewOf<'_, T, Access> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "View<{}>({:?})", T::TYPE.name(), self.layout)
    }
}

impl<'a, T: Element> From<&'a Array<T>> for View<'a, T> {
    fn from(array: &'a Array<T>) -> Self {
        array.view()
    }
}

impl<'a, T: Element> From<&'a mut Array<T>> for ViewMut<'a, T> {
    fn from(array: &'a mut Array<T>) -> Self {
        array.view_mut()
    }
}

impl<'a, T: Element, Access> From<&'a ViewOf<'_, T, Access>> for View<'a, T> {
    fn from(view: &'a ViewOf<'_, T, Access>) -> Self {
        view.part((view.layout, 0))
    }
}

impl<'a, T: Element> From<&'a mut ViewMut<'_, T>> for ViewMut<'a, T> {
    fn from(view: &'a mut ViewMut<'_, T>) -> Self {
        view.view_mut()
    }
}

impl<'a, T: Element> From<ViewMut<'a, T>> for View<'a, T> {
    fn from(view: ViewMut<'a, T>) -> Self {
        view.part((view.layout, 0))
    }
}
