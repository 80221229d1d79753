//! GPT-2, forward and backward. `dx` is the gradient of the loss with respect to `x`.

use cuda_kernels::*;

use crate::blocks::{Blocks, Normed, as_heads};
use crate::config::Config;

/// The activations of one batch. Each array has a row for each of its tokens.
pub struct Model<T> {
    config: Config,
    pub fuses: bool,
    /// Whether to take the slower attention whose last bits never vary.
    pub repeats: bool,
    batch: usize,
    /// The residual stream before each layer, and after the last.
    streams: Vec<Array<T>>,
    saved: Vec<Saved<T>>,
    last: Normed<T>,
    /// Each row is padded, so that the next starts at a multiple of 128 bytes.
    logits: Array<T>,
    // The backward pass keeps nothing of a layer, so one set of these serves them all.
    dstream: Array<T>,
    dbranch: Array<T>,
    dqkv: Array<T>,
    dbefore: Array<T>,
}

/// What a layer's forward pass keeps for its backward pass.
struct Saved<T> {
    attention_input: Normed<T>,
    qkv: Array<T>,
    /// Of each query's scores. From it the backward pass makes the softmax again.
    log_sum_exp: Array<f32>,
    mixed: Array<T>,
    /// The residual stream between attention and the MLP.
    middle: Array<T>,
    mlp_input: Normed<T>,
    before: Array<T>,
    hidden: Array<T>,
}

impl<T: Float> Model<T> {
    /// Returns a row of logits for each of `tokens`, which are batch × tokens. A loss must replace them by their gradient:
    /// at 32 × 1024 tokens they are 3.3 GB, and a second such array is worth avoiding.
    pub fn forward(&mut self, gpu: &Gpu, weights: View<T>, tokens: View<i32>) -> Result<ViewMut<'_, T>> {
        let (config, batch, rows) = (self.config, self.batch, tokens.len());
        let (blocks, outer) = (Blocks { gpu, config, fuses: self.fuses }, config.outer(weights)?);

