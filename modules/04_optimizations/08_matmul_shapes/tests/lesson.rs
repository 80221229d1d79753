//! Runs the lesson on the emulator.

use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_matmul_shapes");

lesson::standard_tests!(BINARY);

/// The percentages inside C and busy, from the line of the report's first note that names `rung`.
fn load(size: &str, rung: &str) -> [u32; 2] {
    let report = testing::run(BINARY, &["--only", "bf16", "--size", size, "--json"]).report();
    let line = report.notes[0].text.lines().find(|line| line.starts_with(rung)).unwrap();
    let mut figures = line.split_whitespace().filter_map(|word| word.strip_suffix('%')?.parse().ok());
    [figures.next().unwrap(), figures.next().unwrap()]
}

#[test]
fn one_large_tile_is_mostly_waste_and_idles_a_multiprocessor_until_k_is_split() {
    assert_eq!(load("32x32x512", "one_tile"), [6, 50]);
    assert_eq!(load("32x32x512", "split_k"), [100, 100]);
}

#[test]
fn the_last_rung_alone_multiplies_a_users_files() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    let [a, b, c] = ["a", "b", "c"].map(|name| folder.join(format!("shapes_{name}.npy")).display().to_string());
    testing::write_floats(&a, &[2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    testing::write_floats(&b, &[3, 1], &[1.0, 10.0, 100.0]);
    let files = ["--input", &format!("a={a}"), "--input", &format!("b={b}"), "--output", &c];
    testing::run(BINARY, &[&["--only", "fp32/library"], &files[..]].concat()).assert_prints(0, &["library", "busy"]);
    assert!(std::fs::read(c).unwrap().ends_with(&[321.0_f32, 654.0].map(f32::to_le_bytes).concat()));
}
