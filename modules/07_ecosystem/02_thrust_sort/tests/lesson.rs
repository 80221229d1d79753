//! The lesson, run on the emulator.

const BINARY: &str = env!("CARGO_BIN_EXE_thrust_sort");

lesson::standard_tests!(BINARY);

#[test]
fn thrust_runs_without_a_gpu() {
    lesson::testing::run(BINARY, &["--only", "reduce/thrust"]).assert_prints(0, &["1 passed"]);
}
