//! A stack of layers, each a norm, a matrix and ReLU, and each with a loss of its own.

use cuda_kernels::{Activation::Relu, Array, Gpu, fill, layer_norm, layer_norm_backward, matmul, sum_rows};
use cudarc::driver::{CudaFunction, LaunchConfig};
use digits::{Batch, CLASSES, Layout, Network, PIXELS, Parameters};
use lesson::{Error, Kernel, Result, launch};

/// Of the norm.
pub const EPSILON: f32 = 1e-6;

#[derive(Clone, Copy)]
pub struct Design {
    pub layers: usize,
    pub width: usize,
    /// The goodness that parts right labels from wrong ones.
    pub threshold: f32,
    /// How steeply the loss changes there.
    pub sharpness: f32,
}

impl Design {
    pub fn layout(self) -> Result<Layout> {
        let Self { layers, width, .. } = self;
        if layers > 16 || width > 8192 {
            return Err(Error::input(format!("there are {layers} layers of {width} units, and may be 16 of 8192")));
        }
        let add = |layout: Layout, layer: usize| {
            layout.layer(&format!("layers.{layer}"), &[self.inputs(layer), width], width)
        };
        Ok((0..layers).fold(Layout::new("forward_forward"), add))
    }

    fn inputs(self, layer: usize) -> usize {
        if layer == 0 { PIXELS } else { self.width }
    }
}

/// Each array has two rows for each image.
struct Layer {
    normed: Array<f32>,
    statistics: Array<f32>,
    activations: Array<f32>,
}

pub struct Stack {
    design: Design,
    layout: Layout,
    /// Whether each layer's loss also teaches the layers below it.
    backpropagates: bool,
    labelled: Array<f32>,
    layers: Vec<Layer>,
    gradients: Array<f32>,
    /// The gradient of a layer's input after its norm, and before.
    going_back: [Array<f32>; 2],
    scores: Array<f32>,
    write_labels: CudaFunction,
    layer_local: CudaFunction,
    vote: CudaFunction,
}

impl Stack {
    pub fn new(gpu: &Gpu, design: Design, batch: usize, file: &Kernel, backpropagates: bool) -> Result<Self> {
        let (rows, width) = (|columns: usize| gpu.zeros([2 * batch, columns]), design.width);
        let layer = |layer| {
            Ok(Layer {
                normed: rows(design.inputs(layer))?,
                statistics: gpu.zeros([2, 2 * batch])?,
                activations: rows(width)?,
            })
        };
        Ok(Self {
            design,
            layout: design.layout()?,
            backpropagates,
            labelled: rows(PIXELS)?,
            layers: (0..design.layers).map(layer).collect::<Result<_>>()?,
            gradients: rows(width)?,
            going_back: [rows(width)?, rows(width)?],
            scores: gpu.zeros([batch, CLASSES])?,
            write_labels: file.function("write_labels")?,
            layer_local: file.function("layer_local")?,
            vote: file.function("vote")?,
        })
    }

    /// A block for each image, this many times.
    fn blocks(&self, times: u32) -> LaunchConfig {
        LaunchConfig {
            grid_dim: (self.scores.shape()[0] as u32, times, 1),
            block_dim: (128, 1, 1),
            shared_mem_bytes: 0,
        }
    }

    /// The norm hides how good the last layer found its input. Otherwise this one would learn only to read that.
    fn forward(&mut self, gpu: &Gpu, number: usize, weights: &Array<f32>) -> Result<()> {
        let (below, own) = self.layers.split_at_mut(number);
        let (x, layer) = (below.last().map_or(&self.labelled, |layer| &layer.activations), &mut own[0]);
        let [w, bias] = self.layout.views(weights.view(), number)?;
        layer_norm(x).epsilon(EPSILON).statistics(&mut layer.statistics).run(gpu, &mut layer.normed)?;
        Ok(matmul(&layer.normed, w).bias(bias).activation(Relu).run(gpu, &mut layer.activations)?)
    }

