//! cuSOLVER's dense factorisations. Every matrix is column-major, and is overwritten.
//!
//! A call that returns success has only been queued. Whether the matrix could be factored is written to `info`, in
//! device memory: 0 if so, and otherwise the step at which it could not.

use std::sync::Arc;

use cudarc::cusolver::DnHandle;
use cudarc::cusolver::sys::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER as LOWER;
use cudarc::cusolver::sys::{self, cublasOperation_t, cusolverEigMode_t, cusolverStatus_t};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr};
use lesson::{Error, Result};

/// The device memory of one factorisation, with the lengths that its shape needs. All of it is on one stream.
pub struct Problem {
    pub rows: i32,
    pub columns: i32,
    /// The matrix, and afterwards its factors or eigenvectors.
    pub a: CudaSlice<f32>,
    /// One value for each column: a right-hand side and then the solution, eigenvalues, or singular values.
    pub vector: CudaSlice<f32>,
    /// As large as `a`, for Q or U.
    pub left: CudaSlice<f32>,
    /// Square, for Vᵀ.
    pub right: CudaSlice<f32>,
    pivots: CudaSlice<i32>,
    /// The second is for a later call, which must not overwrite the first one's verdict.
    pub info: CudaSlice<i32>,
}

impl Problem {
    pub fn new(stream: &Arc<CudaStream>, [rows, columns]: [usize; 2]) -> Result<Self> {
        if rows < columns {
            return Err(Error::input("the matrix needs at least as many rows as columns; factor its transpose"));
        } else if rows.saturating_mul(columns) > i32::MAX as usize {
            return Err(Error::input(format!("these calls take matrices of {} elements at most", i32::MAX)));
        }
        Ok(Self {
            rows: rows as i32,
            columns: columns as i32,
            a: stream.alloc_zeros(rows * columns)?,
            vector: stream.alloc_zeros(columns)?,
            left: stream.alloc_zeros(rows * columns)?,
            right: stream.alloc_zeros(columns * columns)?,
            pivots: stream.alloc_zeros(columns)?,
            info: stream.alloc_zeros(2)?,
        })
    }
}

/// Uses on one stream are in order, so cudarc's guard need not be kept.
fn raw<T>(array: &CudaSlice<T>) -> *mut T {
    array.device_ptr(array.stream()).0 as _
}

/// A handle, and a workspace that grows as calls need it. It must be on the stream of its problems.
pub struct Solver {
    handle: DnHandle,
    workspace: CudaSlice<f32>,
}

impl Solver {
    pub fn new(stream: Arc<CudaStream>) -> Result<Self> {
        Ok(Self { workspace: stream.alloc_zeros(1)?, handle: DnHandle::new(stream)? })
    }

    /// Asks a call's `_bufferSize` twin for a length, which counts floats and not bytes, and provides that many.
    fn workspace(&mut self, ask: impl FnOnce(*mut i32) -> cusolverStatus_t) -> Result<(*mut f32, i32)> {
        let mut length = 0;
        ask(&mut length).result()?;
        if self.workspace.len() < length as usize {
            self.workspace = self.handle.stream().alloc_zeros(length as usize)?;
        }
        Ok((raw(&self.workspace), length))
    }

    /// A = L·Lᵀ. L replaces the lower triangle, and the upper one keeps what it held.
    pub fn cholesky(&mut self, p: &mut Problem) -> Result<()> {
        let (handle, n, a) = (self.handle.cu(), p.columns, raw(&p.a));
        // SAFETY: here and below, `Problem::new` sized the arrays for this shape, and the workspace is as asked.
        unsafe {
            let (work, length) =
                self.workspace(|length| sys::cusolverDnSpotrf_bufferSize(handle, LOWER, n, a, n, length))?;
            Ok(sys::cusolverDnSpotrf(handle, LOWER, n, a, n, work, length, raw(&p.info)).result()?)
        }
    }

    /// Solves A·x = b by LU with row swaps. x replaces b in `vector`.
    pub fn lu_solve(&mut self, p: &mut Problem) -> Result<()> {
        let (handle, n, a, pivots, info) = (self.handle.cu(), p.columns, raw(&p.a), raw(&p.pivots), raw(&p.info));
        let as_it_is = cublasOperation_t::CUBLAS_OP_N;
        // SAFETY: as in `cholesky`.
        unsafe {
            let (work, _) = self.workspace(|length| sys::cusolverDnSgetrf_bufferSize(handle, n, n, a, n, length))?;
            sys::cusolverDnSgetrf(handle, n, n, a, n, work, pivots, info).result()?;
            // This divides by a zero pivot without complaint. Only the first `info` tells.
            Ok(sys::cusolverDnSgetrs(handle, as_it_is, n, 1, a, n, pivots, raw(&p.vector), n, info.wrapping_add(1))
                .result()?)
        }
    }

    /// A = Q·R. R replaces the upper triangle. Q comes as reflections, stored below it, which a second call expands.
    pub fn qr(&mut self, p: &mut Problem) -> Result<()> {
        let (handle, m, n, info) = (self.handle.cu(), p.rows, p.columns, raw(&p.info));
        let (a, q, scales) = (raw(&p.a), raw(&p.left), raw(&p.vector));
        // SAFETY: as in `cholesky`.
        unsafe {
            let (work, length) =
                self.workspace(|length| sys::cusolverDnSgeqrf_bufferSize(handle, m, n, a, m, length))?;
            sys::cusolverDnSgeqrf(handle, m, n, a, m, scales, work, length, info).result()?;
            self.handle.stream().memcpy_dtod(&p.a, &mut p.left)?;
            let (work, length) =
                self.workspace(|length| sys::cusolverDnSorgqr_bufferSize(handle, m, n, n, q, m, scales, length))?;
            Ok(sys::cusolverDnSorgqr(handle, m, n, n, q, m, scales, work, length, info.wrapping_add(1)).result()?)
        }
    }

    /// A = V·Λ·Vᵀ for a symmetric A. V replaces A, and the eigenvalues go to `vector`, ascending.
    pub fn eigen(&mut self, p: &mut Problem) -> Result<()> {
        let (handle, n, a, values) = (self.handle.cu(), p.columns, raw(&p.a), raw(&p.vector));
        let job = cusolverEigMode_t::CUSOLVER_EIG_MODE_VECTOR;
        // SAFETY: as in `cholesky`.
        unsafe {
            let (work, length) =
                self.workspace(|length| sys::cusolverDnSsyevd_bufferSize(handle, job, LOWER, n, a, n, values, length))?;
            Ok(sys::cusolverDnSsyevd(handle, job, LOWER, n, a, n, values, work, length, raw(&p.info)).result()?)
        }
    }

    /// A = U·Σ·Vᵀ, with the singular values in `vector`, descending. It returns Vᵀ, not V.
    pub fn svd(&mut self, p: &mut Problem) -> Result<()> {
        let (handle, m, n, info) = (self.handle.cu(), p.rows, p.columns, raw(&p.info));
        let (a, values, u, vt) = (raw(&p.a), raw(&p.vector), raw(&p.left), raw(&p.right));
        // Only as many columns of U as A has.
        let (slim, no_details) = (b'S' as i8, std::ptr::null_mut());
        // SAFETY: as in `cholesky`.
        unsafe {
            let (work, length) = self.workspace(|length| sys::cusolverDnSgesvd_bufferSize(handle, m, n, length))?;
            Ok(sys::cusolverDnSgesvd(
                handle, slim, slim, m, n, a, m, values, u, m, vt, n, work, length, no_details, info,
            )
            .result()?)
        }
    }
}
