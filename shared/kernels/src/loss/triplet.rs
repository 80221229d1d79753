//! The triplet margin loss.

use cuda_kernels_runtime::Program;
use cudarc::driver::LaunchConfig;

use super::LOSS_HEADERS;
use super::reduction::{Options, loss_options};
use crate::pitch::{Matrix, Members, Passes, Rows};
use crate::{Error, Float, Gpu, Result, View, ViewMut};

const PROGRAM: Program = program!("triplet.cu").headers(LOSS_HEADERS);

/// `max(‖anchor − positive‖ − ‖anchor − negative‖ + margin, 0)`, with a term for each row, and Euclidean distances
/// along the last dimension.
pub fn triplet_margin<'a, T: Float>(
    anchor: impl Into<View<'a, T>>,
    positive: impl Into<View<'a, T>>,
    negative: impl Into<View<'a, T>>,
) -> TripletMargin<'a, T> {
    let inputs = [anchor.into(), positive.into(), negative.into()];
    TripletMargin { inputs, gradients: None, margin: 1.0, eps: 1e-6, swaps: false, options: Options::DEFAULT }
}

/// See [`triplet_margin`]. The defaults are PyTorch's.
#[must_use = "nothing happens until `run`"]
pub struct TripletMargin<'a, T> {
    inputs: [View<'a, T>; 3],
    gradients: Option<[ViewMut<'a, T>; 3]>,
    margin: f32,
    eps: f32,
    swaps: bool,
    options: Options<'a>,
}

impl<'a, T: Float> TripletMargin<'a, T> {
    loss_options!();

    /// Writes the three gradients too.
    pub fn gradients(
        self,
        danchor: impl Into<ViewMut<'a, T>>,
        dpositive: impl Into<ViewMut<'a, T>>,
        dnegative: impl Into<ViewMut<'a, T>>,
    ) -> Self {
        Self { gradients: Some([danchor.into(), dpositive.into(), dnegative.into()]), ..self }
    }

    /// How much farther the negative must be for a loss of 0. It must be positive, and is 1 unless set.
    pub fn margin(self, margin: f32) -> Self {
        Self { margin, ..self }
    }

    /// What is added to each element of a difference before its length is taken: 10⁻⁶ unless set.
    pub fn eps(self, eps: f32) -> Self {
        Self { eps, ..self }
    }

    /// Whether to measure the negative from the positive, where that is nearer than the anchor.
    pub fn swap(self, swaps: bool) -> Self {
        Self { swaps, ..self }
    }

    /// Queues it. `loss` has one element, or without a reduction one for each row.
    pub fn run(mut self, gpu: &'a Gpu, loss: impl Into<ViewMut<'a, f32>>) -> Result<()> {
        if self.margin <= 0.0 || self.margin.is_nan() {
            return Err(Error::argument(format!("the margin is {}, and must be greater than 0", self.margin)));
        }
        let (mut call, mut arrays) = (gpu.call()?, Vec::new());
        for (name, input) in ["anchor", "positive", "negative"].into_iter().zip(self.inputs) {
            arrays.push(call.read(name, input)?);
        }
        let gradients = self.gradients.take().into_iter().flatten();
        for (name, gradient) in ["danchor", "dpositive", "dnegative"].into_iter().zip(gradients) {
            arrays.push(call.write(name, gradient)?);
        }
        let (anchor, loss) = (arrays[0], call.write("loss", loss.into())?);
        arrays.iter().try_for_each(|array| array.must_be(anchor.shape()))?;
        let shape = Rows::of(anchor)?;
        let (rows, cols) = (shape.rows, shape.int_cols()?);
        if cols == 0 {
            return Err(anchor.misfit("rows of at least one element"));
        }
        let outcome = self.options.prepare(&mut call, &anchor.shape()[..anchor.shape().len() - 1], loss)?;

        let losses = outcome.room_for(&mut call, rows)?;
        if rows > 0 {
            let mut matrices = [Matrix::default(); 6];
            for (index, array) in arrays.into_iter().enumerate() {
                matrices[index] =
                    if index < 3 { shape.input(&mut call, array) } else { shape.output(&mut call, array, false) }?;
            }
            let triplets = Members::new(shape.is_pitched(&matrices)).matrices(&matrices).with([outcome.dloss, losses]);
            let triplets = triplets.with(rows).with(cols).with([self.margin, self.eps, outcome.divisor.recip()]);
            let (program, config) = self.variant(gpu, shape, &matrices)?;
            let (kernel, triplets) = (gpu.load(&program)?, triplets.with(outcome.has_each_dloss));
            // SAFETY: that is `Triplets` of triplet.cu, and the variant and its grid were chosen for these matrices.
            unsafe { launch!(gpu, kernel, config, triplets) }?;
        }
        // SAFETY: the kernel has written a loss for each row.
        unsafe { outcome.reduce(&mut call, losses, rows, 0) }?;
        call.finish()
    }

    /// The kernel that it runs on fresh arrays of this shape.
    #[doc(hidden)]
    pub fn program(&self, gpu: &Gpu, shape: [usize; 2]) -> Result<Program> {
        let shape = Rows::new::<T>(shape);
        Ok(self.variant(gpu, shape, &[shape.aligned()])?.0)
    }

    fn variant(&self, gpu: &Gpu, shape: Rows, matrices: &[Matrix]) -> Result<(Program, LaunchConfig)> {
        let program = self.options.specialize(if self.swaps { PROGRAM.entry("triplet_with_swap") } else { PROGRAM });
        let (program, layout) = shape.variant(gpu, program, Passes::Several(3), matrices, &[])?;
        Ok((program, layout.config(shape.rows)?))
    }
}
