//! A layer of a network, c = ReLU(a · bᵀ + bias), as one kernel.

use cuda_kernels::{Activation, View, ViewMut, matmul};
use half::f16;
use lesson::gemm::{Gemm, LtPlan, transposed, truncating_roundoff};
use lesson::{Expected, Library, Operation, Result, Run, Step, Work, grid, parallel, reference};
use walkthrough::{OURS, library};

const CUBLAS_LT: Step = Step::new("cublasLtMatmul").needs(&[Library::CublasLt]).baseline();

pub fn operation() -> Operation<3> {
    let operation = Operation::new("MxNxK", fused).named("fused").input::<f16>("a", "MxK").input::<f16>("b", "NxK");
    let operation = operation.input::<f16>("bias", "N").output::<f16>("c", "MxN");
    operation.on_gpu([[4096; 3]]).on_emulator([[128, 128, 64]]).exact_at([[131, 72, 200]])
}

fn fused(run: &mut Run, size @ [m, n, k]: [usize; 3]) -> Result<()> {
    grid::as_ints(size)?;
    let (a, b, bias) = (run.input::<f16>("a", [m, k])?, run.input::<f16>("b", [n, k])?, run.input::<f16>("bias", [n])?);
    let by_columns = transposed(&b, [n, k]);
    let layer = |widen: fn(f16) -> f64| {
        let [a, b] = [&a, &by_columns].map(|matrix| parallel::map(matrix.len(), |i| widen(matrix[i])));
        let product = reference::product(&a, &b, size);
        parallel::map(m * n, |i| product[i] + widen(bias[i % n]))
    };
    // ReLU makes no error larger.
    let values = layer(f16::to_f64).into_iter().map(|sum| if sum < 0.0 { 0.0 } else { sum }).collect();
    let expected = Expected::sums(values, layer(|x| x.to_f64().abs()), k + 1).with_roundoff(truncating_roundoff(k));

    let stream = run.stream();
    let (inputs, bias) = ([stream.clone_htod(&a)?, stream.clone_htod(&b)?], stream.clone_htod(&bias)?);
    let (mut c, [a, b]) = (run.output("c", [m, n], expected)?, &inputs);
    run.work(Work::flops(2 * m * n * k, size_of::<f16>() * (m * k + n * k + m * n + n)));
    crate::cutlass::gemm(run, size, &inputs, Some(&bias), &mut c)?;
    if run.step(OURS)? {
        let (gpu, a, b, bias) = (library(run)?, View::new(a, [m, k])?, View::new(b, [n, k])?, View::new(&bias, [n])?);
        run.check_and_time(&mut c, |c| {
            matmul(a, b.t()).bias(bias).activation(Activation::Relu).run(&gpu, ViewMut::new(c, [m, n])?)
        })?;
    }
    if run.step(CUBLAS_LT)? {
        let mut plan = LtPlan::new(&stream, Gemm { size, is_transposed: [false, true] }, Some(&bias))?;
        run.check_and_time(&mut c, |c| plan.launch(a, b, c))?;
    }
    Ok(())
}
