//! Runs the lesson on the emulator, as a user would.

use std::fs;

use application::testing::{report, run};
use lesson::{edited_kernel, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_nbody");

lesson::standard_tests!(BINARY);

#[test]
fn eulers_method_and_a_tree_that_opens_too_little_are_caught() {
    let euler =
        edited_kernel!("6_leapfrog.cu", "float3& v = velocities[i];", "kick = drift; float3& v = velocities[i];");
    assert!(testing::caught(BINARY, &["--only", "orbit/leapfrog", "--size", "400"], &euler).contains("energies"));
    let careless = edited_kernel!("5_tree.cu", "radius * radius >= reach", "radius * radius >= 9 * reach");
    assert!(testing::caught(BINARY, &["--only", "many/tree", "--size", "2048"], &careless).contains("body"));
}

#[test]
fn the_earth_is_back_after_a_year_in_metres_and_kilograms() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let mut bodies = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.9885e30, 1.496e11, 0.0, 0.0, 0.0, 29_785.0, 0.0, 5.97e24];
    testing::write_floats(folder.join("in.npy"), &[2, 7], &bodies);
    let year = "simulate --input in.npy --gravity 6.674e-11 --dt 86400 --steps 365 --softening 0 --output out.npy";
    assert!(report(BINARY, folder, year)["energy_error"].as_f64() < Some(1e-5));
    let end = lesson::npy_values::<f64>(&folder.join("out.npy"), &[2, 7]).unwrap();
    assert!((end[7] - 1.496e11).hypot(end[8]) < 1.5e9 && (end[11] - 29_785.0).abs() < 30.0, "{end:?}");

    for (value, phrase) in [(f32::NAN, "row 1 of in.npy has a number that is not finite"), (-1.0, "must be 0 or more")]
    {
        bodies[13] = value;
        testing::write_floats(folder.join("in.npy"), &[2, 7], &bodies);
        run(BINARY, folder, year).assert_error(2, &[phrase]);
    }
    testing::write_floats(folder.join("in.npy"), &[7, 2], &bodies);
    run(BINARY, folder, year).assert_error(2, &["needs rows of 7"]);
}

#[test]
fn a_clusters_energy_holds_both_ways_and_it_is_drawn() {
    let folder = tempfile::tempdir().unwrap();
    for forces in ["pairs", "tree"] {
        let options =
            format!("simulate --start cluster --bodies 300 --steps 30 --frames 3 --forces {forces} --picture a.png");
        let error = report(BINARY, folder.path(), &options)["energy_error"].as_f64().unwrap();
        assert!(error > 0.0 && error < 1e-3, "{error}");
        assert!(fs::read(folder.path().join("a.png")).unwrap().windows(4).any(|chunk| chunk == b"acTL"));
    }
}