        let embedded = self.streams[0].view_mut().reshape([batch, rows / batch, config.width])?;
        embedding(outer.words, tokens).positions(outer.places).run(gpu, embedded)?;
        for (number, s) in self.saved.iter_mut().enumerate() {
            let w = config.layer(weights, number)?;
            let (earlier, later) = self.streams.split_at_mut(number + 1);
            let (input, output) = (&earlier[number], &mut later[0]);

            blocks.norm(input, w.attention_norm, &mut s.attention_input)?;
            blocks.linear(&s.attention_input.y, w.qkv, &mut s.qkv)?;
            let [q, k, v] = as_heads(s.qkv.view(), batch, config.heads)?;
            let [mixed] = as_heads(s.mixed.view_mut(), batch, config.heads)?;
            attention(q, k, v).causal().log_sum_exp(&mut s.log_sum_exp).run(gpu, mixed)?;
            blocks.linear_plus(&s.mixed, w.out, input, &mut s.middle)?;

            blocks.norm(&s.middle, w.mlp_norm, &mut s.mlp_input)?;
            blocks.linear_gelu(&s.mlp_input.y, w.up, &mut s.before, &mut s.hidden)?;
            blocks.linear_plus(&s.hidden, w.down, &s.middle, output)?;
        }
        blocks.norm(&self.streams[config.layers], outer.norm, &mut self.last)?;
        let mut logits = self.logits.view_mut().slice(1, 0..config.vocabulary)?;
        matmul(&self.last.y, outer.words.t()).run(gpu, &mut logits)?;
        Ok(logits)
    }

    /// The same steps in reverse. It adds to `gradients`, and gives `finished` each part of them as soon as it is whole.
    pub fn backward<E: From<Error>>(
        &mut self,
        gpu: &Gpu,
        weights: View<T>,
        tokens: View<i32>,
        gradients: &mut Array<f32>,
        finished: &mut impl FnMut(ViewMut<f32>) -> Result<(), E>,
    ) -> Result<(), E> {
        let Self { config, batch, ref mut dstream, ref mut dbranch, ref mut dqkv, ref mut dbefore, .. } = *self;
        let (blocks, w, dw) =
            (Blocks { gpu, config, fuses: self.fuses }, config.outer(weights)?, config.outer(gradients.view_mut())?);

        let dlogits = self.logits.view().slice(1, 0..config.vocabulary)?;
        matmul(dlogits.t(), &self.last.y).accumulate().run(gpu, dw.words)?;
        matmul(dlogits, w.words).run(gpu, &mut *dbranch)?;
        fill(T::default()).run(gpu, &mut *dstream)?;
        blocks.norm_backward((&self.streams[config.layers], &self.last), (w.norm, dw.norm), dbranch, dstream)?;

        for (number, s) in self.saved.iter().enumerate().rev() {
            let (w, dw) = (config.layer(weights, number)?, config.layer(gradients.view_mut(), number)?);

            blocks.linear_backward((&s.hidden, Some(&s.before)), (w.down, dw.down), dstream, dbefore)?;
            blocks.linear_backward((&s.mlp_input.y, None), (w.up, dw.up), dbefore, dbranch)?;
            blocks.norm_backward((&s.middle, &s.mlp_input), (w.mlp_norm, dw.mlp_norm), dbranch, dstream)?;

            blocks.linear_backward((&s.mixed, None), (w.out, dw.out), dstream, dbranch)?;
            let [q, k, v] = as_heads(s.qkv.view(), batch, config.heads)?;
            let [dq, dk, dv] = as_heads(dqkv.view_mut(), batch, config.heads)?;
            let ([mixed], [dmixed]) =
                (as_heads(s.mixed.view(), batch, config.heads)?, as_heads(dbranch.view(), batch, config.heads)?);
            let attention = attention_backward(dmixed, q, k, v, mixed, &s.log_sum_exp).causal();
            if self.repeats { attention.repeatable() } else { attention }.run(gpu, dq, dk, dv)?;
            blocks.linear_backward((&s.attention_input.y, None), (w.qkv, dw.qkv), dqkv, dbranch)?;
            let norms = (w.attention_norm, dw.attention_norm);
            blocks.norm_backward((&self.streams[number], &s.attention_input), norms, dbranch, dstream)?;

            finished(gradients.view_mut().slice(0, config.layer_range(number))?)?;
        }

        let dw = config.outer(gradients.view_mut())?;
        let dembedded = dstream.view().reshape([batch, tokens.len() / batch, config.width])?;
        embedding_backward(dembedded, tokens).positions(dw.places).accumulate().run(gpu, dw.words)?;
        finished(gradients.view_mut().slice(0, config.outer_range())?)
    }

    pub fn new(gpu: &Gpu, config: Config, [batch, tokens]: [usize; 2]) -> Result<Self> {
        let (width, hidden) = (config.width, config.hidden());
        let rows = |columns: usize| gpu.zeros([batch * tokens, columns]);
        let saved = |_| {
            Ok(Saved {
                attention_input: Normed::new(gpu, batch * tokens, width)?,
                qkv: rows(3 * width)?,
                log_sum_exp: gpu.zeros([batch, config.heads, tokens])?,
                mixed: rows(width)?,
                middle: rows(width)?,
                mlp_input: Normed::new(gpu, batch * tokens, width)?,
                before: rows(hidden)?,
                hidden: rows(hidden)?,
            })
        };
        Ok(Self {
            config,
            fuses: true,
            repeats: false,
            batch,
            streams: (0..=config.layers).map(|_| rows(width)).collect::<Result<_>>()?,
            saved: (0..config.layers).map(saved).collect::<Result<_>>()?,
            last: Normed::new(gpu, batch * tokens, width)?,
            logits: rows(config.vocabulary.next_multiple_of(64))?,
            dstream: rows(width)?,
            dbranch: rows(width)?,
            dqkv: rows(3 * width)?,
            dbefore: rows(hidden)?,
        })
    }

    /// The memory that each token of a batch takes, with an allowance for the library's scratch memory.
    pub fn bytes_per_token(config: Config) -> usize {
        let (width, hidden) = (config.width, config.hidden());
        let of_layer = (8 * width + 2 * hidden) * size_of::<T>() + (4 + config.heads) * size_of::<f32>();
        config.layers * of_layer + (16 * width + 2 * hidden + config.vocabulary + 64) * size_of::<T>()
    }
}
