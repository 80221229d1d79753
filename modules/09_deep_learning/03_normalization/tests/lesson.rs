//! Runs the lesson on the emulator, as a user would.

use std::sync::Arc;

use cuda_kernels::internals::rows::{FUSED, SLICED, SLICED_BACKWARD};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut};
use half::{bf16, f16};
use lesson::{Float, Random, Result, SourceFile, testing};
use normalization::{BatchNorm, Gradients, Parameters, RowNorm};
use reference_checks::fixtures;

const FIXTURES: &str = include_str!("../../../../shared/references/tests/normalization/fixtures.json");
const BINARY: &str = env!("CARGO_BIN_EXE_normalization");

lesson::standard_tests!(BINARY);

/// As `edited_kernel!`, for one of the library's files.
fn edited(file: SourceFile, from: &str, to: &str) -> String {
    testing::write_edited(file, from, to, env!("CARGO_TARGET_TMPDIR"))
}

#[test]
fn the_mean_of_squares_is_shown_to_fail_and_only_a_fix_may_replace_it() {
    let only = ["--only", "layer_norm/mean_of_squares"];
    testing::run(BINARY, &only).assert_prints(0, &["It is wrong here, as it is meant to be", "of y are wrong"]);
    let unchanged = lesson::edited_kernel!("1_mean_of_squares.cu", "WRONG ON PURPOSE.", "");
    assert!(testing::caught(BINARY, &only, &unchanged).contains("of y are wrong"));
    let fixed = lesson::edited_kernel!("3_welford.cu", "void welford(", "void mean_of_squares(");
    testing::run(BINARY, &[&only[..], &["--kernel", &fixed]].concat()).assert_prints(0, &[" 0 failed"]);
}

#[test]
fn planted_bugs_are_caught() {
    for (rung, kernel, output) in [
        (
            "layer_norm/mean_first",
            lesson::edited_kernel!("2_mean_first.cu", "(squares) / cols", "(squares) / (cols - 1)"),
            "y",
        ),
        ("layer_norm_backward/fused", edited(FUSED.file(), "dbias += dy", "dbias = dy"), "dbias"),
        ("batch_norm/sliced", edited(SLICED.file(), "running, momentum,", "running, 1 - momentum,"), "running"),
        ("batch_norm_backward/sliced_backward", edited(SLICED_BACKWARD.file(), "? mean_dy +", "? 0 * mean_dy +"), "dx"),
    ] {
        let reason = testing::caught(BINARY, &["--only", rung], &kernel);
        assert!(reason.contains(&format!("of {output} are wrong")), "{rung}: {reason}");
    }
}

#[test]
fn training_on_one_value_for_each_channel_is_refused() {
    testing::run(BINARY, &["--only", "batch_norm_nc", "--size", "1x5"]).assert_error(2, &["more than one value"]);
}

#[test]
fn squares_that_overflow_are_refused() {
    let path = format!("{}/too_large.npy", env!("CARGO_TARGET_TMPDIR"));
    testing::write_floats(&path, &[2, 2], &[f32::INFINITY, 1.0, 3e19, -3e19]);
    testing::run(BINARY, &["--input", &format!("x={path}")]).assert_error(2, &["squares of its group 1 overflow"]);
}

/// An array that starts `offset` elements into its buffer, between guards.
struct Array<T> {
    buffer: CudaSlice<T>,
    offset: usize,
}

impl<T: Float> Array<T> {
    const GUARD: f64 = 7.0;

    fn new(stream: &Arc<CudaStream>, offset: usize, values: &[f64]) -> Result<Self> {
        let all = [&vec![Self::GUARD; offset], values, &[Self::GUARD]].concat();
        Ok(Self { buffer: stream.clone_htod(&all.into_iter().map(T::from_f64).collect::<Vec<_>>())?, offset })
    }

