//! The fast Fourier transform: each rung makes fewer trips through memory than the last.

mod ladder;
mod reference;

use std::f64::consts::TAU;
use std::process::ExitCode;

use cuda_kernels::internals::fft::{MAX_LENGTH, padded_length};
use cuda_kernels::{Gpu, View, ViewMut};
use cudarc::cufft::sys::{cufftType, float2};
use cudarc::cufft::{CudaFft, FftDirection};
use cudarc::driver::CudaSlice;
use lesson::{Error, Library, Operation, Result, Run, Step, Work, parallel};

use ladder::Algorithm;

const CUFFT: Step = Step::new("cuFFT").needs(&[Library::Cufft]).baseline();

lesson::data_kinds!(Signal { Tones = "tones" });

fn main() -> ExitCode {
    // A size is a batch of B signals with N points each. A point is a real part and an imaginary part.
    let operation = |name, direction| {
        Operation::new("BxN", move |run, size| fft(run, size, direction))
            .named(name)
            .input_in_format::<f32>("x", "BxNx2", lesson::npy_complex_shape)
            .output::<f32>("y", "BxNx2")
            .workspace(workspace)
    };
    let forward = operation("forward", FftDirection::Forward)
        .on_gpu([[1 << 16, 1024], [1 << 14, 4096], [64, 1 << 20]])
        .on_emulator([[8, 1024]])
        // Batches that end in the middle of a block; the longest signal of one pass; two passes of unlike radix.
        .edges([[1, 1], [3, 2], [67, 32], [3, 4096], [1, 8192], [1, 1 << 15]])
        // Lengths for Bluestein: the least, a prime, and one past a power of two.
        .edges([[5, 3], [2, 509], [1, 257]])
        .edges([([3, 1024], Signal::Tones)]);
    let inverse = operation("inverse", FftDirection::Inverse)
        .on_gpu([[1 << 12, 1024], [1 << 12, 1009]])
        .on_emulator([[4, 1024], [2, 500]])
        .edges([[3, 2], [1, 1 << 15], [5, 3]]);
    lesson::run!(forward, inverse)
}

fn fft(run: &mut Run, [batch, n]: [usize; 2], direction: FftDirection) -> Result<()> {
    if n > MAX_LENGTH {
        return Err(Error::input(format!("a signal may have 2^24 points at most, and N is {n}")));
    }
    let is_tones = run.kind()? == Some(Signal::Tones);
    let input = if is_tones { tones(batch, n) } else { run.input::<f32>("x", [batch, n, 2])? };
    let is_noise = !is_tones && run.file("x").is_none();
    let expected = reference::expected(&input, n, direction, is_noise)?;

    let stream = run.stream();
    let mut x = stream.clone_htod(&input)?;
    let mut y = run.output("y", [batch, n, 2], expected)?;

    run.work(Work::bytes(2 * x.num_bytes()));
    run.solve(&[("x", &input)], &mut y)?;
    for algorithm in Algorithm::ladder(padded_length(n)) {
        let Some(kernel) = run.rung(algorithm.rung())? else { continue };
        let gpu = Gpu::on_stream(&stream)?.fetching_compiler();
        run.check_and_time(&mut y, |y| {
            let (fft, y) = (cuda_kernels::fft(View::new(&x, [batch, n, 2])?), ViewMut::new(y, [batch, n, 2])?);
            let fft = if matches!(direction, FftDirection::Inverse) { fft.inverse() } else { fft };
            // The library turns any length into powers of two, and the rung transforms those.
            // SAFETY: the kernel is this algorithm's, or the user's file with the same parameters.
            unsafe { fft.run_with(&gpu, y, &|signals| algorithm.queue(&gpu, &kernel, signals)) }
        })?;
    }
    if run.step(CUFFT)? {
        let Ok(batch) = i32::try_from(batch) else {
            run.skip("cufftPlan1d takes fewer than 2^31 signals");
            return Ok(());
        };
        let plan = CudaFft::plan_1d(n as i32, cufftType::CUFFT_C2C, batch, stream.clone())?;
        run.check_and_time(&mut y, |y| cufft(&plan, &mut x, y, direction))?;
    }
    Ok(())
}

fn cufft(plan: &CudaFft, x: &mut CudaSlice<f32>, y: &mut CudaSlice<f32>, direction: FftDirection) -> Result<()> {
    let points = x.len() / 2;
    // SAFETY: any two floats are a float2, and both arrays start at a multiple of 8 bytes.
    let views = unsafe { x.transmute_mut::<float2>(points).zip(y.transmute_mut::<float2>(points)) };
    let (mut x, mut y) = views.ok_or_else(|| Error::failure("y is shorter than x"))?;
    Ok(plan.exec_c2c(&mut x, &mut y, direction)?)
}

/// The bytes of one spare array, or of Bluestein's three and its tables.
fn workspace([batch, n]: [f64; 2]) -> f64 {
    let length = padded_length((n as usize).min(MAX_LENGTH)) as f64;
    8.0 * length * if length == n { batch } else { 3.0 * batch + 4.0 }
}

/// One frequency in each signal, and each signal far quieter than the last: none may leak into its neighbour.
fn tones(batch: usize, n: usize) -> Vec<f32> {
    parallel::map(2 * batch * n, |index| {
        let (signal, i) = (index / 2 / n, index / 2 % n);
        let (sin, cos) = (TAU * ((7 * signal + 1) * i) as f64 / n as f64).sin_cos();
        ([cos, sin][index % 2] * 1e12_f64.powi(1 - signal as i32)) as f32
    })
}
