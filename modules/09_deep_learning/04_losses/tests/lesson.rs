//! Runs the lesson, and the safe functions, on the emulator.

use std::f64::consts::LN_2;
use std::sync::Arc;

use cuda_kernels::internals::rows::{CROSS_ENTROPY, POINTWISE};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream};
use half::f16;
use lesson::{Expected, SourceFile, testing};
use losses::{CrossEntropy, Pointwise, Reduction, TripletMargin};
use reference_checks::fixtures;

const FIXTURES: &str = include_str!("../../../../shared/references/tests/losses/fixtures.json");
const BINARY: &str = env!("CARGO_BIN_EXE_losses");

lesson::standard_tests!(BINARY);

/// As `edited_kernel!`, for one of the library's files.
fn edited(file: SourceFile, from: &str, to: &str) -> String {
    testing::write_edited(file, from, to, env!("CARGO_TARGET_TMPDIR"))
}

#[test]
fn leaving_out_the_maximum_is_caught_by_the_extreme_logits_alone() {
    let kernel = lesson::edited_kernel!("1_separate.cu", "block_max(largest)", "0");
    testing::assert_passes(BINARY, &["--only", "separate", "--size", "8x1000", "--kernel", &kernel]);
    let reason = testing::caught(BINARY, &["--only", "separate", "--edges"], &kernel);
    assert!(reason.contains("of loss is wrong"), "{reason}");
}

#[test]
fn a_gradient_that_forgets_the_label_is_caught() {
    let kernel = edited(CROSS_ENTROPY.file(), "* inverse - 1", "* inverse");
    let reason = testing::caught(BINARY, &["--only", "on_chip"], &kernel);
    assert!(reason.contains("14 of the 16016 elements of dlogits are wrong"), "{reason}");
}

#[test]
fn the_logarithm_of_a_zero_target_is_caught() {
    let kernel = edited(POINTWISE.file(), "target == 0 ? 0 : ", "");
    let reason = testing::caught(BINARY, &["--only", "kl_div_fp32/batchmean"], &kernel);
    assert!(reason.contains("is NaN"), "{reason}");
}

#[test]
fn the_users_files_give_the_plain_gradient() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let write = |name, kind: &str, shape: &str, data: &[u8]| {
        let header = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape}), }}");
        std::fs::write(path(name), testing::npy_bytes(&header, data)).unwrap();
        format!("{name}={}", path(name))
    };
    let logits = write("logits", "<f4", "2, 2", &[0; 16]);
    let run = |labels: &str| {
        let output = format!("dlogits={}", path("out.npy"));
        testing::run(BINARY, &["--only", "on_chip", "--input", &logits, "--input", labels, "--output", &output])
    };
    run(&write("labels", "<i8", "3,", &[0; 24])).assert_error(2, &["the shapes do not match"]);
    run(&write("labels", "<i8", "2,", &[1_i64, -100].map(i64::to_le_bytes).concat())).assert_prints(0, &["pass"]);
    let saved = std::fs::read(path("out.npy")).unwrap();
    let saved: Vec<f32> = saved[128..].as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
    assert_eq!(saved, [0.5, -0.5, 0.0, 0.0]);
}

/// Runs `test` on the emulator.
fn on_a_stream(test: impl FnOnce(&Arc<CudaStream>) -> lesson::Result<()>) {
    cuda_emu::test(|| Ok(test(&CudaContext::new(0)?.default_stream())?));
}

fn floats(stream: &Arc<CudaStream>, values: &[f64]) -> CudaSlice<f32> {
    stream.clone_htod(&values.iter().map(|&x| x as f32).collect::<Vec<_>>()).unwrap()
}

#[track_caller]
fn assert_close(ours: &CudaSlice<f32>, expected: Vec<f64>) {
    let ours = ours.stream().clone_dtoh(ours).unwrap();
    Expected::close(expected, 1e-5, 1e-6).check("the result", &[ours.len()], &ours).unwrap();
}

fn reduction(name: &str) -> Reduction {
    match name {
        "none" => Reduction::None,
        "sum" => Reduction::Sum,
        _ => Reduction::Mean,
    }
}

