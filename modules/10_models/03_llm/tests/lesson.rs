//! Runs the lesson and its commands on the emulator, as a user would.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use lesson::testing::{self, Finished};
use models::testing::{Named, assert_near, letters, read_logits, write_model, write_tensors};
use reference_checks::{Fixture, fixtures};
use serde_json::{Value, json};
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_llm");

lesson::standard_tests!(BINARY);

#[test]
fn a_rotation_the_wrong_way_is_caught() {
    let kernel = lesson::edited_kernel!("2_fused.cu", "? -partner : partner", "? partner : -partner");
    let reason = testing::caught(BINARY, &["--only", "fused", "--size", "1x32x16x2x1x16x20x5"], &kernel);
    assert!(reason.contains("elements of logits are wrong"), "{reason}");
}

/// One of the fixtures' models, in a folder.
struct Tiny {
    case: Fixture,
    folder: TempDir,
}

impl Tiny {
    fn new(number: usize) -> Self {
        let case = fixtures(include_str!("fixtures.json"), "causal_lm").swap_remove(number);
        let tiny = Self { case, folder: tempfile::tempdir().unwrap() };
        write_model(tiny.folder.path(), tiny.case.text("config"), &tiny.tensors());
        tiny
    }

    fn tensors(&self) -> Vec<Named> {
        [self.case.arrays("model."), self.case.arrays("lm_head")].concat()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn set(&self, file: &str, key: &str, value: Value) {
        let mut json: Value =
            fs::read(self.file(file)).map_or(json!({}), |text| serde_json::from_slice(&text).unwrap());
        json[key] = value;
        fs::write(self.file(file), json.to_string()).unwrap();
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = testing::command(BINARY);
        command.current_dir(&self.folder).args(arguments.split(' ')).args(["--model", "."]);
        command
    }

    fn run(&self, arguments: &str) -> Finished {
        Finished::of(&mut self.command(arguments))
    }

    /// What `generate` reports, and the logits of its draws.
    fn generate(&self, options: &str) -> (Value, Vec<f64>) {
        let finished = self.run(&format!("generate --json --logits out.npy {options}"));
        assert_eq!(finished.status, Some(0), "{finished:#?}");
        (serde_json::from_str(&finished.stdout).unwrap(), read_logits(&self.file("out.npy")))
    }

    fn chat(&self, options: &str, lines: &str) -> Finished {
        fs::write(self.file("typed"), lines).unwrap();
        Finished::of(self.command(&format!("chat {options}")).stdin(fs::File::open(self.file("typed")).unwrap()))
    }
}

#[test]
fn logits_are_those_of_transformers() {
    for (number, options, tolerance) in
        [(0, "--checks", 2e-5), (1, "--checks", 2e-5), (2, "--checks", 2e-5), (0, "--int8", 0.05)]
    {
        let tiny = Tiny::new(number);
        let (_, logits) =
            tiny.generate(&format!("--tokens 1 --prompt {} {options}", letters(&tiny.case.values("tokens"))));
        assert_near(tiny.case.text("config"), &logits, &tiny.case.values("logits"), tolerance);
    }
}

#[test]
fn decoding_from_the_cache_is_as_reading_the_whole_text() {
    let (tiny, prompt) = (Tiny::new(0), "abcdefg".repeat(10));
    let (report, logits) = tiny.generate(&format!("--tokens 6 --temperature 3 --prompt {prompt} --plot times.svg"));
    let text = report["text"].as_str().unwrap();
    let (_, last) = tiny.generate(&format!("--tokens 1 --prompt {prompt}{}", &text[..5]));
    assert_near("the last logits", &logits[5 * 7..], &last, 1e-5);
    assert!(fs::read_to_string(tiny.file("times.svg")).unwrap().contains("</svg>"));
}

#[test]
fn a_seed_repeats_and_the_filters_narrow_to_greedy() {
    let tiny = Tiny::new(0);
    let text = |options: &str| tiny.run(&format!("generate --tokens 12 --prompt abc {options}")).stdout;
    let (greedy, drawn) = (text("--temperature 0"), text("--temperature 9 --seed 1"));
    assert_eq!((greedy.len(), drawn.len()), (12, 12));
    assert!(drawn == text("--temperature 9 --seed 1") && drawn != text("--temperature 9 --seed 2") && drawn != greedy);
    assert_eq!([text("--temperature 9 --top-k 1"), text("--temperature 9 --top-p 0")], [greedy.clone(), greedy]);
}

#[test]
fn it_ends_at_a_stop_token_and_at_the_context() {
    let tiny = Tiny::new(0);
    tiny.set("config.json", "max_position_embeddings", json!(5));
    let (report, _) = tiny.generate("--prompt abc --tokens 9");
    assert_eq!((&report["ending"], report["ids"].as_array().unwrap().len()), (&json!("context"), 3));
    tiny.run("generate --prompt abcdef").assert_error(2, &["has 6 tokens", "context is 5"]);
    tiny.run("generate").assert_error(2, &["the prompt is empty"]);

    tiny.set("generation_config.json", "eos_token_id", json!([99, report["ids"][0]]));
    let (report, _) = tiny.generate("--prompt abc --tokens 9");
    assert_eq!((&report["ending"], &report["text"]), (&json!("stop"), &json!("")));
}

#[test]
fn shards_are_read_and_broken_weights_are_named() {
    let (tiny, options) = (Tiny::new(0), "--prompt abc --tokens 1");
    let (whole, mut tensors) = (tiny.generate(options).1, tiny.tensors());
    let refused = |phrases: &[&str]| tiny.run("generate --prompt a").assert_error(2, phrases);
    fs::remove_file(tiny.file("model.safetensors")).unwrap();
    refused(&["has no model.safetensors"]);

    let shards = tensors
        .iter()
        .enumerate()
        .map(|(index, (name, ..))| (name.clone(), json!(if index < 9 { "one" } else { "two" })));
    tiny.set("model.safetensors.index.json", "weight_map", Value::Object(shards.collect()));
    write_tensors(&tiny.file("one"), &tensors[..9]);
    refused(&["has no two"]);
    write_tensors(&tiny.file("two"), &tensors[9..]);
    assert_eq!(tiny.generate(options).1, whole);

    let bytes = fs::read(tiny.file("two")).unwrap();
    fs::write(tiny.file("two"), &bytes[..bytes.len() - 1]).unwrap();
    refused(&["two is truncated"]);
    write_tensors(&tiny.file("two"), &tensors[10..]);
    refused(&["no tensor", &tensors[9].0]);
    tensors[9].2[0] = f64::NAN;
    write_tensors(&tiny.file("two"), &tensors[9..]);
    refused(&["logits are not finite"]);
    tiny.set("config.json", "intermediate_size", json!(6));
    refused(&["gate_proj.weight", "[5, 8]", "[6, 8]"]);
}

#[test]
fn what_it_cannot_run_is_named() {
    for (file, key, value, phrase) in [
        ("config.json", "model_type", json!("gemma2"), "the architecture is gemma2"),
        ("config.json", "rope_scaling", json!({ "rope_type": "yarn" }), "scaling is yarn"),
        ("config.json", "head_dim", json!(256), "head size is 256"),
        ("config.json", "num_key_value_heads", json!(0), "2 heads in 0 groups"),
        ("config.json", "quantization_config", json!({ "bits": 4 }), "quantized"),
        ("config.json", "vocab_size", json!(2), "gives token 2"),
        ("tokenizer.json", "model", json!({ "type": "Unigram", "vocab": [] }), "Unigram"),
    ] {
        let tiny = Tiny::new(0);
        tiny.set(file, key, value);
        tiny.run("generate --prompt abc").assert_error(2, &[phrase]);
    }
    let tiny = Tiny::new(0);
    tiny.set("config.json", "max_position_embeddings", json!(1 << 24));
    let mut starved = tiny.command("generate --prompt a --tokens 9999999");
    Finished::of(starved.env("CUDA_EMU_MEMORY_MB", "64")).assert_error(2, &["room for 10000000 tokens", "is free"]);
    tiny.run("generate --prompt a --logits missing/out.npy").assert_error(2, &["there is no folder missing"]);
}

#[test]
fn no_network_is_named() {
    // A hub of our own, which hangs up on everyone.
    let (hub, cache) = (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    let mut command = testing::command(BINARY);
    command.args(["generate", "--model", "some/model"]).env("HF_HUB_CACHE", cache.path()).env("no_proxy", "127.0.0.1");
    command.env("HF_ENDPOINT", format!("http://{}", hub.local_addr().unwrap())).env("CUDA_KERNELS_OFFLINE", "0");
    std::thread::spawn(move || hub.incoming().for_each(drop));
    Finished::of(command.env("HF_HUB_OFFLINE", "0"))
        .assert_error(3, &["cannot reach the hub", "give --model a folder"]);
    Finished::of(command.env("HF_HUB_OFFLINE", "1")).assert_error(3, &["HF_HUB_OFFLINE forbids"]);
}

#[test]
fn a_chat_continues_its_template_and_forgets_old_turns() {
    let tiny = Tiny::new(0);
    tiny.set("tokenizer_config.json", "bos_token", json!({ "content": "g" }));
    tiny.chat("--tokens 1", "ab\n").assert_error(2, &["has no chat template"]);
    let template = "{{ bos_token }}{% for m in messages %}{{ 'e' if m.role.startswith('u') else 'f' }}{{ m['content'] }}{% endfor %}f";
    tiny.set("tokenizer_config.json", "chat_template", json!(template));

    let options = "--tokens 3 --temperature 0";
    let reply_to = |prompt: String| tiny.run(&format!("generate {options} --prompt {prompt}")).stdout;
    let first = reply_to("gfddeabf".into());
    let (remembering, forgetting) = (reply_to(format!("gfddeabf{first}ecf")), reply_to("gfddecf".into()));
    let chat = |more: &str| tiny.chat(&format!("{options} --system dd{more}"), "\u{feff}ab\r\n\nc");
    assert_eq!(chat("").stdout, format!("{first}\n{remembering}\n"));
    let short = chat(" --context 12");
    assert!(short.stdout == format!("{first}\n{forgetting}\n") && short.stderr.contains("forgotten"), "{short:#?}");
    chat(" --context 7").assert_error(2, &["a prompt of 8 tokens"]);
}
