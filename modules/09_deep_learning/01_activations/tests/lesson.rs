//! Runs the lesson, and the safe functions, on the emulator.

use std::sync::Arc;

use activations::{Activation, Chain, Float};
use cuda_kernels::SumRows;
use cuda_kernels::internals::rows::CHAIN;
use cudarc::driver::{CudaContext, CudaSlice, CudaStream};
use half::{bf16, f16};
use lesson::{SourceFile, testing};

const BINARY: &str = env!("CARGO_BIN_EXE_activations");

lesson::standard_tests!(BINARY);

/// As `edited_kernel!`, for one of the library's files.
fn edited(file: SourceFile, from: &str, to: &str) -> String {
    testing::write_edited(file, from, to, env!("CARGO_TARGET_TMPDIR"))
}

#[test]
fn the_other_form_of_gelu_is_caught() {
    let kernel = lesson::edited_kernel!("3_special_unit.cu", "const Gelu gelu", "const GeluTanh gelu");
    let reason = testing::caught(BINARY, &["--only", "gelu_fp32/special_unit"], &kernel);
    assert!(reason.contains("of y are wrong"), "{reason}");
}

#[test]
fn a_mask_that_depends_on_the_thread_is_caught() {
    let kernel = edited(CHAIN.file(), "apply_to(dy[pack], i)", "apply_to(dy[pack], first)");
    let reason = testing::caught(BINARY, &["--only", "fusion_backward_bf16/fused"], &kernel);
    assert!(reason.contains("of dx are wrong"), "{reason}");
}

#[test]
fn a_missing_barrier_in_the_bias_gradient_is_caught() {
    let kernel = edited(SumRows::<f32>::PROGRAM.file(), "__syncthreads();", "");
    let reason = testing::caught(BINARY, &["--only", "bias_fp32/gradient"], &kernel);
    assert!(reason.contains("race"), "{reason}");
}

#[test]
fn fusing_saves_the_bytes_that_the_readme_says() {
    // Each array has 24,576 bytes, and the bias's loads count as one more.
    let note = |operation| testing::run(BINARY, &["--only", operation, "--size", "16x768"]);
    note("fusion_bf16").assert_prints(0, &["load and store 245760 bytes, and the fused one 98304"]);
    note("fusion_backward_bf16").assert_prints(0, &["load and store 196608 bytes, and the fused one 122880"]);
}

#[test]
fn a_users_file_is_taken_as_it_is_and_a_misfit_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let write = |name, values: &[f32]| {
        testing::write_floats(path(name), &[values.len()], values);
        format!("{name}={}", path(name))
    };
    let (x, y) = (write("x", &[-1.0, 2.5]), path("y.npy"));
    testing::run(BINARY, &["--only", "forward_fp32/relu", "--input", &x, "--output", &y]).assert_prints(0, &["pass"]);
    assert_eq!(std::fs::read(y).unwrap()[128..], [0.0, 2.5].map(f32::to_le_bytes).concat());
    let misfit = testing::run(BINARY, &["--only", "backward_fp32", "--input", &x, "--input", &write("dy", &[1.0])]);
    misfit.assert_error(2, &["the shapes do not match"]);
}

/// Runs `test` on the emulator.
fn on_a_stream(test: impl FnOnce(&Arc<CudaStream>) -> lesson::Result<()>) {
    cuda_emu::test(|| Ok(test(&CudaContext::new(0)?.default_stream())?));
}

fn upload<T: Float>(stream: &Arc<CudaStream>, len: usize, value: impl Fn(usize) -> f64) -> CudaSlice<T> {
    stream.clone_htod(&(0..len).map(|i| T::from_f64(value(i))).collect::<Vec<_>>()).unwrap()
}

fn download<T: Float>(values: &CudaSlice<T>) -> Vec<f64> {
    values.stream().clone_dtoh(values).unwrap().into_iter().map(T::to_f64).collect()
}

/// More than a tile, and a multiple of 3 × 7.
const N: usize = 2121;

fn wave(i: usize) -> f64 {
    (i * 37 % 64) as f64 / 8.0 - 4.0
}

