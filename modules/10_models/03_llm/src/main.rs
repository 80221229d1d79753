//! A Llama-family decoder. Each token reads every weight once, so its speed is the memory's, if nothing leaves that idle.

mod chat;
mod config;
mod fused;
mod ladder;
mod per_operation;
mod pretrained;
mod reference;
mod weights;

use std::process::ExitCode;

use models::generation::Generate;
use pretrained::Choice;

#[derive(clap::Subcommand)]
enum Command {
    /// Continue a text
    Generate {
        #[command(flatten)]
        choice: Choice,
        #[command(flatten)]
        generate: Generate,
    },
    /// Talk to an instruction-tuned model: each line of stdin gets a reply
    Chat(chat::Chat),
}

fn main() -> ExitCode {
    application::main(
        "llm",
        || lesson::run!(ladder::operation()),
        |command| match command {
            Command::Generate { choice, generate } => {
                let model = choice.open()?;
                generate.run(&model.vocabulary, model.config.context, |device, room| model.load(device, room))
            }
            Command::Chat(chat) => chat.run(),
        },
    )
}
