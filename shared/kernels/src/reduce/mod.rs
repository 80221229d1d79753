//! Sums and maxima, of a whole array or along one dimension.

mod along;

use cuda_kernels_runtime::{Program, SourceFile, grid};

use crate::handle::{Call, Operand};
use crate::{Float, Gpu, Result, View, ViewMut};

/// What the reduction lesson's other rungs share with [`REPEATABLE`].
pub const HEADERS: &[SourceFile] = &[source!("operation.cuh"), source!("tile.cuh")];
/// That lesson's top rung. It adds, unless `MAXIMUM` is defined.
pub const REPEATABLE: Program = program!("repeatable.cu").headers(HEADERS);
/// As in `tile.cuh`.
pub const THREADS: u32 = 1024;
/// The elements that a block takes.
pub const TILE: usize = THREADS as usize * 64;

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
    let extents = match axis {
        None => must_be_one_number(y).map(|()| [1, x.len(), 1])?,
        Some(axis) => {
            let length = x.layout.extent(axis).map_err(|error| error.about("x"))?;
            let (outer, inner) = (&x.shape()[..axis], &x.shape()[axis + 1..]);
            y.must_be([outer, &[1], inner].concat()).or_else(|_| y.must_be([outer, inner].concat()))?;
            [outer.iter().product(), length, inner.iter().product()]
        }
    };
    if y.is_empty() {
        return Ok(());
    }
    let (x, y) = (call.dense(x)?, call.dense_output_at(y, 1, reducer == Reducer::AddedSum)?);
    // SAFETY: both are this call's and dense, and have been checked against the extents.
    unsafe {
        match y.len() {
            1 => whole(&mut call, reducer, x, y.address),
            _ => along::queue(&mut call, reducer, x, extents, y.address),
        }
    }?;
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
    let (gpu, blocks) = (call.gpu(), x.len().div_ceil(TILE).max(1));
    let kernel = gpu.load(&needed.fold(REPEATABLE, |program, (name, value)| program.define(name, value)))?;
    let (config, of_block, finished) = (grid::blocks(blocks, THREADS)?, call.scratch(4 * blocks)?, call.counters(1)?);
    // SAFETY: the caller's promise. `of_block` has a float for each block, and the kernel leaves the counter at zero.
    unsafe { launch!(gpu, kernel, config, x.address, result, x.len(), of_block, finished) }
}
