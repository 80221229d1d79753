//! The lesson, run on the emulator.

const BINARY: &str = env!("CARGO_BIN_EXE_dynamic_parallelism");

lesson::standard_tests!(BINARY);

#[test]
fn the_quadtree_does_less_work_than_the_flat_version() {
    let report = lesson::testing::assert_passes(BINARY, &[]);
    let instructions: Vec<u64> = report.results.iter().map(|row| row.counts.as_ref().unwrap().instructions).collect();
    assert!(instructions[1] < instructions[0] / 2, "{instructions:?}");
}
