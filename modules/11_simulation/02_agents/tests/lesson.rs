//! Runs the lesson on the emulator, as a user would.

use std::fs;

use application::testing::{report, run};
use lesson::{edited_kernel, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_agents");

lesson::standard_tests!(BINARY);

#[test]
fn tickets_without_an_atomic_are_caught() {
    let kernel = edited_kernel!(
        "3_counting_sort.cu",
        "atomicAdd(&counts[world.cell_of(world.agents[i])], 1)",
        "counts[world.cell_of(world.agents[i])]++"
    );
    assert!(testing::caught(BINARY, &["--only", "counting_sort", "--size", "300x8x1"], &kernel).contains("race"));
}

#[test]
fn a_long_run_is_the_cpus_and_outlives_its_founders() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let life = report(
        BINARY,
        folder,
        "simulate --side 20 --steps 250 --frames 5 --compare --picture life.png --output last.npy",
    );
    let number = |name: &str| life[name].as_u64().unwrap();
    assert!(number("agents") > 25 && number("grown") == number("food") + number("energy") + number("burned"), "{life}");
    assert_eq!(lesson::npy_shape(&folder.join("last.npy")).unwrap(), [number("agents") as usize, 6]);
    assert!(fs::read(folder.join("life.png")).unwrap().starts_with(b"\x89PNG"));
    assert_eq!(report(BINARY, folder, "simulate --side 4 --growth 0 --steps 90 --output last.npy")["agents"], 0);
    run(BINARY, folder, "simulate --side 2").assert_error(2, &["3 to 16,384 cells"]);
    run(BINARY, folder, "simulate --picture life.gif").assert_error(2, &["should end in .png"]);
}
