//! A model that predicts a text's next character: an embedding, the LSTM, and a score for each character.

use std::path::Path;

use cuda_kernels::{Array, Gpu, ViewOf, copy, cross_entropy_in_place, embedding, embedding_backward, matmul, sum_rows};
use lesson::{Error, Random, Result};

use crate::lstm::{Inputs, Lstm, Method, Shape};

/// The length of a character's embedding.
const WIDTH: usize = 32;
/// The version of the files of weights.
const FORMAT: &str = "1";

/// On the host.
pub struct Weights {
    /// The characters that it knows, in ascending order.
    pub alphabet: Vec<char>,
    pub hidden: usize,
    /// The [`tensors`](Self::tensors), end to end.
    pub flat: Vec<f32>,
}

impl Weights {
    /// As PyTorch names and shapes them, but that it adds a second bias to the LSTM's.
    fn tensors(&self) -> [(&'static str, Vec<usize>); 6] {
        let (characters, hidden) = (self.alphabet.len(), self.hidden);
        [
            ("lstm.weight_ih_l0", vec![4 * hidden, WIDTH]),
            ("lstm.weight_hh_l0", vec![4 * hidden, hidden]),
            ("lstm.bias_ih_l0", vec![4 * hidden]),
            ("embedding.weight", vec![characters, WIDTH]),
            ("scores.weight", vec![characters, hidden]),
            ("scores.bias", vec![characters]),
        ]
    }

    pub fn random(alphabet: Vec<char>, hidden: usize, seed: u64) -> Self {
        let mut weights = Self { alphabet, hidden, flat: Vec::new() };
        for (name, shape) in weights.tensors() {
            let (random, reach) =
                (Random::new(seed, name), if name == "embedding.weight" { 2.0 } else { (hidden as f64).powf(-0.5) });
            weights
                .flat
                .extend((0..shape.iter().product()).map(|at| (reach * (2.0 * random.uniform(at) - 1.0)) as f32));
        }
        weights
    }

    pub fn load(path: &Path) -> Result<Self> {
        let (file, name) = (tensors::Weights::open(&[path.into()])?, path.display());
        let hidden = file.note("hidden").and_then(|text| application::values::count(text).ok());
        let (Some(alphabet), Some(hidden), Some(version)) = (file.note("alphabet"), hidden, file.note("version"))
        else {
            return Err(Error::input(format!("{name} is not a model that `rnn train` saved")));
        };
        if version != FORMAT {
            return Err(Error::input(format!("{name} is of version {version}, and this release reads {FORMAT}")));
        }
        let mut weights = Self { alphabet: alphabet.chars().collect(), hidden, flat: Vec::new() };
        for (name, shape) in weights.tensors() {
            weights.flat.extend(file.floats::<f32>(name, &shape)?);
        }
        if weights.alphabet.is_empty() || weights.flat.iter().any(|weight| !weight.is_finite()) {
            return Err(Error::input(format!("{name} has no characters, or weights that are not finite")));
        }
        Ok(weights)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let mut rest = &self.flat[..];
        let named = self.tensors().map(|(name, shape)| {
            let own = rest.split_off(..shape.iter().product()).unwrap_or_default();
            (name.to_owned(), shape, own)
        });
        let notes = [
            ("version", FORMAT.into()),
            ("hidden", self.hidden.to_string()),
            ("alphabet", self.alphabet.iter().collect()),
        ];
        application::files::write(path, &tensors::encode(&named, &notes)?)
    }

    /// Each character's number.
    pub fn encode(&self, text: &str) -> Result<Vec<i32>> {
        let unknown = |character| Error::input(format!("the model has never seen the character {character:?}"));
        let number = |character| self.alphabet.binary_search(&character).map_err(|_| unknown(character));
        text.chars().map(|character| number(character).map(|number| number as i32)).collect()
    }
}

/// On the device, for batches of one shape. It remembers its state from one batch to the next.
pub struct Model {
    pub weights: Array<f32>,
    pub gradients: Array<f32>,
    pub state: Array<f32>,
    /// A row for each step of each sequence.
    pub scores: Array<f32>,
    shape: Shape,
    lstm: Lstm,
    /// The characters that it reads, and those that follow them.
    tokens: [Array<i32>; 2],
    loss: Array<f32>,
    state_before: Array<f32>,
    dstate: Array<f32>,
    x: Array<f32>,
    dx: Array<f32>,
    y: Array<f32>,
    dy: Array<f32>,
}

impl Model {
    pub fn bytes(characters: usize, hidden: usize, [steps, batch]: [usize; 2]) -> f64 {
        let [characters, hidden, rows] = [characters as f64, hidden as f64, steps as f64 * batch as f64];
        4.0 * rows * (11.0 * hidden + characters + 2.0 * WIDTH as f64)
            + 20.0 * (hidden + WIDTH as f64) * (4.0 * hidden + characters)
    }

