//! Runs the lesson on the emulator, as a user would.

use cuda_kernels::internals::scan::LOOK_BACK;
use cudarc::driver::CudaContext;
use lesson::testing;

const BINARY: &str = env!("CARGO_BIN_EXE_scan");

lesson::standard_tests!(BINARY);

#[test]
fn a_lost_carry_is_caught() {
    let kernel = testing::write_edited(LOOK_BACK.file(), "(carry + total)", "total", env!("CARGO_TARGET_TMPDIR"));
    let reason = testing::caught(BINARY, &["--only", "inclusive/look_back", "--size", "40000"], &kernel);
    assert!(reason.contains("of y are wrong"), "{reason}");
}

#[test]
fn the_functions_take_views_that_start_anywhere() {
    cuda_emu::test(|| {
        let (stream, n) = (CudaContext::new(0)?.default_stream(), 30_000);
        let ones = stream.clone_htod(&vec![1; n + 1])?;
        let mut y = stream.alloc_zeros::<u32>(n + 2)?;
        scan::inclusive_sum(&stream, &ones.slice(1..), &mut y.slice_mut(..n))?;
        assert!(stream.clone_dtoh(&y)?.into_iter().eq((1..=n as u32).chain([0, 0])));
        scan::exclusive_sum(&stream, &ones.slice(..n), &mut y.slice_mut(1..=n))?;
        assert!(stream.clone_dtoh(&y)?.into_iter().eq([1].into_iter().chain(0..n as u32).chain([0])));
        Ok(scan::inclusive_sum(&stream, &ones.slice(..0), &mut y.slice_mut(..0))?)
    });
}

#[test]
fn unequal_lengths_are_refused_and_change_nothing() {
    cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        let (x, mut y) = (stream.clone_htod(&[1, 2, 3])?, stream.clone_htod(&[7, 7])?);
        let error = scan::inclusive_sum(&stream, &x, &mut y).unwrap_err();
        assert_eq!(error.to_string(), "y has 2 elements, and must have 3");
        assert_eq!(stream.clone_dtoh(&y)?, [7, 7]);
        Ok(())
    });
}
