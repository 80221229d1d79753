//! The lesson: every rung on one text, checked against `byte_pair`, and timed beside Hugging Face's `tokenizers`.

use std::path::Path;

use application::files::read_text;
use byte_pair::{Pattern, Tokenizer};
use cuda_kernels::Gpu;
use lesson::{Error, Expected, Kernel, Operation, Result, Run, Step, Work, parallel};
use serde_json::Value;
use tokenizers::{EncodeOptions, Encoding, Inputs};

use crate::decoder::{DECODE, Decoder};
use crate::encoder::{Encoder, MEMORY_PER_BYTE, RUNGS};
use crate::tables::prepare;
use crate::{parts, samples, trainer};

const WITH_COPIES: lesson::Rung = RUNGS[RUNGS.len() - 1].named("with_copies");
const HUGGING_FACE: Step = Step::new("tokenizers").baseline();
/// The CPU's cores share a text in documents of this size.
const DOCUMENT_BYTES: usize = 256 << 10;

lesson::data_kinds!(Text {
    Unicode = "unicode",
    UnicodeSmolLm2 = "unicode-smollm2",
    UnicodeLlama3 = "unicode-llama3",
    UnicodeQwen2 = "unicode-qwen2",
    Runs = "runs",
    RunsSmolLm2 = "runs-smollm2",
    RunsLlama3 = "runs-llama3",
    Digits = "digits",
    Ends = "ends",
});

pub fn encoding() -> Operation<1> {
    use Text::*;
    Operation::new("N", encode)
        .named("encode")
        .input_in_format::<u8>("text", "N", |path| Ok(vec![read_text(path)?.len()]))
        .input_in_format::<u8>("tokenizer", "_", |path| read_tokenizer(path).map(|(json, _)| vec![json.len()]))
        .output::<u32>("ids", "_")
        .workspace(|[bytes]| (MEMORY_PER_BYTE + 4.0) * bytes)
        .on_gpu([[1 << 28]])
        .on_emulator([[1 << 15]])
        // Around a word of text, a word of start bits and a block.
        .edges([[1], [3], [31], [32], [33], [1025]])
        .edges([Unicode, UnicodeSmolLm2, UnicodeLlama3, UnicodeQwen2].map(|kind| ([20_011], kind)))
        .edges([Runs, RunsSmolLm2, RunsLlama3].map(|kind| ([8192], kind)))
        .edges([5, 9, 32].map(|bytes| ([bytes], Ends)))
        // More pieces than the emulator's blocks take in one round.
        .edges([([66_001], Digits)])
}

pub fn decoding() -> Operation<1> {
    let operation = Operation::new("N", decode).named("decode").output::<u8>("decoded", "N");
    operation.workspace(|[bytes]| 12.0 * bytes).on_gpu([[1 << 28]]).on_emulator([[1 << 15]]).edges([[1], [4099]])
}

fn encode(run: &mut Run, [bytes]: [usize; 1]) -> Result<()> {
    let (text, json, tokenizer) = inputs(run, bytes)?;
    let text = prepare(&tokenizer, &text).map_err(|error| error.about("only the encode command can do this"))?;
    let expected = reference(&tokenizer, &text);

    let gpu = Gpu::on_stream(&run.stream())?.fetching_compiler();
    let mut encoder = Encoder::new(&gpu, &tokenizer, text.len())?;
    // SAFETY: a `str` is UTF-8.
    unsafe { encoder.upload(text.as_bytes()) }?;
    let ids = run.output("ids", [expected.len()], Expected::exact(expected.clone()))?;
    let mut outputs = (ids, run.output("count", [1], Expected::exact(vec![expected.len() as u32]))?);

    run.work(work(&text, &expected));
    for rung in RUNGS {
        let Some(kernel) = run.rung(rung)? else { continue };
        run.check_and_time(&mut outputs, |(ids, count)| encoder.encode(&kernel, ids, count))?;
    }
    if let Some(kernel) = run.rung(WITH_COPIES)? {
        with_copies(run, &mut encoder, &kernel, &text, &expected)?;
    }
    if run.step(HUGGING_FACE)? {
        hugging_face(run, &json, &parts::cut(&tokenizer, &text, DOCUMENT_BYTES), &expected)?;
    }
    Ok(())
}

fn decode(run: &mut Run, [bytes]: [usize; 1]) -> Result<()> {
    let (text, _, tokenizer) = inputs(run, bytes)?;
    let ids = reference(&tokenizer, &text);

    let gpu = Gpu::on_stream(&run.stream())?.fetching_compiler();
    let decoder = Decoder::new(&gpu, &tokenizer)?;
    let mut on_device = decoder.upload(&ids)?;
    run.work(work(&text, &ids));
    let mut decoded = run.output("decoded", [bytes], Expected::exact(text.into_bytes()))?;
    let Some(kernel) = run.rung(DECODE)? else { return Ok(()) };
    run.check_and_time(&mut decoded, |decoded| decoder.decode(&kernel, &mut on_device, decoded))
}

fn reference(tokenizer: &Tokenizer, text: &str) -> Vec<u32> {
    let documents = parts::cut(tokenizer, text, 16 * DOCUMENT_BYTES);
    parallel::map(documents.len(), |document| tokenizer.encode(documents[document])).concat()
}

