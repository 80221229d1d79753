//! A graph convolution: y = graph · x · weights + biases. Each node gets a weighted mean of its neighbours' features.

use cuda_kernels::{Array, Gpu, View, ViewMut, activation_in_place, matmul, sum_rows};
use lesson::Result;

use crate::sparse::Sparse;

/// A layer's x. The words of a paper are mostly zeros, so their product with the weights is one more aggregation.
#[derive(Clone, Copy)]
pub enum Features<'a> {
    Dense(View<'a, f32>),
    /// And its transpose.
    Sparse(&'a [Sparse; 2]),
}

pub struct Layer {
    /// x · weights, and later its gradient. The weights come first, since they usually make the rows shorter.
    messages: Array<f32>,
}

impl Layer {
    pub fn new(gpu: &Gpu, nodes: usize, outputs: usize) -> Result<Self> {
        Ok(Self { messages: gpu.zeros([nodes, outputs])? })
    }

    pub fn forward(
        &mut self,
        gpu: &Gpu,
        graph: &Sparse,
        x: Features,
        [weights, biases]: [View<f32>; 2],
        mut y: ViewMut<f32>,
    ) -> Result<()> {
        match x {
            Features::Dense(x) => matmul(x, weights).run(gpu, &mut self.messages)?,
            Features::Sparse([x, _]) => x.times(gpu, weights, self.messages.view_mut())?,
        }
        graph.times(gpu, self.messages.view(), y.view_mut())?;
        Ok(activation_in_place(cuda_kernels::Activation::Identity).bias(biases).run(gpu, y)?)
    }

    /// Gradients go back along the edges that messages came by. That is the transposed graph, which here is the same.
    pub fn backward(
        &mut self,
        gpu: &Gpu,
        graph: &Sparse,
        x: Features,
        dy: View<f32>,
        [dweights, dbiases]: [ViewMut<f32>; 2],
    ) -> Result<()> {
        sum_rows(dy).run(gpu, dbiases)?;
        graph.times(gpu, dy, self.messages.view_mut())?;
        match x {
            Features::Dense(x) => Ok(matmul(x.t(), &self.messages).run(gpu, dweights)?),
            Features::Sparse([_, transposed]) => transposed.times(gpu, self.messages.view(), dweights),
        }
    }

    /// After `backward`, the gradient of x, which the first layer does not need.
    pub fn send_back(&self, gpu: &Gpu, weights: View<f32>, dx: ViewMut<f32>) -> Result<()> {
        Ok(matmul(&self.messages, weights.t()).run(gpu, dx)?)
    }
}
