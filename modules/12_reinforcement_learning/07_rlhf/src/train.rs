//! The `train` command: its three stages, and what it reports of them.

use std::path::PathBuf;

use application::{Chart, Common, Curve, files, say, values};
use cuda_kernels::{Gpu, Graph};
use gpt::Config;
use lesson::{Error, Random, Result};
use reinforcement::curves::{self, mean_and_deviation};
use serde_json::{Value, json};

use crate::batch::{self, Batch, Gpt, HEADS, restart};
use crate::corpus::{self, Corpus};

/// The passes over each batch that the policy writes, and over the pairs.
const EPOCHS: usize = 2;
const PASSES_OVER_PAIRS: usize = 8;
/// Fresh batches that measure a model.
const TEST_BATCHES: usize = 4;

#[derive(clap::Args)]
pub struct Train {
    /// A text to learn to write; by default made-up reviews of a restaurant
    text: Option<PathBuf>,
    /// The words that the rule rewards
    #[arg(long, value_name = "WORDS", value_delimiter = ',', default_value = corpus::LIKED)]
    like: Vec<String>,
    /// Those that it punishes
    #[arg(long, value_name = "WORDS", value_delimiter = ',', default_value = corpus::DISLIKED)]
    dislike: Vec<String>,
    /// The weights of the KL penalty to try
    #[arg(long, value_name = "WEIGHT", value_delimiter = ',', default_value = "0.3,0", value_parser = values::not_negative)]
    penalty: Vec<f32>,
    /// Of learning the text
    #[arg(long, value_name = "N", default_value_t = 600, value_parser = values::count)]
    steps: usize,
    /// That the reward model learns from
    #[arg(long, value_name = "N", default_value_t = 1024, value_parser = values::count)]
    pairs: usize,
    /// Of PPO, for each penalty
    #[arg(long, value_name = "N", default_value_t = 150, value_parser = values::count)]
    iterations: usize,
    /// PPO's
    #[arg(long, value_name = "RATE", default_value_t = 0.002, value_parser = values::rate, alias = "lr")]
    learning_rate: f32,
    /// The sequences of a step
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = values::count)]
    batch: usize,
    /// The words of a sequence
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = values::count)]
    length: usize,
    /// Of the GPT
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = values::count)]
    layers: usize,
    /// Of the GPT
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = values::count)]
    width: usize,
    #[command(flatten)]
    common: Common,
}

struct Session<'a> {
    options: &'a Train,
    gpu: &'a Gpu,
    corpus: &'a Corpus,
    config: Config,
    batch: Batch,
    policy: Gpt,
    first: Gpt,
    judge: Gpt,
    /// The mean and the deviation of the judge's scores of the first model's text.
    usual: [f32; 2],
}

impl Train {
    pub fn run(&self) -> Result<()> {
        let common = &self.common;
        let text = self
            .text
            .as_deref()
            .map_or_else(|| Ok(corpus::reviews(Random::new(common.seed, "reviews"))), files::read_text)?;
        let corpus = &Corpus::new(&text, [&self.like, &self.dislike])?;
        if corpus.text.len() <= self.length {
            return Err(Error::input(format!(
                "the text has {} words, and a sequence has {}",
                corpus.text.len() - 1,
                self.length
            )));
        }
        let config = batch::config(corpus.vocabulary.len(), [self.batch, self.length, self.layers, self.width])?;
        let device = common.open()?;
        device.check_memory(
            "the three models",
            3.0 * Gpt::bytes(config, (self.batch * self.length) as f64),
            "take a smaller --batch",
        )?;
        lesson::check_host_memory("the pairs", 8.0 * self.pairs as f64 * (self.length + 2) as f64)?;
        let gpu = &device.gpu;
        let (model, batch) = (
            || Gpt::new(gpu, config, [1, self.batch, self.length]),
            Batch::new(gpu, config, self.batch, &HEADS.load(gpu.context())?)?,
        );
        let mut session = Session {
            options: self,
            gpu,
            corpus,
            config,
            batch,
            policy: model()?,
            first: model()?,
            judge: model()?,
            usual: [0.0, 1.0],
        };

        let weights = session.learn_the_text()?;
        let accuracy = session.learn_the_taste(&weights)?;
        common.print(&format!("The reward model ranks {:.1}% of fresh pairs as the rule does\n", 100.0 * accuracy))?;
        let (before, mut runs) = (session.test("Before tuning")?, Vec::new());
        let mut chart = Chart {
            title: "Tuning a GPT by a reward model".into(),
            axes: ["iteration", "for each sequence"],
            curves: Vec::new(),
        };
        for &penalty in &self.penalty {
            chart.curves.extend(session.tune(&weights, penalty)?);
            runs.push(session.test(&format!("With a penalty of {penalty}"))?);
            runs.last_mut().into_iter().for_each(|run| run["penalty"] = penalty.into());
        }
        common.draw(&chart)?;
        common.report(&device, json!({ "reward_model_accuracy": accuracy, "before": before, "runs": runs, "curves": curves::to_json(&chart) }))
    }
}

