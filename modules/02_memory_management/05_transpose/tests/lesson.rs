//! Runs the lesson on the emulator, as a user would.

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_transpose");

lesson::standard_tests!(BINARY);

#[test]
fn the_counts_are_as_the_readme_says() {
    let report = testing::run(BINARY, &["--size", "64", "--json"]).report();
    let waste = |traffic: &lesson::report::Traffic| traffic.transactions as f64 / traffic.ideal as f64;
    let counts: Vec<_> = report.results.iter().filter_map(|row| row.counts.as_ref()).collect();
    assert_eq!(counts.iter().map(|counts| waste(&counts.global)).collect::<Vec<_>>(), [4.5, 1.0, 1.0, 1.0, 1.0]);
    assert_eq!(counts[1..].iter().map(|counts| waste(&counts.shared)).collect::<Vec<_>>(), [16.5, 1.0, 1.0, 1.0]);
}

#[test]
fn a_swizzle_that_is_not_undone_is_caught() {
    let kernel = lesson::edited_kernel!("4_swizzled.cu", "[line ^ lane]", "[line]");
    let reason = testing::caught(BINARY, &["--only", "swizzled", "--size", "32"], &kernel);
    assert!(reason.starts_with("992 of the 1024 elements of y are wrong"), "{reason}");
}

#[test]
fn a_size_beyond_the_processs_memory_limit_is_refused_at_once() {
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", "ulimit -d 1000000 && exec \"$0\" --device emulator --only padded --size 4096", BINARY]);
    testing::Finished::of(&mut limited).assert_error(2, &["of host memory"]);
}
