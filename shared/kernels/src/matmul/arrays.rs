//! Checks a product's arrays, and brings them to the one form that the kernels take.

use cuda_kernels_runtime::{describe, grid};

use super::padding;
use crate::handle::{Call, Operand};
use crate::tensor_core::tensor_map::ALIGNMENT;
use crate::{Activation, Error, Result};

pub(super) const CACHE_LINE: usize = 128;
const MOST_ROWS: usize = 1 << 30;

/// In the normal form, `a` is batch × m × k, `b` is batch × n × k, and `c`, `side` and `addend` are batch × m × n. Each
/// of `a` and `b` has neighbours along one of its last two dimensions, and `bias` is dense and aligned.
#[derive(Clone, Copy)]
pub(super) struct Arrays {
    pub a: Operand,
    pub b: Operand,
    pub c: Operand,
    /// What the activation was given: read for a gradient, and otherwise written.
    pub side: Option<Operand>,
    pub addend: Option<Operand>,
    pub bias: Option<Operand>,
    pub finish: Finish,
}

/// The rest of what `epilogue.cuh` is told.
#[derive(Clone, Copy)]
pub(super) struct Finish {
    pub scale: f32,
    /// With its settings.
    pub function: Option<(Activation, [f32; 3])>,
    pub is_gradient: bool,
    pub accumulate: bool,
    pub is_bias_down: bool,
}

impl Arrays {
    /// In the normal form, or `None` if `c` is empty.
    pub fn normalized(self, call: &mut Call) -> Result<Option<Self>> {
        let Self { a, b, c, side, addend, bias, finish } = self;
        let (batch, [m, n, k]) = product_shape(&a, &b)?;
        let whole = |rows, cols| [&batch[..], &[rows, cols]].concat();
        c.must_be(whole(m, n))?;
        side.iter().try_for_each(|side| side.must_be(c.shape()))?;
        bias.iter().try_for_each(|bias| bias.must_be([n]))?;
        let addend = addend.map(|addend| spread(addend, c.shape())).transpose()?;
        if c.is_empty() {
            return Ok(None);
        }
        let count = batch.iter().product();
        grid::as_ints([count, m, n, k])?;
        let (a, b) = (spread(a, &whole(m, k))?, spread(transposed(b), &whole(n, k))?);

        let as_batch = |array: Operand, rows, cols| reshaped(array, [count, rows, cols]);
        let input = |call: &mut Call, array, rows, cols| {
            as_batch(array, rows, cols).or_else(|_| as_batch(call.dense(array)?, rows, cols))
        };
        let output = |call: &mut Call, array, is_read| {
            as_batch(array, m, n).or_else(|_| as_batch(call.dense_output_at(array, 1, is_read)?, m, n))
        };
        let [mut a, mut b] = [input(call, a, m, k)?, input(call, b, n, k)?];
        let scattered = [&a, &b].map(|factor| (!has_neighbours(factor)).then_some(false));
        padding::pad(call, [&mut a, &mut b], scattered)?;
        let c = output(call, c, finish.accumulate)?;
        let side =
            side.map(|side| if finish.is_gradient { input(call, side, m, n) } else { output(call, side, false) });
        let arrays = Self {
            a,
            b,
            c,
            side: side.transpose()?,
            addend: if finish.accumulate { Some(c) } else { addend.map(|x| input(call, x, m, n)).transpose()? },
            bias: bias.map(|bias| call.dense_at(bias, ALIGNMENT)).transpose()?,
            finish,
        };
        let arrays = arrays.stacked().unwrap_or(arrays);
        let is_column_major = arrays.c.strides()[1] == 1 && arrays.c.strides()[2] != 1;
        Ok(Some(if is_column_major { arrays.swapped() } else { arrays }))
    }

    /// A batch that shares one `b` as a single taller product, if its rows are evenly spaced.
    fn stacked(self) -> Option<Self> {
        let rows = self.c.shape()[0] * self.c.shape()[1];
        if self.b.strides()[0] != 0 || rows > MOST_ROWS {
            return None;
        }
        let stack = |array: Operand| reshaped(array, [1, rows, array.shape()[2]]).ok();
        let stack_if_any = |array: Option<Operand>| array.map_or(Some(None), |array| stack(array).map(Some));
        Some(Self {
            a: stack(self.a).filter(has_neighbours)?,
            b: self.b.part(self.b.layout.slice(0, 0..1).ok()?),
            c: stack(self.c)?,
            side: stack_if_any(self.side)?,
            addend: stack_if_any(self.addend)?,
            ..self
        })
    }

    /// The same product as Cᵀ = Bᵀ · Aᵀ.
    pub fn swapped(self) -> Self {
        let (c, side, addend) = (transposed(self.c), self.side.map(transposed), self.addend.map(transposed));
        let finish = Finish { is_bias_down: !self.finish.is_bias_down, ..self.finish };
        Self { a: self.b, b: self.a, c, side, addend, bias: self.bias, finish }
    }

