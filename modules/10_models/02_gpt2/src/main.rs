//! GPT-2, trained on the library's kernels. Start with `model.rs` in the crate `gpt`, which has the forward and the backward pass.

mod generate;
mod ladder;
mod train;

use std::path::PathBuf;
use std::process::ExitCode;

use models::generation::Generate;

#[derive(clap::Subcommand)]
enum Command {
    /// Train on a text file, from scratch or from a checkpoint
    Train(Box<train::Train>),
    /// Continue a text
    Generate {
        /// A name on the Hugging Face hub, or a folder, such as one that `train` wrote
        #[arg(long, value_name = "NAME|FOLDER", default_value = "openai-community/gpt2")]
        model: PathBuf,
        #[command(flatten)]
        generate: Generate,
    },
}

fn main() -> ExitCode {
    application::main(
        "gpt2",
        || lesson::run!(ladder::operation()),
        |command| match command {
            Command::Train(train) => train.run(),
            Command::Generate { model, generate } => generate::run(&model, &generate),
        },
    )
}
