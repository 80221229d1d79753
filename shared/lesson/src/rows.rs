//! The host's half of `rows.cuh`: how many threads share a row, and how much of it each one holds.

use cudarc::driver::{CudaContext, LaunchConfig};

use crate::{Float, Result, Rung, grid, kernel};

const WIDEST_ACCESS: usize = 16;
/// What a thread holds of all its rows together. With the rest of a kernel, that fits in 64 registers.
const HELD_ELEMENTS: usize = 32;
/// Rows shorter than this take narrower packs in place of edges, which would be too large a share of them.
const LEAST_RAGGED: usize = 256;
const LEAST_BLOCK: usize = 128;
/// An SM runs several blocks of this size, so that one loads while another computes.
const SMALL_BLOCK: usize = 256;
const LARGEST_BLOCK: usize = 1024;
/// The most blocks that every GPU with clusters allows in one.
const LARGEST_CLUSTER: usize = 8;

/// `Fit` in `rows.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fit {
    Exact,
    WholePacks,
    Ragged,
    TooLong,
}

/// What a kernel reads and writes. Addresses of fresh allocations, which are always aligned, may be left out.
#[derive(Clone, Copy, Debug)]
pub struct Operands<'a> {
    /// How many rows a thread has in registers at once.
    pub held: usize,
    /// The addresses of the matrices, inputs and outputs alike.
    pub matrices: &'a [u64],
    /// The addresses of the vectors that are read as `PerColumn`.
    pub vectors: &'a [u64],
}

/// The variant of a `ROW_KERNEL` that suits rows of one length, type and alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowLayout {
    width: usize,
    packs: usize,
    threads: usize,
    blocks: usize,
    fit: Fit,
}

impl RowLayout {
    /// For rows of `cols` elements on `context`'s device. Fails past 2³⁰.
    pub fn new<T: Float>(context: &CudaContext, cols: usize, operands: Operands) -> Result<Self> {
        grid::as_ints([cols])?;
        let has_clusters = kernel::compute_capability(context)? >= (9, 0);
        Ok(Self::choose(size_of::<T>(), cols, operands, if has_clusters { LARGEST_CLUSTER } else { 1 }))
    }

    fn choose(element: usize, cols: usize, operands: Operands, most_blocks: usize) -> Self {
        let Operands { held, matrices, vectors } = operands;
        let offset = |address: &u64, width: usize| *address as usize % (width * element);
        let in_step = |width| matrices.iter().all(|address| offset(address, width) == offset(&matrices[0], width));
        let has_no_edges =
            |width| cols.is_multiple_of(width) && matrices.iter().chain(vectors).all(|at| offset(at, width) == 0);
        let mut width = WIDEST_ACCESS / element;
        while width > 1 && !(has_no_edges(width) || cols >= LEAST_RAGGED && in_step(width)) {
            width /= 2;
        }

        let row_packs = (cols / width).max(1);
        let most_packs = (HELD_ELEMENTS / held.max(1) / width).clamp(1, 8);
        // Up to a warp, more threads cost no barrier and make each access longer.
        let least_team = row_packs.div_ceil(2).min(32);
        let team = row_packs.div_ceil(most_packs).max(least_team).next_power_of_two().min(most_blocks * LARGEST_BLOCK);
        let blocks = (team / SMALL_BLOCK).clamp(1, most_blocks);
        let packs = row_packs.div_ceil(team).min(most_packs);
        let fit = match (packs * team).cmp(&row_packs) {
            std::cmp::Ordering::Less => Fit::TooLong,
            _ if width > 1 && !has_no_edges(width) => Fit::Ragged,
            std::cmp::Ordering::Equal if cols > 0 => Fit::Exact,
            _ => Fit::WholePacks,
        };
        Self { width, packs, threads: team / blocks, blocks, fit }
    }

    /// `rung`, with six defines for this layout. The caller adds [`of_type`](Rung::of_type).
    pub fn specialize(&self, rung: Rung) -> Rung {
        rung.define("ROW_WIDTH", self.width as i64)
            .define("ROW_PACKS", self.packs as i64)
            .define("ROW_THREADS", self.threads as i64)
            .define("ROW_BLOCKS", self.blocks as i64)
            .define("BLOCK_ROWS", self.block_rows() as i64)
            .define("ROW_FIT", self.fit as i64)
    }

    /// The grid with a team for each of `rows` rows.
    pub fn config(&self, rows: usize) -> Result<LaunchConfig> {
        let blocks = rows.div_ceil(self.block_rows()).saturating_mul(self.blocks);
        grid::blocks(blocks, (self.threads * self.block_rows()) as u32)
    }

    fn block_rows(&self) -> usize {
        (LEAST_BLOCK / self.threads).max(1)
    }
}
