//! One case of the convolution on tensor cores.

use conv_layers::calls::{convolve_channels_last, last};
use conv_layers::{Float, Half, Pass, Workspace};
use cuda_kernels::internals::convolution::{Method, Plan};
use cudarc::cudnn::CudnnDataType;
use cudarc::driver::{DevicePtr, ValidAsZeroBits};
use lesson::{Result, Run, Work, parallel};
use tensor_cores::yardsticks::{transposed, truncating_roundoff};

use crate::reference::convolution as reference;
use crate::run_conv::{Data, PADDING, layer_of};
use crate::{cudnn, rungs};

pub fn run<T: Half + Float + CudnnDataType + ValidAsZeroBits>(run: &mut Run, size: [usize; 8]) -> Result<()> {
    let data = run.kind::<Data>()?;
    let conv = layer_of(data, size);
    let layer = conv.layer()?;
    let [x_shape, w_shape] = [layer.x_shape(), layer.w_shape()].map(last);
    let (host_x, host_w) = (run.input::<T>("x_nhwc", x_shape)?, run.input::<T>("w_nhwc", w_shape)?);
    let bias = (data == Some(Data::Lopsided)).then(|| run.input::<T>("bias", [layer.filters])).transpose()?;

    let widen = |values: &[T]| parallel::map(values.len(), |at| values[at].to_f64());
    let first = |values: &[T], [rows, cols]: [usize; 2]| transposed(&widen(values), [rows * cols, layer.channels]);
    let on_cpu = reference::compute(Pass::Forward, &layer, &first(&host_x, layer.input), &first(&host_w, layer.window));
    let on_cpu = reference::plus_bias(on_cpu, &layer, &widen(bias.as_deref().unwrap_or_default()));
    let expected = on_cpu.transposed([layer.filters, layer.output[0] * layer.output[1]]).expected::<T>();
    let mut y = run.output("y", last(layer.y_shape()), expected.with_roundoff(truncating_roundoff(layer.taps())))?;

    let stream = run.stream();
    let (x, w) = (stream.clone_htod(&host_x)?, stream.clone_htod(&host_w)?);
    let bias = bias.map(|bias| stream.clone_htod(&bias)).transpose()?;
    let bias = bias.as_ref().map(|bias| bias as &dyn DevicePtr<T>);
    let outputs = layer.filters * layer.pixels();
    run.work(Work::flops(2 * outputs * layer.taps(), size_of::<T>() * (x.len() + w.len() + outputs)));
    if data.is_none() {
        run.solve(&[("x", &x), ("w", &w), ("padding", &PADDING)], &mut y)?;
    }

    let mut workspace = Workspace::new();
    let gpu = workspace.gpu(&stream)?;
    for method in [Method::MmaSync, Method::TmaIm2col] {
        if rungs::start_plan(run, gpu, Plan { pass: Pass::Forward, method, layer, element: T::TYPE })? {
            run.check_and_time(&mut y, |y| convolve_channels_last(gpu, conv, Some(method), (&x, &w), bias, y))?;
        }
    }
    if run.is_sweeping() && run.step(rungs::LIBRARY)? {
        run.check_and_time(&mut y, |y| convolve_channels_last(gpu, conv, None, (&x, &w), bias, y))?;
    }
    if let Some(peer) = cudnn::through_pytorch("channels_last", &layer).filter(|_| bias.is_none()) {
        run.pytorch_baseline(peer.input("x", x_shape, &host_x).input("w", w_shape, &host_w), &mut y)?;
    }
    if run.step(cudnn::BASELINE)? {
        match bias {
            Some(_) => run.skip(cudnn::NO_BIAS),
            None => cudnn::check_and_time(run, Pass::Forward, &layer, cudnn::NHWC, (&x, &w), &mut y)?,
        }
    }
    Ok(())
}
