//! A linear layer, Y = X · Wᵀ, with floats outside and bytes inside.

use cuda_kernels::tensor_core::joined;
use lesson::{Error, Expected, Result, Run, SourceFile, Work, parallel, rung, source};
use tensor_cores::launch::{self, HEADERS as LOOPS, Loop, LoopRung};

use crate::product::{self, Cublas, MMA_SYNC};
use crate::quantize::{self, Quantized, Scales, dequantize};

const HEADERS: &[SourceFile] = &joined::<9>(&LOOPS, &[source!("dequantize.cuh")]);
const FUSED: [LoopRung; 2] = [
    LoopRung::new(rung!("4_fused.cu").headers(HEADERS), Loop::Mma),
    LoopRung::new(rung!("5_hopper_fused.cu").headers(HEADERS), Loop::Hopper),
];

lesson::data_kinds!(pub Rows { Uneven = "uneven", Zeros = "zeros" });

pub fn run(run: &mut Run, size @ [m, n, k]: [usize; 3]) -> Result<()> {
    launch::check_size(size)?;
    let (host_x, host_weights) = (input(run, "x", [m, k])?, input(run, "weights", [n, k])?);
    let unquantized = product::on_cpu(&host_x, &host_weights, size);

    let stream = run.stream();
    let (x, weights) = (stream.clone_htod(&host_x)?, stream.clone_htod(&host_weights)?);
    let (mut a, mut b) = (Quantized::zeros(&stream, [m, k])?, Quantized::zeros(&stream, [n, k])?);
    let mut sums = stream.alloc_zeros::<i32>(m * n)?;

    run.work(Work::flops(2 * m * n * k, size_of::<f32>() * (m * k + m * n) + n * k));
    for (name, scales) in [("per_tensor", Scales::PerTensor), ("per_channel", Scales::PerChannel)] {
        // The kernels must do the quantised arithmetic right. How far that is from FP32 is the method's own error.
        let values = on_cpu(&host_x, &host_weights, size, scales)?;
        run.note(format!("{name} scales differ from FP32 by {:.2}%", 100.0 * distance(&values, &unquantized)));
        // One conversion and two multiplications round.
        let expected = Expected::close(values, 1.5 * f64::from(f32::EPSILON), f32::MIN_POSITIVE.into());
        let mut y = run.output::<f32>("y", [m, n], expected)?;
        // Weights are quantised once, ahead of time. The input is new on each call, so its turn is timed.
        b.set(&weights, scales)?;

        if let Some(kernel) = run.rung(MMA_SYNC.rung.named(name))? {
            run.check_and_time(&mut y, |y| {
                a.set(&x, scales)?;
                // SAFETY: the kernel is this step's, or the user's file with the same parameters.
                unsafe { MMA_SYNC.launch(&kernel, &stream, (&a.bytes, &b.bytes), &mut sums, size, &[]) }?;
                dequantize(&sums, &a, &b, y)
            })?;
        }
        if scales == Scales::PerTensor {
            continue;
        }
        for step in FUSED {
            let Some(kernel) = run.rung(step.rung)? else { continue };
            run.check_and_time(&mut y, |y| {
                a.set(&x, scales)?;
                // SAFETY: as above, and there is a scale for each row of both operands.
                unsafe { step.launch(&kernel, &stream, (&a.bytes, &b.bytes), y, size, &[a.scales(), b.scales()]) }
            })?;
        }
        if let Some(cublas) = Cublas::start(run, size)? {
            run.check_and_time(&mut y, |y| {
                a.set(&x, scales)?;
                cublas.multiply(&a.bytes, &b.bytes, &mut sums)?;
                dequantize(&sums, &a, &b, y)
            })?;
        }
    }
    Ok(())
}

fn input(run: &Run, name: &str, shape @ [_, cols]: [usize; 2]) -> Result<Vec<f32>> {
    let mut values = run.input::<f32>(name, shape)?;
    match run.kind()? {
        // As in a trained network, a few rows are far larger than the rest.
        Some(Rows::Uneven) => values.chunks_mut(cols).step_by(61).flatten().for_each(|value| *value *= 30.0),
        Some(Rows::Zeros) => values[..cols].fill(0.0),
        None => {}
    }
    match values.iter().position(|value| !value.is_finite()) {
        Some(at) => {
            Err(Error::input(format!("{name}[{}, {}] is {}, which no scale fits", at / cols, at % cols, values[at])))
        }
        None => Ok(values),
    }
}

fn on_cpu(x: &[f32], weights: &[f32], size @ [m, n, k]: [usize; 3], scales: Scales) -> Result<Vec<f64>> {
    let [(a, a_scales), (b, b_scales)] = [x, weights].map(|values| quantize::on_cpu(values, k, scales));
    let sums = product::exact(&a, &b, size)?;
    Ok(parallel::map(m * n, |i| f64::from(sums[i]) * f64::from(a_scales[i / n]) * f64::from(b_scales[i % n])))
}

/// The root mean square of the differences, as a share of that of `truth`.
fn distance(values: &[f64], truth: &[f64]) -> f64 {
    let differences: f64 = values.iter().zip(truth).map(|(value, truth)| (value - truth).powi(2)).sum();
    (differences / truth.iter().map(|truth| truth * truth).sum::<f64>().max(f64::MIN_POSITIVE)).sqrt()
}
