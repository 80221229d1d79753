//! Runs the lesson on the emulator, as a user would.

use application::testing::{report, run};
use lesson::{edited_kernel, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_rlhf");

lesson::standard_tests!(BINARY);

#[test]
fn a_wrong_sign_of_the_advantage_or_of_the_penalty_is_caught() {
    for kernel in [
        edited_kernel!("heads.cu", "batch.standardized[row]", "-batch.standardized[row]"),
        edited_kernel!("heads.cu", "-batch.penalty", "batch.penalty"),
    ] {
        assert!(
            testing::caught(BINARY, &["--only", "policy/launches", "--size", "4x3x1x16x9"], &kernel).contains("loss")
        );
    }
}

#[test]
fn on_a_users_text_the_true_reward_rises_and_the_penalty_holds_the_policy_back() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::fs::write(folder.join("pets.txt"), "Cats. Dogs. Dogs. Cats. Cats. Dogs.\r\n".repeat(9)).unwrap();
    let small = "--layers 1 --width 16 --batch 16 --length 1 --steps 20 --pairs 32 --iterations 20 --lr 0.01";
    let result = report(
        BINARY,
        folder,
        &format!("train pets.txt --like cats --dislike dogs --penalty 5,0 {small} --plot kl.svg"),
    );
    let [held, free] = [0, 1].map(|run| ["true_reward", "kl"].map(|name| result["runs"][run][name].as_f64().unwrap()));
    assert!(result["reward_model_accuracy"] == 1.0 && free[0] > 0.8 && held[1] < 0.5 * free[1], "{result}");
    run(BINARY, folder, "train pets.txt").assert_error(2, &["none of the words"]);
    run(BINARY, folder, "train pets.txt --like cats --length 500").assert_error(2, &["has 108 words"]);
    run(BINARY, folder, "train --batch 3").assert_error(2, &["must be even"]);
}
