//! Runs the lesson on the emulator.

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_int8_matmul");

lesson::standard_tests!(BINARY);

/// The value for `--input` of a file that holds one row.
fn input(name: &str, element: &str, cols: usize, data: &[u8]) -> String {
    let path = format!("{}/int8_{name}.npy", env!("CARGO_TARGET_TMPDIR"));
    let header = format!("{{'descr': '{element}', 'fortran_order': False, 'shape': (1, {cols})}}");
    std::fs::write(&path, testing::npy_bytes(&header, data)).unwrap();
    format!("{name}={path}")
}

#[test]
fn a_scale_for_each_channel_suits_uneven_rows_better() {
    let notes = testing::run(BINARY, &["--only", "layer", "--size", "64", "--json"]).report().notes;
    let percent = |i: usize| notes[i].text.rsplit(' ').next().unwrap().trim_end_matches('%').parse::<f64>().unwrap();
    assert!((0.1..1.0).contains(&percent(1)) && percent(0) > 3.0 * percent(1), "{notes:?}");
}

#[test]
fn swapped_scales_fail() {
    let bug = lesson::edited_kernel!("4_fused.cu", "{a_scales, b_scales", "{b_scales, a_scales");
    let reason = testing::caught(BINARY, &["--only", "fused", "--size", "8"], &bug);
    assert!(reason.contains("elements of y are wrong"), "{reason}");
}

#[test]
fn a_sum_past_32_bits_is_refused() {
    let [a, b] = ["a", "b"].map(|name| input(name, "|i1", 1 << 17, &[0x80; 1 << 17]));
    testing::run(BINARY, &["--input", &a, "--input", &b]).assert_error(2, &["2147483648", "32 bits"]);
}

#[test]
fn an_infinity_is_refused() {
    let x = input("x", "<f4", 2, [1.0, f32::INFINITY].map(f32::to_le_bytes).as_flattened());
    testing::run(BINARY, &["--input", &x]).assert_error(2, &["x[0, 1] is inf"]);
}
