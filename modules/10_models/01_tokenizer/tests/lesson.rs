//! Runs the lesson on the emulator, as a user would.

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_tokenizer");

lesson::standard_tests!(BINARY);

#[test]
fn the_instructions_fall_as_the_readme_says() {
    let report = testing::run(BINARY, &["--only", "encode", "--json"]).report();
    let instructions = |rung: &str| {
        let row = report.results.iter().find(|row| row.rung == rung).unwrap();
        row.counts.as_ref().unwrap().instructions
    };
    let counts = ["warp_per_piece", "thread_per_piece", "queued"].map(instructions);
    assert!(counts.is_sorted_by(|more, fewer| more > fewer), "{counts:?}");
}

#[test]
fn merging_from_the_left_and_not_by_rank_is_caught() {
    let kernel = lesson::edited_kernel!("2_warp_per_piece.cu", "rank * WARP_SIZE + lane()", "lane()");
    let reason = testing::caught(BINARY, &["--only", "warp_per_piece", "--size", "1000"], &kernel);
    assert!(reason.contains("elements of ids are wrong"), "{reason}");
}