    /// Finds a layer's gradient from its own loss, and from what the layer above sent back if `listens`.
    fn teach(
        &mut self,
        gpu: &Gpu,
        number: usize,
        listens: bool,
        flat: &mut Array<f32>,
        losses: &mut Array<f32>,
    ) -> Result<()> {
        let (Design { width, threshold, sharpness, .. }, layer) = (self.design, &self.layers[number]);
        let [y, dy, losses] = [&layer.activations, &self.gradients, losses].map(Array::address);
        let from_above = if listens { self.going_back[1].address() } else { 0 };
        // SAFETY: the arguments match the kernel's. Each array has two rows of this width for each image.
        unsafe {
            launch!(
                gpu,
                self.layer_local,
                self.blocks(1),
                y,
                width as i32,
                threshold,
                sharpness,
                from_above,
                dy,
                losses
            )
        }?;
        let [dw, dbias] = self.layout.views(flat.view_mut(), number)?;
        matmul(layer.normed.t(), &self.gradients).run(gpu, dw)?;
        Ok(sum_rows(&self.gradients).run(gpu, dbias)?)
    }

    /// The backward pass, which forward-forward does without.
    fn send_back(&mut self, gpu: &Gpu, number: usize, weights: &Array<f32>) -> Result<()> {
        let ([w, _], [dnormed, dx]) = (self.layout.views(weights.view(), number)?, &mut self.going_back);
        matmul(&self.gradients, w.t()).run(gpu, &mut *dnormed)?;
        let (x, statistics) = (&self.layers[number - 1].activations, &self.layers[number].statistics);
        Ok(layer_norm_backward(x, statistics, &*dnormed).epsilon(EPSILON).run(gpu, dx)?)
    }

    /// `truth` is the addresses of the labels and the draws, or null to try `guess` and the next.
    fn label(&mut self, gpu: &Gpu, images: &Array<f32>, truth: [u64; 2], guess: i32) -> Result<()> {
        let (images, rows) = (images.address(), self.labelled.address());
        // SAFETY: the arguments match the kernel's. Each image has a label, a draw and two rows.
        Ok(unsafe { launch!(gpu, self.write_labels, self.blocks(2), images, truth[0], truth[1], guess, rows) }?)
    }
}

impl Network for Stack {
    fn learn(&mut self, gpu: &Gpu, batch: &Batch, parameters: &mut Parameters, losses: &mut Array<f32>) -> Result<()> {
        fill(0.0).run(gpu, &mut *losses)?;
        self.label(gpu, &batch.images, [batch.labels.address(), batch.draws.address()], 0)?;
        let layers = self.design.layers;
        for layer in 0..layers {
            self.forward(gpu, layer, &parameters.weights)?;
            if !self.backpropagates {
                self.teach(gpu, layer, false, &mut parameters.gradients, losses)?;
            }
        }
        if self.backpropagates {
            for layer in (0..layers).rev() {
                self.teach(gpu, layer, layer + 1 < layers, &mut parameters.gradients, losses)?;
                if layer > 0 {
                    self.send_back(gpu, layer, &parameters.weights)?;
                }
            }
        }
        parameters.descend(gpu, &batch.learning_rate)
    }

    /// There is no layer of scores. Each label is tried, and scores the goodness of all the layers.
    fn score(&mut self, gpu: &Gpu, images: &Array<f32>, weights: &Array<f32>) -> Result<&Array<f32>> {
        fill(0.0).run(gpu, &mut self.scores)?;
        for guess in (0..CLASSES as i32).step_by(2) {
            self.label(gpu, images, [0; 2], guess)?;
            for layer in 0..self.design.layers {
                self.forward(gpu, layer, weights)?;
                let (y, width) = (self.layers[layer].activations.address(), self.design.width as i32);
                // SAFETY: the arguments match the kernel's, and both guesses are classes.
                unsafe { launch!(gpu, self.vote, self.blocks(2), y, width, guess, self.scores.address()) }?;
            }
        }
        Ok(&self.scores)
    }
}
