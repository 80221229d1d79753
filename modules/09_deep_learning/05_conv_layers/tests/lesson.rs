//! Runs the lesson and its library on the emulator.

use std::sync::Arc;

use conv_layers::{
    Conv, Pool, Workspace, avg_pool2d, avg_pool2d_backward, conv2d, conv2d_backward_input, conv2d_backward_weights,
    conv2d_channels_last, max_pool2d, max_pool2d_backward,
};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut, DeviceRepr};
use half::bf16;
use lesson::{Expected, testing};
use reference_checks::{Fixture, fixtures};

const BINARY: &str = env!("CARGO_BIN_EXE_conv_layers");
const FIXTURES: &str = include_str!("fixtures.json");

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

lesson::standard_tests!(BINARY);

/// The path of a copy of one of the library's kernel files, with one change.
macro_rules! edited {
    ($path:literal, $from:expr, $to:expr) => {{
        let text = include_str!(concat!("../../../../shared/kernels/src/", $path));
        testing::write_edited(lesson::SourceFile::new("mine.cu", text), $from, $to, env!("CARGO_TARGET_TMPDIR"))
    }};
}

#[test]
fn planted_bugs_are_caught() {
    let bugs = [
        // The padding goes unguarded.
        (
            "forward/implicit_gemm",
            edited!("convolution/3_implicit_gemm.cu", "layer.in.holds(place.row, place.col)", "place.row >= 0"),
            "out of bounds",
        ),
        // The filters are not rotated.
        (
            "backward_input/winograd",
            edited!("convolution/dx_3_winograd.cu", "(taps - 1 - index % taps)", "index % taps"),
            "of dx are wrong",
        ),
        // The slices share one copy.
        (
            "backward_weights/implicit_gemm",
            edited!("convolution/dw_2_implicit_gemm.cu", "size_t(slice) *", "0 *"),
            "race",
        ),
        // Winograd's wider tolerance still notices an error of one part in a thousand.
        (
            "forward/winograd",
            edited!("convolution/4_winograd.cu", "output += shift", "output *= 1.001f"),
            "of y are wrong",
        ),
    ];
    for (rung, kernel, phrase) in bugs {
        let reason = testing::caught(BINARY, &["--only", rung], &kernel);
        assert!(reason.contains(phrase), "{rung}: {reason}");
    }
}

#[test]
fn the_edge_cases_catch_a_spreading_nan_and_a_tie_lost() {
    let spreads = edited!("convolution/4_winograd.cu", "is_spoiled(outputs)", "blocks < 0");
    let reason = testing::caught(BINARY, &["--only", "forward/winograd", "--edges"], &spreads);
    assert!(reason.contains("is NaN, expected"), "{reason}");
    let last_wins = edited!("pooling/max_pool.cu", "value > largest", "value >= largest");
    let reason = testing::caught(BINARY, &["--only", "max_pool/many_planes", "--edges"], &last_wins);
    assert!(reason.contains("are wrong"), "{reason}");
}

#[test]
fn a_users_files_give_the_size() {
    let x = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    let inputs = [("x", &[1, 1, 2, 3][..], &x[..]), ("w", &[1, 1, 1, 3], &[1.0, 10.0, 100.0])];
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("conv_layers");
    std::fs::create_dir_all(&folder).unwrap();
    let (finished, y) = testing::run_on_floats(BINARY, &folder, &inputs);
    assert_eq!(y, [210.0, 321.0, 32.0, 540.0, 654.0, 65.0], "{finished:#?}");
}

