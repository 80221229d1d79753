//! A sparse matrix times a vector, by merge path.

use cuda_kernels_runtime::{Program, grid};
use cudarc::driver::DeviceRepr;

use crate::copy::fill::clear;
use crate::{Error, Gpu, Result, View, ViewMut};

/// The top rung of the sparse formats lesson.
pub const MERGE_PATH: Program = program!("merge_path.cu");
const STRICT: Program = program!("spmv.cu").entry("merge_path").headers(&[MERGE_PATH.file()]);
/// As in `merge_path.cu`.
pub const THREADS: u32 = 256;
/// The rows and entries that a block takes.
pub const TILE: usize = THREADS as usize * 5;

/// `y = A·x`, where A is in CSR: row `r` has `values[i]` in column `columns[i]`, for `i` in `offsets[r]..offsets[r + 1]`.
///
/// The offsets must start at 0, never fall, and end at the number of values; if not, all of `y` becomes NaN. A column
/// that is beyond `x` makes its row NaN. Rows, columns and values may each number 2³¹ − 1.
pub fn spmv<'a>(
    offsets: impl Into<View<'a, u32>>,
    columns: impl Into<View<'a, u32>>,
    values: impl Into<View<'a, f32>>,
    x: impl Into<View<'a, f32>>,
) -> Spmv<'a> {
    Spmv { offsets: offsets.into(), columns: columns.into(), values: values.into(), x: x.into(), accumulates: false }
}

/// See [`spmv`].
#[must_use = "nothing happens until `run`"]
pub struct Spmv<'a> {
    offsets: View<'a, u32>,
    columns: View<'a, u32>,
    values: View<'a, f32>,
    x: View<'a, f32>,
    accumulates: bool,
}

/// `Strict` in `spmv.cu`.
#[repr(C)]
struct Strict {
    is_malformed: u64,
    carries: u64,
    x_length: u32,
    accumulates: u32,
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Strict {}

impl<'a> Spmv<'a> {
    /// Adds to `y`.
    pub fn accumulate(self) -> Self {
        Self { accumulates: true, ..self }
    }

    /// Queues it. `y` has one element fewer than the offsets.
    pub fn run(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, f32>>) -> Result<()> {
        self.queue(gpu, y.into())
    }

    fn queue(self, gpu: &'a Gpu, y: ViewMut<'a, f32>) -> Result<()> {
        let mut call = gpu.call()?;
        let (offsets, columns) = (call.read("offsets", self.offsets)?, call.read("columns", self.columns)?);
        let (values, x, y) = (call.read("values", self.values)?, call.read("x", self.x)?, call.write("y", y)?);
        for vector in [y, values, x] {
            if vector.extents::<1>("a vector")?[0] > i32::MAX as usize {
                return Err(Error::shape(format!(
                    "{} has {} elements, and may have 2^31 - 1",
                    vector.name,
                    vector.len()
                )));
            }
        }
        offsets.must_be([y.len() + 1])?;
        columns.must_be(values.shape())?;
        if y.is_empty() {
            return Ok(());
        }

        let kernel = gpu.load(&STRICT)?;
        let [check, find_tiles, add_carries] =
            ["check_offsets", "find_tiles", "add_carries"].map(|name| kernel.function(name));
        let (check, find_tiles, add_carries) = (check?, find_tiles?, add_carries?);
        let (offsets, columns) = (call.dense(offsets)?.address, call.dense(columns)?.address);
        let (rows, entries, tiles) = (y.len() as u32, values.len() as u32, (y.len() + values.len()).div_ceil(TILE));
        let (values, x, y) =
            (call.dense(values)?.address, call.dense(x)?, call.dense_output_at(y, 1, self.accumulates)?.address);
        let (first_rows, is_malformed, carries) =
            (call.scratch(4 * (tiles + 1))?, call.scratch(4)?, call.scratch(4 * tiles)?);
        let strict = Strict { is_malformed, carries, x_length: x.len() as u32, accumulates: self.accumulates.into() };
        let threads = |count: usize| grid::blocks(count.div_ceil(THREADS as usize), THREADS);
        let (by_row, by_tile, by_warp) =
            (threads(rows as usize + 1)?, grid::blocks(tiles, THREADS)?, threads(32 * tiles)?);
        // SAFETY: the arguments match the kernels', and the arrays are dense and as long as those say. The kernels
        // follow the offsets only if `check` has passed them, and test each column.
        unsafe {
            clear(gpu, is_malformed, 4)?;
            launch!(gpu, check, by_row, offsets, rows, entries, strict)?;
            launch!(gpu, find_tiles, by_row, offsets, first_rows, y, rows, tiles as u32, strict)?;
            launch!(gpu, kernel, by_tile, offsets, columns, values, x.address, y, first_rows, rows, entries, strict)?;
            launch!(gpu, add_carries, by_warp, first_rows, y, rows, tiles as u32, strict)?;
        }
        call.finish()
    }
}
