//! The operators' backward passes, which PyTorch reaches through autograd.

use cuda_kernels_torch::Tensor;
use half::f16;
use lesson::{Expected, Float, Operation, PyTorch, Result, Run, Work, grid, parallel};
use references::loss::{self, Classified};
use references::norm::{Kind, Norm};
use walkthrough::Attention;

use crate::{NATIVE, PEERS, attention_settings, call, extension};

const EPSILON: f32 = 1e-5;
const IGNORED: i32 = -100;
/// As the package numbers the reductions.
const MEAN: f64 = 2.0;

pub fn attention() -> Operation<4> {
    let operation = Attention::declared(Operation::new("BxHxTxD", attention_backward).named("attention_backward"));
    let operation = operation.input::<f16>("d_out", "BxHxTxD");
    ["dq", "dk", "dv"].into_iter().fold(operation, |all, name| all.output::<f16>(name, "BxHxTxD"))
}

fn attention_backward(run: &mut Run, shape: [usize; 4]) -> Result<()> {
    let (qkv, d_out, stream) = (Attention::read(run, shape)?, run.input::<f16>("d_out", shape)?, run.stream());
    let heads = Attention::solve(shape, &qkv, Some(&d_out));
    let gradient =
        |name, which: usize| run.output(name, shape, Attention::expected(&heads, |head| &head.gradients[which]));
    let mut outputs = (gradient("dq", 0)?, gradient("dk", 1)?, gradient("dv", 2)?);
    run.work(Attention::work(shape, 5, 8));
    if run.step(NATIVE)? {
        // The last is the room for `out`.
        let arrays = [&d_out, &qkv[0], &qkv[1], &qkv[2], &d_out].map(|array| stream.clone_htod(array));
        let arrays = arrays.into_iter().collect::<Result<Vec<_>, _>>()?;
        let log_sum_exp = stream.alloc_zeros::<f32>(shape[..3].iter().product())?;
        let [d_out, q, k, v, out] = std::array::from_fn(|i| Tensor::of(&arrays[i], &shape));
        let (saved, settings) = (Tensor::of(&log_sum_exp, &shape[..3]), attention_settings(shape));
        // SAFETY: the arrays are apart, and have these shapes.
        unsafe { call(&stream, c"attention", &[q, k, v, out, saved], settings) }?;
        run.check_and_time(&mut outputs, |(dq, dk, dv)| {
            let [dq, dk, dv] = [dq, dk, dv].map(|array| Tensor::of(array, &shape));
            // SAFETY: as above.
            unsafe { call(&stream, c"attention_backward", &[d_out, q, k, v, out, saved, dq, dk, dv], settings) }
        })?;
    }
    let with_inputs = |peer| Attention::passing(peer, shape, &qkv).input("d_out", shape, &d_out);
    run.pytorch_step(with_inputs(extension("attention_backward")), &mut outputs)?;
    Attention::BACKENDS.into_iter().try_for_each(|(name, backend)| {
        let peer = PyTorch::new(name, Attention::PEERS, "attention_backward").option("backend", backend);
        run.pytorch_baseline(with_inputs(peer), &mut outputs)
    })
}

/// Forward and backward.
pub fn layer_norm() -> Operation<2> {
    let operation = Operation::new("RxC", norm_both_ways).named("layer_norm").input::<f32>("x", "RxC");
    let operation = operation.input::<f32>("weight", "C").input::<f32>("bias", "C").input::<f32>("dy", "RxC");
    let operation = operation.output::<f32>("y", "RxC").output::<f32>("dx", "RxC");
    operation.on_gpu([[16384, 4096]]).on_emulator([[16, 256]]).edges([[5, 67]])
}

