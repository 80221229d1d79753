//! A shape with strides: where each element of an array lies, counted in elements from the first.

use std::fmt;
use std::ops::Range;

use crate::{Error, Result};

/// The most dimensions that an array may have.
pub const MAX_RANK: usize = 6;

/// Far beyond any memory, and small enough that counts of bytes cannot overflow.
const MOST_ELEMENTS: usize = 1 << 56;

/// A shape in words: "2x3".
pub fn describe(shape: &[usize]) -> String {
    if shape.is_empty() {
        return "a scalar".into();
    }
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join("x")
}

/// A shape, and the elements between neighbours along each dimension.
///
/// Neither the product of its extents that are not zero, nor its [`span`](Self::span), exceeds 2⁵⁶. A dimension of
/// extent 1, and every dimension of an empty shape, has the stride that it would have in a dense array.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Layout {
    rank: usize,
    shape: [usize; MAX_RANK],
    strides: [usize; MAX_RANK],
}

impl Layout {
    /// Row-major, with no gaps.
    pub fn dense(shape: &[usize]) -> Result<Self> {
        let rank = shape.len();
        if rank > MAX_RANK {
            return Err(Error::shape(format!("an array has {MAX_RANK} dimensions at most, not {}", describe(shape))));
        }
        let (mut layout, mut stride) = (Self { rank, shape: [1; MAX_RANK], strides: [0; MAX_RANK] }, 1_usize);
        for (axis, &extent) in shape.iter().enumerate().rev() {
            (layout.shape[axis], layout.strides[axis]) = (extent, stride);
            stride = stride.saturating_mul(extent.max(1));
        }
        if stride > MOST_ELEMENTS {
            return Err(Error::shape(format!("the shape {} is too large for any memory", describe(shape))));
        }
        Ok(layout)
    }

