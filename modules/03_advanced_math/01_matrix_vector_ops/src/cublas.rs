//! The baselines. cuBLAS is column-major, so it sees our row-major A as Aᵀ, and our lower triangle as an upper one.
//!
//! cudarc wraps few of these routines, so they are called through its raw bindings.

use std::sync::Arc;

use cudarc::cublas::CudaBlas;
use cudarc::cublas::sys::cublasFillMode_t::{CUBLAS_FILL_MODE_LOWER as LOWER, CUBLAS_FILL_MODE_UPPER as UPPER};
use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_T as TRANSPOSED;
use cudarc::cublas::sys::{self, cublasAtomicsMode_t, cublasDiagType_t, cublasHandle_t, cublasStatus_t};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut};
use lesson::{Error, Library, Result, Run, Step};

use crate::updates::{ALPHA, Update};

pub const GEMV: Step = baseline("cublasSgemv");
pub const GBMV: Step = baseline("cublasSgbmv");
pub const SYMV: Step = baseline("cublasSsymv");
pub const TRMV: Step = baseline("cublasStrmv");
pub const GER: Step = baseline("cublasSger");
pub const SYR: Step = baseline("cublasSsyr");
pub const SYR2: Step = baseline("cublasSsyr2");

const fn baseline(name: &'static str) -> Step {
    Step::new(name).needs(&[Library::Cublas]).baseline()
}

type Floats = CudaSlice<f32>;

pub struct Blas {
    blas: CudaBlas,
    stream: Arc<CudaStream>,
}

impl Blas {
    /// Starts a baseline's row. `None` means that it is not to run.
    pub fn start(run: &mut Run, step: Step) -> Result<Option<Self>> {
        if !run.step(step)? {
            return Ok(None);
        }
        let blas = CudaBlas::new(run.stream())?;
        // With atomics symv is much faster, and our own kernel uses them too.
        // SAFETY: the handle is alive.
        unsafe { sys::cublasSetAtomicsMode(*blas.handle(), cublasAtomicsMode_t::CUBLAS_ATOMICS_ALLOWED) }.result()?;
        Ok(Some(Self { blas, stream: run.stream() }))
    }

    pub fn gemv(&self, a: &Floats, x: &Floats, y: &mut Floats, [m, n]: [i32; 2]) -> Result<()> {
        // SAFETY: `call` has checked the arrays' shapes.
        self.call([(a, [m, n]), (x, [n, 1])], (y, [m, 1]), |handle, [a, x], y| unsafe {
            sys::cublasSgemv_v2(handle, TRANSPOSED, n, m, &1.0, a, n, x, 1, &0.0, y, 1)
        })
    }

    pub fn gbmv(&self, band: &Floats, x: &Floats, y: &mut Floats, [n, width, below]: [i32; 3]) -> Result<()> {
        // The diagonals above ours are below those of Aᵀ.
        let above = width - 1 - below;
        // SAFETY: `call` has checked the arrays' shapes.
        self.call([(band, [n, width]), (x, [n, 1])], (y, [n, 1]), |handle, [band, x], y| unsafe {
            sys::cublasSgbmv_v2(handle, TRANSPOSED, n, n, above, below, &1.0, band, width, x, 1, &0.0, y, 1)
        })
    }

    /// `a` holds the upper triangle, row by row.
    pub fn symv(&self, a: &Floats, x: &Floats, y: &mut Floats, n: i32) -> Result<()> {
        // SAFETY: `call` has checked the arrays' shapes.
        self.call([(a, [n, n]), (x, [n, 1])], (y, [n, 1]), |handle, [a, x], y| unsafe {
            sys::cublasSsymv_v2(handle, LOWER, n, &1.0, a, n, x, 1, &0.0, y, 1)
        })
    }

    pub fn trmv(&self, a: &Floats, x: &mut Floats, n: i32) -> Result<()> {
        // SAFETY: `call` has checked the arrays' shapes.
        self.call([(a, [n, n])], (x, [n, 1]), |handle, [a], x| unsafe {
            sys::cublasStrmv_v2(handle, UPPER, TRANSPOSED, cublasDiagType_t::CUBLAS_DIAG_NON_UNIT, n, a, n, x, 1)
        })
    }

    pub fn update(&self, update: Update, a: &mut Floats, x: &Floats, y: &Floats, [m, n]: [i32; 2]) -> Result<()> {
        let rows = if update == Update::General { m } else { n };
        // SAFETY: `call` has checked the arrays' shapes.
        self.call([(x, [rows, 1]), (y, [n, 1])], (a, [rows, n]), |handle, [x, y], a| unsafe {
            match update {
                Update::General => sys::cublasSger_v2(handle, n, m, &ALPHA, y, 1, x, 1, a, n),
                Update::Symmetric => sys::cublasSsyr_v2(handle, UPPER, n, &ALPHA, x, 1, a, n),
                Update::SymmetricRank2 => sys::cublasSsyr2_v2(handle, UPPER, n, &ALPHA, x, 1, y, 1, a, n),
            }
        })
    }

    /// Calls `routine` with the arrays' addresses, if each has the rows and columns given beside it.
    fn call<const N: usize>(
        &self,
        inputs: [(&Floats, [i32; 2]); N],
        (output, shape): (&mut Floats, [i32; 2]),
        routine: impl FnOnce(cublasHandle_t, [*const f32; N], *mut f32) -> cublasStatus_t,
    ) -> Result<()> {
        let fits = |(array, [rows, cols]): (&Floats, [i32; 2])| array.len() == rows as usize * cols as usize;
        if !inputs.into_iter().all(fits) || !fits((output, shape)) {
            return Err(Error::failure("an array does not have the shape that cuBLAS was to be told"));
        }
        // The guards tell cudarc, when they are dropped, that the stream has used the arrays.
        let inputs = inputs.map(|(array, _)| array.device_ptr(&self.stream));
        let (output, _guard) = output.device_ptr_mut(&self.stream);
        let addresses = inputs.each_ref().map(|(address, _guard)| *address as *const f32);
        Ok(routine(*self.blas.handle(), addresses, output as *mut f32).result()?)
    }
}
