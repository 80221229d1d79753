//! The lesson, run on the emulator.

const BINARY: &str = env!("CARGO_BIN_EXE_handwritten_ptx");

lesson::standard_tests!(BINARY);

#[test]
fn the_listing_puts_instructions_under_their_line() {
    let report = lesson::testing::assert_passes(BINARY, &["--only", "compiled"]);
    let (before, after) = report.notes[0].text.split_once("if (i < n) z[i] = a * x[i] + y[i];").unwrap();
    assert!(before.contains("%ctaid.x") && after.contains("fma.rn.f32"), "{before}{after}");
}

#[test]
fn a_slip_in_handwritten_ptx_is_reported_by_its_line() {
    let file = format!("{}/slip.ptx", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&file, include_str!("../kernels/2_handwritten.ptx").replace("setp.ge", "setp.gt")).unwrap();
    let finished = lesson::testing::run(BINARY, &["--only", "handwritten", "--kernel", &file, "--size", "100"]);
    assert!(finished.status == Some(1) && finished.stdout.contains("ld.global.f32 %from_x, [%x];"), "{finished:#?}");
}
