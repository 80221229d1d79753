//! The lesson, run on the emulator. The tests that are ignored need its tool, and `.ci/run` installs that.

use lesson::edited_kernel;
use lesson::testing::{Finished, assert_all_pass, caught, command};

const BINARY: &str = env!("CARGO_BIN_EXE_pycuda_kernel");

lesson::standard_tests!(BINARY);

#[test]
fn a_missing_tool_is_skipped_with_the_way_to_install_it() {
    let without = Finished::of(command(BINARY).args(["--only", "numba"]).env("CUDA_KERNELS_PYTHON", "false"));
    without.assert_prints(3, &["skipped", "pip install 'numba-cuda"]);
}

#[test]
#[ignore = "needs PyCUDA and Numba"]
fn with_the_tool_both_packages_pass_and_a_race_points_into_the_python() {
    assert_all_pass(BINARY, &["--only", "pycuda"]);
    assert_all_pass(BINARY, &["--only", "numba"]);
    let racy = edited_kernel!("with_numba.py", "cuda.syncthreads()  # Every warp's", "# Every warp's");
    let reason = caught(BINARY, &["--only", "softmax/numba", "--size", "1x300"], &racy);
    assert!(reason.contains("of_warp[cuda.threadIdx.x // 32] = own"), "{reason}");
}
