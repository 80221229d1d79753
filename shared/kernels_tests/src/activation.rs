//! Activations, bias, dropout, sums of two arrays, and gated linear units.

use cuda_kernels::*;

use crate::samples::{Padded, Sample, cases, each, in_each_type, run_without_copies};
use crate::support::{Rng, assert_close, assert_refused, capturing, on_device, run_then_replay, wide};

const SMALL: &[&[usize]] = &[&[3, 5, 7], &[9, 264], &[2, 3, 520], &[2, 1], &[0, 4], &[5, 2, 3, 40]];
const LARGE: &[&[usize]] = &[&[1000, 1024], &[301, 3, 1001], &[16, 32, 28, 28]];

/// A function's value and slope.
fn reference(f: Activation, x: f64) -> (f64, f64) {
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let value = |x: f64| match f {
        Activation::Relu => x.max(0.0),
        Activation::Gelu => x * libm::erfc(-x / 2_f64.sqrt()) / 2.0,
        Activation::Swish => x * sigmoid(x),
        _ => x,
    };
    let slope = if f == Activation::Relu { f64::from(x > 0.0) } else { (value(x + 1e-6) - value(x - 1e-6)) / 2e-6 };
    (value(x), slope)
}

/// What dropout of a quarter multiplies each element by, from a run on a dense vector of ones.
fn mask(gpu: &Gpu, len: usize, seed: u64, offset: u64) -> Result<Vec<f64>> {
    let mut ones = gpu.upload(&vec![1.0_f32; len], [len])?;
    activation_in_place(Activation::Identity).dropout(0.25, seed).offset(offset).run(gpu, &mut ones)?;
    Ok(wide(&gpu.download(&ones)?))
}

fn check_chain<T: Float>(gpu: &Gpu, rng: &mut Rng, shape: &[usize], f: Activation, by_channel: bool) -> Result<()> {
    let (len, axis) = (shape.iter().product(), if by_channel { 1 } else { shape.len() - 1 });
    let (bias, plane) = (Sample::<T>::new(gpu, rng, [shape[axis]])?, shape[axis + 1..].iter().product::<usize>());
    let [x, residual, mut y, mut dy] = [(); 4].map(|()| Sample::<T>::new(gpu, rng, shape).unwrap());
    let mask = mask(gpu, len, 7, 0)?;
    let at = |i: usize| reference(f, x.values[i] + bias.values[i / plane % shape[axis]]);
    let [forward, backward] = [activation(f, x.view()), activation_backward_in_place(f, x.view())].map(|chain| {
        if by_channel { chain.channel_bias(bias.view()) } else { chain.bias(bias.view()) }.dropout(0.25, 7)
    });

    run_then_replay(gpu, || forward.residual(residual.view()).run(gpu, y.view_mut()))?;
    y.assert_is(gpu, "y", &each(len, |i| mask[i] * at(i).0 + residual.values[i]), 2e-5);
    backward.run(gpu, dy.view_mut())?;
    dy.assert_is(gpu, "dx", &each(len, |i| mask[i] * at(i).1 * dy.values[i]), 2e-5);
    Ok(())
}

#[test]
fn a_chain_is_right_both_ways_on_any_views() {
    on_device(|gpu| {
        let rng = &mut Rng(1);
        for (index, shape) in cases(SMALL, LARGE).enumerate() {
            let f = [Activation::Gelu, Activation::Relu, Activation::Identity][index % 3];
            for by_channel in [false, true] {
                in_each_type!(index, check_chain(gpu, rng, shape, f, by_channel))?;
            }
        }
        Ok(())
    });
}

#[test]
fn a_chain_accumulates_and_works_in_place() {
    on_device(|gpu| {
        let (rng, f) = (&mut Rng(2), Activation::Relu);
        for shape in cases(SMALL, &[]) {
            let [mut x, dy, mut dx] = [(); 3].map(|()| Sample::<f32>::new(gpu, rng, shape).unwrap());
            let len = x.values.len();
            activation_backward(f, x.view(), dy.view()).accumulate().run(gpu, dx.view_mut())?;
            dx.assert_is(gpu, "dx", &each(len, |i| dx.values[i] + dy.values[i] * reference(f, x.values[i]).1), 0.0);
            activation_in_place(f).run(gpu, x.view_mut())?;
            x.assert_is(gpu, "y", &each(len, |i| x.values[i].max(0.0)), 0.0);
        }
        Ok(())
    });
}

