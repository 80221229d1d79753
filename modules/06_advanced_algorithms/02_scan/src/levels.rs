//! Joins the scans of single tiles into a scan of any length: add up each tile, scan the totals, then scan each tile.

use cuda_kernels::internals::scan::PREFIX_HEADER;
use cudarc::driver::{CudaFunction, CudaSlice, PushKernelArg};
use lesson::{Kernel, Result, Run, Rung, SourceFile, grid};

const THREADS: u32 = 256;
const HEADERS: &[SourceFile] = &[lesson::source!("tiles.cuh"), PREFIX_HEADER];
/// Each rung, and the elements that each of its threads takes.
pub const RUNGS: [(Rung, usize); 4] = [
    (lesson::rung!("1_kogge_stone.cu"), 1),
    (lesson::rung!("2_brent_kung.cu"), 2),
    (lesson::rung!("3_blelloch.cu"), 2),
    (lesson::rung!("4_hierarchical.cu"), 15),
];

pub struct Levels {
    scan_tiles: Kernel,
    tile_totals: CudaFunction,
    tile: usize,
}

/// The totals of one level's tiles, and their exclusive scan.
pub type Level = [CudaSlice<u32>; 2];

impl Levels {
    /// Starts the rung's row, if it is to run.
    pub fn start(run: &mut Run, (rung, per_thread): (Rung, usize)) -> Result<Option<Self>> {
        let tile = per_thread * THREADS as usize;
        let rung = rung.headers(HEADERS).define("THREADS", THREADS.into()).define("TILE", tile as i64);
        let Some(scan_tiles) = run.rung(rung)? else { return Ok(None) };
        Ok(Some(Self { tile_totals: scan_tiles.function("tile_totals")?, scan_tiles, tile }))
    }

    pub fn allocate(&self, run: &Run, mut n: usize) -> Result<Vec<Level>> {
        let mut levels = Vec::new();
        while n > self.tile {
            n = n.div_ceil(self.tile);
            levels.push([run.stream().alloc_zeros(n)?, run.stream().alloc_zeros(n)?]);
        }
        Ok(levels)
    }

    pub fn launch(
        &self,
        x: &CudaSlice<u32>,
        y: &mut CudaSlice<u32>,
        exclusive: bool,
        levels: &mut [Level],
    ) -> Result<()> {
        let (stream, n) = (x.stream(), x.len());
        let config = grid::blocks(n.div_ceil(self.tile), THREADS)?;
        let mut builder = stream.launch_builder(&self.scan_tiles);
        builder.arg(x).arg(y).arg(&n).arg(&exclusive);
        if let Some(([totals, carries], above)) = levels.split_first_mut() {
            // SAFETY: the arguments match the kernel's, and `totals` has an element for each block.
            unsafe { stream.launch_builder(&self.tile_totals).arg(x).arg(&mut *totals).arg(&n).launch(config) }?;
            self.launch(totals, carries, true, above)?;
            builder.arg(&*carries);
        } else {
            builder.arg(&0_u64); // A lone tile reads no carry.
        }
        // SAFETY: the arguments match the kernel's, y is as long as x, and each block but the first has a carry.
        unsafe { builder.launch(config) }?;
        Ok(())
    }
}
