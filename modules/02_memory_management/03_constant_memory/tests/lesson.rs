//! Constant memory is read once for each distinct address, and its table is checked.

use lesson::{edited_kernel, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_constant_memory");

lesson::standard_tests!(BINARY);

#[test]
fn only_scattered_keys_cost_extra_reads() {
    let report = testing::assert_passes(BINARY, &["--only", "constant_lookup"]);
    let [scattered, runs] = [0, 1].map(|row| report.results[row].counts.unwrap().constant);
    assert_eq!([scattered, runs].map(|reads| reads.transactions / reads.requests), [30, 1]);
}

#[test]
fn a_dropped_coefficient_fails() {
    let file = edited_kernel!("2_constant.cu", "int k = 0", "int k = 1");
    testing::run(BINARY, &["--only", "constant", "--kernel", &file]).assert_prints(1, &["are wrong"]);
}

#[test]
fn a_file_without_the_table_is_refused() {
    for file in [edited_kernel!("2_constant.cu", "table", "other"), edited_kernel!("2_constant.cu", "[TERMS]", "[99]")]
    {
        testing::run(BINARY, &["--only", "constant", "--kernel", &file]).assert_error(2, &["float table[64]"]);
    }
}