#[test]
fn a_replayed_graph_draws_the_mask_of_the_offset_on_the_device() {
    on_device(|gpu| {
        let len = 4000;
        let (ones, mut y) = (gpu.upload(&vec![1.0_f32; len], [len])?, gpu.zeros::<f32>([len])?);
        let (seed, mut step) = (gpu.upload(&[7_u64], [1])?, gpu.zeros::<u64>([1])?);
        let graph = capturing(|| gpu.capture(|| dropout(&ones, 0.25, &seed).offset(&step).run(gpu, &mut y)))?;
        let mut masks = vec![mask(gpu, len, 8, 0)?];
        for offset in [0, 1, 1 << 32] {
            copy(&gpu.upload(&[offset], [1])?).run(gpu, &mut step)?;
            gpu.replay(&graph)?;
            let drawn = wide(&gpu.download(&y)?);
            assert_eq!(drawn, mask(gpu, len, 7, offset)?);
            // Independent masks have a mean of 1, and so has their product. The standard deviations are below 0.015.
            for other in masks.iter().chain([&vec![1.0; len]]) {
                assert!((drawn.iter().zip(other).map(|(a, b)| a * b).sum::<f64>() / len as f64 - 1.0).abs() < 0.06);
            }
            masks.push(drawn);
        }
        Ok(())
    });
}

fn check_add<T: Float>(gpu: &Gpu, rng: &mut Rng, shape: &[usize]) -> Result<()> {
    let [base, x, mut y] = [(); 3].map(|()| Sample::<T>::new(gpu, rng, shape).unwrap());
    let (mut total, scale) = (Sample::<f32>::new(gpu, rng, shape)?, gpu.upload(&[0.5_f32], [1])?);
    run_then_replay(gpu, || add(base.view(), x.view()).scale(&scale).run(gpu, y.view_mut()))?;
    y.assert_is(gpu, "y", &each(x.values.len(), |i| base.values[i] + 0.5 * x.values[i]), 1e-6);
    add_in_place(x.view()).scale(-2.0).run(gpu, total.view_mut())?;
    total.assert_is(gpu, "total", &each(x.values.len(), |i| total.values[i] - 2.0 * x.values[i]), 0.0);
    Ok(())
}

#[test]
fn sums_are_right_on_any_views() {
    on_device(|gpu| {
        let rng = &mut Rng(3);
        Ok(cases(SMALL, LARGE).enumerate().try_for_each(|(i, shape)| in_each_type!(i, check_add(gpu, rng, shape)))?)
    });
}

fn check_swiglu<T: Float>(gpu: &Gpu, rng: &mut Rng, shape: &[usize], f: Activation) -> Result<()> {
    let [mut gate, mut up, dy, mut y, mut dgate, mut dup] =
        [(); 6].map(|()| Sample::<T>::new(gpu, rng, shape).unwrap());
    run_then_replay(gpu, || {
        swiglu(gate.view(), up.view()).activation(f).run(gpu, y.view_mut())?;
        swiglu_backward(gate.view(), up.view(), dy.view()).activation(f).run(gpu, dgate.view_mut(), dup.view_mut())
    })?;
    swiglu_backward_in_place(dy.view()).activation(f).run(gpu, gate.view_mut(), up.view_mut())?;
    let (len, at) = (dy.values.len(), |i: usize| reference(f, gate.values[i]));
    y.assert_is(gpu, "y", &each(len, |i| at(i).0 * up.values[i]), 2e-5);
    for [dgate, dup] in [[&dgate, &dup], [&gate, &up]] {
        dgate.assert_is(gpu, "dgate", &each(len, |i| at(i).1 * up.values[i] * dy.values[i]), 4e-5);
        dup.assert_is(gpu, "dup", &each(len, |i| at(i).0 * dy.values[i]), 2e-5);
    }
    Ok(())
}

#[test]
fn gates_are_right_both_ways_on_any_views() {
    on_device(|gpu| {
        let rng = &mut Rng(4);
        for (index, shape) in cases(SMALL, LARGE).enumerate() {
            let f = if index % 3 == 2 { Activation::Gelu } else { Activation::Swish };
            in_each_type!(index, check_swiglu(gpu, rng, shape, f))?;
        }
        Ok(())
    });
}

#[test]
fn the_halves_of_one_array_cost_no_copy() {
    on_device(|gpu| {
        let (rng, [rows, half]) = (&mut Rng(5), [9, 264]);
        let (values, dy) = (rng.noise::<bf16>(rows * 2 * half), Padded::<bf16>::new(gpu, rng, [rows, half], 272)?);
        let (mut packed, mut y) = (gpu.upload(&values, [rows, 2 * half])?, gpu.zeros::<bf16>([rows, half])?);
        run_without_copies(gpu, || {
            let [gate, up] = packed.view_mut().split(1, [half; 2])?;
            swiglu(&gate, &up).run(gpu, &mut y)?;
            swiglu_backward_in_place(dy.view()).run(gpu, gate, up)
        })?;
        let of = |i: usize| {
            let place = i / half * 2 * half + i % half;
            (reference(Activation::Swish, values[place].to_f64()), values[place + half].to_f64())
        };
        assert_close("y", &gpu.download(&y)?, &each(rows * half, |i| of(i).0.0 * of(i).1), |_| 1e-6);
        let gradient = |place: usize| {
            let i = place / (2 * half) * half + place % half;
            let ((value, slope), up) = of(i);
            dy.values[i] * if place % (2 * half) < half { slope * up } else { value }
        };
        assert_close("the gradients", &gpu.download(&packed)?, &each(values.len(), gradient), |_| 1e-6);
        Ok(())
    });
}

