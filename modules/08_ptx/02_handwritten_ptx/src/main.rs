//! PTX by hand: read what the compiler writes, then write it yourself and give it straight to the driver.

mod listing;

use std::process::ExitCode;

use cudarc::driver::{CudaFunction, CudaSlice, PushKernelArg};
use cudarc::nvrtc::Ptx;
use lesson::{Error, Expected, Operation, Result, Run, Rung, Step, Work, grid, parallel};

const COMPILED: Rung = lesson::rung!("1_compiled.cu").baseline();
const HANDWRITTEN: Rung = lesson::rung!("2_handwritten.ptx");
const VECTORIZED: Rung = lesson::rung!("3_vectorized.ptx");

const A: f32 = 1.7;
const THREADS: usize = 256;

fn main() -> ExitCode {
    let operation = Operation::new("N", saxpy)
        .input::<f32>("x", "N")
        .input::<f32>("y", "N")
        .output::<f32>("z", "N")
        .on_gpu([[1 << 26]])
        .on_emulator([[1 << 16]])
        // Every remainder of 4, and a block of each kernel plus one.
        .edges([[1], [2], [3], [4], [257], [1025], [1031]]);
    lesson::run!(operation)
}

fn saxpy(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (x, y) = (run.input::<f32>("x", [n])?, run.input::<f32>("y", [n])?);
    // A fused multiply-add rounds once, which is all that the check allows.
    let exact = parallel::map(n, |i| f64::from(A) * f64::from(x[i]) + f64::from(y[i]));
    let mut z = run.output("z", [n], Expected::close(exact, f64::EPSILON, 0.0))?;

    let stream = run.stream();
    let (x, y) = (stream.clone_htod(&x)?, stream.clone_htod(&y)?);
    let launch = |kernel: &CudaFunction, per_thread: usize, z: &mut CudaSlice<f32>| {
        let config = grid::blocks(n.div_ceil(THREADS * per_thread), THREADS as u32)?;
        // SAFETY: the arguments match the kernel's, and the three buffers are aligned and hold n floats.
        Ok::<_, Error>(unsafe { stream.launch_builder(kernel).arg(&A).arg(&x).arg(&y).arg(z).arg(&n).launch(config) }?)
    };

    run.work(Work::bytes(3 * x.num_bytes()));
    run.solve(&[("x", &x), ("y", &y), ("a", &A)], &mut z)?;
    for (rung, per_thread) in [(COMPILED, 1), (HANDWRITTEN, 1), (VECTORIZED, 4)] {
        let Some(kernel) = run.rung(rung)? else { continue };
        if rung == COMPILED && run.is_first_case() {
            run.note(listing::annotated(rung.file())?);
        }
        run.check_and_time(&mut z, |z| launch(&kernel, per_thread, z))?;
    }

    // All that a program of your own needs to run PTX: no compiler and no toolkit, only the driver.
    if run.step(Step::new("loaded_directly"))? {
        let module = stream.context().load_module(Ptx::from_src(include_str!("../kernels/3_vectorized.ptx")))?;
        let kernel = module.load_function("vectorized")?;
        run.check_and_time(&mut z, |z| launch(&kernel, 4, z))?;
    }
    Ok(())
}
