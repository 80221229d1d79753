//! Matrix multiplication: each rung does more arithmetic for every byte that it fetches.

use std::process::ExitCode;

use cudarc::cublas::CudaBlas;
use lesson::{Error, Operation, Result, Run, Work, reference};
use tiled_matmul::MAX_DIMENSION;
use tiled_matmul::ladder::RUNGS;
use tiled_matmul::yardsticks::{CUBLAS_SGEMM, sgemm};

fn main() -> ExitCode {
    let operation = Operation::new("MxNxK", matmul)
        .input::<f32>("a", "MxK")
        .input::<f32>("b", "KxN")
        .output::<f32>("c", "MxN")
        .on_gpu([[1024; 3], [4096; 3], [4097; 3], [8192; 3]])
        .on_emulator([[256; 3]])
        // Ones and primes; very flat, very tall and very deep.
        .edges([[1, 1, 1], [2, 3, 5], [67, 61, 71], [1, 1031, 3], [1031, 1, 3], [3, 4, 521], [5, 6, 10]])
        // A tile, less one and plus one. Rows are read four floats at a time only if n or k is a multiple of 4.
        .edges([[31, 33, 32], [127, 255, 7], [128, 256, 8], [129, 257, 33], [257, 260, 36], [250, 508, 41]])
        .exact_at([[5, 8, 523]]);
    lesson::run!(operation)
}

fn matmul(run: &mut Run, size @ [m, n, k]: [usize; 3]) -> Result<()> {
    if m.max(n).max(k) > MAX_DIMENSION {
        return Err(Error::input(format!("M, N and K may each be {MAX_DIMENSION} at most")));
    }
    let (a, b) = (run.input::<f32>("a", [m, k])?, run.input::<f32>("b", [k, n])?);
    let expected = reference::matmul(&a, &b, size);

    let stream = run.stream();
    let (a, b) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    let mut c = run.output::<f32>("c", [m, n], expected)?;

    run.work(Work::flops(2 * m * n * k, size_of::<f32>() * (m * k + k * n + m * n)));
    run.solve(&[("a", &a), ("b", &b)], &mut c)?;
    for step in RUNGS {
        let Some(kernel) = run.rung(step.rung)? else { continue };
        // SAFETY: the kernel is this step's, or the user's file with the same parameters.
        run.check_and_time(&mut c, |c| unsafe { step.launch(&kernel, &stream, &a, &b, c, size) })?;
    }
    if run.step(CUBLAS_SGEMM)? {
        // A new handle multiplies in FP32, not TF32. The check would notice if it did not.
        let blas = CudaBlas::new(stream.clone())?;
        run.check_and_time(&mut c, |c| sgemm(&blas, &a, &b, c, size))?;
    }
    Ok(())
}
