//! Runs the lesson on the emulator, as a user would.

use application::testing::{report, run};
use lesson::{edited_kernel, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_td_learning");

lesson::standard_tests!(BINARY);

#[test]
fn bootstrapping_past_the_end_is_caught() {
    let kernel = edited_kernel!("2_td_zero.cu", "values[next.state] -", "values[next.choices ? next.state : state] -");
    assert!(testing::caught(BINARY, &["--only", "one_step/td_zero", "--size", "2x5x3"], &kernel).contains("values"));
}

#[test]
fn the_walk_is_worth_sixths_and_td_learns_it_sooner() {
    let folder = tempfile::tempdir().unwrap();
    let results = &report(
        BINARY,
        folder.path(),
        "train --agents 128 --episodes 1000 --learning-rate 0.02 --lambda 0.5",
    )["results"];
    for result in results.as_array().unwrap() {
        let is_near =
            |state: usize| (result["values"][state].as_f64().unwrap() - (state + 1) as f64 / 6.0).abs() < 0.025;
        assert!((0..5).all(is_near), "{result}");
    }
    assert!(results[1]["error"].as_f64() < results[0]["error"].as_f64(), "{results}");
    run(BINARY, folder.path(), "train --learning-rate 0").assert_error(2, &["--learning-rate", "above 0"]);
}

#[test]
fn a_lambda_between_the_ends_is_best() {
    let folder = tempfile::tempdir().unwrap();
    let results = &report(BINARY, folder.path(), "sweep --agents 16 --lambda 0,0.8,1 --plot lambda.svg")["results"];
    let [none, some, all] = [0, 1, 2].map(|row| results[row]["error"].as_f64().unwrap());
    assert!(some < 0.3 && some < none && none < all, "{results}");
}
