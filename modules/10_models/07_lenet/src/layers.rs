//! LeNet-5 layer by layer: two convolutions, each with a max-pool and ReLU, and three dense layers.

use cuda_kernels::Activation::{Identity, Relu};
use cuda_kernels::*;
use digits::{Batch, CLASSES, Layout, Network, Parameters, SIDE};
use lesson::Result;

/// Each convolution's input planes, their side, its padding and its output planes.
pub const CONVOLUTIONS: [[usize; 4]; 2] = [[1, SIDE, 2, 6], [6, 14, 0, 16]];
pub const WINDOW: usize = 5;
/// The dense layers' first input, and each one's output.
pub const WIDTHS: [usize; 4] = [400, 120, 84, CLASSES];
const POOL: [usize; 2] = [2, 2];

/// With PyTorch's shapes.
pub fn layout() -> Layout {
    let mut layout = Layout::new("lenet");
    for (number, [inputs, _, _, outputs]) in (1..).zip(CONVOLUTIONS) {
        layout = layout.layer(&format!("conv{number}"), &[outputs, inputs, WINDOW, WINDOW], outputs);
    }
    (1..4).fold(layout, |layout, n| layout.layer(&format!("fc{n}"), &[WIDTHS[n], WIDTHS[n - 1]], WIDTHS[n]))
}

/// The three passes of each convolution, which may be the library's or cuDNN's.
pub trait Convolve {
    fn forward(&mut self, gpu: &Gpu, layer: usize, x: View<f32>, w: View<f32>, y: ViewMut<f32>) -> Result<()>;
    fn to_input(&mut self, gpu: &Gpu, layer: usize, dy: View<f32>, w: View<f32>, dx: ViewMut<f32>) -> Result<()>;
    fn to_weights(&mut self, gpu: &Gpu, layer: usize, dy: View<f32>, x: View<f32>, dw: ViewMut<f32>) -> Result<()>;
}

pub struct Ours;

impl Convolve for Ours {
    fn forward(&mut self, gpu: &Gpu, layer: usize, x: View<f32>, w: View<f32>, y: ViewMut<f32>) -> Result<()> {
        Ok(conv2d(x, w).padding([CONVOLUTIONS[layer][2]; 2]).run(gpu, y)?)
    }

    fn to_input(&mut self, gpu: &Gpu, layer: usize, dy: View<f32>, w: View<f32>, dx: ViewMut<f32>) -> Result<()> {
        Ok(conv2d_backward_input(dy, w).padding([CONVOLUTIONS[layer][2]; 2]).run(gpu, dx)?)
    }

    fn to_weights(&mut self, gpu: &Gpu, layer: usize, dy: View<f32>, x: View<f32>, dw: ViewMut<f32>) -> Result<()> {
        Ok(conv2d_backward_weights(dy, x).padding([CONVOLUTIONS[layer][2]; 2]).run(gpu, dw)?)
    }
}

/// A convolution's result, which the backward pass replaces by its gradient, and where the pool found each maximum.
struct Planes {
    convolved: Array<f32>,
    winners: Array<u32>,
}

pub struct LayerByLayer<C> {
    convolve: C,
    layout: Layout,
    planes: [Planes; 2],
    /// The output of each of the five layers, and its gradient.
    outputs: Vec<Array<f32>>,
    gradients: Vec<Array<f32>>,
}

impl<C> LayerByLayer<C> {
    pub fn new(gpu: &Gpu, batch: usize, convolve: C) -> Result<Self> {
        let sides = CONVOLUTIONS.map(|[_, side, padding, planes]| (planes, side + 2 * padding + 1 - WINDOW));
        let pooled = sides.map(|(planes, side)| vec![batch, planes, side / 2, side / 2]);
        let [first, second] = [0, 1].map(|layer| -> Result<_> {
            let (planes, side) = sides[layer];
            Ok(Planes { convolved: gpu.zeros([batch, planes, side, side])?, winners: gpu.zeros(&pooled[layer])? })
        });
        let shapes = || pooled.iter().cloned().chain(WIDTHS[1..].iter().map(|&width| vec![batch, width]));
        let arrays = || shapes().map(|shape| gpu.zeros(shape)).collect::<cuda_kernels::Result<_>>();
        Ok(Self { convolve, layout: layout(), planes: [first?, second?], outputs: arrays()?, gradients: arrays()? })
    }
}

