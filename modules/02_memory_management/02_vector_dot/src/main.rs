//! A dot product: many threads and one result, so the fewer that go to it the better.

use std::process::ExitCode;

use cudarc::cublas::{CudaBlas, sys};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut, PushKernelArg};
use lesson::{Library, Operation, Result, Run, Rung, Step, Sum, Work, grid};

/// A rung, and how it divides the elements up.
struct Shape {
    rung: Rung,
    threads: u32,
    per_thread: usize,
    per_atomic: usize,
}

const RUNGS: [Shape; 5] = [
    Shape { rung: lesson::rung!("1_per_element.cu"), threads: 256, per_thread: 1, per_atomic: 1 },
    Shape { rung: lesson::rung!("2_per_warp.cu"), threads: 256, per_thread: 1, per_atomic: 32 },
    Shape { rung: lesson::rung!("3_per_block.cu"), threads: 256, per_thread: 1, per_atomic: 256 },
    Shape { rung: lesson::rung!("4_coarsened.cu"), threads: 512, per_thread: 32, per_atomic: 512 * 32 },
    Shape { rung: lesson::rung!("5_vectorized.cu"), threads: 512, per_thread: 32, per_atomic: 512 * 32 },
];
const CUBLAS: Step = Step::new("cublasSdot").needs(&[Library::Cublas]).baseline();

impl Shape {
    /// The most additions that a product passes through: its thread's, ten steps of shuffles, and the atomics.
    fn depth(&self, n: usize) -> usize {
        n.min(self.per_thread + 10 + n.div_ceil(self.per_atomic))
    }
}

fn main() -> ExitCode {
    let operation = Operation::new("N", dot)
        .input::<f32>("a", "N")
        .input::<f32>("b", "N")
        .output::<f32>("result", "1")
        .on_gpu([[1 << 28]])
        .on_gpu([([50_000_017], Sum::INTEGERS)])
        .on_emulator([[1 << 16]])
        // Around a warp, a small block and a large one.
        .edges([[1], [3], [31], [33], [256], [257], [10007]])
        .edges([16383, 16384, 16385, 40009].map(|n| ([n], Sum::INTEGERS)));
    lesson::run!(operation)
}

fn dot(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (a, b) = (Sum::input(run, "a", n)?, Sum::input(run, "b", n)?);
    let sum = Sum::of(run, n, |i| f64::from(a[i]) * f64::from(b[i]));

    let stream = run.stream();
    let (a, b) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
    run.work(Work::bytes(2 * a.num_bytes()));
    run.solve(&[("a", &a), ("b", &b)], &mut run.output("result", [1], sum.expected(n))?)?;
    for shape in &RUNGS {
        let Some(kernel) = run.rung(shape.rung)? else { continue };
        let config = grid::blocks(n.div_ceil(shape.threads as usize * shape.per_thread), shape.threads)?;
        let mut result = run.output("result", [1], sum.expected(shape.depth(n)))?;
        run.check_and_time(&mut result, |result| {
            stream.memset_zeros(result)?;
            // SAFETY: the arguments match the kernel's. Both arrays hold n floats and start an allocation.
            unsafe { stream.launch_builder(&kernel).arg(&a).arg(&b).arg(result).arg(&n).launch(config) }
        })?;
    }

    if run.step(CUBLAS)? {
        let Ok(len) = i32::try_from(n) else {
            run.skip("cublasSdot takes fewer than 2^31 elements");
            return Ok(());
        };
        // Like the rungs, it is to leave its result on the device, and it is held to the last rung's tolerance.
        let blas = CudaBlas::new(stream.clone())?;
        blas.set_pointer_mode(sys::cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE)?;
        let [.., last] = &RUNGS;
        let mut result = run.output("result", [1], sum.expected(last.depth(n)))?;
        run.check_and_time(&mut result, |result| sdot(&blas, &stream, len, [&a, &b], result))?;
    }
    Ok(())
}

fn sdot(
    blas: &CudaBlas,
    stream: &CudaStream,
    n: i32,
    inputs: [&CudaSlice<f32>; 2],
    result: &mut CudaSlice<f32>,
) -> Result<()> {
    let [(a, _reading_a), (b, _reading_b)] = inputs.map(|input| input.device_ptr(stream));
    let (result, _writing) = result.device_ptr_mut(stream);
    // SAFETY: both inputs hold n floats, and the handle is set to write its result to device memory.
    Ok(unsafe { sys::cublasSdot_v2(*blas.handle(), n, a as _, 1, b as _, 1, result as _) }.result()?)
}