/// The rate counts bytes of text.
fn work(text: &str, ids: &[u32]) -> Work {
    Work::items(text.len(), "B", text.len() + size_of_val(ids))
}

/// The text, and the tokenizer as JSON and as read. The user's files come first.
fn inputs(run: &Run, bytes: usize) -> Result<(String, String, Tokenizer)> {
    let (write, pattern): (samples::Writer, _) = match run.kind()? {
        None => (samples::prose, Pattern::Gpt2),
        Some(Text::Unicode) => (samples::unicode, Pattern::Gpt2),
        Some(Text::UnicodeSmolLm2) => (samples::unicode, Pattern::Gpt2SingleDigits),
        Some(Text::UnicodeLlama3) => (samples::unicode, Pattern::Llama3),
        Some(Text::UnicodeQwen2) => (samples::unicode, Pattern::Llama3SingleDigits),
        Some(Text::Runs) => (samples::runs, Pattern::Gpt2),
        Some(Text::RunsSmolLm2) => (samples::runs, Pattern::Gpt2SingleDigits),
        Some(Text::RunsLlama3) => (samples::runs, Pattern::Llama3),
        Some(Text::Digits) => (samples::digits, Pattern::Gpt2SingleDigits),
        Some(Text::Ends) => (samples::ends, Pattern::Llama3),
    };
    let text = match run.file("text") {
        Some(path) => read_text(path)?,
        None => samples::text(write, run.random("text"), bytes),
    };
    let (json, tokenizer) = match run.file("tokenizer") {
        Some(path) => read_tokenizer(path)?,
        None => {
            // Trained on so few words, a tokenizer would merge nothing across a cut that is missed.
            let write = if run.kind()? == Some(Text::Ends) { samples::word_list } else { write };
            let sample = samples::text(write, run.random("sample"), bytes.clamp(1 << 16, 1 << 22));
            let json = trainer::train(pattern, &sample, (sample.len() / 32).min(50_000)).to_string();
            let tokenizer = Tokenizer::from_json(&json).map_err(|cause| Error::failure(cause.to_string()))?;
            (json, tokenizer)
        }
    };
    Ok((text, json, tokenizer))
}

fn read_tokenizer(path: &Path) -> Result<(String, Tokenizer)> {
    let json = read_text(path)?;
    let tokenizer =
        Tokenizer::from_json(&json).map_err(|cause| Error::input(cause.to_string()).about(path.display()))?;
    Ok((json, tokenizer))
}

/// From pinned host memory to pinned host memory. The host must learn the count before it can fetch the ids.
fn with_copies(run: &mut Run, encoder: &mut Encoder, kernel: &Kernel, text: &str, expected: &[u32]) -> Result<()> {
    let (stream, room) = (run.stream(), expected.len().max(1));
    // SAFETY: both are written before they are read.
    let (mut pinned_text, mut pinned_ids) =
        unsafe { (stream.context().alloc_pinned(text.len())?, stream.context().alloc_pinned::<u32>(room)?) };
    pinned_text.as_mut_slice()?.copy_from_slice(text.as_bytes());
    let (mut ids, mut count) = (stream.alloc_zeros(room)?, stream.alloc_zeros(1)?);
    let reference = Expected::exact(expected.to_vec());
    run.check_and_time_by(
        &mut pinned_ids,
        |pinned_ids| Ok(pinned_ids.as_mut_slice().map(|ids| ids.fill(u32::MAX))?),
        |pinned_ids| {
            // SAFETY: it is a copy of a `str`.
            unsafe { encoder.upload(&pinned_text) }?;
            encoder.encode(kernel, &mut ids, &mut count)?;
            let count = room.min(stream.clone_dtoh(&count)?[0] as usize);
            stream.memcpy_dtoh(&ids.slice(..count), pinned_ids)?;
            Ok(())
        },
        |pinned_ids| reference.check("ids", &[expected.len()], &pinned_ids.as_slice()?[..expected.len()]),
    )
}

/// Hugging Face's crate on every core. The text is in the strings that it wants before the clock starts.
fn hugging_face(run: &mut Run, json: &str, documents: &[&str], expected: &[u32]) -> Result<()> {
    let failed = |cause: tokenizers::Error| Error::failure(format!("tokenizers: {cause}"));
    // The text has been normalized already, for all rows alike.
    let mut file: Value = serde_json::from_str(json).map_err(|cause| failed(cause.into()))?;
    file["normalizer"] = Value::Null;
    let tokenizer = tokenizers::from_str(&file.to_string()).map_err(failed)?;
    let options = EncodeOptions::no_specials().without_padding().without_truncation();
    run.check_and_time_by(
        &mut (Inputs::from(""), Vec::new()),
        |state| {
            *state = (documents.into(), Vec::new());
            Ok(())
        },
        |(inputs, encodings)| {
            *encodings = tokenizer.encode(std::mem::replace(inputs, "".into()), &options).wait().map_err(failed)?;
            Ok(())
        },
        |(_, encodings)| {
            let ids = encodings.iter().map(Encoding::ids).collect::<Vec<_>>().concat();
            if ids.len() != expected.len() {
                return Err(Error::failure(format!("it made {} ids, and byte_pair {}", ids.len(), expected.len())));
            }
            Expected::exact(expected.to_vec()).check("ids", &[ids.len()], &ids)
        },
    )
}
