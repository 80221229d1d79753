//! Runs the lesson on the emulator, as a user would.

use lesson::testing::{self, Finished};
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_fft");

lesson::standard_tests!(BINARY);

/// Runs the lesson in a folder that holds one file.
fn run_with(name: &str, contents: &[u8], line: &str) -> (Finished, TempDir) {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join(name), contents).unwrap();
    (Finished::of(testing::command(BINARY).current_dir(folder.path()).args(line.split(' '))), folder)
}

/// A file of two signals with two points each.
fn signals(values: [f32; 8]) -> Vec<u8> {
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 2, 2), }";
    testing::npy_bytes(header, values.map(f32::to_le_bytes).as_flattened())
}

#[test]
fn the_users_signals_are_transformed_and_saved() {
    let x = signals([1., 2., 30., 50., 4., 3., 2., 7.]);
    let (finished, folder) = run_with("x.npy", &x, "--only forward --input x=x.npy --output y.npy");
    assert_eq!(finished.status, Some(0), "{finished:#?}");
    let y = [31., 52., -29., -48., 6., 10., 2., -4.].map(f32::to_le_bytes);
    assert!(std::fs::read(folder.path().join("y.npy")).unwrap().ends_with(y.as_flattened()));
}

#[test]
fn a_signal_with_no_finite_transform_is_refused() {
    for value in [f32::NAN, f32::INFINITY, f32::MAX] {
        let x = signals([1., 2., 3., 4., value, 0., value, 0.]);
        run_with("x.npy", &x, "--input x=x.npy").0.assert_error(2, &["signal 1 of x"]);
    }
}

#[test]
fn a_twiddle_that_is_out_by_a_ten_thousandth_is_caught() {
    let (source, twiddle) = (include_str!("../kernels/2_stockham.cu"), "2 * done, direction)");
    assert!(source.contains(twiddle));
    let mine = source.replace(twiddle, "2 * done, direction * 1.0001f)");
    for size in ["2x1024", "2x100"] {
        let line = format!("--only forward/stockham --kernel mine.cu --size {size} --json");
        let finished = run_with("mine.cu", mine.as_bytes(), &line).0;
        assert!(finished.report().results[0].reason.as_ref().unwrap().contains("are wrong"), "{finished:#?}");
    }
}

#[test]
fn the_users_file_takes_the_place_of_the_librarys_kernel() {
    let file = cuda_kernels::internals::fft::Plan::for_length(1024).program().file();
    let kernel =
        testing::write_edited(file, "direction * FORWARD", "-direction * FORWARD", env!("CARGO_TARGET_TMPDIR"));
    let reason = testing::caught(BINARY, &["--only", "forward/registers", "--size", "2x1024"], &kernel);
    assert!(reason.contains("of y are wrong"), "{reason}");
}

#[test]
fn complex_numbers_go_in_and_come_out() {
    let [x, y] = ["x", "y"].map(|name| format!("{}/fft_complex_{name}.npy", env!("CARGO_TARGET_TMPDIR")));
    let signal = [1.0, 2.0, 3.0, 5.0].map(f64::to_le_bytes).concat();
    std::fs::write(&x, testing::npy_bytes("{'descr': '<c16', 'fortran_order': False, 'shape': (2,)}", &signal))
        .unwrap();
    testing::run(BINARY, &["--only", "forward", "--input", &format!("x={x}"), "--output", &y])
        .assert_prints(0, &["1x2"]);
    let saved = std::fs::read(y).unwrap();
    assert!(String::from_utf8_lossy(&saved).contains("'<c8', 'fortran_order': False, 'shape': (1, 2)"));
    assert!(saved.ends_with(&[4.0, 7.0, -2.0, -3.0].map(f32::to_le_bytes).concat()));
}
