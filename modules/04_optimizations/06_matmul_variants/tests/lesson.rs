//! Runs the lesson on the emulator.

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_matmul_variants");

lesson::standard_tests!(BINARY);

#[test]
fn reading_the_triangle_that_was_not_given_fails() {
    let bug = lesson::edited_kernel!("expand.cu", "tile[x][y] : 0.0f", "lower[row * m + col] : 0.0f");
    let reason = testing::caught(BINARY, &["--only", "mirrored", "--size", "9"], &bug);
    assert!(reason.contains("NaN"), "{reason}");
}

#[test]
fn a_batch_that_keeps_to_its_first_b_fails() {
    let bug = lesson::edited_kernel!("3_strided.cu", "b + matrix * b_stride", "b");
    let reason = testing::caught(BINARY, &["--only", "strided", "--size", "3"], &bug);
    assert!(reason.contains("18 of the 27 elements of c are wrong"), "{reason}");
}