/// The lesson's check excuses a row that lies on a kink, and keeps to the default settings.
#[test]
fn triplets_give_pytorchs_values_on_the_kinks_and_with_other_settings() {
    on_a_stream(|stream| {
        for case in fixtures(FIXTURES, "triplet_margin") {
            let inputs = ["anchor", "positive", "negative"].map(|name| floats(stream, &case.values(name)));
            let (dloss, mut gradients) = (floats(stream, &case.values("dloss")), inputs.clone());
            let mut loss = dloss.clone();
            TripletMargin::new(case.shape::<2>("anchor")[1], reduction(case.text("reduction")))
                .margin(case.number("margin") as f32)
                .eps(case.number("eps") as f32)
                .swap(case.number("swap") == 1.0)
                .forward_backward(stream, inputs.each_ref(), &dloss, &mut loss, gradients.each_mut())?;
            assert_close(&loss, case.values("loss"));
            for (ours, name) in gradients.iter().zip(["danchor", "dpositive", "dnegative"]) {
                assert_close(ours, case.values(name));
            }
        }
        Ok(())
    });
}

#[test]
fn cross_entropy_in_place_gives_pytorchs_values_with_any_ignored_label() {
    on_a_stream(|stream| {
        for case in fixtures(FIXTURES, "cross_entropy") {
            let [mut logits, dloss, mut loss] =
                ["logits", "dloss", "dloss"].map(|name| floats(stream, &case.values(name)));
            let labels = stream.clone_htod(&case.values("labels").iter().map(|&x| x as i32).collect::<Vec<_>>())?;
            CrossEntropy::new(case.shape::<2>("logits")[1], reduction(case.text("reduction")))
                .ignore_index(case.number("ignore_index") as i32)
                .forward_backward_in_place(stream, &mut logits, &labels, &dloss, &mut loss)?;
            assert_close(&loss, case.values("loss"));
            assert_close(&logits, case.values("dlogits"));
        }
        Ok(())
    });
}

