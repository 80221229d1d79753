//! A bias's gradient. One launch leaves a few rows of sums, and the column sum adds those up.

use cuda_kernels_runtime::{ElementType, Program, grid};
use cudarc::driver::LaunchConfig;

use crate::column_sum::column_sums;
use crate::handle::{Call, Operand};
use crate::pitch::{DIVISOR, PITCH, Rows};
use crate::{Float, Gpu, Result, View, ViewMut, channels};

const THREADS: usize = 256;
const PACK_BYTES: usize = 16;
const WARP: usize = 32;
/// About as many blocks as a large GPU runs at once. A fixed number keeps the sums' order the same on every GPU.
const BLOCKS: usize = 512;
/// The loads that a thread has in flight at once.
const LOADS: usize = 8;
/// The elements of a plane that a warp adds up.
const PIECE: usize = 4096;

const PROGRAM: Program = program!("bias_gradient.cu")
    .headers(&[DIVISOR, PITCH])
    .entry("column_sums")
    .define("THREADS", THREADS as i64)
    .define("LOADS", LOADS as i64)
    .define("PIECE", PIECE as i64);

/// Adds up the rows of `[..., C]` into a vector of C: the gradient of a linear layer's bias.
pub fn sum_rows<'a, T: Float>(x: impl Into<View<'a, T>>) -> SumRows<'a, T> {
    SumRows { x: x.into(), is_for_channels: false, accumulates: false }
}

/// Adds up each channel of `[N, C, ...]` into a vector of C: the gradient of a convolution's bias.
pub fn sum_channels<'a, T: Float>(x: impl Into<View<'a, T>>) -> SumRows<'a, T> {
    SumRows { is_for_channels: true, ..sum_rows(x) }
}

/// See [`sum_rows`] and [`sum_channels`].
#[derive(Clone, Copy)]
#[must_use = "nothing happens until `run`"]
pub struct SumRows<'a, T> {
    x: View<'a, T>,
    is_for_channels: bool,
    accumulates: bool,
}

impl<'a, T: Float> SumRows<'a, T> {
    /// The file that it runs on a dense array.
    #[doc(hidden)]
    pub const PROGRAM: Program = PROGRAM.of_type::<T>().define("PITCHED", 0);

    /// Adds to what `sums` holds.
    pub fn accumulate(self) -> Self {
        Self { accumulates: true, ..self }
    }

    /// Queues it.
    pub fn run(self, gpu: &'a Gpu, sums: impl Into<ViewMut<'a, f32>>) -> Result<()> {
        let mut call = gpu.call()?;
        let (x, sums) = (call.read("x", self.x)?, call.write("sums", sums.into())?);
        let [x] = if self.is_for_channels { channels::prefer_channels_last([x]) } else { [x] };
        let [rows, cols, plane] = match self.is_for_channels {
            true => channels::extents(x)?,
            false => Rows::of(x).map(|matrix| [matrix.rows, matrix.cols, 1])?,
        };
        sums.must_be([cols])?;
        let totals = Totals {
            address: call.dense_output_at(sums, 1, self.accumulates)?.address,
            cols,
            accumulates: self.accumulates,
        };
        if x.is_empty() {
            totals.add_up(&mut call, 0, |_| Ok(()))?;
        } else if plane == 1 {
            sum_columns(&mut call, x, Rows::new::<T>([rows, cols]), totals)?;
        } else {
            sum_planes(&mut call, x, Self::PROGRAM, [rows, cols, plane], totals)?;
        }
        call.finish()
    }
}

/// A dense vector of floats that is an output of the call.
#[derive(Clone, Copy)]
struct Totals {
    address: u64,
    cols: usize,
    accumulates: bool,
}

impl Totals {
    /// `first_launch` must write this many dense rows of sums to the address that it is given.
    fn add_up(self, call: &mut Call, rows: usize, first_launch: impl FnOnce(u64) -> Result<()>) -> Result<()> {
        if rows == 1 && !self.accumulates {
            return first_launch(self.address);
        }
        let parts = call.scratch(rows * self.cols * size_of::<f32>())?;
        first_launch(parts)?;
        // SAFETY: the parts have just been written, and the totals have an element for each of their columns.
        unsafe {
            column_sums(call.gpu(), parts, [rows, self.cols], &[self.address], ElementType::F32, self.accumulates)
        }
    }
}

fn sum_columns(call: &mut Call, x: Operand, shape: Rows, totals: Totals) -> Result<()> {
    let (gpu, Rows { rows, cols, element }, x) = (call.gpu(), shape, shape.input(call, x)?);
    // As few bands of rows as keep the GPU busy. A block has `along` threads along a row and `down` down the rows, and
    // each adds up `depth` rows. None of that depends on alignment, so neither does the order of the additions.
    let (pack, kernel) = (PACK_BYTES / element.size(), gpu.load(&shape.specialize(PROGRAM, &[x]))?);
    let along = cols.div_ceil(pack).min(WARP).next_power_of_two();
    let (down, wanted) = (THREADS / along, (BLOCKS / cols.div_ceil(pack * along)).max(1));
    let depth = rows.div_ceil(down * wanted).next_multiple_of(LOADS).clamp(LOADS, 256);
    let bands = rows.div_ceil(down * depth);

    let is_packed = is_aligned(x.address) && cols.is_multiple_of(pack) && x.pitch.is_multiple_of(pack);
    let blocks = grid::blocks(bands * cols.div_ceil(along * if is_packed { pack } else { 1 }), THREADS as u32)?;
    let (config, depth) = (LaunchConfig { block_dim: (along as u32, down as u32, 1), ..blocks }, depth as i32);
    // SAFETY: the arguments match the kernel's, x has this shape, and `sums` has a row for each band.
    totals.add_up(call, bands, |sums| unsafe { launch!(gpu, kernel, config, x, sums, rows, cols, depth, is_packed) })
}

fn sum_planes(call: &mut Call, x: Operand, program: Program, shape: [usize; 3], totals: Totals) -> Result<()> {
    let (gpu, [batch, channels, plane], x) = (call.gpu(), shape, call.dense(x)?);
    let (kernel, pieces) = (gpu.load(&program)?.function("plane_sums")?, batch * plane.div_ceil(PIECE));
    let is_packed = is_aligned(x.address) && is_aligned((plane * x.element.size()) as u64);
    let config = grid::blocks((pieces * channels).div_ceil(THREADS / WARP), THREADS as u32)?;
    // SAFETY: the arguments match the kernel's, x has this shape, and `sums` has an element for each warp.
    totals.add_up(call, pieces, |sums| unsafe {
        launch!(gpu, kernel, config, x.address, sums, batch, channels, plane, is_packed)
    })
}

fn is_aligned(bytes: u64) -> bool {
    bytes.is_multiple_of(PACK_BYTES as u64)
}