    /// `c`, and `side` if it is written.
    pub fn outputs(&self) -> impl Iterator<Item = Operand> {
        [Some(self.c), self.side.filter(|_| !self.finish.is_gradient)].into_iter().flatten()
    }

    /// Whether the epilogue reads just one array of C's shape, and `strips.cuh` can follow that.
    pub fn can_read_strips(&self) -> bool {
        let ((Some(only), None) | (None, Some(only))) = (self.side.filter(|_| self.finish.is_gradient), self.addend)
        else {
            return false;
        };
        let has_whole_packs = only.element.size() == 2 && only.shape()[2].is_multiple_of(8);
        has_whole_packs && only.strides()[2] == 1 && lines_start_at(&only, 1, ALIGNMENT)
    }

    /// `C_PACKED` in `epilogue.cuh`.
    pub fn is_c_packed(&self) -> bool {
        let is_packed = |array: &Operand| array.strides()[2] == 1 && lines_start_at(array, 1, 4 * array.element.size());
        let has_bias_down = self.bias.is_some() && self.finish.is_bias_down;
        let mut all = [Some(self.c), self.side, self.addend].into_iter().flatten();
        self.c.shape()[2].is_multiple_of(4) && !has_bias_down && all.all(|array| is_packed(&array))
    }
}

/// The batch's shape, and m, n and k.
fn product_shape(a: &Operand, b: &Operand) -> Result<(Vec<usize>, [usize; 3])> {
    let (of_a, &[m, k]) = a.shape().split_last_chunk().ok_or_else(|| a.misfit("a matrix, or a batch of them"))?;
    let (of_b, &[rows, n]) = b.shape().split_last_chunk().ok_or_else(|| b.misfit("a matrix, or a batch of them"))?;
    let misfit =
        |why| Error::shape(format!("a is {} and b is {}, but {why}", describe(a.shape()), describe(b.shape())));
    if rows != k {
        return Err(misfit("a must have as many columns as b has rows"));
    }
    let (mut batch, shorter) = if of_a.len() < of_b.len() { (of_b.to_vec(), of_a) } else { (of_a.to_vec(), of_b) };
    for (extent, &other) in batch.iter_mut().rev().zip(shorter.iter().rev()) {
        match *extent {
            1 => *extent = other,
            own if other != own && other != 1 => return Err(misfit("their batches cannot be broadcast together")),
            _ => {}
        }
    }
    Ok((batch, [m, n, k]))
}

fn spread(array: Operand, shape: &[usize]) -> Result<Operand> {
    Ok(Operand { layout: array.layout.broadcast(shape).map_err(|error| error.about(array.name))?, ..array })
}

fn reshaped(array: Operand, shape: [usize; 3]) -> Result<Operand> {
    Ok(Operand { layout: array.layout.reshape(&shape)?, ..array })
}

fn transposed(array: Operand) -> Operand {
    Operand { layout: array.layout.transposed(), ..array }
}

/// Whether a factor's neighbours lie along its rows and not along k, which then runs down it in memory.
pub(super) fn is_down(factor: &Operand) -> bool {
    let (shape, strides) = (factor.shape(), factor.strides());
    shape[1] > 1 && strides[1] == 1 && (strides[2] != 1 || shape[2] == 1)
}

/// The dimension along which a factor's lines of neighbours follow one another.
pub(super) fn across(factor: &Operand) -> usize {
    if is_down(factor) { 2 } else { 1 }
}

pub(super) fn has_neighbours(factor: &Operand) -> bool {
    is_down(factor) || factor.strides()[2] == 1
}

/// Whether each matrix of a batch, and each line along dimension `across`, starts at a multiple of this many bytes.
fn lines_start_at(array: &Operand, across: usize, bytes: usize) -> bool {
    let fits =
        |axis: usize| array.shape()[axis] == 1 || (array.strides()[axis] * array.element.size()).is_multiple_of(bytes);
    array.address.is_multiple_of(bytes as u64) && fits(0) && fits(across)
}

/// Whether an array is lines of neighbours, which follow one another along dimension `across` and do not overlap.
fn has_lines(array: &Operand, across: usize) -> bool {
    let (shape, strides, along) = (array.shape(), array.strides(), 3 - across);
    (strides[along] == 1 || shape[along] == 1) && (shape[across] == 1 || strides[across] >= shape[along])
}

/// Whether TMA, or 16-byte loads, can follow such lines.
pub(super) fn is_aligned(array: &Operand, across: usize) -> bool {
    has_lines(array, across) && lines_start_at(array, across, ALIGNMENT)
}

pub(super) fn is_factor_aligned(factor: &Operand) -> bool {
    is_aligned(factor, across(factor))
}

/// The largest power of two, up to a cache line, that each of a factor's lines starts at a multiple of. It is 1 if
/// the elements can only be read singly.
pub(super) fn alignment(factor: &Operand) -> usize {
    let across = across(factor);
    let mut widths = [CACHE_LINE, 64, 32, 16, 8, 4].into_iter().filter(|&bytes| bytes > factor.element.size());
    widths.find(|&bytes| has_lines(factor, across) && lines_start_at(factor, across, bytes)).unwrap_or(1)
}
