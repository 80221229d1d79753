//! Row-major products by cuBLAS and cuBLASLt, as baselines. Sums are kept in 32 bits, and FP32 is never rounded to TF32.
//!
//! Both libraries are column-major, so they see each matrix transposed, and are asked for Cᵀ = Bᵀ · Aᵀ.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cudarc::cublas::sys::{cublasComputeType_t, cublasGemmAlgo_t, cublasOperation_t, cudaDataType};
use cudarc::cublas::{self, CudaBlas};
use cudarc::cublaslt::sys::cublasLtMatmulDescAttributes_t as Attribute;
use cudarc::cublaslt::sys::cublasLtMatmulPreferenceAttributes_t::CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES;
use cudarc::cublaslt::{result as lt, sys};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut};

use crate::element::ElementType;
use crate::{Element, Error, Result, parallel};

/// What NVIDIA recommends for Hopper.
const WORKSPACE_BYTES: usize = 32 << 20;

/// C = A · B, of dense matrices.
#[derive(Clone, Copy, Debug)]
pub struct Gemm {
    /// m, n and k.
    pub size: [usize; 3],
    /// Whether A is stored as k × m, and whether B is stored as n × k.
    pub is_transposed: [bool; 2],
}

impl Gemm {
    /// The rows and columns of A, B and C as they are stored.
    pub fn shapes(&self) -> [[usize; 2]; 3] {
        let ([m, n, k], [a, b]) = (self.size, self.is_transposed);
        [if a { [k, m] } else { [m, k] }, if b { [n, k] } else { [k, n] }, [m, n]]
    }

    fn operations(&self) -> [cublasOperation_t; 2] {
        self.is_transposed
            .map(|is_so| if is_so { cublasOperation_t::CUBLAS_OP_T } else { cublasOperation_t::CUBLAS_OP_N })
    }

    /// Calls `launch` with the addresses of A, B and C, if they have these shapes.
    fn with_addresses<In, Out>(
        &self,
        (a, b, c): (&CudaSlice<In>, &CudaSlice<In>, &mut CudaSlice<Out>),
        launch: impl FnOnce([*mut c_void; 3]) -> Result<()>,
    ) -> Result<()> {
        if [a.len(), b.len(), c.len()] != self.shapes().map(|[rows, cols]| rows * cols) {
            return Err(Error::failure(format!("the buffers do not suit {self:?}")));
        }
        let stream = c.stream().clone();
        let ((a, _a), (b, _b), (c, _c)) = (a.device_ptr(&stream), b.device_ptr(&stream), c.device_ptr_mut(&stream));
        launch([a, b, c].map(|address| address as *mut c_void))
    }

    /// By `cublasGemmEx`. `blas` must be on the stream of `c`.
    pub fn by_cublas<In: Element, Out: Element>(
        &self,
        blas: &CudaBlas,
        a: &CudaSlice<In>,
        b: &CudaSlice<In>,
        c: &mut CudaSlice<Out>,
    ) -> Result<()> {
        let (input, output) = (data_type::<In>()?.0, data_type::<Out>()?.0);
        let (compute, one) = match output {
            cudaDataType::CUDA_R_32I => (cublasComputeType_t::CUBLAS_COMPUTE_32I, 1),
            _ => (cublasComputeType_t::CUBLAS_COMPUTE_32F, 1.0_f32.to_bits()),
        };
        let ([m, n, k], [of_a, of_b]) = (crate::grid::as_ints(self.size)?, self.operations());
        let [lda, ldb, _] = self.shapes().map(|[_, cols]| cols as i32);
        let (handle, alpha, beta, how) =
            (*blas.handle(), untyped(&one), untyped(&0_u32), cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT);
        // SAFETY: the buffers have these shapes and types, and alpha and beta have the type of the sums.
        self.with_addresses((a, b, c), |[a, b, c]| unsafe {
            Ok(cublas::result::gemm_ex(
                handle, of_b, of_a, n, m, k, alpha, b, input, ldb, a, input, lda, beta, c, output, n, compute, how,
            )?)
        })
    }
}

/// The transpose of each matrix of `rows` × `cols` that `values` holds.
pub fn transposed<T: Copy + Send + Sync>(values: &[T], [rows, cols]: [usize; 2]) -> Vec<T> {
    let size = rows * cols;
    parallel::map(values.len(), |i| values[i / size * size + i % rows * cols + i % size / rows])
}

/// The roundoff, for `Expected::sums`, of `terms` products summed inside tensor cores.
///
/// They cut off where other adders round, which doubles the error. It also makes every error point towards zero, so
/// that in a long sum they cancel less than chance would have it, by a factor that grows as the root of its length.
pub fn truncating_roundoff(terms: usize) -> f64 {
    f64::from(f32::EPSILON) * ((terms as f64).sqrt() / 128.0).max(1.0)
}

