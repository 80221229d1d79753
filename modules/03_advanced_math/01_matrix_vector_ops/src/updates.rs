//! Rank-1 and rank-2 updates, which change A in place.

use cudarc::driver::PushKernelArg;
use lesson::grid::as_ints;
use lesson::{Result, Run, Rung, SolveInput, Work};

use crate::cublas::{self, Blas};
use crate::{blocks, reference};

/// Each rung, with the rows and columns of its block's tile.
const LADDER: [(Rung, [usize; 2]); 2] =
    [(lesson::rung!("8_update.cu"), [4, 64]), (lesson::rung!("9_update_vectorized.cu"), [16, 256])];

/// Not 1, so that a kernel which forgets it fails.
pub const ALPHA: f32 = 0.75;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    /// A += α·x·yᵀ
    General,
    /// A += α·x·xᵀ, in the lower triangle.
    Symmetric,
    /// A += α·x·yᵀ + α·y·xᵀ, in the lower triangle.
    SymmetricRank2,
}

pub fn run(run: &mut Run, update: Update, size @ [m, n]: [usize; 2]) -> Result<()> {
    let ints @ [rows, cols] = as_ints(size)?;
    let (initial, x) = (run.input::<f32>("a", size)?, run.input::<f32>("x", [m])?);
    let y = if update == Update::Symmetric { x.clone() } else { run.input::<f32>("y", [n])? };
    let expected = reference::update(update, &initial, &x, &y);

    let stream = run.stream();
    let (x, y) = (stream.clone_htod(&x)?, stream.clone_htod(&y)?);
    let mut a = run.in_place("a", size, &initial, expected)?;

    let (baseline, lower, rank, floats_moved) = match update {
        Update::General => (cublas::GER, 0, 1, 2 * m * n + m + n),
        Update::Symmetric => (cublas::SYR, 1, 1, n * (n + 1) + n),
        Update::SymmetricRank2 => (cublas::SYR2, 1, 2, n * (n + 1) + 2 * n),
    };
    run.work(Work::bytes(size_of::<f32>() * floats_moved));
    let given: [(&str, &dyn SolveInput); 4] = [("alpha", &ALPHA), ("a", &initial), ("x", &x), ("y", &y)];
    run.solve(&given[..if update == Update::Symmetric { 3 } else { 4 }], &mut a)?;
    for (rung, [height, width]) in LADDER {
        let Some(kernel) = run.rung(rung.define("LOWER", lower).define("RANK", rank))? else { continue };
        let config = blocks(m.div_ceil(height) * n.div_ceil(width), [64, 4]);
        // SAFETY: the arguments match the kernel's, and the arrays hold m × n, m and n floats.
        run.check_and_time(&mut a, |a| unsafe {
            stream.launch_builder(&kernel).arg(a).arg(&x).arg(&y).arg(&ALPHA).arg(&rows).arg(&cols).launch(config)
        })?;
    }
    if let Some(blas) = Blas::start(run, baseline)? {
        run.check_and_time(&mut a, |a| blas.update(update, a, &x, &y, ints))?;
    }
    Ok(())
}
