//! The lesson, run on the emulator.

const BINARY: &str = env!("CARGO_BIN_EXE_cusparse_spmv");

lesson::standard_tests!(BINARY);

#[test]
fn without_a_gpu_the_library_is_skipped_with_the_reason() {
    lesson::testing::assert_skipped(BINARY, "spmv/cusparseSpMV", "needs cuSPARSE");
}

#[test]
fn a_users_matrix_is_multiplied_and_a_bad_one_refused() {
    let folder = env!("CARGO_TARGET_TMPDIR");
    let [a, x, y] = ["a.mtx", "x.npy", "y.npy"].map(|name| format!("{folder}/cusparse_spmv_{name}"));
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }";
    std::fs::write(&x, lesson::testing::npy_bytes(header, &[1_f32, 10.0].map(f32::to_le_bytes).concat())).unwrap();
    let run = |body: &str| {
        std::fs::write(&a, format!("%%MatrixMarket matrix coordinate real symmetric\n{body}")).unwrap();
        lesson::testing::run(BINARY, &["--input", &format!("a={a}"), "--input", &format!("x={x}"), "--output", &y])
    };
    assert_eq!(run("2 2 2\n1 1 3\n2 1 4\n").status, Some(0));
    assert!(std::fs::read(&y).unwrap().ends_with(&[43_f32, 4.0].map(f32::to_le_bytes).concat()));
    let bad_header = run("2 2\n");
    bad_header.assert_error(2, &["line 2: expected the numbers"]);
    assert!(!bad_header.stderr.contains("there is no input"), "{bad_header:#?}");
    run("2 2 1\n3 1 4\n").assert_error(2, &["line 3: row 3 is outside 1 to 2"]);
}
