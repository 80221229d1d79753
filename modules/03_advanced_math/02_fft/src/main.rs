//! The fast Fourier transform: each rung makes fewer trips through memory than the last.

mod ladder;
mod reference;
mod variants;

use std::f64::consts::TAU;
use std::process::ExitCode;

use cuda_kernels::internals::fft::{MAX_LENGTH, mixed_radix, padded_length};
use cuda_kernels::{Gpu, View, ViewMut};
use cudarc::cufft::sys::{cufftType, float2};
use cudarc::cufft::{CudaFft, FftDirection};
use cudarc::driver::CudaSlice;
use lesson::{Error, Library, Operation, Result, Run, Rung, Step, Work, parallel};

use ladder::Algorithm;

const CUFFT: Step = Step::new("cuFFT").needs(&[Library::Cufft]).baseline();
/// Whichever kernels the library picks for the length.
const LIBRARY: Step = Step::new("library");
const SWEPT: &[&str] = &["library", "cuFFT"];
/// Powers of two, lengths of small factors, and those with a large prime.
const LENGTHS: [usize; 24] = [
    12,
    60,
    100,
    127,
    256,
    343,
    500,
    768,
    1000,
    1001,
    1009,
    1920,
    2187,
    4096,
    4099,
    6000,
    10_000,
    16_384,
    44_100,
    65_536,
    65_537,
    100_000,
    1_000_000,
    1 << 22,
];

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
        .on_gpu([[1 << 16, 1024], [1 << 14, 4096], [64, 1 << 20], [1 << 16, 1000], [1 << 12, 16384]])
        .sweep(SWEPT, LENGTHS.map(|n| [(1 << 24) / n, n]))
        .sweep(SWEPT, [[1, 1000], [64, 1009], [1, 48_000]])
        .on_emulator([[8, 1024]])
        // Batches that end in the middle of a block; the longest signal of one pass; two passes of unlike radix.
        .edges([[1, 1], [3, 2], [67, 32], [3, 4096], [1, 8192], [1, 1 << 15]])
        // Lengths for Bluestein: the least, a prime, and one past a power of two.
        .edges([[5, 3], [2, 509], [1, 257]])
        // Stages: one of a large prime; two, of odd radices; one with a thread to spare; and passes of them.
        .edges([[131, 31], [7, 189], [3, 1000], [2, 154], [1, 18_000]])
        .edges([([3, 1024], Signal::Tones)]);
    let inverse = operation("inverse", FftDirection::Inverse)
        .on_gpu([[1 << 12, 1024], [1 << 12, 1009]])
        .on_emulator([[4, 1024], [2, 500]])
        .edges([[3, 2], [1, 1 << 15], [5, 3], [2, 41], [1, 8209]]);
    lesson::run!(forward, inverse, variants::real(), variants::images())
}

fn check_length(n: usize) -> Result<()> {
    if n > MAX_LENGTH {
        return Err(Error::input(format!("a signal may have 2^24 points at most, and N is {n}")));
    }
    Ok(())
}

fn fft(run: &mut Run, [batch, n]: [usize; 2], direction: FftDirection) -> Result<()> {
    check_length(n)?;
    let is_tones = run.kind()? == Some(Signal::Tones);
    let input = if is_tones { tones(batch, n) } else { run.input::<f32>("x", [batch, n, 2])? };
    let is_noise = !is_tones && run.file("x").is_none();
    let expected = reference::expected(&input, [1, n], direction, is_noise)?;

    let stream = run.stream();
    let mut x = stream.clone_htod(&input)?;
    let mut y = run.output("y", [batch, n, 2], expected)?;

    run.work(Work::bytes(2 * x.num_bytes()));
    run.solve(&[("x", &input)], &mut y)?;
    let (gpu, shape) = (Gpu::on_stream(&stream)?.fetching_compiler(), [batch, n, 2]);
    let signals = View::new(&x, shape)?;
    let fft = || match direction {
        FftDirection::Forward => cuda_kernels::fft(signals),
        FftDirection::Inverse => cuda_kernels::fft(signals).inverse(),
    };
    for algorithm in Algorithm::ladder(padded_length(n)) {
        let Some(kernel) = run.rung(algorithm.rung())? else { continue };
        run.check_and_time(&mut y, |y| {
            // The library turns any length into powers of two, and the rung transforms those.
            // SAFETY: the kernel is this algorithm's, or the user's file with the same parameters.
            unsafe { fft().run_with(&gpu, ViewMut::new(y, shape)?, &|signals| algorithm.queue(&gpu, &kernel, signals)) }
        })?;
    }
    let in_one_launch = mixed_radix(&gpu, n);
    if let Some(kernel) = in_one_launch.map(|program| run.rung(Rung::of(program))).transpose()?.flatten() {
        // SAFETY: the kernel is the library's own, or the user's file with the same parameters.
        unsafe { gpu.substitute(kernel.loaded()) };
        run.check_and_time(&mut y, |y| fft().run_in_stages(&gpu, ViewMut::new(y, shape)?))?;
    }
    // Elsewhere it would only repeat a rung.
    if (run.is_sweeping() || (in_one_launch.is_none() && !n.is_power_of_two())) && run.step(LIBRARY)? {
        run.check_and_time(&mut y, |y| fft().run(&gpu, ViewMut::new(y, shape)?))?;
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
