//! A network of one hidden layer, of which each step updates only a random part.

use cuda_kernels::{Activation::Relu, Array, Gpu, Reduction, cross_entropy, fill, increment, matmul};
use digits::{Batch, CLASSES, Layout, MOMENTUM, Network, PIXELS, Parameters};
use lesson::{Kernel, Result, Rung, grid, launch};

use crate::samplers::{CUT_OFF, Distinct};

pub const UPDATE: Rung = lesson::rung!("update.cu");
const HIDDEN: usize = 128;

pub fn layout() -> Layout {
    Layout::new("weighted_sampling").layer("hidden", &[PIXELS, HIDDEN], HIDDEN).layer(
        "scores",
        &[HIDDEN, CLASSES],
        CLASSES,
    )
}

#[derive(Clone, Copy, PartialEq)]
pub enum Picking {
    BySize,
    Uniformly,
}

/// The first layer has 99% of the parameters, so that is where it picks. The second is updated whole.
pub struct PartlyUpdated {
    layout: Layout,
    picking: Picking,
    sampler: Distinct,
    update: Kernel,
    seed: Array<u64>,
    ones: Array<f32>,
    /// For each layer.
    picks: [Array<i32>; 2],
    hidden: Array<f32>,
    scores: Array<f32>,
    dhidden: Array<f32>,
    dscores: Array<f32>,
}

impl PartlyUpdated {
    pub fn new(gpu: &Gpu, batch: usize, picking: Picking, share: f32, seed: u64) -> Result<Self> {
        let (items, all_of_second) = ((PIXELS + 1) * HIDDEN, Vec::from_iter(0..((HIDDEN + 1) * CLASSES) as i32));
        let (draws, rows) =
            (((share * items as f32).round() as usize).max(1), |columns: usize| gpu.zeros([batch, columns]));
        let mut ones = gpu.zeros([items])?;
        fill(1.0).run(gpu, &mut ones)?;
        Ok(Self {
            layout: layout(),
            picking,
            sampler: Distinct::new(gpu, [items, draws], &CUT_OFF.load(gpu.context())?, true)?,
            update: UPDATE.load(gpu.context())?,
            seed: gpu.upload(&[seed << 32], [1])?,
            ones,
            picks: [gpu.zeros([draws])?, gpu.upload(&all_of_second, [all_of_second.len()])?],
            hidden: rows(HIDDEN)?,
            scores: rows(CLASSES)?,
            dhidden: rows(HIDDEN)?,
            dscores: rows(CLASSES)?,
        })
    }
}

impl Network for PartlyUpdated {
    fn score(&mut self, gpu: &Gpu, images: &Array<f32>, weights: &Array<f32>) -> Result<&Array<f32>> {
        let ([w1, b1], [w2, b2]) = (self.layout.views(weights.view(), 0)?, self.layout.views(weights.view(), 1)?);
        matmul(images, w1).bias(b1).activation(Relu).run(gpu, &mut self.hidden)?;
        matmul(&self.hidden, w2).bias(b2).run(gpu, &mut self.scores)?;
        Ok(&self.scores)
    }

    fn learn(&mut self, gpu: &Gpu, batch: &Batch, parameters: &mut Parameters, losses: &mut Array<f32>) -> Result<()> {
        let (Parameters { weights, velocity, .. }, images) = (&*parameters, losses.len());
        self.score(gpu, &batch.images, weights)?;
        let each_loss = cross_entropy(&self.scores, &batch.labels).reduction(Reduction::None);
        each_loss.dloss(1.0 / images as f32).gradient(&mut self.dscores).run(gpu, losses)?;
        let [w2, _] = self.layout.views(weights.view(), 1)?;
        matmul(&self.dscores, w2.t()).activation_gradient(Relu, &self.hidden).run(gpu, &mut self.dhidden)?;

        // The seed is on the device, so each replay of the step's graph picks anew.
        increment(1).run(gpu, &mut self.seed)?;
        let sizes = if self.picking == Picking::BySize {
            weights.view().slice(0, 0..self.ones.len())?
        } else {
            self.ones.view()
        };
        self.sampler.draw(gpu, sizes, &self.seed, self.picks[0].view_mut())?;

        for (layer, x, dy) in [(0, &batch.images, &self.dhidden), (1, &self.hidden, &self.dscores)] {
            let (picks, start) = (&self.picks[layer], size_of::<f32>() * self.layout.ranges(layer)[0].start);
            let [count, images, inputs, outputs] = grid::as_ints([picks.len(), images, x.shape()[1], dy.shape()[1]])?;
            let (config, [velocity, weights]) =
                (grid::thread_for_each(picks.len())?, [velocity, weights].map(|flat| flat.address() + start as u64));
            let [picks, x, dy, rate] = [picks.address(), x.address(), dy.address(), batch.learning_rate.address()];
            // SAFETY: the arguments match the kernel's, and the picks are among this layer's weights and biases.
            unsafe {
                launch!(
                    gpu,
                    self.update,
                    config,
                    picks,
                    count,
                    x,
                    dy,
                    images,
                    inputs,
                    outputs,
                    rate,
                    MOMENTUM,
                    velocity,
                    weights
                )
            }?;
        }
        Ok(())
    }
}
