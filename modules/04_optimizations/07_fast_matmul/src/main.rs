//! Fast matrix multiplication: additions of blocks are cheap and their products are not, so trade one for the other.

mod multiply;
mod table;
mod truth;

use std::io::Read;
use std::path::Path;
use std::process::ExitCode;

use cudarc::cublas::CudaBlas;
use lesson::{Error, Operation, Result, Run, Step, Work};
use multiply::{Plan, Scheme};
use table::Table;
use tiled_matmul::MAX_DIMENSION;
use tiled_matmul::yardsticks::{CUBLAS_SGEMM, errors_beside_cublas, sgemm};
use truth::Truth;

const STRASSEN: &str = include_str!("../tables/strassen.txt");
const OBLONG: &str = include_str!("../tables/2x3x2.txt");

fn main() -> ExitCode {
    let operation = Operation::new("MxNxK", matmul)
        .input::<f32>("a", "MxK")
        .input::<f32>("b", "KxN")
        .sparse_input("table", "_", |path| Ok(vec![read_table(path)?.rank()]))
        .output::<f32>("c", "MxN")
        // Two levels keep 49 blocks for each 16.
        .workspace(|[m, n, k]| {
            4.0 * 49.0 / 16.0 * ((m + 3.0) * (k + 3.0) + (k + 3.0) * (n + 3.0) + (m + 3.0) * (n + 3.0))
        })
        .on_gpu([[8192; 3]])
        .on_emulator([[128; 3]])
        // Blocks that lie wholly or partly outside the matrices.
        .edges([[1, 1, 1], [2, 3, 5], [67, 61, 71], [1, 130, 3], [130, 1, 4]])
        .exact_at([[9, 7, 523]]);
    lesson::run!(operation)
}

fn matmul(run: &mut Run, size @ [m, n, k]: [usize; 3]) -> Result<()> {
    if m.max(n).max(k) > MAX_DIMENSION {
        return Err(Error::input(format!("no size may be over {MAX_DIMENSION}")));
    }
    let strassen = Table::parse(STRASSEN)?;
    let schemes = [
        Scheme::new("from_table", run.file("table").map_or_else(|| Table::parse(OBLONG), read_table)?),
        Scheme::new("strassen", strassen.clone()),
        Scheme::new("two_levels", strassen.nested(&strassen)?),
    ];
    let (a, b) = (run.input::<f32>("a", [m, k])?, run.input::<f32>("b", [k, n])?);
    let truth = Truth::new(run, &a, &b, size)?;

    let stream = run.stream();
    let (a, b) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    // Every row is credited with the classical count, so that rates compare as times do.
    run.work(Work::flops(2 * m * n * k, size_of::<f32>() * (m * k + k * n + m * n)));

    let mut classical = run.output("c", [m, n], truth.expected(&Table::classical()))?;
    if run.wants_solve() {
        // It may be held to the error of one level of Strassen's scheme.
        run.solve(&[("a", &a), ("b", &b)], &mut run.output("c", [m, n], truth.expected(&strassen))?)?;
    }
    if run.step(Step::new("classical"))? {
        run.check_and_time(&mut classical, |c| tiled_matmul::ladder::pipelined(&stream, &a, &b, c, size))?;
    }
    for Scheme { table, rung } in &schemes {
        let Some(kernel) = run.rung(*rung)? else { continue };
        let mut plan = Plan::new(&stream, &kernel, table, size)?;
        let mut c = run.output("c", [m, n], truth.expected(table))?;
        // SAFETY: the buffers have this size, and the rung was made from this table.
        run.check_and_time(&mut c, |c| unsafe { plan.launch(&a, &b, c) })?;
    }
    if run.step(CUBLAS_SGEMM)? {
        let blas = CudaBlas::new(stream.clone())?;
        run.check_and_time(&mut classical, |c| sgemm(&blas, &a, &b, c, size))?;
    }
    errors_beside_cublas(run);
    Ok(())
}

fn read_table(path: &Path) -> Result<Table> {
    const MOST_BYTES: u64 = 1 << 20;
    let mut text = String::new();
    let table = match std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES).read_to_string(&mut text)) {
        Ok(length) if length as u64 == MOST_BYTES => Err(Error::input("it is too long to be a table")),
        Ok(_) => Table::parse(&text),
        Err(error) => Err(Error::input(error.to_string())),
    };
    table.map_err(|error| error.about(path.display()))
}