/// What a layer reads: the images, or the last layer's output. For a dense layer each image is one row.
fn input<'a>(layer: usize, images: &'a Array<f32>, outputs: &'a [Array<f32>]) -> Result<View<'a, f32>> {
    let batch = images.shape()[0];
    Ok(match layer {
        0 => images.view().reshape([batch, 1, SIDE, SIDE])?,
        1 => outputs[0].view(),
        _ => outputs[layer - 1].view().reshape([batch, WIDTHS[layer - 2]])?,
    })
}

impl<C: Convolve> Network for LayerByLayer<C> {
    fn score(&mut self, gpu: &Gpu, images: &Array<f32>, weights: &Array<f32>) -> Result<&Array<f32>> {
        for layer in 0..5 {
            let (earlier, later) = self.outputs.split_at_mut(layer);
            let (x, [w, bias], y) =
                (input(layer, images, earlier)?, self.layout.views(weights.view(), layer)?, &mut later[0]);
            if let Some(Planes { convolved, winners }) = self.planes.get_mut(layer) {
                self.convolve.forward(gpu, layer, x, w, convolved.view_mut())?;
                // The bias and ReLU keep the order of a cell's four values, so they can wait until one is left.
                max_pool2d(&*convolved, POOL).indices(winners).run(gpu, &mut *y)?;
                activation_in_place(Relu).channel_bias(bias).run(gpu, y)?;
            } else {
                matmul(x, w.t()).bias(bias).activation(if layer < 4 { Relu } else { Identity }).run(gpu, y)?;
            }
        }
        Ok(&self.outputs[4])
    }

    fn learn(&mut self, gpu: &Gpu, batch: &Batch, parameters: &mut Parameters, losses: &mut Array<f32>) -> Result<()> {
        self.score(gpu, &batch.images, &parameters.weights)?;
        let each_loss = cross_entropy(&self.outputs[4], &batch.labels).reduction(Reduction::None);
        each_loss.dloss(1.0 / losses.len() as f32).gradient(&mut self.gradients[4]).run(gpu, losses)?;

        for layer in (0..5).rev() {
            let (earlier, later) = self.gradients.split_at_mut(layer);
            let (x, dy) = (input(layer, &batch.images, &self.outputs)?, &later[0]);
            let [w, _] = self.layout.views(parameters.weights.view(), layer)?;
            let [dw, dbias] = self.layout.views(parameters.gradients.view_mut(), layer)?;
            if let Some(Planes { convolved, winners }) = self.planes.get_mut(layer) {
                sum_channels(dy).run(gpu, dbias)?;
                max_pool2d_backward(dy, &*winners, POOL).run(gpu, &mut *convolved)?;
                self.convolve.to_weights(gpu, layer, convolved.view(), x, dw)?;
                if let Some(dx) = earlier.last_mut() {
                    self.convolve.to_input(gpu, layer, convolved.view(), w, dx.view_mut())?;
                    activation_backward_in_place(Relu, x).run(gpu, dx)?;
                }
            } else {
                sum_rows(dy).run(gpu, dbias)?;
                matmul(dy.t(), x).run(gpu, dw)?;
                matmul(dy, w)
                    .activation_gradient(Relu, x)
                    .run(gpu, earlier[layer - 1].view_mut().reshape(x.shape())?)?;
            }
        }
        parameters.descend(gpu, &batch.learning_rate)
    }
}
