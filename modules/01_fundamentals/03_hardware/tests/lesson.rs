//! The emulator claims no speeds, and the arithmetic cannot be skimped.

use lesson::{edited_kernel, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_hardware");

lesson::standard_tests!(BINARY);

#[test]
fn the_emulator_shows_its_limits_and_no_speeds() {
    let finished = testing::run(BINARY, &["--device", "emulator"]);
    finished.assert_prints(0, &["most threads in a block", "the emulator's settings"]);
    let paragraphs = finished.stdout.split("\n\n").filter(|paragraph| !paragraph.starts_with("  Estimated for"));
    let stated = String::from_iter(paragraphs);
    for invented in ["MHz", "GB/s", "TFLOP/s", "measured"] {
        assert!(!stated.contains(invented), "{}", finished.stdout);
    }
}

#[test]
fn one_step_too_few_fails() {
    let file = edited_kernel!("3_multiply_add.cu", "int step = 0", "int step = 1");
    testing::run(BINARY, &["--only", "multiply_add", "--kernel", &file]).assert_prints(1, &["1024 of the 1024"]);
}
