//! The host's half of `rows.cuh`: how many threads share a row, and how much of it each one holds.

use std::cmp::Ordering;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
use cudarc::driver::{CudaContext, CudaFunction, CudaStream, LaunchConfig};

use crate::kernel::{self, Compiler};
use crate::{Float, Program, Result, grid};

const WIDEST_ACCESS: usize = 16;
/// What a thread can hold of all its rows together. With the rest of a kernel, that fits in 64 registers.
const MOST_PACKS: usize = 8;
/// Rows shorter than this take narrower packs in place of edges, which would be too large a share of them.
const LEAST_RAGGED: usize = 256;
/// Up to this many bytes, a thread takes as much of a row as it can. Lanes that shared it would spend more on combining
/// their results than on its elements.
const SHORT_ROW: usize = 128;
const LEAST_BLOCK: usize = 128;
/// An SM runs at least two blocks of this size, so that one can load while another computes.
const LARGE_BLOCK: usize = 512;
const LARGEST_BLOCK: usize = 1024;
const BLOCK_IN_CLUSTER: usize = 256;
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
    /// For a kernel with a team for each row of `cols` elements, on `context`'s device. Fails past 2³⁰.
    pub fn new<T: Float>(context: &CudaContext, cols: usize, operands: Operands) -> Result<Self> {
        // Many threads with little each keep memory busiest. But 16-bit rows leave half the time for each element, and
        // so need more of them to pay for a thread's part in the reductions.
        let share = if size_of::<T>() == 4 { 8..=32 } else { 32..=64 };
        Self::for_device::<T>(context, cols, operands, share)
    }

    /// For a kernel whose teams take rows in turn, and have few enough threads to keep much else in registers.
    pub fn for_many_rows<T: Float>(context: &CudaContext, cols: usize, operands: Operands) -> Result<Self> {
        // Edges would move a thread's columns from row to row. Matrices that are out of step get narrower packs instead.
        let second_row = operands.matrices.first().map_or(0, |first| *first) + (cols * size_of::<T>()) as u64;
        let matrices = [operands.matrices, &[0, second_row], operands.vectors].concat();
        Self::for_device::<T>(context, cols, Operands { matrices: &matrices, ..operands }, 16..=16)
    }

    /// For a kernel that passes over each row only once. It need not hold a long row, so one block streams through it.
    pub fn for_one_pass<T: Float>(context: &CudaContext, cols: usize, operands: Operands) -> Result<Self> {
        let holding = Self::new::<T>(context, cols, operands)?;
        let streaming = Self { packs: 4, threads: 256, blocks: 1, fit: Fit::TooLong, ..holding };
        Ok(if holding.threads * holding.blocks > LARGE_BLOCK { streaming } else { holding })
    }

    fn for_device<T>(
        context: &CudaContext,
        cols: usize,
        operands: Operands,
        share: RangeInclusive<usize>,
    ) -> Result<Self> {
        grid::as_ints([cols])?;
        let most_blocks = if has_clusters(context)? { LARGEST_CLUSTER } else { 1 };
        Ok(Self::choose(size_of::<T>(), cols, operands, share, most_blocks))
    }

    /// A thread should have the least of `share` elements of a row, and may have the most.
    fn choose(
        element: usize,
        cols: usize,
        operands: Operands,
        share: RangeInclusive<usize>,
        most_blocks: usize,
    ) -> Self {
        let Operands { held, matrices, vectors } = operands;
        let offset = |address: &u64, width: usize| *address as usize % (width * element);
        let in_step = |width| matrices.iter().all(|address| offset(address, width) == offset(&matrices[0], width));
        let has_no_edges =
            |width| cols.is_multiple_of(width) && matrices.iter().chain(vectors).all(|at| offset(at, width) == 0);
        let mut width = WIDEST_ACCESS / element;
        while width > 1 && !(has_no_edges(width) || cols >= LEAST_RAGGED && in_step(width)) {
            width /= 2;
        }
        let is_ragged = width > 1 && !has_no_edges(width);

        let row_packs = (cols / width).max(1);
        let is_short = width * element < WIDEST_ACCESS && cols * element <= SHORT_ROW;
        // Narrow packs take half the registers or fewer.
        let room = match width * element {
            ..=4 if is_short => 3 * MOST_PACKS,
            ..=8 => 2 * MOST_PACKS,
            _ => MOST_PACKS,
        } / held.max(1);
        let most_packs = (share.end() / width).min(room).max(1);
        let wanted = 1 << (cols / share.start()).clamp(1, LARGE_BLOCK).ilog2();
        // Each element of the edges needs a member. And fewer than four lanes would use too little of each sector.
        let least = if is_ragged {
            2 * width
        } else if is_short {
            1
        } else {
            row_packs.div_ceil(3).min(4)
        };
        let team = row_packs.div_ceil(most_packs).max(least).max(wanted).next_power_of_two();
        let team = team.min(most_blocks * LARGEST_BLOCK);
        let blocks = if team <= LARGE_BLOCK { 1 } else { (team / BLOCK_IN_CLUSTER).min(most_blocks) };
        let packs = row_packs.div_ceil(team).min(most_packs);
        let fit = match (packs * team).cmp(&row_packs) {
            Ordering::Less => Fit::TooLong,
            _ if is_ragged => Fit::Ragged,
            Ordering::Equal if cols > 0 => Fit::Exact,
            _ => Fit::WholePacks,
        };
        Self { width, packs, threads: team / blocks, blocks, fit }
    }

    /// The same team in twice as many blocks, if its own are the largest and fill a cluster. A thread can then have 128
    /// registers. A launch needs [`allow_cluster`](Self::allow_cluster) first.
    pub fn in_smaller_blocks(self) -> Self {
        let is_largest = (self.threads, self.blocks) == (LARGEST_BLOCK, LARGEST_CLUSTER);
        if is_largest { Self { threads: self.threads / 2, blocks: 2 * self.blocks, ..self } } else { self }
    }

    /// Lets `kernel` have a cluster larger than every GPU allows, if it has one. `false` if this GPU cannot run that.
    pub fn allow_cluster(&self, stream: &CudaStream, kernel: &CudaFunction) -> Result<bool> {
        if self.blocks <= LARGEST_CLUSTER {
            return Ok(true);
        }
        kernel.set_attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)?;
        Ok(kernel.occupancy_max_active_clusters(self.config(1)?, stream).is_ok_and(|clusters| clusters > 0))
    }

    /// `program`, with six defines for this layout. The caller adds [`of_type`](Program::of_type).
    pub fn specialize(&self, program: Program) -> Program {
        program
            .define("ROW_WIDTH", self.width as i64)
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

    /// For a kernel that takes rows in turn: as many teams as the device runs at once, but no more blocks than
    /// `most` teams need. [`config`](Self::config) gives their grid.
    pub fn resident_teams(&self, stream: &CudaStream, kernel: &CudaFunction, most: usize) -> Result<usize> {
        let one = self.config(1)?;
        let resident = match self.blocks {
            1 => grid::resident_blocks(stream.context(), kernel, one.block_dim.0)?,
            _ => kernel.occupancy_max_active_clusters(one, stream)? as usize,
        };
        Ok(resident.min(most.div_ceil(self.block_rows())).max(1) * self.block_rows())
    }

    /// Whether each thread holds all of its elements, and has the same columns in every row.
    pub fn keeps_columns(&self) -> bool {
        matches!(self.fit, Fit::Exact | Fit::WholePacks)
    }

    /// The teams in a block.
    pub fn block_rows(&self) -> usize {
        (LEAST_BLOCK / self.threads).max(1)
    }
}

