//! Runs the lesson and its commands on the emulator, as a user would.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use lesson::testing::{self, Finished};
use models::Weights;
use models::testing::{assert_near, letters, read_logits, write_model};
use reference_checks::{Fixture, fixtures};
use serde_json::Value;
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_gpt2");
/// The settings of `fixtures.py`.
const AS_PYTORCH: &str = "--steps 10 --batch 4 --warm-up 3 --learning-rate 0.02 --validation 0 --in-order";
/// Several epochs, in a shuffled order.
const SHUFFLED: &str = "--steps 9 --batch 4 --validation 0.7 --every 2 --seed 5 --precision fp32";

lesson::standard_tests!(BINARY);

/// A folder with the fixture's model in `start`, and its text.
struct Desk {
    case: Fixture,
    folder: TempDir,
}

impl Desk {
    fn new() -> Self {
        let (case, folder) = (fixtures(include_str!("fixtures.json"), "train").remove(0), tempfile::tempdir().unwrap());
        write_model(&folder.path().join("start"), case.text("config"), &case.arrays("transformer."));
        fs::write(folder.path().join("text"), letters(&case.values("tokens"))).unwrap();
        Self { case, folder }
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = testing::command(BINARY);
        command.current_dir(&self.folder).args(arguments.split(' '));
        command
    }

    fn run(&self, arguments: &str) -> Finished {
        Finished::of(&mut self.command(arguments))
    }

    fn train(&self, options: &str) -> Value {
        let finished = self.run(&format!("train text --json {options}"));
        assert_eq!(finished.status, Some(0), "{finished:#?}");
        serde_json::from_str(&finished.stdout).unwrap()
    }

