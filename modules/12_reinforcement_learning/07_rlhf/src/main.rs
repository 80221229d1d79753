//! Reinforcement learning from feedback: a reward model learnt from pairs, and a GPT tuned to please it.

mod batch;
mod corpus;
mod ladder;
mod reference;
mod train;

use ladder::operation;

#[derive(clap::Subcommand)]
enum Command {
    /// Train a small GPT and a reward model, and then tune the GPT with and without a KL penalty
    Train(train::Train),
}

fn main() -> std::process::ExitCode {
    let as_a_lesson = || {
        lesson::run!(
            operation("write", ladder::write),
            operation("reward", ladder::reward),
            operation("policy", ladder::policy)
        )
    };
    application::main("rlhf", as_a_lesson, |Command::Train(train)| train.run())
}
