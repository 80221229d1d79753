//! Convolution and its gradients.

use cuda_kernels::ErrorKind::{Argument, Shape};
use cuda_kernels::{Float, Gpu, bf16, conv2d, conv2d_backward_input, conv2d_backward_weights, copy, f16};

use crate::support::*;

/// An array of sums, and of their terms' absolute values.
struct Sums(Vec<f64>, Vec<f64>);

impl Sums {
    fn starting_at(values: Vec<f64>) -> Self {
        let magnitudes = values.iter().map(|value| value.abs()).collect();
        Self(values, magnitudes)
    }

    fn add(&mut self, at: usize, term: f64) {
        self.0[at] += term;
        self.1[at] += term.abs();
    }

    /// The bound leaves room for Winograd's method, and for tensor cores, which cut off where others round.
    #[track_caller]
    fn check<T: Float>(&self, what: &str, actual: &[T]) {
        assert_close(what, actual, &self.0, |at| 1e-5 * self.1[at] + if T::NAME == "fp16" { 3e-8 } else { 0.0 });
    }
}

/// Runs all three passes. `dw` is of type `Out`.
fn all_passes<T: Float, Out: Float>(
    gpu: &Gpu,
    rng: &mut Rng,
    [images, channels, height, width, filters]: [usize; 5],
    [window, stride, padding]: [[usize; 2]; 3],
) -> Outcome {
    let [rows, cols] = [0, 1].map(|axis| ([height, width][axis] + 2 * padding[axis] - window[axis]) / stride[axis] + 1);
    let shapes @ [of_x, of_w, of_y] =
        [[images, channels, height, width], [filters, channels, window[0], window[1]], [images, filters, rows, cols]];
    let host @ [x, w, dy] = &shapes.map(|shape| rng.noise::<T>(shape.iter().product()));
    let (bias, earlier) = (rng.flip().then(|| rng.noise::<T>(filters)), rng.flip().then(|| rng.noise::<Out>(w.len())));

    let bias_of = |at: usize| bias.as_ref().map_or(0.0, |bias| bias[at / (rows * cols) % filters].to_f64());
    let mut to_y = Sums::starting_at((0..dy.len()).map(bias_of).collect());
    let mut to_dx = Sums::starting_at(vec![0.0; x.len()]);
    let mut to_dw = Sums::starting_at(earlier.as_deref().map_or(vec![0.0; w.len()], wide));
    let (x, w) = (wide(x), wide(w));
    for (output, dy) in wide(dy).into_iter().enumerate() {
        let (image, filter) = (output / (rows * cols) / filters, output / (rows * cols) % filters);
        for (r, s) in (0..window[0]).flat_map(|r| (0..window[1]).map(move |s| (r, s))) {
            let row = (output / cols % rows * stride[0] + r).wrapping_sub(padding[0]);
            let col = (output % cols * stride[1] + s).wrapping_sub(padding[1]);
            for channel in 0..if row < height && col < width { channels } else { 0 } {
                let pixel = ((image * channels + channel) * height + row) * width + col;
                let weight = ((filter * channels + channel) * window[0] + r) * window[1] + s;
                to_y.add(output, x[pixel] * w[weight]);
                to_dx.add(pixel, dy * w[weight]);
                to_dw.add(weight, dy * x[pixel]);
            }
        }
    }

    let [x, w, dy] = [0, 1, 2].map(|which| Scattered::new(gpu, rng, shapes[which], &host[which]).unwrap());
    let (mut y, mut dx) = (Scattered::<T>::output(gpu, rng, of_y)?, Scattered::<T>::output(gpu, rng, of_x)?);
    let mut dw = Scattered::<Out>::output(gpu, rng, of_w)?;
    let bias = bias.map(|bias| Scattered::new(gpu, rng, [filters], &bias)).transpose()?;
    let earlier = earlier.map(|earlier| gpu.upload(&earlier, of_w)).transpose()?;
    run_then_replay(gpu, || {
        let forward = conv2d(x.view(), w.view()).stride(stride).padding(padding);
        assert_eq!(forward.output_shape()?, of_y);
        bias.iter().fold(forward, |call, bias| call.bias(bias.view())).run(gpu, y.view_mut())?;
        conv2d_backward_input(dy.view(), w.view()).stride(stride).padding(padding).run(gpu, dx.view_mut())?;
        let mut weights = conv2d_backward_weights(dy.view(), x.view()).stride(stride).padding(padding);
        if let Some(earlier) = &earlier {
            copy(earlier).run(gpu, dw.view_mut())?;
            weights = weights.accumulate();
        }
        weights.run(gpu, dw.view_mut())
    })?;
    let layer = format!("{} {shapes:?}, stride {stride:?}, padding {padding:?}", T::NAME);
    to_y.check(&format!("y of {layer}"), &y.read(gpu));
    to_dx.check(&format!("dx of {layer}"), &dx.read(gpu));
    to_dw.check(&format!("dw of {layer}"), &dw.read(gpu));
    Ok(())
}

fn random_layers<T: Float, Out: Float>(gpu: &Gpu, rng: &mut Rng, count: usize) -> Outcome {
    (0..count).try_for_each(|_| {
        let [window, stride, padding] =
            [&[1, 2, 3, 4], &[1, 1, 1, 3], &[0, 0, 1, 2]].map(|sides| [(); 2].map(|()| rng.pick(sides)));
        let [channels, filters] = [(); 2].map(|()| rng.pick(&[1, 3, 8, 9]));
        let size = [1 + rng.below(2), channels, window[0] + rng.below(5), window[1] + rng.below(5), filters];
        all_passes::<T, Out>(gpu, rng, size, [window, stride, padding])
    })
}

