//! What the tensor core lessons are measured against: cuBLAS, and the CPU.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::sys::{cublasComputeType_t, cublasGemmAlgo_t, cudaDataType};
use cudarc::cublas::{CudaBlas, result};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut};
use lesson::{Result, parallel};

/// C = A · Bᵀ by `cublasGemmEx`, summed in 32 bits. cuBLAS is column-major, so we ask it for Cᵀ = B · Aᵀ.
///
/// # Safety
/// The buffers must hold m × k, n × k and m × n elements, of the types named.
pub unsafe fn gemm_ex<In, Out>(
    blas: &CudaBlas,
    stream: &Arc<CudaStream>,
    (a, b, input): (&CudaSlice<In>, &CudaSlice<In>, cudaDataType),
    (c, output): (&mut CudaSlice<Out>, cudaDataType),
    size: [usize; 3],
) -> Result<()> {
    let [m, n, k] = size.map(|extent| extent as i32);
    let (compute, one) = match output {
        cudaDataType::CUDA_R_32I => (cublasComputeType_t::CUBLAS_COMPUTE_32I, 1),
        _ => (cublasComputeType_t::CUBLAS_COMPUTE_32F, 1.0_f32.to_bits()),
    };
    let zero = 0_u32;
    let [alpha, beta] = [&one, &zero].map(|bits| std::ptr::from_ref(bits).cast::<c_void>());
    let ((a, _a), (b, _b), (c, _c)) = (a.device_ptr(stream), b.device_ptr(stream), c.device_ptr_mut(stream));
    let ([a, b, c], algorithm) =
        ([a, b, c].map(|address| address as *mut c_void), cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT);
    let (handle, t, plain) = (*blas.handle(), CUBLAS_OP_T, CUBLAS_OP_N);
    // SAFETY: the caller's promise; alpha and beta have the type of the sums.
    unsafe {
        result::gemm_ex(
            handle, t, plain, n, m, k, alpha, b, input, k, a, input, k, beta, c, output, n, compute, algorithm,
        )
    }?;
    Ok(())
}

/// The transpose of a matrix of `rows` × `cols`.
pub fn transposed<T: Copy + Send + Sync>(values: &[T], [rows, cols]: [usize; 2]) -> Vec<T> {
    parallel::map(values.len(), |i| values[i % rows * cols + i / rows])
}

/// The roundoff, for `Expected::sums`, of `terms` products summed inside tensor cores.
///
/// They cut off where other adders round, which doubles the error. It also makes every error point towards zero, so
/// that in a long sum they cancel less than chance would have it, by a factor that grows as the root of its length.
pub fn truncating_roundoff(terms: usize) -> f64 {
    f64::from(f32::EPSILON) * ((terms as f64).sqrt() / 128.0).max(1.0)
}
