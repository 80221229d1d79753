//! The lesson, run on the emulator. The tests that are ignored need its tool, and `.ci/run` installs that.

use lesson::testing::{Finished, assert_all_pass, command};

const BINARY: &str = env!("CARGO_BIN_EXE_cutlass_gemm");

lesson::standard_tests!(BINARY);

#[test]
fn a_missing_tool_is_skipped_with_the_way_to_install_it() {
    let without = Finished::of(
        command(BINARY)
            .args(["--only", "matmul/ampere"])
            .env("CUDA_KERNELS_PYTHON", "false")
            .env_remove("CUTLASS_PATH"),
    );
    without.assert_prints(3, &["skipped", "pip install nvidia-cutlass"]);
}

#[test]
#[ignore = "needs CUTLASS"]
fn with_the_tool_both_gemms_and_the_softmax_pass() {
    assert_all_pass(BINARY, &["--only", "fused/ampere", "--edges"]);
    assert_all_pass(BINARY, &["--only", "cute"]);
    let report = assert_all_pass(BINARY, &["--only", "matmul/hopper", "--card", "h100", "--size", "131x264x200"]);
    assert!(report.notes.iter().any(|note| note.text.contains("  0.0  0.1  1.0  1.1")), "{:?}", report.notes);
}
