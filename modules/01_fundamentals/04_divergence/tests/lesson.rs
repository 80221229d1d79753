//! The counts bear out what the README says of each rung.

use lesson::{edited_kernel, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_divergence");

lesson::standard_tests!(BINARY);

#[test]
fn only_regrouping_saves_instructions() {
    let report = testing::assert_passes(BINARY, &["--only", "branch"]);
    let [divergent, branchless, regrouped] = [0, 1, 2].map(|row| report.results[row].counts.unwrap());
    assert!(divergent.active_lanes < 17.0 && branchless.active_lanes > 31.0 && regrouped.active_lanes > 31.0);
    let percent = [branchless, regrouped].map(|counts| 100 * counts.instructions / divergent.instructions);
    assert!(percent[0] > 95 && percent[1] < 55, "{percent:?}");
}

#[test]
fn sorted_data_splits_only_one_warp() {
    let report = testing::assert_passes(BINARY, &["--only", "vote"]);
    let diverging = |case| report.notes.iter().find(|note| note.case == case).unwrap().text.matches("diverges").count();
    assert_eq!(["vote 128", "vote 128 sorted"].map(diverging), [4, 1]);
}

#[test]
fn an_element_sent_down_the_wrong_path_fails() {
    let file = edited_kernel!("4_regrouped.cu", "i % 2 == 0", "lane % 2 == 0");
    testing::run(BINARY, &["--only", "regrouped", "--kernel", &file]).assert_prints(1, &["2048 of the 4096"]);
}
