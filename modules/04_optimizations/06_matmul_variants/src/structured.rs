//! C = A · B, where only the lower triangle of A is given: the rest is zero, or its mirror image.

use cudarc::cublas::CudaBlas;
use cudarc::cublas::sys::{self, cublasDiagType_t, cublasFillMode_t, cublasOperation_t, cublasSideMode_t};
use cudarc::driver::{CudaSlice, DevicePtr, DevicePtrMut, PushKernelArg};
use lesson::grid::as_ints;
use lesson::{Library, Output, Result, Run, Rung, Step, Work, grid, parallel, reference, rung};

use crate::tile::MEDIUM;

const ZERO_FILLED: Rung = rung!("expand.cu").named("zero_filled").define("MIRROR", 0);
const MIRRORED: Rung = rung!("expand.cu").named("mirrored").define("MIRROR", 1);

// cuBLAS sees every matrix transposed: A stands on the right, and its given triangle is the upper.
const SIDE: cublasSideMode_t = cublasSideMode_t::CUBLAS_SIDE_RIGHT;
const GIVEN: cublasFillMode_t = cublasFillMode_t::CUBLAS_FILL_MODE_UPPER;

pub fn triangular(run: &mut Run, size @ [m, n]: [usize; 2]) -> Result<()> {
    let (mut problem, mut c) = Problem::new(run, size, false)?;
    let [rows, cols] = as_ints(size)?;
    run.work(Work::flops(m * (m + 1) * n, size_of::<f32>() * (m * (m + 1) / 2 + 2 * m * n)));
    run.solve(&[("a", &problem.lower), ("b", &problem.b), ("a", &"its lower triangle")], &mut c)?;
    problem.expand_and_multiply(run, ZERO_FILLED, &mut c)?;

    // The tiles differ in cost, and smaller ones share it out more evenly.
    if let Some(kernel) = run.rung(MEDIUM.specialize(rung!("4_shortened.cu")))? {
        let (stream, config) = (run.stream(), MEDIUM.grid([1, m, n])?);
        let expand = ZERO_FILLED.load(stream.context())?;
        run.check_and_time(&mut c, |c| -> Result<_> {
            problem.expand(&expand)?;
            let mut launch = stream.launch_builder(&kernel);
            launch.arg(&problem.full).arg(&problem.b).arg(c).arg(&rows).arg(&cols).arg(&rows);
            // SAFETY: these are the kernel's arguments, and the buffers have these sizes.
            Ok(unsafe { launch.launch(config) }?)
        })?;
    }
    let (plain, diagonal) = (cublasOperation_t::CUBLAS_OP_N, cublasDiagType_t::CUBLAS_DIAG_NON_UNIT);
    // SAFETY: A is m × m, and B and C are m × n.
    problem.baseline(run, "cublasStrmm", &mut c, |handle, [a, b, c]| unsafe {
        sys::cublasStrmm_v2(handle, SIDE, GIVEN, plain, diagonal, cols, rows, &1.0, a, rows, b, cols, c, cols)
    })
}

pub fn symmetric(run: &mut Run, size @ [m, n]: [usize; 2]) -> Result<()> {
    let (mut problem, mut c) = Problem::new(run, size, true)?;
    let [rows, cols] = as_ints(size)?;
    run.work(Work::flops(2 * m * m * n, size_of::<f32>() * (m * (m + 1) / 2 + 2 * m * n)));
    run.solve(&[("a", &problem.lower), ("b", &problem.b), ("a", &"its lower triangle, mirrored")], &mut c)?;
    problem.expand_and_multiply(run, MIRRORED, &mut c)?;
    // SAFETY: A is m × m, and B and C are m × n.
    problem.baseline(run, "cublasSsymm", &mut c, |handle, [a, b, c]| unsafe {
        sys::cublasSsymm_v2(handle, SIDE, GIVEN, cols, rows, &1.0, a, rows, b, cols, &0.0, c, cols)
    })
}

struct Problem {
    lower: CudaSlice<f32>,
    full: CudaSlice<f32>,
    b: CudaSlice<f32>,
    size: [usize; 2],
}

impl Problem {
    fn new(run: &Run, size @ [m, n]: [usize; 2], mirror: bool) -> Result<(Self, Output<f32>)> {
        as_ints(size)?;
        let (mut lower, b) = (run.input::<f32>("a", [m, m])?, run.input::<f32>("b", [m, n])?);
        let full = parallel::map(m * m, |i| match (i / m, i % m) {
            (row, col) if col <= row => lower[i],
            (row, col) if mirror => lower[col * m + row],
            _ => 0.0,
        });
        // Any use of the upper triangle now shows in the result.
        parallel::for_chunks(&mut lower, m, |row, values| values[row + 1..].fill(f32::NAN));
        let c = run.output("c", size, reference::matmul(&full, &b, [m, n, m]))?;
        let stream = run.stream();
        let (lower, b) = (stream.clone_htod(&lower)?, stream.clone_htod(&b)?);
        Ok((Self { lower, full: stream.alloc_zeros(m * m)?, b, size }, c))
    }

    fn expand(&mut self, kernel: &lesson::Kernel) -> Result<()> {
        let (config, m) = (grid::blocks(self.size[0].div_ceil(32).pow(2), 256)?, self.size[0] as i32);
        let mut launch = self.lower.stream().launch_builder(kernel);
        // SAFETY: these are the arguments of `expand.cu`, and both matrices are m × m.
        unsafe { launch.arg(&self.lower).arg(&mut self.full).arg(&m).launch(config) }?;
        Ok(())
    }

    fn expand_and_multiply(&mut self, run: &mut Run, rung: Rung, c: &mut Output<f32>) -> Result<()> {
        let Some(kernel) = run.rung(rung)? else { return Ok(()) };
        let (stream, [m, n]) = (run.stream(), self.size);
        run.check_and_time(c, |c| {
            self.expand(&kernel)?;
            tiled_matmul::ladder::pipelined(&stream, &self.full, &self.b, c, [m, n, m])
        })
    }

    /// Times `call`, which gets the addresses of A, B and C. cudarc has no safe wrapper for these routines.
    fn baseline(
        &self,
        run: &mut Run,
        name: &'static str,
        c: &mut Output<f32>,
        call: impl Fn(sys::cublasHandle_t, [*mut f32; 3]) -> sys::cublasStatus_t,
    ) -> Result<()> {
        if !run.step(Step::new(name).needs(&[Library::Cublas]).baseline())? {
            return Ok(());
        }
        let stream = run.stream();
        let blas = CudaBlas::new(stream.clone())?;
        run.check_and_time(c, |c| {
            let ((a, _a), (b, _b)) = (self.lower.device_ptr(&stream), self.b.device_ptr(&stream));
            let (c, _c) = c.device_ptr_mut(&stream);
            call(*blas.handle(), [a, b, c].map(|address| address as *mut f32)).result()
        })
    }
}
