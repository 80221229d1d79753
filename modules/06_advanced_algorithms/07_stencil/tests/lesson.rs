//! Runs the lesson on the emulator, as a user would.

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_stencil");

lesson::standard_tests!(BINARY);

#[test]
fn heat_spreads_to_the_six_neighbours() {
    let mut u = [0.0; 125];
    u[62] = 8.0;
    let mut expected = [0.0; 125];
    expected[62] = 2.0;
    for neighbour in [61, 63, 57, 67, 37, 87] {
        expected[neighbour] = 1.0;
    }
    let folder = tempfile::tempdir().unwrap();
    let (finished, next) = testing::run_on_floats(BINARY, folder.path(), &[("u", &[5, 5, 5], &u)]);
    assert_eq!(next, expected, "{finished:#?}");
}

#[test]
fn one_shared_plane_needs_two_barriers() {
    let kernel = lesson::edited_kernel!("4_register_tiled.cu", "__syncthreads();  // Everyone", "// Everyone");
    let reason = testing::caught(BINARY, &["--only", "register_tiled", "--size", "4x8x32"], &kernel);
    assert!(reason.contains("race"), "{reason}");
}
