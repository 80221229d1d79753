//! Data parallelism: every rank trains the same model on its share of a batch, and an all-reduce sums the gradients.

mod ladder;
mod sum;
mod train;

use application::{Common, Device, interrupt, say};
use lesson::Result;
use ranks::{AllReduce, World};

#[derive(clap::Subcommand)]
enum Command {
    /// Sums an array over real ranks, checks the result and times it
    Sum(Job<sum::Options>),
    /// Trains a small network on real ranks, and sums each layer's gradient while the next is worked out
    Train(Job<train::Options>),
}

#[derive(clap::Args)]
struct Job<Options: clap::Args> {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    ranks: ranks::Options,
    #[command(flatten)]
    common: Common,
}

/// What one process has to work with.
struct Rank {
    all_reduce: AllReduce,
    world: World,
    device: Device,
    common: Common,
}

fn main() -> std::process::ExitCode {
    let as_a_lesson = || lesson::run!(ladder::operation());
    application::main("data_parallel", as_a_lesson, |command| match command {
        Command::Sum(job) => sum::run(&job.options, &mut job.join()?),
        Command::Train(job) => train::run(&job.options, &mut job.join()?),
    })
}

impl<Options: clap::Args + std::fmt::Debug> Job<Options> {
    fn join(&self) -> Result<Rank> {
        let world = ranks::join(&self.ranks)?;
        interrupt::catch(if world.rank() == 0 { "Stopping after this step\n" } else { "" })?;
        world.agree("their options", format!("{:?} {}", self.options, self.common.seed).as_bytes())?;
        let device = self.common.open_for_rank(world.local_rank())?;
        let all_reduce = AllReduce::new(&world, &device)?;
        if world.rank() == 0 {
            let (name, size, method) = (&device.facts.name, world.size(), all_reduce.method());
            say(&format!("Running on {name}, in a world of {size}, with the all-reduce {method}"));
        }
        Ok(Rank { all_reduce, world, device, common: self.common.clone() })
    }
}
