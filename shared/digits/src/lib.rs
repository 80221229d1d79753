//! MNIST and its like: the files, batches on the device, and the training loop of the lessons that learn from them.
//!
//! A lesson writes a [`Network`]. [`Train`] is then its `train` command, and [`Case`] checks it against the CPU.

mod check;
mod dataset;
mod feeder;
mod fetch;
mod idx;
mod parameters;
#[doc(hidden)]
pub mod testing;
mod train;

pub use check::{Case, Judged, Sample, Scores};
use cuda_kernels::{Array, Gpu};
pub use feeder::Batch;
use lesson::Result;
pub use parameters::{MOMENTUM, Parameters};
pub use tensors::Layout;
pub use train::{Recipe, Session, Train};

/// The height and the width of an image.
pub const SIDE: usize = 28;
/// Its pixels.
pub const PIXELS: usize = SIDE * SIDE;
/// Labels run from 0 to one less.
pub const CLASSES: usize = 10;

/// A classifier, with its activations for batches of one size. Its calls only queue work, so they can be captured.
pub trait Network {
    /// One step of SGD with momentum on the mean loss of a batch. Also writes the loss of each image.
    fn learn(&mut self, gpu: &Gpu, batch: &Batch, parameters: &mut Parameters, losses: &mut Array<f32>) -> Result<()>;

    /// Returns a row of [`CLASSES`] scores for each image, of which the largest is its answer.
    fn score(&mut self, gpu: &Gpu, images: &Array<f32>, weights: &Array<f32>) -> Result<&Array<f32>>;
}
