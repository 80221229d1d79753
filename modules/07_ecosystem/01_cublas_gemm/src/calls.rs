//! cuBLAS on row-major matrices.
//!
//! cuBLAS is column-major, so it takes each of our matrices for its transpose. (A·B)ᵀ = Bᵀ·Aᵀ, so passing B before A,
//! and N before M, gives C without moving a byte.

use cudarc::cublas::sys::{self, cublasComputeType_t, cublasGemmAlgo_t, cublasMath_t, cublasOperation_t, cudaDataType};
use cudarc::cublas::{CudaBlas, Gemm, GemmConfig, StridedBatchedConfig};
use cudarc::cublaslt::{Activation, CudaBlasLT, Matmul, MatmulConfig};
use cudarc::driver::{CudaSlice, DevicePtr, DevicePtrMut};
use half::f16;
use lesson::{Error, Result};

const AS_IT_IS: cublasOperation_t = cublasOperation_t::CUBLAS_OP_N;

/// cuBLAS counts in 32 bits. Its `_64` functions go further.
fn int(count: usize) -> Result<i32> {
    i32::try_from(count).map_err(|_| Error::input(format!("cuBLAS takes sizes up to {}, not {count}", i32::MAX)))
}

/// The arguments for `batch` products, once the arrays' lengths are seen to fit them.
fn row_major([m, n, k]: [usize; 3], batch: usize, lengths: [usize; 3]) -> Result<GemmConfig<f32>> {
    let (rows, columns, depth) = (int(m)?, int(n)?, int(k)?);
    if lengths != [m * k, k * n, m * n].map(|one| one.saturating_mul(batch)) {
        return Err(Error::input("the arrays do not fit the sizes"));
    }
    // A leading dimension is the distance from one of our rows to the next.
    let (transa, transb, lda, ldb, ldc) = (AS_IT_IS, AS_IT_IS, columns, depth, columns);
    Ok(GemmConfig { transa, transb, m: columns, n: rows, k: depth, alpha: 1.0, lda, ldb, beta: 0.0, ldc })
}

/// y += alpha · x. cudarc has no safe form of it, so this is the pattern for any raw call.
pub fn axpy(blas: &CudaBlas, alpha: f32, x: &CudaSlice<f32>, y: &mut CudaSlice<f32>) -> Result<()> {
    let (n, stream) = (int(x.len().min(y.len()))?, x.stream());
    // The guards must live until the call is queued: dropping them tells cudarc that the stream uses the buffers.
    let ((x, _reading), (y, _writing)) = (x.device_ptr(stream), y.device_ptr_mut(stream));
    // SAFETY: both arrays hold n floats. `alpha` is read on the host, before the call returns.
    Ok(unsafe { sys::cublasSaxpy_v2(*blas.handle(), n, &alpha, x as _, 1, y as _, 1) }.result()?)
}

/// C = A·B.
pub fn gemm(blas: &CudaBlas, [a, b]: [&CudaSlice<f32>; 2], c: &mut CudaSlice<f32>, size: [usize; 3]) -> Result<()> {
    let config = row_major(size, 1, [a.len(), b.len(), c.len()])?;
    // SAFETY: the lengths fit the sizes.
    Ok(unsafe { blas.gemm(config, b, a, c) }?)
}

/// `batch` products of matrices that lie one after another, in one launch.
pub fn gemm_batched(
    blas: &CudaBlas,
    [a, b]: [&CudaSlice<f32>; 2],
    c: &mut CudaSlice<f32>,
    [batch, m, n, k]: [usize; 4],
) -> Result<()> {
    let gemm = row_major([m, n, k], batch, [a.len(), b.len(), c.len()])?;
    // The strides swap with the operands.
    let [stride_a, stride_b, stride_c] = [k * n, m * k, m * n].map(|stride| stride as i64);
    let config = StridedBatchedConfig { gemm, batch_size: int(batch)?, stride_a, stride_b, stride_c };
    // SAFETY: the lengths fit the sizes.
    Ok(unsafe { blas.gemm_strided_batched(config, b, a, c) }?)
}

/// From here on, this handle may cut `f32` operands to TF32's 10 bits of fraction and use the tensor cores.
pub fn allow_tf32(blas: &CudaBlas) -> Result<()> {
    // SAFETY: the handle is alive.
    Ok(unsafe { sys::cublasSetMathMode(*blas.handle(), cublasMath_t::CUBLAS_TF32_TENSOR_OP_MATH) }.result()?)
}

/// C = A·B with FP16 operands, and FP32 sums and results. `cublasGemmEx` takes each type as an argument.
pub fn gemm_f16(blas: &CudaBlas, [a, b]: [&CudaSlice<f16>; 2], c: &mut CudaSlice<f32>, size: [usize; 3]) -> Result<()> {
    let GemmConfig { m, n, k, lda, ldb, ldc, alpha, beta, .. } = row_major(size, 1, [a.len(), b.len(), c.len()])?;
    let stream = a.stream();
    let ((a, _a), (b, _b), (c, _c)) = (a.device_ptr(stream), b.device_ptr(stream), c.device_ptr_mut(stream));
    let (half, single) = (cudaDataType::CUDA_R_16F, cudaDataType::CUDA_R_32F);
    let (compute, algorithm) = (cublasComputeType_t::CUBLAS_COMPUTE_32F, cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT);
    // alpha and beta have the type of the sums, not of the operands. Nothing checks that.
    let (alpha, beta) = ((&raw const alpha).cast(), (&raw const beta).cast());
    // SAFETY: the lengths fit the sizes, and each type is that of its array.
    #[rustfmt::skip]
    let status = unsafe {
        sys::cublasGemmEx(*blas.handle(), AS_IT_IS, AS_IT_IS, m, n, k, alpha, b as _, half, lda, a as _, half, ldb,
            beta, c as _, single, ldc, compute, algorithm)
    };
    Ok(status.result()?)
}

/// C = max(A·B + bias, 0), with one bias for each column, in one kernel. cudarc's `f32` form always allows TF32.
pub fn gemm_bias_relu(
    lt: &CudaBlasLT,
    [a, b, bias]: [&CudaSlice<f32>; 3],
    c: &mut CudaSlice<f32>,
    size: [usize; 3],
) -> Result<()> {
    let GemmConfig { m, n, k, lda, ldb, ldc, alpha, beta, .. } = row_major(size, 1, [a.len(), b.len(), c.len()])?;
    if bias.len() != size[1] {
        return Err(Error::input("the bias needs one value for each column"));
    }
    let ([m, n, k], [lda, ldb, ldc]) = ([m, n, k].map(|side| side as u64), [lda, ldb, ldc].map(i64::from));
    #[rustfmt::skip]
    let config = MatmulConfig {
        transa: false, transb: false, transc: false, m, n, k, alpha, lda, ldb, beta, ldc,
        stride_a: None, stride_b: None, stride_c: None, stride_bias: None, batch_size: None,
    };
    // SAFETY: the lengths fit the sizes. cuBLASLt adds a bias to each of its rows, which are our columns.
    Ok(unsafe { lt.matmul(config, b, a, c, Some(bias), Some(&Activation::Relu)) }?)
}
