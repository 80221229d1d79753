//! A batch of sequences, and what RLHF does with it: write it, score it, and learn from it.

use cuda_kernels::{Array, Gpu, ViewMut, copy, increment, layer_norm, sample};
use cudarc::driver::DeviceRepr;
use gpt::Config;
use lesson::{Error, Kernel, Result, Rung, grid, launch, rung};

pub type Gpt = gpt::Trainer<f32>;

pub const HEADS: Rung = rung!("heads.cu").entry("learn").headers(reinforcement::headers!());
pub const LAMBDA: f32 = 0.95;
pub const CLIP: f32 = 0.2;
pub const VALUE_WEIGHT: f32 = 0.2;

/// A GPT for sequences of this length. Its vocabulary has one entry more than the words, for the head.
pub fn config(words: usize, [sequences, length, layers, width]: [usize; 4]) -> Result<Config> {
    if sequences % 2 == 1 {
        return Err(Error::input("the sequences of a batch are compared in pairs, so their number must be even"));
    } else if sequences as f64 * length as f64 * (words + 64) as f64 > f64::from(1 << 30) {
        return Err(Error::input("a batch may have 2^30 logits at most"));
    }
    Config { layers, width, heads: width.div_ceil(64), vocabulary: words + 1, context: length, ..Config::default() }
        .check()
}

/// `Batch` in `heads.cu`.
#[repr(C)]
struct Argument {
    arrays: [u64; 8],
    sizes: [i32; 4],
    numbers: [f32; 4],
}

// SAFETY: it is plain numbers.
unsafe impl DeviceRepr for Argument {}

/// Every GPT that it is given must have been made for its shape and its config.
pub struct Batch {
    file: Kernel,
    vocabulary: usize,
    /// Sequences × (length + 1): the word that each starts after, and its own words.
    pub text: Array<i32>,
    /// Those own words, densely.
    words: Array<i32>,
    draws: Array<u64>,
    /// The weight of the KL penalty.
    pub penalty: f32,
    pub scores: Array<f32>,
    /// For a reward model's lesson: 1 if a sequence is preferred to its neighbour, 0 if not, and a half for a tie.
    pub wins: Array<f32>,
    pub log_chances: Array<f32>,
    pub first_log_chances: Array<f32>,
    values: Array<f32>,
    advantages: Array<f32>,
    standardized: Array<f32>,
    pub losses: Array<f32>,
}

impl Batch {
    pub fn new(gpu: &Gpu, config: Config, sequences: usize, file: &Kernel) -> Result<Self> {
        let rows = || gpu.zeros([sequences * config.context]);
        Ok(Self {
            file: file.clone(),
            vocabulary: config.vocabulary - 1,
            text: gpu.zeros([sequences, config.context + 1])?,
            words: gpu.zeros([sequences, config.context])?,
            draws: gpu.zeros([1])?,
            penalty: 0.0,
            scores: gpu.zeros([sequences])?,
            wins: gpu.zeros([sequences])?,
            log_chances: rows()?,
            first_log_chances: rows()?,
            values: rows()?,
            advantages: rows()?,
            standardized: rows()?,
            losses: rows()?,
        })
    }

    fn argument(&self, logits: &ViewMut<f32>) -> Result<Argument> {
        assert_eq!(logits.shape(), [self.words.len(), self.vocabulary + 1]);
        let [a, b, c, d, e, f, g] = [
            &self.log_chances,
            &self.first_log_chances,
            &self.values,
            &self.advantages,
            &self.standardized,
            &self.losses,
            &self.scores,
        ]
        .map(Array::address);
        let sizes = grid::as_ints([self.scores.len(), self.words.shape()[1], self.vocabulary, logits.strides()[0]])?;
        Ok(Argument {
            arrays: [self.words.address(), a, b, c, d, e, f, g],
            sizes,
            numbers: [self.penalty, LAMBDA, CLIP, VALUE_WEIGHT],
        })
    }