    /// Starts a run, and returns when it has printed `phrase`.
    fn train_until(&self, options: &str, phrase: &str) -> Child {
        let mut command = self.command(&format!("train text {options}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        assert!(BufReader::new(child.stdout.as_mut().unwrap()).lines().any(|line| line.unwrap().contains(phrase)));
        child
    }

    /// Those of a checkpoint, in the order of the fixture's.
    fn weights(&self, folder: &str) -> Vec<Vec<f64>> {
        let file = Weights::open(&[self.file(folder).join("model.safetensors")]).unwrap();
        let read =
            |name: &str, shape: &[usize]| file.floats::<f32>(name, shape).unwrap().into_iter().map(f64::from).collect();
        self.case.arrays("transformer.").iter().map(|(name, shape, _)| read(name, shape)).collect()
    }
}

fn losses(report: &Value) -> Vec<f64> {
    serde_json::from_value(report["losses"].clone()).unwrap()
}

#[test]
fn ten_steps_are_those_of_pytorch_and_generate_reads_the_result() {
    let desk = Desk::new();
    let report = desk.train(&format!("--model start {AS_PYTORCH} --precision fp32 --output out --plot loss.svg"));
    assert_near("the loss", &losses(&report), &desk.case.values("losses"), 1e-5);
    for (mut ours, (name, _, mut theirs)) in desk.weights("out").into_iter().zip(desk.case.arrays("trained.")) {
        // A bias on the keys changes no softmax. Its gradient is all rounding, which AdamW takes for a direction.
        if name.ends_with("c_attn.bias") {
            ours.drain(8..16);
            theirs.drain(8..16);
        }
        assert_near(&name, &ours, &theirs, 2e-5);
    }
    assert!(fs::read_to_string(desk.file("loss.svg")).unwrap().contains("training"));

    // The prompt at once; and a token at a time, from the cache.
    let logits = |options: String| {
        let finished = desk.run(&format!("generate --model out --logits out.npy {options}"));
        (finished.stdout, read_logits(&desk.file("out.npy")))
    };
    let (_, at_once) = logits(format!("--tokens 1 --prompt {}", letters(&desk.case.values("tokens")[..6])));
    assert_near("the logits", &at_once, &desk.case.values("last_logits")[5 * 11..], 1e-4);
    let (text, stepwise) = logits("--tokens 4 --prompt ab --temperature 2".into());
    assert_near(
        "the last logits",
        &stepwise[3 * 11..],
        &logits(format!("--tokens 1 --prompt ab{}", &text[..3])).1,
        1e-5,
    );
}

#[test]
fn passes_ranks_and_mixed_precision_follow_the_same_curve() {
    let desk = Desk::new();
    for (options, tolerance) in
        [("one --precision fp32 --accumulate 2 --ranks 2", 1e-5), ("two --precision mixed", 0.02)]
    {
        let report = desk.train(&format!("--model start {AS_PYTORCH} --output {options}"));
        assert_near(options, &losses(&report), &desk.case.values("losses"), tolerance);
    }
}

#[test]
fn a_run_that_was_killed_or_interrupted_goes_on_as_the_unbroken_one() {
    let desk = Desk::new();
    let unbroken = desk.train(&format!("--model start {SHUFFLED} --output unbroken"));
    assert_eq!(unbroken["validation"].as_array().unwrap().len(), 5);

    // This line comes just before a save, so the kill may well land in it.
    let mut killed = desk.train_until(&format!("--model start {SHUFFLED} --output killed"), "4  validation loss");
    killed.kill().unwrap();
    assert_eq!(killed.wait().unwrap().code(), None);

    let mut interrupted =
        desk.train_until(&format!("--model start {SHUFFLED} --output interrupted"), "2  validation loss");
    // SAFETY: it only sends a signal, to our own child.
    unsafe { libc::kill(interrupted.id() as i32, libc::SIGINT) };
    assert_eq!(interrupted.wait().unwrap().code(), Some(130));

    for folder in ["killed", "interrupted"] {
        assert_ne!(desk.weights(folder), desk.weights("unbroken"));
        let resumed = desk.train(&format!("--resume --output {folder}"));
        assert_eq!((&resumed["losses"], &resumed["validation"]), (&unbroken["losses"], &unbroken["validation"]));
        assert_eq!(desk.weights(folder), desk.weights("unbroken"));
        assert_eq!(fs::read_dir(desk.file(folder)).unwrap().count(), 4);
    }
}

#[test]
fn a_good_checkpoint_is_never_lost() {
    let desk = Desk::new();
    desk.train("--model start --steps 1 --batch 4 --precision fp32 --output out");
    let good = desk.weights("out");
    let refused = |options: &str, status, phrases: &[&str]| {
        desk.run(&format!("train {options} --output out")).assert_error(status, phrases);
        assert_eq!(desk.weights("out"), good);
    };
    refused("text --model start", 2, &["holds a model already", "--resume"]);
    refused("text --resume --steps 9 --learning-rate 1e30", 1, &["at step 3 the loss is NaN", "checkpoint of step 1"]);
    refused("text --resume --steps 2 --learning-rate 100", 1, &["has diverged", "checkpoint of step 1"]);
    fs::write(desk.file("other"), "abc".repeat(99)).unwrap();
    refused("other --resume", 2, &["other is not the text of the run"]);

    let lock = fs::File::open(desk.file("out")).unwrap();
    lock.lock().unwrap();
    refused("text --resume --steps 2", 2, &["another run is saving"]);
    fs::File::options().write(true).open(desk.file("out/optimizer-1.safetensors")).unwrap().set_len(999).unwrap();
    refused("text --resume", 2, &["optimizer-1.safetensors is truncated", "--model"]);
}

#[test]
fn what_cannot_be_trained_is_named_and_leaves_nothing() {
    let desk = Desk::new();
    for (options, phrase) in [
        ("missing", "cannot read missing"),
        ("text", "too short for a batch: its 241 tokens make 3 sequences of 64"),
        ("text --model start --context 7", "only 6 positions"),
        ("text --model start --accumulate 3", "a multiple of --accumulate (3)"),
        ("text --model start --layers 3", "add --from-scratch"),
        ("text --width 96 --heads 5", "does not divide into 5 heads"),
        ("text --context 4 --width 8192 --layers 999", "raise --accumulate"),
        ("text --context 4 --plot missing/loss.svg", "there is no folder missing"),
    ] {
        desk.run(&format!("train {options} --output out")).assert_error(2, &[phrase]);
        assert!(!desk.file("out").exists(), "{options}");
    }
    desk.run("train text --resume --output start").assert_error(2, &["`gpt2 train` did not write it"]);
    desk.run("train text --context 4 --output text").assert_error(2, &["cannot save to text"]);
}

#[test]
fn a_new_model_learns_bytes_however_the_file_was_saved() {
    let (desk, text) = (Desk::new(), "naïve café\n".repeat(20));
    let options = "--layers 1 --context 13 --batch 2 --steps 12 --learning-rate 0.02 --output";
    fs::write(desk.file("text"), &text).unwrap();
    let plain = losses(&desk.train(&format!("{options} plain")));
    assert!((plain[0] - 257_f64.ln()).abs() < 0.2 && plain[11] < plain[0] / 2.0, "{plain:?}");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    fs::write(desk.file("text"), windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>()).unwrap();
    assert_eq!(losses(&desk.train(&format!("{options} windows"))), plain);
}
