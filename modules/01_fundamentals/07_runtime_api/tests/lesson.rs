//! Runs the lesson on the emulator, as a user would.

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_runtime_api");

lesson::standard_tests!(BINARY);

#[test]
fn both_ways_run_and_do_the_same_work() {
    let rows = testing::run(BINARY, &["--size", "1000", "--json"]).report().results;
    let sectors: Vec<_> =
        rows.iter().map(|row| (&*row.rung, row.counts.as_ref().unwrap().global.transactions)).collect();
    assert_eq!(sectors, [("textbook", 375), ("cudarc", 375)]);
}

#[test]
fn a_missing_guard_is_caught() {
    let kernel = lesson::edited_kernel!("saxpy.cu", "if (i < n) ", "");
    let reason = testing::caught(BINARY, &["--only", "cudarc", "--size", "1000"], &kernel);
    assert!(reason.starts_with("out of bounds"), "{reason}");
}
