//! `encode` and `decode` on the emulator, and `byte_pair` itself, against Hugging Face's `tokenizers`.

#[expect(dead_code, reason = "some are for the lesson's edge cases alone")]
#[path = "../src/samples.rs"]
mod samples;
#[path = "../src/trainer.rs"]
mod trainer;

use std::fs;

use byte_pair::{Pattern, Pattern::*, Tokenizer};
use lesson::Random;
use lesson::testing::{self, Finished};
use serde_json::{Value, json};
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_tokenizer");
const PATTERNS: [Pattern; 4] = [Gpt2, Gpt2SingleDigits, Llama3, Llama3SingleDigits];

fn sample(write: samples::Writer, seed: u64, bytes: usize) -> String {
    samples::text(write, Random::new(seed, "test"), bytes)
}

fn trained(pattern: Pattern) -> Value {
    let text = [samples::unicode, samples::runs, samples::prose].map(|write| sample(write, 0, 20_000)).concat();
    trainer::train(pattern, &text, 1500)
}

fn theirs(file: &Value) -> impl Fn(&str) -> Vec<u32> + use<> {
    let tokenizer = tokenizers::from_str(&file.to_string()).unwrap();
    move |text| tokenizer.encode(text, &tokenizers::EncodeOptions::no_specials()).wait().unwrap()[0].ids().to_vec()
}

/// A folder that is both the model and the working folder.
struct Folder(TempDir);

impl Folder {
    fn new(file: &Value, text: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("tokenizer.json", file.to_string());
        folder.write("text", text);
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn run(&self, arguments: &str) -> Finished {
        Finished::of(testing::command(BINARY).current_dir(&self.0).args(arguments.split(' ')).args(["--model", "."]))
    }
}

/// Returns what the command said on stderr.
#[track_caller]
fn assert_encodes(file: &Value, text: &str) -> String {
    let finished = Folder::new(file, text).run("encode text --json");
    assert_eq!(finished.status, Some(0), "{}", finished.stderr);
    let ids = serde_json::from_str::<Value>(&finished.stdout).unwrap()["ids"].take();
    assert!(ids == json!(theirs(file)(text)), "the ids differ for {}", file["pre_tokenizer"]);
    finished.stderr
}

#[test]
fn encode_gives_their_ids_on_any_text_and_on_long_runs() {
    let runs = ["a", " ", "7", "\n", "中", "-="].map(|run| run.repeat(20_001)).join("<|endoftext|>");
    let text = [sample(samples::unicode, 1, 100_000), runs, sample(samples::runs, 1, 10_000)].concat();
    for pattern in PATTERNS {
        assert!(!assert_encodes(&trained(pattern), &format!("x{text}")).contains("on the CPU"));
    }
}

#[test]
fn added_tokens_may_strip_whitespace_or_overlap() {
    let (mut file, text) = (trained(Gpt2), format!("x{}", sample(samples::unicode, 2, 30_000)));
    (file["added_tokens"][0]["lstrip"], file["added_tokens"][3]["rstrip"]) = (json!(true), json!(true));
    assert!(!assert_encodes(&file, &text).contains("on the CPU"));

    let mut spaces = file["added_tokens"][1].clone();
    (spaces["content"], spaces["normalized"]) = (json!("  "), json!(true));
    file["added_tokens"].as_array_mut().unwrap().push(spaces);
    assert!(assert_encodes(&file, &text).contains(r#"on the CPU instead, because the added tokens "  " and "  ""#));
}

#[test]
fn byte_pair_puts_every_character_in_their_class() {
    // The other planes are unassigned or private.
    let characters = ('\0'..='\u{3ffff}').chain('\u{e0000}'..='\u{e0fff}');
    let text: String = characters.flat_map(|c| ['a', c, '1', c, '.', c, '\n']).collect();
    for pattern in [Gpt2, Llama3] {
        // Each of those marks merges with any byte after it, unless the pattern cuts between them.
        let mut file = trainer::train(pattern, "", 0);
        for pair in b"a1.".iter().flat_map(|&mark| (0..=u8::MAX).map(move |byte| [mark, byte])) {
            let model = &mut file["model"];
            model["vocab"][byte_pair::spell(&pair)] = json!(model["vocab"].as_object().unwrap().len());
            model["merges"].as_array_mut().unwrap().push(json!(pair.map(|byte| byte_pair::spell(&[byte]))));
        }
        assert!(Tokenizer::from_json(&file.to_string()).unwrap().encode(&text) == theirs(&file)(&text), "{pattern:?}");
    }
}

#[test]
fn byte_pair_gives_their_ids_on_short_random_texts() {
    for pattern in PATTERNS {
        let file = trained(pattern);
        let (ours, theirs) = (Tokenizer::from_json(&file.to_string()).unwrap(), theirs(&file));
        for seed in 0..5000 {
            let mut text = String::new();
            (0..1 + seed as usize % 12).for_each(|n| samples::unicode(&mut text, Random::new(seed, "short"), n));
            assert_eq!(ours.encode(&text), theirs(&text), "{pattern:?} {text:?}");
        }
    }
}

#[test]
fn text_is_composed_first_if_the_tokenizer_says_so() {
    let (plain, mut composing) = (trained(Llama3SingleDigits), trained(Llama3SingleDigits));
    composing["normalizer"] = json!({"type": "NFC"});
    let finished = Folder::new(&composing, "cafe\u{301} <|endoftext|>\u{338}").run("encode text --json");
    let expected = theirs(&plain)("café <|endoftext|>\u{338}");
    assert_eq!(serde_json::from_str::<Value>(&finished.stdout).unwrap()["ids"], json!(expected));
}

#[test]
fn decode_gives_back_the_text_however_it_was_saved() {
    let file = trained(Gpt2);
    for text in ["", "one\r\ntwo <|endoftext|> 中😀\0"] {
        let folder = Folder::new(&file, &format!("\u{feff}{text}"));
        folder.run("encode text --output ids.npy").assert_prints(0, &[]);
        let decoded = folder.run("decode ids.npy");
        assert_eq!((decoded.status, &*decoded.stdout), (Some(0), text), "{}", decoded.stderr);
    }
}

#[test]
fn bad_input_is_named_and_overwrites_nothing() {
    let mut file = trained(Gpt2);
    let folder = Folder::new(&file, "text");
    let header = "{'descr': '<i8', 'fortran_order': False, 'shape': (2,), }";
    folder.write("ids.npy", testing::npy_bytes(header, [5_i64, -100].map(i64::to_le_bytes).as_flattened()));
    folder.write("latin", b"caf\xe9");
    folder.run("decode ids.npy --output text").assert_error(2, &["element 1 of ids.npy is -100"]);
    folder.run("decode text").assert_error(2, &["text"]);
    folder.run("encode latin").assert_error(2, &["not UTF-8"]);
    folder.run("encode text --output ./text").assert_error(2, &["would overwrite the input"]);

    file["pre_tokenizer"] = json!({"type": "Metaspace"});
    folder.write("tokenizer.json", file.to_string());
    folder.run("encode text --output ids.npy").assert_error(2, &["Metaspace", "not supported"]);
    assert_eq!(fs::read_to_string(folder.0.path().join("text")).unwrap(), "text");
}
