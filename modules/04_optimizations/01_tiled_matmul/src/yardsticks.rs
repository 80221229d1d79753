//! What FP32 products are measured against, here and in later lessons.

use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use cudarc::driver::CudaSlice;
use lesson::{Library, Result, Run, Step};

use crate::ladder::check_operands;

/// The baseline's row.
pub const CUBLAS_SGEMM: Step = Step::new("cublasSgemm").needs(&[Library::Cublas]).baseline();

/// cuBLAS is column-major, so it sees our matrices transposed. Asking it for Cᵀ = Bᵀ · Aᵀ gives the C that we want.
pub fn row_major(size: [usize; 3]) -> GemmConfig<f32> {
    let [m, n, k] = size.map(|extent| extent as i32);
    let (transa, transb) = (CUBLAS_OP_N, CUBLAS_OP_N);
    GemmConfig { transa, transb, m: n, n: m, k, alpha: 1.0, lda: n, ldb: k, beta: 0.0, ldc: n }
}

/// C = A · B by `cublasSgemm`.
pub fn sgemm(
    blas: &CudaBlas,
    a: &CudaSlice<f32>,
    b: &CudaSlice<f32>,
    c: &mut CudaSlice<f32>,
    size: [usize; 3],
) -> Result<()> {
    check_operands(a.stream(), a, b, c, size)?;
    // SAFETY: the buffers hold m × k, k × n and m × n floats.
    Ok(unsafe { blas.gemm(row_major(size), b, a, c) }?)
}

/// Adds a table of speed against error to the report, both as multiples of the baseline's, if that ran.
pub fn errors_beside_cublas(run: &mut Run) {
    let rows = run.rows();
    let measured = || rows.iter().filter_map(|row| Some((row, row.ms?, row.error?)));
    let Some((_, base_ms, base_error)) = measured().find(|(row, _, error)| row.baseline && *error > 0.0) else {
        return;
    };
    let lines = measured()
        .map(|(row, ms, error)| format!("\n{:<16}{:>7.2}×{:>10.2}×", row.rung, base_ms / ms, error / base_error));
    let table = format!("{:<16}{:>8}{:>11}{}", "against cuBLAS", "speed", "error", lines.collect::<String>());
    run.note(table);
}
