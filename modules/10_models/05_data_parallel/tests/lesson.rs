//! Runs the lesson on the emulator, as a user would.

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_data_parallel");

lesson::standard_tests!(BINARY);

#[test]
fn the_traffic_is_as_the_readme_says() {
    let finished = testing::run(BINARY, &["--size", "8x1000", "--only", "ring"]);
    finished.assert_prints(0, &["28000 bytes in through_one, and 7000 in a ring"]);
}

#[test]
fn a_rank_that_does_not_wait_for_its_neighbour_is_caught() {
    let kernel = lesson::edited_kernel!("3_pipelined.cu", "steps_done[previous] < step", "false");
    let reason = testing::caught(BINARY, &["--only", "pipelined", "--size", "4x1024"], &kernel);
    assert!(reason.contains("race"), "{reason}");
}

#[test]
fn a_rank_that_misses_the_result_is_caught() {
    let kernel = lesson::edited_kernel!("1_through_one.cu", "rank = 0; rank < ranks", "rank = 0; rank < 2");
    let reason = testing::caught(BINARY, &["--only", "through_one", "--size", "3x8"], &kernel);
    assert!(reason.contains("rank 2 differs from rank 0"), "{reason}");
}
