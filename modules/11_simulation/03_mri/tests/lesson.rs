//! Runs the lesson on the emulator, as a user would.

use std::f32::consts::{PI, TAU};
use std::fs;

use application::testing::{report, run};
use lesson::{edited_kernel, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_mri");

lesson::standard_tests!(BINARY);

#[test]
fn a_bump_that_is_not_divided_out_is_caught() {
    let kernel =
        edited_kernel!("6_gridding.cu", "corrections[x] * corrections[y]", "corrections[x] * corrections[side / 2]");
    assert!(testing::caught(BINARY, &["--only", "gridded/gridding", "--size", "8x9"], &kernel).contains("adjoint"));
}

#[test]
fn steps_lower_the_phantoms_error_and_half_a_scan_raises_it() {
    let folder = tempfile::tempdir().unwrap();
    let error = |options: &str| {
        report(BINARY, folder.path(), &format!("reconstruct --size 16 {options}"))["error"].as_f64().unwrap()
    };
    let full = error("--picture head.png");
    assert!(full < 0.005 && error("--steps 1") > 2.0 * full && error("--coverage 0.3") > 2.0 * full);
    assert!(fs::read(folder.path().join("head.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn a_users_point_is_found_in_its_place_whatever_the_units() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    // A faint point 3 pixels to the right of the middle and 2 above it, on a grid of k in radians.
    let places = Vec::from_iter((0..64).map(|at| [at % 8, at / 8].map(|index| TAU * index as f32 / 8.0 - PI)));
    let values = places.iter().flat_map(|[kx, ky]| [f32::cos, f32::sin].map(|part| 1e-30 * part(2.0 * ky - 3.0 * kx)));
    let header = "{'descr': '<c8', 'fortran_order': False, 'shape': (8, 8), }";
    fs::write(folder.join("d.npy"), testing::npy_bytes(header, &Vec::from_iter(values.flat_map(f32::to_le_bytes))))
        .unwrap();
    testing::write_floats(folder.join("k.npy"), &[64, 2], places.as_flattened());
    let own = "reconstruct --samples d.npy --trajectory k.npy --size 8";
    report(BINARY, folder, &format!("{own} --nyquist 3.14159265 --output image.npy --picture image.png"));
    for (at, value) in lesson::npy_values::<f64>(&folder.join("image.npy"), &[8, 8, 2]).unwrap().into_iter().enumerate()
    {
        assert!((value / 1e-30 - f64::from(at == 2 * (2 * 8 + 7))).abs() < 1e-3, "{at}: {value}");
    }
    run(BINARY, folder, own).assert_error(2, &["give its unit with --nyquist"]);
    testing::write_floats(folder.join("k.npy"), &[63, 2], &[0.0; 126]);
    run(BINARY, folder, own).assert_error(2, &["d.npy has 64 samples, and k.npy has 63 places"]);
}