#[test]
fn a_layer_that_cannot_be_is_refused_by_name() {
    testing::run(BINARY, &["--only", "forward", "--size", "1x1x1x1x1x2x2x1"])
        .assert_error(2, &["a window of 2x2 does not fit in a padded image of 1x1"]);

    let conv = Conv::new([1, 1, 4, 4], 1, [3, 3]);
    let refusals = [
        (conv.stride([1, 0]).output_shape(), "the stride is 1x0, and must be from 1 to 2^28 each way"),
        (conv.padding([usize::MAX, 0]).output_shape(), "the padding is 18446744073709551615x0"),
        (conv.padding([1 << 14; 2]).output_shape(), "x with its padding is 1x1x32772x32772, and may have 2^30"),
        (Conv::new([1, 1, 0, 4], 1, [1, 1]).output_shape(), "an image of 0x4 has no pixels"),
        (Conv::new([0, usize::MAX, 2, 2], 1, [1, 1]).output_shape(), "may have 2^30"),
        (Conv::new([1, 1, 4, 4], 1 << 27, [1, 1]).output_shape(), "y is 1x134217728x4x4"),
        (Conv::new([1, 1 << 16, 1, 1], 1 << 15, [1, 1]).output_shape(), "w is 32768x65536x1x1"),
        (Pool::new([1, 1, 4, 4], [0, 2]).output_shape(), "the window is 0x2"),
        (Pool::new([1, 1, 4, 4], [3, 3]).padding([1, 2]).output_shape(), "1x2 is more than half a window of 3x3"),
    ];
    for (outcome, phrase) in refusals {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(phrase), "{message}");
    }
}

/// An array that starts one element into its allocation, so that it is not aligned.
struct Unaligned<T>(CudaSlice<T>);

impl<T: DeviceRepr + Copy + Default> Unaligned<T> {
    fn new(stream: &Arc<CudaStream>, values: impl IntoIterator<Item = T>) -> Result<Self> {
        Ok(Self(stream.clone_htod(&[T::default()].into_iter().chain(values).collect::<Vec<_>>())?))
    }

    fn view(&self) -> CudaView<'_, T> {
        self.0.slice(1..)
    }

    fn view_mut(&mut self) -> CudaViewMut<'_, T> {
        self.0.slice_mut(1..)
    }

    fn to_host(&self) -> Result<Vec<T>> {
        Ok(self.0.stream().clone_dtoh(&self.view())?)
    }
}

fn input(stream: &Arc<CudaStream>, case: &Fixture, name: &str) -> Result<Unaligned<f32>> {
    Unaligned::new(stream, case.values(name).into_iter().map(|value| value as f32))
}

/// Asserts that `call` overwrites a buffer with PyTorch's array of this name.
fn assert_gives(
    stream: &Arc<CudaStream>,
    case: &Fixture,
    name: &str,
    call: impl FnOnce(&mut CudaViewMut<f32>) -> conv_layers::Result<()>,
) -> Result {
    let expected = case.values(name);
    let mut output = Unaligned::new(stream, vec![99.0; expected.len()])?;
    call(&mut output.view_mut())?;
    // The fixtures' sums are exact in `f32`, but for the division in a mean.
    Expected::close(expected, 0.0, 1e-6).check(name, &case.shape::<4>(name), &output.to_host()?)?;
    Ok(())
}

fn pair(case: &Fixture, name: &str) -> [usize; 2] {
    [0, 1].map(|axis| case.values(name)[axis] as usize)
}

#[test]
fn the_convolutions_give_pytorchs_results_on_any_view() {
    cuda_emu::test(|| {
        let (stream, workspace) = (&CudaContext::new(0)?.default_stream(), &mut Workspace::new());
        for case in &fixtures(FIXTURES, "conv2d") {
            let [filters, _, rows, cols] = case.shape("w");
            let conv = Conv::new(case.shape("x"), filters, [rows, cols]).stride(pair(case, "stride"));
            let conv = conv.padding(pair(case, "padding"));
            let [x, w, bias, dy] = ["x", "w", "bias", "dy"].map(|name| input(stream, case, name).unwrap());
            let (x, w, bias, dy) = (&x.view(), &w.view(), &bias.view(), &dy.view());
            assert_gives(stream, case, "y", |y| conv2d(stream, x, w, Some(bias), y, conv, workspace))?;
            assert_gives(stream, case, "dx", |dx| conv2d_backward_input(stream, dy, w, dx, conv, workspace))?;
            assert_gives(stream, case, "dw", |dw| conv2d_backward_weights(stream, x, dy, dw, conv, workspace))?;
        }
        Ok(())
    });
}

