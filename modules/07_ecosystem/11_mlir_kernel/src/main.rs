//! MLIR: a compiler as a chain of small rewrites, each from one dialect to a lower one.

mod lowering;

use std::process::ExitCode;

use cudarc::driver::{LaunchConfig, PushKernelArg};
use lesson::{Result, Run, Step, grid, source};
use lowering::{FROM_GPU, FROM_LINALG, lower};
use walkthrough::{Add, Matmul, Softmax};

const LINALG_ADD: Step = Step::new("linalg_add").written_in(source!("1_linalg_add.mlir"));
const INTERCHANGED: Step = Step::new("interchanged").written_in(source!("2_interchanged.mlir"));
const SOFTMAX: Step = Step::new("mlir").written_in(source!("3_softmax.mlir"));
const TILED: Step = Step::new("tiled").written_in(source!("4_tiled.mlir"));

const TILE: usize = 64;
const TALLEST_GRID: u32 = 65535;

fn main() -> ExitCode {
    lesson::run!(walkthrough::add(add), walkthrough::softmax(softmax), walkthrough::matmul(matmul))
}

fn add(run: &mut Run, Add { shape, inputs: [a, b], c }: &mut Add) -> Result<()> {
    for step in [LINALG_ADD, INTERCHANGED] {
        if !run.step(step)? {
            continue;
        }
        let lowered = lower(run, &[("matrix", *shape)], 3, &FROM_LINALG)?;
        // The passes chose the launch too.
        let (kernel, config, stream) = (&lowered.kernel, lowered.launch()?, run.stream());
        if fits(run, config) {
            // SAFETY: the kernel takes the three arrays, and was compiled for their shape.
            run.check_and_time(c, |c| unsafe {
                stream.launch_builder(kernel).arg(&*a).arg(&*b).arg(c).launch(config)
            })?;
        }
    }
    Ok(())
}

fn softmax(run: &mut Run, Softmax { shape, x, y }: &mut Softmax) -> Result<()> {
    if !run.step(SOFTMAX)? {
        return Ok(());
    }
    let (kernel, stream) = (lower(run, &[("matrix", *shape)], 2, &FROM_GPU)?.kernel, run.stream());
    let config = grid::blocks(shape[0], 256)?;
    // SAFETY: the kernel takes the two arrays, and was compiled for their shape.
    run.check_and_time(y, |y| unsafe { stream.launch_builder(&kernel).arg(&*x).arg(y).launch(config) })
}

fn matmul(run: &mut Run, Matmul { size, inputs: [a, b], c }: &mut Matmul) -> Result<()> {
    let [m, n, k] = *size;
    let grid_dim = (n.div_ceil(TILE) as u32, m.div_ceil(TILE) as u32, 1);
    let config = LaunchConfig { grid_dim, block_dim: (16, 16, 1), shared_mem_bytes: 0 };
    if !run.step(TILED)? || !fits(run, config) {
        return Ok(());
    }
    let (kernel, stream) =
        (lower(run, &[("a", [m, k]), ("b", [n, k]), ("c", [m, n])], 3, &FROM_GPU)?.kernel, run.stream());
    // SAFETY: the kernel takes the three arrays, and was compiled for their shapes.
    run.check_and_time(c, |c| unsafe { stream.launch_builder(&kernel).arg(&*a).arg(&*b).arg(c).launch(config) })
}

/// Skips the open row if no device takes its grid.
fn fits(run: &mut Run, config: LaunchConfig) -> bool {
    let height = config.grid_dim.1;
    if height > TALLEST_GRID {
        run.skip(format!("its grid would be {height} blocks tall, and the limit is {TALLEST_GRID}"));
    }
    height <= TALLEST_GRID
}
