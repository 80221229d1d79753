//! CUDA from Python: PyCUDA drives the same C++ that cudarc does, and Numba compiles the Python itself.

mod launcher;
mod python;

use std::process::ExitCode;

use cudarc::driver::{LaunchConfig, PushKernelArg};
use lesson::{Result, Run, Rung, grid, rung};
use python::PACKAGES;
use walkthrough::{Matmul, Softmax};

const SOFTMAX: Rung = rung!("softmax.cu").named("cudarc");
const MATMUL: Rung = rung!("matmul.cu").named("cudarc");

const TILE: usize = 64;

fn main() -> ExitCode {
    lesson::run!(walkthrough::softmax(softmax), walkthrough::matmul(matmul))
}

fn softmax(run: &mut Run, Softmax { shape, x, y }: &mut Softmax) -> Result<()> {
    if let Some(kernel) = run.rung(SOFTMAX)? {
        let (stream, config, columns) = (run.stream(), grid::blocks(shape[0], 256)?, shape[1] as i32);
        // SAFETY: the arguments match the kernel's, and both arrays have this shape.
        run.check_and_time(y, |y| unsafe {
            stream.launch_builder(&kernel).arg(&*x).arg(y).arg(&columns).launch(config)
        })?;
    }
    PACKAGES.iter().try_for_each(|package| package.run(run, SOFTMAX.file(), &[(x, *shape)], (y, *shape)))
}

fn matmul(run: &mut Run, Matmul { size, inputs: [a, b], c }: &mut Matmul) -> Result<()> {
    let ([m, n, k], ints) = (*size, grid::as_ints(*size)?);
    if let Some(kernel) = run.rung(MATMUL)? {
        let config = LaunchConfig { block_dim: (16, 16, 1), ..grid::blocks(m.div_ceil(TILE) * n.div_ceil(TILE), 1)? };
        let (stream, [m, n, k]) = (run.stream(), &ints);
        // SAFETY: the arguments match the kernel's, and the arrays have these sizes.
        run.check_and_time(c, |c| unsafe {
            stream.launch_builder(&kernel).arg(&*a).arg(&*b).arg(c).arg(m).arg(n).arg(k).launch(config)
        })?;
    }
    PACKAGES.iter().try_for_each(|package| package.run(run, MATMUL.file(), &[(a, [m, k]), (b, [n, k])], (c, [m, n])))
}