#[test]
fn the_pools_give_pytorchs_results_on_any_view() {
    cuda_emu::test(|| {
        let stream = &CudaContext::new(0)?.default_stream();
        for case in
            &["max_pool2d", "avg_pool2d"].into_iter().flat_map(|name| fixtures(FIXTURES, name)).collect::<Vec<_>>()
        {
            let pool = Pool::new(case.shape("x"), pair(case, "window")).stride(pair(case, "stride"));
            let pool = pool.padding(pair(case, "padding")).ceil_mode(case.number("ceil_mode") == 1.0);
            let (x, dy) = (input(stream, case, "x")?, input(stream, case, "dy")?);
            let (x, dy) = (&x.view(), &dy.view());
            if case.has("indices") {
                let mut indices = Unaligned::new(stream, vec![0; dy.len()])?;
                assert_gives(stream, case, "y", |y| max_pool2d(stream, x, y, None, pool))?;
                assert_gives(stream, case, "y", |y| max_pool2d(stream, x, y, Some(&mut indices.view_mut()), pool))?;
                case.assert_matches("indices", &indices.to_host()?.into_iter().map(f64::from).collect::<Vec<_>>());
                assert_gives(stream, case, "dx", |dx| max_pool2d_backward(stream, dy, &indices.view(), dx, pool))?;
            } else {
                let pool = pool.count_include_pad(case.number("count_include_pad") == 1.0);
                assert_gives(stream, case, "y", |y| avg_pool2d(stream, x, y, pool))?;
                assert_gives(stream, case, "dx", |dx| avg_pool2d_backward(stream, dy, dx, pool))?;
            }
        }
        Ok(())
    });
}

/// The operands are small whole numbers, so a plain sum is exact, and Winograd's method shows in the rounding.
#[test]
fn a_wide_layer_uses_winograd_unless_told_not_to() {
    cuda_emu::test(|| {
        let (stream, workspace) = (&CudaContext::new(0)?.default_stream(), &mut Workspace::new());
        let winograd = Conv::new([2, 65, 13, 13], 33, [3, 3]).padding([1, 1]);
        let random = lesson::Random::new(1, "operands");
        let numbers = |len| Unaligned::new(stream, (len..2 * len).map(|at| (random.bits(at) % 5) as f32 - 2.0));
        let (x, w, dy, bias) = (numbers(2 * 65 * 169)?, numbers(33 * 65 * 9)?, numbers(2 * 33 * 169)?, numbers(33)?);
        let (x, w, dy, bias) = (&x.view(), &w.view(), &dy.view(), &bias.view());
        let mut passes = |conv| -> Result<[Vec<f32>; 3]> {
            let (mut y, mut dx, mut dw) = (numbers(dy.len())?, numbers(x.len())?, numbers(w.len())?);
            conv2d(stream, x, w, Some(bias), &mut y.view_mut(), conv, workspace)?;
            conv2d_backward_input(stream, dy, w, &mut dx.view_mut(), conv, workspace)?;
            conv2d_backward_weights(stream, x, dy, &mut dw.view_mut(), conv, workspace)?;
            Ok([y.to_host()?, dx.to_host()?, dw.to_host()?])
        };
        for (exact, rounded) in passes(winograd.without_winograd())?.into_iter().zip(passes(winograd)?) {
            assert!(exact != rounded && exact.iter().zip(rounded).all(|(&exact, rounded)| exact == rounded.round()));
        }
        Ok(())
    });
}

#[test]
fn the_tensor_core_function_takes_any_view() {
    cuda_emu::test(|| {
        let stream = &CudaContext::new(0)?.default_stream();
        let array = |values: &[f32]| Unaligned::new(stream, values.iter().copied().map(bf16::from_f32));
        // One row of three pixels with two channels, and two filters that are two pixels wide.
        let (x, w) = (array(&[1., 2., 3., 4., 5., 6.])?, array(&[1., 0., 0., 10., 0., -1., 2., 0.])?);
        let (bias, mut y, conv) = (array(&[0.5, 100.])?, array(&[0.; 4])?, Conv::new([1, 2, 1, 3], 2, [1, 2]));
        conv2d_channels_last(stream, &x.view(), &w.view(), Some(&bias.view()), &mut y.view_mut(), conv)?;
        assert_eq!(y.to_host()?, [41.5, 104., 63.5, 106.].map(bf16::from_f32));

        let error = conv2d_channels_last(stream, &w.view(), &w.view(), None, &mut y.view_mut(), conv).unwrap_err();
        assert_eq!(error.to_string(), "x has 8 elements, and must have 1x1x3x2");

        let (nothing, no_channels) = (x.0.slice(1..1), Conv::new([1, 0, 1, 3], 2, [1, 2]));
        conv2d_channels_last(stream, &nothing, &nothing, Some(&bias.view()), &mut y.view_mut(), no_channels)?;
        assert_eq!(y.to_host()?, [0.5, 100., 0.5, 100.].map(bf16::from_f32));
        Ok(())
    });
}

