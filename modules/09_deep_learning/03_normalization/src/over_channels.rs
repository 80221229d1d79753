//! The ladders of BatchNorm.

use cuda_kernels::internals::rows::Channels;
use cuda_kernels::{
    BatchNorm, BatchNormBackward, View, ViewMut, batch_norm, batch_norm_backward, batch_norm_inference,
};
use cudarc::driver::{CudaSlice, PushKernelArg};
use lesson::{Error, PyTorch, Result, Run, Rung, SolveInput, Work, grid, rung};

use crate::inputs::{Backward, EPSILON, Inputs, MOMENTUM, STATISTICS};
use crate::reference::{Bounded, Kind};
use crate::rungs::{THREADS, handle, plain, start};

const BLOCK_PER_CHANNEL: Rung = plain(rung!("7_block_per_channel.cu"));

fn as_channels(run: &Run, kind: Kind, dimensions: &[usize]) -> Result<(Channels, Inputs<f32>)> {
    let groups = [dimensions[0], dimensions[1], dimensions[2..].iter().product()];
    let shape = Channels::new(groups)?;
    if kind == Kind::Batch {
        shape.check_for_training()?;
    }
    Ok((shape, Inputs::new(run, kind, dimensions, groups, &dimensions[1..2])?))
}

/// x, the weight and the bias.
fn buffers(inputs: &Inputs<f32>) -> Result<[&CudaSlice<f32>; 3]> {
    let bias = inputs.on_device.bias.as_ref().ok_or_else(|| Error::failure("BatchNorm's case has no bias"))?;
    Ok([&inputs.on_device.x, &inputs.on_device.weight, bias])
}

fn views<'a>(inputs: &'a Inputs<f32>, dimensions: &[usize]) -> Result<[View<'a, f32>; 3]> {
    let ([x, weight, bias], channels) = (buffers(inputs)?, [dimensions[1]]);
    Ok([View::new(x, dimensions)?, View::new(weight, channels)?, View::new(bias, channels)?])
}

/// The running statistics: the user's, or noise with the variances made positive.
fn running(run: &Run, channels: usize) -> Result<Vec<f32>> {
    let mut running = run.input::<f32>("running", [2, channels])?;
    if run.file("running").is_none() {
        running[channels..].iter_mut().for_each(|variance| *variance = variance.abs());
    }
    Ok(running)
}

pub fn train(run: &mut Run, dimensions: &[usize]) -> Result<()> {
    let (stream, (shape, inputs), channels) = (run.stream(), as_channels(run, Kind::Batch, dimensions)?, dimensions[1]);
    let (reference, before) = (inputs.reference(), running(run, channels)?);
    let statistics = reference.statistics();
    let y = inputs.forward(run, dimensions, &statistics)?;
    let after = reference.running(&statistics, &before, MOMENTUM.into());
    let running = run.in_place("running", [2, channels], &before, after.expected())?;
    let mut outputs = (y, run.output::<f32>("statistics", [2, channels], statistics.expected())?, running);

    run.work(Work::bytes(2 * size_of_val(&inputs.x[..])));
    let more: [(&str, &dyn SolveInput); 3] =
        [("running", &before), ("momentum", &MOMENTUM), ("statistics", &STATISTICS)];
    if run.wants_solve() && inputs.has_plain_means() {
        run.solve(&inputs.for_solve(true, &more), &mut outputs)?;
    }
    if let Some(kernel) = run.rung(BLOCK_PER_CHANNEL)? {
        let ([x, weight, bias], config) = (buffers(&inputs)?, grid::blocks(channels, THREADS)?);
        run.check_and_time(&mut outputs, |(y, statistics, running)| {
            let mut launch = stream.launch_builder(&kernel);
            launch.arg(x).arg(y).arg(weight).arg(bias).arg(statistics).arg(running);
            // SAFETY: these are the kernel's parameters, and the arrays were made for this shape.
            unsafe { launch.arg(&shape).arg(&EPSILON).arg(&MOMENTUM).launch(config) }
        })?;
    }
    let (gpu, [x, weight, bias], pairs) = (handle(run)?, views(&inputs, dimensions)?, [2, channels]);
    if start(run, &gpu, Rung::of(BatchNorm::<f32>::program(shape)?))? {
        run.check_and_time(&mut outputs, |(y, statistics, running)| {
            let call = batch_norm(x).weight(weight).bias(bias).statistics(ViewMut::new(statistics, pairs)?);
            call.running(ViewMut::new(running, pairs)?).run(&gpu, ViewMut::new(y, dimensions)?)
        })?;
    }
    run.copy_baseline()?;
    // x must be read twice, so no kernel comes near a copy. PyTorch calls cuDNN, which is the fair measure.
    if run.is_sweeping() {
        let peer = PyTorch::new("cudnn", include_str!("../peers.py"), "batch_norm").input("x", dimensions, &inputs.x);
        let peer = peer.input("weight", [channels], &inputs.weight).input("bias", [channels], &inputs.bias);
        run.pytorch_baseline(peer, &mut outputs.0)?;
    }
    Ok(())
}

pub fn infer(run: &mut Run, dimensions: &[usize]) -> Result<()> {
    let (gpu, (shape, inputs)) = (handle(run)?, as_channels(run, Kind::Frozen, dimensions)?);
    let running = running(run, dimensions[1])?;
    let mut y = inputs.forward(run, dimensions, &Bounded::given(&running))?;
    run.work(Work::bytes(2 * size_of_val(&inputs.x[..])));
    run.solve(&inputs.for_solve(true, &[("running", &running), ("running", &STATISTICS)]), &mut y)?;
    let ([x, weight, bias], running) = (views(&inputs, dimensions)?, gpu.upload(&running, [2, dimensions[1]])?);

    if start(run, &gpu, Rung::of(BatchNorm::<f32>::program(shape)?))? {
        run.check_and_time(&mut y, |y| {
            batch_norm_inference(x, &running).weight(weight).bias(bias).run(&gpu, ViewMut::new(y, dimensions)?)
        })?;
    }
    run.copy_baseline()
}

pub fn backward(run: &mut Run, kind: Kind, dimensions: &[usize]) -> Result<()> {
    let (gpu, (shape, inputs), channels) = (handle(run)?, as_channels(run, kind, dimensions)?, dimensions[1]);
    let frozen = (kind == Kind::Frozen).then(|| running(run, channels)).transpose()?;
    let Backward { statistics, dy, mut outputs } = inputs.backward(run, dimensions, frozen)?;
    run.work(Work::bytes(3 * size_of_val(&inputs.x[..])));
    let more: [(&str, &dyn SolveInput); 2] = [("dy", &dy), ("running", &statistics)];
    run.solve(&inputs.for_solve(false, &more[..if kind == Kind::Frozen { 2 } else { 1 }]), &mut outputs)?;
    let (statistics, dy) = (View::new(&statistics, [2, channels])?, View::new(&dy, dimensions)?);
    let [x, weight, _] = views(&inputs, dimensions)?;

    if start(run, &gpu, Rung::of(BatchNormBackward::<f32>::program(shape)?))? {
        run.check_and_time(&mut outputs, |(dx, dweight, dbias)| {
            let call = batch_norm_backward(x, statistics, dy).weight(weight);
            let call = call.dweight(ViewMut::new(dweight, [channels])?).dbias(ViewMut::new(dbias, [channels])?);
            if kind == Kind::Frozen { call.frozen() } else { call }.run(&gpu, ViewMut::new(dx, dimensions)?)
        })?;
    }
    run.copy_baseline()
}
