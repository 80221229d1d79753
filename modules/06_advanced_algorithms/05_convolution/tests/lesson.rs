//! Runs the lesson on the emulator, as a user would.

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_convolution");

lesson::standard_tests!(BINARY);

#[test]
fn the_filter_is_not_flipped_and_the_edges_are_zero() {
    let folder = tempfile::tempdir().unwrap();
    let (x, filter) = ([1.0, 2.0, 3.0, 4.0], [100.0, 10.0, 1.0]);
    let (finished, y) = testing::run_on_floats(BINARY, folder.path(), &[("x", &[4], &x), ("filter", &[3], &filter)]);
    assert_eq!(y, [12.0, 123.0, 234.0, 340.0], "{finished:#?}");

    let below_left = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0];
    let (finished, y) =
        testing::run_on_floats(BINARY, folder.path(), &[("x", &[2, 2], &x), ("filter", &[3, 3], &below_left)]);
    assert_eq!(y, [0.0, 3.0, 0.0, 0.0], "{finished:#?}");
}

#[test]
fn a_filter_without_a_centre_or_too_wide_is_refused() {
    for size in ["8x8x4", "8x8x65"] {
        testing::run(BINARY, &["--size", size]).assert_error(2, &["must be odd and 63 at most"]);
    }
}

#[test]
fn a_tile_needs_its_barrier() {
    let kernel = lesson::edited_kernel!("3_tiled.cu", "__syncthreads();", "");
    let reason = testing::caught(BINARY, &["--only", "2d/tiled", "--size", "16x32x5"], &kernel);
    assert!(reason.contains("race") || reason.contains("uninitialised"), "{reason}");
}
