//! Reduces a copy between two layouts to as few dimensions, and as wide accesses, as will do.

use std::ops::Range;

use cuda_kernels_runtime::MAX_RANK;
use cudarc::driver::DeviceRepr;

use crate::Result;
use crate::handle::Operand;

/// Where the pairs below keep what belongs to the source, and to the destination.
pub const FROM: usize = 0;
pub const TO: usize = 1;

/// A launch counts its items in 32 bits.
const MOST_ITEMS: usize = 1 << 30;
/// Below this many elements a copy takes the time of its launch, so a cleverer one gains nothing.
pub const SMALL: usize = 1 << 12;

#[derive(Clone, Copy)]
pub struct Dimension {
    pub extent: usize,
    /// In bytes.
    pub strides: [usize; 2],
}

/// The items that a copy moves, in the order of their places in the destination.
#[derive(Clone)]
pub struct Route {
    pub addresses: [u64; 2],
    /// The bytes of an item.
    pub sizes: [usize; 2],
    /// The innermost first. None has an extent of 1.
    pub dimensions: Vec<Dimension>,
}

impl Route {
    /// Both have one shape, which is not empty.
    pub fn new(from: Operand, to: Operand) -> Self {
        let sizes = [from.element.size(), to.element.size()];
        let mut all: Vec<_> = (from.layout.dimensions().zip(to.strides()))
            .filter(|&((extent, _), _)| extent > 1)
            .map(|((extent, from), to)| Dimension { extent, strides: [from * sizes[FROM], to * sizes[TO]] })
            .collect();
        all.sort_by_key(|dimension| dimension.strides[TO]);
        let mut dimensions: Vec<Dimension> = Vec::new();
        for outer in all {
            match dimensions.last_mut() {
                Some(inner) if inner.strides.map(|stride| stride * inner.extent) == outer.strides => {
                    inner.extent *= outer.extent;
                }
                _ => dimensions.push(outer),
            }
        }
        Self { addresses: [from.address, to.address], sizes, dimensions }
    }

    pub fn len(&self) -> usize {
        self.dimensions.iter().map(|dimension| dimension.extent).product()
    }

    /// The items in 16 bytes of the wider side.
    pub fn full_pack(&self) -> usize {
        16 / self.sizes[FROM].max(self.sizes[TO])
    }

    /// The same route with `width` neighbours as one item, if they are neighbours on both sides, and aligned.
    pub fn packed(&self, width: usize) -> Option<Self> {
        let (inner, outer) = self.dimensions.split_first()?;
        let sizes = self.sizes.map(|size| size * width);
        let mut packed = Self { addresses: self.addresses, sizes, dimensions: outer.to_vec() };
        if inner.strides != self.sizes || !inner.extent.is_multiple_of(width) || !packed.is_aligned_to(sizes) {
            return None;
        }
        if inner.extent > width {
            packed.dimensions.insert(0, Dimension { extent: inner.extent / width, strides: sizes });
        }
        Some(packed)
    }

    /// With the widest items that it allows.
    pub fn widest(self) -> Self {
        (1..=self.full_pack().ilog2()).rev().find_map(|log| self.packed(1 << log)).unwrap_or(self)
    }

    /// Whether every item starts at a multiple of so many bytes.
    pub fn is_aligned_to(&self, bytes: [usize; 2]) -> bool {
        [FROM, TO].into_iter().all(|side| {
            let strides = self.dimensions.iter().map(|dimension| dimension.strides[side]);
            strides.chain([self.addresses[side] as usize]).all(|step| step.is_multiple_of(bytes[side]))
        })
    }

