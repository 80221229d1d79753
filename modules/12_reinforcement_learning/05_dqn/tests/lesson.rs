//! Runs the lesson on the emulator, as a user would.

use application::testing::{report, run};
use lesson::{edited_kernel, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_dqn");

lesson::standard_tests!(BINARY);

#[test]
fn the_classic_bugs_are_caught() {
    let caught = |kernel: String| testing::caught(BINARY, &["--only", "fp32", "--edges"], &kernel);
    let past_the_end = edited_kernel!("dqn.cu", "step.after.ending == TERMINATED ? 0 : ", "");
    let truncation_as_the_end = edited_kernel!("dqn.cu", "ending == TERMINATED", "ending != GOING");
    let no_target_network = edited_kernel!("dqn.cu", "targets[i].largest()", "values[i].largest()");
    assert!(
        [past_the_end, truncation_as_the_end, no_target_network]
            .map(caught)
            .iter()
            .all(|reason| reason.contains("the losses"))
    );
    let stale_target = edited_kernel!("dqn.cu", "*agent.rounds % agent.period == 0", "*agent.rounds == 0");
    assert!(caught(stale_target).contains("the target network"));
}

#[test]
fn a_users_maze_is_learnt_saved_and_loaded() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::fs::write(folder.join("maze.txt"), "S#G\n...\n").unwrap();
    let small = "train --maze maze.txt --hidden 16 --episodes 20";
    let options = "--environments 16 --batch 32 --period 10 --lr 0.02 --steps 4000 --enough -4";
    let trained = report(
        BINARY,
        folder,
        &format!("{small} {options} --output q.safetensors --picture path.png --plot score.svg"),
    );
    assert!(trained["test_score"] == -4.0 && trained["random_score"].as_f64() < Some(-10.0), "{trained}");
    assert_eq!(
        report(BINARY, folder, &format!("{small} --model q.safetensors --steps 0"))["policy"],
        trained["policy"]
    );
    run(BINARY, folder, "train --model q.safetensors").assert_error(2, &["first.weight"]);
    run(BINARY, folder, "train --capacity 3").assert_error(2, &["must hold a step of every environment"]);
    run(BINARY, folder, "train --discount 2").assert_error(2, &["--discount", "from 0 to 1"]);
}
