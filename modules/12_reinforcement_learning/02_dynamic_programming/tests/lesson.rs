//! Runs the lesson on the emulator, as a user would.

use std::fs;

use application::testing::{caught_in_header, report, run};
use lesson::source;

const BINARY: &str = env!("CARGO_BIN_EXE_dynamic_programming");

lesson::standard_tests!(BINARY);

#[test]
fn a_sweep_that_does_not_wait_for_the_last_is_caught() {
    let (files, edit) =
        ([source!("4_value_iteration.cu"), source!("converge.cuh")], ["cooperative_groups::this_grid().sync();", ""]);
    assert!(caught_in_header(BINARY, "--only solve/value_iteration --size 3", files, edit).contains("race"));
}

#[test]
fn the_values_are_sutton_and_bartos() {
    let folder = tempfile::tempdir().unwrap();
    let assert_values = |options: &str, states: &[usize], published: &[f64], within: f64| {
        let values = &report(BINARY, folder.path(), &format!("train {options}"))["values"];
        for (&state, published) in states.iter().zip(published) {
            assert!((values[state].as_f64().unwrap() - published).abs() < within, "{options}: {values}");
        }
    };
    let top_row = [0, 1, 2, 3, 4];
    assert_values("--method policy-evaluation", &top_row, &[3.3, 8.8, 4.4, 5.3, 1.5], 0.05);
    for method in ["value-iteration", "policy-iteration"] {
        assert_values(&format!("--method {method}"), &top_row, &[22.0, 24.4, 22.0, 19.4, 17.5], 0.05);
        assert_values(&format!("--environment gambler --method {method}"), &[25, 50, 75], &[0.16, 0.4, 0.64], 1e-5);
    }
}

#[test]
fn a_users_maze_is_solved_or_told_what_is_wrong() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("maze.txt"), "\u{feff}S#.#.\r\n.#G##\r\n...##\r\n").unwrap();
    for method in ["value-iteration", "policy-iteration"] {
        let solved = report(
            BINARY,
            folder,
            &format!("solve --maze maze.txt --method {method} --output maze.npy --plot maze.svg"),
        );
        assert_eq!(
            (solved["start_value"].as_f64(), solved["policy"].as_str()),
            (Some(-5.0), Some("↓ # ↓ # #\n↓ # G # #\n→ → ↑ # #\n"))
        );
    }
    assert_eq!(lesson::npy_shape(&folder.join("maze.npy")).unwrap(), [2, 3, 5]);
    assert_eq!(run(BINARY, folder, "--input maze=maze.txt --only solve/policy_iteration").status, Some(0));
    run(BINARY, folder, "train --maze maze.txt --sweeps 3").assert_error(1, &["still changed", "--sweeps"]);
    fs::write(folder.join("maze.txt"), "S..\n.G\n").unwrap();
    run(BINARY, folder, "train --maze maze.txt").assert_error(2, &["maze.txt", "line 2 has 2 cells"]);
    run(BINARY, folder, "train --discount 1").assert_error(2, &["never ends"]);
    run(BINARY, folder, "train --discount 1.1").assert_error(2, &["--discount", "from 0 to 1"]);
}
