//! Many products at once: each with a B of its own, or all with the same.

use cudarc::cublas::{CudaBlas, Gemm, StridedBatchedConfig};
use cudarc::driver::{CudaSlice, PushKernelArg};
use lesson::grid::as_ints;
use lesson::{Expected, Library, Output, Result, Run, Step, Work, reference, rung};
use tiled_matmul::ladder::pipelined;
use tiled_matmul::yardsticks::{CUBLAS_SGEMM, row_major, sgemm};

use crate::on_cpu;
use crate::tile::Tile;

const CUBLAS_BATCHED: Step = Step::new("cublasSgemmStridedBatched").needs(&[Library::Cublas]).baseline();

/// `c[i] = a[i] · b[i]`.
pub fn run_batch(run: &mut Run, size @ [batch, m, n, k]: [usize; 4]) -> Result<()> {
    let [batch_size, ..] = as_ints(size)?;
    let (a, b) = (run.input::<f32>("a", [batch, m, k])?, run.input::<f32>("b", [batch, k, n])?);
    let (values, magnitudes) = on_cpu::products(&a, &b, size);
    let expected = Expected::sums(values, magnitudes, k);

    let stream = run.stream();
    let (a, b) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    let mut c = run.output::<f32>("c", [batch, m, n], expected)?;

    run.work(Work::flops(2 * batch * m * n * k, size_of::<f32>() * batch * (m * k + k * n + m * n)));
    run.solve(&[("a", &a), ("b", &b)], &mut c)?;
    if run.step(Step::new("one_by_one"))? {
        run.check_and_time(&mut c, |c| {
            (0..batch).try_for_each(|i| {
                let [in_a, in_b, in_c] = [m * k, k * n, m * n].map(|len| i * len..(i + 1) * len);
                pipelined(&stream, &a.slice(in_a), &b.slice(in_b), &mut c.slice_mut(in_c), [m, n, k])
            })
        })?;
    }
    strided(run, "strided", (&a, &b, k * n), &mut c, size)?;
    if run.step(CUBLAS_BATCHED)? {
        let blas = CudaBlas::new(stream.clone())?;
        // Our B is cuBLAS's first operand.
        let [stride_a, stride_b, stride_c] = [k * n, m * k, m * n].map(|len| len as i64);
        let config = StridedBatchedConfig { gemm: row_major([m, n, k]), batch_size, stride_a, stride_b, stride_c };
        // SAFETY: each buffer holds `batch` matrices of these sizes.
        run.check_and_time(&mut c, |c| unsafe { blas.gemm_strided_batched(config, &b, &a, c) })?;
    }
    Ok(())
}

/// `c[i][j] = a[i][j] · b`.
pub fn run_tensor(run: &mut Run, [batch, heads, m, n, k]: [usize; 5]) -> Result<()> {
    // The matrices of A lie one straight after another, so together they are one tall matrix.
    let flat @ [rows, ..] = [batch * heads * m, n, k];
    as_ints(flat)?;
    let (a, b) = (run.input::<f32>("a", [batch, heads, m, k])?, run.input::<f32>("b", [k, n])?);
    let expected = reference::matmul(&a, &b, flat);

    let stream = run.stream();
    let (a, b) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    let mut c = run.output::<f32>("c", [batch, heads, m, n], expected)?;

    run.work(Work::flops(2 * rows * n * k, size_of::<f32>() * (rows * k + k * n + rows * n)));
    run.solve(&[("a", &a), ("b", &b)], &mut c)?;
    strided(run, "broadcast", (&a, &b, 0), &mut c, [batch * heads, m, n, k])?;
    if run.step(Step::new("flattened"))? {
        run.check_and_time(&mut c, |c| pipelined(&stream, &a, &b, c, flat))?;
    }
    if run.step(CUBLAS_SGEMM)? {
        let blas = CudaBlas::new(stream.clone())?;
        run.check_and_time(&mut c, |c| sgemm(&blas, &a, &b, c, flat))?;
    }
    Ok(())
}

/// Runs `3_strided.cu` as the rung `name`.
fn strided(
    run: &mut Run,
    name: &'static str,
    (a, b, b_stride): (&CudaSlice<f32>, &CudaSlice<f32>, usize),
    c: &mut Output<f32>,
    [batch, m, n, k]: [usize; 4],
) -> Result<()> {
    let tile = Tile::best(run, [batch, m, n])?;
    let Some(kernel) = run.rung(tile.specialize(rung!("3_strided.cu").named(name)))? else { return Ok(()) };
    let (stream, config, [m, n, k]) = (run.stream(), tile.grid([batch, m, n])?, as_ints([m, n, k])?);
    // SAFETY: these are the kernel's arguments, and both callers' buffers have these sizes.
    run.check_and_time(c, |c| unsafe {
        stream.launch_builder(&kernel).arg(a).arg(b).arg(c).arg(&m).arg(&n).arg(&k).arg(&b_stride).launch(config)
    })
}
