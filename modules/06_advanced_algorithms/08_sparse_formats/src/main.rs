//! Sparse formats: how a matrix is laid out decides how evenly its work spreads, and how well its reads coalesce.

mod layouts;
mod rungs;

use std::process::ExitCode;

use formats::{Csr, matrix_market};
use lesson::{Library, Operation, Result, Run, Step, Sum, Work};

const CUSPARSE: Step = Step::new("cusparseSpMV").needs(&[Library::Cusparse]).baseline();
/// For the library's `spmv`, which takes CSR as it comes.
const CUSPARSE_CSR: Step = Step::new("cusparse_csr").needs(&[Library::Cusparse]).baseline();

/// The entries in a row of the banded matrix, and about the mean of the power-law one.
const ROW_LENGTH: usize = 16;
/// ELL is left out if padding would make it more than this many times the size of CSR.
const MOST_PADDING: f64 = 16.0;

lesson::data_kinds!(Data {
    Banded = "banded",
    PowerLaw = "power law",
    Empty = "empty",
    OneHugeRow = "one huge row",
    EmptyRows = "empty rows",
    InfiniteX = "infinite x",
    /// Rounding hides a lost entry of a long row of noise, but not of ±1.
    Integers = Sum::INTEGERS,
});

fn main() -> ExitCode {
    let both = |side| [([side; 2], Data::Banded), ([side; 2], Data::PowerLaw)];
    let operation = Operation::new("RxC", spmv).sparse_input("a", "RxC", matrix_market::shape).input::<f32>("x", "C");
    let operation = operation.output::<f32>("y", "R").workspace(|[rows, _]| 16.0 * ROW_LENGTH as f64 * rows);
    let operation = operation.on_gpu(both(3 << 20)).on_emulator(both(2048)).edges(both(1)).edges(both(257));
    let operation = operation
        .sweep(&["merge_path", "cusparse_csr"], [3000, 20_011, 100_000, 500_009, 2_000_000].into_iter().flat_map(both));
    lesson::run!(operation.edges([
        ([2000, 3], Data::Empty),
        ([9, 3001], Data::OneHugeRow),
        ([1900, 40], Data::EmptyRows),
        ([33, 70], Data::InfiniteX),
        ([40, 2503], Data::Integers)
    ]))
}

fn matrix(run: &Run, shape @ [_, columns]: [usize; 2]) -> Result<Csr> {
    let (random, lengths) = (run.random("a"), run.random("lengths"));
    match (run.file("a"), run.kind()?) {
        (Some(path), _) => matrix_market::read(path),
        (_, Some(Data::Empty)) => Csr::random(shape, random, |_| 0),
        (_, Some(Data::OneHugeRow)) => Csr::random(shape, random, |row| if row == 4 { columns } else { row % 2 }),
        (_, Some(Data::EmptyRows)) => Csr::random(shape, random, |row| if row % 1000 < 990 { 0 } else { 30 }),
        (_, Some(Data::Integers)) => {
            let mut matrix = Csr::random(shape, random, |row| if row == 0 { columns } else { row % ROW_LENGTH })?;
            matrix.values.iter_mut().for_each(|value| *value = value.signum());
            Ok(matrix)
        }
        (_, Some(Data::Banded)) => Csr::from_rows(shape, |row| {
            let band = row.saturating_sub(ROW_LENGTH / 2)..columns.min(row + ROW_LENGTH / 2);
            band.map(|column| (column as u32, (2.0 * random.uniform(row * columns + column) - 1.0) as f32)).collect()
        }),
        // Pareto's distribution: half the rows have fewer than 7 entries, and a few have a large share of them all.
        _ => Csr::random(shape, random, |row| {
            (ROW_LENGTH as f64 / 4.0 * (1.0 - lengths.uniform(row)).powf(-0.75)) as usize
        }),
    }
}

fn spmv(run: &mut Run, shape @ [rows, columns]: [usize; 2]) -> Result<()> {
    let (matrix, mut x) = (matrix(run, shape)?, run.input::<f32>("x", [columns])?);
    if run.kind()? == Some(Data::InfiniteX) {
        // Only the rows that have these columns may be spoilt.
        (x[0], x[columns - 1]) = (f32::INFINITY, f32::NAN);
    }
    let mut y = run.output("y", [rows], matrix.times(&x, 1))?;
    let stream = run.stream();
    let x = stream.clone_htod(&x)?;

    // Every format is rated by what CSR must move, so that padding shows as lost speed.
    let csr_bytes = 4 * (rows + 1) + 8 * matrix.values.len();
    run.work(Work::bytes(csr_bytes + 4 * (rows + columns)));
    run.solve(
        &[("offsets", &matrix.offsets), ("columns", &matrix.columns), ("values", &matrix.values), ("x", &x)],
        &mut y,
    )?;
    let line =
        |name: &str, bytes: f64| format!("\n{name:<12}{:>12.2} MB {:>9.2}×", bytes / 1e6, bytes / csr_bytes as f64);
    let (mut memory, ell_bytes) = (String::new(), 8.0 * rows as f64 * layouts::longest_row(&matrix) as f64);
    for (rung, prepare) in rungs::RUNGS {
        if rung == rungs::ELL && ell_bytes > (MOST_PADDING * csr_bytes as f64).max(1e6) {
            memory += &(line("ell", ell_bytes) + "  nearly all padding, so it is left out");
        } else if let Some(kernel) = run.rung(rung)? {
            let (mut product, bytes) = prepare(stream.clone(), kernel, &matrix)?;
            memory += &line(rung.name(), bytes as f64);
            run.check_and_time(&mut y, |y| product(&x, y))?;
        }
    }
    for (step, may_convert) in [(CUSPARSE, true), (CUSPARSE_CSR, false)] {
        if run.step(step)? {
            cusparse_spmv::tuned::check_and_time(run, &matrix, &x, &mut y, may_convert)?;
        }
    }
    run.note(format!("The matrix's memory, and that over CSR's:{memory}"));
    Ok(())
}
