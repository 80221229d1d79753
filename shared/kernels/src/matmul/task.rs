//! All that the choice of a kernel depends on.

use super::arrays::{self, Arrays};
use crate::Gpu;
use crate::handle::Operand;
use crate::tensor_core::tensor_map::ALIGNMENT;

/// A product's shape, layouts and device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Task {
    pub batch: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub a: Side,
    pub b: Side,
    /// The bytes of an element of A and B.
    pub in_bytes: usize,
    /// The bytes of an element of C.
    pub out_bytes: usize,
    /// Whether TMA can write the outputs.
    pub is_c_aligned: bool,
    /// Whether the epilogue can move four elements at a time.
    pub is_c_packed: bool,
    pub multiprocessors: usize,
    pub capability: (u32, u32),
}

/// How A or B lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Side {
    /// Whether k runs down it, from line to line, and not along its lines.
    pub is_down: bool,
    /// The bytes that its lines start at multiples of, up to 128. It is 1 if its elements can only be read singly.
    pub alignment: usize,
}

impl Side {
    /// Whether TMA, or 16-byte loads, can follow it.
    pub(super) fn is_aligned(self) -> bool {
        self.alignment >= ALIGNMENT
    }

    /// The 16-bit elements that one load can fetch.
    pub(super) fn elements_at_once(self) -> usize {
        self.alignment.min(ALIGNMENT).div_ceil(2)
    }
}

impl Task {
    pub(super) fn of(arrays: &Arrays, gpu: &Gpu) -> Self {
        let Arrays { a, b, c, .. } = arrays;
        let side = |factor: &Operand| Side { is_down: arrays::is_down(factor), alignment: arrays::alignment(factor) };
        Self {
            batch: c.shape()[0],
            m: c.shape()[1],
            n: c.shape()[2],
            k: a.shape()[2],
            a: side(a),
            b: side(b),
            in_bytes: a.element.size(),
            out_bytes: c.element.size(),
            is_c_aligned: arrays.outputs().all(|output| arrays::is_aligned(&output, 1)),
            is_c_packed: arrays.is_c_packed(),
            multiprocessors: gpu.multiprocessors(),
            capability: gpu.capability(),
        }
    }

    /// The same product as Cᵀ = Bᵀ · Aᵀ.
    pub(super) fn swapped(self) -> Self {
        Self { m: self.n, n: self.m, a: self.b, b: self.a, is_c_aligned: false, is_c_packed: false, ..self }
    }
}
