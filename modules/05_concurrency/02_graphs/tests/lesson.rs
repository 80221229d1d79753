//! The lesson, run on the emulator.

const BINARY: &str = env!("CARGO_BIN_EXE_graphs");

lesson::standard_tests!(BINARY);

#[test]
fn a_replay_does_the_same_work_as_the_launches() {
    let report = lesson::testing::assert_passes(BINARY, &[]);
    assert!(report.results[0].counts.is_some() && report.results[0].counts == report.results[1].counts);
}

#[test]
fn too_many_steps_are_refused() {
    lesson::testing::run(BINARY, &["--size", "1x100001"]).assert_error(2, &["STEPS may be 100000 at most"]);
}
