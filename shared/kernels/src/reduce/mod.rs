//! Sums and maxima, of a whole array or along one dimension.

mod along;

use cuda_kernels_runtime::{ElementType, Layout, Program, SourceFile, grid};

use crate::copy::{in_memory_order, memory_order};
use crate::handle::{Call, Operand};
use crate::{Float, Gpu, Result, View, ViewMut};

/// What the reduction lesson's other rungs share with [`REPEATABLE`].
pub const HEADERS: &[SourceFile] = &[source!("operation.cuh"), source!("tile.cuh")];
/// That lesson's top rung. It adds, unless `MAXIMUM` is defined.
pub const REPEATABLE: Program = program!("repeatable.cu").headers(HEADERS);
/// As in `tile.cuh`.
pub const THREADS: u32 = 1024;
/// The most elements that a block takes.
pub const TILE: usize = THREADS as usize * 64;

/// The elements that a thread takes out of `n`: the most that still make three waves of blocks, or else few.
pub fn per_thread(gpu: &Gpu, n: usize) -> usize {
    let in_a_wave = |each: usize| 2 * gpu.multiprocessors() * THREADS as usize * each;
    let fewest = if n <= in_a_wave(8) { 8 } else { 16 };
    [64, 32].into_iter().find(|&each| n >= 3 * in_a_wave(each)).unwrap_or(fewest)
}

/// The sum of all of `x`, in `f32`.
pub fn sum<'a, T: Float>(x: impl Into<View<'a, T>>) -> Sum<'a, T> {
    Sum(Reduction { x: x.into(), axis: None, reducer: Reducer::Sum })
}

/// The largest element of `x`, as an `f32`. It passes over NaN, and is NaN only if there is no other element.
pub fn maximum<'a, T: Float>(x: impl Into<View<'a, T>>) -> Maximum<'a, T> {
    Maximum(Reduction { x: x.into(), axis: None, reducer: Reducer::Maximum })
}

/// See [`sum`].
#[must_use = "nothing happens until `run`"]
pub struct Sum<'a, T>(Reduction<'a, T>);

/// See [`maximum`].
#[must_use = "nothing happens until `run`"]
pub struct Maximum<'a, T>(Reduction<'a, T>);

impl<'a, T: Float> Sum<'a, T> {
    /// Adds only along this dimension. `y` has the shape of `x` without it, or with 1 in its place.
    pub fn along(self, axis: usize) -> Self {
        Self(Reduction { axis: Some(axis), ..self.0 })
    }

    /// Adds to `y`.
    pub fn accumulate(self) -> Self {
        Self(Reduction { reducer: Reducer::AddedSum, ..self.0 })
    }

    /// Queues it. Without [`along`](Self::along), `y` has one element.
    pub fn run(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, f32>>) -> Result<()> {
        self.0.run(gpu, y.into())
    }
}

impl<'a, T: Float> Maximum<'a, T> {
    /// Compares only along this dimension. `y` has the shape of `x` without it, or with 1 in its place.
    pub fn along(self, axis: usize) -> Self {
        Self(Reduction { axis: Some(axis), ..self.0 })
    }

