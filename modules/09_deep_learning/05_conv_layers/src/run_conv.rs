//! One case of the FP32 convolution, or of one of its gradients.

use conv_layers::calls::convolve;
use conv_layers::{Conv, Pass, Workspace};
use cuda_kernels::internals::convolution::{Method, Plan};
use cuda_kernels_runtime::ElementType;
use cudarc::driver::DevicePtr;
use lesson::{Result, Run, Sum, Work};

use crate::reference::{convolution as reference, widen};
use crate::{cudnn, rungs};

lesson::data_kinds!(pub Data { Unpadded = "unpadded", Lopsided = "lopsided", NonFinite = "nonfinite" });

/// The usual padding, in words for `--help`.
pub const PADDING: &str = "(R - 1) / 2 rows and (S - 1) / 2 columns on each side; the stride is U";

/// The layer of a case. A size cannot hold a zero, so the padding goes by the kind of the case's data.
pub fn layer_of(data: Option<Data>, [n, c, h, w, k, r, s, u]: [usize; 8]) -> Conv {
    let conv = Conv::new([n, c, h, w], k, [r, s]).stride([u, u]);
    match data {
        Some(Data::Unpadded) => conv,
        Some(Data::Lopsided) => conv.padding([r, 0]).stride([u, 2 * u - 1]),
        Some(Data::NonFinite) | None => conv.padding([(r - 1) / 2, (s - 1) / 2]),
    }
}

pub fn run(run: &mut Run, pass: Pass, size: [usize; 8]) -> Result<()> {
    let data = run.kind::<Data>()?;
    let conv = layer_of(data, size);
    let layer = conv.layer()?;
    let [(a_name, a_shape), (b_name, b_shape), (name, shape)] = pass.arrays(&layer);
    let (mut host_a, host_b) = (run.input::<f32>(a_name, a_shape)?, run.input::<f32>(b_name, b_shape)?);
    let has_bias = pass == Pass::Forward && data == Some(Data::Lopsided);
    let bias = has_bias.then(|| run.input::<f32>("bias", [layer.filters])).transpose()?;
    let is_finite = data != Some(Data::NonFinite) && host_a.iter().chain(&host_b).all(|value| value.is_finite());
    if data == Some(Data::NonFinite) {
        let last = host_a.len() - 1;
        (host_a[0], host_a[last / 2], host_a[last]) = (f32::NAN, f32::INFINITY, f32::NEG_INFINITY);
    }

    let on_cpu = reference::compute(pass, &layer, &widen(&host_a), &widen(&host_b));
    let on_cpu = reference::plus_bias(on_cpu, &layer, &widen(bias.as_deref().unwrap_or_default()));
    let transformed =
        reference::after_transforms(&on_cpu, pass, &layer, [&host_a, &host_b], run.data() == Sum::INTEGERS);
    let mut transformed = run.output(name, shape, transformed)?;
    let mut summed = run.output(name, shape, on_cpu.expected())?;

    let stream = run.stream();
    let (a, b) = (stream.clone_htod(&host_a)?, stream.clone_htod(&host_b)?);
    let bias = bias.map(|bias| stream.clone_htod(&bias)).transpose()?;
    let bytes = a.num_bytes() + b.num_bytes() + size_of::<f32>() * shape.iter().product::<usize>();
    run.work(Work::flops(2 * layer.filters * layer.taps() * layer.pixels(), bytes));
    if matches!(data, None | Some(Data::NonFinite)) {
        run.solve(&[(a_name, &a), (b_name, &b), ("padding", &PADDING)], &mut summed)?;
    }

    rungs::direct(run, pass, &layer, (&a, &b), bias.as_ref(), &mut summed)?;
    if pass == Pass::Forward {
        rungs::im2col(run, &layer, (&a, &b), has_bias, &mut summed)?;
    }
    let bias = bias.as_ref().map(|bias| bias as &dyn DevicePtr<f32>);
    let few_channels = (pass != Pass::WeightGradient).then_some(Method::FewChannels);
    for method in [Method::ImplicitGemm, Method::Winograd].into_iter().chain(few_channels) {
        let output = if method == Method::Winograd { &mut transformed } else { &mut summed };
        let mut workspace = Workspace::new();
        let gpu = workspace.gpu(&stream)?;
        if rungs::start_plan(run, gpu, Plan { pass, method, layer, element: ElementType::F32 })? {
            run.check_and_time(output, |output| convolve(gpu, conv, pass, Some(method), (&a, &b), bias, output))?;
        }
    }
    if run.is_sweeping() && run.step(rungs::LIBRARY)? {
        let mut workspace = Workspace::new();
        let gpu = workspace.gpu(&stream)?;
        run.check_and_time(&mut transformed, |output| convolve(gpu, conv, pass, None, (&a, &b), bias, output))?;
    }
    if let Some(peer) = cudnn::through_pytorch("weight_gradient", &layer)
        && pass == Pass::WeightGradient
        && is_finite
    {
        let peer = peer.input(a_name, a_shape, &host_a).input(b_name, b_shape, &host_b).option(name, shape);
        run.pytorch_baseline(peer, &mut transformed)?;
    }
    if run.step(cudnn::BASELINE)? {
        if has_bias || !is_finite {
            run.skip(if has_bias { cudnn::NO_BIAS } else { "cuDNN's transforms spread a NaN beyond its windows" });
            return Ok(());
        }
        cudnn::check_and_time(run, pass, &layer, cudnn::NCHW, (&a, &b), &mut transformed)?;
    }
    Ok(())
}
