//! What every operation does before and after its launches.
//!
//! ```text
//! let mut call = gpu.call()?;
//! let (x, y) = (call.read("x", x)?, call.write("y", y)?);     // 1. take the arrays
//! y.must_be(x.shape())?;                                      // 2. refuse what does not fit
//! let (x, y) = (call.dense(x)?, call.dense_output(y)?);       // 3. stage what the kernel cannot follow
//! unsafe { launch!(gpu, kernel, config, x.address, y.address) }?;
//! call.finish()                                               // 4. copy staged outputs home
//! ```

use std::sync::Arc;

use cuda_kernels_runtime::{Allocation, ElementType, Layout, Owner, describe};

use super::Gpu;
use super::scratch::Scratch;
use crate::{Element, Error, Result, View, ViewMut, ViewOf, copy};

/// An array of one call, with its type as a value, so that the code which handles it is compiled only once.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// For messages.
    pub name: &'static str,
    /// Of its first element.
    pub address: u64,
    pub element: ElementType,
    pub layout: Layout,
}

/// A view of any float, until the call that takes it. A builder holds one for an array whose type is its own.
pub(crate) type AnyFloats<'a> = Box<dyn FnOnce(&mut Call<'a>) -> Result<Operand> + 'a>;

impl Operand {
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    pub fn strides(&self) -> &[usize] {
        self.layout.strides()
    }

    pub fn len(&self) -> usize {
        self.layout.len()
    }

    pub fn is_empty(&self) -> bool {
        self.layout.is_empty()
    }

    /// Fails unless it has this shape.
    pub fn must_be(&self, shape: impl AsRef<[usize]>) -> Result<()> {
        if self.shape() == shape.as_ref() {
            return Ok(());
        }
        Err(self.misfit(&describe(shape.as_ref())))
    }

    /// Its shape, if it has `N` dimensions. `meaning` names them, as in "rows x columns".
    pub fn extents<const N: usize>(&self, meaning: &str) -> Result<[usize; N]> {
        self.shape().try_into().map_err(|_| self.misfit(meaning))
    }

    /// The error for a shape that is not what is `wanted`.
    pub fn misfit(&self, wanted: &str) -> Error {
        Error::shape(format!("{} is {}, and must be {wanted}", self.name, describe(self.shape())))
    }

    /// Whether it has no gaps, and starts at a multiple of `alignment` bytes.
    pub fn is_dense_at(&self, alignment: usize) -> bool {
        self.layout.is_dense() && self.address.is_multiple_of(alignment as u64)
    }

    /// Part of the same memory: what `Layout::slice` or `Layout::select` gave.
    pub fn part(&self, (layout, offset): (Layout, usize)) -> Self {
        Self { address: self.address + (offset * self.element.size()) as u64, layout, ..*self }
    }
}

/// The arrays and the scratch memory of one operation. It must live until the launches are queued. Calls may nest.
pub struct Call<'a> {
    gpu: &'a Gpu,
    /// What the scratch memory and the counters had given out before.
    taken_before: [usize; 2],
    /// Scratch memory that the handle does not keep.
    temporary: Vec<Arc<Allocation>>,
    /// Each staged output, and its home.
    staged: Vec<(Operand, Operand)>,
    /// Each tells cudarc that a buffer is in use up to this point in the stream.
    releases: Vec<Box<dyn Fn() + 'a>>,
}

impl Gpu {
    /// Starts an operation.
    #[doc(hidden)]
    pub fn call(&self) -> Result<Call<'_>> {
        self.context().bind_to_thread()?;
        let taken_before = [self.scratch.taken.get(), self.counters.taken.get()];
        Ok(Call { gpu: self, taken_before, temporary: Vec::new(), staged: Vec::new(), releases: Vec::new() })
    }
}

