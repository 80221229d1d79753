//! Runs the lesson on the emulator, as a user would.

use std::sync::Arc;

use cuda_kernels::internals::rows::SOFTMAX_BACKWARD;
use cudarc::driver::{CudaContext, CudaStream};
use half::{bf16, f16};
use lesson::{Float, Random, Result, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_softmax");

lesson::standard_tests!(BINARY);

#[test]
fn without_the_maximum_only_large_logits_fail() {
    let kernel = lesson::edited_kernel!("1_three_passes.cu", " - largest", " - 0 * largest");
    testing::run(BINARY, &["--only", "forward/three_passes", "--size", "32x1024", "--kernel", &kernel])
        .assert_prints(0, &[]);
    let reason = testing::caught(BINARY, &["--only", "forward/three_passes", "--edges"], &kernel);
    assert!(reason.contains("is NaN"), "{reason}");
}

#[test]
fn a_maximum_that_skips_one_lane_is_caught_by_the_peaks() {
    let kernel = lesson::edited_kernel!("1_three_passes.cu", "i++) largest", "i++) if (i % 32 != 19) largest");
    let report = testing::run(BINARY, &["--only", "forward/three_passes", "--kernel", &kernel, "--json"]).report();
    assert!(report.rows("forward 64x2112 peaks")[0].reason.as_ref().is_some_and(|why| why.contains("is NaN")));
}

#[test]
fn a_row_too_long_for_one_threads_sum_is_skipped_with_the_reason() {
    let finished = testing::run(BINARY, &["--only", "forward/online", "--size", "1x4194305"]);
    finished.assert_prints(3, &["a thread would add up 4194305 terms"]);
}

#[test]
fn partial_sums_that_are_not_rescaled_are_caught() {
    let kernel = lesson::edited_kernel!("3_warp_per_row.cu", " * quick_exp(own.max - largest)", "");
    let reason = testing::caught(BINARY, &["--only", "forward/warp_per_row"], &kernel);
    assert!(reason.contains("of y are wrong"), "{reason}");
}

#[test]
fn a_gradient_without_its_sum_is_caught() {
    let (file, folder) = (SOFTMAX_BACKWARD.file(), env!("CARGO_TARGET_TMPDIR"));
    let kernel = testing::write_edited(file, "dy - mean_dy", "dy - 0 * mean_dy", folder);
    let reason = testing::caught(BINARY, &["--only", "backward_on_chip"], &kernel);
    assert!(reason.contains("of dx are wrong"), "{reason}");
}

#[test]
fn the_users_logits_are_used() {
    let [input, output] = ["x", "y"].map(|name| format!("{}/softmax_{name}.npy", env!("CARGO_TARGET_TMPDIR")));
    let bytes = |values: [f32; 4]| values.map(f32::to_le_bytes).concat();
    testing::write_floats(&input, &[2, 2], &[1e4, 1e4, f32::NEG_INFINITY, -1e4]);
    testing::run(BINARY, &["--only", "forward", "--input", &format!("x={input}"), "--output", &output])
        .assert_prints(0, &[]);
    assert!(std::fs::read(output).unwrap().ends_with(&bytes([0.5, 0.5, 0.0, 1.0])));
}

#[test]
fn on_chip_reads_each_element_once_in_whole_sectors() {
    let seen = cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        Ok(softmax::forward_in_place(&stream, &mut stream.alloc_zeros::<f32>(2 * 4096)?, [2, 4096])?)
    });
    assert_eq!(seen.counters().global_load.transactions, 2 * 4096 * 4 / 32);
}

