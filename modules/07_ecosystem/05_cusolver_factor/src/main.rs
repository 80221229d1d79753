//! cuSOLVER: LAPACK's factorisations on a GPU. `solver.rs` has the calls, and is the part to copy.

mod job;
mod residuals;
mod solver;

use std::process::ExitCode;

use cudarc::driver::{LaunchConfig, PushKernelArg};
use job::{Job, matrix, vector};
use lesson::{Error, Library, Operation, Result, Run, Rung, Step};
use residuals::Matrix;
use solver::{Problem, Solver};

const ONE_BLOCK: Rung = lesson::rung!("one_block.cu");

lesson::data_kinds!(Defect { Singular = "singular", Indefinite = "indefinite" });

fn main() -> ExitCode {
    let square = |name, body: fn(&mut Run, [usize; 1]) -> Result<()>| {
        let operation = Operation::new("N", body).named(name).input::<f32>("a", "NxN").workspace(|[n]| 24.0 * n * n);
        operation.on_gpu([[512]]).on_emulator([[48]]).edges([[1], [2], [33]])
    };
    let tall = |name, body: fn(&mut Run, [usize; 2]) -> Result<()>| {
        let operation =
            Operation::new("MxN", body).named(name).input::<f32>("a", "MxN").workspace(|[m, n]| 24.0 * m * n);
        operation
            .on_gpu([[1024, 256]])
            .on_emulator([[48, 16]])
            .edges([[1, 1], [257, 1], [33, 33]])
            .edges([([67, 9], Defect::Singular)])
    };
    lesson::run!(
        square("cholesky", cholesky).edges([([9], Defect::Indefinite), ([1], Defect::Singular)]),
        square("lu_solve", lu_solve).input::<f32>("b", "N").edges([([9], Defect::Singular)]),
        tall("qr", qr),
        square("eigen", eigen),
        tall("svd", svd),
    )
}

fn general(run: &Run, shape @ [_, columns]: [usize; 2]) -> Result<Matrix> {
    let (values, is_singular) = (run.input::<f32>("a", shape)?, run.kind()? == Some(Defect::Singular));
    if !values.iter().all(|x| x.is_finite()) {
        return Err(Error::input("the matrix holds an infinity or a NaN"));
    }
    Ok(Matrix::new(shape, |row, column| {
        if is_singular && column == columns / 2 { 0.0 } else { values[row * columns + column].into() }
    }))
}

/// The user's matrix, which must be symmetric, or else noise made so, with `diagonal(row)` added.
fn symmetric(run: &Run, n: usize, diagonal: impl Fn(usize) -> f32 + Sync) -> Result<Matrix> {
    let a = general(run, [n, n])?;
    if run.file("a").is_none() {
        let added = |row, column| if row == column { diagonal(row) } else { 0.0 };
        return Ok(Matrix::new([n, n], |row, column| {
            (a.at(row.max(column), row.min(column)) as f32 + added(row, column)).into()
        }));
    }
    // cuSOLVER reads one triangle, and would never notice.
    let largest = a.values.iter().fold(0.0, |largest: f64, x| largest.max(x.abs()));
    match (0..n * n).find(|at| (a.at(at / n, at % n) - a.at(at % n, at / n)).abs() > f64::from(f32::EPSILON) * largest)
    {
        Some(at) => Err(Error::input(format!("the matrix is not symmetric at row {}, column {}", at / n, at % n))),
        None => Ok(a),
    }
}

fn cholesky(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    // A diagonal that outweighs the rest of its row makes a matrix positive definite, unless it is negative or zero.
    let defect = run.kind::<Defect>()?;
    let (bad_row, sign) = (defect.map(|_| n / 2), if defect == Some(Defect::Singular) { 0.0 } else { -1.0 });
    let a = symmetric(run, n, |row| (n + 1) as f32 * if Some(row) == bad_row { sign } else { 1.0 })?;
    let job =
        Job { a: &a, b: &[], refusal: "is not positive definite: see its leading minor of order", planted: bad_row };
    let judge = |p: &Problem| residuals::cholesky(&a, &matrix(&p.a, a.shape)?);

    if let Some(kernel) = run.rung(ONE_BLOCK)? {
        let (stream, config) =
            (run.stream(), LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 32, 1), shared_mem_bytes: 0 });
        let launch = |p: &mut Problem| {
            // SAFETY: the arguments match the kernel's, and the matrix is n × n.
            unsafe { stream.launch_builder(&kernel).arg(&mut p.a).arg(&p.rows).arg(&mut p.info).launch(config) }?;
            Ok(())
        };
        job.check(run, launch, judge)?;
    }
    job.call(run, cusolver("cusolverDnSpotrf").baseline(), Solver::cholesky, judge)
}

fn lu_solve(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (a, b) = (general(run, [n, n])?, run.input::<f32>("b", [n])?);
    let planted = (run.kind()? == Some(Defect::Singular)).then_some(n / 2);
    let job = Job { a: &a, b: &b, refusal: "is singular: there is no pivot for column", planted };
    job.call(run, cusolver("cusolverDnSgetrf"), Solver::lu_solve, |p| residuals::solution(&a, &vector(&p.vector)?, &b))
}

fn qr(run: &mut Run, shape: [usize; 2]) -> Result<()> {
    let a = general(run, shape)?;
    let judge = |p: &Problem| residuals::qr(&a, &matrix(&p.left, shape)?, &matrix(&p.a, shape)?);
    Job::of(&a).call(run, cusolver("cusolverDnSgeqrf"), Solver::qr, judge)
}

fn eigen(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let a = symmetric(run, n, |_| 0.0)?;
    let judge = |p: &Problem| residuals::eigen(&a, &matrix(&p.a, a.shape)?, &vector(&p.vector)?);
    Job::of(&a).call(run, cusolver("cusolverDnSsyevd"), Solver::eigen, judge)
}

fn svd(run: &mut Run, shape @ [_, n]: [usize; 2]) -> Result<()> {
    let a = general(run, shape)?;
    let judge =
        |p: &Problem| residuals::svd(&a, &matrix(&p.left, shape)?, &vector(&p.vector)?, &matrix(&p.right, [n, n])?);
    Job::of(&a).call(run, cusolver("cusolverDnSgesvd"), Solver::svd, judge)
}

const fn cusolver(name: &'static str) -> Step {
    Step::new(name).needs(&[Library::Cusolver])
}
