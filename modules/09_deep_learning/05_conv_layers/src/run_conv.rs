//! One case of the FP32 convolution, or of one of its gradients.

use conv_layers::ladder::{Method, Pass, Plan};
use conv_layers::{Conv, Workspace};
use cudarc::driver::DevicePtr;
use lesson::{Result, Run, Work};

use crate::cudnn;
use crate::reference::{convolution as reference, widen};

/// The layer of a case. A size cannot hold a zero, so the padding goes by the name of the case's data.
pub fn layer_of(run: &Run, [n, c, h, w, k, r, s, u]: [usize; 8]) -> Conv {
    let conv = Conv::new([n, c, h, w], k, [r, s]).stride([u, u]);
    match run.data() {
        "unpadded" => conv,
        "lopsided" => conv.padding([r, 0]).stride([u, 2 * u - 1]),
        _ => conv.padding([(r - 1) / 2, (s - 1) / 2]),
    }
}

pub fn run(run: &mut Run, pass: Pass, size: [usize; 8]) -> Result<()> {
    let conv = layer_of(run, size);
    let layer = conv.layer()?;
    let [(a_name, a_shape), (b_name, b_shape), (name, shape)] = pass.arrays(&layer);
    let (mut host_a, host_b) = (run.input::<f32>(a_name, a_shape)?, run.input::<f32>(b_name, b_shape)?);
    let has_bias = pass == Pass::Forward && run.data() == "lopsided";
    let bias = has_bias.then(|| run.input::<f32>("bias", [layer.filters])).transpose()?;
    let is_finite = run.data() != "nonfinite" && host_a.iter().chain(&host_b).all(|value| value.is_finite());
    if run.data() == "nonfinite" {
        let last = host_a.len() - 1;
        (host_a[0], host_a[last / 2], host_a[last]) = (f32::NAN, f32::INFINITY, f32::NEG_INFINITY);
    }

    let on_cpu = reference::compute(pass, &layer, &widen(&host_a), &widen(&host_b));
    let on_cpu = reference::plus_bias(on_cpu, &layer, &widen(bias.as_deref().unwrap_or_default()));
    let mut transformed =
        run.output(name, shape, reference::after_transforms(&on_cpu, pass, &layer, &host_a, &host_b))?;
    let mut summed = run.output(name, shape, on_cpu.expected())?;

    let stream = run.stream();
    let (a, b) = (stream.clone_htod(&host_a)?, stream.clone_htod(&host_b)?);
    let bias = bias.map(|bias| stream.clone_htod(&bias)).transpose()?;
    let bias = bias.as_ref().map(|bias| bias as &dyn DevicePtr<f32>);
    let bytes = a.num_bytes() + b.num_bytes() + size_of::<f32>() * shape.iter().product::<usize>();
    run.work(Work::flops(2 * layer.filters * layer.taps() * layer.pixels(), bytes));

    for plan in Plan::ladder(pass, conv)? {
        if let Some(obstacle) = plan.obstacle(has_bias) {
            run.skip_rung(plan.rung(), obstacle)?;
        } else if let Some(kernel) = run.rung(plan.rung())? {
            let output = if plan.method() == Method::Winograd { &mut transformed } else { &mut summed };
            let mut workspace = Workspace::new();
            // SAFETY: the kernel is this plan's, or the user's file with the same parameters.
            run.check_and_time(output, |output| unsafe {
                plan.launch(&kernel, &stream, (&a, &b), bias, output, &mut workspace)
            })?;
        }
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
