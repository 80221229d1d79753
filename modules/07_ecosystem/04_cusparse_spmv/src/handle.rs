//! The calls. Each has the same steps: describe the arrays, ask how much workspace is needed, provide it, and run.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::cusparse::sys::cudaDataType::CUDA_R_32F;
use cudarc::cusparse::sys::{
    self, cusparseDenseToSparseAlg_t, cusparseOperation_t, cusparseSpMMAlg_t, cusparseSpMVAlg_t,
};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut};
use formats::Csr;
use lesson::{Error, Result, cusparse_descriptors as descriptors};

use crate::DeviceCsr;

pub(crate) const AS_IT_IS: cusparseOperation_t = cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE;
/// alpha and beta of y = alpha·A·x + beta·y. They are read on the host.
pub(crate) const ONE: *const c_void = std::ptr::from_ref(&1.0_f32).cast();
pub(crate) const ZERO: *const c_void = std::ptr::from_ref(&0.0_f32).cast();

/// A cuSPARSE handle on one stream, with a workspace that grows as calls need it.
pub struct Cusparse {
    pub(crate) raw: sys::cusparseHandle_t,
    pub(crate) stream: Arc<CudaStream>,
    workspace: CudaSlice<u8>,
}

impl Drop for Cusparse {
    fn drop(&mut self) {
        // SAFETY: it was created, and is not used again.
        unsafe { sys::cusparseDestroy(self.raw) };
    }
}

