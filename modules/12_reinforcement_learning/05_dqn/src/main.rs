//! Deep Q-learning, with the environments and the replay buffer on the device.

mod agent;
mod ladder;
mod reference;

use std::process::ExitCode;

use agent::{Agent, Settings};
use application::values;
use cuda_kernels::{Float, bf16};
use lesson::Result;
use reinforcement::{Course, Environment, Finite, Training};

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
    /// How many take a step in each round
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = values::count)]
    environments: usize,
    /// The old steps that each round learns from
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = values::count)]
    batch: usize,
    /// The steps that the replay buffer holds
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = values::count)]
    capacity: usize,
    /// The rounds between two copies to the target network
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = values::count)]
    period: usize,
    /// The units of a dense layer
    #[arg(long, value_name = "N", default_value_t = 128, value_parser = clap::value_parser!(u16).range(1..=8192))]
    hidden: u16,
    /// Adam's at first; it falls to a tenth
    #[arg(long, value_name = "RATE", default_value_t = 0.001, value_parser = values::rate, alias = "lr")]
    learning_rate: f32,
    /// The chance of taking any action falls from 1 to this
    #[arg(long, value_name = "SHARE", default_value_t = 0.2, value_parser = values::share)]
    epsilon: f32,
    /// What a reward is worth for each step of waiting
    #[arg(long, value_name = "SHARE", default_value_t = 0.99, value_parser = values::share)]
    discount: f32,
    /// Compute in BF16, and keep the weights in FP32
    #[arg(long)]
    mixed: bool,
    #[command(flatten)]
    training: Training,
}

fn main() -> ExitCode {
    application::main(
        "dqn",
        || lesson::run!(ladder::operation()),
        |Command::Train(train)| if train.mixed { train.run::<bf16>() } else { train.run::<f32>() },
    )
}

impl Train {
    fn run<T: Float>(&self) -> Result<()> {
        let Self { environments, capacity, batch, period, discount, learning_rate, epsilon, ref training, .. } = *self;
        let environment = &Environment::chosen(&training.maze, &self.environment)?;
        let (design, seed) = (&agent::design(environment, self.hidden.into()), training.common.seed);
        let settings =
            Settings { environments, capacity, batch, period, discount, learning_rate, epsilon, seed }.check(design)?;
        let course = Course {
            environment: (&self.environment, environment),
            design,
            steps: 1_000_000,
            steps_a_round: environments,
            bytes: design.bytes(environments + 2 * batch) + 80.0 * capacity as f64,
        };
        training.run(&course, |gpu, weights| {
            Agent::<T>::new(
                gpu,
                environment,
                design,
                settings,
                weights,
                &agent::rung::<T>(environment).load(gpu.context())?,
            )
        })
    }
}
