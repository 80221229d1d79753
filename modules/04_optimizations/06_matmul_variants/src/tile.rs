//! The two shapes of tile that `variant.cuh` offers, and how to choose between them.

use cudarc::driver::LaunchConfig;
use lesson::{Result, Run, Rung, SourceFile, grid, source};
use tiled_matmul::ladder::PIPELINE_FILES;

const HEADERS: &[SourceFile] = &[PIPELINE_FILES[0], PIPELINE_FILES[1], source!("variant.cuh")];

#[derive(Clone, Copy, PartialEq)]
pub struct Tile {
    rows: usize,
    cols: usize,
    threads: u32,
}

const LARGE: Tile = Tile { rows: 128, cols: 256, threads: 256 };
pub const MEDIUM: Tile = Tile { rows: 64, cols: 128, threads: 128 };

impl Tile {
    /// The tile that leaves the busiest multiprocessor least to do for `batch` results of `m` × `n`. Large ones win ties.
    pub fn best(run: &Run, shape: [usize; 3]) -> Result<Self> {
        let multiprocessors = grid::multiprocessors(run.stream().context())?;
        let cost = |tile: Self| tile.count(shape).div_ceil(multiprocessors) * tile.rows * tile.cols;
        Ok(if cost(LARGE) <= cost(MEDIUM) { LARGE } else { MEDIUM })
    }

    pub fn specialize(self, rung: Rung) -> Rung {
        rung.headers(HEADERS).define("LARGE", (self == LARGE).into())
    }

    pub fn grid(self, shape: [usize; 3]) -> Result<LaunchConfig> {
        grid::blocks(self.count(shape), self.threads)
    }

    fn count(self, [batch, m, n]: [usize; 3]) -> usize {
        batch * m.div_ceil(self.rows) * n.div_ceil(self.cols)
    }
}