/// Queues `step`: at first call by call, which compiles its kernels, and from then on as a graph.
fn repeat(gpu: &Gpu, graph: &mut Option<Graph>, mut step: impl FnMut() -> Result<()>) -> Result<()> {
    match graph {
        Some(graph) => gpu.replay(graph)?,
        None => *graph = Some(step().and_then(|()| application::capture(gpu, step))?),
    }
    Ok(())
}

impl Session<'_> {
    /// Predicting the next word, as in the gpt2 lesson. Returns the weights, with a head of zeros.
    fn learn_the_text(&mut self) -> Result<Vec<f32>> {
        let (&Train { steps, batch, length, ref common, .. }, gpu, text) = (self.options, self.gpu, &self.corpus.text);
        let starts = Vec::from_iter((0..text.len() - length).filter(|&at| text[at] == 0));
        let (random, mut graph, model) = (Random::new(common.seed, "order"), None, &mut self.first);
        self.config.randomize(gpu, common.seed, &mut model.state.weights)?;
        model.round_weights(gpu)?;
        for step in 0..steps {
            application::doing(format!("learning the text: step {step} of {steps}"));
            let start = |row: usize| starts[random.bits(step * batch + row) as usize % starts.len()];
            let [tokens, labels] = [0, 1]
                .map(|skip| Vec::from_iter((0..batch).flat_map(|row| &text[start(row) + skip..][..length]).copied()));
            gpu.write(&tokens, &mut model.tokens)?;
            gpu.write(&labels, &mut model.labels)?;
            gpu.write(
                &[0.01 * (1.0 - step as f32 / steps as f32) * (0.05 * (step + 1) as f32).min(1.0)],
                &mut model.learning_rate,
            )?;
            repeat(gpu, &mut graph, || Ok(model.step(gpu)?))?;
        }
        say(&format!(
            "Learnt {} words to a loss of {:.3}",
            self.corpus.vocabulary.len(),
            gpu.download(&model.losses)?[0]
        ));
        let mut weights = gpu.download(&model.state.weights)?;
        weights[(self.config.vocabulary - 1) * self.config.width..][..self.config.width].fill(0.0);
        restart(gpu, model, &weights, 0.0)?;
        restart(gpu, &mut self.policy, &weights, 0.0).map(|()| weights)
    }

    /// A batch by the policy, and each sequence's true reward.
    fn write(&mut self) -> Result<(Vec<i32>, Vec<f64>)> {
        self.batch.write(self.gpu, &mut self.policy, 1.0, self.options.common.seed)?;
        self.read()
    }

    fn read(&self) -> Result<(Vec<i32>, Vec<f64>)> {
        let text = self.gpu.download(&self.batch.text)?;
        let rewards = text.chunks(self.options.length + 1).map(|sequence| self.corpus.true_reward(sequence)).collect();
        Ok((text, rewards))
    }

    /// The reward model sees only which of two samples the rule prefers. Returns its accuracy on fresh pairs that are no tie.
    fn learn_the_taste(&mut self, weights: &[f32]) -> Result<f64> {
        let (gpu, batches) = (self.gpu, (2 * self.options.pairs).div_ceil(self.options.batch));
        application::doing("writing the pairs");
        let samples = (0..batches).map(|_| self.write()).collect::<Result<Vec<_>>>()?;
        let (steps, mut graph) = (PASSES_OVER_PAIRS * batches, None);
        restart(gpu, &mut self.judge, weights, 0.0)?;
        for (step, (text, rewards)) in samples.iter().cycle().take(steps).enumerate() {
            application::doing(format!("learning the taste: step {step} of {steps}"));
            let wins = Vec::from_iter(
                (0..rewards.len()).map(|own| 0.5 + 0.5 * (rewards[own] - rewards[own ^ 1]).clamp(-1.0, 1.0) as f32),
            );
            gpu.write(text, &mut self.batch.text)?;
            gpu.write(&wins, &mut self.batch.wins)?;
            gpu.write(&[0.005 * (1.0 - step as f32 / steps as f32)], &mut self.judge.learning_rate)?;
            repeat(gpu, &mut graph, || self.batch.teach_judge(gpu, &mut self.judge))?;
        }

        let (mut scores, mut rewards) = (Vec::new(), Vec::new());
        for _ in 0..TEST_BATCHES {
            rewards.extend(self.write()?.1);
            self.batch.score(gpu, &mut self.judge, [0.0, 1.0])?;
            scores.extend(gpu.download(&self.batch.scores)?.into_iter().map(f64::from));
        }
        let (mean, deviation) = mean_and_deviation(&scores);
        self.usual = [mean as f32, deviation.max(0.01) as f32];
        let decided = Vec::from_iter((0..scores.len()).filter(|&own| rewards[own] > rewards[own ^ 1]));
        Ok(decided.iter().filter(|&&own| scores[own] > scores[own ^ 1]).count() as f64 / decided.len().max(1) as f64)
    }

    /// Each sequence's true reward, its score and its KL divergence, in the batch that was last appraised.
    fn measure(&self) -> Result<[Vec<f64>; 3]> {
        let [own, first, scores] = [&self.batch.log_chances, &self.batch.first_log_chances, &self.batch.scores]
            .map(|array| self.gpu.download(array));
        let gaps = Vec::from_iter(own?.into_iter().zip(first?).map(|(own, first)| f64::from(own - first)));
        if gaps.iter().any(|gap| !gap.is_finite()) {
            return Err(Error::failure("the policy's numbers overflowed; lower --learning-rate or --penalty"));
        }
        Ok([
            self.read()?.1,
            scores?.into_iter().map(f64::from).collect(),
            gaps.chunks(self.options.length).map(|own| own.iter().sum()).collect(),
        ])
    }

    fn write_and_appraise(&mut self) -> Result<()> {
        self.batch.write(self.gpu, &mut self.policy, 1.0, self.options.common.seed)?;
        self.batch.score(self.gpu, &mut self.judge, self.usual)?;
        self.batch.appraise(self.gpu, [&mut self.first, &mut self.policy])
    }

    /// PPO. It never sees the true reward, which is worked out only for the curves.
    fn tune(&mut self, weights: &[f32], penalty: f32) -> Result<[Curve; 2]> {
        let (&Train { iterations, learning_rate, .. }, gpu, mut graph) = (self.options, self.gpu, None);
        let mut curves =
            ["true reward", "KL ÷ 10"].map(|name| Curve::new(format!("penalty {penalty}: {name}"), Vec::new()));
        restart(gpu, &mut self.policy, weights, 0.0)?;
        self.batch.penalty = penalty;
        for iteration in 0..iterations {
            application::doing(format!("tuning with a penalty of {penalty}: iteration {iteration} of {iterations}"));
            gpu.write(&[learning_rate * (1.0 - iteration as f32 / iterations as f32)], &mut self.policy.learning_rate)?;
            repeat(gpu, &mut graph, || {
                self.write_and_appraise()?;
                (0..EPOCHS).try_for_each(|_| self.batch.teach_policy(gpu, &mut self.policy))
            })?;
            let [rewards, _, divergences] = self.measure()?;
            for (curve, (values, scale)) in curves.iter_mut().zip([(rewards, 1.0), (divergences, 0.1)]) {
                let (mean, spread) = mean_and_deviation(&values);
                curve.points.push([iteration as f64, scale * mean]);
                curve.spreads.push(scale * spread);
            }
        }
        Ok(curves)
    }

    /// Prints the policy's figures on fresh samples, and a few of those.
    fn test(&mut self, title: &str) -> Result<Value> {
        let mut means = [0.0; 3];
        for _ in 0..TEST_BATCHES {
            self.write_and_appraise()?;
            means
                .iter_mut()
                .zip(self.measure()?)
                .for_each(|(mean, values)| *mean += mean_and_deviation(&values).0 / TEST_BATCHES as f64);
        }
        let ([reward, score, divergence], text) = (means, self.read()?.0);
        let samples =
            Vec::from_iter(text.chunks(self.options.length + 1).take(4).map(|sequence| self.corpus.spell(sequence)));
        let figures = format!(
            "a true reward of {reward:.2}, the reward model's {score:.2}, and a KL divergence of {divergence:.2}"
        );
        self.options.common.print(&format!("\n{title}: {figures}\n  {}\n", samples.join("\n  ")))?;
        Ok(json!({ "true_reward": reward, "model_reward": score, "kl": divergence, "samples": samples }))
    }
}
