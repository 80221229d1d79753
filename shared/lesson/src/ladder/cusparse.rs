//! cuSPARSE describes each array with an object that must be destroyed. A descriptor only points at its memory.

use std::ptr::null_mut;

use cudarc::cusparse::sys::cudaDataType::CUDA_R_32F;
use cudarc::cusparse::sys::{self, cusparseIndexBase_t, cusparseIndexType_t, cusparseOrder_t, cusparseStatus_t};
use cudarc::driver::sys::CUdeviceptr;

use crate::Result;

/// A raw descriptor, and the function that destroys it.
pub struct Descriptor<T> {
    /// What cuSPARSE takes.
    pub raw: *mut T,
    destroy: unsafe fn(*const T) -> cusparseStatus_t,
}

impl<T> Descriptor<T> {
    fn new(
        create: impl FnOnce(*mut *mut T) -> cusparseStatus_t,
        destroy: unsafe fn(*const T) -> cusparseStatus_t,
    ) -> Result<Self> {
        let mut raw = null_mut();
        create(&mut raw).result()?;
        Ok(Self { raw, destroy })
    }
}

impl<T> Drop for Descriptor<T> {
    fn drop(&mut self) {
        // SAFETY: it was created, and is not used again. Work that is already queued does not need it.
        unsafe { (self.destroy)(self.raw) };
    }
}

/// A dense vector.
pub fn vector(length: usize, values: CUdeviceptr) -> Result<Descriptor<sys::cusparseDnVecDescr>> {
    // SAFETY: it only writes down its arguments.
    let create = |raw| unsafe { sys::cusparseCreateDnVec(raw, length as i64, values as _, CUDA_R_32F) };
    Descriptor::new(create, sys::cusparseDestroyDnVec)
}

/// Unlike cuBLAS, cuSPARSE takes row-major matrices as they are.
pub fn dense([rows, columns]: [usize; 2], values: CUdeviceptr) -> Result<Descriptor<sys::cusparseDnMatDescr>> {
    let (rows, columns, order) = (rows as i64, columns as i64, cusparseOrder_t::CUSPARSE_ORDER_ROW);
    // SAFETY: it only writes down its arguments.
    let create = |raw| unsafe { sys::cusparseCreateDnMat(raw, rows, columns, columns, values as _, CUDA_R_32F, order) };
    Descriptor::new(create, sys::cusparseDestroyDnMat)
}

/// `arrays` are the offsets, the columns and the values.
pub fn csr(shape: [usize; 2], entries: usize, arrays: [CUdeviceptr; 3]) -> Result<Descriptor<sys::cusparseSpMatDescr>> {
    let ([rows, width], [offsets, columns, values]) = (shape.map(|side| side as i64), arrays.map(|array| array as _));
    let (index, base) = (cusparseIndexType_t::CUSPARSE_INDEX_32I, cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO);
    // SAFETY: it only writes down its arguments.
    let create = |raw| unsafe {
        sys::cusparseCreateCsr(
            raw,
            rows,
            width,
            entries as i64,
            offsets,
            columns,
            values,
            index,
            index,
            base,
            CUDA_R_32F,
        )
    };
    Descriptor::new(create, sys::cusparseDestroySpMat)
}

/// `lengths` are the entries without the padding and with it. `arrays` are the slices' offsets, the columns and the values.
pub fn sliced_ell(
    shape: [usize; 2],
    lengths: [usize; 2],
    slice: usize,
    arrays: [CUdeviceptr; 3],
) -> Result<Descriptor<sys::cusparseSpMatDescr>> {
    let ([rows, width], [entries, room]) = (shape.map(|side| side as i64), lengths.map(|length| length as i64));
    let ([offsets, columns, values], slice) = (arrays.map(|array| array as _), slice as i64);
    let (index, base) = (cusparseIndexType_t::CUSPARSE_INDEX_32I, cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO);
    // SAFETY: it only writes down its arguments.
    let create = |raw| unsafe {
        sys::cusparseCreateSlicedEll(
            raw, rows, width, entries, room, slice, offsets, columns, values, index, index, base, CUDA_R_32F,
        )
    };
    Descriptor::new(create, sys::cusparseDestroySpMat)
}