    pub fn new(gpu: &Gpu, weights: &Weights, [steps, batch]: [usize; 2]) -> Result<Self> {
        let (shape, count, hidden) =
            (Shape::new([steps, batch, WIDTH, weights.hidden])?, weights.flat.len(), weights.hidden);
        let method =
            if steps == 1 || shape.bars_persistence(gpu).is_some() { Method::FusedCell } else { Method::Persistent };
        let (state, sequences) = (|| gpu.zeros([2, batch, hidden]), |width: usize| gpu.zeros([steps, batch, width]));
        Ok(Self {
            weights: gpu.upload(&weights.flat, [count])?,
            gradients: gpu.zeros([count])?,
            state: state()?,
            scores: gpu.zeros([steps * batch, weights.alphabet.len()])?,
            shape,
            lstm: Lstm::new(gpu, shape, method, &method.rung(shape).load(gpu.context())?)?,
            tokens: [gpu.zeros([steps, batch])?, gpu.zeros([steps * batch])?],
            loss: gpu.zeros([1])?,
            state_before: state()?,
            dstate: state()?,
            x: sequences(WIDTH)?,
            dx: sequences(WIDTH)?,
            y: sequences(hidden)?,
            dy: sequences(hidden)?,
        })
    }

    /// Reads steps × batch characters, and scores what may follow each.
    pub fn read(&mut self, gpu: &Gpu, characters: &[i32]) -> Result<()> {
        let [lstm, table, to_scores, biases] = split(self.shape, self.scores.shape()[1], self.weights.view())?;
        gpu.write(characters, &mut self.tokens[0])?;
        embedding(table, &self.tokens[0]).run(gpu, &mut self.x)?;
        copy(&self.state).run(gpu, &mut self.state_before)?;
        let inputs = Inputs { weights: lstm, x: self.x.view(), state: self.state_before.view() };
        self.lstm.forward(gpu, inputs, self.y.view_mut(), self.state.view_mut())?;
        Ok(matmul(self.shape.rows(self.y.view())?, to_scores.t()).bias(biases).run(gpu, &mut self.scores)?)
    }

    /// The mean loss in bits, given the characters that do follow. The scores become their gradient.
    pub fn loss(&mut self, gpu: &Gpu, following: &[i32]) -> Result<f64> {
        gpu.write(following, &mut self.tokens[1])?;
        cross_entropy_in_place(&mut self.scores, &self.tokens[1]).run(gpu, &mut self.loss)?;
        Ok(f64::from(gpu.download(&self.loss)?[0]) / std::f64::consts::LN_2)
    }

    /// After `loss`. The gradient stops at the batch's first step, though the state came from before it.
    pub fn backward(&mut self, gpu: &Gpu) -> Result<()> {
        let (shape, characters, dscores) = (self.shape, self.scores.shape()[1], &self.scores);
        let [lstm, _, to_scores, _] = split(shape, characters, self.weights.view())?;
        let [dlstm, dtable, dto_scores, dbiases] = split(shape, characters, self.gradients.view_mut())?;
        matmul(dscores.t(), shape.rows(self.y.view())?).run(gpu, dto_scores)?;
        sum_rows(dscores).run(gpu, dbiases)?;
        matmul(dscores, to_scores).run(gpu, shape.rows(self.dy.view_mut())?)?;
        let inputs = Inputs { weights: lstm, x: self.x.view(), state: self.state_before.view() };
        let gradients = [dlstm, self.dx.view_mut(), self.dstate.view_mut()];
        self.lstm.backward(gpu, inputs, [self.y.view(), self.dy.view()], gradients)?;
        Ok(embedding_backward(&self.dx, &self.tokens[0]).run(gpu, dtable)?)
    }
}

/// The LSTM's weights, the embedding, and the scores' weights and biases.
fn split<A>(shape: Shape, characters: usize, mut flat: ViewOf<f32, A>) -> Result<[ViewOf<f32, A>; 4]> {
    let (lstm, table) = (flat.take([shape.weights()])?, flat.take([characters, WIDTH])?);
    Ok([lstm, table, flat.take([characters, shape.hidden])?, flat.take([characters])?])
}
