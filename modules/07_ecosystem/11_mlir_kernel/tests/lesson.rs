//! The lesson, run on the emulator. The tests that are ignored need its tool, and `.ci/run` installs that.

use lesson::edited_kernel;
use lesson::testing::{Finished, assert_all_pass, caught, command, run};

const BINARY: &str = env!("CARGO_BIN_EXE_mlir_kernel");

lesson::standard_tests!(BINARY);

#[test]
fn a_missing_tool_is_skipped_with_the_way_to_install_it() {
    let without = Finished::of(command(BINARY).args(["--only", "linalg_add"]).env("PATH", ""));
    without.assert_prints(3, &["skipped", "apt install mlir-19-tools"]);
}

#[test]
#[ignore = "needs mlir-opt"]
fn with_the_tool_interchanging_the_loops_coalesces() {
    let sectors = |rung| assert_all_pass(BINARY, &["--only", rung]).results[0].counts.unwrap().global.transactions;
    assert!(sectors("linalg_add") >= 4 * sectors("interchanged"));
    assert_all_pass(BINARY, &["--only", "mlir", "--edges"]);
}

#[test]
#[ignore = "needs mlir-opt"]
fn with_the_tool_bugs_point_into_the_mlir() {
    let racy = edited_kernel!("4_tiled.mlir", "gpu.barrier // Both have been read.", "");
    let reason = caught(BINARY, &["--only", "tiled", "--size", "64"], &racy);
    assert!(reason.contains("race") && reason.contains("vector.transfer_write %wide"), "{reason}");
    let mistyped = edited_kernel!("1_linalg_add.mlir", "linalg.add", "linalg.sum");
    run(BINARY, &["--only", "linalg_add", "--kernel", &mistyped]).assert_error(2, &["does not compile", "linalg.sum"]);
}
