//! Stages arrays whose rows are shorter than a kernel's.

use cuda_kernels_runtime::Layout;
use cudarc::driver::result::memset_d8_async;

use crate::handle::{Call, Operand};
use crate::{Result, copy};

impl Call<'_> {
    /// A dense array in scratch memory that is shaped `like` this one but for rows of `width`, and the part of it that
    /// has the same shape. Its contents are undefined.
    pub(crate) fn widened(&mut self, like: Operand, width: usize) -> Result<[Operand; 2]> {
        let mut shape = like.shape().to_vec();
        let last = shape.len() - 1;
        shape[last] = width;
        let whole = self.temporary(like.name, like.element, Layout::dense(&shape)?)?;
        Ok([whole, whole.part(whole.layout.slice(last, 0..like.shape()[last])?)])
    }

    /// A dense copy of an input, with zeros that fill each row to `width`.
    pub(crate) fn zero_padded(&mut self, input: Operand, width: usize) -> Result<Operand> {
        let [whole, part] = self.widened(input, width)?;
        // SAFETY: `whole` is this call's scratch memory, and `part` lies in it with the input's shape.
        unsafe {
            if whole.len() > part.len() {
                memset_d8_async(whole.address, 0, whole.len() * whole.element.size(), self.gpu().stream().cu_stream())?;
            }
            copy::queue(self.gpu(), input, part)?;
        }
        Ok(whole)
    }
}
