//! Runs the lesson on the emulator, as a user would.

use application::testing::{caught_in_header, report, run};
use lesson::source;

const BINARY: &str = env!("CARGO_BIN_EXE_bandits");

lesson::standard_tests!(BINARY);

#[test]
fn an_estimate_that_forgets_is_caught() {
    let (files, edit) = ([source!("2_one_launch.cu"), source!("bandit.cuh")], ["estimate) / count", "estimate) / 10"]);
    assert!(caught_in_header(BINARY, "--only one_launch --size 3x4x9", files, edit).contains("wrong"));
}

#[test]
fn the_curves_are_sutton_and_bartos() {
    let folder = tempfile::tempdir().unwrap();
    let results = &report(
        BINARY,
        folder.path(),
        "train --testbeds 640 --strategy epsilon-greedy,thompson --plot arms.svg",
    )["results"];
    for (row, published) in [0.80, 0.60, 0.37].into_iter().enumerate() {
        assert!((results[row]["best_arm"].as_f64().unwrap() - published).abs() < 0.06, "{results}");
    }
    assert!(results[3]["reward"].as_f64() > results[0]["reward"].as_f64(), "{results}");
    assert!(std::fs::read_to_string(folder.path().join("arms.svg")).unwrap().contains("<polygon"));
    run(BINARY, folder.path(), "train --epsilon 1.5").assert_error(2, &["--epsilon", "from 0 to 1"]);
    run(BINARY, folder.path(), "train --arms 33").assert_error(2, &["32 arms at most"]);
}
