//! Matrix multiplication at any shape. The main loops stay as they are, and each rung deals the work out better.

mod load;
mod rungs;
mod shapes;

use std::process::ExitCode;

use cuda_kernels::{Gpu, View, ViewMut, matmul};
use cudarc::cublas::CudaBlas;
use half::bf16;
use lesson::gemm::{Gemm, LtPlan};
use lesson::{Float, Library, Operation, Result, Run, Step, Work, grid, reference};
use shapes::Layout;
use tensor_cores::yardsticks::{transposed, truncating_roundoff};

const CUBLAS: Step = Step::new("cublasGemmEx").needs(&[Library::Cublas]).baseline();
const CUBLAS_LT: Step = Step::new("cublasLtMatmul").needs(&[Library::CublasLt]).baseline();

fn main() -> ExitCode {
    lesson::run!(operation::<f32>().exact_at([[9, 8, 1031]]), operation::<bf16>())
}

fn operation<T: Float>() -> Operation<3> {
    Operation::new("MxNxK", multiply::<T>)
        .named(T::NAME)
        .input::<T>("a", "MxK")
        .input::<T>("b", "KxN")
        .output::<T>("c", "MxN")
        // Aligned copies of A and B, or wider ones, and the sums that are parked.
        .workspace(|[m, n, k]| 4.0 * (m + n) * k + 2.0 * (m * n * k).min(32e6))
        .on_gpu(shapes::cases(shapes::ON_GPU))
        .sweep(&[rungs::LIBRARY, "cublasGemmEx", "cublasLtMatmul"], shapes::cases(shapes::ON_GPU))
        .on_emulator(shapes::cases(shapes::ON_EMULATOR))
        .edges(shapes::cases(shapes::EDGES))
}

fn multiply<T: Float>(run: &mut Run, size @ [m, n, k]: [usize; 3]) -> Result<()> {
    grid::as_ints(size)?;
    let gemm = Gemm { size, is_transposed: Layout::transposes(run.kind()?) };
    run.kind_is_noise();
    let (a, b) = (run.input::<T>("a", [m, k])?, run.input::<T>("b", [k, n])?);
    let mut expected = reference::matmul(&a, &b, size);
    if size_of::<T>() == 2 {
        expected = expected.with_roundoff(truncating_roundoff(k));
    }

    let (stream, [is_a_transposed, is_b_transposed]) = (run.stream(), gemm.is_transposed);
    let a = stream.clone_htod(&if is_a_transposed { transposed(&a, [m, k]) } else { a })?;
    let b = stream.clone_htod(&if is_b_transposed { transposed(&b, [k, n]) } else { b })?;
    let mut c = run.output::<T>("c", [m, n], expected)?;

    // Transposing a view moves nothing. It swaps two strides.
    let left = if is_a_transposed { View::new(&a, [k, m])?.t() } else { View::new(&a, [m, k])? };
    let right = if is_b_transposed { View::new(&b, [n, k])?.t() } else { View::new(&b, [k, n])? };
    let gpu = Gpu::on_stream(&stream)?.fetching_compiler();

    run.work(Work::flops(2 * m * n * k, size_of::<T>() * (m * k + k * n + m * n)));
    if gemm.is_transposed == [false; 2] {
        run.solve(&[("a", &a), ("b", &b)], &mut c)?;
    }
    let mut plans = Vec::new();
    for (name, choose) in rungs::RUNGS {
        if run.step(Step::new(name))? {
            let mut plan = None;
            run.check_and_time(&mut c, |c| {
                let c = ViewMut::new(c, [m, n])?;
                matmul(left, right).run_by(&gpu, c, &mut |task| *plan.get_or_insert_with(|| choose(task)))
            })?;
            plans.extend(plan.map(|plan| (name, plan)));
        }
    }

    if size_of::<T>() == 2 {
        c.set_roundoff(baselines_roundoff::<T>(k));
    }
    if run.step(CUBLAS)? {
        let blas = CudaBlas::new(stream.clone())?;
        run.check_and_time(&mut c, |c| gemm.by_cublas(&blas, &a, &b, c))?;
    }
    if run.step(CUBLAS_LT)? {
        let mut plan = LtPlan::new(&stream, gemm, None)?;
        run.check_and_time(&mut c, |c| plan.launch(&a, &b, c))?;
    }
    load::explain(run, &plans);
    Ok(())
}

/// Where rows are not aligned, NVIDIA's libraries split k and round each running total to the type of C. They are timed
/// as users get them, so they, and none of our rungs, are checked as sums with √k such roundings.
fn baselines_roundoff<T: Float>(k: usize) -> f64 {
    (T::ROUNDOFF / (k as f64).sqrt()).max(truncating_roundoff(k))
}

#[cfg(test)]
mod tests {
    use lesson::Random;

    use super::*;

    /// On noise the check allows `roundoff` × 10 × the sum of the terms' magnitudes, and a little more.
    #[test]
    fn a_baseline_may_round_its_running_total_but_not_drop_a_step() {
        let (k, random) = (4097, Random::new(0, "terms"));
        let errors = |dropped: usize| {
            (0..200).map(move |element| {
                let noise = |i| 2.0 * random.uniform(2 * element * k + i) - 1.0;
                let terms: Vec<f64> = (0..k).map(|i| noise(i) * noise(k + i)).collect();
                let add = |total: f64, part: &[f64]| bf16::from_f64(total + part.iter().sum::<f64>()).to_f64();
                let error = terms[dropped..].chunks(512).fold(0.0, add) - terms.iter().sum::<f64>();
                error.abs() / (10.0 * terms.iter().map(|term| term.abs()).sum::<f64>())
            })
        };
        let (largest, allowed) = (|dropped| errors(dropped).fold(0.0, f64::max), baselines_roundoff::<bf16>(k));
        assert!(truncating_roundoff(k) < largest(0) && largest(0) < allowed && allowed < largest(8));
    }
}
