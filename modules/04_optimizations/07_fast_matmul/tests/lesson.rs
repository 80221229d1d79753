//! Runs the lesson on the emulator.

use lesson::testing::{self, Finished};

const BINARY: &str = env!("CARGO_BIN_EXE_fast_matmul");

lesson::standard_tests!(BINARY);

fn with_table(name: &str, text: &str) -> Finished {
    let path = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, text).unwrap();
    testing::run(BINARY, &["--only", "from_table", "--size", "9", "--input", &format!("table={path}")])
}

#[test]
fn a_table_of_the_users_runs_if_it_is_right_and_is_refused_if_not() {
    // 2·A1·B1 - A1·B1 + A2·B2.
    let table = "1 1 2\n2 0 | 1 0 | 1\n1 0 | 1 0 | -1\n0 1 | 0 1 | 1\n";
    with_table("right.txt", table).assert_prints(0, &["1 passed"]);
    with_table("wrong.txt", &table.replace("-1", "1")).assert_error(2, &["wrong.txt", "A11·B11 counts 3 times in C11"]);
    testing::run(BINARY, &["--input", "table=absent.txt"]).assert_error(2, &["absent.txt"]);
}

#[test]
fn the_widest_tolerance_still_notices_one_part_in_a_thousand() {
    let bug = lesson::edited_kernel!("combine.cu", "= sums[block];", "= sums[block] * 1.001f;");
    let reason = testing::caught(BINARY, &["--only", "two_levels", "--size", "64"], &bug);
    assert!(reason.contains("elements of c are wrong"), "{reason}");
}
