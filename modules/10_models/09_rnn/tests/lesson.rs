//! Runs the lesson on the emulator, as a user would.

use std::fs;

use application::testing::{report, run};
use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_rnn");

lesson::standard_tests!(BINARY);

#[test]
fn on_a_larger_device_teams_of_many_blocks_pass() {
    let mut command = testing::command(BINARY);
    let finished = testing::Finished::of(
        command.args(["--only", "training/persistent", "--edges", "--json"]).env("CUDA_EMU_SMS", "86"),
    );
    assert!(finished.report().results.iter().all(|row| row.status == lesson::report::Status::Pass), "{finished:#?}");
}

#[test]
fn a_block_that_does_not_wait_for_its_team_is_caught() {
    let kernel = lesson::edited_kernel!("3_persistent.cu", "count, step > 0, sums", "count, false, sums");
    let reason = testing::caught(BINARY, &["--only", "forward/persistent", "--size", "4x1x1x64"], &kernel);
    assert!(reason.contains("elements of y are wrong"), "{reason}");
}

#[test]
fn it_learns_what_needs_a_memory_and_then_writes_it() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    // What follows an é depends on the character before it.
    fs::write(folder.join("text"), "aébéc\r\n".repeat(60)).unwrap();
    let options = "--hidden 16 --batch 2 --length 12 --lr 0.05";
    let trained =
        report(BINARY, folder, &format!("train text {options} --steps 50 --output m.safetensors --plot loss.svg"));
    assert!(
        trained["losses"][49].as_f64() < Some(0.1) && trained["validation"][9]["loss"].as_f64() < Some(0.5),
        "{trained}"
    );
    let written = run(BINARY, folder, "generate --model m.safetensors --prompt aé --characters 9 --temperature 0");
    assert_eq!(written.stdout, "béc\naébéc\n");

    run(BINARY, folder, "generate --model m.safetensors --prompt z").assert_error(2, &["never seen the character 'z'"]);
    run(BINARY, folder, "generate --model text").assert_error(2, &["text is"]);
    let saved = fs::read(folder.join("m.safetensors")).unwrap();
    run(
        BINARY,
        folder,
        "train text --model m.safetensors --batch 1 --length 4 --steps 9 --lr 3e38 --output m.safetensors",
    )
    .assert_error(1, &["lower --learning-rate"]);
    assert_eq!(fs::read(folder.join("m.safetensors")).unwrap(), saved);
    run(BINARY, folder, "train text --hidden 1000000").assert_error(2, &["lower --batch"]);
    fs::write(folder.join("text"), "short").unwrap();
    run(BINARY, folder, "train text").assert_error(2, &["text is too short"]);
}
