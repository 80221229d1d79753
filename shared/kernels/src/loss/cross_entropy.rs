//! Softmax cross-entropy.

use cuda_kernels_runtime::Program;
use cudarc::driver::{CudaFunction, LaunchConfig};

use super::LOSS_HEADERS;
use super::reduction::{Options, count_labels, loss_options};
use crate::pitch::{Matrix, Members, Passes, Rows};
use crate::{Error, Float, Gpu, Reduction, Result, View, ViewMut};

/// The file of every [`CrossEntropy`].
pub const CROSS_ENTROPY: Program = program!("cross_entropy.cu").headers(LOSS_HEADERS).entry("on_chip");

/// `−ln softmax(logits)[label]`, with a term for each row. `logits` is `[..., classes]`, and `labels` is `[...]`.
///
/// A label that is neither a class nor the ignored one makes its row's loss and gradient NaN.
pub fn cross_entropy<'a, T: Float>(
    logits: impl Into<View<'a, T>>,
    labels: impl Into<View<'a, i32>>,
) -> CrossEntropy<'a, T> {
    CrossEntropy::new(Logits::Read(logits.into()), labels.into())
}

/// As [`cross_entropy`], and the gradient replaces the logits, which are often a model's largest array.
pub fn cross_entropy_in_place<'a, T: Float>(
    logits: impl Into<ViewMut<'a, T>>,
    labels: impl Into<View<'a, i32>>,
) -> CrossEntropy<'a, T> {
    CrossEntropy::new(Logits::Replaced(logits.into()), labels.into())
}

enum Logits<'a, T> {
    Read(View<'a, T>),
    Replaced(ViewMut<'a, T>),
}

/// See [`cross_entropy`].
#[must_use = "nothing happens until `run`"]
pub struct CrossEntropy<'a, T> {
    logits: Logits<'a, T>,
    labels: View<'a, i32>,
    dlogits: Option<ViewMut<'a, T>>,
    ignore_index: i32,
    options: Options<'a>,
    launches: Option<&'a [(CudaFunction, LaunchConfig)]>,
}

impl<'a, T: Float> CrossEntropy<'a, T> {
    loss_options!();

    /// Writes the gradient of the logits too.
    pub fn gradient(self, dlogits: impl Into<ViewMut<'a, T>>) -> Self {
        Self { dlogits: Some(dlogits.into()), ..self }
    }

    /// Ignores this label in place of −100. Its rows have no loss and no gradient, and a mean does not count them.
    pub fn ignore_index(self, ignore_index: i32) -> Self {
        Self { ignore_index, ..self }
    }

    /// Queues it. `loss` has one element, or without a reduction the shape of the labels.
    pub fn run(self, gpu: &'a Gpu, loss: impl Into<ViewMut<'a, f32>>) -> Result<()> {
        let mut call = gpu.call()?;
        let (logits, is_in_place) = match self.logits {
            Logits::Read(logits) => (call.read("logits", logits)?, false),
            Logits::Replaced(logits) => (call.write("logits", logits)?, true),
        };
        let (labels, dlogits) = (call.read("labels", self.labels)?, call.write_some("dlogits", self.dlogits)?);
        let (shape, loss) = (Rows::of(logits)?, call.write("loss", loss.into())?);
        let (rows, cols, leading) = (shape.rows, shape.int_cols()?, &logits.shape()[..logits.shape().len() - 1]);
        if cols == 0 {
            return Err(Error::shape("cross-entropy needs at least one class"));
        } else if is_in_place && dlogits.is_some() {
            return Err(Error::argument("the gradient replaces the logits, and cannot go to dlogits too"));
        }
        shape.check_one_for_each(labels, &[], leading)?;
        dlogits.iter().try_for_each(|dlogits| dlogits.must_be(logits.shape()))?;
        let outcome = self.options.prepare(&mut call, leading, loss)?;

        let matrices = match dlogits {
            _ if is_in_place => [shape.output(&mut call, logits, true)?; 2],
            Some(dlogits) => [shape.input(&mut call, logits)?, shape.output(&mut call, dlogits, false)?],
            None => [shape.input(&mut call, logits)?, Matrix::default()],
        };
        let (labels, losses) = (call.dense(labels)?.address, outcome.room_for(&mut call, rows)?);
        let counted = match self.options.reduction {
            // SAFETY: there is a label for each row.
            Reduction::Mean => unsafe { count_labels(&mut call, labels, rows, self.ignore_index) }?,
            _ => 0,
        };
        let batch = Members::new(shape.is_pitched(&matrices)).matrices(&matrices[..1]);
        let batch = batch.with([labels, outcome.dloss, counted, losses]).matrices(&matrices[1..]).with(rows);
        let batch = batch.with([cols, self.ignore_index]).with(outcome.divisor).with(outcome.has_each_dloss);
        // SAFETY: that is `Batch` of labels.cuh, and the shapes were checked. The kernel checks each label before it
        // uses it as an index.
        let launch = |kernel: &CudaFunction, config| unsafe { launch!(gpu, *kernel, config, batch) };
        if let Some(launches) = self.launches {
            launches.iter().try_for_each(|(kernel, config)| launch(kernel, *config))?;
        } else if rows > 0 {
            let (program, config) = variant(gpu, self.options, shape, matrices)?;
            let kernel = gpu.load(&program)?;
            if counted == 0 {
                launch(&kernel, config)?;
            } else {
                // SAFETY: as above. All that came before the count has ended, and `Label` waits for that.
                unsafe { launch_early!(gpu, kernel, config, batch) }?;
            }
        }
        // SAFETY: the kernel has written a loss for each row.
        unsafe { outcome.reduce(&mut call, losses, rows, counted) }?;
        call.finish()
    }

    /// The kernel that it runs on fresh arrays of this shape, with or without a gradient.
    #[doc(hidden)]
    pub fn program(&self, gpu: &Gpu, shape: [usize; 2], has_gradient: bool) -> Result<Program> {
        let shape = Rows::new::<T>(shape);
        let dlogits = if has_gradient { shape.aligned() } else { Matrix::default() };
        Ok(variant(gpu, self.options, shape, [shape.aligned(), dlogits])?.0)
    }

    /// Makes it launch these kernels in turn, in place of its own.
    ///
    /// # Safety
    /// Each must take the `Batch` of its own variant, and on its grid keep within this call's arrays.
    #[doc(hidden)]
    pub unsafe fn with_launches(self, launches: &'a [(CudaFunction, LaunchConfig)]) -> Self {
        Self { launches: Some(launches), ..self }
    }

    fn new(logits: Logits<'a, T>, labels: View<'a, i32>) -> Self {
        Self { logits, labels, dlogits: None, ignore_index: -100, options: Options::DEFAULT, launches: None }
    }
}

fn variant(gpu: &Gpu, options: Options, shape: Rows, matrices: [Matrix; 2]) -> Result<(Program, LaunchConfig)> {
    let passes = if matrices[1].address == 0 { Passes::One } else { Passes::Several(1) };
    let (program, layout) = shape.variant(gpu, options.specialize(CROSS_ENTROPY), passes, &matrices, &[])?;
    Ok((program, layout.config(shape.rows)?))
}
