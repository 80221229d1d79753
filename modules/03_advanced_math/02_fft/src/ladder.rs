//! The rungs, and the launches that make each of the first three into a transform whose length is a power of two.

use cuda_kernels::internals::fft::{HEADERS, Plan, Signals};
use cuda_kernels::{Gpu, Result};
use cudarc::driver::{LaunchConfig, PushKernelArg};
use lesson::{Kernel, Rung};

const THREADS: u32 = 256;
/// `TILE` in 3_shared_memory.cu.
const SHARED_TILE: u32 = 2048;
/// A longer signal takes passes of this radix, which leaves a tile 8 columns: 64 adjacent bytes.
const SHARED_RADIX: u32 = 256;

#[derive(Clone, Copy)]
pub enum Algorithm {
    Radix2,
    Stockham,
    SharedMemory,
    Registers(Plan),
}

impl Algorithm {
    /// The rungs for signals of `n` points, slowest first.
    pub fn ladder(n: usize) -> [Self; 4] {
        [Self::Radix2, Self::Stockham, Self::SharedMemory, Self::Registers(Plan::for_length(n))]
    }

    pub fn rung(self) -> Rung {
        let rung = match self {
            Self::Radix2 => lesson::rung!("1_radix2.cu"),
            Self::Stockham => lesson::rung!("2_stockham.cu"),
            Self::SharedMemory => lesson::rung!("3_shared_memory.cu"),
            Self::Registers(plan) => Rung::of(plan.program()),
        };
        rung.headers(HEADERS)
    }

    /// Queues the transform.
    ///
    /// # Safety
    /// The signals must be live and of the ladder's length, and `kernel` must have the parameters of this rung's.
    pub unsafe fn queue(self, gpu: &Gpu, kernel: &Kernel, signals: Signals) -> Result<()> {
        let (points, n, sign) = (signals.points(), signals.n as u32, signals.sign);
        let launch_pass = |from: u64, to: u64, parameters: &[u32], per_block: u32| {
            let mut launch = gpu.stream().launch_builder(kernel);
            launch.arg(&from).arg(&to).arg(&points);
            for parameter in parameters {
                launch.arg(parameter);
            }
            // SAFETY: the arguments match the kernel's, and both arrays hold `points` points.
            Ok(unsafe { launch.arg(&sign).launch(blocks(points, per_block)) }.map(drop)?)
        };
        match self {
            // SAFETY: the caller's promise.
            Self::Radix2 => unsafe { in_place(gpu, kernel, signals) },
            Self::Stockham => {
                signals.in_passes(gpu, n.ilog2(), &|pass, from, to| launch_pass(from, to, &[n, 1 << pass], 2 * THREADS))
            }
            Self::SharedMemory => {
                let radix = if n <= SHARED_TILE { n } else { SHARED_RADIX };
                signals.in_passes(gpu, n.ilog2().div_ceil(radix.ilog2()), &|pass, from, to| {
                    let done = radix.pow(pass);
                    launch_pass(from, to, &[n, done, radix.min(n / done)], SHARED_TILE)
                })
            }
            // SAFETY: the caller's promise.
            Self::Registers(plan) => unsafe {
                gpu.substitute(kernel.loaded());
                plan.queue(gpu, signals)
            },
        }
    }
}

/// # Safety
/// As for [`Algorithm::queue`].
unsafe fn in_place(gpu: &Gpu, kernel: &Kernel, signals: Signals) -> Result<()> {
    let (Signals { from: x, to: y, sign, .. }, points, n) = (signals, signals.points(), signals.n as u32);
    let (stream, bit_reverse) = (gpu.stream(), kernel.loaded().function("bit_reverse")?);
    // SAFETY: the arguments match the kernel's, and both arrays hold `points` points.
    unsafe {
        stream.launch_builder(&bit_reverse).arg(&x).arg(&y).arg(&points).arg(&n).launch(blocks(points, THREADS))
    }?;
    for stage in 0..n.ilog2() {
        let (done, config) = (1_u32 << stage, blocks(points, 2 * THREADS));
        // SAFETY: as above.
        unsafe { stream.launch_builder(kernel).arg(&y).arg(&points).arg(&done).arg(&sign).launch(config) }?;
    }
    Ok(())
}

/// A block for every `per_block` points.
fn blocks(points: usize, per_block: u32) -> LaunchConfig {
    let grid_dim = (points.div_ceil(per_block as usize) as u32, 1, 1);
    LaunchConfig { grid_dim, block_dim: (THREADS, 1, 1), shared_mem_bytes: 0 }
}

#[cfg(test)]
mod tests {
    use cudarc::cufft::FftDirection;
    use lesson::Random;

    use super::*;
    use crate::reference;

    /// The lesson takes three passes only past 2^20 points, which is too slow to emulate in a test.
    #[test]
    fn three_passes_give_the_same_transform() {
        cuda_emu::test(|| {
            let (shape @ [batch, n, _], plan) = ([3, 1024, 2], Plan { log_n: 10, passes: 3, threads: 64, points: 4 });
            let input: Vec<f32> = (0..2 * batch * n).map(|i| Random::new(0, "x").uniform(i) as f32 - 0.5).collect();
            let gpu = Gpu::new(0)?.fetching_compiler();
            let (x, mut y) = (gpu.upload(&input, shape)?, gpu.zeros(shape)?);
            // SAFETY: the plan is for this length.
            unsafe {
                cuda_kernels::fft(&x).inverse().run_with(&gpu, y.view_mut(), &|signals| plan.queue(&gpu, signals))
            }?;
            reference::expected(&input, [1, n], FftDirection::Inverse, true)?.check("y", &shape, &gpu.download(&y)?)?;
            Ok(())
        });
    }
}
