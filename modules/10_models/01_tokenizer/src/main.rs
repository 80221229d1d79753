//! A tokenizer on the GPU: byte-level byte-pair encoding, with the ids of Hugging Face's `tokenizers`.

mod commands;
mod decoder;
mod encoder;
mod ladder;
mod parts;
mod samples;
mod tables;
mod trainer;

fn main() -> std::process::ExitCode {
    application::main("tokenizer", || lesson::run!(ladder::encoding(), ladder::decoding()), commands::obey)
}
