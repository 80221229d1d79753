//! cuBLASLt's fused bias and ReLU, in full FP32. cudarc's safe wrapper would multiply in TF32.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::cublaslt::result;
use cudarc::cublaslt::sys::cublasLtMatmulDescAttributes_t::{
    CUBLASLT_MATMUL_DESC_BIAS_POINTER, CUBLASLT_MATMUL_DESC_EPILOGUE,
};
use cudarc::cublaslt::sys::cublasLtMatmulPreferenceAttributes_t::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES;
use cudarc::cublaslt::sys::{self, cudaDataType::CUDA_R_32F};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut};
use lesson::Result;

/// What NVIDIA recommends for Hopper.
const WORKSPACE_BYTES: usize = 32 << 20;

/// One of the library's objects, which is destroyed when dropped.
struct Owned<T: Copy>(T, unsafe fn(T) -> Result<(), result::CublasError>);

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: each is made with its own destructor, and is not used again.
        let _ = unsafe { self.1(self.0) };
    }
}

/// A plan for one size and one bias.
pub struct BiasRelu<'a> {
    handle: Owned<sys::cublasLtHandle_t>,
    operation: Owned<sys::cublasLtMatmulDesc_t>,
    layouts: [Owned<sys::cublasLtMatrixLayout_t>; 3],
    algorithm: sys::cublasLtMatmulAlgo_t,
    workspace: CudaSlice<u8>,
    /// `operation` holds its address.
    _bias: &'a CudaSlice<f32>,
}

fn untyped<T>(value: &T) -> *const c_void {
    ptr::from_ref(value).cast()
}

impl<'a> BiasRelu<'a> {
    pub fn new(stream: &Arc<CudaStream>, bias: &'a CudaSlice<f32>, [m, n, k]: [usize; 3]) -> Result<Self> {
        let handle = Owned(result::create_handle()?, result::destroy_handle);
        let operation = result::create_matmul_desc(sys::cublasComputeType_t::CUBLAS_COMPUTE_32F, CUDA_R_32F)?;
        let operation = Owned(operation, result::destroy_matmul_desc);
        let preference = Owned(result::create_matmul_pref()?, result::destroy_matmul_pref);
        // The library is column-major, so it computes Cᵀ = Bᵀ · Aᵀ, and our columns are the rows that it biases.
        let layout = |rows: usize, cols: usize| {
            let layout = result::create_matrix_layout(CUDA_R_32F, rows as u64, cols as u64, rows as i64);
            layout.map(|layout| Owned(layout, result::destroy_matrix_layout))
        };
        let [b, a, c] = [layout(n, k)?, layout(k, m)?, layout(n, m)?];

        let (epilogue, address) = (sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_RELU_BIAS, bias.device_ptr(stream).0);
        // SAFETY: the objects are alive, and each attribute has the type and size that the library documents.
        let best = unsafe {
            result::set_matmul_desc_attribute(operation.0, CUBLASLT_MATMUL_DESC_EPILOGUE, untyped(&epilogue), 4)?;
            result::set_matmul_desc_attribute(operation.0, CUBLASLT_MATMUL_DESC_BIAS_POINTER, untyped(&address), 8)?;
            let bytes = WORKSPACE_BYTES as u64;
            result::set_matmul_pref_attribute(
                preference.0,
                CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                untyped(&bytes),
                8,
            )?;
            result::get_matmul_algo_heuristic(handle.0, operation.0, b.0, a.0, c.0, c.0, preference.0)?
        };
        let workspace = stream.alloc_zeros(WORKSPACE_BYTES)?;
        Ok(Self { handle, operation, layouts: [a, b, c], algorithm: best.algo, workspace, _bias: bias })
    }

    /// # Safety
    /// The buffers, and the bias, must have the size that was planned.
    pub unsafe fn launch(&mut self, a: &CudaSlice<f32>, b: &CudaSlice<f32>, c: &mut CudaSlice<f32>) -> Result<()> {
        let stream = self.workspace.stream().clone();
        let ((a, _a), (b, _b), (c, _c)) = (a.device_ptr(&stream), b.device_ptr(&stream), c.device_ptr_mut(&stream));
        let (workspace, _workspace) = self.workspace.device_ptr_mut(&stream);
        let [a, b, c, workspace] = [a, b, c, workspace].map(|address| address as *mut c_void);
        let [a_layout, b_layout, c_layout] = self.layouts.each_ref().map(|layout| layout.0);
        let (handle, operation, one, zero) = (self.handle.0, self.operation.0, untyped(&1.0_f32), untyped(&0.0_f32));
        let (algorithm, stream) = (&self.algorithm, stream.cu_stream().cast());
        // SAFETY: the caller's promise.
        unsafe {
            result::matmul(
                handle,
                operation,
                one,
                zero,
                b,
                b_layout,
                a,
                a_layout,
                c,
                c_layout,
                c,
                c_layout,
                algorithm,
                workspace,
                WORKSPACE_BYTES,
                stream,
            )
        }?;
        Ok(())
    }
}
