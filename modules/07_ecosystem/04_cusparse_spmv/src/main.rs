//! cuSPARSE: products with matrices that are mostly zeros. `handle.rs` has the calls, and is the part to copy.

mod crossover;
mod matrices;

use std::process::ExitCode;

use cusparse_spmv::{Cusparse, DeviceCsr, WARP_PER_ROW};
use formats::matrix_market;
use lesson::{Error, Expected, Library, Operation, Result, Run, Step, Work};

/// The columns of SpMM's dense operand.
const WIDTH: usize = 16;

const fn cusparse(name: &'static str) -> Step {
    Step::new(name).needs(&[Library::Cusparse])
}

fn main() -> ExitCode {
    let product = |name, body: fn(&mut Run, [usize; 2]) -> Result<()>| {
        let operation = Operation::new("RxC", body).named(name).sparse_input("a", "RxC", matrix_market::shape);
        let operation =
            operation.workspace(|[rows, _]| 8.0 * matrices::ROW_LENGTH as f64 * rows).on_emulator([[2048, 2048]]);
        operation
            .edges([[1, 1], [7, 1031], [257, 33]])
            .edges([([9, 5], matrices::Rows::Empty), ([100, 3001], matrices::Rows::Uneven)])
    };
    let dense = |name, body: fn(&mut Run, [usize; 2]) -> Result<()>| {
        let operation = Operation::new("RxC", body).named(name).workspace(|[rows, columns]| 12.0 * rows * columns);
        operation.on_emulator([[64, 64]]).edges([[1, 1], [67, 129]])
    };
    lesson::run!(
        product("spmv", spmv).input::<f32>("x", "C").output::<f32>("y", "R").on_gpu([[1 << 20, 1 << 20]]),
        product("spmm", spmm).input::<f32>("b", "Cx16").output::<f32>("y", "Rx16").on_gpu([[1 << 17, 1 << 17]]),
        dense("to_sparse", to_sparse).on_gpu([[4096, 4096]]),
        dense("crossover", crossover::crossover).on_gpu([[8192, 8192]]),
    )
}

fn spmv(run: &mut Run, shape @ [rows, columns]: [usize; 2]) -> Result<()> {
    let (matrix, x) = (matrices::for_product(run, shape)?, run.input::<f32>("x", [columns])?);
    let mut y = run.output("y", [rows], matrix.times(&x, 1))?;
    let stream = run.stream();
    let (a, x) = (DeviceCsr::upload(&stream, &matrix)?, stream.clone_htod(&x)?);

    run.work(Work::bytes(a.num_bytes() + size_of::<f32>() * (rows + columns)));
    run.solve(
        &[("offsets", &matrix.offsets), ("columns", &matrix.columns), ("values", &matrix.values), ("x", &x)],
        &mut y,
    )?;
    if let Some(kernel) = run.rung(WARP_PER_ROW)? {
        // SAFETY: the kernel is that rung's, or the user's file with the same parameters.
        run.check_and_time(&mut y, |y| unsafe { a.times_by_warps(&kernel, &x, y) })?;
    }
    if run.step(cusparse("cusparseSpMV").baseline())? {
        cusparse_spmv::tuned::check_and_time(run, &matrix, &x, &mut y, false)?;
    }
    Ok(())
}

fn spmm(run: &mut Run, shape @ [rows, columns]: [usize; 2]) -> Result<()> {
    if !run.step(cusparse("cusparseSpMM"))? {
        return Ok(());
    }
    let (matrix, b) = (matrices::for_product(run, shape)?, run.input::<f32>("b", [columns, WIDTH])?);
    let mut y = run.output("y", [rows, WIDTH], matrix.times(&b, WIDTH))?;
    let stream = run.stream();
    let (a, b) = (DeviceCsr::upload(&stream, &matrix)?, stream.clone_htod(&b)?);
    let mut cusparse = Cusparse::new(stream)?;

    run.work(Work::flops(2 * matrix.values.len() * WIDTH, a.num_bytes() + size_of::<f32>() * WIDTH * (rows + columns)));
    run.check_and_time(&mut y, |y| cusparse.spmm(&a, &b, y, WIDTH))
}

fn to_sparse(run: &mut Run, shape @ [rows, columns]: [usize; 2]) -> Result<()> {
    if !run.step(cusparse("cusparseDenseToSparse"))? {
        return Ok(());
    }
    let (matrix, mut dense) = (matrices::with_density(run, shape, 0.05)?, vec![0.0; rows * columns]);
    for (row, elements) in dense.chunks_mut(columns).enumerate() {
        matrix.row(row).for_each(|(column, value)| elements[column] = value);
    }
    let (dense, mut cusparse) = (run.stream().clone_htod(&dense)?, Cusparse::new(run.stream())?);

    run.work(Work::bytes(dense.num_bytes() + 8 * matrix.values.len()));
    run.check_and_time_by(
        &mut None,
        |sparse| {
            *sparse = None;
            Ok(())
        },
        |sparse| cusparse.to_sparse(&dense, shape).map(|made| *sparse = Some(made)),
        |sparse| {
            let found = sparse.as_ref().ok_or_else(|| Error::failure("no matrix was made"))?.download()?;
            Expected::exact(matrix.offsets.clone()).check("offsets", &[rows + 1], &found.offsets)?;
            Expected::exact(matrix.columns.clone()).check("columns", &[matrix.columns.len()], &found.columns)?;
            Expected::exact(matrix.values.clone()).check("values", &[matrix.values.len()], &found.values)
        },
    )
}
