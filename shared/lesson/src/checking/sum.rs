//! The CPU reference for a kernel that adds a whole array up to one number.

use crate::{Expected, Result, Run, parallel};

/// A long sum, computed in `f64`.
#[derive(Clone, Copy, Debug)]
pub struct Sum {
    value: f64,
    magnitude: f64,
    exact: bool,
}

impl Sum {
    /// The name of a case whose float inputs are ±1 and ±2, as [`exact_at`](crate::Operation::exact_at) adds. Rounding
    /// hides a lost term in a long sum of noise, but these sums stay far below 2²⁴ and so are exact in any order.
    pub const INTEGERS: &str = "integers";

    /// [`Run::input`] for a vector of `f32`.
    pub fn input(run: &Run, name: &str, len: usize) -> Result<Vec<f32>> {
        run.input(name, [len])
    }

    /// `term(0) + term(1) + ... + term(len - 1)`, where the terms are made from [`input`](Self::input)s.
    pub fn of(run: &Run, len: usize, term: impl Fn(usize) -> f64 + Sync) -> Self {
        const CHUNK: usize = 1 << 16;
        let add = |a: (f64, f64), b: (f64, f64)| (a.0 + b.0, a.1 + b.1);
        let parts = parallel::map(len.div_ceil(CHUNK), |chunk| {
            (chunk * CHUNK..len.min((chunk + 1) * CHUNK)).map(&term).map(|x| (x, x.abs())).fold((0.0, 0.0), add)
        });
        let (value, magnitude) = parts.into_iter().fold((0.0, 0.0), add);
        Self { value, magnitude, exact: run.data() == Self::INTEGERS }
    }

    /// What a kernel may make of it in `f32`, if no term passes through more than `depth` additions.
    pub fn expected(self, depth: usize) -> Expected<f32> {
        if self.exact {
            return Expected::close(vec![self.value], 0.0, 0.0);
        }
        // atomicAdd flushes a subnormal number to zero, which is as bad as rounding a number of this size.
        let flushed = f64::from(f32::MIN_POSITIVE / (f32::EPSILON / 2.0));
        Expected::sums(vec![self.value], vec![self.magnitude + flushed], depth)
    }
}
