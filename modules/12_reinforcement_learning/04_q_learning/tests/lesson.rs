//! Runs the lesson on the emulator, as a user would.

use application::testing::{caught_in_header, report, run};
use lesson::{edited_kernel, source, testing};
use serde_json::Value;

const BINARY: &str = env!("CARGO_BIN_EXE_q_learning");

lesson::standard_tests!(BINARY);

fn train(options: &str) -> Value {
    report(BINARY, tempfile::tempdir().unwrap().path(), &format!("train {options}"))
}

#[test]
fn bootstrapping_past_the_end_and_not_past_a_truncation_are_caught() {
    let files = [source!("2_shared_tables.cu"), source!("agent.cuh")];
    for edit in [
        ["float ahead = 0;", "float ahead = q.get(0, rules.start, 0);"],
        ["if (next.choices) {", "if (next.choices && length + 1 != rules.limit) {"],
    ] {
        assert!(
            caught_in_header(BINARY, "--only own_tables/shared_tables --edges", files, edit).contains("the tables")
        );
    }
}

#[test]
fn a_swap_that_gives_up_is_caught() {
    let kernel = edited_kernel!("5_compare_and_swap.cu", "seen.word != assumed.word", "false");
    assert!(
        testing::caught(BINARY, &["--only", "one_table/compare_and_swap", "--size", "32x1"], &kernel).contains("kept")
    );
}

#[test]
fn on_the_cliff_sarsa_earns_more_and_q_learning_finds_the_edge() {
    let results = &train("--algorithm q-learning,sarsa --agents 64 --seed 7")["results"];
    let [q, sarsa] = [0, 1].map(|row| results[row]["late"].as_f64().unwrap());
    assert!((q + 50.0).abs() < 6.0 && (sarsa + 25.0).abs() < 6.0 && results[0]["test_score"] == -13.0, "{results}");
}

#[test]
fn double_q_learning_is_free_of_the_maximisation_bias() {
    let curves = &train("--environment bias --algorithm q-learning,double-q --episodes 100 --agents 1024")["curves"];
    let [q, double] =
        [0, 1].map(|row| curves[row]["mean"].as_array().unwrap().iter().filter_map(Value::as_f64).fold(0.0, f64::max));
    assert!((q - 0.95).abs() < 0.04 && (double - 0.51).abs() < 0.05, "{q} {double}");
}

#[test]
fn frozen_lakes_policy_is_the_optimal_one() {
    let result = &train("--environment frozen-lake --algorithm q-learning --seed 7")["results"][0];
    // Between the two holes, left and right are equally good.
    let policy = result["policy"].as_str().unwrap().replace("H → H", "H ← H");
    assert_eq!(policy, "← ↑ ↑ ↑\n← H ← H\n↑ ↓ ← H\nH → ↓ G\n");
    assert!((result["test_score"].as_f64().unwrap() - 0.74).abs() < 0.012, "{result}");
}

#[test]
fn a_users_maze_is_learnt_in_every_way_and_bad_settings_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::fs::write(folder.join("maze.txt"), "S#G\n...\n").unwrap();
    for how in ["--temperature 1,0.1", "--one-table racing", "--one-table compare-and-swap"] {
        let results = report(
            BINARY,
            folder,
            &format!("train --maze maze.txt --agents 3 --episodes 60 --output q.npy {how}"),
        )["results"]
            .take();
        assert!(results.as_array().unwrap().iter().all(|result| result["test_score"] == -4.0), "{results}");
    }
    assert_eq!(lesson::npy_shape(&folder.join("q.npy")).unwrap(), [4, 6, 4]);
    std::fs::write(folder.join("maze.txt"), "S..\n").unwrap();
    run(BINARY, folder, "train --maze maze.txt").assert_error(2, &["maze.txt", "no goal"]);
    run(BINARY, folder, "train --learning-rate 2").assert_error(2, &["--learning-rate", "1 at most"]);
    run(BINARY, folder, "train --discount nan").assert_error(2, &["--discount", "from 0 to 1"]);
}