    fn view(&self) -> CudaView<'_, T> {
        self.buffer.slice(self.offset..self.buffer.len() - 1)
    }

    fn view_mut(&mut self) -> CudaViewMut<'_, T> {
        self.buffer.slice_mut(self.offset..self.buffer.len() - 1)
    }

    fn values(&self) -> Result<Vec<f64>> {
        let mut all: Vec<f64> = self.buffer.stream().clone_dtoh(&self.buffer)?.into_iter().map(T::to_f64).collect();
        assert!(all.pop() == Some(Self::GUARD) && all.drain(..self.offset).all(|x| x == Self::GUARD));
        Ok(all)
    }
}

/// The arguments of one forward and backward pass, as the fixtures name them.
struct Call {
    function: &'static str,
    shape: [usize; 3],
    /// x, dy, the weight, the bias and the running statistics.
    arrays: [Vec<f64>; 5],
}

const FUNCTIONS: [&str; 4] = ["layer_norm", "rms_norm", "batch_norm", "batch_norm_eval"];
const RESULTS: [&str; 5] = ["y", "dx", "dweight", "dbias", "running_after"];

impl Call {
    /// Gives the `RESULTS`. The gradients start as `earlier`, which is added to unless it is NaN.
    fn run<T: Float>(&self, stream: &Arc<CudaStream>, [from, to]: [usize; 2], earlier: f64) -> Result<[Vec<f64>; 5]> {
        let [x, dy, weight, bias] = [0, 1, 2, 3].map(|i| Array::<T>::new(stream, from, &self.arrays[i]).unwrap());
        let [mut y, mut dx, mut dweight, mut dbias] =
            [0, 0, 2, 2].map(|i| Array::<T>::new(stream, to, &vec![earlier; self.arrays[i].len()]).unwrap());
        let mut running = Array::<f32>::new(stream, from, &self.arrays[4])?;
        let mut saved = Array::<f32>::new(stream, to, &vec![f64::NAN; 2 * self.shape[1]])?;
        {
            let (x, dy, weight, bias, y) = (&x.view(), &dy.view(), weight.view(), bias.view(), &mut y.view_mut());
            let (saved, running) = (&mut saved.view_mut(), &mut running.view_mut());
            let (mut dx, mut dweight, mut dbias) = (dx.view_mut(), dweight.view_mut(), dbias.view_mut());
            let gradients = Gradients::new(&mut dx).weight(&mut dweight).bias(&mut dbias);
            let gradients = if earlier.is_nan() { gradients } else { gradients.accumulate() };
            let parameters = Parameters::new().weight(&weight);
            let batch = BatchNorm::new(&self.shape, parameters.bias(&bias))?;
            match self.function {
                "batch_norm" => {
                    batch.train(stream, x, y, saved, Some(running))?;
                    batch.backward(stream, x, saved, dy, gradients)?;
                }
                "batch_norm_eval" => {
                    batch.infer(stream, x, y, running)?;
                    batch.backward_frozen(stream, x, running, dy, gradients)?;
                }
                _ => {
                    let norm = match self.function {
                        "layer_norm" => RowNorm::layer(&self.shape, 1, parameters.bias(&bias))?,
                        _ => RowNorm::rms(&self.shape, 1, parameters.epsilon(1e-5))?,
                    };
                    norm.forward(stream, x, y, Some(saved))?;
                    norm.backward(stream, x, saved, dy, gradients)?;
                }
            }
        }
        Ok([y.values()?, dx.values()?, dweight.values()?, dbias.values()?, running.values()?])
    }
}

/// Each element must be within `share` of the largest, or of 1.
#[track_caller]
fn assert_close(what: &str, actual: &[f64], expected: &[f64], share: f64) {
    let tolerance = share * expected.iter().fold(1.0_f64, |most, x| most.max(x.abs()));
    let close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance || (a.is_nan() && b.is_nan());
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(close),
        "{what}: {actual:?} {expected:?}"
    );
}

#[test]
fn the_functions_give_pytorchs_results() {
    cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        for function in FUNCTIONS {
            // The first is plain noise.
            let case = fixtures(FIXTURES, function).remove(0);
            let arrays = ["x", "dy", "weight", "bias", "running"].map(|name| case.has(name).then(|| case.values(name)));
            let shape = [0, 1, 2].map(|i| case.values("groups")[i] as usize);
            let call = Call { function, shape, arrays: arrays.map(Option::unwrap_or_default) };
            for (name, result) in RESULTS.into_iter().zip(call.run::<f32>(&stream, [0, 0], f64::NAN)?) {
                if case.has(name) {
                    assert_close(&format!("{function} {name}"), &result, &case.values(name), 1e-5);
                }
            }
        }
        Ok(())
    });
}

