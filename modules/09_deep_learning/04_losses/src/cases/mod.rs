//! The lesson's cases, a file for each kind of loss. This one has what they share: the reductions, the gradient from
//! above, and the check of the loss itself.

pub mod cross_entropy;
pub mod pointwise;
mod rungs;
pub mod triplet;

use cuda_kernels::{Array, Gpu, Reduction, ViewMut};
use cudarc::driver::CudaSlice;
use lesson::{Expected, Float, Output, Result, Run, parallel};

use crate::reference::{self, Near};

/// The rows of the report that every loss has. Each writes the gradient too.
pub const REDUCTIONS: [(&str, Reduction); 3] =
    [("mean", Reduction::Mean), ("sum", Reduction::Sum), ("none", Reduction::None)];
/// The row that finds the mean and no gradient.
pub const LOSS_ONLY: &str = "loss_only";

/// The gradient that arrives at a loss, as a weight for each term.
pub struct Upstream {
    pub dloss: Array<f32>,
    values: Vec<f32>,
    divisor: f64,
}

impl Upstream {
    /// Noise, so that a kernel cannot pass without using it; or ones on the user's data, which gives the plain
    /// gradient. The other arguments are those of the [`Terms`].
    fn new(run: &Run, gpu: &Gpu, input: &str, shape: &[usize], counted: usize, reduction: Reduction) -> Result<Self> {
        let mut values = run.input::<f32>("dloss", if reduction == Reduction::None { shape } else { &[1] })?;
        if run.file(input).is_some() {
            values.fill(1.0);
        }
        let divisor = reference::divisor(reduction, counted);
        Ok(Self { dloss: gpu.upload(&values, [values.len()])?, values, divisor })
    }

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

    pub fn upstream(&self, run: &Run, gpu: &Gpu, reduction: Reduction) -> Result<Upstream> {
        Upstream::new(run, gpu, self.input, self.shape, self.counted, reduction)
    }
}

lesson::data_kinds!(pub Data {
    /// Infinities and NaN among the inputs.
    NotFinite = "not finite",
    /// Logits of ±10⁴, masks of −∞, and a large mean with a small spread. The loss is finite.
    Extreme = "extreme",
    /// One logit of each row is far above the rest, in another place each time.
    Peaks = "peaks",
    BadLabels = "bad labels",
    AllIgnored = "all ignored",
    /// Triplets in which two or all three of the inputs are the same.
    Coincident = "coincident",
});

/// The loss's array, which has one element or one for each term.
fn as_vector(loss: &mut CudaSlice<f32>) -> cuda_kernels::Result<ViewMut<'_, f32>> {
    let len = loss.len();
    ViewMut::new(loss, [len])
}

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
