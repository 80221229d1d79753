//! A first iteration from given episodes and weights, and the judging of its result.

use lesson::{DataKind, Error, Expected, Result, Run};
use reinforcement::luck::{below, luck_of, uniform};
use reinforcement::reference::{Pass, log_chances};
use reinforcement::{Design, Ending, Environment, Episode};

use crate::reference::{Batch, Step};
use crate::rollout::{self, MORE_WORDS, Settings};

/// What FP32 loses in three layers and a softmax.
pub const ROUNDING: f64 = 2e-5;
/// Of the length of each tensor's change in an iteration. Adam gives a slope that is mostly rounding a whole step, and a ratio
/// at the very edge of its clip may fall on either side. The operation `gradient` has the close check.
const DRIFT: f64 = 0.02;

lesson::data_kinds!(pub Game { CartPole = "cartpole", Lake = "frozen-lake", Gridworld = "gridworld" });

pub struct Case {
    pub environment: Environment,
    pub design: Design,
    pub settings: Settings,
    pub weights: Vec<f32>,
    /// Of every age, so that some are truncated.
    pub episodes: Vec<Episode>,
}

impl Case {
    pub fn new(run: &Run, [environments, horizon]: [usize; 2], [epochs, minibatches]: [usize; 2]) -> Result<Self> {
        let environment = Environment::named(run.kind()?.unwrap_or(Game::CartPole).name())?;
        let (design, seed) = (rollout::design(&environment), run.random("luck").bits(0));
        let usual = crate::usual_settings(&environment);
        let settings = Settings { environments, horizon, epochs, minibatches, seed, learning_rate: 3e-4, ..usual }
            .check(&design)?;
        let mut episodes = environment.starts(environments, seed);
        for (number, episode) in episodes.iter_mut().enumerate() {
            *episode.steps() = (environment.limit - 1 - number * number % environment.limit) as i32;
        }
        Ok(Self { weights: design.layout.random(run.random("weights"), 0.2), environment, design, settings, episodes })
    }

    pub fn wide_weights(&self) -> Vec<f64> {
        self.weights.iter().map(|&weight| weight.into()).collect()
    }

    pub fn luck(&self, environment: usize, t: usize) -> [u32; 4] {
        luck_of(self.settings.seed, environment, t as u32, 0)
    }

    /// The steps that these words hold.
    pub fn read(&self, words: &[i32]) -> (Vec<Episode>, Vec<Step>) {
        let length = self.environment.words();
        let step = |row: &[i32]| {
            let (episode, [log_chance, value, reward]) =
                (Episode(row[..length].into()), [1, 2, 3].map(|at| f32::from_bits(row[length + at] as u32).into()));
            let (seen, ending, action) =
                (self.environment.observe([&episode]), episode.ending(), usize::try_from(row[length]).ok());
            (episode, Step { seen, ending, action, log_chance, value, reward })
        };
        words.chunks(length + MORE_WORDS).map(step).unzip()
    }

    /// The words of a rollout by a random player, whose chances are such that many ratios are clipped and none nearly is.
    pub fn made_up_rollout(&self) -> Vec<i32> {
        let (Settings { horizon, .. }, actions) = (self.settings, self.environment.actions);
        let mut rows = Vec::new();
        for (number, mut episode) in self.episodes.iter().cloned().enumerate() {
            for t in 0..=horizon {
                let (luck, before) = (self.luck(number, t), episode.clone());
                let action = (t < horizon && episode.ending() == Ending::Going).then(|| below(luck[0], actions));
                let reward = action.map_or(0.0, |action| self.environment.step(&mut episode, action, luck));
                episode = if action.is_some() { episode } else { self.environment.reset(luck) };
                rows.push((before, action, reward, luck[3]));
            }
        }
        let outputs =
            Pass::new(&self.design, &self.wide_weights(), self.environment.observe(rows.iter().map(|row| &row.0)))
                .outputs;
        let words = |((episode, action, reward, bits), outputs): ((Episode, Option<usize>, f32, u32), &[f64])| {
            let ratio: f64 = [0.6, 0.9, 1.1, 1.5][bits as usize % 4];
            let log_chance = (log_chances(&outputs[..actions])[action.unwrap_or(0)] - ratio.ln()) as f32;
            let floats = [log_chance, 2.0 * uniform(bits) - 1.0, reward].map(|float| float.to_bits() as i32);
            [&episode.0[..], &[action.map_or(-1, |action| action as i32)], &floats].concat()
        };
        rows.into_iter().zip(outputs.chunks(actions + 1)).flat_map(words).collect()
    }

    /// Follows the rollout step by step, from the device's own actions, and then its updates. Returns the weights' error.
    pub fn judge(&self, words: &[i32], weights: &[f32]) -> Result<f64> {
        let ((episodes, steps), first, actions) = (self.read(words), self.wide_weights(), self.environment.actions);
        let outputs =
            Pass::new(&self.design, &first, steps.iter().flat_map(|step| &step.seen).copied().collect()).outputs;
        let (mut expected, columns) = (self.episodes[0].clone(), self.settings.horizon + 1);
        for (at, (step, outputs)) in steps.iter().zip(outputs.chunks(actions + 1)).enumerate() {
            let (number, t, logs) = (at / columns, at % columns, log_chances(&outputs[..actions]));
            let (luck, wrong) = (self.luck(number, t), |what: &str| {
                Err(Error::failure(format!("step {t} of environment {number} has the wrong {what}")))
            });
            let is_near = |a: f64, b: f64| (a - b).abs() <= ROUNDING * (1.0 + b.abs());
            expected = if t == 0 { self.episodes[number].clone() } else { expected };
            // PyTorch's CartPole rounds in its own way. The steps, the ending and the score must be exact.
            let counts = expected.game().len()..;
            let looks_right =
                self.environment.observe([&expected]).iter().zip(&step.seen).all(|(a, b)| is_near(*a, *b));
            if !looks_right || expected.0[counts.clone()] != episodes[at].0[counts] {
                return wrong("state");
            } else if !is_near(step.value, outputs[actions]) {
                return wrong("value");
            }
            let up_to =
                |action: usize| logs[..action].iter().map(|log| log.exp()).sum::<f64>() - f64::from(uniform(luck[0]));
            match (step.action, t + 1 < columns && step.ending == Ending::Going) {
                (None, false) => expected = self.environment.reset(luck),
                (Some(action), true)
                    if action < actions && up_to(action) <= ROUNDING && up_to(action + 1) >= -ROUNDING =>
                {
                    // A state of a table was seen to be the expected one. CartPole goes on from the device's own.
                    expected = if self.environment.table.is_some() { expected } else { episodes[at].clone() };
                    if f64::from(self.environment.step(&mut expected, action, luck)) != step.reward {
                        return wrong("reward");
                    } else if !is_near(step.log_chance, logs[action]) {
                        return wrong("chance");
                    }
                }
                _ => return wrong("action"),
            }
        }
        let updated = Batch::new(self.settings, &self.design, &steps).updated(first.clone());
        let change = Expected::by_parts(
            updated.iter().zip(&first).map(|(new, old)| new - old).collect(),
            self.design.layout.parts("the change of"),
            DRIFT,
        );
        change.check(
            "the weights",
            &[first.len()],
            &Vec::from_iter(weights.iter().zip(&self.weights).map(|(new, old)| new - old)),
        )
    }
}