/// The lesson checks `f32` at aligned addresses. Other types and views must agree with that, and can add to it.
fn check_views<T: Float>(function: &'static str, shape: [usize; 3], offsets: [usize; 2]) {
    let (len, parameters) = (shape.iter().product(), if function.starts_with("batch") { shape[1] } else { shape[2] });
    // A dy of one sign would multiply the last bit of the mean, which depends on the order of its sum, by the count.
    let least = |name| if name == "dy" { -63.0 } else { 1.0 };
    let noise =
        |(name, len)| (0..len).map(|i| ((Random::new(1, name).bits(i) % 128) as f64 + least(name)) / 64.0).collect();
    let arrays = [("x", len), ("dy", len), ("weight", parameters), ("bias", parameters), ("running", 2 * shape[1])];
    let call = Call { function, shape, arrays: arrays.map(noise) };
    cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        let (plain, added) = (call.run::<f32>(&stream, [0, 0], f64::NAN)?, call.run::<T>(&stream, offsets, 2.0)?);
        for ((name, plain), added) in RESULTS.into_iter().zip(plain).zip(added) {
            let expected: Vec<f64> = plain.iter().map(|x| if name.starts_with('d') { x + 2.0 } else { *x }).collect();
            assert_close(&format!("{function} {name}"), &added, &expected, T::ROUNDOFF + 1e-5);
        }
        Ok(())
    });
}

#[test]
fn the_functions_take_any_type_and_views_that_start_anywhere() {
    check_views::<f32>("layer_norm", [1, 5, 768], [1, 5]);
    check_views::<bf16>("layer_norm", [1, 13, 768], [0, 8]);
    check_views::<f16>("rms_norm", [1, 5, 768], [2, 4]);
    check_views::<f32>("batch_norm", [3, 2, 1024], [1, 2]);
    check_views::<f16>("batch_norm", [3, 2, 1024], [0, 0]);
    check_views::<bf16>("batch_norm_eval", [3, 2, 1024], [4, 2]);
}

#[test]
fn parameters_and_their_gradients_may_be_left_out() {
    cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        let read =
            |buffer: &CudaSlice<f32>| stream.clone_dtoh(buffer).unwrap().into_iter().map(f64::from).collect::<Vec<_>>();
        let (mut x, dy) =
            (stream.clone_htod(&[1.0_f32, 3.0, 1.0, 3.0])?, stream.clone_htod(&[4.0_f32, 0.0, 0.0, 0.0])?);
        let (mut out, mut saved) = (stream.alloc_zeros(4)?, stream.alloc_zeros(2)?);
        let none = Parameters::new().epsilon(0.0);

        let (layer, batch) = (RowNorm::layer(&[1, 2, 2], 2, none)?, BatchNorm::new(&[4, 1], none)?);
        batch.train(&stream, &x, &mut out, &mut saved, None)?;
        assert_eq!((read(&out), read(&saved)), (vec![-1.0, 1.0, -1.0, 1.0], vec![2.0, 1.0]));
        layer.backward(&stream, &x, &saved, &dy, Gradients::new(&mut out))?;
        assert_eq!(read(&out), [2.0, 0.0, -2.0, 0.0]);
        batch.backward_frozen(&stream, &x, &saved, &dy, Gradients::new(&mut out))?;
        assert_eq!(read(&out), read(&dy));
        batch.backward(&stream, &x, &saved, &dy, Gradients::new(&mut out))?;
        assert_eq!(read(&out), [2.0, 0.0, -2.0, 0.0]);
        layer.forward_in_place(&stream, &mut x)?;
        assert_eq!(read(&x), [-1.0, 1.0, -1.0, 1.0]);

        // PyTorch's own epsilon for RMSNorm gives this.
        let mut small = stream.clone_htod(&[1e-4_f32; 4])?;
        RowNorm::rms(&[4], 1, Parameters::new())?.forward_in_place(&stream, &mut small)?;
        assert_close("rms_norm", &read(&small), &[0.2782; 4], 1e-4);
        Ok(())
    });
}

