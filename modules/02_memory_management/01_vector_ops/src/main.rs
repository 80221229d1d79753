//! Element-wise arithmetic: with so little to compute, a kernel is as fast as it moves bytes.

use std::process::ExitCode;

use cudarc::cublas::{CudaBlas, sys};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut, PushKernelArg};
use half::f16;
use lesson::{Element, Expected, Library, Operation, Output, Result, Run, Rung, Step, Work, grid, parallel};

/// Each rung, with the elements that one of its threads takes.
const FLOAT_RUNGS: [(Rung, usize); 3] =
    [(lesson::rung!("1_scalar.cu"), 1), (lesson::rung!("2_float2.cu"), 2), (lesson::rung!("3_float4.cu"), 4)];
const HALF_RUNG: (Rung, usize) = (lesson::rung!("4_half2.cu").needs(5, 3), 8);
const CUBLAS: Step = Step::new("cublasSaxpy").needs(&[Library::Cublas]).baseline();
const THREADS: u32 = 256;

#[derive(Clone, Copy)]
struct Arithmetic {
    /// Defines the kernels' `OP`.
    flags: &'static [&'static str],
    on_cpu: fn(f64, f64) -> f64,
    /// The α for which cuBLAS's a + α·b is the same thing.
    alpha: Option<f32>,
}

const ADD: Arithmetic = Arithmetic { flags: &["-DOP=+"], on_cpu: |a, b| a + b, alpha: Some(1.0) };
const SUB: Arithmetic = Arithmetic { flags: &["-DOP=-"], on_cpu: |a, b| a - b, alpha: Some(-1.0) };
const MUL: Arithmetic = Arithmetic { flags: &["-DOP=*"], on_cpu: |a, b| a * b, alpha: None };

lesson::data_kinds!(Values { Special = "special" });

fn main() -> ExitCode {
    let operation = |name, arithmetic, gpu_size: usize| {
        Operation::new("N", move |run, [n]| elementwise(run, n, arithmetic))
            .named(name)
            .input::<f32>("a", "N")
            .input::<f32>("b", "N")
            .output::<f32>("c", "N")
            .output::<f16>("c_half", "N")
            .workspace(|[n]| 8.0 * n) // The inputs as halves, and cuBLAS's result.
            .on_gpu([[gpu_size]])
            .on_emulator([[1 << 16]])
            // Less than a vector, every kind of remainder, and a block less one and plus one.
            .edges([[1], [2], [3], [14], [255], [1024], [2049], [10007]])
            .edges([([SPECIAL.len().pow(2)], Values::Special)])
    };
    lesson::run!(operation("add", ADD, 1 << 28), operation("sub", SUB, 1 << 24), operation("mul", MUL, 1 << 24))
}

/// Zeros, subnormals and the largest values of both widths, infinities and NaN. The case pairs each with each.
const SPECIAL: [f32; 11] =
    [0.0, -0.0, 1.0, -0.3, 1e-40, 1e-7, 65504.0, f32::MAX, f32::INFINITY, -f32::INFINITY, f32::NAN];

fn elementwise(run: &mut Run, n: usize, Arithmetic { flags, on_cpu, alpha }: Arithmetic) -> Result<()> {
    let (a, b) = match run.kind()? {
        Some(Values::Special) => {
            (0..n).map(|i| (SPECIAL[i % SPECIAL.len()], SPECIAL[i / SPECIAL.len() % SPECIAL.len()])).unzip()
        }
        None => (run.input::<f32>("a", [n])?, run.input::<f32>("b", [n])?),
    };
    // One operation has one correctly rounded answer, so no error at all is allowed.
    let rounded = |a: f32, b: f32| on_cpu(a.into(), b.into()) as f32;
    let expected = || Expected::exact(parallel::map(n, |i| rounded(a[i], b[i])));

    let stream = run.stream();
    let (a_floats, b_floats) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    let mut c = run.output("c", [n], expected())?;
    run.work(Work::bytes(3 * a_floats.num_bytes()));
    run.solve(&[("a", &a), ("b", &b)], &mut c)?;
    for rung in FLOAT_RUNGS {
        run_rung(run, rung, flags, &a_floats, &b_floats, &mut c)?;
    }

    let [a_halves, b_halves] = [&a, &b].map(|floats| parallel::map(n, |i| f16::from_f32(floats[i])));
    let halves = parallel::map(n, |i| f16::from_f32(rounded(a_halves[i].into(), b_halves[i].into())));
    let mut c = run.output("c_half", [n], Expected::exact(halves))?;
    run_rung(run, HALF_RUNG, flags, &stream.clone_htod(&a_halves)?, &stream.clone_htod(&b_halves)?, &mut c)?;

    run.work(Work::bytes(3 * a_floats.num_bytes()));
    let Some(alpha) = alpha else { return run.copy_baseline() };
    if run.step(CUBLAS)? {
        let Ok(len) = i32::try_from(n) else {
            run.skip("cublasSaxpy takes fewer than 2^31 elements");
            return Ok(());
        };
        // axpy overwrites one of its inputs. It still reads two arrays and writes one.
        let mut c = run.in_place("c", [n], &a, expected())?;
        let blas = CudaBlas::new(stream.clone())?;
        run.check_and_time(&mut c, |c| axpy(&blas, &stream, len, alpha, &b_floats, c))?;
    }
    Ok(())
}

fn run_rung<T: Element>(
    run: &mut Run,
    (rung, per_thread): (Rung, usize),
    flags: &'static [&'static str],
    a: &CudaSlice<T>,
    b: &CudaSlice<T>,
    c: &mut Output<T>,
) -> Result<()> {
    let Some(kernel) = run.rung(rung.entry("elementwise").flags(flags))? else { return Ok(()) };
    let (stream, n) = (run.stream(), a.len());
    let config = grid::blocks(n.div_ceil(per_thread * THREADS as usize), THREADS)?;
    run.work(Work::bytes(3 * a.num_bytes()));
    // SAFETY: the arguments match the kernel's. Each array has n elements and starts an allocation, so it is aligned.
    run.check_and_time(c, |c| unsafe { stream.launch_builder(&kernel).arg(a).arg(b).arg(c).arg(&n).launch(config) })
}

/// y += α·x.
fn axpy(
    blas: &CudaBlas,
    stream: &CudaStream,
    n: i32,
    alpha: f32,
    x: &CudaSlice<f32>,
    y: &mut CudaSlice<f32>,
) -> Result<()> {
    let ((x, _reading), (y, _writing)) = (x.device_ptr(stream), y.device_ptr_mut(stream));
    // SAFETY: both arrays hold n floats.
    Ok(unsafe { sys::cublasSaxpy_v2(*blas.handle(), n, &alpha, x as _, 1, y as _, 1) }.result()?)
}
