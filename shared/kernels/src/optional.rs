//! Arrays that a call may leave out. A kernel sees those as the address 0.

use crate::handle::{Call, Operand};
use crate::{Element, Result, View, ViewMut};

impl<'a> Call<'a> {
    /// As [`read`](Self::read).
    pub(crate) fn read_some<T: Element>(
        &mut self,
        name: &'static str,
        view: Option<View<'a, T>>,
    ) -> Result<Option<Operand>> {
        view.map(|view| self.read(name, view)).transpose()
    }

    /// As [`write`](Self::write).
    pub(crate) fn write_some<T: Element>(
        &mut self,
        name: &'static str,
        view: Option<ViewMut<'a, T>>,
    ) -> Result<Option<Operand>> {
        view.map(|view| self.write(name, view)).transpose()
    }

    /// The address of a dense input of this shape.
    pub(crate) fn dense_or_null(&mut self, input: Option<Operand>, shape: &[usize]) -> Result<u64> {
        input.map_or(Ok(0), |input| input.must_be(shape).and_then(|()| Ok(self.dense(input)?.address)))
    }

    /// The address of a dense output of this shape, whose contents matter only if it `is_read` too.
    pub(crate) fn dense_output_or_null(
        &mut self,
        output: Option<Operand>,
        shape: &[usize],
        is_read: bool,
    ) -> Result<u64> {
        let Some(output) = output else { return Ok(0) };
        output.must_be(shape)?;
        Ok(self.dense_output_at(output, 1, is_read)?.address)
    }

    /// Sets this many bytes, unless the address is 0.
    ///
    /// # Safety
    /// They must be an output of this call.
    pub(crate) unsafe fn set_bytes(&self, address: u64, byte: u8, bytes: usize) -> Result<()> {
        if address != 0 && bytes > 0 {
            // SAFETY: the caller's promise.
            unsafe { cudarc::driver::result::memset_d8_async(address, byte, bytes, self.gpu().stream().cu_stream()) }?;
        }
        Ok(())
    }
}
