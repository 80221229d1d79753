//! Transpose: the order in which a warp touches memory decides its speed.

use std::process::ExitCode;

use cuda_kernels::internals::transpose::{HEADERS, VECTORIZED};
use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::{CudaBlas, sys};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut, LaunchConfig, PushKernelArg};
use lesson::{Expected, Library, Operation, Result, Run, Rung, Step, Work, grid, parallel};

/// Each rung, with the side of its tile and the shape of its block.
const RUNGS: [(Rung, usize, (u32, u32, u32)); 5] = [
    (lesson::rung!("1_naive.cu"), 32, (32, 8, 1)),
    (lesson::rung!("2_tiled.cu"), 32, (32, 8, 1)),
    (lesson::rung!("3_padded.cu"), 32, (32, 8, 1)),
    (lesson::rung!("4_swizzled.cu"), 32, (32, 8, 1)),
    (Rung::of(VECTORIZED), 64, (16, 16, 1)),
];
const CUBLAS: Step = Step::new("cublasSgeam").needs(&[Library::Cublas]).baseline();

/// Squares, and then ever flatter and taller.
const SWEEP: [[usize; 2]; 12] = [
    [256; 2],
    [1000; 2],
    [1023, 1025],
    [3000; 2],
    [4097; 2],
    [6000; 2],
    [768, 50257],
    [50257, 768],
    [100, 100_000],
    [1_000_000, 10],
    [3, 4_000_000],
    [4_000_000, 3],
];

lesson::data_kinds!(Values { Special = "special" });

fn main() -> ExitCode {
    let operation = Operation::new("RxC", transpose)
        .input::<f32>("x", "RxC")
        .output::<f32>("y", "CxR")
        .on_gpu([[16384, 16384], [8191, 8193]])
        .on_emulator([[256, 256]])
        .sweep(&["vectorized", "cublasSgeam"], SWEEP)
        // Ones and primes; very flat and very tall.
        .edges([[1, 1], [2, 3], [67, 131], [1, 4099], [4099, 1]])
        // Around both tiles. Floats move four at a time only if both dimensions are multiples of 4.
        .edges([[31, 33], [64, 64], [65, 63], [132, 200], [128, 130], [130, 128]])
        .edges([([68, 72], Values::Special)]);
    lesson::run!(operation)
}

fn transpose(run: &mut Run, [rows, cols]: [usize; 2]) -> Result<()> {
    let size = grid::as_ints([rows, cols])?;
    let mut input = run.input::<f32>("x", [rows, cols])?;
    if run.kind()? == Some(Values::Special) {
        let special = [-0.0, 1e-40, f32::MAX, f32::INFINITY, f32::NAN];
        input.iter_mut().step_by(7).zip(special.iter().cycle()).for_each(|(x, value)| *x = *value);
    }
    let expected = Expected::exact(parallel::map(input.len(), |i| input[i % rows * cols + i / rows]));

    let stream = run.stream();
    let x = stream.clone_htod(&input)?;
    let mut y = run.output("y", [cols, rows], expected)?;

    run.work(Work::bytes(2 * x.num_bytes()));
    run.solve(&[("x", &x)], &mut y)?;
    for (rung, tile, block_dim) in RUNGS {
        let Some(kernel) = run.rung(rung.headers(HEADERS))? else { continue };
        let config = LaunchConfig { block_dim, ..grid::blocks(rows.div_ceil(tile) * cols.div_ceil(tile), 1)? };
        // SAFETY: the arguments match the kernel's. Both arrays hold rows × cols floats, and are aligned.
        run.check_and_time(&mut y, |y| unsafe {
            stream.launch_builder(&kernel).arg(&x).arg(y).arg(&size[0]).arg(&size[1]).launch(config)
        })?;
    }
    if run.step(CUBLAS)? {
        let blas = CudaBlas::new(stream.clone())?;
        run.check_and_time(&mut y, |y| geam(&blas, &stream, &x, y, size))?;
    }
    Ok(())
}

/// cuBLAS's transpose is y = 1·xᵀ + 0·y. It is column-major, so it sees x as cols × rows and y as rows × cols.
fn geam(
    blas: &CudaBlas,
    stream: &CudaStream,
    x: &CudaSlice<f32>,
    y: &mut CudaSlice<f32>,
    [rows, cols]: [i32; 2],
) -> Result<()> {
    let ((x, _reading), (y, _writing)) = (x.device_ptr(stream), y.device_ptr_mut(stream));
    let (handle, x, y) = (*blas.handle(), x as *const f32, y as *mut f32);
    // SAFETY: both arrays hold rows × cols floats.
    let status = unsafe {
        sys::cublasSgeam(handle, CUBLAS_OP_T, CUBLAS_OP_N, rows, cols, &1.0, x, cols, &0.0, y, rows, y, rows)
    };
    Ok(status.result()?)
}
