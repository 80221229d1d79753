//! Where each parameter lies in one flat array. Weights, gradients and the optimizer's moments all have this layout, so
//! a step of the optimizer is one launch.

use std::ops::Range;

use cuda_kernels::{Array, Element, Gpu, Result, ViewOf, fill, random_normal};

use crate::config::Config;

/// Those of `x · weight + bias`, or of a LayerNorm.
#[derive(Clone, Copy)]
pub struct Affine<V> {
    pub weight: V,
    pub bias: V,
}

/// What comes before and after the layers.
pub struct Outer<V> {
    /// Both the embedding of each token, and the matrix that gives the logits.
    pub words: V,
    pub places: V,
    pub norm: Affine<V>,
}

pub struct Layer<V> {
    pub attention_norm: Affine<V>,
    pub qkv: Affine<V>,
    pub out: Affine<V>,
    pub mlp_norm: Affine<V>,
    pub up: Affine<V>,
    pub down: Affine<V>,
}

/// One parameter.
pub struct Tensor {
    /// As `transformers` calls it.
    pub name: String,
    pub shape: Vec<usize>,
    pub range: Range<usize>,
}

impl Config {
    fn outer_shapes(self) -> [(&'static str, Vec<usize>); 4] {
        let Self { width, vocabulary, context, .. } = self;
        let (words, places) = (("wte.weight", vec![vocabulary, width]), ("wpe.weight", vec![context, width]));
        [words, places, ("ln_f.weight", vec![width]), ("ln_f.bias", vec![width])]
    }

    /// Of the weights. Each is followed by a bias as long as its last dimension.
    fn layer_shapes(self) -> [(&'static str, Vec<usize>); 6] {
        let (width, hidden) = (self.width, self.hidden());
        [
            ("ln_1", vec![width]),
            ("attn.c_attn", vec![width, 3 * width]),
            ("attn.c_proj", vec![width, width]),
            ("ln_2", vec![width]),
            ("mlp.c_fc", vec![width, hidden]),
            ("mlp.c_proj", vec![hidden, width]),
        ]
    }

    pub fn outer_range(self) -> Range<usize> {
        0..self.outer_shapes().iter().map(|(_, shape)| shape.iter().product::<usize>()).sum()
    }

    pub fn layer_range(self, number: usize) -> Range<usize> {
        let with_bias = |(_, shape): &(&str, Vec<usize>)| shape.iter().product::<usize>() + shape[shape.len() - 1];
        let length: usize = self.layer_shapes().iter().map(with_bias).sum();
        let start = self.outer_range().end + number * length;
        start..start + length
    }

    pub fn parameters(self) -> usize {
        self.layer_range(self.layers).start
    }

    /// All of them, in the order of the flat array.
    pub fn tensors(self) -> Vec<Tensor> {
        let mut shapes = Vec::from(self.outer_shapes().map(|(name, shape)| (name.to_owned(), shape)));
        for number in 0..self.layers {
            for (name, shape) in self.layer_shapes() {
                let bias = (format!("h.{number}.{name}.bias"), vec![shape[shape.len() - 1]]);
                shapes.extend([(format!("h.{number}.{name}.weight"), shape), bias]);
            }
        }
        let place = |end: &mut usize, (name, shape): (String, Vec<usize>)| {
            let start = std::mem::replace(end, *end + shape.iter().product::<usize>());
            Some(Tensor { name: format!("transformer.{name}"), shape, range: start..*end })
        };
        shapes.into_iter().scan(0, place).collect()
    }

    pub fn outer<T: Element, A>(self, mut flat: ViewOf<'_, T, A>) -> Result<Outer<ViewOf<'_, T, A>>> {
        let [words, places, weight, bias] = self.outer_shapes().map(|(_, shape)| flat.take(shape));
        Ok(Outer { words: words?, places: places?, norm: Affine { weight: weight?, bias: bias? } })
    }

    pub fn layer<T: Element, A>(self, flat: ViewOf<'_, T, A>, number: usize) -> Result<Layer<ViewOf<'_, T, A>>> {
        let mut own = flat.slice(0, self.layer_range(number))?;
        let [a, qkv, out, m, up, down] = self.layer_shapes().map(|(_, shape)| -> Result<_> {
            Ok(Affine { weight: own.take(&shape)?, bias: own.take(&shape[shape.len() - 1..])? })
        });
        Ok(Layer { attention_norm: a?, qkv: qkv?, out: out?, mlp_norm: m?, up: up?, down: down? })
    }

    /// Writes random weights, drawn as GPT-2's were.
    pub fn randomize(self, gpu: &Gpu, seed: u64, flat: &mut Array<f32>) -> Result<()> {
        for (number, tensor) in (0_u64..).zip(self.tensors()) {
            let own = flat.view_mut().slice(0, tensor.range)?;
            // Each layer adds to the residual stream twice, and the variances of all those add up.
            let additions = if tensor.name.contains("c_proj") { 2 * self.layers } else { 1 };
            match tensor.shape.len() {
                1 => fill(if tensor.name.ends_with("bias") { 0.0 } else { 1.0 }).run(gpu, own)?,
                _ => random_normal(0.0, 0.02 / (additions as f32).sqrt(), seed).offset(number).run(gpu, own)?,
            }
        }
        Ok(())
    }

    /// The flat array from a checkpoint. OpenAI's own has no `transformer.` in its names.
    pub fn read(self, file: &tensors::Weights) -> lesson::Result<Vec<f32>> {
        let mut flat = Vec::new();
        for Tensor { name, shape, .. } in self.tensors() {
            let name = name.strip_prefix("transformer.").filter(|short| file.has(short)).unwrap_or(&name);
            flat.extend(file.floats::<f32>(name, &shape)?);
        }
        Ok(flat)
    }
}
