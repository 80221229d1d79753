//! Device memory that belongs to one stream.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::{CudaStream, result};

use crate::view::Owner;
use crate::{Element, Layout, Result, View, ViewMut};

/// Bytes that are allocated and freed in a stream's order. Only that stream may use them, so unlike a cudarc buffer
/// they need no events, which a graph could not capture.
#[derive(Debug)]
pub struct Allocation {
    stream: Arc<CudaStream>,
    address: u64,
    bytes: usize,
    is_pooled: bool,
}

impl Allocation {
    /// Its contents are undefined. It starts at a multiple of 256 bytes.
    pub fn new(stream: &Arc<CudaStream>, bytes: usize) -> Result<Self> {
        stream.context().bind_to_thread()?;
        let is_pooled = stream.context().has_async_alloc();
        let least = bytes.max(1);
        // SAFETY: the stream is alive, and only `drop` frees the memory.
        let address = unsafe {
            if is_pooled { result::malloc_async(stream.cu_stream(), least) } else { result::malloc_sync(least) }
        };
        let address = address.map_err(|error| crate::Error::from(error).about(format!("allocating {bytes} bytes")))?;
        Ok(Self { stream: stream.clone(), address, bytes, is_pooled })
    }

    /// The same, filled with zeros.
    pub fn zeroed(stream: &Arc<CudaStream>, bytes: usize) -> Result<Self> {
        let allocation = Self::new(stream, bytes)?;
        // SAFETY: the allocation has at least that many bytes.
        unsafe { result::memset_d8_async(allocation.address, 0, bytes.max(1), stream.cu_stream()) }?;
        Ok(allocation)
    }

    /// Its first byte.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The stream that may use it.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let context = self.stream.context();
        context.record_err(context.bind_to_thread());
        // SAFETY: the memory is ours, and is freed after all that its stream has queued.
        context.record_err(unsafe {
            if self.is_pooled {
                result::free_async(self.address, self.stream.cu_stream())
            } else {
                self.stream.synchronize().and_then(|()| result::free_sync(self.address))
            }
        });
    }
}

/// A dense, row-major array on the device, which belongs to the handle that made it. Operations take `&array` as an
/// input and `&mut array` as an output.
///
/// A graph that uses it keeps its memory alive.
pub struct Array<T> {
    memory: Arc<Allocation>,
    layout: Layout,
    element: PhantomData<T>,
}

impl<T: Element> Array<T> {
    #[doc(hidden)]
    pub fn zeros(stream: &Arc<CudaStream>, shape: &[usize]) -> Result<Self> {
        let layout = Layout::dense(shape)?;
        let memory = Arc::new(Allocation::zeroed(stream, layout.len() * size_of::<T>())?);
        Ok(Self { memory, layout, element: PhantomData })
    }

    /// The extent of each dimension.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.layout.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.layout.is_empty()
    }

    /// All of it, to be read.
    pub fn view(&self) -> View<'_, T> {
        View::of(Owner::Array(&self.memory), self.layout)
    }

    /// All of it, to be written.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::of(Owner::Array(&self.memory), self.layout)
    }

    /// Short for `view().t()`.
    pub fn t(&self) -> View<'_, T> {
        self.view().t()
    }

    /// The address of its first element, for a kernel of your own on the same stream.
    pub fn address(&self) -> u64 {
        self.memory.address
    }
}

impl<T: Element> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array<{}>({:?})", T::TYPE.name(), self.layout)
    }
}
