//! cuBLAS: dense linear algebra. `calls.rs` has the calls, and is the part to copy.

mod calls;
mod expected;

use std::process::ExitCode;

use cudarc::cublas::CudaBlas;
use cudarc::cublaslt::CudaBlasLT;
use cudarc::curand::CudaRng;
use half::f16;
use lesson::{Expected, Library, Operation, Result, Run, Step, Work, parallel, reference};

const fn cublas(name: &'static str) -> Step {
    Step::new(name).needs(&[Library::Cublas])
}

fn main() -> ExitCode {
    let product = |name, body: fn(&mut Run, [usize; 3]) -> Result<()>| {
        let operation = Operation::new("MxNxK", body).named(name).output::<f32>("c", "MxN");
        let operation =
            operation.workspace(|[m, n, k]| 4.0 * (m * k + k * n)).on_gpu([[2048; 3]]).on_emulator([[96; 3]]);
        // No two sides alike, so that a mix-up of rows and columns cannot pass.
        operation.edges([[1, 1, 1], [2, 3, 5], [67, 61, 71], [1, 260, 4], [264, 8, 40]])
    };
    let of_files =
        |name, body| product(name, body).input::<f32>("a", "MxK").input::<f32>("b", "KxN").exact_at([[16, 8, 1032]]);
    let vectors = Operation::new("N", axpy).named("axpy").input::<f32>("x", "N").input::<f32>("y", "N");
    let batches =
        Operation::new("BxMxNxK", batched).named("batched").input::<f32>("a", "BxMxK").input::<f32>("b", "BxKxN");
    lesson::run!(
        vectors.output::<f32>("y", "N").on_gpu([[1 << 24]]).on_emulator([[1024]]).edges([[1], [1031]]),
        of_files("gemm", gemm),
        product("random_gemm", random_gemm),
        batches
            .output::<f32>("c", "BxMxN")
            .on_gpu([[512, 64, 64, 64]])
            .on_emulator([[4, 16, 16, 16]])
            .edges([[1, 1, 1, 1], [7, 3, 33, 5]])
            .exact_at([[2, 5, 8, 523]]),
        of_files("bias_relu", bias_relu).input::<f32>("bias", "N"),
    )
}

fn work([m, n, k]: [usize; 3], batch: usize) -> Work {
    Work::flops(batch * 2 * m * n * k, batch * size_of::<f32>() * (m * k + k * n + m * n))
}

fn axpy(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    const ALPHA: f32 = 1.5;
    let (x, host_y) = (run.input::<f32>("x", [n])?, run.input::<f32>("y", [n])?);
    let terms = |i: usize| [f64::from(ALPHA) * f64::from(x[i]), f64::from(host_y[i])];
    let magnitudes = parallel::map(n, |i| terms(i).map(f64::abs).iter().sum());
    let mut y =
        run.in_place("y", [n], &host_y, Expected::sums(parallel::map(n, |i| terms(i).iter().sum()), magnitudes, 2))?;
    let x = run.stream().clone_htod(&x)?;

    run.work(Work::bytes(3 * x.num_bytes()));
    run.solve(&[("x", &x), ("y", &host_y), ("alpha", &ALPHA)], &mut y)?;
    if run.step(cublas("cublasSaxpy"))? {
        // A handle is slow to make. Keep one for each stream.
        let blas = CudaBlas::new(run.stream())?;
        run.check_and_time(&mut y, |y| calls::axpy(&blas, ALPHA, &x, y))?;
    }
    Ok(())
}

