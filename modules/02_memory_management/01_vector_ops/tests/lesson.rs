//! Runs the lesson on the emulator, as a user would.

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_vector_ops");

lesson::standard_tests!(BINARY);

#[test]
fn swapped_operands_are_caught() {
    let kernel = lesson::edited_kernel!("3_float4.cu", "x.z OP y.z", "y.z OP x.z");
    let reason = testing::caught(BINARY, &["--only", "sub/float4", "--size", "9"], &kernel);
    assert!(reason.starts_with("2 of the 9 elements of c are wrong"), "{reason}");
}