    /// Queues it. Without [`along`](Self::along), `y` has one element.
    pub fn run(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, f32>>) -> Result<()> {
        self.0.run(gpu, y.into())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reducer {
    Sum,
    /// The sum, added to the result.
    AddedSum,
    Maximum,
    /// Only for whole arrays.
    SumOfSquares,
}

struct Reduction<'a, T> {
    x: View<'a, T>,
    axis: Option<usize>,
    reducer: Reducer,
}

impl<'a, T: Float> Reduction<'a, T> {
    fn run(self, gpu: &'a Gpu, y: ViewMut<'a, f32>) -> Result<()> {
        let mut call = gpu.call()?;
        let (x, y) = (call.read("x", self.x)?, call.write("y", y)?);
        reduce(call, self.reducer, x, self.axis, y)
    }
}

fn reduce(mut call: Call, reducer: Reducer, x: Operand, axis: Option<usize>, y: Operand) -> Result<()> {
    if let Some(axis) = axis {
        x.layout.extent(axis).map_err(|error| error.about("x"))?;
        let (outer, inner) = (&x.shape()[..axis], &x.shape()[axis + 1..]);
        let kept = [outer, &[1], inner].concat();
        y.must_be(&kept).or_else(|_| y.must_be([outer, inner].concat()))?;
        if y.len() != 1 {
            return reduce_along(call, reducer, x, axis, Operand { layout: y.layout.reshape(&kept)?, ..y });
        }
    }
    must_be_one_number(y)?;
    let mut x = in_memory_order(x)?;
    // Rows with gaps between them are reduced one by one first, which is less traffic than a copy.
    if let (false, [outer @ .., length]) = (x.layout.is_dense(), x.shape())
        && let Some(rows) = along::arrange(x, [outer.iter().product(), *length, 1])
    {
        x = call.temporary("rows", ElementType::F32, Layout::dense(&rows.shape()[..1])?)?;
        let of_row = if reducer == Reducer::AddedSum { Reducer::Sum } else { reducer };
        // SAFETY: both are this call's, and there is a float for each row. An array with gaps is not empty.
        unsafe { along::queue(&mut call, of_row, rows, x.address) }?;
    }
    let x = call.dense(x)?;
    // SAFETY: both are this call's, and x is dense.
    unsafe { whole(&mut call, reducer, x, y.address) }?;
    call.finish()
}

/// `y` has the shape of `x`, with 1 at `axis`.
fn reduce_along(mut call: Call, reducer: Reducer, x: Operand, axis: usize, y: Operand) -> Result<()> {
    if y.is_empty() {
        return Ok(());
    }
    // Both go in the order of x's memory, so that a transposed x costs no copy.
    let order = memory_order(x);
    let (x, y) =
        (Operand { layout: x.layout.permute(&order)?, ..x }, Operand { layout: y.layout.permute(&order)?, ..y });
    let axis = order.iter().take_while(|&&other| other != axis).count();
    let extents =
        [&x.shape()[..axis], &x.shape()[axis..=axis], &x.shape()[axis + 1..]].map(|part| part.iter().product());
    let x = match along::arrange(x, extents) {
        Some(x) => x,
        None => Operand { layout: Layout::dense(&extents)?, ..call.dense(x)? },
    };
    let y = call.dense_output_at(y, 1, reducer == Reducer::AddedSum)?;
    // SAFETY: both are this call's, and y is dense, with a float for each line of x.
    unsafe { along::queue(&mut call, reducer, x, y.address) }?;
    call.finish()
}

/// Fails unless `array` has one element, in any shape.
pub(crate) fn must_be_one_number(array: Operand) -> Result<()> {
    if array.len() == 1 { Ok(()) } else { Err(array.misfit("one number")) }
}

/// # Safety
/// `x` must be this call's and dense, and `result` the address of a float.
pub(crate) unsafe fn whole(call: &mut Call, reducer: Reducer, x: Operand, result: u64) -> Result<()> {
    // A macro that is not needed stays undefined, so that aligned floats get the very program that the lesson times.
    let defines = [
        ("MAXIMUM", (reducer == Reducer::Maximum).into()),
        ("SQUARES", (reducer == Reducer::SumOfSquares).into()),
        ("ACCUMULATE", (reducer == Reducer::AddedSum).into()),
        ("UNALIGNED", (!x.is_dense_at(16)).into()),
        ("FLOAT", x.element.float_code()),
    ];
    let needed = defines.into_iter().filter(|&(_, value)| value != 0);
    let (gpu, each) = (call.gpu(), per_thread(call.gpu(), x.len()));
    let (program, blocks) =
        (REPEATABLE.define("PER_THREAD", each as i64), x.len().div_ceil(each * THREADS as usize).max(1));
    let kernel = gpu.load(&needed.fold(program, |program, (name, value)| program.define(name, value)))?;
    let (config, of_block, finished) = (grid::blocks(blocks, THREADS)?, call.scratch(4 * blocks)?, call.counters(1)?);
    // SAFETY: the caller's promise. `of_block` has a float for each block, and the kernel leaves the counter at zero.
    unsafe { launch!(gpu, kernel, config, x.address, result, x.len(), of_block, finished) }
}
