//! The lesson, run on the emulator. The tests that are ignored need its tool, and `.ci/run` installs that.

use lesson::edited_kernel;
use lesson::testing::{Finished, assert_all_pass, caught, command, run};

const BINARY: &str = env!("CARGO_BIN_EXE_triton_kernels");

lesson::standard_tests!(BINARY);

#[test]
fn a_missing_tool_is_skipped_with_the_way_to_install_it() {
    let without =
        Finished::of(command(BINARY).args(["--only", "add/triton"]).env("CUDA_KERNELS_PYTHON", "no such python"));
    without.assert_prints(3, &["skipped", "pip install triton"]);
}

#[test]
#[ignore = "needs Triton"]
fn with_the_tool_every_kernel_passes() {
    assert_all_pass(BINARY, &["--only", "triton", "--edges"]);
    let report = assert_all_pass(BINARY, &["--only", "tensor_copies", "--card", "h100"]);
    assert!(report.notes[0].text.contains("cp.async.bulk.tensor") && report.notes[0].text.contains("wgmma"));
}

#[test]
#[ignore = "needs Triton"]
fn with_the_tool_bugs_and_costs_point_into_the_python() {
    let unmasked = edited_kernel!("1_add.py", "tl.load(b + at, is_inside)", "tl.load(b + at)");
    let reason = caught(BINARY, &["--only", "add/triton", "--size", "3x5"], &unmasked);
    assert!(reason.contains("out of bounds") && reason.contains("1_add.py:12"), "{reason}");
    let mistyped = edited_kernel!("1_add.py", "tl.arange", "tl.arrange");
    run(BINARY, &["--only", "add/triton", "--kernel", &mistyped]).assert_error(2, &["does not compile", "arrange"]);
    run(BINARY, &["--only", "matmul/triton", "--explain"]).assert_prints(0, &["3_matmul.py:26", "sums = tl.dot(left"]);
}