impl Cusparse {
    /// Fails if the library is not installed.
    pub fn new(stream: Arc<CudaStream>) -> Result<Self> {
        // SAFETY: it only tries to open the library, on which cudarc would otherwise panic.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::unavailable("needs cuSPARSE, which was not found"));
        }
        let workspace = stream.alloc_zeros(1)?;
        let handle = Self { raw: cudarc::cusparse::result::create()?, stream, workspace };
        // SAFETY: the handle keeps its stream alive.
        unsafe { sys::cusparseSetStream(handle.raw, handle.stream.cu_stream().cast()) }.result()?;
        Ok(handle)
    }

    /// y = A·x.
    pub fn spmv(&mut self, a: &DeviceCsr, x: &CudaSlice<f32>, y: &mut CudaSlice<f32>) -> Result<()> {
        a.check_operands(x.len(), y.len(), 1)?;
        let stream = self.stream.clone();
        let ((x, _reading), (y, _writing)) = (x.device_ptr(&stream), y.device_ptr_mut(&stream));
        let (x, y, a) = (descriptors::vector(a.shape[1], x)?, descriptors::vector(a.shape[0], y)?, self.describe(a)?);
        let (raw, algorithm, mut bytes) = (self.raw, cusparseSpMVAlg_t::CUSPARSE_SPMV_ALG_DEFAULT, 0);
        // SAFETY: the descriptors match their arrays, and the workspace is as large as was asked.
        unsafe {
            sys::cusparseSpMV_bufferSize(
                raw, AS_IT_IS, ONE, a.raw, x.raw, ZERO, y.raw, CUDA_R_32F, algorithm, &mut bytes,
            )
            .result()?;
            let workspace = self.workspace(bytes)?;
            Ok(sys::cusparseSpMV(raw, AS_IT_IS, ONE, a.raw, x.raw, ZERO, y.raw, CUDA_R_32F, algorithm, workspace)
                .result()?)
        }
    }

    /// Y = A·X, for row-major X and Y of `width` columns.
    pub fn spmm(&mut self, a: &DeviceCsr, x: &CudaSlice<f32>, y: &mut CudaSlice<f32>, width: usize) -> Result<()> {
        a.check_operands(x.len(), y.len(), width)?;
        let (stream, [rows, columns]) = (self.stream.clone(), a.shape);
        let ((x, _reading), (y, _writing)) = (x.device_ptr(&stream), y.device_ptr_mut(&stream));
        let (x, y, a) =
            (descriptors::dense([columns, width], x)?, descriptors::dense([rows, width], y)?, self.describe(a)?);
        // This algorithm is the one meant for row-major operands.
        let (raw, op, algorithm, mut bytes) = (self.raw, AS_IT_IS, cusparseSpMMAlg_t::CUSPARSE_SPMM_CSR_ALG2, 0);
        // SAFETY: as in `spmv`.
        unsafe {
            sys::cusparseSpMM_bufferSize(
                raw, op, op, ONE, a.raw, x.raw, ZERO, y.raw, CUDA_R_32F, algorithm, &mut bytes,
            )
            .result()?;
            let workspace = self.workspace(bytes)?;
            Ok(sys::cusparseSpMM(raw, op, op, ONE, a.raw, x.raw, ZERO, y.raw, CUDA_R_32F, algorithm, workspace)
                .result()?)
        }
    }

    /// The nonzero elements of a row-major matrix. The host must learn their number halfway, so this waits for the GPU.
    pub fn to_sparse(&mut self, dense: &CudaSlice<f32>, shape @ [rows, width]: [usize; 2]) -> Result<DeviceCsr> {
        if rows.checked_mul(width) != Some(dense.len()) || dense.len() > Csr::LIMIT {
            return Err(Error::input(format!(
                "the array must be {rows}x{width}, and no more than {} floats",
                Csr::LIMIT
            )));
        }
        let stream = self.stream.clone();
        let (offsets, (dense, _reading)) = (stream.alloc_zeros::<u32>(rows + 1)?, dense.device_ptr(&stream));
        let (from, to) =
            (descriptors::dense(shape, dense)?, descriptors::csr(shape, 0, [self.address(&offsets), 0, 0])?);
        let (raw, algorithm) = (self.raw, cusparseDenseToSparseAlg_t::CUSPARSE_DENSETOSPARSE_ALG_DEFAULT);
        let (mut bytes, mut entries) = (0, 0);
        // SAFETY: as in `spmv`. The analysis writes only the offsets, and the other two arrays get the length it found.
        unsafe {
            sys::cusparseDenseToSparse_bufferSize(raw, from.raw, to.raw, algorithm, &mut bytes).result()?;
            let workspace = self.workspace(bytes)?;
            sys::cusparseDenseToSparse_analysis(raw, from.raw, to.raw, algorithm, workspace).result()?;
            sys::cusparseSpMatGetSize(to.raw, &mut 0, &mut 0, &mut entries).result()?;

            let (columns, values) = (stream.alloc::<u32>(entries as usize)?, stream.alloc::<f32>(entries as usize)?);
            let arrays = [self.address(&offsets), self.address(&columns), self.address(&values)];
            sys::cusparseCsrSetPointers(to.raw, arrays[0] as _, arrays[1] as _, arrays[2] as _).result()?;
            sys::cusparseDenseToSparse_convert(raw, from.raw, to.raw, algorithm, workspace).result()?;
            Ok(DeviceCsr { shape, offsets, columns, values })
        }
    }

    pub(crate) fn describe(&self, a: &DeviceCsr) -> Result<descriptors::Descriptor<sys::cusparseSpMatDescr>> {
        // On another stream, dropping the matrix could free it while cuSPARSE still reads it.
        if *a.offsets.stream() != self.stream {
            return Err(Error::input("the matrix must be on the handle's stream"));
        }
        descriptors::csr(
            a.shape,
            a.values.len(),
            [self.address(&a.offsets), self.address(&a.columns), self.address(&a.values)],
        )
    }

    /// For an array on the handle's own stream, where all uses are in order and no guard need be kept.
    pub(crate) fn address<T>(&self, array: &CudaSlice<T>) -> u64 {
        array.device_ptr(&self.stream).0
    }

    fn workspace(&mut self, bytes: usize) -> Result<*mut c_void> {
        if self.workspace.len() < bytes {
            self.workspace = self.stream.alloc_zeros(bytes)?;
        }
        Ok(self.address(&self.workspace) as _)
    }
}