/// A team's blocks talk through `st.async`, which CUDA 12.0 lacks. A compiler that is yet to be fetched has it.
fn has_clusters(context: &CudaContext) -> Result<bool> {
    static IS_COMPILER_TOO_OLD: OnceLock<bool> = OnceLock::new();
    let is_too_old = || Compiler::Installed.for_device(context).is_ok_and(|toolkit| toolkit.version() < (12, 1));
    Ok(kernel::compute_capability(context)? >= (9, 0) && !IS_COMPILER_TOO_OLD.get_or_init(is_too_old))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(element: usize, cols: usize, matrices: &[u64], most_blocks: usize) -> RowLayout {
        RowLayout::choose(element, cols, Operands { held: 1, matrices, vectors: &[] }, 8..=32, most_blocks)
    }

    #[test]
    fn teams_grow_from_lanes_to_clusters() {
        let shape = |cols| {
            let RowLayout { width, packs, threads, blocks, fit } = layout(4, cols, &[], 8);
            ([width, packs, threads, blocks], fit)
        };
        assert_eq!(shape(1), ([1, 1, 1, 1], Fit::Exact));
        assert_eq!(shape(10), ([2, 5, 1, 1], Fit::Exact));
        assert_eq!(shape(760), ([4, 3, 64, 1], Fit::WholePacks));
        assert_eq!(shape(768), ([4, 3, 64, 1], Fit::Exact));
        assert_eq!(shape(50257), ([4, 7, 256, 8], Fit::Ragged));
        assert_eq!(shape(1 << 30), ([4, 8, 1024, 8], Fit::TooLong));
    }

    /// The default card has no clusters, so no other test here compiles their code.
    #[test]
    fn a_team_of_several_blocks_compiles() {
        let text = "#include \"rows.cuh\"\nROW_KERNEL(64) total(float* x, int cols) { Row row(x, 1, cols); \
                    x[0] = row.sum([](float x) { return x; }, row.hold(x)); }";
        let program = layout(4, 50257, &[], 8).specialize(Program::new(crate::SourceFile::new("total.cu", text)));
        let target = toolkit::Target::Gpu { compute_capability: (9, 0), driver_version: 13000 };
        assert_eq!(toolkit::Toolkit::for_target(target).unwrap().compile(&program.source(None)).unwrap().log, "");
    }

    #[test]
    fn every_layout_meets_what_the_header_assumes() {
        let lengths = (1..1100).chain((11..20).flat_map(|bits| [(1 << bits) - 1, 1 << bits, (1 << bits) + 8]));
        for (cols, element) in lengths.flat_map(|cols| [(cols, 2), (cols, 4)]) {
            for (matrices, most_blocks) in [([0, 0], 1), ([0, 0], 8), ([4, 20], 8), ([4, 12], 1), ([0, 4], 8)] {
                let it @ RowLayout { width, packs, threads, blocks, fit } =
                    layout(element, cols, &matrices, most_blocks);
                let (team, [first, second]) = (threads * blocks, matrices.map(|at| at as usize % (width * element)));
                let covers = match fit {
                    Fit::Exact => team * packs * width == cols && first == 0,
                    Fit::WholePacks => team * packs * width > cols && cols % width == 0 && first == 0,
                    Fit::Ragged => team * packs >= cols / width && team >= 2 * width && cols >= width,
                    Fit::TooLong => team >= 2 * width,
                };
                assert!(team * (packs - 1) < cols / width, "{cols} has a slot to spare: {it:?}");
                let launches = team.is_power_of_two() && threads <= 1024 && blocks <= most_blocks;
                assert!(covers && launches && first == second, "{cols} of {element} bytes at {matrices:?}: {it:?}");
            }
        }
    }
}