    /// Calls `launch` with pieces that one launch can count. Where only the ragged ends of rows stand in the way of
    /// 16-byte accesses, they are pieces of their own.
    pub fn in_pieces(self, launch: &dyn Fn(Self) -> Result<()>) -> Result<()> {
        let longest = (0..self.dimensions.len()).max_by_key(|&axis| self.dimensions[axis].extent).unwrap_or(0);
        let (axis, middle) = match self.aligned_middle() {
            Some(middle) => (0, middle),
            None if self.len() > MOST_ITEMS => (longest, 0..self.dimensions[longest].extent / 2),
            None => return launch(self),
        };
        let ranges = [0..middle.start, middle.clone(), middle.end..self.dimensions[axis].extent];
        ranges
            .into_iter()
            .filter(|range| !range.is_empty())
            .try_for_each(|range| self.part(axis, range).in_pieces(launch))
    }

    fn aligned_middle(&self) -> Option<Range<usize>> {
        let (width, extent) = (self.full_pack(), self.dimensions.first()?.extent);
        if self.len() < SMALL || extent < 8 * width {
            return None;
        }
        let start = (self.addresses[TO] as usize / self.sizes[TO]).wrapping_neg() % width;
        let middle = start..extent - (extent - start) % width;
        (middle.len() < extent && self.part(0, middle.clone()).packed(width).is_some()).then_some(middle)
    }

    fn part(&self, axis: usize, range: Range<usize>) -> Self {
        let (mut part, strides) = (self.clone(), self.dimensions[axis].strides);
        part.addresses = [FROM, TO].map(|side| self.addresses[side] + (range.start * strides[side]) as u64);
        part.dimensions[axis].extent = range.len();
        part.dimensions.retain(|dimension| dimension.extent > 1);
        part
    }

    /// As the kernels take it. It must be a [piece](Self::in_pieces).
    pub fn walk(&self) -> Walk {
        let mut walk = Walk { rank: self.dimensions.len() as u32, count: self.len() as u32, ..Walk::default() };
        for (to, &Dimension { extent, strides }) in walk.dimensions.iter_mut().zip(&self.dimensions) {
            // Granlund and Montgomery's division by a constant: 2³² + multiplier is 2^(32 + shift) / extent, rounded up.
            let shift = extent.next_power_of_two().ilog2();
            let multiplier = ((((1 << shift) - extent) << 32) / extent + 1) as u32;
            *to = WalkedDimension { strides, extent: extent as u32, multiplier, shift, padding: 0 };
        }
        walk
    }
}

/// `Dimension` in `walk.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct WalkedDimension {
    strides: [usize; 2],
    extent: u32,
    multiplier: u32,
    shift: u32,
    padding: u32,
}

/// `Walk` in `walk.cuh`.
#[repr(C)]
#[derive(Default)]
pub struct Walk {
    dimensions: [WalkedDimension; MAX_RANK],
    rank: u32,
    count: u32,
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Walk {}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use cuda_kernels_runtime::{ElementType, Layout};

    use super::*;

    /// The bytes of an item and the extents, for each launch of a copy of floats into a dense array.
    fn launches(shape: &[usize], strides: &[usize], address: u64) -> Vec<(usize, Vec<usize>)> {
        let operand = |layout| Operand { name: "x", address, element: ElementType::F32, layout };
        let (from, to) = (Layout::strided(shape, strides).unwrap(), Layout::dense(shape).unwrap());
        let seen = RefCell::new(Vec::new());
        let record = |piece: Route| {
            let piece = piece.widest();
            seen.borrow_mut().push((piece.sizes[TO], piece.dimensions.iter().map(|each| each.extent).collect()));
            Ok(())
        };
        Route::new(operand(from), operand(to)).in_pieces(&record).unwrap();
        seen.take()
    }

    #[test]
    fn dimensions_merge_and_accesses_widen() {
        assert_eq!(launches(&[3, 5, 8], &[40, 8, 1], 0), [(16, vec![30])]);
        assert_eq!(launches(&[3, 5, 8], &[50, 10, 1], 0), [(8, vec![4, 15])]);
        assert_eq!(launches(&[10_000], &[1], 4), [(4, vec![3]), (16, vec![2499]), (4, vec![])]);
        assert_eq!(launches(&[1 << 32], &[1], 0), vec![(16, vec![1 << 28]); 4]);
    }
}
