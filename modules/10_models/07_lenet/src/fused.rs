//! Launches the two kernels of `4_fused.cu`.

use cuda_kernels::{Array, Gpu};
use cudarc::driver::CudaFunction;
use digits::{Batch, MOMENTUM, Network, Parameters};
use lesson::{Kernel, Result, Rung, grid, launch};

use crate::layers::{LayerByLayer, Ours, WIDTHS, layout};

pub const FUSED: Rung = lesson::rung!("4_fused.cu");

pub struct Fused {
    learn: CudaFunction,
    descend: CudaFunction,
    /// A `Share` for each image.
    shares: Array<f32>,
    /// Scoring is a small part of training, and is left to the library.
    scorer: LayerByLayer<Ours>,
}

impl Fused {
    pub fn new(gpu: &Gpu, batch: usize, file: &Kernel) -> Result<Self> {
        let of_convolutions = layout().ranges(2)[0].start;
        let of_dense_layers: usize = WIDTHS.windows(2).flatten().sum();
        Ok(Self {
            learn: file.function("fused")?,
            descend: file.function("descend")?,
            shares: gpu.zeros([batch, of_convolutions + of_dense_layers])?,
            scorer: LayerByLayer::new(gpu, batch, Ours)?,
        })
    }
}

impl Network for Fused {
    fn score(&mut self, gpu: &Gpu, images: &Array<f32>, weights: &Array<f32>) -> Result<&Array<f32>> {
        self.scorer.score(gpu, images, weights)
    }

    fn learn(&mut self, gpu: &Gpu, batch: &Batch, parameters: &mut Parameters, losses: &mut Array<f32>) -> Result<()> {
        let (count, Parameters { weights, velocity, .. }) = (losses.len(), &*parameters);
        let (per_image, per_parameter) = (grid::blocks(count, 512)?, grid::blocks(weights.len().div_ceil(128), 128)?);
        let [images, rate, weights, velocity, shares, losses] =
            [&batch.images, &batch.learning_rate, weights, velocity, &self.shares, losses].map(Array::address);
        // SAFETY: the arguments match the kernels', the layout is their `LeNet`, and each image has a share and a loss.
        unsafe {
            launch!(gpu, self.learn, per_image, images, batch.labels.address(), weights, losses, shares)?;
            launch!(gpu, self.descend, per_parameter, shares, count as i32, rate, MOMENTUM, velocity, weights)?;
        }
        Ok(())
    }
}
