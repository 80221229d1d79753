//! The density below which a sparse product beats the dense one.

use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_T;
use cudarc::cublas::{CudaBlas, Gemv, GemvConfig};
use cusparse_spmv::{Cusparse, DeviceCsr};
use lesson::{Library, Result, Run, Step};

use crate::matrices;

const DENSITIES: [(&str, f64); 6] = [
    ("sparse_1%", 0.01),
    ("sparse_10%", 0.1),
    ("sparse_20%", 0.2),
    ("sparse_35%", 0.35),
    ("sparse_50%", 0.5),
    ("sparse_100%", 1.0),
];

pub fn crossover(run: &mut Run, shape @ [rows, columns]: [usize; 2]) -> Result<()> {
    let (stream, host_x) = (run.stream(), run.input::<f32>("x", [columns])?);
    let x = stream.clone_htod(&host_x)?;

    // A dense product takes as long whatever the matrix holds.
    if run.step(Step::new("cublasSgemv").needs(&[Library::Cublas]).baseline())? {
        let matrix = matrices::with_density(run, shape, 1.0)?;
        let mut y = run.output("y", [rows], matrix.times(&host_x, 1))?;
        let (blas, a, [m, n]) =
            (CudaBlas::new(stream.clone())?, stream.clone_htod(&matrix.values)?, [columns as i32, rows as i32]);
        let config = GemvConfig { trans: CUBLAS_OP_T, m, n, alpha: 1.0, lda: m, incx: 1, beta: 0.0, incy: 1 };
        // SAFETY: the arrays have these sizes. To cuBLAS, our matrix is its own transpose.
        run.check_and_time(&mut y, |y| unsafe { blas.gemv(config, &a, &x, y) })?;
    }
    for (name, density) in DENSITIES {
        if run.step(Step::new(name).needs(&[Library::Cusparse]))? {
            let matrix = matrices::with_density(run, shape, density)?;
            let mut y = run.output("y", [rows], matrix.times(&host_x, 1))?;
            let (mut cusparse, a) = (Cusparse::new(stream.clone())?, DeviceCsr::upload(&stream, &matrix)?);
            run.check_and_time(&mut y, |y| cusparse.spmv(&a, &x, y))?;
        }
    }

    let ms = |name: &str| run.rows().iter().find(|row| row.rung == name).and_then(|row| row.ms);
    let sparse: Option<Vec<_>> = DENSITIES.iter().map(|&(name, density)| Some((density, ms(name)?))).collect();
    if let Some((dense, sparse)) = ms("cublasSgemv").zip(sparse) {
        run.note(conclusion(dense, &sparse));
    }
    Ok(())
}

/// `sparse` holds densities, ascending, with their times.
fn conclusion(dense_ms: f64, sparse: &[(f64, f64)]) -> String {
    match sparse.iter().position(|&(_, ms)| ms > dense_ms) {
        None => "Sparse was faster at every density.".into(),
        Some(0) => "Dense was faster even at the lowest density.".into(),
        Some(slower) => {
            let ((low, low_ms), (high, high_ms)) = (sparse[slower - 1], sparse[slower]);
            let level = low + (high - low) * (dense_ms - low_ms) / (high_ms - low_ms);
            format!("Sparse beats dense below about {:.0}% nonzeros.", 100.0 * level)
        }
    }
}

#[test]
fn the_crossing_is_interpolated() {
    assert_eq!(conclusion(3.0, &[(0.1, 1.0), (0.2, 2.0), (0.6, 6.0)]), "Sparse beats dense below about 30% nonzeros.");
}