#[test]
fn pitches_broadcasts_and_shared_transposes_cost_no_copy() {
    on_device(|gpu| {
        let (rng, shape @ [rows, cols]) = (&mut Rng(6), [9, 264]);
        let [x, mut y, mut z] = [272, 280, 272].map(|pitch| Padded::<f32>::new(gpu, rng, shape, pitch).unwrap());
        let bias = rng.noise::<f32>(cols);
        let on_device = gpu.upload(&bias, [cols])?;
        run_without_copies(gpu, || {
            add_bias(x.view(), &on_device).run(gpu, y.view_mut())?;
            add(x.view().t(), on_device.view().broadcast(shape)?.t()).run(gpu, z.view_mut().t())
        })?;
        let expected = each(rows * cols, |i| x.values[i] + f64::from(bias[i % cols]));
        [y, z].iter().for_each(|sum| assert_close("the sum", &sum.read(gpu), &expected, |_| 0.0));
        Ok(())
    });
}

#[test]
fn dropout_keeps_an_element_that_draws_just_the_threshold() {
    on_device(|gpu| {
        // This seed's first word is 0xd3f3_ffff. The first element draws its low half, and the second its high half.
        let (ones, mut y) = (gpu.upload(&[1.0_f32; 2], [2])?, gpu.zeros::<f32>([2])?);
        for (threshold, kept) in [(0xd3f3_u16, [true, true]), (0xd3f4, [true, false]), (0xffff, [true, false])] {
            dropout(&ones, f32::from(threshold) / 65536.0, 42_560).run(gpu, &mut y)?;
            assert!(gpu.download(&y)?.iter().map(|&y| y != 0.0).eq(kept), "{threshold:#x}");
        }
        Ok(())
    });
}

#[test]
fn softplus_is_still_smooth_at_its_threshold() {
    on_device(|gpu| {
        let (f, e) = (Activation::Softplus { beta: 1.0, threshold: 1.0 }, std::f64::consts::E);
        let (x, dy, mut y) = (gpu.upload(&[1.0_f32, 1.5], [2])?, gpu.upload(&[1.0; 2], [2])?, gpu.zeros([2])?);
        activation(f, &x).run(gpu, &mut y)?;
        assert_close("y", &gpu.download(&y)?, &[e.ln_1p(), 1.5], |_| 1e-5);
        activation_backward(f, &x, &dy).run(gpu, &mut y)?;
        assert_close("dx", &gpu.download(&y)?, &[e / (1.0 + e), 1.0], |_| 1e-5);
        Ok(())
    });
}

#[test]
fn misfits_are_named_and_change_nothing() {
    on_device(|gpu| {
        let (rng, relu) = (&mut Rng(7), Activation::Relu);
        let (x, four, mut y) =
            (gpu.zeros::<f32>([2, 3])?, gpu.zeros::<f32>([4])?, Sample::<f32>::new(gpu, rng, [2, 3])?);
        let mut refused = |chain: Chain<f32>, kind, phrase| assert_refused(chain.run(gpu, y.view_mut()), kind, phrase);
        refused(activation(relu, &four), ErrorKind::Shape, "y is 2x3, and must be 4");
        refused(activation_backward(relu, &x, &four), ErrorKind::Shape, "dy is 4, and must be 2x3");
        refused(activation(relu, &x).residual(&four), ErrorKind::Shape, "residual is 4");
        refused(add_bias(&x, &four), ErrorKind::Shape, "bias is 4, and must be 3");
        refused(activation(relu, &x).residual(&x).accumulate(), ErrorKind::Argument, "both");
        refused(dropout(&x, f32::NAN, 0), ErrorKind::Argument, "dropout is NaN");
        let seeds = gpu.zeros::<u64>([2])?;
        refused(dropout(&x, 0.5, &seeds), ErrorKind::Shape, "seed has 2 elements");
        refused(activation(Activation::Softplus { beta: 0.0, threshold: 1.0 }, &x), ErrorKind::Argument, "beta");
        assert_refused(add(&four, &x).run(gpu, y.view_mut()), ErrorKind::Shape, "base is 4");
        assert_refused(swiglu(&x, &four).run(gpu, y.view_mut()), ErrorKind::Shape, "up is 4");
        assert_refused(add_in_place(&x).run(gpu, &mut gpu.zeros::<f16>([2, 3])?), ErrorKind::Argument, "y is fp16");
        let mut vector = gpu.zeros::<f32>([4])?;
        assert_refused(activation(relu, &four).channel_bias(&four).run(gpu, &mut vector), ErrorKind::Shape, "channels");
        y.assert_unchanged(gpu);
        Ok(())
    });
}
