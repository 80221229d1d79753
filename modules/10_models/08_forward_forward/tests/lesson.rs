//! Runs the lesson on the emulator, as a user would.

use digits::testing::{report, write_stripes};
use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_forward_forward");

lesson::standard_tests!(BINARY);

#[test]
fn a_wrong_label_that_may_be_the_right_one_is_caught() {
    let kernel = lesson::edited_kernel!("1_layer_local.cu", "1 + (draws[image] >> 16)", "(draws[image] >> 16)");
    let reason = testing::caught(BINARY, &["--only", "layer_local", "--size", "2x1x8x1"], &kernel);
    assert!(reason.contains("the losses"), "{reason}");
}

#[test]
fn both_rules_learn() {
    let folder = tempfile::tempdir().unwrap();
    write_stripes(folder.path(), [251, 30]);
    let both =
        report(BINARY, folder.path(), "train --data . --layers 2 --width 48 --batch 23 --epochs 8 --lr 0.1 --shift 0");
    let accuracies = [&both, &both["backpropagation"]].map(|own| own["test_accuracy"].as_f64().unwrap());
    assert!(accuracies.iter().all(|&accuracy| accuracy > 0.8), "{both}");
    assert_ne!(both["epochs"][7]["loss"], both["backpropagation"]["epochs"][7]["loss"]);
}
