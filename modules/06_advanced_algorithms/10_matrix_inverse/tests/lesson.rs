//! Runs the lesson on the emulator, as a user would.

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_matrix_inverse");

lesson::standard_tests!(BINARY);

fn invert(shape: &[usize], a: &[f32]) -> (testing::Finished, Vec<f32>) {
    testing::run_on_floats(BINARY, tempfile::tempdir().unwrap().path(), &[("a", shape, a)])
}

#[test]
fn a_matrix_with_a_zero_in_its_corner_is_inverted() {
    let (finished, inverse) = invert(&[3, 3], &[0.0, 2.0, 0.0, 0.0, 1.0, 4.0, 1.0, 0.0, 0.0]);
    assert_eq!(inverse, [0.0, 0.0, 1.0, 0.5, 0.0, 0.0, -0.125, 0.25, 0.0], "{finished:#?}");
}

#[test]
fn a_singular_matrix_is_named_and_nothing_is_saved() {
    let cases: [(&[usize], &[f32], &str); 3] = [
        (&[3, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0], "a has no inverse: it is singular"),
        (&[3, 1, 1], &[1.0, 0.0, 0.0], "a[1] (and 1 more of the 3) has no inverse"),
        (&[1, 1], &[f32::NAN], "NaN or an infinity"),
    ];
    for (shape, a, phrase) in cases {
        let (finished, inverse) = invert(shape, a);
        finished.assert_error(2, &[phrase]);
        assert!(inverse.is_empty());
    }
}

#[test]
fn elimination_without_pivoting_is_caught() {
    let search = "find_pivot_lane(row[k], lane < N && my_step < 0, lane)";
    let kernel = lesson::edited_kernel!("3_in_registers.cu", search, "find_pivot_lane(row[k], lane == k, lane)");
    let reason = testing::caught(BINARY, &["--only", "batched/in_registers", "--size", "8x3"], &kernel);
    assert!(reason.contains("wrong"), "{reason}");
}