    /// With any strides. Several elements may then share a place.
    pub fn strided(shape: &[usize], strides: &[usize]) -> Result<Self> {
        let mut layout = Self::dense(shape)?;
        if strides.len() != shape.len() {
            return Err(Error::shape(format!("the shape {} cannot have the strides {strides:?}", describe(shape))));
        }
        for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1 && !shape.contains(&0)) {
            layout.strides[axis] = strides[axis];
        }
        if layout.span() > MOST_ELEMENTS {
            return Err(Error::shape(format!("the strides {strides:?} are too large for any memory")));
        }
        Ok(layout)
    }

    /// The extent of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.rank]
    }

    /// The stride of each dimension.
    pub fn strides(&self) -> &[usize] {
        &self.strides[..self.rank]
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    /// The elements from its first to its last, gaps included.
    pub fn span(&self) -> usize {
        if self.is_empty() {
            return 0;
        }
        self.dimensions().fold(1, |span, (extent, stride)| span.saturating_add((extent - 1).saturating_mul(stride)))
    }

    /// Whether it is row-major, with no gaps.
    pub fn is_dense(&self) -> bool {
        Self::dense(self.shape()).is_ok_and(|dense| dense == *self)
    }

    /// Whether each stride steps over all that the smaller ones reach, so that no two elements share a place.
    pub fn is_free_of_overlap(&self) -> bool {
        let mut dimensions: Vec<_> = self.dimensions().filter(|&(extent, _)| extent > 1).collect();
        dimensions.sort_by_key(|&(_, stride)| stride);
        let step = |span, (extent, stride)| (stride >= span).then(|| span + (extent - 1) * stride);
        dimensions.into_iter().try_fold(1, step).is_some()
    }

    /// Dimension `i` of the result is dimension `axes[i]` of this one.
    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        if axes.len() != self.rank || !(0..self.rank).all(|axis| axes.contains(&axis)) {
            return Err(Error::shape(format!("{axes:?} is no order of the dimensions of {}", describe(self.shape()))));
        }
        Self::of(axes.iter().map(|&axis| (self.shape[axis], self.strides[axis])))
    }

    /// With its last two dimensions swapped, if it has two.
    pub fn transposed(&self) -> Self {
        let mut axes: Vec<usize> = (0..self.rank).collect();
        axes[self.rank.saturating_sub(2)..].reverse();
        self.permute(&axes).unwrap_or(*self)
    }

    /// A range of one dimension, and the offset of its first element.
    pub fn slice(&self, axis: usize, range: Range<usize>) -> Result<(Self, usize)> {
        if range.start > range.end || range.end > self.extent(axis)? {
            return Err(Error::shape(format!(
                "{range:?} is not within dimension {axis} of {}",
                describe(self.shape())
            )));
        }
        let mut shape = self.shape;
        shape[axis] = range.len();
        let part = Self::strided(&shape[..self.rank], self.strides())?;
        Ok((part, if part.is_empty() { 0 } else { range.start * self.strides[axis] }))
    }

    /// One index of a dimension, which the result then lacks, and the offset of its first element.
    pub fn select(&self, axis: usize, index: usize) -> Result<(Self, usize)> {
        if index >= self.extent(axis)? {
            return Err(Error::shape(format!("{index} is not within dimension {axis} of {}", describe(self.shape()))));
        }
        let (part, offset) = self.slice(axis, index..index + 1)?;
        Ok((Self::of(part.dimensions().enumerate().filter(|(other, _)| *other != axis).map(|(_, kept)| kept))?, offset))
    }

    /// The same elements, in the same row-major order, in another shape. Fails if no strides can say that.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        let mut layout = Self::dense(shape)?;
        let refusal = |why| Error::shape(format!("{self:?} cannot be seen as {}: {why}", describe(shape)));
        if layout.len() != self.len() {
            return Err(refusal("the numbers of elements differ"));
        }
        if self.is_dense() {
            return Ok(layout);
        }
        // From the inside out, each new dimension takes its share of one evenly spaced run of the old ones.
        let (mut runs, (mut left, mut stride)) = (self.runs(), (1, 0));
        for (axis, &extent) in shape.iter().enumerate().rev().filter(|&(_, &extent)| extent > 1) {
            if left == 1 {
                (left, stride) = runs.pop().unwrap_or((1, 0));
            }
            if !left.is_multiple_of(extent) {
                return Err(refusal("copy it to a dense array first"));
            }
            layout.strides[axis] = stride;
            (left, stride) = (left / extent, stride * extent);
        }
        Ok(layout)
    }

    /// Repeated to fill `shape`, by NumPy's rule: dimensions are matched from the last, and those of 1 stretch.
    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        let refusal = || Error::shape(format!("{} cannot be broadcast to {}", describe(self.shape()), describe(shape)));
        let mut strides = vec![0; shape.len().checked_sub(self.rank).ok_or_else(refusal)?];
        for ((extent, stride), &wanted) in self.dimensions().zip(&shape[strides.len()..]) {
            strides.push(if extent == 1 { 0 } else { (extent == wanted).then_some(stride).ok_or_else(refusal)? });
        }
        Self::strided(shape, &strides)
    }

    /// The extent of one dimension. Fails if there is no such dimension.
    pub fn extent(&self, axis: usize) -> Result<usize> {
        let missing = || Error::shape(format!("{} has no dimension {axis}", describe(self.shape())));
        self.shape().get(axis).copied().ok_or_else(missing)
    }

    /// The extent and the stride of each dimension.
    pub fn dimensions(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        self.shape.into_iter().zip(self.strides).take(self.rank)
    }

    /// Its dimensions, with those of 1 left out, and neighbours merged where their elements are evenly spaced.
    fn runs(&self) -> Vec<(usize, usize)> {
        let mut runs: Vec<(usize, usize)> = Vec::new();
        for (extent, stride) in self.dimensions().filter(|&(extent, _)| extent > 1) {
            match runs.last_mut() {
                Some(outer) if outer.1 == extent * stride => *outer = (outer.0 * extent, stride),
                _ => runs.push((extent, stride)),
            }
        }
        runs
    }

    fn of(dimensions: impl Iterator<Item = (usize, usize)>) -> Result<Self> {
        let (shape, strides): (Vec<_>, Vec<_>) = dimensions.unzip();
        Self::strided(&shape, &strides)
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&describe(self.shape()))?;
        if self.is_dense() { Ok(()) } else { write!(f, " with strides {:?}", self.strides()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(layout: &Layout) -> Vec<usize> {
        let spread = |places: Vec<usize>, (extent, stride): (usize, usize)| {
            places.iter().flat_map(|place| (0..extent).map(move |index| place + index * stride)).collect()
        };
        layout.dimensions().fold(vec![0], spread)
    }

    fn small_layouts() -> impl Iterator<Item = Layout> {
        let triples = |values: &'static [usize]| {
            let n = values.len();
            (0..n * n * n).map(move |i| [i % n, i / n % n, i / n / n].map(|at| values[at]))
        };
        triples(&[0, 1, 2, 3, 4]).flat_map(move |shape| {
            triples(&[0, 1, 2, 3, 4, 6, 12]).map(move |strides| Layout::strided(&shape, &strides).unwrap())
        })
    }

    #[test]
    fn span_density_and_overlap_agree_with_a_list_of_the_places() {
        for layout in small_layouts() {
            let mut places = places(&layout);
            assert_eq!(layout.span(), places.iter().max().map_or(0, |last| last + 1), "{layout:?}");
            assert_eq!(layout.is_dense(), places.iter().copied().eq(0..places.len()), "{layout:?}");
            places.sort();
            assert!(!layout.is_free_of_overlap() || places.windows(2).all(|pair| pair[0] < pair[1]), "{layout:?}");
        }
    }

    #[test]
    fn a_reshape_keeps_every_place_and_fails_only_if_it_must() {
        for layout in small_layouts().filter(|layout| layout.len() > 1) {
            let (len, old) = (layout.len(), places(&layout));
            for cols in (1..=len).filter(|cols| len % cols == 0) {
                let strides = [old[cols % len], old[1]];
                let is_possible = places(&Layout::strided(&[len / cols, cols], &strides).unwrap()) == old;
                let new = layout.reshape(&[len / cols, cols]).ok().map(|new| places(&new));
                assert_eq!(new, is_possible.then(|| old.clone()), "{layout:?} in rows of {cols}");
            }
        }
    }

    #[test]
    fn sizes_that_would_wrap_are_refused() {
        assert!(Layout::dense(&[1 << 32, 1 << 32]).is_err() && Layout::dense(&[usize::MAX, 2, 0]).is_err());
        assert!(Layout::strided(&[3], &[1 << 63]).is_err() && Layout::dense(&[1; 7]).is_err());
        assert_eq!(Layout::strided(&[1, 2], &[usize::MAX, 1]), Layout::dense(&[1, 2]));
    }
}
