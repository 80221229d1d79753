//! What SGD keeps of a network.

use cuda_kernels::{Array, Gpu, sgd};
use lesson::Result;

/// The share of its velocity that SGD keeps from one step to the next.
pub const MOMENTUM: f32 = 0.9;

/// Three flat arrays of one [`Layout`](crate::Layout).
pub struct Parameters {
    /// The weights and biases.
    pub weights: Array<f32>,
    /// Room for the gradient of one batch.
    pub gradients: Array<f32>,
    /// The gradients so far, each multiplied by [`MOMENTUM`] for every step since.
    pub velocity: Array<f32>,
}

impl Parameters {
    pub(crate) fn new(gpu: &Gpu, weights: &[f32]) -> Result<Self> {
        let shape = [weights.len()];
        Ok(Self { weights: gpu.upload(weights, shape)?, gradients: gpu.zeros(shape)?, velocity: gpu.zeros(shape)? })
    }

    /// The library's SGD, on the gradients that are there.
    pub fn descend(&mut self, gpu: &Gpu, learning_rate: &Array<f32>) -> Result<()> {
        Ok(sgd(&self.gradients, learning_rate).momentum(MOMENTUM, &mut self.velocity).run(gpu, &mut self.weights)?)
    }
}
