//! Runs the lesson on the emulator, as a user would.

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_merge_sort");

lesson::standard_tests!(BINARY);

#[test]
fn a_sort_that_is_not_stable_is_caught() {
    // Each thread swaps its first two items before it sorts them.
    let swapped = "const Item item = run[0]; run[0] = run[1]; run[1] = item; sort_run(run, n - first);";
    let kernel = lesson::edited_kernel!("1_co_rank.cu", "sort_run(run, n - first);", swapped);
    testing::run(BINARY, &["--only", "unsigned/co_rank", "--size", "100", "--kernel", &kernel])
        .assert_prints(0, &["pass"]);
    let reason = testing::caught(BINARY, &["--only", "pairs/co_rank"], &kernel);
    assert!(reason.contains("of sorted are wrong"), "{reason}");
}
