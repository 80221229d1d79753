//! The layers on the CPU, in `f64`.

pub mod convolution;
pub mod pooling;
#[cfg(test)]
mod tests;

use std::ops::AddAssign;

use lesson::{Element, Expected, parallel};
use tensor_cores::yardsticks::transposed;

pub fn widen<T: Copy + Into<f64> + Sync>(values: &[T]) -> Vec<f64> {
    parallel::map(values.len(), |index| values[index].into())
}

/// A sum, and the sum of its terms' absolute values, which sets how far rounding can move it.
#[derive(Clone, Copy, Default)]
pub struct Sum {
    value: f64,
    magnitude: f64,
}

impl AddAssign<f64> for Sum {
    #[inline]
    fn add_assign(&mut self, term: f64) {
        self.value += term;
        self.magnitude += term.abs();
    }
}

/// An array of sums, none of which has more than `terms` terms.
pub struct Sums {
    sums: Vec<Sum>,
    terms: usize,
}

impl Sums {
    /// An array of four dimensions. `fill` gets each plane's number, and adds to that plane.
    fn by_planes(shape: [usize; 4], terms: usize, fill: impl Fn(usize, &mut [Sum]) + Sync) -> Self {
        let mut sums = vec![Sum::default(); shape.iter().product()];
        parallel::for_chunks(&mut sums, shape[2] * shape[3], fill);
        Self { sums, terms }
    }

    pub fn transposed(self, shape: [usize; 2]) -> Self {
        Self { sums: transposed(&self.sums, shape), ..self }
    }

    pub fn values(&self) -> Vec<f64> {
        parallel::map(self.sums.len(), |index| self.sums[index].value)
    }

    /// What a kernel should give that adds the same terms in `f32`, in any order.
    pub fn expected<T: Element>(&self) -> Expected<T> {
        Expected::sums(self.values(), parallel::map(self.sums.len(), |index| self.sums[index].magnitude), self.terms)
    }
}
