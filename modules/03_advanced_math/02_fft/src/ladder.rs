//! The rungs, and the launches that make each into a transform whose length is a power of two.

use std::sync::Arc;

use cudarc::cufft::FftDirection;
use cudarc::driver::{CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
use lesson::{Error, Kernel, Result, Rung, SourceFile};

pub const HEADERS: &[SourceFile] = &[lesson::source!("complex.cuh"), lesson::source!("small_fft.cuh")];
pub const THREADS: usize = 256;

/// `TILE` in 3_shared_memory.cu.
const SHARED_TILE: usize = 2048;
/// A longer signal takes passes of this radix, which leaves a tile 8 columns: 64 adjacent bytes.
const SHARED_RADIX: usize = 256;

#[derive(Clone, Copy)]
pub enum Algorithm {
    Radix2,
    Stockham,
    SharedMemory,
    Registers(Shape),
}

/// What 4_registers.cu is compiled for.
#[derive(Clone, Copy)]
pub struct Shape {
    log_n: u32,
    passes: u32,
    threads: usize,
    /// The points that a thread holds.
    points: usize,
}

impl Shape {
    fn for_length(n: usize) -> Self {
        let log_n = n.ilog2();
        let (passes, threads, points) = match log_n {
            // About √n points for each of √n threads, so that a team still reads whole sectors.
            0..=8 => (1, 128, 1 << log_n.div_ceil(2)),
            9..=10 => (1, 128, 32),
            11..=12 => (1, 256, 16),
            13 => (1, 256, 32),
            // Radices of at most 256 leave a block 16 columns, and those of at most 1024 leave it 8.
            14..=16 | 21..=24 => (log_n.div_ceil(8), 256, 16),
            _ => (log_n.div_ceil(10), 256, 32),
        };
        Self { log_n, passes, threads, points }
    }
}

impl Algorithm {
    /// The rungs for signals of `n` points, slowest first.
    pub fn ladder(n: usize) -> [Self; 4] {
        [Self::Radix2, Self::Stockham, Self::SharedMemory, Self::Registers(Shape::for_length(n))]
    }

    pub fn rung(self) -> Rung {
        let rung = match self {
            Self::Radix2 => lesson::rung!("1_radix2.cu"),
            Self::Stockham => lesson::rung!("2_stockham.cu"),
            Self::SharedMemory => lesson::rung!("3_shared_memory.cu"),
            Self::Registers(shape) => lesson::rung!("4_registers.cu")
                .define("LOG_N", shape.log_n.into())
                .define("PASSES", shape.passes.into())
                .define("THREADS", shape.threads as i64)
                .define("POINTS", shape.points as i64),
        };
        rung.headers(HEADERS)
    }
}

/// Transforms of `n` points, a power of two.
pub struct PowerOfTwo {
    launcher: Launcher,
    /// Passes that cannot work in place go to and fro between the output and this.
    spare: CudaSlice<f32>,
}

struct Launcher {
    stream: Arc<CudaStream>,
    algorithm: Algorithm,
    kernel: Kernel,
    n: usize,
}

impl PowerOfTwo {
    /// Makes room for up to `batch` signals at a time.
    ///
    /// # Safety
    /// `algorithm` must be for length `n`, and `kernel` must have the parameters and the launch shape of its rung.
    pub unsafe fn new(
        stream: &Arc<CudaStream>,
        algorithm: Algorithm,
        kernel: Kernel,
        [batch, n]: [usize; 2],
    ) -> Result<Self> {
        Ok(Self {
            launcher: Launcher { stream: stream.clone(), algorithm, kernel, n },
            spare: stream.alloc_zeros(2 * batch * n)?,
        })
    }

    /// Queues the transform of all the signals in `x`. Like cuFFT, it does not divide the inverse by `n`.
    pub fn run(&mut self, x: &CudaSlice<f32>, y: &mut CudaSlice<f32>, direction: FftDirection) -> Result<()> {
        let Self { launcher, spare } = self;
        if y.len() != x.len() || x.len() > spare.len() || !x.len().is_multiple_of(2 * launcher.n) {
            return Err(Error::failure("the arrays do not hold the signals that the FFT was planned for"));
        }
        let (points, sign) = (x.len() / 2, direction as i32 as f32);
        let passes = match launcher.algorithm {
            _ if launcher.n == 1 => return Ok(launcher.stream.memcpy_dtod(x, y)?),
            Algorithm::Radix2 => return launcher.in_place(x, y, points, sign),
            Algorithm::Stockham => launcher.n.ilog2(),
            Algorithm::SharedMemory if launcher.n <= SHARED_TILE => 1,
            Algorithm::SharedMemory => launcher.n.ilog2().div_ceil(SHARED_RADIX.ilog2()),
            Algorithm::Registers(shape) => shape.passes,
        };
        // Start with whichever array makes the last pass end in y.
        let (mut written, mut free) = if passes % 2 == 1 { (y, spare) } else { (spare, y) };
        launcher.pass(0, x, written, points, sign)?;
        for pass in 1..passes {
            launcher.pass(pass, written, free, points, sign)?;
            std::mem::swap(&mut written, &mut free);
        }
        Ok(())
    }
}

impl Launcher {
    fn in_place(&self, x: &CudaSlice<f32>, y: &mut CudaSlice<f32>, points: usize, sign: f32) -> Result<()> {
        let (bit_reverse, n) = (self.kernel.function("bit_reverse")?, self.n as u32);
        let mut launch = self.stream.launch_builder(&bit_reverse);
        // SAFETY: the arguments match the kernel's, and `run` has checked that both arrays hold `points` points.
        unsafe { launch.arg(x).arg(&mut *y).arg(&points).arg(&n).launch(blocks(points, THREADS, THREADS)) }?;
        for stage in 0..n.ilog2() {
            let done = 1_u32 << stage;
            let mut launch = self.stream.launch_builder(&self.kernel);
            // SAFETY: as above.
            unsafe {
                launch.arg(&mut *y).arg(&points).arg(&done).arg(&sign).launch(blocks(points, 2 * THREADS, THREADS))
            }?;
        }
        Ok(())
    }

    fn pass(&self, pass: u32, x: &CudaSlice<f32>, y: &mut CudaSlice<f32>, points: usize, sign: f32) -> Result<()> {
        let n = self.n as u32;
        let (parameters, config) = match self.algorithm {
            Algorithm::Registers(shape) => (vec![pass], blocks(points, shape.threads * shape.points, shape.threads)),
            Algorithm::SharedMemory => {
                let most = if self.n <= SHARED_TILE { n } else { SHARED_RADIX as u32 };
                let done = most.pow(pass);
                (vec![n, done, most.min(n / done)], blocks(points, SHARED_TILE, THREADS))
            }
            Algorithm::Radix2 | Algorithm::Stockham => (vec![n, 1 << pass], blocks(points, 2 * THREADS, THREADS)),
        };
        let mut launch = self.stream.launch_builder(&self.kernel);
        launch.arg(x).arg(y).arg(&points);
        for parameter in &parameters {
            launch.arg(parameter);
        }
        // SAFETY: the arguments match the kernel's, and `run` has checked that both arrays hold `points` points.
        unsafe { launch.arg(&sign).launch(config) }?;
        Ok(())
    }
}

/// A block of `threads` threads for every `per_block` points.
pub fn blocks(points: usize, per_block: usize, threads: usize) -> LaunchConfig {
    let grid_dim = (points.div_ceil(per_block) as u32, 1, 1);
    LaunchConfig { grid_dim, block_dim: (threads as u32, 1, 1), shared_mem_bytes: 0 }
}

#[cfg(test)]
mod tests {
    use cudarc::driver::CudaContext;
    use lesson::Random;

    use super::*;
    use crate::reference;

    /// The lesson takes three passes only past 2^20 points, which is too slow to emulate in a test.
    #[test]
    fn three_passes_give_the_same_transform() {
        cuda_emu::test(|| {
            let (batch, n, direction) = (3, 1024, FftDirection::Inverse);
            let algorithm = Algorithm::Registers(Shape { log_n: 10, passes: 3, threads: 64, points: 4 });
            let input: Vec<f32> = (0..2 * batch * n).map(|i| Random::new(0, "x").uniform(i) as f32 - 0.5).collect();
            let context = CudaContext::new(0)?;
            let stream = context.default_stream();
            // SAFETY: the kernel is the algorithm's own, for this length.
            let mut fft = unsafe { PowerOfTwo::new(&stream, algorithm, algorithm.rung().load(&context)?, [batch, n]) }?;
            let mut y = stream.alloc_zeros(input.len())?;
            fft.run(&stream.clone_htod(&input)?, &mut y, direction)?;
            reference::expected(&input, n, direction, true)?.check("y", &[batch, n, 2], &stream.clone_dtoh(&y)?)?;
            Ok(())
        });
    }
}
