//! Runs the lesson on the emulator, as a user would.

use application::testing::{caught_in_header, report, run};
use lesson::source;

const BINARY: &str = env!("CARGO_BIN_EXE_ppo");

lesson::standard_tests!(BINARY);

#[test]
fn bootstrapping_past_the_end_and_not_past_a_truncation_are_caught() {
    let files = [source!("2_scan.cu"), source!("ppo.cuh")];
    for edit in [["step[1].episode.ending == TERMINATED ? 0 : ", ""], ["ending == TERMINATED", "ending != GOING"]] {
        assert!(caught_in_header(BINARY, "--only advantages/scan --size 8x40", files, edit).contains("the advantages"));
    }
}

#[test]
fn a_wrong_sign_of_the_advantage_and_a_missing_clip_are_caught() {
    let files = [source!("3_on_library.cu"), source!("ppo.cuh")];
    for edit in [["rollout.standardized[at]", "-rollout.standardized[at]"], ["rollout.clip)", "1e9f)"]] {
        assert!(caught_in_header(BINARY, "--only gradient/on_library --size 4x7", files, edit).contains("the losses"));
    }
}

#[test]
fn a_few_iterations_balance_the_pole_for_longer_and_solve_a_users_maze() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let pole =
        report(BINARY, folder, "train --environments 16 --steps 5000 --enough 60 --episodes 20 --picture pole.png");
    assert!(pole["test_score"].as_f64().unwrap() > 2.0 * pole["random_score"].as_f64().unwrap(), "{pole}");
    std::fs::write(folder.join("maze.txt"), "S#G\n...\n").unwrap();
    assert_eq!(
        report(BINARY, folder, "train --maze maze.txt --environments 16 --steps 8000 --enough -4")["test_score"],
        -4.0
    );
    run(BINARY, folder, "train --lambda 1.5").assert_error(2, &["--lambda", "from 0 to 1"]);
    run(BINARY, folder, "train --environments 100000000").assert_error(2, &["2^26 steps"]);
}