#[test]
fn equal_elements_give_exact_zeros_however_large() {
    cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        let mut x = stream.clone_htod(&[12345.678_f32; 1023])?;
        let (mut y, mut saved) = (x.clone(), stream.alloc_zeros(2)?);
        BatchNorm::new(&[1, 1, 1023], Parameters::new())?.train(&stream, &x, &mut y, &mut saved, None)?;
        RowNorm::layer(&[1023], 1, Parameters::new())?.forward_in_place(&stream, &mut x)?;
        assert_eq!([stream.clone_dtoh(&x)?, stream.clone_dtoh(&y)?], [[0.0; 1023]; 2]);
        Ok(())
    });
}

#[test]
fn an_empty_batch_has_zero_gradients_and_leaves_the_running_statistics() {
    cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        for function in FUNCTIONS {
            let shape = if function.starts_with("batch") { [0, 2, 3] } else { [1, 0, 2] };
            let call = Call { function, shape, arrays: [0, 0, 2, 2, 4].map(|len| vec![1.0; len]) };
            for (earlier, gradient) in [(f64::NAN, 0.0), (2.0, 2.0)] {
                let [_, _, dweight, dbias, running] = call.run::<f32>(&stream, [1, 1], earlier)?;
                assert_eq!((dweight, dbias, running), (vec![gradient; 2], vec![gradient; 2], vec![1.0; 4]));
            }
        }
        Ok(())
    });
}

#[test]
fn bad_arguments_are_named_and_change_nothing() {
    cuda_emu::test(|| {
        let stream = CudaContext::new(0)?.default_stream();
        let sevens = |len| stream.clone_htod(&vec![7.0_f32; len]);
        let (x, four, mut y, mut short, mut saved) = (sevens(6)?, sevens(4)?, sevens(6)?, sevens(2)?, sevens(6)?);
        let none = Parameters::new();
        let (layer, batch) = (RowNorm::layer(&[2, 3], 1, none)?, BatchNorm::new(&[2, 3], none)?);
        for (refusal, start) in [
            (RowNorm::layer(&[2, 3], 3, none).map(drop), "cannot normalize over the last 3 dimensions of [2, 3]"),
            (RowNorm::rms(&[2, usize::MAX, 2], 2, none).map(drop), "the dimensions"),
            (BatchNorm::new(&[6], none).map(drop), "BatchNorm needs a batch and channels"),
            (layer.forward(&stream, &four, &mut y, None), "x has 4 elements, and must have 2x3"),
            (layer.forward(&stream, &x, &mut y, Some(&mut short)), "statistics has 2 elements, and must have 2x2"),
            (RowNorm::rms(&[2, 3], 1, none.weight(&four))?.forward_in_place(&stream, &mut y), "weight has 4"),
            (RowNorm::rms(&[2, 3], 1, none.epsilon(f32::NAN))?.forward_in_place(&stream, &mut y), "epsilon is NaN"),
            (layer.backward(&stream, &x, &four, &x, Gradients::new(&mut y).bias(&mut short)), "dbias has 2"),
            (batch.train(&stream, &x, &mut y, &mut saved, Some(&mut short)), "running has 2"),
            (batch.momentum(f32::NAN).train(&stream, &x, &mut y, &mut saved, None), "the momentum is NaN"),
            (batch.infer(&stream, &x, &mut y, &four), "running has 4"),
            (batch.backward(&stream, &x, &x, &four, Gradients::new(&mut y)), "dy has 4"),
        ] {
            let message = refusal.unwrap_err().to_string();
            assert!(message.starts_with(start), "{message}");
        }
        for buffer in [y, short, saved] {
            assert!(stream.clone_dtoh(&buffer)?.iter().all(|&x| x == 7.0));
        }
        Ok(())
    });
}
