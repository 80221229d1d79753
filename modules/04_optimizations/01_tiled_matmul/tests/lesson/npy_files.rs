//! `--input` and `--output`.

use lesson::testing::npy_bytes;

use crate::Scratch;

const RUN_IT: &str = "--only tiled --input a=a.npy --input b=b.npy --output c.npy";

fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    npy_bytes(&format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': ({shape}), }}"), data)
}

fn floats(shape: &str, values: &[f32]) -> Vec<u8> {
    npy("<f4", "False", shape, &values.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>())
}

/// `a`, beside a B that turns each row of digits into a number.
fn with_a(a: &[u8]) -> Scratch {
    Scratch::new().with("a.npy", a).with("b.npy", floats("3, 1", &[100.0, 10.0, 1.0]))
}

#[track_caller]
fn product(a: &[u8]) -> Vec<f32> {
    let scratch = with_a(a);
    let finished = scratch.run(RUN_IT);
    assert_eq!(finished.status, Some(0), "{finished:#?}");
    let file = scratch.read("c.npy");
    assert!(file[10..].starts_with(b"{'descr': '<f4', 'fortran_order': False, 'shape': (2, 1), }"));
    file[128..].as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

#[test]
fn every_form_that_numpy_saves_gives_the_same_product() {
    let a: [u8; 6] = [1, 2, 3, 4, 5, 6];
    let halves = [0x3c00_u16, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600];
    let plain = floats("2, 3", &a.map(f32::from));
    // Versions 2 and 3 have a four-byte header length.
    let version = |major: u8| [&plain[..6], &[major, 0], &plain[8..10], &[0, 0], &plain[10..]].concat();
    let forms = [
        version(2),
        version(3),
        npy("<f2", "False", "2, 3", &halves.map(u16::to_le_bytes).concat()),
        npy("<f8", "False", "2, 3", &a.map(|x| f64::from(x).to_le_bytes()).concat()),
        npy(">f4", "False", "2, 3", &a.map(|x| f32::from(x).to_be_bytes()).concat()),
        npy("<i8", "False", "2, 3", &a.map(|x| i64::from(x).to_le_bytes()).concat()),
        npy(">i2", "True", "2, 3", &[1_i16, 4, 2, 5, 3, 6].map(i16::to_be_bytes).concat()),
        npy("|u1", "False", "2, 3", &a),
    ];
    for file in forms.iter().chain([&plain]) {
        assert_eq!(product(file), [123.0, 456.0]);
    }
    assert_eq!(product(&npy("|b1", "False", "2, 3", &[1, 0, 1, 0, 1, 1])), [101.0, 11.0]);
    assert_eq!(product(&npy("|i1", "False", "2, 3", &[255, 0, 0, 0, 0, 128])), [-100.0, -128.0]);
}

#[test]
fn nan_and_infinity_in_the_data_are_no_failure() {
    let c = product(&floats("2, 3", &[f32::NAN, 0.0, 0.0, 1.0, f32::NEG_INFINITY, 1.0]));
    assert!(c[0].is_nan() && c[1] == f32::NEG_INFINITY);
}

#[test]
fn an_input_that_is_not_given_is_noise_of_a_size_to_fit() {
    let finished = with_a(&floats("2, 3", &[0.5; 6])).run("--json --only naive --input a=a.npy");
    let report = finished.report();
    assert!(finished.status == Some(0) && report.cases()[0].starts_with("2x") && report.cases()[0].ends_with("x3"));
}

#[test]
fn a_bad_file_is_named_and_the_old_output_is_kept() {
    let good = floats("2, 3", &[1.0; 6]);
    let cases: [(&[u8], &str); 12] = [
        (&good[..good.len() - 1], "truncated: 2x3 f32 values take 24 bytes, and it has 23"),
        (&good[..20], "truncated"),
        (b"", "empty"),
        (b"1,2,3\n4,5,6\n", "not a .npy file"),
        (b"PK\x03\x04....", ".npz"),
        (&floats("1000000000, 1000000000", &[]), "truncated"),
        (&floats("10000000000, 10000000000", &[]), "impossible shape"),
        (&floats("3, 2", &[1.0; 6]), "K is 3 in b=b.npy (3x1), but 2 in a=a.npy (3x2)"),
        (&floats("6,", &[1.0; 6]), "a must be MxK"),
        (&floats("0, 3", &[]), "zero"),
        (&npy("<c8", "False", "2, 3", &[0; 48]), "complex"),
        (&npy("<f8", "False", "2, 3", &[1e300_f64.to_le_bytes(); 6].concat()), "does not fit in f32"),
    ];
    for (a, cause) in cases {
        let scratch = with_a(a).with("c.npy", "old");
        scratch.run(RUN_IT).assert_error(2, &["a.npy", cause]);
        assert_eq!((scratch.read("c.npy"), scratch.file_count()), (b"old".to_vec(), 3));
    }
    with_a(&good).run(&format!("{RUN_IT} --size 2x1x4")).assert_error(2, &["K is 3", "4 in --size 2x1x4"]);
    with_a(&good).run("--input a=a.npy --output ./a.npy").assert_error(2, &["will not overwrite"]);
}
