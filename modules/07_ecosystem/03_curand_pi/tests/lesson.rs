//! The lesson, run on the emulator.

const BINARY: &str = env!("CARGO_BIN_EXE_curand_pi");

lesson::standard_tests!(BINARY);

#[test]
fn without_a_gpu_the_library_is_skipped_with_the_reason() {
    lesson::testing::assert_skipped(BINARY, "pi/cuRAND", "needs cuRAND");
}