fn data_type<T: Element>() -> Result<(cudaDataType, sys::cudaDataType)> {
    macro_rules! in_both {
        ($name:ident) => {
            Ok((cudaDataType::$name, sys::cudaDataType::$name))
        };
    }
    match T::TYPE {
        ElementType::F32 => in_both!(CUDA_R_32F),
        ElementType::F16 => in_both!(CUDA_R_16F),
        ElementType::BF16 => in_both!(CUDA_R_16BF),
        ElementType::I8 => in_both!(CUDA_R_8I),
        ElementType::I32 => in_both!(CUDA_R_32I),
        other => Err(Error::failure(format!("no baseline multiplies {other:?}"))),
    }
}

fn untyped<T>(value: &T) -> *const c_void {
    ptr::from_ref(value).cast()
}

/// One of cuBLASLt's objects, which is destroyed when dropped.
struct Owned<T: Copy>(T, unsafe fn(T) -> Result<(), lt::CublasError>);

impl<T: Copy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: each is made with its own destructor, and is not used again.
        let _ = unsafe { self.1(self.0) };
    }
}

/// A product of floats by the kernel that cuBLASLt's heuristic names first. cudarc's own wrapper would use TF32.
pub struct LtPlan<'a, T> {
    gemm: Gemm,
    handle: Owned<sys::cublasLtHandle_t>,
    operation: Owned<sys::cublasLtMatmulDesc_t>,
    layouts: [Owned<sys::cublasLtMatrixLayout_t>; 3],
    algorithm: sys::cublasLtMatmulAlgo_t,
    workspace: CudaSlice<u8>,
    /// `operation` holds its address.
    _bias: Option<&'a CudaSlice<T>>,
}

impl<'a, T: Element> LtPlan<'a, T> {
    /// With a `bias`, which has an element for each column, it computes ReLU(A · B + bias).
    pub fn new(stream: &Arc<CudaStream>, gemm: Gemm, bias: Option<&'a CudaSlice<T>>) -> Result<Self> {
        if bias.is_some_and(|bias| bias.len() != gemm.size[1]) {
            return Err(Error::failure(format!("the bias does not suit {gemm:?}")));
        }
        let handle = Owned(lt::create_handle()?, lt::destroy_handle);
        let operation = lt::create_matmul_desc(sys::cublasComputeType_t::CUBLAS_COMPUTE_32F, data_type::<f32>()?.1)?;
        let operation = Owned(operation, lt::destroy_matmul_desc);
        let preference = Owned(lt::create_matmul_pref()?, lt::destroy_matmul_pref);
        let element = data_type::<T>()?.1;
        let [a, b, c] = gemm.shapes().map(|[rows, cols]| {
            let layout = lt::create_matrix_layout(element, cols as u64, rows as u64, cols as i64);
            layout.map(|layout| Owned(layout, lt::destroy_matrix_layout))
        });
        let ([a, b, c], [of_a, of_b]) = ([a?, b?, c?], gemm.operations());

        // SAFETY: the objects are alive, and each attribute has the type and size that the library documents.
        let best = unsafe {
            let set = |attribute, value, bytes| lt::set_matmul_desc_attribute(operation.0, attribute, value, bytes);
            set(Attribute::CUBLASLT_MATMUL_DESC_TRANSA, untyped(&of_b), 4)?;
            set(Attribute::CUBLASLT_MATMUL_DESC_TRANSB, untyped(&of_a), 4)?;
            if let Some(bias) = bias {
                let epilogue = sys::cublasLtEpilogue_t::CUBLASLT_EPILOGUE_RELU_BIAS;
                set(Attribute::CUBLASLT_MATMUL_DESC_EPILOGUE, untyped(&epilogue), 4)?;
                set(Attribute::CUBLASLT_MATMUL_DESC_BIAS_POINTER, untyped(&bias.device_ptr(stream).0), 8)?;
            }
            let bytes = WORKSPACE_BYTES as u64;
            lt::set_matmul_pref_attribute(preference.0, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, untyped(&bytes), 8)?;
            lt::get_matmul_algo_heuristic(handle.0, operation.0, b.0, a.0, c.0, c.0, preference.0)?
        };
        let workspace = stream.alloc_zeros(WORKSPACE_BYTES)?;
        Ok(Self { gemm, handle, operation, layouts: [a, b, c], algorithm: best.algo, workspace, _bias: bias })
    }

    /// Queues it. `c` must be on the plan's stream.
    pub fn launch(&mut self, a: &CudaSlice<T>, b: &CudaSlice<T>, c: &mut CudaSlice<T>) -> Result<()> {
        let stream = self.workspace.stream().clone();
        let (room, _in_use) = self.workspace.device_ptr_mut(&stream);
        let [of_a, of_b, of_c] = self.layouts.each_ref().map(|layout| layout.0);
        let (lib, what, one, zero) = (self.handle.0, self.operation.0, untyped(&1.0_f32), untyped(&0.0_f32));
        let (how, room, bytes, on) = (&self.algorithm, room as *mut c_void, WORKSPACE_BYTES, stream.cu_stream().cast());
        // SAFETY: the buffers have the shapes and the type that were planned.
        self.gemm.with_addresses((a, b, c), |[a, b, c]| unsafe {
            Ok(lt::matmul(lib, what, one, zero, b, of_b, a, of_a, c, of_c, c, of_c, how, room, bytes, on)?)
        })
    }
}
