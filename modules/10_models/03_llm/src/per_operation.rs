//! The first rung, and the model at its plainest: a call of the library for each operation.

use cuda_kernels::*;
use models::generation::{Cursor, Decoder};

use crate::config::{Config, Shape};
use crate::weights::{Matrix, Weight, Weights};

/// Activations and the cache have the weights' type, as in PyTorch.
pub struct PerOperation<T> {
    shape: Shape,
    epsilon: f32,
    weights: Weights<T>,
    /// Those of every norm in turn, as the library takes them.
    gains: Array<T>,
    frequencies: Array<f32>,
    pub cache: Array<T>,
    stream: Array<T>,
    normed: Array<T>,
    qkv: Array<T>,
    mixed: Array<T>,
    gate_up: Array<T>,
    hidden: Array<T>,
}

impl<T: Float + Weight> PerOperation<T> {
    pub fn new(gpu: &Gpu, config: &Config, weights: Weights<T>, room: usize) -> Result<Self> {
        let shape = config.shape;
        let mut gains = gpu.zeros([2 * shape.layers + 1, shape.width])?;
        let of_layers = weights.layers.iter().flat_map(|layer| [&layer.attention_gains, &layer.mlp_gains]);
        for (number, wide) in of_layers.chain([&weights.last_gains]).enumerate() {
            cast(wide.view().slice(0, 0..shape.width)?).run(gpu, gains.view_mut().select(0, number)?)?;
        }
        let frequencies: Vec<f32> = config.frequencies.iter().map(|&frequency| frequency as f32).collect();
        let row = |width: usize| gpu.zeros([1, width]);
        Ok(Self {
            shape,
            epsilon: config.epsilon as f32,
            weights,
            gains,
            frequencies: gpu.upload(&frequencies, [frequencies.len()])?,
            cache: gpu.zeros(shape.cache(room))?,
            stream: row(shape.width)?,
            normed: row(shape.width)?,
            qkv: gpu.zeros([1, shape.heads + 2 * shape.groups, 1, shape.head_size])?,
            mixed: row(shape.queries())?,
            gate_up: row(2 * shape.hidden)?,
            hidden: row(shape.hidden)?,
        })
    }

    fn read_one(&mut self, gpu: &Gpu, cursor: &mut Cursor, index: usize) -> Result<()> {
        let Self { weights, stream, normed, qkv, mixed, gate_up, hidden, .. } = self;
        let (Shape { heads, groups, head_size, .. }, position) = (self.shape, &cursor.position);
        let normalize = |number: usize, x: &Array<T>, y: &mut Array<T>| {
            rms_norm(x).weight(self.gains.view().select(0, number)?).epsilon(self.epsilon).run(gpu, y)
        };

        embedding(weights.words.view()?, cursor.tokens.view().slice(0, index..index + 1)?).run(gpu, &mut *stream)?;
        for (number, layer) in weights.layers.iter().enumerate() {
            normalize(2 * number, stream, normed)?;
            linear(normed, &layer.qkv)?.run(gpu, qkv.view_mut().reshape([1, layer.qkv.rows()])?)?;
            let queries_and_keys = qkv.view_mut().slice(1, 0..heads + groups)?;
            rope_in_place(position).inverse_frequencies(&self.frequencies).run(gpu, queries_and_keys)?;

            let [q, k, v] = qkv.view().split(1, [heads, groups, groups])?;
            let [mut keys, mut values] = self.cache.view_mut().select(0, number)?.split(0, [1, 1])?;
            append_to_cache(k, position).run(gpu, &mut keys)?;
            append_to_cache(v, position).run(gpu, &mut values)?;
            let as_heads = mixed.view_mut().reshape([1, heads, 1, head_size])?;
            attention_decode(q, &keys, &values).position(position).run(gpu, as_heads)?;
            linear(mixed, &layer.out)?.accumulate().run(gpu, &mut *stream)?;

            normalize(2 * number + 1, stream, normed)?;
            linear(normed, &layer.gate_up)?.run(gpu, &mut *gate_up)?;
            let [gate, up] = gate_up.view().split(1, [self.shape.hidden; 2])?;
            swiglu(gate, up).run(gpu, &mut *hidden)?;
            linear(hidden, &layer.down)?.accumulate().run(gpu, &mut *stream)?;
        }
        normalize(2 * weights.layers.len(), stream, normed)?;
        linear(normed, weights.head())?.run(gpu, &mut cursor.logits)?;
        increment(1).run(gpu, &mut cursor.position)
    }
}

fn linear<'a, T: Float + Weight, Out: Float>(x: &'a Array<T>, matrix: &'a Matrix<T>) -> Result<Matmul<'a, T, Out>> {
    let product = matmul(x, matrix.view()?.t());
    Ok(match &matrix.biases {
        Some(biases) => product.bias(biases),
        None => product,
    })
}

impl<T: Float + Weight> Decoder for PerOperation<T> {
    fn read(&mut self, gpu: &Gpu, cursor: &mut Cursor, count: usize) -> Result<()> {
        (0..count).try_for_each(|index| self.read_one(gpu, cursor, index))
    }
}