/// One product four ways. The `error` column shows what each gives up.
fn gemm(run: &mut Run, size @ [m, n, k]: [usize; 3]) -> Result<()> {
    let (host_a, host_b) = (run.input::<f32>("a", [m, k])?, run.input::<f32>("b", [k, n])?);
    let stream = run.stream();
    let (a, b) = (stream.clone_htod(&host_a)?, stream.clone_htod(&host_b)?);
    let mut c = run.output("c", [m, n], reference::matmul(&host_a, &host_b, size))?;

    run.work(work(size, 1));
    run.solve(&[("a", &a), ("b", &b)], &mut c)?;
    if run.step(Step::new("tiled_matmul"))? {
        run.check_and_time(&mut c, |c| tiled_matmul::ladder::pipelined(&stream, &a, &b, c, size))?;
    }
    if run.step(cublas("cublasSgemm").baseline())? {
        let blas = CudaBlas::new(stream.clone())?;
        run.check_and_time(&mut c, |c| calls::gemm(&blas, [&a, &b], c, size))?;
    }
    if run.step(cublas("tf32"))? {
        let blas = CudaBlas::new(stream.clone())?;
        calls::allow_tf32(&blas)?;
        let mut c =
            run.output("c_tf32", [m, n], expected::product(run, &host_a, &host_b, size, expected::TF32, |_, sum| sum))?;
        run.check_and_time(&mut c, |c| calls::gemm(&blas, [&a, &b], c, size))?;
    }
    if run.step(cublas("fp16"))? {
        if host_a.iter().chain(&host_b).any(|x| x.is_finite() && f16::from_f32(*x).is_infinite()) {
            run.skip("an input is beyond FP16's largest value, 65504");
            return Ok(());
        }
        let blas = CudaBlas::new(stream.clone())?;
        let halves = |values: &[f32]| stream.clone_htod(&parallel::map(values.len(), |i| f16::from_f32(values[i])));
        let (a, b) = (halves(&host_a)?, halves(&host_b)?);
        let mut c =
            run.output("c_fp16", [m, n], expected::product(run, &host_a, &host_b, size, expected::FP16, |_, sum| sum))?;
        run.check_and_time(&mut c, |c| calls::gemm_f16(&blas, [&a, &b], c, size))?;
    }
    Ok(())
}

/// Two libraries on one stream: cuRAND fills the operands where they lie, and cuBLAS multiplies them.
fn random_gemm(run: &mut Run, size @ [m, n, k]: [usize; 3]) -> Result<()> {
    run.work(work(size, 1));
    if !run.step(Step::new("cuRAND_cublasSgemm").needs(&[Library::Cublas, Library::Curand]))? {
        return Ok(());
    }
    let stream = run.stream();
    let generator = CudaRng::new(run.random("operands").bits(0), stream.clone())?;
    let (mut a, mut b) = (stream.alloc_zeros::<f32>(m * k)?, stream.alloc_zeros::<f32>(k * n)?);
    generator.fill_with_uniform(&mut a)?;
    generator.fill_with_uniform(&mut b)?;

    // They come to the host only for the check.
    let mut c = run.output("c", [m, n], reference::matmul(&stream.clone_dtoh(&a)?, &stream.clone_dtoh(&b)?, size))?;
    let blas = CudaBlas::new(stream)?;
    run.check_and_time(&mut c, |c| calls::gemm(&blas, [&a, &b], c, size))
}

fn batched(run: &mut Run, sizes @ [batch, m, n, k]: [usize; 4]) -> Result<()> {
    let (a, b) = (run.input::<f32>("a", [batch, m, k])?, run.input::<f32>("b", [batch, k, n])?);
    let sums = parallel::map(batch * m * n, |at| {
        let (row, column) = (&a[at / n * k..][..k], b[at / (m * n) * k * n + at % n..].iter().step_by(n));
        let terms = row.iter().zip(column).map(|(&a, &b)| f64::from(a) * f64::from(b));
        terms.fold((0.0, 0.0), |(sum, magnitude), term| (sum + term, magnitude + term.abs()))
    });
    let (values, magnitudes) = sums.into_iter().unzip();
    let mut c = run.output("c", [batch, m, n], Expected::sums(values, magnitudes, k))?;
    let stream = run.stream();
    let (a, b) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);

    run.work(work([m, n, k], batch));
    run.solve(&[("a", &a), ("b", &b)], &mut c)?;
    if run.step(cublas("strided_batched"))? {
        let blas = CudaBlas::new(stream)?;
        run.check_and_time(&mut c, |c| calls::gemm_batched(&blas, [&a, &b], c, sizes))?;
    }
    Ok(())
}

fn bias_relu(run: &mut Run, size @ [m, n, k]: [usize; 3]) -> Result<()> {
    let (a, b, bias) = (run.input::<f32>("a", [m, k])?, run.input::<f32>("b", [k, n])?, run.input::<f32>("bias", [n])?);
    let layer = |column: usize, sum: f64| (sum + f64::from(bias[column])).max(0.0);
    let mut c = run.output("c", [m, n], expected::product(run, &a, &b, size, expected::TF32, layer))?;
    let stream = run.stream();
    let (a, b, bias) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?, stream.clone_htod(&bias)?);

    run.work(work(size, 1));
    run.solve(&[("a", &a), ("b", &b), ("bias", &bias)], &mut c)?;
    if run.step(Step::new("cublasLtMatmul").needs(&[Library::CublasLt]))? {
        // This also allocates the workspace that cuBLASLt's kernels may use.
        let lt = CudaBlasLT::new(stream)?;
        run.check_and_time(&mut c, |c| calls::gemm_bias_relu(&lt, [&a, &b, &bias], c, size))?;
    }
    Ok(())
}
