//! `encode` and `decode`: a user's file, with a model's tokenizer.

use std::path::{Path, PathBuf};

use application::{Common, Device, doing, files, say};
use byte_pair::Tokenizer;
use cuda_kernels::Gpu;
use lesson::{Error, Result};
use models::Model;
use serde_json::json;

use crate::decoder::{DECODE, Decoder};
use crate::encoder::{Encoder, MEMORY_PER_BYTE, RUNGS};
use crate::parts::{self, Part};
use crate::tables::prepare;

/// A long file goes through the device in parts of about this many bytes, or ids.
const PART_BYTES: usize = 16 << 20;
const PART_IDS: usize = 1 << 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Turns a text into token ids
    Encode {
        /// The text, or - for stdin
        file: PathBuf,
        /// A name on the Hugging Face hub, or a folder with a tokenizer.json
        #[arg(long)]
        model: PathBuf,
        /// Where to save the ids, as uint32; without it they are printed
        #[arg(long, value_name = "FILE.npy")]
        output: Option<PathBuf>,
        #[command(flatten)]
        common: Common,
    },
    /// Turns token ids back into text
    Decode {
        /// The ids: a .npy file of integers
        file: PathBuf,
        /// A name on the Hugging Face hub, or a folder with a tokenizer.json
        #[arg(long)]
        model: PathBuf,
        /// Where to save the text; without it the text is printed
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
        #[command(flatten)]
        common: Common,
    },
}

pub fn obey(command: Command) -> Result<()> {
    let (Command::Encode { file, model, output, common } | Command::Decode { file, model, output, common }) = &command;
    if common.plot.is_some() {
        return Err(Error::input("this command has nothing to --plot; the lesson, run with no command, has"));
    }
    if let Some(output) = output {
        files::check(output)?;
        if output.canonicalize().is_ok_and(|output| file.canonicalize().is_ok_and(|file| file == output)) {
            return Err(Error::input(format!("--output would overwrite the input, {}", file.display())));
        }
    }
    match command {
        Command::Encode { .. } => encode(file, model, output.as_deref(), common),
        Command::Decode { .. } => decode(file, model, output.as_deref(), common),
    }
}

fn encode(file: &Path, model: &Path, output: Option<&Path>, common: &Common) -> Result<()> {
    let text = files::read_text(file)?;
    let tokenizer = Model::find(model)?.tokenizer()?;
    let device = common.open()?;
    let ids = match prepare(&tokenizer, &text) {
        Ok(text) => encode_on(&device, &tokenizer, &text)?,
        Err(obstacle) => {
            say(&format!("Encoding on the CPU instead, because {obstacle}"));
            tokenizer.encode(&text)
        }
    };
    let mut report = json!({"bytes": text.len(), "tokens": ids.len()});
    match output {
        Some(path) => {
            files::write_npy(path, &[ids.len()], &ids)?;
            say(&format!("{} bytes made {} tokens, saved in {}", text.len(), ids.len(), path.display()));
        }
        None if common.json => report["ids"] = json!(ids),
        None => common.print(&(ids.iter().map(u32::to_string).collect::<Vec<_>>().join(" ") + "\n"))?,
    }
    common.report(&device, report)
}

fn encode_on(device: &Device, tokenizer: &Tokenizer, text: &str) -> Result<Vec<u32>> {
    let parts = parts::for_devices(tokenizer, text, PART_BYTES);
    let room = parts.iter().map(|part| if let Part::Gpu(text) = part { text.len() } else { 1 }).max().unwrap_or(1);
    let needed = room as f64 * (MEMORY_PER_BYTE + 4.0);
    device.check_memory("encoding", needed, "free some, or use --device emulator")?;

    let stream = device.gpu.stream();
    let mut encoder = Encoder::new(&device.gpu, tokenizer, room)?;
    let fastest = RUNGS[RUNGS.len() - 1].load(stream.context())?;
    let (mut ids, mut count) = (stream.alloc_zeros(room)?, stream.alloc_zeros(1)?);
    let mut all = Vec::new();
    for (number, part) in parts.iter().enumerate() {
        doing(format!("encoding part {} of {}", number + 1, parts.len()));
        match part {
            Part::Cpu(text) => all.extend(tokenizer.encode(text)),
            Part::Gpu(text) => {
                // SAFETY: a `str` is UTF-8.
                unsafe { encoder.upload(text.as_bytes()) }?;
                encoder.encode(&fastest, &mut ids, &mut count)?;
                let count = stream.clone_dtoh(&count)?[0] as usize;
                all.extend(stream.clone_dtoh(&ids.slice(..count))?);
            }
        }
    }
    Ok(all)
}

fn decode(file: &Path, model: &Path, output: Option<&Path>, common: &Common) -> Result<()> {
    let numbers = read_ids(file)?;
    let tokenizer = Model::find(model)?.tokenizer()?;
    let known = |(place, &number): (usize, &i64)| {
        let unknown =
            || format!("element {place} of {} is {number}, which is no token of {}", file.display(), model.display());
        u32::try_from(number).ok().filter(|&id| tokenizer.bytes_of(id).is_some()).ok_or_else(|| Error::input(unknown()))
    };
    let ids: Vec<u32> = numbers.iter().enumerate().map(known).collect::<Result<_>>()?;
    let device = common.open()?;
    // Ids may begin or end inside a character. As in `tokenizers`, such bytes become U+FFFD.
    let bytes = decode_on(&device.gpu, &tokenizer, &ids)?;
    let text = String::from_utf8_lossy(&bytes);
    let mut report = json!({"bytes": text.len(), "tokens": ids.len()});
    match output {
        Some(path) => files::write(path, text.as_bytes())?,
        None if common.json => report["text"] = json!(text),
        None => common.print(&text)?,
    }
    common.report(&device, report)
}

/// An array of any shape, row by row.
fn read_ids(file: &Path) -> Result<Vec<i64>> {
    lesson::npy_values(file, &lesson::npy_shape(file)?)
}

fn decode_on(gpu: &Gpu, tokenizer: &Tokenizer, ids: &[u32]) -> Result<Vec<u8>> {
    let (stream, decoder, kernel) = (gpu.stream(), Decoder::new(gpu, tokenizer)?, DECODE.load(gpu.context())?);
    let mut all = Vec::new();
    for part in ids.chunks(PART_IDS) {
        let mut ids = decoder.upload(part)?;
        let mut text = stream.alloc_zeros(ids.bytes)?;
        decoder.decode(&kernel, &mut ids, &mut text)?;
        all.extend(stream.clone_dtoh(&text)?);
    }
    Ok(all)
}
