//! Runs the lesson on the emulator, as a user would.

use cuda_kernels::internals::reduce::REPEATABLE;
use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_reduction");

lesson::standard_tests!(BINARY);

#[test]
fn a_maximum_padded_with_zero_is_caught() {
    let kernel = lesson::edited_kernel!("2_sequential.cu", ": NEUTRAL", ": 0.0f");
    let reason = testing::caught(BINARY, &["--only", "max/sequential", "--edges"], &kernel);
    assert!(reason.contains("is 0.0, expected -"), "{reason}");
}

#[test]
fn one_lost_term_is_caught() {
    let kernel = lesson::edited_kernel!("2_sequential.cu", "i < n ?", "i + 1 < n ?");
    let reason = testing::caught(BINARY, &["--only", "sum/sequential", "--size", "200"], &kernel);
    assert!(reason.contains("of result is wrong"), "{reason}");
}

#[test]
fn a_sum_that_changes_from_run_to_run_is_caught() {
    let drifting = "{ static unsigned runs; *result = value + 1e-3f * runs++; }";
    let kernel = testing::write_edited(REPEATABLE.file(), "*result = value;", drifting, env!("CARGO_TARGET_TMPDIR"));
    let reason = testing::caught(BINARY, &["--only", "sum/repeatable", "--size", "100"], &kernel);
    assert!(reason.contains("it is not repeatable"), "{reason}");
}