fn norm_both_ways(run: &mut Run, shape @ [rows, columns]: [usize; 2]) -> Result<()> {
    grid::as_ints(shape)?;
    let (x, dy, stream) = (run.input::<f32>("x", shape)?, run.input::<f32>("dy", shape)?, run.stream());
    let (weight, bias) = (run.input::<f32>("weight", [columns])?, run.input::<f32>("bias", [columns])?);
    let norm = Norm { kind: Kind::Layer, shape: [1, rows, columns], epsilon: EPSILON.into(), x: &x, weight: &weight };
    let statistics = norm.statistics();
    let (dx, [dweight, dbias]) = norm.backward(&statistics, &dy);
    let mut outputs = (
        run.output::<f32>("y", shape, Expected::each(x.len(), norm.forward(&statistics, &bias)))?,
        run.output::<f32>("dx", shape, Expected::each(x.len(), dx))?,
        run.output::<f32>("dweight", [columns], dweight.expected())?,
        run.output::<f32>("dbias", [columns], dbias.expected())?,
    );
    run.work(Work::bytes(5 * size_of_val(&x[..])));
    if run.step(NATIVE)? {
        let arrays = [&x, &dy, &weight, &bias].map(|array| stream.clone_htod(array));
        let (arrays, statistics) =
            (arrays.into_iter().collect::<Result<Vec<_>, _>>()?, stream.alloc_zeros::<f32>(2 * rows)?);
        let [x, dy, weight, bias] = std::array::from_fn(|i| Tensor::of(&arrays[i], &shape[i / 2..]));
        let (saved, settings) = (Tensor::of(&statistics, &[2, rows]), [EPSILON.into(), 1.0]);
        run.check_and_time(&mut outputs, |(y, dx, dweight, dbias)| {
            let [y, dx] = [y, dx].map(|array| Tensor::of(array, &shape));
            let [dweight, dbias] = [dweight, dbias].map(|array| Tensor::of(array, &[columns]));
            // SAFETY: the arrays are apart, and have these shapes.
            unsafe {
                call(&stream, c"norm", &[x, weight, bias, y, saved], settings)?;
                call(&stream, c"norm_backward", &[dy, x, weight, saved, dx, dweight, dbias], settings)
            }
        })?;
    }
    let peer = |name, is_ours: bool| {
        let peer = PyTorch::new(name, PEERS, "layer_norm").input("x", shape, &x).input("dy", shape, &dy);
        peer.input("weight", [columns], &weight).input("bias", [columns], &bias).option("is_ours", is_ours)
    };
    run.pytorch_step(peer("extension", true), &mut outputs)?;
    run.pytorch_baseline(peer("torch_eager", false), &mut outputs)
}

/// Forward and backward. Every fifth label is ignored.
pub fn cross_entropy() -> Operation<2> {
    let operation = Operation::new("RxC", loss_both_ways).named("cross_entropy").input::<f32>("logits", "RxC");
    let operation = operation.output::<f32>("dlogits", "RxC").output::<f32>("loss", "1");
    operation.on_gpu([[2048, 32768]]).on_emulator([[16, 256]]).edges([[5, 67]])
}

fn loss_both_ways(run: &mut Run, shape @ [rows, columns]: [usize; 2]) -> Result<()> {
    grid::as_ints(shape)?;
    let (logits, random, stream) = (run.input::<f32>("logits", shape)?, run.random("labels"), run.stream());
    let labels =
        parallel::map(rows, |row| if row % 5 == 4 { IGNORED } else { (random.bits(row) % columns as u64) as i32 });
    let of_row = parallel::map(rows, |row| {
        Classified::new(
            &Vec::from_iter(logits[row * columns..][..columns].iter().map(|x| x.to_f64())),
            labels[row],
            IGNORED,
        )
    });
    let counted = (rows - rows / 5) as f64;
    let (loss, bound) = loss::total(rows, counted, |row| of_row[row].loss);
    let gradient = |i: usize| of_row[i / columns].gradient(i % columns, logits[i].into(), 1.0 / counted);
    let mut outputs = (
        run.output::<f32>("loss", [1], Expected::within(vec![loss], vec![bound]))?,
        run.output::<f32>("dlogits", shape, Expected::each(logits.len(), gradient))?,
    );
    run.work(Work::bytes(3 * size_of_val(&logits[..])));
    if run.step(NATIVE)? {
        let arrays = (stream.clone_htod(&logits)?, stream.clone_htod(&labels)?, stream.clone_htod(&[1.0_f32])?);
        let (logits, labels, dloss) =
            (Tensor::of(&arrays.0, &shape), Tensor::of(&arrays.1, &[rows]), Tensor::of(&arrays.2, &[]));
        let (none, settings) = (Tensor::default(), [IGNORED.into(), MEAN]);
        run.check_and_time(&mut outputs, |(loss, dlogits)| {
            let (loss, dlogits) = (Tensor::of(loss, &[]), Tensor::of(dlogits, &shape));
            // SAFETY: the arrays are apart, and have these shapes.
            unsafe {
                call(&stream, c"cross_entropy", &[logits, labels, none, loss, none], settings)?;
                call(&stream, c"cross_entropy", &[logits, labels, dloss, loss, dlogits], settings)
            }
        })?;
    }
    let peer = |name, is_ours: bool| {
        let peer = PyTorch::new(name, PEERS, "cross_entropy").option("is_ours", is_ours);
        peer.input("logits", shape, &logits).input("labels", [rows], &labels)
    };
    run.pytorch_step(peer("extension", true), &mut outputs)?;
    run.pytorch_baseline(peer("torch_eager", false), &mut outputs)
}
