//! The ladders of BatchNorm.

use cudarc::driver::PushKernelArg;
use lesson::{Result, Run, Rung, Work, grid, rung};
use normalization::batch_launch::{BACKWARD, FORWARD, Shape, Sliced};
use normalization::job::{Job, THREADS, with_headers};

use crate::inputs::{Inputs, address};
use crate::reference::Kind;

const BLOCK_PER_CHANNEL: Rung = with_headers(rung!("7_block_per_channel.cu")).define("THREADS", THREADS as i64);

fn start(run: &Run, kind: Kind, dimensions: &[usize]) -> Result<(Shape, Inputs<f32>)> {
    let groups = [dimensions[0], dimensions[1], dimensions[2..].iter().product()];
    let shape = Shape::new(groups)?;
    if kind == Kind::Batch {
        shape.check_for_training()?;
    }
    Ok((shape, Inputs::new(run, kind, dimensions, groups, &dimensions[1..2])?))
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
    let (stream, (shape, inputs), channels) = (run.stream(), start(run, Kind::Batch, dimensions)?, dimensions[1]);
    let (reference, before) = (inputs.reference(), running(run, channels)?);
    let statistics = reference.statistics();
    let y = inputs.forward(run, dimensions, &statistics)?;
    let after = reference.running(&statistics, &before, inputs.job.momentum.into());
    let running = run.in_place("running", [2, channels], &before, after.expected())?;
    let mut outputs = (y, run.output::<f32>("statistics", [2, channels], statistics.expected())?, running);

    run.work(Work::bytes(2 * size_of_val(&inputs.x[..])));
    if let Some(kernel) = run.rung(BLOCK_PER_CHANNEL)? {
        let (job, config) = (inputs.job, grid::blocks(channels, THREADS)?);
        run.check_and_time(&mut outputs, |(y, statistics, running)| {
            let mut launch = stream.launch_builder(&kernel);
            launch.arg(&job.x).arg(y).arg(&job.weight).arg(&job.bias).arg(statistics).arg(running);
            // SAFETY: these are the kernel's parameters, and the arrays were made for this shape.
            unsafe { launch.arg(&shape).arg(&job.epsilon).arg(&job.momentum).launch(config) }
        })?;
    }
    let plan = shape.plan::<f32>(FORWARD, &inputs.job)?;
    if let Some(kernel) = run.rung(plan.rung)? {
        let mut sliced = Sliced::new(&stream, plan, kernel)?;
        run.check_and_time(&mut outputs, |(y, statistics, running)| {
            let job = Job { y: address(y), statistics: address(statistics), running: address(running), ..inputs.job };
            // SAFETY: the arrays were made for this shape, and are aligned as allocations are.
            unsafe { sliced.train(&job) }
        })?;
    }
    run.copy_baseline()
}

pub fn infer(run: &mut Run, dimensions: &[usize]) -> Result<()> {
    let (stream, (shape, mut inputs)) = (run.stream(), start(run, Kind::Frozen, dimensions)?);
    let statistics = inputs.give_statistics(run, &running(run, dimensions[1])?)?;
    let mut y = inputs.forward(run, dimensions, &statistics)?;

    run.work(Work::bytes(2 * size_of_val(&inputs.x[..])));
    let plan = shape.plan::<f32>(FORWARD, &inputs.job)?;
    if let Some(kernel) = run.rung(plan.rung)? {
        // SAFETY: the arrays were made for this shape, and are aligned as allocations are.
        run.check_and_time(&mut y, |y| unsafe {
            plan.normalize(&stream, &kernel, &Job { y: address(y), ..inputs.job })
        })?;
    }
    run.copy_baseline()
}

pub fn backward(run: &mut Run, kind: Kind, dimensions: &[usize]) -> Result<()> {
    let (stream, (shape, mut inputs), frozen) = (run.stream(), start(run, kind, dimensions)?, kind == Kind::Frozen);
    let mut outputs = inputs.backward(run, dimensions, frozen.then(|| running(run, dimensions[1])).transpose()?)?;

    run.work(Work::bytes(3 * size_of_val(&inputs.x[..])));
    let plan = shape.plan::<f32>(BACKWARD, &inputs.job)?;
    if let Some(kernel) = run.rung(plan.rung)? {
        let mut sliced = Sliced::new(&stream, plan, kernel)?;
        // SAFETY: the arrays were made for this shape, and are aligned as allocations are.
        run.check_and_time(&mut outputs, |gradients| unsafe {
            sliced.backward(&inputs.job_with_gradients(gradients), frozen)
        })?;
    }
    run.copy_baseline()
}