    /// The policy writes the text after its first column, a word at a time. It reads all of it again for each, which at these
    /// lengths costs no more than the launches do. A longer text would want a KV cache.
    pub fn write(&mut self, gpu: &Gpu, policy: &mut Gpt, temperature: f32, seed: u64) -> Result<()> {
        let [sequences, length] = [0, 1].map(|axis| self.words.shape()[axis]);
        for t in 0..length {
            let logits = policy.logits(gpu, self.text.view().slice(1, 0..length)?)?;
            let next = logits
                .view()
                .slice(1, 0..self.vocabulary)?
                .reshape([sequences, length, self.vocabulary])?
                .select(1, t)?;
            sample(next, seed)
                .temperature(temperature)
                .offset(&self.draws)
                .run(gpu, self.text.view_mut().select(1, t + 1)?)?;
            increment(1).run(gpu, &mut self.draws)?;
        }
        Ok(())
    }

    /// The reward model reads the words, and scores each sequence: less this mean, and in units of this deviation.
    pub fn score<'a>(
        &mut self,
        gpu: &Gpu,
        judge: &'a mut Gpt,
        [mean, deviation]: [f32; 2],
    ) -> Result<ViewMut<'a, f32>> {
        copy(self.text.view().slice(1, 1..self.text.shape()[1])?).run(gpu, &mut self.words)?;
        let (logits, config) = (judge.logits(gpu, self.words.view())?, grid::thread_for_each(self.scores.len())?);
        // SAFETY: the arguments match the kernel's, and `argument` has checked the logits' shape.
        unsafe {
            launch!(
                gpu,
                self.file.function("score")?,
                config,
                self.argument(&logits)?,
                logits.address(),
                mean,
                deviation
            )
        }?;
        Ok(logits)
    }

    /// One step of the reward model, on the pairs that `wins` ranks.
    pub fn teach_judge(&mut self, gpu: &Gpu, judge: &mut Gpt) -> Result<()> {
        let (logits, config) = (self.score(gpu, judge, [0.0, 1.0])?, grid::thread_for_each(32 * self.words.len())?);
        // SAFETY: as in `score`, and the sequences are even.
        unsafe {
            launch!(
                gpu,
                self.file.function("prefer")?,
                config,
                self.argument(&logits)?,
                logits.address(),
                self.wins.address()
            )
        }?;
        Ok(judge.learn_from_logits(gpu, self.words.view())?)
    }

    /// Each word's advantage, once the text has been scored. Its words must be in the vocabulary.
    pub fn appraise(&mut self, gpu: &Gpu, [first, policy]: [&mut Gpt; 2]) -> Result<()> {
        let (before, each_row) =
            (self.text.view().slice(1, 0..self.words.shape()[1])?, grid::thread_for_each(32 * self.words.len())?);
        let [first, policy] = [first.logits(gpu, before)?, policy.logits(gpu, before)?];
        let (read, batch) = (self.file.function("read")?, self.argument(&policy)?);
        // SAFETY: as in `score`, and a word is one of the vocabulary's. The policy goes last, so the values are its own.
        unsafe {
            launch!(gpu, read, each_row, self.argument(&first)?, first.address(), self.first_log_chances.address())?;
            launch!(gpu, read, each_row, batch, policy.address(), self.log_chances.address())?;
            launch!(gpu, self.file.function("appraise")?, grid::thread_for_each(self.scores.len())?, batch)?;
        }
        Ok(layer_norm(&self.advantages).run(gpu, &mut self.standardized)?)
    }

    /// One step of the policy, on those advantages.
    pub fn teach_policy(&mut self, gpu: &Gpu, policy: &mut Gpt) -> Result<()> {
        let before = self.text.view().slice(1, 0..self.words.shape()[1])?;
        let (logits, config) = (policy.logits(gpu, before)?, grid::thread_for_each(32 * self.words.len())?);
        // SAFETY: as in `appraise`.
        unsafe { launch!(gpu, self.file, config, self.argument(&logits)?, logits.address()) }?;
        Ok(policy.learn_from_logits(gpu, before)?)
    }
}

/// Gives a GPT these weights and this learning rate, and a fresh optimizer.
pub fn restart(gpu: &Gpu, model: &mut Gpt, weights: &[f32], rate: f32) -> Result<()> {
    model.weight_decay = 0.0;
    gpu.write(weights, &mut model.state.weights)?;
    model.state.moments.iter_mut().try_for_each(|moment| cuda_kernels::fill(0.0).run(gpu, moment))?;
    gpu.write(&[0], &mut model.state.steps)?;
    gpu.write(&[rate], &mut model.learning_rate)?;
    Ok(model.round_weights(gpu)?)
}
