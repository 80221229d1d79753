//! Runs the lesson on the emulator, as a user would.

use cuda_kernels::internals::sort::check_length;
use cudarc::driver::CudaContext;
use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_radix_sort");

lesson::standard_tests!(BINARY);

#[test]
fn a_pass_that_is_not_stable_is_caught() {
    let kernel = lesson::edited_kernel!("1_one_bit.cu", "zeros + ones_before[i]", "n - 1 - ones_before[i]");
    let reason = testing::caught(BINARY, &["--only", "signed/one_bit"], &kernel);
    assert!(reason.contains("of sorted are wrong"), "{reason}");
}

#[test]
fn the_functions_sort_views_of_floats_and_pairs() {
    cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        let keys = stream.clone_htod(&[9.0, f32::NAN, 0.0, -0.0, f32::NEG_INFINITY, -2.0])?;
        let mut sorted = stream.alloc_zeros::<f32>(5)?;
        radix_sort::sort_keys(&stream, &keys.slice(1..), &mut sorted)?;
        assert_eq!(format!("{:?}", stream.clone_dtoh(&sorted)?), "[-inf, -2.0, -0.0, 0.0, NaN]");
        radix_sort::sort_keys(&stream, &keys.slice(..0), &mut sorted.slice_mut(..0))?;

        let (keys, values) = (stream.clone_htod(&[5, -1, 5, i32::MIN])?, stream.clone_htod(&[40, 30, 20, 10])?);
        let (mut sorted, mut moved) = (stream.alloc_zeros(4)?, stream.alloc_zeros(4)?);
        radix_sort::sort_pairs(&stream, &keys, &values, &mut sorted, &mut moved)?;
        let error = radix_sort::sort_pairs(&stream, &keys, &values.slice(1..), &mut sorted, &mut moved).unwrap_err();
        assert_eq!(error.to_string(), "values has 3 elements, and must have 4");
        assert_eq!(stream.clone_dtoh(&sorted)?, [i32::MIN, -1, 5, 5]);
        assert_eq!(stream.clone_dtoh(&moved)?, [10, 30, 40, 20]);
        Ok(())
    });
}

#[test]
fn more_keys_than_a_count_holds_are_refused() {
    assert!(check_length(radix_sort::MAX_KEYS).is_ok());
    let error = check_length(1 << 30).unwrap_err();
    assert_eq!(error.to_string(), "a sort takes 1073741823 keys at most, and this has 1073741824");
}

#[test]
fn the_users_file_takes_the_place_of_the_librarys_kernel() {
    let file = lesson::SourceFile::new("mine.cu", include_str!("../../../../shared/kernels/src/sort/onesweep.cu"));
    let kernel = testing::write_edited(
        file,
        "= from_ordered(key)",
        "= pass == 3 ? key : from_ordered(key)",
        env!("CARGO_TARGET_TMPDIR"),
    );
    let reason = testing::caught(BINARY, &["--only", "signed/onesweep"], &kernel);
    assert!(reason.contains("of sorted are wrong"), "{reason}");
}
