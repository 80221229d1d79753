//! The `train` command of the lessons whose agent is a network: it trains, validates, keeps the best weights, and tests them.

use std::path::PathBuf;
use std::time::Instant;

use application::{Chart, Common, Curve, Device, Film, files, interrupt, say};
use cuda_kernels::{Array, Gpu};
use lesson::{Error, Random, Result};
use serde_json::json;

use crate::curves::{self, mean_and_deviation};
use crate::judge::{Judge, best_actions, scores_on_the_cpu};
use crate::picture;
use crate::{Design, Environment, Episode, OwnMaze};

/// The times that it stops to validate.
const STAGES: usize = 25;

/// An algorithm, with its environments.
pub trait Learner {
    /// Sets the rates for a stage that starts at this share of the training.
    fn set_progress(&mut self, gpu: &Gpu, share: f32) -> Result<()>;
    /// Queues one round of acting and learning.
    fn round(&mut self, gpu: &Gpu) -> Result<()>;
    /// The network's, in FP32.
    fn weights(&self) -> &Array<f32>;
}

/// The options that those commands share.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Training {
    /// A maze of the user's own.
    #[command(flatten)]
    pub maze: OwnMaze,
    /// The most steps to take, over all the environments; the default suits the environment, and 0 only tests
    #[arg(long, value_name = "N")]
    steps: Option<u64>,
    /// Stop once the validation score reaches this; by default 495 on CartPole, and never on the others
    #[arg(long, value_name = "SCORE", allow_hyphen_values = true)]
    enough: Option<f64>,
    /// How many fresh ones test the result; by default 200, or 5000 where moves slip
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    episodes: Option<u32>,
    /// Start from these weights
    #[arg(long, value_name = "FILE.safetensors")]
    model: Option<PathBuf>,
    /// Save the weights that validated best
    #[arg(long, value_name = "FILE.safetensors")]
    output: Option<PathBuf>,
    /// An animation of the first test episode
    #[arg(long, value_name = "FILE.png")]
    picture: Option<PathBuf>,
    /// The options of every command.
    #[command(flatten)]
    pub common: Common,
}

/// What is to be learnt, and for how long.
pub struct Course<'a> {
    /// Its name and rules.
    pub environment: (&'a str, &'a Environment),
    /// The network.
    pub design: &'a Design,
    /// Unless `--steps` says otherwise.
    pub steps: u64,
    /// Over all the environments.
    pub steps_a_round: usize,
    /// The device memory that the learner needs.
    pub bytes: f64,
}

impl Training {
    /// `start` makes the learner from its first weights.
    pub fn run<L: Learner>(&self, course: &Course, start: impl FnOnce(&Gpu, &[f32]) -> Result<L>) -> Result<()> {
        let (&Course { environment: (name, environment), design, .. }, common) = (course, &self.common);
        self.output.as_deref().map_or(Ok(()), files::check)?;
        let mut film = self
            .picture
            .as_deref()
            .map(|path| Film::new(path, picture::size(environment), picture::colour))
            .transpose()?;
        let mut weights = self
            .model
            .as_deref()
            .map_or_else(|| Ok(design.first_weights(common.seed)), |path| design.layout.load(path))?;
        let device = common.open()?;
        device.check_memory("the training", course.bytes, "take fewer environments, or a smaller batch")?;
        let learner = start(&device.gpu, &weights)?;
        let (curve, seconds, steps) = self.train(&device, course, learner, &mut weights)?;
        if let Some(path) = &self.output {
            design.layout.save(path, &weights)?;
        }

        application::doing("testing on the CPU");
        let wide = Vec::from_iter(weights.iter().map(|&weight| f64::from(weight)));
        let test = (
            self.episodes.map_or(if slips(environment) { 5000 } else { 200 }, |count| count as usize),
            Random::new(common.seed, "test").bits(0),
        );
        let watch = |episode: &Episode| film.iter_mut().for_each(|film| film.add(picture::draw(environment, episode)));
        let (score, spread) = mean_and_deviation(&scores_on_the_cpu(environment, Some((design, &wide)), test, watch));
        let at_random = mean_and_deviation(&scores_on_the_cpu(environment, None, test, |_| ())).0;
        let policy = environment.table.as_ref().and_then(|table| {
            let everywhere =
                Vec::from_iter((0..environment.observed as i32).map(|state| Episode(vec![state, 0, 0, 0])));
            let actions = best_actions(environment, (design, &wide), &everywhere);
            table.finite.draw(|state| actions[state])
        });
        common.print(policy.as_deref().unwrap_or_default())?;
        common.print(&format!(
            "After {steps} steps in {seconds:.3} s, it scores {score:.2} ± {spread:.2} on {} fresh episodes. A random player scores {at_random:.2}\n",
            test.0
        ))?;
        film.as_ref().map_or(Ok(()), Film::save)?;
        let title = format!(
            "{} on {}",
            design.layout.network,
            self.maze.maze.as_ref().map_or(name.into(), |path| path.to_string_lossy())
        );
        let chart = Chart { title, axes: ["thousands of steps", "score"], curves: vec![curve] };
        common.draw(&chart)?;
        let result = json!({
            "test_score": score, "test_spread": spread, "test_episodes": test.0, "random_score": at_random,
            "steps": steps, "seconds": seconds, "policy": policy, "curves": curves::to_json(&chart),
        });
        common.report(&device, result)
    }

