//! A network's parameters in one flat array, so that a step of the optimizer is one launch.

use std::ops::Range;
use std::path::Path;

use cuda_kernels_runtime::{Element, ViewOf};
use lesson::{Error, Random, Result};

use crate::{Weights, encode};

/// The version of the files of weights.
const FORMAT: &str = "1";

/// Where each layer's weights and biases lie.
#[derive(Clone)]
pub struct Layout {
    /// The name that its files carry.
    pub network: &'static str,
    /// Each layer's weights, and then its biases.
    tensors: Vec<(String, Vec<usize>, Range<usize>)>,
}

impl Layout {
    /// With no layers yet.
    pub fn new(network: &'static str) -> Self {
        Self { network, tensors: Vec::new() }
    }

    /// Adds a layer with weights of this shape, and a bias for each of its outputs.
    #[must_use]
    pub fn layer(mut self, name: &str, shape: &[usize], outputs: usize) -> Self {
        for (part, shape) in [("weight", shape), ("bias", &[outputs])] {
            let start = self.count();
            self.tensors.push((format!("{name}.{part}"), shape.into(), start..start + shape.iter().product::<usize>()));
        }
        self
    }

    /// Of all its parameters.
    pub fn count(&self) -> usize {
        self.tensors.last().map_or(0, |(.., range)| range.end)
    }

    /// Those of a layer's weights, and of its biases.
    pub fn ranges(&self, layer: usize) -> [Range<usize>; 2] {
        [0, 1].map(|part| self.tensors[2 * layer + part].2.clone())
    }

    /// Each tensor's name, after these words, and its place.
    pub fn parts(&self, words: &str) -> Vec<(String, Range<usize>)> {
        self.tensors.iter().map(|(name, _, range)| (format!("{words} {name}"), range.clone())).collect()
    }

    /// A layer's weights and biases in a flat array.
    pub fn views<'a, T: Element, A>(&self, flat: ViewOf<'a, T, A>, layer: usize) -> Result<[ViewOf<'a, T, A>; 2]> {
        let [weights, biases] = self.ranges(layer);
        let mut own = flat.slice(0, weights.start..biases.end)?;
        Ok([own.take(&self.tensors[2 * layer].1)?, own.take([biases.len()])?])
    }

    /// He's initialisation: weights with a variance of 2 / inputs, which keeps the activations' size through a ReLU.
    /// Biases lie within ± `biases`.
    pub fn random(&self, random: Random, biases: f64) -> Vec<f32> {
        let layers = (0..self.tensors.len() / 2).map(|layer| self.ranges(layer));
        let reaches = layers.flat_map(|[w, b]| [((6.0 * b.len() as f64 / w.len() as f64).sqrt(), w), (biases, b)]);
        reaches
            .flat_map(|(reach, range)| range.map(move |at| (reach * (2.0 * random.uniform(at) - 1.0)) as f32))
            .collect()
    }

    /// Reads what `train --output` saved, or any safetensors of the same names and shapes.
    pub fn load(&self, path: &Path) -> Result<Vec<f32>> {
        let (file, name) = (Weights::open(&[path.into()])?, path.display());
        if let Some(other) = file.note("network").filter(|other| *other != self.network) {
            return Err(Error::input(format!("{name} holds the weights of {other}, and not of {}", self.network)));
        } else if let Some(other) = file.note("version").filter(|version| *version != FORMAT) {
            return Err(Error::input(format!("{name} is of version {other}, and this release reads {FORMAT}")));
        }
        let flat = self
            .tensors
            .iter()
            .map(|(name, shape, _)| file.floats::<f32>(name, shape))
            .collect::<Result<Vec<_>>>()?
            .concat();
        if flat.iter().any(|weight| !weight.is_finite()) {
            return Err(Error::input(format!("{name} holds weights that are not finite")));
        }
        Ok(flat)
    }

    /// Writes the file whole, or not at all.
    pub fn save(&self, path: &Path, flat: &[f32]) -> Result<()> {
        let named = self.tensors.iter().map(|(name, shape, range)| (name.clone(), shape.clone(), &flat[range.clone()]));
        let notes = [("network", self.network.into()), ("version", FORMAT.into())];
        let contents = encode(&named.collect::<Vec<_>>(), &notes)?;
        lesson::parts::write_file(path, &|file| file.write_all(&contents))
    }
}
