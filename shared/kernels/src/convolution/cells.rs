//! The host's side of `cells.cuh`.

use cuda_kernels_runtime::{Program, SourceFile};

use super::layer::Layer;

pub const HEADER: SourceFile = source!("cells.cuh");

/// The pixels of dx that one thread takes: rows and columns.
#[derive(Clone, Copy)]
pub struct Cell(pub [usize; 2]);

impl Cell {
    /// Whether its loops stay short enough to unroll.
    pub fn suits(layer: &Layer) -> bool {
        (0..2)
            .all(|axis| layer.window[axis] <= 7 && layer.stride[axis] <= 4 && layer.padding[axis] < layer.window[axis])
    }

    /// The smallest of at least this size.
    pub fn at_least(size: [usize; 2], layer: &Layer) -> Self {
        Self([0, 1].map(|axis| size[axis].next_multiple_of(layer.stride[axis])))
    }

    pub fn in_a_plane(self, layer: &Layer) -> usize {
        layer.input[0].div_ceil(self.0[0]) * layer.input[1].div_ceil(self.0[1])
    }

    pub fn specialize(self, program: Program, layer: &Layer) -> Program {
        let settings = [
            (["WINDOW_ROWS", "WINDOW_COLS"], layer.window),
            (["STRIDE_ROWS", "STRIDE_COLS"], layer.stride),
            (["PADDING_ROWS", "PADDING_COLS"], layer.padding),
            (["CELL_ROWS", "CELL_COLS"], self.0),
        ];
        let defines = settings.into_iter().flat_map(|(names, values)| names.into_iter().zip(values));
        defines.fold(program, |program, (name, value)| program.define(name, value as i64))
    }
}
