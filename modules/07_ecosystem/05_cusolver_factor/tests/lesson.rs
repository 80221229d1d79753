//! The lesson, run on the emulator.

const BINARY: &str = env!("CARGO_BIN_EXE_cusolver_factor");

lesson::standard_tests!(BINARY);

#[test]
fn without_a_gpu_the_library_is_skipped_with_the_reason() {
    lesson::testing::assert_skipped(BINARY, "svd/cusolverDnSgesvd", "needs cuSOLVER");
}

#[test]
fn a_users_matrix_that_cholesky_cannot_take_is_reported_as_what_it_is() {
    let file = format!("{}/cusolver_factor.npy", env!("CARGO_TARGET_TMPDIR"));
    for (values, cause) in [
        ([1.0_f32, 2.0, 2.0, 1.0], "not positive definite: see its leading minor of order 2"),
        ([1.0, 2.0, 0.0, 1.0], "not symmetric at row 0, column 1"),
    ] {
        let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 2), }";
        std::fs::write(&file, lesson::testing::npy_bytes(header, &values.map(f32::to_le_bytes).concat())).unwrap();
        lesson::testing::run(BINARY, &["--only", "one_block", "--input", &format!("a={file}")])
            .assert_error(2, &[cause]);
    }
}
