//! y = A·x, for a general, triangular, banded or symmetric A.

use cudarc::driver::{CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
use lesson::grid::as_ints;
use lesson::{Expected, Kernel, Output, Result, Run, Rung, Work};

use crate::cublas::{self, Blas};
use crate::{blocks, reference};

const THREAD_PER_ROW: Rung = lesson::rung!("1_thread_per_row.cu");
const WARP_PER_ROW: Rung = lesson::rung!("2_warp_per_row.cu");
const VECTORIZED: Rung = lesson::rung!("3_vectorized.cu");
const BAND_THREAD: Rung = lesson::rung!("4_band_thread.cu");
const BAND_LANES: Rung = lesson::rung!("5_band_lanes.cu");
const MIRRORED: Rung = lesson::rung!("6_mirrored.cu");
const READ_ONCE: Rung = lesson::rung!("7_read_once.cu");

const THREADS: usize = 256;
const WARP: usize = 32;

lesson::data_kinds!(pub Band { Lower = "lower", Upper = "upper" });

pub fn general(run: &mut Run, size @ [m, n]: [usize; 2]) -> Result<()> {
    let ints = as_ints(size)?;
    let (a, x) = (run.input::<f32>("a", size)?, run.input::<f32>("x", [n])?);
    let expected = reference::product(m, &x, |_| 0..n, |row, col| a[row * n + col]);
    let (inputs, mut y) = upload(run, &a, &x, m, expected, m * n)?;
    run.solve(&[("a", &a), ("x", &x)], &mut y)?;

    by_rows(run, &inputs, &mut y, size, false)?;
    if let Some(blas) = Blas::start(run, cublas::GEMV)? {
        run.check_and_time(&mut y, |y| blas.gemv(&inputs.a, &inputs.x, y, ints))?;
    }
    Ok(())
}

pub fn triangular(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let [order] = as_ints([n])?;
    let (a, x) = (run.input::<f32>("a", [n, n])?, run.input::<f32>("x", [n])?);
    let expected = || reference::product(n, &x, |row| 0..row + 1, |row, col| a[row * n + col]);
    let (inputs, mut y) = upload(run, &a, &x, n, expected(), n * (n + 1) / 2)?;
    run.solve(&[("a", &a), ("x", &x), ("a", &"its lower triangle")], &mut y)?;

    by_rows(run, &inputs, &mut y, [n, n], true)?;
    if let Some(blas) = Blas::start(run, cublas::TRMV)? {
        // This routine overwrites x with the product.
        let mut y = run.in_place("y", [n], &x, expected())?;
        run.check_and_time(&mut y, |y| blas.trmv(&inputs.a, y, order))?;
    }
    Ok(())
}

/// The three rungs that serve both a whole matrix and its `lower` triangle.
fn by_rows(run: &mut Run, inputs: &Inputs, y: &mut Output<f32>, size @ [m, n]: [usize; 2], lower: bool) -> Result<()> {
    let ints = as_ints(size)?;
    // Enough warps that a thread has about 32 values of a row, as far as a block goes.
    let threads_per_row = n.div_ceil(32).next_multiple_of(WARP).min(THREADS);
    let ladder = [
        (THREAD_PER_ROW, per_row(m, 1)),
        (WARP_PER_ROW, per_row(m, WARP)),
        (VECTORIZED, blocks(m, [threads_per_row, 1])),
    ];
    for (rung, config) in ladder {
        let Some(kernel) = run.rung(rung.define("LOWER", lower.into()))? else { continue };
        let stream = run.stream();
        // SAFETY: these kernels take m and n, and the arrays hold m × n, n and m floats.
        run.check_and_time(y, |y| unsafe { inputs.launch(&stream, &kernel, y, &ints, config) })?;
    }
    Ok(())
}

pub fn banded(run: &mut Run, size @ [n, width]: [usize; 2]) -> Result<()> {
    let below = match run.kind()? {
        Some(Band::Lower) => width - 1,
        Some(Band::Upper) => 0,
        None => (width - 1) / 2,
    };
    let ints = as_ints([n, width, below])?;
    let (band, x) = (run.input::<f32>("a", size)?, run.input::<f32>("x", [n])?);
    let columns = |row: usize| row.saturating_sub(below)..n.min(row + width - below);
    let expected = reference::product(n, &x, columns, |row, col| band[row * width + col + below - row]);
    let (inputs, mut y) = upload(run, &band, &x, n, expected, (0..n).map(|row| columns(row).len()).sum())?;
    if below == (width - 1) / 2 {
        run.solve(&[("a", &band), ("x", &x), ("a[row][i]", &"the element in column row + i - (W - 1) / 2")], &mut y)?;
    }

    let stream = run.stream();
    let lanes = width.div_ceil(8).next_power_of_two().min(WARP);
    for (rung, config) in
        [(BAND_THREAD, per_row(n, 1)), (BAND_LANES, blocks(n.div_ceil(THREADS / lanes), [lanes, THREADS / lanes]))]
    {
        let Some(kernel) = run.rung(rung)? else { continue };
        // SAFETY: these kernels take n, width and below, and the arrays hold n × width, n and n floats.
        run.check_and_time(&mut y, |y| unsafe { inputs.launch(&stream, &kernel, y, &ints, config) })?;
    }
    if let Some(blas) = Blas::start(run, cublas::GBMV)? {
        run.check_and_time(&mut y, |y| blas.gbmv(&inputs.a, &inputs.x, y, ints))?;
    }
    Ok(())
}

pub fn symmetric(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let ints @ [order] = as_ints([n])?;
    let (a, x) = (run.input::<f32>("a", [n, n])?, run.input::<f32>("x", [n])?);
    let expected = reference::product(n, &x, |_| 0..n, |row, col| a[row.max(col) * n + row.min(col)]);
    let (inputs, mut y) = upload(run, &a, &x, n, expected, n * (n + 1) / 2)?;
    run.solve(&[("a", &a), ("x", &x), ("a", &"its lower triangle, mirrored")], &mut y)?;

    let stream = run.stream();
    if let Some(kernel) = run.rung(MIRRORED)? {
        // SAFETY: the kernel takes n, and the arrays hold n × n, n and n floats.
        run.check_and_time(&mut y, |y| unsafe { inputs.launch(&stream, &kernel, y, &ints, per_row(n, WARP)) })?;
    }
    if let Some(kernel) = run.rung(READ_ONCE)? {
        let tiles =
            LaunchConfig { grid_dim: (n.div_ceil(128) as u32, n.div_ceil(64) as u32, 1), ..blocks(1, [WARP, 4]) };
        run.check_and_time(&mut y, |y| {
            stream.memset_zeros(y)?;
            // SAFETY: as above.
            unsafe { inputs.launch(&stream, &kernel, y, &ints, tiles) }
        })?;
    }
    if let Some(blas) = Blas::start(run, cublas::SYMV)? {
        // It is a tenth faster on the other triangle, so it gets the matrix transposed.
        let turned = stream.clone_htod(&lesson::gemm::transposed(&stream.clone_dtoh(&inputs.a)?, [n, n]))?;
        run.check_and_time(&mut y, |y| blas.symv(&turned, &inputs.x, y, order))?;
    }
    Ok(())
}

/// Blocks in which `threads` threads, along x, share each row; or with one thread a row, x counts the rows.
fn per_row(rows: usize, threads: usize) -> LaunchConfig {
    let block = if threads == 1 { [THREADS, 1] } else { [threads, THREADS / threads] };
    blocks(rows.div_ceil(THREADS / threads), block)
}

struct Inputs {
    a: CudaSlice<f32>,
    x: CudaSlice<f32>,
}

/// Puts the arrays on the device. The rate counts only the `used` values of A: those of its triangle or band.
fn upload(
    run: &mut Run,
    a: &[f32],
    x: &[f32],
    rows: usize,
    expected: Expected<f32>,
    used: usize,
) -> Result<(Inputs, Output<f32>)> {
    run.work(Work::bytes(size_of::<f32>() * (used + x.len() + rows)));
    let stream = run.stream();
    Ok((Inputs { a: stream.clone_htod(a)?, x: stream.clone_htod(x)? }, run.output("y", [rows], expected)?))
}

impl Inputs {
    /// # Safety
    /// The kernel must take a, x, y and then these `dimensions`, which must be those of the arrays.
    unsafe fn launch(
        &self,
        stream: &CudaStream,
        kernel: &Kernel,
        y: &mut CudaSlice<f32>,
        dimensions: &[i32],
        config: LaunchConfig,
    ) -> Result<()> {
        let mut launch = stream.launch_builder(kernel);
        launch.arg(&self.a).arg(&self.x).arg(y);
        for dimension in dimensions {
            launch.arg(dimension);
        }
        // SAFETY: the caller vouches for the arguments.
        unsafe { launch.launch(config) }?;
        Ok(())
    }
}