#[test]
fn views_of_f16_may_start_anywhere_and_their_neighbours_stay() {
    on_a_stream(|stream| {
        let (rows, cols) = (9, 512);
        let n = rows * cols;
        let halves = |value: f32| stream.clone_htod(&vec![f16::from_f32(value); n + 4]);
        let assert_inside = |all: &CudaSlice<f16>, start: usize, value: &dyn Fn(usize) -> f64| {
            let expected = (0..n + 4).map(|i| if (start..start + n).contains(&i) { value(i - start) } else { 3.0 });
            let ours = stream.clone_dtoh(all).unwrap().into_iter().map(f64::from);
            assert_eq!(ours.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
        };
        let (threes, ones) = (halves(3.0)?, halves(1.0)?);
        let (one, mut loss) = (floats(stream, &[1.0]), floats(stream, &[0.0]));

        let labels = stream.clone_htod(&[7, 0, 1, 2, 3, 4, 5, 6, 7, 8])?;
        let gradient = |i: usize| 1.0 / 512.0 - f64::from(i % cols == i / cols);
        let (labels, mut cross_entropy) = (labels.slice(1..), CrossEntropy::new(cols, Reduction::Sum));
        let (mut apart, mut in_place) = (threes.clone(), threes.clone());
        cross_entropy.forward_backward(
            stream,
            &ones.slice(..n),
            &labels,
            &one,
            &mut loss,
            &mut apart.slice_mut(1..=n),
        )?;
        assert_inside(&apart, 1, &gradient);
        cross_entropy.forward_backward_in_place(stream, &mut in_place.slice_mut(3..n + 3), &labels, &one, &mut loss)?;
        assert_inside(&in_place, 3, &gradient);
        assert_close(&loss, vec![9.0 * 9.0 * LN_2]);

        for start in [0, 1] {
            let (mut dx, mut mse) = (threes.clone(), Pointwise::mse(Reduction::Sum));
            let (x, target) = (threes.slice(..n), ones.slice(..n));
            mse.forward_backward(stream, &x, &target, &one, &mut loss, &mut dx.slice_mut(start..start + n))?;
            assert_inside(&dx, start, &|_| 4.0);
            assert_close(&loss, vec![4.0 * n as f64]);
        }
        let mut terms = floats(stream, &vec![0.0; n + 1]);
        Pointwise::mse(Reduction::None).forward(
            stream,
            &threes.slice(..n),
            &ones.slice(..n),
            &mut terms.slice_mut(1..),
        )?;
        assert_close(&terms, [vec![0.0], vec![4.0; n]].concat());

        let inputs = [&ones.slice(1..=n), &threes.slice(..n), &ones.slice(2..n + 2)];
        TripletMargin::new(cols, Reduction::Mean).eps(0.0).forward(stream, inputs, &mut loss)?;
        assert_close(&loss, vec![1.0 + 2.0 * 512_f64.sqrt()]);
        Ok(())
    });
}

#[test]
fn one_loss_serves_batches_of_any_size_and_an_empty_one_has_no_mean() {
    on_a_stream(|stream| {
        let (logits, labels) = (floats(stream, &[0.0; 400]), stream.clone_htod(&[1; 200])?);
        let (mut loss, mut cross_entropy) = (floats(stream, &[7.0]), CrossEntropy::new(2, Reduction::Mean));
        for (rows, expected) in [(1, LN_2), (200, LN_2), (0, f64::NAN), (3, LN_2)] {
            cross_entropy.forward(stream, &logits.slice(..2 * rows), &labels.slice(..rows), &mut loss)?;
            assert_close(&loss, vec![expected]);
        }
        let nothing = logits.slice(..0);
        Pointwise::mse(Reduction::Sum).forward(stream, &nothing, &nothing, &mut loss)?;
        Pointwise::kl_div(Reduction::None).forward(stream, &nothing, &nothing, &mut loss.slice_mut(..0))?;
        assert_close(&loss, vec![0.0]);
        TripletMargin::new(4, Reduction::Mean).forward(stream, [&nothing; 3], &mut loss)?;
        assert_close(&loss, vec![f64::NAN]);
        Ok(())
    });
}

#[test]
fn bad_arguments_are_named_and_change_nothing() {
    on_a_stream(|stream| {
        let (x, labels) = (floats(stream, &[1.0; 6]), stream.clone_htod(&[0, 1])?);
        let (one, four, mean) = (x.slice(..1), x.slice(..4), Reduction::Mean);
        let (mut loss, mut dx) = (floats(stream, &[7.0]), floats(stream, &[7.0; 6]));
        let [mut second, mut short] = [6, 4].map(|len| floats(stream, &vec![7.0; len]));
        let triplets = |cols| TripletMargin::new(cols, mean);
        let refusals = [
            (Pointwise::mse(mean).forward(stream, &x, &four, &mut loss), "target has 4 elements, and must have 6"),
            (
                Pointwise::mse(Reduction::None).forward(stream, &x, &x, &mut loss),
                "loss has 1 elements, and must have 6",
            ),
            (Pointwise::mse(mean).forward_backward(stream, &x, &x, &four, &mut loss, &mut dx), "dloss has 4"),
            (Pointwise::mse(mean).forward_backward(stream, &four, &four, &one, &mut loss, &mut dx), "dx has 6"),
            (Pointwise::kl_div(Reduction::BatchMean(4)).forward(stream, &x, &x, &mut loss), "into a batch of 4"),
            (
                CrossEntropy::new(2, mean).forward(stream, &x, &labels, &mut loss),
                "logits has 6 elements, and must have 2x2",
            ),
            (CrossEntropy::new(0, mean).forward(stream, &x, &labels, &mut loss), "at least one class"),
            (
                CrossEntropy::new(2, mean).forward_backward(stream, &four, &labels, &one, &mut loss, &mut dx),
                "dlogits has 6",
            ),
            (triplets(4).forward(stream, [&x; 3], &mut loss), "do not divide into rows of 4"),
            (triplets(0).forward(stream, [&x; 3], &mut loss), "rows of 0"),
            (triplets(1).forward(stream, [&four, &four, &one], &mut loss), "negative has 1"),
            (triplets(3).margin(0.0).forward(stream, [&x; 3], &mut loss), "the margin is 0"),
            (
                triplets(3).forward_backward(stream, [&x; 3], &one, &mut loss, [&mut dx, &mut second, &mut short]),
                "dnegative has 4",
            ),
        ];
        for (result, phrase) in refusals {
            let message = result.unwrap_err().to_string();
            assert!(message.contains(phrase), "{message}");
        }
        assert_eq!([stream.clone_dtoh(&loss)?, stream.clone_dtoh(&dx)?].concat(), [7.0; 7]);
        Ok(())
    });
}
