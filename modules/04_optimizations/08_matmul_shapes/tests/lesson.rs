//! Runs the lesson on the emulator.

const BINARY: &str = env!("CARGO_BIN_EXE_matmul_shapes");

lesson::standard_tests!(BINARY);
