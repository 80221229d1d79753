//! Runs the lesson on the emulator, as a user would.

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_vector_dot");

lesson::standard_tests!(BINARY);

#[test]
fn one_lost_product_is_caught() {
    let kernel = lesson::edited_kernel!("4_coarsened.cu", "if (i < n)", "if (i + 1 < n)");
    let reason = testing::caught(BINARY, &["--only", "coarsened", "--size", "20000"], &kernel);
    assert!(reason.contains("of result is wrong"), "{reason}");
}