    /// Leaves the best weights in `kept`. Returns the validation's curve, and the seconds and steps of the training.
    fn train(
        &self,
        device: &Device,
        course: &Course,
        mut learner: impl Learner,
        kept: &mut Vec<f32>,
    ) -> Result<(Curve, f64, u64)> {
        let (gpu, (name, environment), each) = (&device.gpu, course.environment, course.steps_a_round as u64);
        let rounds = self.steps.unwrap_or(course.steps).div_ceil(each).min(u32::MAX.into()) as usize;
        let enough = self.enough.unwrap_or(if name == "cartpole" && environment.table.is_none() {
            495.0
        } else {
            f64::INFINITY
        });
        let count = if device.is_gpu() {
            4096
        } else if slips(environment) {
            256
        } else {
            32
        };
        let mut judge = Judge::new(gpu, environment, course.design, count)?;
        let (mut curve, mut best, mut seconds, mut done) = (Curve::new("validation", Vec::new()), f64::MIN, 0.0, 0);
        let mut graph = None;
        interrupt::catch("\nStopping, to test the best weights so far; Ctrl-C again quits at once\n")?;
        for stage in 1..=STAGES.min(rounds) {
            learner.set_progress(gpu, done as f32 / rounds as f32)?;
            let mut clock = Instant::now();
            while done < stage * rounds / STAGES.min(rounds) && !interrupt::is_asked() {
                if let Some(graph) = &graph {
                    gpu.replay(graph)?;
                } else {
                    // The first round compiles the kernels, which is left out of the time.
                    learner.round(gpu)?;
                    graph = Some(application::capture(gpu, || learner.round(gpu))?);
                    clock = Instant::now();
                }
                done += 1;
                application::doing(format!("round {done} of {rounds}"));
            }
            gpu.synchronize()?;
            seconds += clock.elapsed().as_secs_f64();

            let (weights, steps) = (gpu.download(learner.weights())?, done as u64 * each);
            if weights.iter().any(|weight| !weight.is_finite()) {
                return Err(Error::failure(format!("by step {steps} the weights overflowed; lower --learning-rate")));
            }
            let seed = Random::new(self.common.seed, "validation").bits(stage);
            let (score, spread) = mean_and_deviation(&judge.scores(gpu, learner.weights(), seed)?);
            say(&format!("step {steps}: {score:.2} ± {spread:.2} on {count} validation episodes"));
            curve.points.push([steps as f64 / 1e3, score]);
            curve.spreads.push(spread);
            if score >= best {
                (best, *kept) = (score, weights);
            }
            if score >= enough || interrupt::is_asked() {
                break;
            }
        }
        Ok((curve, seconds, done as u64 * each))
    }
}

/// There a score is mostly luck, and takes many episodes to measure.
fn slips(environment: &Environment) -> bool {
    environment.table.as_ref().is_some_and(|table| table.finite.branches > 1)
}