#[test]
fn a_sum_of_nothing_is_zero() {
    cuda_emu::test(|| {
        let (stream, workspace) = (&CudaContext::new(0)?.default_stream(), &mut Workspace::new());
        let (ones, mut spare) = (stream.clone_htod(&[1.0_f32; 4])?, stream.clone_htod(&[1.0_f32])?);
        let (nothing, empty) = (&ones.slice(..0), &mut spare.slice_mut(..0));
        let [no_images, no_channels, no_filters] = [
            Conv::new([0, 1, 2, 2], 1, [2, 2]),
            Conv::new([1, 0, 2, 2], 1, [1, 1]),
            Conv::new([1, 1, 2, 2], 0, [1, 1]),
        ];
        let [mut dw, mut y, mut dx] = [(); 3].map(|()| ones.clone());
        conv2d_backward_weights(stream, nothing, nothing, &mut dw, no_images, workspace)?;
        conv2d(stream, nothing, nothing, None, &mut y, no_channels, workspace)?;
        conv2d_backward_input(stream, nothing, nothing, &mut dx, no_filters, workspace)?;
        for result in [dw, y, dx] {
            assert_eq!(stream.clone_dtoh(&result)?, [0.0; 4]);
        }
        conv2d(stream, nothing, &ones, None, empty, no_images, workspace)?;
        Ok(avg_pool2d(stream, nothing, empty, Pool::new([0, 1, 2, 2], [2, 2]))?)
    });
}

#[test]
fn wrong_lengths_change_nothing_and_wrong_indices_do_no_harm() {
    cuda_emu::test(|| {
        let (stream, workspace) = (&CudaContext::new(0)?.default_stream(), &mut Workspace::new());
        let (four, mut out) = (stream.clone_htod(&[1.0_f32; 4])?, stream.clone_htod(&[7.0_f32; 4])?);
        let (one, mut indices) = (four.slice(..1), stream.clone_htod(&[u32::MAX, 3])?);
        let (conv, pool) = (Conv::new([1, 1, 2, 2], 1, [1, 1]), Pool::new([1, 1, 2, 2], [1, 2]));
        let refusals = [
            (conv2d(stream, &four, &four, None, &mut out, conv, workspace), "w has 4 elements, and must have 1x1x1x1"),
            (conv2d(stream, &four, &one, Some(&four), &mut out, conv, workspace), "bias has 4 elements"),
            (conv2d_backward_input(stream, &one, &one, &mut out, conv, workspace), "dy has 1 elements"),
            (conv2d_backward_weights(stream, &four, &four, &mut out, conv, workspace), "dw has 4 elements"),
            (avg_pool2d(stream, &four, &mut out, pool), "y has 4 elements, and must have 1x1x2x1"),
            (avg_pool2d_backward(stream, &four, &mut out, pool), "dy has 4 elements"),
            (max_pool2d(stream, &four, &mut out, Some(&mut indices), Pool::new([1, 1, 2, 2], [1, 1])), "indices has 2"),
            (max_pool2d_backward(stream, &four.slice(..2), &indices.slice(..1), &mut out, pool), "indices has 1"),
        ];
        for (outcome, start) in refusals {
            let message = outcome.unwrap_err().to_string();
            assert!(message.starts_with(start), "{message}");
        }
        assert_eq!(stream.clone_dtoh(&out)?, [7.0; 4]);

        max_pool2d_backward(stream, &four.slice(..2), &indices, &mut out, pool)?;
        assert_eq!(stream.clone_dtoh(&out)?, [0.0, 0.0, 0.0, 1.0]);
        Ok(())
    });
}
