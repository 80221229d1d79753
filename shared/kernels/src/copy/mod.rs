//! Copies between any two layouts, casts between floats, and fills.

pub(crate) mod fill;
mod route;
pub(crate) mod tiles;

use std::marker::PhantomData;

use cuda_kernels_runtime::{Program, SourceFile, grid};
use cudarc::driver::LaunchConfig;

use crate::handle::Operand;
use crate::{Element, Float, Gpu, Result, View, ViewMut};
use route::{FROM, Route, TO};
use tiles::Matrices;

pub(crate) const OTHER_FLOAT: SourceFile = source!("other_float.cuh");
pub(crate) const WALK: SourceFile = source!("walk.cuh");
const HEADERS: &[SourceFile] = &[WALK, source!("items.cuh"), OTHER_FLOAT];
const STRIDED: Program = program!("strided.cu").headers(HEADERS);
const CAST: Program = program!("cast.cu").headers(HEADERS);

/// `y = x`, whatever the strides of each. So `copy(x.t())` transposes, and a copy into a slice concatenates.
pub fn copy<'a, T: Element>(x: impl Into<View<'a, T>>) -> CopyFrom<'a, T, T> {
    CopyFrom { x: x.into(), to: PhantomData }
}

/// Swaps the last two dimensions: `copy(x.t())`.
pub fn transpose<'a, T: Element>(x: impl Into<View<'a, T>>) -> CopyFrom<'a, T, T> {
    copy(x.into().t())
}

/// As [`copy`], into another type of float. It rounds to the nearest.
pub fn cast<'a, From: Float, To: Float>(x: impl Into<View<'a, From>>) -> CopyFrom<'a, From, To> {
    CopyFrom { x: x.into(), to: PhantomData }
}

/// See [`copy`], [`transpose`] and [`cast`].
#[must_use = "nothing happens until `run`"]
pub struct CopyFrom<'a, From, To> {
    x: View<'a, From>,
    to: PhantomData<To>,
}

impl<'a, From: Element, To: Element> CopyFrom<'a, From, To> {
    /// Queues it. `y` has the shape of `x`, or for `transpose` that of `x.t()`.
    pub fn run(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, To>>) -> Result<()> {
        let mut call = gpu.call()?;
        let (x, y) = (call.read("x", self.x)?, call.write("y", y.into())?);
        y.must_be(x.shape())?;
        // SAFETY: both are this call's, and have one shape.
        unsafe { queue(gpu, x, y) }?;
        call.finish()
    }
}

/// # Safety
/// Both must be live, with one shape, and of one type or both floats. No other element may share a place of `to`'s.
pub(crate) unsafe fn queue(gpu: &Gpu, from: Operand, to: Operand) -> Result<()> {
    if from.is_empty() {
        return Ok(());
    }
    if from.element == to.element {
        // SAFETY: the caller's promise.
        return Route::new(from, to).in_pieces(&|piece| unsafe { copy_piece(gpu, piece) });
    }
    let kernel =
        gpu.load(&CAST.define("FLOAT", from.element.float_code()).define("OTHER_FLOAT", to.element.float_code()))?;
    let mut call = gpu.call()?;
    // The tiles do not convert. Two passes that read whole sectors still beat one that does not.
    let is_turned = Matrices::of(&Route::new(from, to)).is_some();
    let from = if is_turned { call.stage(from, &dense_in_order_of(to))? } else { from };
    Route::new(from, to).in_pieces(&|piece| {
        let (piece, is_packed) = piece.packed(piece.full_pack()).map_or((piece, false), |packed| (packed, true));
        let [from, to] = piece.addresses;
        // SAFETY: the caller's promise.
        unsafe { launch!(gpu, kernel, grid_for(&piece)?, from, to, piece.walk(), is_packed) }
    })
}

/// # Safety
/// As for [`queue`], with one type on both sides.
unsafe fn copy_piece(gpu: &Gpu, piece: Route) -> Result<()> {
    let piece = piece.widest();
    if let Some(matrices) = Matrices::of(&piece) {
        // SAFETY: the caller's promise.
        return unsafe { matrices.queue(gpu) };
    }
    let (kernel, addresses, bytes) = (gpu.load(&STRIDED)?, piece.addresses, piece.sizes[TO] as i32);
    // SAFETY: the caller's promise.
    unsafe { launch!(gpu, kernel, grid_for(&piece)?, addresses[FROM], addresses[TO], piece.walk(), bytes) }
}

/// Strides that leave no gaps, and put the dimensions in the order in which `array` has them in memory.
fn dense_in_order_of(array: Operand) -> Vec<usize> {
    let inside = |outer| array.layout.dimensions().filter(move |&(_, stride)| stride < outer);
    array.strides().iter().map(|&outer| inside(outer).map(|(extent, _)| extent).product()).collect()
}

/// The order of `array`'s dimensions in memory, from the outermost. So permuted, a transposed dense array is dense.
pub(crate) fn memory_order(array: Operand) -> Vec<usize> {
    let mut axes: Vec<usize> = (0..array.shape().len()).collect();
    axes.sort_by_key(|&axis| std::cmp::Reverse(array.strides()[axis]));
    axes
}

/// The same elements in their [`memory_order`], for an operation to which the order is nothing.
pub(crate) fn in_memory_order(array: Operand) -> Result<Operand> {
    Ok(Operand { layout: array.layout.permute(&memory_order(array))?, ..array })
}

/// The launch that `items.cuh` asks for.
fn grid_for(piece: &Route) -> Result<LaunchConfig> {
    grid::blocks(piece.len().div_ceil(256 * 4), 256)
}
