//! Tensor cores: the arithmetic is nearly free, so each rung finds a better way to feed it.

use std::process::ExitCode;

use cudarc::cublas::CudaBlas;
use half::{bf16, f16};
use lesson::gemm::Gemm;
use lesson::{Library, Operation, Result, Run, Step, Work, reference};
use tensor_cores::yardsticks::{transposed, truncating_roundoff};
use tensor_cores::{Half, ladder, launch};

const CUBLAS: Step = Step::new("cublasGemmEx").needs(&[Library::Cublas]).baseline();

fn main() -> ExitCode {
    let bf16 = operation::<bf16>("bf16")
        .on_gpu([[4096; 3], [8192; 3]])
        .on_emulator([[256, 256, 512]])
        // Very flat and very tall; a tile less one; more tiles along k than any ring has stages.
        .edges([[1, 300, 3], [1100, 1, 8], [127, 127, 63], [3, 8, 456]]);
    let fp16 = operation::<f16>("fp16").on_gpu([[4096; 3]]).on_emulator([[256, 256, 512]]);
    lesson::run!(bf16, fp16)
}

fn operation<T: Half>(name: &'static str) -> Operation<3> {
    Operation::new("MxNxK", matmul::<T>)
        .named(name)
        .input::<T>("a", "MxK")
        .input::<T>("b", "NxK")
        .output::<T>("c", "MxN")
        .workspace(|[m, n, k]| if k % 8.0 == 0.0 { 0.0 } else { 2.0 * (m + n) * (k + 7.0) })
        // Rows of A and B are padded unless k is a multiple of 8, and TMA writes C only if n is.
        .edges([[1, 1, 1], [67, 61, 71], [129, 136, 40]])
        .exact_at([[9, 8, 520]])
}

fn matmul<T: Half>(run: &mut Run, size @ [m, n, k]: [usize; 3]) -> Result<()> {
    launch::check_size(size)?;
    let (a, b) = (run.input::<T>("a", [m, k])?, run.input::<T>("b", [n, k])?);
    let expected = reference::matmul(&a, &transposed(&b, [n, k]), size).with_roundoff(truncating_roundoff(k));

    let stream = run.stream();
    let (a, b) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    let mut c = run.output::<T>("c", [m, n], expected)?;

    run.work(Work::flops(2 * m * n * k, size_of::<T>() * (m * k + n * k + m * n)));
    run.solve(&[("a", &a), ("b", &b)], &mut c)?;
    for step in ladder::rungs::<T>() {
        let Some(kernel) = run.rung(step.rung)? else { continue };
        // SAFETY: the kernel is this step's, or the user's file with the same parameters.
        run.check_and_time(&mut c, |c| unsafe { step.launch(&kernel, &stream, (&a, &b), c, size, &[]) })?;
    }
    if run.step(CUBLAS)? {
        let blas = CudaBlas::new(stream.clone())?;
        run.check_and_time(&mut c, |c| Gemm { size, is_transposed: [false, true] }.by_cublas(&blas, &a, &b, c))?;
    }
    Ok(())
}
