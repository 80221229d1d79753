//! The forward pass alone, for generating text. Keys and values are cached, so each token is read only once.

use std::path::Path;

use cuda_kernels::*;
use models::generation::{CHUNK, Cursor, Decoder, Generate, Vocabulary};

use gpt::Affine;
use gpt::Config;
use gpt::as_heads;

pub fn run(name: &Path, generate: &Generate) -> lesson::Result<()> {
    let model = models::Model::find(name)?;
    let config = Config::from_json(&model.json("config.json")?)
        .map_err(|cause| cause.about(format!("config.json of {model}")))?;
    generate.run(&Vocabulary::of(&model, config.vocabulary)?, config.context, |device, room| {
        let floats = config.parameters() as f64 + (2 * config.layers * room * config.width) as f64;
        device.check_memory(&model.to_string(), 4.0 * floats, "try a smaller model")?;
        let file = model.weights()?;
        application::doing("loading the weights");
        Ok(Box::new(Cached::new(&device.gpu, config, &config.read(&file)?, room)?))
    })
}

struct Cached {
    config: Config,
    weights: Array<f32>,
    /// Layers × 2 × heads × room × head size: the keys, and the values.
    cache: Array<f32>,
    /// The residual stream, its norm, QKV, the result of attention, and the MLP's hidden layer.
    rows: [Array<f32>; 5],
}

impl Cached {
    fn new(gpu: &Gpu, config: Config, weights: &[f32], room: usize) -> Result<Self> {
        let (Config { layers, width, heads, .. }, rows) = (config, |columns: usize| gpu.zeros([CHUNK, columns]));
        Ok(Self {
            config,
            weights: gpu.upload(weights, [weights.len()])?,
            cache: gpu.zeros([layers, 2, heads, room, width / heads])?,
            rows: [rows(width)?, rows(width)?, rows(3 * width)?, rows(width)?, rows(config.hidden())?],
        })
    }
}

impl Decoder for Cached {
    fn read(&mut self, gpu: &Gpu, cursor: &mut Cursor, count: usize) -> Result<()> {
        let (config, position, outer) = (self.config, &cursor.position, self.config.outer(self.weights.view())?);
        let [stream, normed, qkv, mixed, hidden] = self.rows.each_mut().map(|rows| rows.view_mut().slice(0, 0..count));
        let [mut stream, mut normed, mut qkv, mut mixed, mut hidden] = [stream?, normed?, qkv?, mixed?, hidden?];
        let norm = |x: View<f32>, w: Affine<View<f32>>, y: ViewMut<f32>| {
            layer_norm(x).weight(w.weight).bias(w.bias).epsilon(config.epsilon as f32).run(gpu, y)
        };

        let tokens = cursor.tokens.view().slice(0, 0..count)?;
        embedding(outer.words, tokens).positions(outer.places).first_position(position).run(gpu, &mut stream)?;
        for number in 0..config.layers {
            let w = config.layer(self.weights.view(), number)?;
            norm(stream.view(), w.attention_norm, normed.view_mut())?;
            matmul(&normed, w.qkv.weight).bias(w.qkv.bias).run(gpu, &mut qkv)?;

            let ([q, k, v], [out]) =
                (as_heads(qkv.view(), 1, config.heads)?, as_heads(mixed.view_mut(), 1, config.heads)?);
            let [mut keys, mut values] = self.cache.view_mut().select(0, number)?.split(0, [1, 1])?;
            append_to_cache(k, position).run(gpu, &mut keys)?;
            append_to_cache(v, position).run(gpu, &mut values)?;
            match count {
                1 => attention_decode(q, &keys, &values).position(position).run(gpu, out)?,
                _ => attention(q, &keys, &values).causal_offset(position).run(gpu, out)?,
            }
            matmul(&mixed, w.out.weight).bias(w.out.bias).accumulate().run(gpu, &mut stream)?;

            norm(stream.view(), w.mlp_norm, normed.view_mut())?;
            matmul(&normed, w.up.weight).bias(w.up.bias).activation(config.activation).run(gpu, &mut hidden)?;
            matmul(&hidden, w.down.weight).bias(w.down.bias).accumulate().run(gpu, &mut stream)?;
        }
        norm(stream.view(), outer.norm, normed.view_mut())?;
        matmul(normed.view().slice(0, count - 1..count)?, outer.words.t()).run(gpu, &mut cursor.logits)?;
        increment(count as i32).run(gpu, &mut cursor.position)
    }
}