#[test]
fn fp32_takes_any_layer_and_view() {
    on_device(|gpu| random_layers::<f32, f32>(gpu, &mut Rng(1), 20));
}

#[test]
fn halves_take_any_layer_and_view() {
    on_device(|gpu| {
        random_layers::<bf16, f32>(gpu, &mut Rng(2), 10)?;
        random_layers::<f16, f16>(gpu, &mut Rng(3), 3)
    });
}

#[test]
fn wide_layers_use_winograd_and_hoppers_copy_engine() {
    on_device(|gpu| {
        let (rng, same) = (&mut Rng(4), [[3, 3], [1, 1], [1, 1]]);
        all_passes::<f32, bf16>(gpu, rng, [2, 32, 13, 13, 32], same)?;
        if on_gpu() {
            all_passes::<f32, f32>(gpu, rng, [4, 65, 19, 21, 130], same)?;
            all_passes::<f32, f32>(gpu, rng, [4, 70, 19, 21, 130], [[3, 3], [2, 2], [1, 1]])?;
            // More tiles than a GPU has clusters; then channels and filters that are not aligned.
            all_passes::<bf16, f32>(gpu, rng, [10, 32, 64, 64, 32], same)?;
            all_passes::<f16, f32>(gpu, rng, [3, 75, 14, 13, 141], [[2, 4], [1, 1], [1, 0]])?;
            all_passes::<bf16, bf16>(gpu, rng, [3, 136, 17, 15, 264], [[3, 2], [2, 3], [3, 0]])?;
        }
        Ok(())
    });
}

/// Hopper takes its tallest tile, of two products for each consumer, only where shorter ones would need several waves.
#[test]
fn many_pixels_take_hoppers_tallest_tile() {
    on_device(|gpu| match gpu.capability() {
        (9, 0) => all_passes::<bf16, bf16>(gpu, &mut Rng(5), [8, 32, 59, 59, 8], [[1, 1], [1, 1], [0, 0]]),
        _ => Ok(()),
    });
}

/// Where Winograd's result is not finite, the kernels start again by the definition. That would hide a broken transform
/// behind right answers, at many times the cost. But only the transforms, which hold sixths, round sums of ±1.
#[test]
fn winograd_does_not_fall_back_on_finite_data() {
    on_device(|gpu| {
        let (rng, images, filters) = (&mut Rng(7), [2, 32, 13, 13], [32, 32, 3, 3]);
        let [x, w, dy] = [images, filters, images].map(|shape| {
            let signs: Vec<f32> = (0..shape.iter().product()).map(|_| rng.pick(&[-1.0, 1.0])).collect();
            gpu.upload(&signs, shape).unwrap()
        });
        let (mut y, mut dw) = (gpu.zeros::<f32>(images)?, gpu.zeros::<f32>(filters)?);
        conv2d(&x, &w).padding([1, 1]).run(gpu, &mut y)?;
        conv2d_backward_weights(&dy, &x).padding([1, 1]).run(gpu, &mut dw)?;
        for result in [gpu.download(&y)?, gpu.download(&dw)?] {
            assert!(result.iter().filter(|sum| sum.fract() != 0.0).count() > result.len() / 4);
        }
        Ok(())
    });
}

#[test]
fn a_sum_of_nothing_is_zero() {
    on_device(|gpu| {
        [[0, 2, 3, 3, 2], [1, 0, 3, 3, 2], [1, 2, 3, 3, 0]].into_iter().try_for_each(|size| {
            all_passes::<f32, f32>(gpu, &mut Rng(5), size, [[2, 2], [1, 1], [0, 0]])?;
            all_passes::<bf16, f32>(gpu, &mut Rng(6), size, [[2, 2], [1, 1], [0, 0]])
        })
    });
}

#[test]
fn refusals_name_their_cause_and_write_nothing() {
    on_device(|gpu| {
        let zeros = |shape: &[usize]| gpu.zeros::<f32>(shape).unwrap();
        let (x, w, flat) = (zeros(&[1, 2, 3, 3]), zeros(&[1, 2, 2, 2]), zeros(&[2]));
        let (grey, mut y) = (zeros(&[1, 1, 2, 2]), gpu.upload(&[7.0_f32; 4], [1, 1, 2, 2])?);
        assert_refused(conv2d(&flat, &w).run(gpu, &mut y), Shape, "x is 2, and must be images x channels");
        assert_refused(conv2d(&x, &grey).run(gpu, &mut y), Shape, "x has 2 channels, and w has 1");
        assert_refused(conv2d(&w, &x).run(gpu, &mut y), Shape, "a window of 3x3 does not fit");
        assert_refused(conv2d(&x, &w).padding([1, 0]).run(gpu, &mut y), Shape, "y is 1x1x2x2, and must be 1x1x4x2");
        assert_refused(conv2d(&x, &w).stride([0, 1]).run(gpu, &mut y), Argument, "the stride is 0x1");
        assert_refused(conv2d(&x, &w).bias(&flat).run(gpu, &mut y), Shape, "bias is 2, and must be 1");
        assert_refused(
            conv2d_backward_input(&grey, &grey).run(gpu, &mut y),
            Shape,
            "dy is 1x1x2x2, and must be 1x1x1x1",
        );
        assert_refused(conv2d_backward_weights(&grey, &x).run(gpu, &mut y), Shape, "x has 2 channels, and dw has 1");
        assert_eq!(gpu.download(&y)?, [7.0; 4]);
        Ok(())
    });
}
