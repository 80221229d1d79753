//! One step of training: the gradient of a batch, clipping, and AdamW.
//!
//! In mixed precision the model reads a BF16 copy of the weights. The optimizer changes FP32 master weights, because
//! BF16 has 8 bits of precision, and would lose any update below 0.4% of a weight.

use cuda_kernels::*;

use crate::config::Config;
use crate::model::Model;

pub const BETAS: [f32; 2] = [0.9, 0.95];

/// All that a run must keep in order to go on.
pub struct State {
    pub weights: Array<f32>,
    /// AdamW's running means of the gradients, and of their squares.
    pub moments: [Array<f32>; 2],
    pub steps: Array<u64>,
}

/// What changes from step to step is all in arrays, so one graph serves for every step.
pub struct Trainer<T> {
    config: Config,
    pub model: Model<T>,
    pub state: State,
    working: Array<T>,
    gradients: Array<f32>,
    /// Passes × batch × tokens. A step adds up the gradients of its passes.
    pub tokens: Array<i32>,
    pub labels: Array<i32>,
    /// One for each pass.
    pub losses: Array<f32>,
    pub learning_rate: Array<f32>,
    /// Of the whole gradient, before clipping.
    pub norm: Array<f32>,
    clip_factor: Array<f32>,
    pub max_norm: f32,
    pub weight_decay: f32,
    /// The share of the whole batch that one pass has.
    pub share: f32,
}

impl<T: Float> Trainer<T> {
    /// Queues the forward and backward passes. `finished` gets each part of the gradient once it is whole.
    pub fn find_gradient<E: From<Error>>(
        &mut self,
        gpu: &Gpu,
        mut finished: impl FnMut(ViewMut<f32>) -> Result<(), E>,
    ) -> Result<(), E> {
        fill(0.0).run(gpu, &mut self.gradients)?;
        let passes = self.losses.len();
        for pass in 0..passes {
            self.find_loss(gpu, pass)?;
            let mut if_last = |part: ViewMut<f32>| if pass + 1 == passes { finished(part) } else { Ok(()) };
            let tokens = self.tokens.view().select(0, pass)?;
            self.model.backward(gpu, self.working.view(), tokens, &mut self.gradients, &mut if_last)?;
        }
        Ok(())
    }

    /// Queues one forward pass.
    pub fn find_loss(&mut self, gpu: &Gpu, pass: usize) -> Result<()> {
        let logits = self.model.forward(gpu, self.working.view(), self.tokens.view().select(0, pass)?)?;
        let labels = self.labels.view().select(0, pass)?.reshape([logits.shape()[0]])?;
        cross_entropy_in_place(logits, labels)
            .dloss(self.share)
            .run(gpu, self.losses.view_mut().slice(0, pass..pass + 1)?)
    }

    /// Queues a forward pass on other tokens, for a loss of the caller's own.
    pub fn logits(&mut self, gpu: &Gpu, tokens: View<i32>) -> Result<ViewMut<'_, T>> {
        self.model.forward(gpu, self.working.view(), tokens)
    }

    /// Queues the rest of that step, once the loss has replaced the [`logits`](Self::logits) by their gradient.
    pub fn learn_from_logits(&mut self, gpu: &Gpu, tokens: View<i32>) -> Result<()> {
        fill(0.0).run(gpu, &mut self.gradients)?;
        self.model.backward(gpu, self.working.view(), tokens, &mut self.gradients, &mut |_| Ok::<(), Error>(()))?;
        self.update(gpu)
    }

    /// Queues the optimizer. Fused, it clips each gradient as it reads it, and rounds each weight as it writes it.
    pub fn update(&mut self, gpu: &Gpu) -> Result<()> {
        let State { weights, moments: [m, v], steps } = &mut self.state;
        increment(1).run(gpu, &mut *steps)?;
        if self.model.fuses {
            gradient_norm(&self.gradients)
                .clip_factor(self.max_norm, &mut self.clip_factor)
                .run(gpu, &mut self.norm)?;
        } else {
            clip_gradients_in_place(self.max_norm).norm(&mut self.norm).run(gpu, &mut self.gradients)?;
        }
        let biases_and_norms = self.config.tensors().into_iter().filter(|tensor| tensor.shape.len() == 1);
        let optimizer = adamw(&self.gradients, &self.learning_rate, &*steps)
            .betas(BETAS[0], BETAS[1])
            .weight_decay(self.weight_decay)
            .no_decay(biases_and_norms.map(|tensor| tensor.range));
        if self.model.fuses {
            return optimizer.gradient_scale(&self.clip_factor).working_copy(&mut self.working).run(gpu, weights, m, v);
        }
        optimizer.run(gpu, weights, m, v)?;
        self.round_weights(gpu)
    }

    /// Queues a whole step on one device.
    pub fn step(&mut self, gpu: &Gpu) -> Result<()> {
        self.find_gradient(gpu, |_| Ok::<(), Error>(()))?;
        self.update(gpu)
    }

    /// Makes the model's copy of the weights, after the master weights have been set.
    pub fn round_weights(&mut self, gpu: &Gpu) -> Result<()> {
        cast(&self.state.weights).run(gpu, &mut self.working)
    }

    pub fn working_weights(&self) -> &Array<T> {
        &self.working
    }

    /// With all weights zero.
    pub fn new(gpu: &Gpu, config: Config, shape @ [passes, batch, tokens]: [usize; 3]) -> Result<Self> {
        let flat = || gpu.zeros([config.parameters()]);
        Ok(Self {
            config,
            model: Model::new(gpu, config, [batch, tokens])?,
            state: State { weights: flat()?, moments: [flat()?, flat()?], steps: gpu.zeros([1])? },
            working: gpu.zeros([config.parameters()])?,
            gradients: flat()?,
            tokens: gpu.zeros(shape)?,
            labels: gpu.zeros(shape)?,
            losses: gpu.zeros([passes])?,
            learning_rate: gpu.zeros([1])?,
            norm: gpu.zeros([1])?,
            clip_factor: gpu.zeros([1])?,
            max_norm: 1.0,
            weight_decay: 0.1,
            share: 1.0 / passes as f32,
        })
    }

    /// The memory that it needs, for passes of this many tokens.
    pub fn bytes(config: Config, tokens: f64) -> f64 {
        config.parameters() as f64 * (16 + size_of::<T>()) as f64 + tokens * Model::<T>::bytes_per_token(config) as f64
    }
}
