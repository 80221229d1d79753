//! The lesson, run on the emulator. test_operators.py tests the Python half, on a GPU.

use std::path::Path;
use std::process::Command;

use lesson::testing::{Finished, assert_skipped};

const BINARY: &str = env!("CARGO_BIN_EXE_pytorch_extension");

lesson::standard_tests!(BINARY);

#[test]
fn pytorch_is_not_imitated() {
    assert_skipped(BINARY, "extension", "needs");
}

#[test]
#[ignore = "needs the package, installed with or without PyTorch"]
fn with_the_tool_the_installed_package_takes_strides_and_names_mistakes() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/without_pytorch.py");
    let mut launcher = Command::new(Path::new(BINARY).with_file_name("cuda_emu"));
    let said = ["True\nTypeError a tensor is float64", "\nValueError softmax: "];
    let finished = Finished::of(launcher.args(["--", "python3", script]));
    finished.assert_prints(0, &said);
    assert_eq!(finished.stdout.lines().count(), 4, "{finished:?}");
}
