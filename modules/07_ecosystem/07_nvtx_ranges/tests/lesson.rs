//! The lesson, run on the emulator.

const BINARY: &str = env!("CARGO_BIN_EXE_nvtx_ranges");

lesson::standard_tests!(BINARY);

#[test]
fn a_listener_sees_nested_named_coloured_ranges() {
    let listener = format!("{}/nvtx_listener.so", env!("CARGO_TARGET_TMPDIR"));
    let built =
        std::process::Command::new("cc").args(["-shared", "-fPIC", "tests/listener.c", "-o", &listener]).status();
    assert!(built.unwrap().success());
    let mut command = lesson::testing::command(BINARY);
    let finished = lesson::testing::Finished::of(command.args(["--size", "2"]).env("NVTX_INJECTION64_PATH", listener));
    let stages = "(upload #ff0072b2)(compute #ff009e73)(download #ffe69f00)";
    let marks: String = finished.stderr.lines().map(|line| line.split('[').next().unwrap()).collect();
    assert!(marks.contains(&format!("(pipeline(batch 0{stages})(batch 1{stages}))")), "{finished:#?}");
}
