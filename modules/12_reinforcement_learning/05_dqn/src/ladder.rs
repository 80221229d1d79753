//! The lesson: one round, in the middle of a run, on each rung.

use application::OwnStream;
use cuda_kernels::{Float, bf16, cast, fill};
use lesson::{DataKind, Error, Expected, Operation, Result, Run, Work};
use reinforcement::choice::{draw, epsilon_greedy};
use reinforcement::luck::{below, luck_of};
use reinforcement::reference::Pass;
use reinforcement::{Design, Ending, Environment, Episode, Learner};

use crate::agent::{self, Agent, Settings};
use crate::reference::{Lesson, learn};

/// The round that is checked is the sixth, so a period of 1, 2, 3 or 6 ends with it.
const ROUNDS_BEFORE: usize = 5;
const DIALS: [f32; 2] = [0.01, 0.5];

lesson::data_kinds!(Game { CartPole = "cartpole", Breakout = "breakout", Lake = "frozen-lake" });

/// The environments, the batch, the hidden units, and the target network's period.
pub fn operation() -> Operation<4> {
    Operation::new("ExBxHxP", round)
        .workspace(|[e, b, h, _]| (e + 2.0 * b) * (24e3 + 32.0 * h) + 32.0 * h * (1024.0 + h))
        .on_gpu([([256, 256, 128, 3], Game::CartPole), ([4096, 8192, 512, 3], Game::Breakout)])
        .on_emulator([([32, 32, 64, 3], Game::CartPole)])
        .edges([([1, 1, 1, 1], Game::CartPole), ([257, 259, 9, 4], Game::Lake), ([5, 7, 19, 2], Game::Breakout)])
}

struct Case {
    gpu: OwnStream,
    environment: Environment,
    design: Design,
    settings: Settings,
    /// The online network's and the target's. BF16 holds them exactly.
    weights: [Vec<f32>; 2],
    episodes: Vec<Episode>,
    replay: Vec<Vec<i32>>,
}

fn round(run: &mut Run, [environments, batch, hidden, period]: [usize; 4]) -> Result<()> {
    let mut environment = Environment::named(run.kind()?.unwrap_or(Game::CartPole).name())?;
    // So that some episodes are truncated.
    environment.limit = if environment.picture.is_some() { 5 } else { 3 };
    let (design, seed) = (agent::design(&environment, hidden), run.random("luck").bits(0));
    // The ring wraps round during the round if the environments are odd, and else it is not yet full.
    let capacity =
        if environments % 2 == 1 { ROUNDS_BEFORE * environments + environments / 2 } else { 8 * environments };
    let settings =
        Settings { environments, capacity, batch, period, discount: 0.9, learning_rate: 0.0, epsilon: 0.0, seed }
            .check(&design)?;
    let weights = ["online", "target"].map(|name| {
        design.layout.random(run.random(name), 0.2).into_iter().map(|weight| bf16::from_f32(weight).to_f32()).collect()
    });
    let episodes = environment.starts(environments, seed);
    let replay = vec![vec![0; 2 * environment.words() + 2]; capacity];
    let mut case = Case { gpu: OwnStream::new(run)?, environment, design, settings, weights, episodes, replay };
    for round in 0..ROUNDS_BEFORE {
        (case.episodes, case.replay) = case.act(round, |_, luck| Ok(below(luck, case.environment.actions)))?;
    }
    run.work(Work::items(environments + batch, "rows", 30 * case.design.layout.count()));
    case.rung::<f32>(run, "fp32", false)?;
    case.rung::<bf16>(run, "mixed", false)?;
    case.rung::<bf16>(run, "graph", true)
}

impl Case {
    fn place(&self, round: usize, environment: usize) -> usize {
        (round * self.settings.environments + environment) % self.settings.capacity
    }

    /// The episodes and the replay buffer after a step of each environment.
    fn act(&self, round: usize, choose: impl Fn(usize, u32) -> Result<usize>) -> Result<(Vec<Episode>, Vec<Vec<i32>>)> {
        let (mut episodes, mut replay) = (self.episodes.clone(), self.replay.clone());
        for (number, episode) in episodes.iter_mut().enumerate() {
            let luck = |purpose| luck_of(self.settings.seed, number, round as u32, purpose);
            let (before, action) = (episode.clone(), choose(number, luck(0)[0])?);
            let reward = self.environment.step(episode, action, luck(0));
            replay[self.place(round, number)] =
                [&before.0, &episode.0, &[action as i32, reward.to_bits() as i32][..]].concat();
            if episode.ending() != Ending::Going {
                *episode = self.environment.reset(luck(1));
            }
        }
        Ok((episodes, replay))
    }

    fn rung<T: Float>(&self, run: &mut Run, name: &'static str, is_graph: bool) -> Result<()> {
        let rung = agent::rung::<T>(&self.environment).named(name);
        let Some(file) = run.rung(if name == "fp32" { rung.baseline() } else { rung })? else { return Ok(()) };
        let (gpu, target) = (&self.gpu, self.gpu.upload(&self.weights[1], [self.weights[1].len()])?);
        let mut agent = Agent::<T>::new(gpu, &self.environment, &self.design, self.settings, &self.weights[0], &file)?;
        let reset = |agent: &mut Agent<T>| {
            gpu.write(&words_of(&self.episodes), &mut agent.episodes)?;
            gpu.write(&self.replay.concat(), &mut agent.replay)?;
            gpu.write(&[ROUNDS_BEFORE as u64], &mut agent.rounds)?;
            gpu.write(&DIALS, &mut agent.dials)?;
            gpu.write(&self.weights[0], &mut agent.weights)?;
            cast(&agent.weights).run(gpu, &mut agent.working)?;
            cast(&target).run(gpu, &mut agent.target)?;
            agent.moments.iter_mut().try_for_each(|moment| fill(0.0).run(gpu, moment))?;
            fill(f32::NAN).run(gpu, &mut agent.losses)?;
            Ok(gpu.synchronize()?)
        };
        // A first round compiles the kernels and makes their scratch memory, so that neither is timed or captured.
        if is_graph || run.device().kind == lesson::report::DeviceKind::Gpu {
            agent.round(gpu)?;
        }
        let graph = is_graph.then(|| application::capture(gpu, || agent.round(gpu))).transpose()?;
        let launch = |agent: &mut Agent<T>| {
            gpu.timed(|| graph.as_ref().map_or_else(|| agent.round(gpu), |graph| Ok(gpu.replay(graph)?)))
        };
        run.check_and_time_by(&mut agent, reset, launch, |agent| self.verify(agent))
    }