#[test]
fn the_mask_is_the_same_in_each_direction_type_and_alignment() {
    fn masks<T: Float>(stream: &Arc<CudaStream>) -> lesson::Result<[Vec<f64>; 2]> {
        let (ones, mut y) = (upload::<T>(stream, N + 1, |_| 1.0), upload::<T>(stream, N, |_| 7.0));
        let chain = Chain::new(Activation::Relu).dropout(0.5, u64::MAX - 5);
        chain.forward(stream, &ones.slice(..N), &mut y)?;
        let forward = download(&y);
        chain.backward(stream, &ones.slice(..N), &ones.slice(1..), &mut y)?;
        Ok([forward, download(&y)])
    }
    on_a_stream(|stream| {
        let all = [masks::<f32>(stream)?, masks::<f16>(stream)?, masks::<bf16>(stream)?].concat();
        assert!(all.iter().all(|mask| *mask == all[0]) && all[0].iter().all(|&x| x == 0.0 || x == 2.0));
        assert!((all[0].iter().sum::<f64>() / N as f64 - 1.0).abs() < 0.1);
        Ok(())
    });
}

#[test]
fn every_way_to_run_a_chain_agrees() {
    on_a_stream(|stream| {
        let [x, other, dy] = [0, 5, 11].map(|shift| upload::<f32>(stream, N, |i| wave(i + shift)));
        let bias = upload::<f32>(stream, 4, wave);
        let bias = bias.slice(1..);
        // Every result is exact.
        let chain = Chain::new(Activation::LeakyRelu { slope: 0.25 }).channel_bias(&bias, 7);
        let slope = |i| if wave(i) + wave(1 + i / 7 % 3) > 0.0 { 1.0 } else { 0.25 };
        let forward = |i| slope(i) * (wave(i) + wave(1 + i / 7 % 3));
        let backward = |i| slope(i) * wave(i + 11);
        let check = |start: &CudaSlice<f32>,
                     call: &dyn Fn(&mut CudaSlice<f32>) -> lesson::Result<()>,
                     value: &dyn Fn(usize) -> f64| {
            let mut out = start.clone();
            call(&mut out).unwrap();
            assert_eq!(download(&out), (0..N).map(value).collect::<Vec<_>>());
        };
        check(&dy, &|y| chain.forward(stream, &x, y), &forward);
        check(&x, &|x| chain.forward_in_place(stream, x), &forward);
        check(&dy, &|y| chain.forward_with_residual(stream, &x, &other, y), &|i| forward(i) + wave(i + 5));
        check(&other, &|y| chain.forward_accumulate(stream, &x, y), &|i| forward(i) + wave(i + 5));
        check(&x, &|dx| chain.backward(stream, &x, &dy, dx), &backward);
        check(&dy, &|gradient| chain.backward_in_place(stream, &x, gradient), &backward);
        check(&other, &|dx| chain.backward_accumulate(stream, &x, &dy, dx), &|i| backward(i) + wave(i + 5));
        let only_bias = Chain::new(Activation::Identity).channel_bias(&bias, 7);
        check(&x, &|dx| only_bias.backward(stream, &x, &dy, dx), &|i| wave(i + 11));
        check(&x, &|x| Chain::new(Activation::Identity).dropout(1.0, 1).forward_in_place(stream, x), &|_| 0.0);
        check(&x, &|x| Chain::new(Activation::Identity).dropout(0.0, 1).forward_in_place(stream, x), &wave);
        Ok(())
    });
}

#[test]
fn other_settings_give_pytorchs_values() {
    on_a_stream(|stream| {
        let case = &reference_checks::fixtures(include_str!("fixtures.json"), "sharp_softplus")[0];
        let [x, dy] =
            ["x", "dy"].map(|name| case.values(name)).map(|values| upload::<f32>(stream, values.len(), |i| values[i]));
        let (chain, mut y, mut dx) =
            (Chain::new(Activation::Softplus { beta: 2.0, threshold: 3.0 }), x.clone(), x.clone());
        chain.forward(stream, &x, &mut y)?;
        chain.backward(stream, &x, &dy, &mut dx)?;
        for (name, ours) in [("y", y), ("dx", dx)] {
            lesson::Expected::close(case.values(name), 1e-5, 0.0).check(
                name,
                &[x.len()],
                &stream.clone_dtoh(&ours)?,
            )?;
        }
        Ok(())
    });
}

