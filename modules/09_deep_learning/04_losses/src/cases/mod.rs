//! The lesson's cases, a file for each kind of loss. This one has what they share: the reductions, the gradient from
//! above, and the check of the loss itself.

pub mod cross_entropy;
pub mod pointwise;
pub mod triplet;

use cudarc::driver::CudaSlice;
use lesson::{Expected, Float, Output, Result, Run, parallel};
use losses::Reduction;

use crate::reference::{self, Near};

/// The rows of the report that every loss has. Each writes the gradient too.
pub const REDUCTIONS: [(&str, Reduction); 3] =
    [("mean", Reduction::Mean), ("sum", Reduction::Sum), ("none", Reduction::None)];
/// The row that finds the mean and no gradient.
pub const LOSS_ONLY: &str = "loss_only";

/// The gradient that arrives at a loss, as a weight for each term.
pub struct Upstream {
    pub dloss: CudaSlice<f32>,
    values: Vec<f32>,
    divisor: f64,
}

impl Upstream {
    pub fn weight(&self, term: usize) -> f64 {
        f64::from(self.values[term.min(self.values.len() - 1)]) / self.divisor
    }
}

/// The terms of a loss.
pub struct Terms<'a, F> {
    /// The input whose file, if there is one, makes this a run on the user's data.
    pub input: &'a str,
    pub shape: &'a [usize],
    /// How many of them a mean counts.
    pub counted: usize,
    pub term: F,
}

impl<F: Fn(usize) -> Near + Sync> Terms<'_, F> {
    pub fn loss(&self, run: &Run, reduction: Reduction) -> Result<Output<f32>> {
        let len = self.shape.iter().product();
        if reduction == Reduction::None {
            return run.output("loss", self.shape, Expected::each(len, &self.term));
        }
        let (value, bound) = reference::total(len, reference::divisor(reduction, self.counted), &self.term);
        run.output("loss", [1], Expected::within(vec![value], vec![bound]))
    }

    /// Noise, so that a kernel cannot pass without using it; or ones on the user's data, which gives the plain
    /// gradient.
    pub fn upstream(&self, run: &Run, reduction: Reduction) -> Result<Upstream> {
        let mut values = run.input::<f32>("dloss", if reduction == Reduction::None { self.shape } else { &[1] })?;
        if run.file(self.input).is_some() {
            values.fill(1.0);
        }
        let divisor = reference::divisor(reduction, self.counted);
        Ok(Upstream { dloss: run.stream().clone_htod(&values)?, values, divisor })
    }
}

/// The name of a case with infinities and NaN among its inputs.
pub const NOT_FINITE: &str = "not finite";

/// The user's file as it is, or else what `shaped` makes of each index and its noise.
fn input<T: Float>(
    run: &Run,
    name: &str,
    shape: [usize; 2],
    shaped: impl Fn(usize, f64) -> f64 + Sync,
) -> Result<Vec<T>> {
    let values = run.input::<T>(name, shape)?;
    if run.file(name).is_some() {
        return Ok(values);
    }
    Ok(parallel::map(values.len(), |i| T::from_f64(shaped(i, values[i].to_f64()))))
}

fn wide_row<T: Float>(matrix: &[T], row: usize, cols: usize) -> Vec<f64> {
    matrix[row * cols..][..cols].iter().map(|x| x.to_f64()).collect()
}