impl<'a> Call<'a> {
    pub fn gpu(&self) -> &'a Gpu {
        self.gpu
    }

    /// An array that the launches read. Fails if this handle may not use it.
    pub fn read<T: Element>(&mut self, name: &'static str, view: View<'a, T>) -> Result<Operand> {
        self.take(name, view)
    }

    /// An array that they write.
    pub fn write<T: Element>(&mut self, name: &'static str, view: ViewMut<'a, T>) -> Result<Operand> {
        self.take(name, view)
    }

    fn take<T: Element, Access>(&mut self, name: &'static str, view: ViewOf<'a, T, Access>) -> Result<Operand> {
        let ((owner, offset, layout), stream) = (view.into_parts(), self.gpu.stream());
        if let Owner::Array(memory) = owner {
            self.admit_array(name, memory)?;
        } else {
            let home = owner.stream();
            if home.context() != stream.context() {
                return Err(Error::argument(format!("{name} belongs to another context than the stream")));
            }
            self.gpu.admit_buffer(name, home.context())?;
            if home.context().is_managing_stream_synchronization() {
                self.releases.push(Box::new(move || _ = owner.claim(stream)));
            }
        }
        Ok(Operand { name, address: owner.claim(stream) + (offset * size_of::<T>()) as u64, element: T::TYPE, layout })
    }

    fn admit_array(&self, name: &str, memory: &Arc<Allocation>) -> Result<()> {
        let (home, stream) = (memory.stream(), self.gpu.stream());
        if home.context() != stream.context() || home.cu_stream() != stream.cu_stream() {
            return Err(Error::argument(format!("{name} is an Array of another stream than this handle's")));
        }
        self.gpu.keep_for_graph(memory)
    }

    /// The address of this many bytes, with undefined contents, at a multiple of 256.
    pub fn scratch(&mut self, bytes: usize) -> Result<u64> {
        self.borrow(&self.gpu.scratch, bytes)
    }

    /// The address of this many `u32`s that are zero. The launches must leave them so, which spares the next a memset.
    pub fn counters(&mut self, count: usize) -> Result<u64> {
        self.borrow(&self.gpu.counters, count.next_multiple_of(1024) * size_of::<u32>())
    }

    fn borrow(&mut self, from: &Scratch, bytes: usize) -> Result<u64> {
        let (block, is_kept) = from.take(self.gpu.stream(), bytes, self.gpu.is_capturing()?)?;
        let address = block.address();
        if is_kept {
            self.gpu.keep_for_graph(&block)?;
        } else {
            self.temporary.push(block);
            self.gpu.recording.borrow_mut().iter_mut().for_each(|recording| recording.allocates = true);
        }
        Ok(address)
    }

    /// An array in scratch memory, with undefined contents.
    pub fn temporary(&mut self, name: &'static str, element: ElementType, layout: Layout) -> Result<Operand> {
        Ok(Operand { name, address: self.scratch(layout.span() * element.size())?, element, layout })
    }

    /// A copy of an input in scratch memory, with these strides. Its gaps are undefined.
    pub fn stage(&mut self, input: Operand, strides: &[usize]) -> Result<Operand> {
        let staged = self.temporary(input.name, input.element, Layout::strided(input.shape(), strides)?)?;
        // SAFETY: the input is this call's, and the scratch memory spans the new layout.
        unsafe { copy::queue(self.gpu, input, staged) }?;
        Ok(staged)
    }

    /// A stand-in for an output, with these strides, which [`finish`](Self::finish) copies home. It starts with the
    /// output's contents only if it `is_read` too.
    pub fn stage_output(&mut self, output: Operand, strides: &[usize], is_read: bool) -> Result<Operand> {
        let staged = match is_read {
            true => self.stage(output, strides),
            false => self.temporary(output.name, output.element, Layout::strided(output.shape(), strides)?),
        }?;
        self.staged.push((staged, output));
        Ok(staged)
    }

    /// The input if it is dense, and else a dense copy.
    pub fn dense(&mut self, input: Operand) -> Result<Operand> {
        self.dense_at(input, 1)
    }

    /// As [`dense`](Self::dense), starting at a multiple of `alignment` bytes.
    pub fn dense_at(&mut self, input: Operand, alignment: usize) -> Result<Operand> {
        if input.is_dense_at(alignment) {
            Ok(input)
        } else {
            self.stage(input, Layout::dense(input.shape())?.strides())
        }
    }

    /// The output if it is dense, and else a dense stand-in that the launches must write in full.
    pub fn dense_output(&mut self, output: Operand) -> Result<Operand> {
        self.dense_output_at(output, 1, false)
    }

    /// As [`dense_output`](Self::dense_output), for one that is changed in place or added to.
    pub fn dense_in_place(&mut self, output: Operand) -> Result<Operand> {
        self.dense_output_at(output, 1, true)
    }

    /// Either of those, starting at a multiple of `alignment` bytes.
    pub fn dense_output_at(&mut self, output: Operand, alignment: usize, is_read: bool) -> Result<Operand> {
        if output.is_dense_at(alignment) {
            return Ok(output);
        }
        self.stage_output(output, Layout::dense(output.shape())?.strides(), is_read)
    }

    /// Ends the operation.
    pub fn finish(self) -> Result<()> {
        // SAFETY: each pair has one shape, and is this call's scratch memory and one of its outputs.
        self.staged.iter().try_for_each(|&(staged, home)| unsafe { copy::queue(self.gpu, staged, home) })
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.releases.iter().for_each(|release| release());
        self.gpu.scratch.taken.set(self.taken_before[0]);
        self.gpu.counters.taken.set(self.taken_before[1]);
    }
}
