//! Proximal policy optimization, with no trip to the host.

mod agent;
mod case;
mod ladder;
mod reference;
mod rollout;

use std::process::ExitCode;

use agent::{Agent, Method};
use application::values;
use lesson::Result;
use reinforcement::{Course, Environment, Finite, Training};
use rollout::Settings;

#[derive(clap::Subcommand)]
enum Command {
    /// Train an agent, and test it on fresh episodes
    Train(Train),
}

#[derive(clap::Args)]
struct Train {
    /// What to play
    #[arg(long, default_value = "cartpole", value_parser = [&["cartpole", "breakout"][..], &Finite::GRIDS].concat())]
    environment: String,
    /// How many play at once [default: 256]
    #[arg(long, value_name = "N", value_parser = values::count)]
    environments: Option<usize>,
    /// The steps that each takes in an iteration [default: 32]
    #[arg(long, value_name = "N", value_parser = values::count)]
    horizon: Option<usize>,
    /// The passes over those [default: 4]
    #[arg(long, value_name = "N", value_parser = values::count)]
    epochs: Option<usize>,
    /// The updates of each pass [default: 4]
    #[arg(long, value_name = "N", value_parser = values::count)]
    minibatches: Option<usize>,
    /// Adam's at first; it falls to 0 [default: 0.003]
    #[arg(long, value_name = "RATE", value_parser = values::rate, alias = "lr")]
    learning_rate: Option<f32>,
    /// What a reward is worth for each step of waiting [default: 0.99]
    #[arg(long, value_name = "SHARE", value_parser = values::share)]
    discount: Option<f32>,
    /// How far an advantage trusts later rewards over the values [default: 0.95]
    #[arg(long, value_name = "SHARE", value_parser = values::share)]
    lambda: Option<f32>,
    /// How far an action's chance may move in an iteration [default: 0.2]
    #[arg(long, value_name = "SHARE", value_parser = values::positive)]
    clip: Option<f64>,
    /// The bonus for an undecided policy [default: 0.01]
    #[arg(long, value_name = "WEIGHT", value_parser = values::not_negative)]
    entropy: Option<f32>,
    #[command(flatten)]
    training: Training,
}

fn main() -> ExitCode {
    let (iteration, advantages, gradient) = ladder::operations();
    application::main("ppo", || lesson::run!(iteration, advantages, gradient), |Command::Train(train)| train.run())
}

fn usual_settings(environment: &Environment) -> Settings {
    Settings {
        environments: 256,
        horizon: 32,
        epochs: 4,
        minibatches: 4,
        learning_rate: 0.003,
        discount: 0.99,
        lambda: 0.95,
        reward_scale: environment.reward_scale(),
        clip: 0.2,
        entropy_weight: 0.01,
        seed: 0,
    }
}

impl Train {
    fn run(&self) -> Result<()> {
        let environment = &Environment::chosen(&self.training.maze, &self.environment)?;
        let (design, usual) = (&rollout::design(environment), usual_settings(environment));
        let settings = Settings {
            environments: self.environments.unwrap_or(usual.environments),
            horizon: self.horizon.unwrap_or(usual.horizon),
            epochs: self.epochs.unwrap_or(usual.epochs),
            minibatches: self.minibatches.unwrap_or(usual.minibatches),
            learning_rate: self.learning_rate.unwrap_or(usual.learning_rate),
            discount: self.discount.unwrap_or(usual.discount),
            lambda: self.lambda.unwrap_or(usual.lambda),
            clip: self.clip.map_or(usual.clip, |clip| clip as f32),
            entropy_weight: self.entropy.unwrap_or(usual.entropy_weight),
            seed: self.training.common.seed,
            ..usual
        }
        .check(design)?;
        let course = Course {
            environment: (&self.environment, environment),
            design,
            steps: 800_000,
            steps_a_round: settings.environments * settings.horizon,
            bytes: design.bytes(settings.rows() / settings.minibatches + settings.environments)
                + 64.0 * settings.rows() as f64,
        };
        self.training.run(&course, |gpu, weights| {
            let method = if Method::can_fuse(gpu, environment)? { Method::Fused } else { Method::Together };
            Agent::new(
                gpu,
                (environment, design),
                settings,
                weights,
                (method, &method.rung(environment).load(gpu.context())?),
            )
        })
    }
}
