//! The lesson, run on the emulator.

const BINARY: &str = env!("CARGO_BIN_EXE_inline_ptx");

lesson::standard_tests!(BINARY);

#[test]
fn a_fence_of_too_small_a_scope_is_a_race() {
    let file = format!("{}/membar_cta.cu", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&file, include_str!("../kernels/6_membar.cu").replace("membar.gl;", "membar.cta;")).unwrap();
    let finished = lesson::testing::run(BINARY, &["--only", "membar/ptx", "--kernel", &file, "--json"]);
    assert_eq!((finished.status, finished.report().results[0].findings[0].kind.as_str()), (Some(1), "race"));
}
