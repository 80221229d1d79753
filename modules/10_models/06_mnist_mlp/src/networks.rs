//! One network twice: pixels → hidden units → ReLU → scores.

use cuda_kernels::{Activation::Relu, Array, Gpu, Reduction, cross_entropy, matmul, sum_rows};
use cudarc::driver::{CudaFunction, LaunchConfig};
use digits::{Batch, CLASSES, Layout, MOMENTUM, Network, PIXELS, Parameters};
use lesson::{Error, Kernel, Result, Rung, launch};

pub const OWN_KERNELS: Rung = lesson::rung!("1_own_kernels.cu").entry("forward");
/// With this many, the kernels can still count a batch's hidden units in an `int`.
const MOST_HIDDEN: usize = 1 << 14;

pub fn layout(hidden: usize) -> Result<Layout> {
    if hidden > MOST_HIDDEN {
        return Err(Error::input(format!("the network has {hidden} hidden units, and may have {MOST_HIDDEN}")));
    }
    Ok(Layout::new("mnist_mlp").layer("hidden", &[PIXELS, hidden], hidden).layer("scores", &[hidden, CLASSES], CLASSES))
}

/// On the library.
pub struct OnLibrary {
    layout: Layout,
    hidden: Array<f32>,
    scores: Array<f32>,
    dhidden: Array<f32>,
    dscores: Array<f32>,
}

impl OnLibrary {
    pub fn new(gpu: &Gpu, batch: usize, hidden: usize) -> Result<Self> {
        let rows = |columns: usize| gpu.zeros([batch, columns]);
        Ok(Self {
            layout: layout(hidden)?,
            hidden: rows(hidden)?,
            scores: rows(CLASSES)?,
            dhidden: rows(hidden)?,
            dscores: rows(CLASSES)?,
        })
    }
}

impl Network for OnLibrary {
    fn score(&mut self, gpu: &Gpu, images: &Array<f32>, weights: &Array<f32>) -> Result<&Array<f32>> {
        let ([w1, b1], [w2, b2]) = (self.layout.views(weights.view(), 0)?, self.layout.views(weights.view(), 1)?);
        matmul(images, w1).bias(b1).activation(Relu).run(gpu, &mut self.hidden)?;
        matmul(&self.hidden, w2).bias(b2).run(gpu, &mut self.scores)?;
        Ok(&self.scores)
    }

    fn learn(&mut self, gpu: &Gpu, batch: &Batch, parameters: &mut Parameters, losses: &mut Array<f32>) -> Result<()> {
        self.score(gpu, &batch.images, &parameters.weights)?;
        let each_loss = cross_entropy(&self.scores, &batch.labels).reduction(Reduction::None);
        each_loss.dloss(1.0 / losses.len() as f32).gradient(&mut self.dscores).run(gpu, losses)?;
        let [w2, _] = self.layout.views(parameters.weights.view(), 1)?;
        matmul(&self.dscores, w2.t()).activation_gradient(Relu, &self.hidden).run(gpu, &mut self.dhidden)?;
        for (layer, x, dy) in [(1, &self.hidden, &self.dscores), (0, &batch.images, &self.dhidden)] {
            let [dweights, dbiases] = self.layout.views(parameters.gradients.view_mut(), layer)?;
            matmul(x.t(), dy).run(gpu, dweights)?;
            sum_rows(dy).run(gpu, dbiases)?;
        }
        parameters.descend(gpu, &batch.learning_rate)
    }
}

/// On the lesson's own kernels, with the same arrays.
pub struct OnOwnKernels {
    arrays: OnLibrary,
    forward: CudaFunction,
    loss: CudaFunction,
    to_weights: CudaFunction,
    to_inputs: CudaFunction,
    descend: CudaFunction,
}

impl OnOwnKernels {
    pub fn new(gpu: &Gpu, batch: usize, hidden: usize, file: &Kernel) -> Result<Self> {
        Ok(Self {
            arrays: OnLibrary::new(gpu, batch, hidden)?,
            forward: file.function("forward")?,
            loss: file.function("loss")?,
            to_weights: file.function("backward_to_weights")?,
            to_inputs: file.function("backward_to_inputs")?,
            descend: file.function("descend")?,
        })
    }

    /// The images of a batch, and the pixels, hidden units and classes of each.
    fn sizes(&self) -> [i32; 4] {
        [self.arrays.hidden.shape()[0], PIXELS, self.arrays.hidden.shape()[1], CLASSES].map(|size| size as i32)
    }

    /// The addresses of each layer's weights and biases in a flat array.
    fn layers(&self, flat: &Array<f32>) -> [[u64; 2]; 2] {
        [0, 1].map(|layer| self.arrays.layout.ranges(layer).map(|range| flat.address() + 4 * range.start as u64))
    }
}

fn threads(count: i32) -> LaunchConfig {
    LaunchConfig { grid_dim: ((count as u32).div_ceil(128), 1, 1), block_dim: (128, 1, 1), shared_mem_bytes: 0 }
}

impl Network for OnOwnKernels {
    fn score(&mut self, gpu: &Gpu, images: &Array<f32>, weights: &Array<f32>) -> Result<&Array<f32>> {
        let ([n, pixels, units, classes], [[w1, b1], [w2, b2]]) = (self.sizes(), self.layers(weights));
        let [x, hidden, scores] = [images, &self.arrays.hidden, &self.arrays.scores].map(Array::address);
        // SAFETY: the arguments match the kernel's, and the arrays have these sizes.
        unsafe {
            launch!(gpu, self.forward, threads(n * units), x, w1, b1, hidden, n, pixels, units, 1)?;
            launch!(gpu, self.forward, threads(n * classes), hidden, w2, b2, scores, n, units, classes, 0)?;
        }
        Ok(&self.arrays.scores)
    }

    fn learn(&mut self, gpu: &Gpu, batch: &Batch, parameters: &mut Parameters, losses: &mut Array<f32>) -> Result<()> {
        self.score(gpu, &batch.images, &parameters.weights)?;
        let (OnLibrary { hidden, scores, dhidden, dscores, .. }, Parameters { weights, gradients, velocity }) =
            (&self.arrays, &*parameters);
        let ([n, pixels, units, classes], count) = (self.sizes(), weights.len() as i32);
        let ([_, [w2, _]], [[dw1, _], [dw2, _]]) = (self.layers(weights), self.layers(gradients));
        let [x, hidden, scores, dhidden, dscores] =
            [&batch.images, hidden, scores, dhidden, dscores].map(Array::address);
        let [weights, gradients, velocity, rate] =
            [weights, gradients, velocity, &batch.learning_rate].map(Array::address);
        // SAFETY: as above. Every label is one of the classes.
        unsafe {
            launch!(gpu, self.loss, threads(n), scores, batch.labels.address(), losses.address(), dscores, n, classes)?;
            launch!(gpu, self.to_weights, threads((units + 1) * classes), hidden, dscores, dw2, n, units, classes)?;
            launch!(gpu, self.to_inputs, threads(n * units), hidden, w2, dscores, dhidden, n, units, classes)?;
            launch!(gpu, self.to_weights, threads((pixels + 1) * units), x, dhidden, dw1, n, pixels, units)?;
            launch!(gpu, self.descend, threads(count), gradients, rate, MOMENTUM, velocity, weights, count)?;
        }
        Ok(())
    }
}
