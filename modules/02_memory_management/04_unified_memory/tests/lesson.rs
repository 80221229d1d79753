//! Each way of moving the array has its result checked.

use lesson::{edited_kernel, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_unified_memory");

lesson::standard_tests!(BINARY);

#[test]
fn every_rung_notices_one_element_left_out() {
    let file = edited_kernel!("1_halve.cu", "i < n", "i + 1 < n");
    for rung in ["explicit", "on_demand", "prefetched", "resident"] {
        testing::run(BINARY, &["--only", rung, "--kernel", &file, "--size", "1000"]).assert_prints(1, &["x[999] is"]);
    }
}

#[test]
fn more_than_64_mib_is_refused() {
    testing::run(BINARY, &["--size", "16777217"]).assert_error(2, &["2^24 at most"]);
}