/// Runs all four functions on views that start this many elements into their buffers.
fn check_views<T: Float>(
    stream: &Arc<CudaStream>,
    shape @ [rows, cols]: [usize; 2],
    [from, to]: [usize; 2],
) -> Result<()> {
    let (len, random, guard) = (rows * cols, Random::new(1, "x"), T::from_f64(7.0));
    let host: Vec<T> = (0..from + len).map(|i| T::from_f64(4.0 * random.uniform(i))).collect();
    let (wide, input): (Vec<f64>, _) = (host[from..].iter().map(|x| x.to_f64()).collect(), stream.clone_htod(&host)?);
    let check = |buffer: &_, start: usize, expected: &[f64]| -> Result<Vec<f64>> {
        let all: Vec<f64> =
            stream.clone_dtoh::<T, cudarc::driver::CudaSlice<T>>(buffer)?.into_iter().map(T::to_f64).collect();
        assert!(
            all[start + len..].iter().all(|&x| x == 7.0) && (start == from || all[..start].iter().all(|&x| x == 7.0))
        );
        let tolerance = expected.iter().fold(0.0_f64, |most, x| most.max(x.abs())) * (T::ROUNDOFF + 1e-5);
        assert!(
            all[start..].iter().zip(expected).all(|(got, x)| (got - x).abs() <= tolerance),
            "{shape:?} {from} {to}"
        );
        Ok(all[start..][..len].to_vec())
    };
    let fresh = || stream.clone_htod(&vec![guard; to + len + 9]);

    let mut expected = wide.clone();
    lesson::reference::softmax_in_place(&mut expected, cols);
    let (x, mut output, mut in_place) = (input.slice(from..), fresh()?, input.clone());
    softmax::forward(stream, &x, &mut output.slice_mut(to..to + len), shape)?;
    softmax::forward_in_place(stream, &mut in_place.slice_mut(from..), shape)?;
    check(&in_place, from, &expected)?;
    let y = check(&output, to, &expected)?;

    // The logits serve as dy.
    let dot = |row: usize| (row * cols..(row + 1) * cols).map(|i| y[i] * wide[i]).sum::<f64>();
    let dots: Vec<f64> = (0..rows).map(dot).collect();
    let expected: Vec<f64> = (0..len).map(|i| y[i] * (wide[i] - dots[i / cols])).collect();
    let (y, mut dx, mut in_place) = (output.slice(to..to + len), fresh()?, input.clone());
    softmax::backward(stream, &y, &x, &mut dx.slice_mut(to..to + len), shape)?;
    softmax::backward_in_place(stream, &y, &mut in_place.slice_mut(from..), shape)?;
    check(&in_place, from, &expected)?;
    check(&dx, to, &expected).map(drop)
}

#[test]
fn the_functions_take_any_type_and_views_that_start_anywhere() {
    cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        check_views::<f32>(&stream, [3, 1024], [1, 5])?; // In step, but with edges.
        check_views::<f32>(&stream, [35, 10], [0, 1])?; // Out of step.
        check_views::<f32>(&stream, [2, 40_001], [3, 3])?; // More than a block holds.
        check_views::<f16>(&stream, [9, 263], [7, 7])?;
        Ok(check_views::<bf16>(&stream, [5, 300], [2, 6])?)
    });
}

#[test]
fn empty_matrices_are_fine_and_wrong_lengths_change_nothing() {
    cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        let (x, mut y) = (stream.clone_htod(&[1.0_f32; 6])?, stream.clone_htod(&[7.0_f32; 4])?);
        for shape in [[0, 5], [5, 0]] {
            softmax::forward(&stream, &x.slice(..0), &mut y.slice_mut(..0), shape)?;
        }
        let refusals = [
            softmax::forward(&stream, &x, &mut y, [2, 3]),
            softmax::forward_in_place(&stream, &mut y, [usize::MAX, 2]),
            softmax::backward(&stream, &x.slice(..4), &x, &mut y, [2, 2]),
            softmax::backward_in_place(&stream, &x, &mut y, [3, 2]),
        ];
        let starts = ["y has 4 elements, and must have 2x3", "x has 4", "dy has 6", "gradient has 4"];
        for (refusal, start) in refusals.into_iter().zip(starts) {
            assert!(refusal.unwrap_err().to_string().starts_with(start), "{start}");
        }
        assert_eq!(stream.clone_dtoh(&y)?, [7.0; 4]);
        Ok(())
    });
}
