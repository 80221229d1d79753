//! Runs the lesson on the emulator, as a user would.

use lesson::testing::{self, Finished};
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_matrix_vector_ops");

lesson::standard_tests!(BINARY);

/// Runs the lesson in a folder that holds these files.
fn run_with(files: &[(&str, Vec<u8>)], line: &str) -> (Finished, TempDir) {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, contents)| std::fs::write(folder.path().join(name), contents).unwrap());
    (Finished::of(testing::command(BINARY).current_dir(folder.path()).args(line.split(' '))), folder)
}

fn bytes(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

#[test]
fn each_layout_is_the_documented_one_and_unused_places_are_not_read() {
    const UNUSED: f32 = f32::NAN;
    let npy = |shape, values: &[f32]| {
        testing::npy_bytes(&format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape}), }}"), &bytes(values))
    };
    let triangle = [1., UNUSED, UNUSED, 2., 3., UNUSED, 4., 5., 6.];
    for (operation, a, y) in [
        ("gemv", [1., 2., 3., 4., 5., 6., 7., 8., 9.], [321., 654., 987.]),
        ("gbmv", [UNUSED, 1., 2., 3., 4., 5., 6., 7., UNUSED], [21., 543., 760.]),
        ("symv", triangle, [421., 532., 654.]),
        ("trmv", triangle, [1., 32., 654.]),
    ] {
        let files = [("a.npy", npy("3, 3", &a)), ("x.npy", npy("3,", &[1., 10., 100.]))];
        let line = format!("--only {operation} --input a=a.npy --input x=x.npy --output y.npy");
        let (finished, folder) = run_with(&files, &line);
        assert_eq!(finished.status, Some(0), "{finished:#?}");
        assert!(std::fs::read(folder.path().join("y.npy")).unwrap().ends_with(&bytes(&y)), "{operation}");
    }
}

#[test]
fn planted_bugs_are_caught() {
    for (rung, source, from, to) in [
        ("symv/read_once", include_str!("../kernels/7_read_once.cu"), "col0 + j < row", "col0 + j <= row"),
        ("syr/update", include_str!("../kernels/8_update.cu"), "LOWER ? row + 1 : n", "n"),
        ("syr2/update", include_str!("../kernels/8_update.cu"), "y[row] * x[col]", "x[row] * y[col]"),
    ] {
        assert!(source.contains(from), "{rung} no longer says `{from}`");
        let files = [("mine.cu", source.replace(from, to).into_bytes())];
        let (finished, _) = run_with(&files, &format!("--only {rung} --kernel mine.cu --size 33 --json"));
        assert!(finished.report().results[0].reason.as_ref().unwrap().contains("are wrong"), "{finished:#?}");
    }
}
