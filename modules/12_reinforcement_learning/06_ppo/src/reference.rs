//! PPO's advantages, loss and updates on the CPU, in `f64`.

use std::ops::Range;

use reinforcement::reference::{Pass, log_chances, standardized, surrogate};
use reinforcement::{Design, Ending};

use crate::rollout::{ADAMS_EPSILON, MOST_NORM, Settings, VALUE_WEIGHT};

/// A `Step` of `ppo.cuh`, with what is seen of its episode.
pub struct Step {
    pub seen: Vec<f64>,
    pub ending: Ending,
    pub action: Option<usize>,
    pub log_chance: f64,
    pub value: f64,
    pub reward: f64,
}

pub struct Batch<'a> {
    settings: Settings,
    design: &'a Design,
    steps: &'a [Step],
    pub advantages: Vec<f64>,
    standardized: Vec<f64>,
}

impl<'a> Batch<'a> {
    pub fn new(settings: Settings, design: &'a Design, steps: &'a [Step]) -> Self {
        let [discount, lambda, scale] = [settings.discount, settings.lambda, settings.reward_scale].map(f64::from);
        // By way of the λ-return: the reward, and then a blend of the next state's value and its own λ-return.
        let mut returns = Vec::from_iter(steps.iter().map(|step| step.value));
        for at in (0..steps.len()).rev().filter(|&at| steps[at].action.is_some()) {
            let (next, blend) = (&steps[at + 1], (1.0 - lambda) * steps[at + 1].value + lambda * returns[at + 1]);
            returns[at] =
                scale * steps[at].reward + if next.ending == Ending::Terminated { 0.0 } else { discount * blend };
        }
        let advantages = Vec::from_iter(returns.iter().zip(steps).map(|(earned, step)| earned - step.value));
        Self { settings, design, steps, standardized: standardized(&advantages), advantages }
    }

    /// Each of these rows' loss, and the gradient of their mean.
    pub fn gradient(&self, weights: &[f64], rows: Range<usize>) -> (Vec<f64>, Vec<f64>) {
        let [clip, value_weight, entropy_weight] =
            [self.settings.clip, VALUE_WEIGHT, self.settings.entropy_weight].map(f64::from);
        let pass = Pass::new(
            self.design,
            weights,
            self.steps[rows.clone()].iter().flat_map(|step| &step.seen).copied().collect(),
        );
        let (actions, share) = (self.design.outputs() - 1, 1.0 / rows.len() as f64);
        let (mut losses, mut d_outputs) = (vec![0.0; rows.len()], vec![0.0; pass.outputs.len()]);
        for (row, (at, (outputs, d))) in
            rows.zip(pass.outputs.chunks(actions + 1).zip(d_outputs.chunks_mut(actions + 1))).enumerate()
        {
            let (step, logs) = (&self.steps[at], log_chances(&outputs[..actions]));
            let Some(action) = step.action else { continue };
            let (loss, slope) = surrogate((logs[action] - step.log_chance).exp(), self.standardized[at], clip);
            let (entropy, miss) = (
                -logs.iter().map(|log| log * log.exp()).sum::<f64>(),
                outputs[actions] - step.value - self.advantages[at],
            );
            losses[row] = loss + value_weight * miss * miss / 2.0 - entropy_weight * entropy;
            d.iter_mut()
                .zip(&logs)
                .for_each(|(d, log)| *d = share * log.exp() * (entropy_weight * (log + entropy) - slope));
            d[action] += share * slope;
            d[actions] = share * value_weight * miss;
        }
        (losses, pass.backward(d_outputs))
    }

    /// The weights after a first iteration's updates.
    pub fn updated(&self, mut weights: Vec<f64>) -> Vec<f64> {
        let mut moments = vec![(0.0, 0.0); weights.len()];
        for (age, [first, count]) in (1..).zip(self.settings.updates()) {
            let gradient = self.gradient(&weights, first..first + count).1;
            let scale = (f64::from(MOST_NORM)
                / (gradient.iter().map(|slope| slope * slope).sum::<f64>().sqrt() + 1e-6))
                .min(1.0);
            for ((weight, (mean, square)), slope) in weights.iter_mut().zip(&mut moments).zip(gradient) {
                (*mean, *square) =
                    (0.9 * *mean + 0.1 * scale * slope, 0.999 * *square + 0.001 * (scale * slope).powi(2));
                let (mean, square) = (*mean / (1.0 - 0.9_f64.powi(age)), *square / (1.0 - 0.999_f64.powi(age)));
                *weight -= f64::from(self.settings.learning_rate) * mean / (square.sqrt() + f64::from(ADAMS_EPSILON));
            }
        }
        weights
    }
}

#[test]
fn it_agrees_with_pytorch() {
    let case = reference_checks::fixtures(include_str!("../tests/fixtures.json"), "iteration").remove(0);
    let ([environments, columns], environment) =
        (case.shape("values"), reinforcement::Environment::named("cartpole").unwrap());
    let settings = Settings {
        environments,
        horizon: columns - 1,
        epochs: 2,
        minibatches: 2,
        seed: 0,
        learning_rate: 0.0625,
        discount: 0.875,
        lambda: 0.75,
        reward_scale: 0.5,
        clip: 0.25,
        entropy_weight: 0.125,
    };
    let [seen, endings, actions, logs, values, rewards] =
        ["seen", "endings", "actions", "log_chances", "values", "rewards"].map(|name| case.values(name));
    let step = |at: usize| Step {
        seen: seen[4 * at..][..4].into(),
        ending: [Ending::Going, Ending::Terminated, Ending::Truncated][endings[at] as usize],
        action: (actions[at] >= 0.0).then_some(actions[at] as usize),
        log_chance: logs[at],
        value: values[at],
        reward: rewards[at],
    };
    let (steps, design) = (
        Vec::from_iter((0..values.len()).map(step)),
        Design::new("ppo", &environment, 5, 3, cuda_kernels::Activation::Tanh),
    );
    let batch = Batch::new(settings, &design, &steps);
    let (losses, gradient) = batch.gradient(&case.values("weights"), 0..steps.len());
    case.assert_matches("advantages", &batch.advantages);
    case.assert_matches("losses", &losses);
    case.assert_matches("gradient", &gradient);
    case.assert_matches("updated", &batch.updated(case.values("weights")));
}
