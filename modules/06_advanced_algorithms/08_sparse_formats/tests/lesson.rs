//! The lesson, run on the emulator.

const BINARY: &str = env!("CARGO_BIN_EXE_sparse_formats");

lesson::standard_tests!(BINARY);

#[test]
fn every_format_multiplies_a_users_matrix_and_reports_its_memory() {
    let file = format!("{}/sparse_formats.mtx", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&file, "%%MatrixMarket matrix coordinate pattern skew-symmetric\n5 5 3\n5 1\n2 1\n5 1\n").unwrap();
    let report = lesson::testing::assert_passes(BINARY, &["--input", &format!("a={file}")]);
    assert_eq!((report.count(lesson::report::Status::Pass), report.notes[0].text.matches(" MB ").count()), (7, 7));
}
