//! The table names the right limit for each launch.

use lesson::{edited_kernel, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_occupancy");

lesson::standard_tests!(BINARY);

#[test]
fn each_of_the_four_limits_is_met() {
    let report = testing::assert_passes(BINARY, &[]);
    let endings = [
        ("block_256 ", "100%  threads"),
        ("block_32 ", "50%  blocks"),
        ("block_768 ", "75%  threads"),
        ("hoarding ", "18%  shared memory"),
        ("coarsened_128 ", "registers"),
    ];
    for (rung, ending) in endings {
        let line = report.notes[0].text.lines().find(|line| line.starts_with(rung)).unwrap();
        assert!(line.ends_with(ending), "{line}");
    }
    assert!(report.notes[0].text.starts_with("The emulator estimates registers"));
}

#[test]
fn a_readers_own_shared_memory_counts() {
    let hoard = "__shared__ volatile float spare[8192]; spare[threadIdx.x] = 0; if (i < n)";
    let file = edited_kernel!("1_one_each.cu", "if (i < n)", hoard);
    testing::run(BINARY, &["--only", "block_256", "--kernel", &file]).assert_prints(0, &["50%  shared memory"]);
}