#[test]
fn views_may_start_anywhere_and_their_neighbours_stay() {
    on_a_stream(|stream| {
        let (rows, cols) = (300, 16);
        let (n, x) = (rows * cols, upload::<f16>(stream, rows * cols + 1, wave));
        let (bias, mut y) = (upload::<f16>(stream, cols + 3, wave), upload::<f16>(stream, n + 9, |_| 9.0));
        Chain::new(Activation::Identity).bias(&bias.slice(3..)).forward(
            stream,
            &x.slice(..n),
            &mut y.slice_mut(8..n + 8),
        )?;
        activations::accumulate(stream, &x.slice(1..), -2.0, &mut y.slice_mut(8..n + 8))?;
        let inside = (0..n).map(|i| wave(i) + wave(3 + i % cols) - 2.0 * wave(i + 1));
        assert_eq!(download(&y), [9.0; 8].into_iter().chain(inside).chain([9.0]).collect::<Vec<_>>());

        for plane in [1, 24] {
            let (channels, mut dbias) = (8, upload::<f32>(stream, 10, |_| 9.0));
            activations::channel_bias_gradient(stream, &x.slice(1..), plane, &mut dbias.slice_mut(1..9))?;
            let sums = (0..channels).map(|c| (0..n).filter(|i| i / plane % channels == c).map(|i| wave(i + 1)).sum());
            assert_eq!(download(&dbias), [9.0].into_iter().chain(sums).chain([9.0]).collect::<Vec<_>>());
        }
        Ok(())
    });
}

#[test]
fn a_total_in_f32_keeps_what_one_in_bf16_loses() {
    on_a_stream(|stream| {
        let gradient = upload::<bf16>(stream, 1, |_| 0.5);
        let (mut narrow, mut wide) = (upload::<bf16>(stream, 1, |_| 256.0), upload::<f32>(stream, 1, |_| 256.0));
        activations::accumulate(stream, &gradient, 1.0, &mut narrow)?;
        activations::accumulate_in_f32(stream, &gradient, 1.0, &mut wide)?;
        assert_eq!([download(&narrow), download(&wide)], [[256.0], [256.5]]);
        Ok(())
    });
}

#[test]
fn empty_buffers_are_fine() {
    on_a_stream(|stream| {
        let (x, mut y) = (upload::<f32>(stream, 2, |_| 1.0), upload::<f32>(stream, 2, |_| 7.0));
        Chain::new(Activation::Gelu).bias(&x).forward(stream, &x.slice(..0), &mut y.slice_mut(..0))?;
        activations::accumulate(stream, &x.slice(..0), 1.0, &mut y.slice_mut(..0))?;
        activations::bias_gradient(stream, &x.slice(..0), &mut y.slice_mut(..0))?;
        activations::bias_gradient(stream, &x.slice(..0), &mut y.slice_mut(..1))?;
        assert_eq!(download(&y), [0.0, 7.0]);
        Ok(())
    });
}

#[test]
fn bad_arguments_are_named_and_change_nothing() {
    on_a_stream(|stream| {
        let (x, mut y) = (upload::<f32>(stream, 6, wave), upload::<f32>(stream, 6, |_| 7.0));
        let (relu, four, none) = (|| Chain::new(Activation::Relu), x.slice(..4), x.slice(..0));
        let refusals = [
            (relu().forward(stream, &four, &mut y), "y has 6 elements, and must have 4"),
            (relu().backward(stream, &x, &four, &mut y), "dy has 4 elements, and must have 6"),
            (relu().forward_with_residual(stream, &x, &four, &mut y), "residual has 4 elements"),
            (
                relu().bias(&four).forward(stream, &x, &mut y),
                "x has 6 elements, which do not divide into the bias's rows of 4",
            ),
            (relu().bias(&none).forward(stream, &x, &mut y), "rows of 0"),
            (relu().channel_bias(&x, usize::MAX).forward(stream, &x, &mut y), "6 channels of"),
            (relu().dropout(1.5, 0).forward(stream, &x, &mut y), "dropout is 1.5, and must be from 0 to 1"),
            (relu().dropout(f32::NAN, 0).forward(stream, &x, &mut y), "dropout is NaN"),
            (Chain::new(Activation::Softplus { beta: 0.0, threshold: 1.0 }).forward(stream, &x, &mut y), "beta"),
            (activations::accumulate(stream, &four, 1.0, &mut y), "total has 6 elements, and must have 4"),
            (activations::bias_gradient(stream, &four, &mut y), "dy has 4 elements, which do not divide"),
            (activations::channel_bias_gradient(stream, &x, 0, &mut y), "6 channels of 0"),
        ];
        for (result, phrase) in refusals {
            let message = result.unwrap_err().to_string();
            assert!(message.contains(phrase), "{message}");
        }
        assert_eq!(download(&y), [7.0; 6]);
        Ok(())
    });
}
