//! Arrays as matrices, for the kernels that work by rows.

use cuda_kernels_runtime::rows::{Operands, RowLayout};
use cuda_kernels_runtime::{ElementType, Layout, Program, describe, grid};
use cudarc::driver::DeviceRepr;

use crate::handle::{Call, Operand};
use crate::{Error, Float, Gpu, Result, f16};

/// `Matrix` in pitch.cuh. A variant without `PITCHED` reads only the address, which is 0 for an array that is absent.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Matrix {
    pub address: u64,
    pub pitch: usize,
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Matrix {}

/// How a kernel of `rows.cuh` goes over its rows, with the number of them that a thread holds at once.
#[derive(Clone, Copy)]
pub(crate) enum Passes {
    One,
    Several(usize),
    /// Each team takes many rows in turn.
    RowAfterRow(usize),
}

/// The extents and the type that all the matrices of one launch have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows {
    pub rows: usize,
    pub cols: usize,
    pub element: ElementType,
}

impl Rows {
    /// Matrices of this shape.
    pub fn new<T: Float>([rows, cols]: [usize; 2]) -> Self {
        Self { rows, cols, element: T::TYPE }
    }

    /// A row is the last dimension of `x`.
    pub fn of(x: Operand) -> Result<Self> {
        Self::of_trailing(x, 1)
    }

    /// A row is this many of its last dimensions.
    pub fn of_trailing(x: Operand, trailing: usize) -> Result<Self> {
        let Some(leading) = x.shape().len().checked_sub(trailing) else {
            let (name, shape) = (x.name, describe(x.shape()));
            return Err(Error::shape(format!("{name} is {shape}, and a row is to span {trailing} of its dimensions")));
        };
        let (leading, row) = x.shape().split_at(leading);
        Ok(Self { rows: leading.iter().product(), cols: row.iter().product(), element: x.element })
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0 || self.cols == 0
    }

    /// The length of a row, as the kernels of `rows.cuh` take it.
    pub fn int_cols(&self) -> Result<i32> {
        Ok(grid::as_ints([self.cols])?[0])
    }

    /// Fails unless `array` has the dimensions `outer`, and then an element for each row: in the shape `leading`, or as
    /// one vector.
    pub fn check_one_for_each(&self, array: Operand, outer: &[usize], leading: &[usize]) -> Result<()> {
        array.must_be([outer, &[self.rows]].concat()).or_else(|_| array.must_be([outer, leading].concat()))
    }

    /// An input as it lies, or a dense copy if its rows are not evenly spaced runs of neighbours.
    pub fn input(&self, call: &mut Call, array: Operand) -> Result<Matrix> {
        self.direct(array).map_or_else(|| Ok(self.dense(call.dense(array)?.address)), Ok)
    }

    /// The same for an output, whose contents matter only if it `is_read` too.
    pub fn output(&self, call: &mut Call, array: Operand, is_read: bool) -> Result<Matrix> {
        self.direct(array).map_or_else(|| Ok(self.dense(call.dense_output_at(array, 1, is_read)?.address)), Ok)
    }

    /// Stands for a fresh array, where only the choice of a kernel is wanted.
    pub fn aligned(&self) -> Matrix {
        self.dense(256)
    }

    pub fn is_pitched(&self, matrices: &[Matrix]) -> bool {
        matrices.iter().any(|matrix| matrix.address != 0 && matrix.pitch != self.cols)
    }

    /// `program` for this type and these pitches.
    pub fn specialize(&self, program: Program, matrices: &[Matrix]) -> Program {
        program.define("FLOAT", self.element.float_code()).define("PITCHED", self.is_pitched(matrices).into())
    }

    /// The same for a kernel of `rows.cuh`, with its teams. `vectors` are the addresses that it reads as `PerColumn`.
    pub fn variant(
        &self,
        gpu: &Gpu,
        program: Program,
        passes: Passes,
        matrices: &[Matrix],
        vectors: &[u64],
    ) -> Result<(Program, RowLayout)> {
        // A `RowLayout` sees only addresses, so the pitches take that form. Rows stay in step if the differences
        // between the pitches are whole packs, and have no edges if the first pitch is too.
        let (first, size) = (matrices[0], self.element.size() as u64);
        let present = matrices.iter().filter(|matrix| matrix.address != 0);
        let drift = |matrix: &Matrix| (matrix.pitch.wrapping_sub(first.pitch) as u64).wrapping_mul(size);
        let addresses: Vec<u64> =
            present.flat_map(|matrix| [matrix.address, first.address.wrapping_add(drift(matrix))]).collect();
        let vectors = [vectors, &[first.pitch as u64 * size]].concat();

        let choose = if size == 4 { layout_of::<f32> } else { layout_of::<f16> };
        let layout = choose(gpu, self.cols, passes, &addresses, &vectors)?;
        Ok((self.specialize(layout.specialize(program), matrices), layout))
    }

    fn dense(&self, address: u64) -> Matrix {
        Matrix { address, pitch: self.cols }
    }

    fn direct(&self, array: Operand) -> Option<Matrix> {
        Some(Matrix { address: array.address, pitch: pitch_of(array.layout, [self.rows, self.cols])? })
    }
}

/// The distance between the rows of a matrix of this shape, if `layout` can be seen as one.
pub(super) fn pitch_of(layout: Layout, shape: [usize; 2]) -> Option<usize> {
    let matrix = layout.reshape(&shape).ok()?;
    (matrix.strides()[1] == 1).then(|| matrix.strides()[0])
}

fn layout_of<T: Float>(gpu: &Gpu, cols: usize, passes: Passes, matrices: &[u64], vectors: &[u64]) -> Result<RowLayout> {
    let operands = |held| Operands { held, matrices, vectors };
    match passes {
        Passes::One => RowLayout::for_one_pass::<T>(gpu.context(), cols, operands(1)),
        Passes::Several(held) => RowLayout::new::<T>(gpu.context(), cols, operands(held)),
        Passes::RowAfterRow(held) => {
            RowLayout::for_many_rows::<T>(gpu.context(), cols, operands(held)).map(RowLayout::in_smaller_blocks)
        }
    }
}