    fn verify<T: Float>(&self, agent: &Agent<T>) -> Result<f64> {
        let Self { gpu, environment, design, settings, .. } = self;
        let (words, flat) = (environment.words(), [self.weights[0].len()]);
        let weights =
            self.weights.each_ref().map(|weights| Vec::from_iter(weights.iter().map(|&weight| f64::from(weight))));
        // A value is rounded about six times on its way, and its gradient as often again. FP32's long sums lose more.
        let tolerance = 8.0 * T::ROUNDOFF.max(32.0 * f32::ROUNDOFF);

        // Values that are within rounding of each other may be ranked either way.
        let (values, actual) =
            (Pass::new(design, &weights[0], environment.observe(&self.episodes)).outputs, gpu.download(&agent.replay)?);
        let (episodes, replay) = self.act(ROUNDS_BEFORE, |number, bits| {
            let (row, taken) = (
                &values[number * environment.actions..][..environment.actions],
                actual[(self.place(ROUNDS_BEFORE, number) + 1) * (2 * words + 2) - 2],
            );
            let may_be_best =
                |&best: &usize| row.iter().all(|other| row[best] >= other - tolerance * (1.0 + other.abs()));
            let drawn = |best: usize| {
                let mut chances = Vec::from_iter((0..row.len()).map(|action| f32::from(action == best)));
                epsilon_greedy(&mut chances, row.len(), DIALS[1]);
                draw(&chances, bits)
            };
            let wrong = || {
                Error::failure(format!(
                    "environment {number} took action {taken}, where its luck and the values {row:.3?} give another"
                ))
            };
            (0..row.len()).filter(may_be_best).map(drawn).find(|&action| action as i32 == taken).ok_or_else(wrong)
        })?;
        Expected::exact(replay.concat()).check("the replay buffer", agent.replay.shape(), &actual)?;
        Expected::exact(words_of(&episodes)).check(
            "the episodes",
            agent.episodes.shape(),
            &gpu.download(&agent.episodes)?,
        )?;

        let filled = settings.capacity.min((ROUNDS_BEFORE + 1) * settings.environments);
        let batch = Vec::from_iter(
            (0..settings.batch)
                .map(|row| &replay[below(luck_of(settings.seed, row, ROUNDS_BEFORE as u32, 2)[0], filled)]),
        );
        let [before, after] =
            [0, words].map(|first| Vec::from_iter(batch.iter().map(|row| Episode(row[first..][..words].into()))));
        let step = |(row, after): (&&Vec<i32>, &Episode)| Lesson {
            action: row[2 * words] as usize,
            reward: (environment.reward_scale() * f32::from_bits(row[2 * words + 1] as u32)).into(),
            has_terminated: after.ending() == Ending::Terminated,
        };
        let (steps, seen) = (
            Vec::from_iter(batch.iter().zip(&after).map(step)),
            [&before, &after].map(|states| environment.observe(states)),
        );
        let (losses, gradient) = learn(design, [&weights[0], &weights[1]], seen, &steps, settings.discount.into());
        Expected::close(losses, tolerance, tolerance).check(
            "the losses",
            &[settings.batch],
            &gpu.download(&agent.losses)?,
        )?;
        let actual = gpu.download(&agent.gradients)?;
        let error = Expected::by_parts(gradient, design.layout.parts("the gradient of"), tolerance).check(
            "the gradient",
            &flat,
            &actual,
        )?;

        // From moments of zero, Adam's step is a fixed length against the sign of the gradient, however small that is.
        let [first, second] =
            [(0.1, 0.9_f64), (0.001, 0.999)].map(|(share, beta)| share / (1.0 - beta.powi(ROUNDS_BEFORE as i32 + 1)));
        let moved = |(weight, &slope): (&f64, &f32)| {
            weight - f64::from(DIALS[0]) * first * f64::from(slope) / (second.sqrt() * f64::from(slope.abs()) + 1e-8)
        };
        let (moved, actual) = (weights[0].iter().zip(&actual).map(moved).collect(), gpu.download(&agent.weights)?);
        Expected::close(moved, 4.0 * f32::ROUNDOFF, 1e-4 * f64::from(DIALS[0])).check("the weights", &flat, &actual)?;
        let followed = if (ROUNDS_BEFORE + 1).is_multiple_of(settings.period) { &actual } else { &self.weights[1] };
        let rounded = followed.iter().map(|&weight| T::from_f64(weight.into())).collect();
        Expected::exact(rounded).check("the target network", &flat, &gpu.download(&agent.target)?).map(|_| error)
    }
}

fn words_of(episodes: &[Episode]) -> Vec<i32> {
    episodes.iter().flat_map(|episode| &episode.0).copied().collect()
}
