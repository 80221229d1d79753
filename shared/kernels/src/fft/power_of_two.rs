//! Transforms whose length is a power of two.

use cuda_kernels_runtime::{Program, SourceFile, grid};

use crate::{Gpu, Result};

/// What the FFT lesson's other rungs share with the library's.
pub const HEADERS: &[SourceFile] = &[source!("complex.cuh"), source!("small_fft.cuh")];
/// The sign of the exponent.
pub(super) const FORWARD: f32 = -1.0;
pub(super) const POINT_BYTES: usize = 8;

/// One transform of a dense batch.
#[derive(Clone, Copy)]
pub struct Signals {
    /// The input's address.
    pub from: u64,
    /// The output's address.
    pub to: u64,
    /// How many signals there are.
    pub batch: usize,
    /// The points of each.
    pub n: usize,
    /// Of the exponent.
    pub sign: f32,
}

impl Signals {
    /// Those of the whole batch.
    pub fn points(&self) -> usize {
        self.batch * self.n
    }

    /// Calls `launch` with each pass's number, input and output. Passes cannot work in place, so they go to and fro
    /// between the output and scratch memory, starting with whichever makes the last end in the output.
    pub fn in_passes(&self, gpu: &Gpu, passes: u32, launch: &dyn Fn(u32, u64, u64) -> Result<()>) -> Result<()> {
        let mut call = gpu.call()?;
        let spare = if passes > 1 { call.scratch(self.points() * POINT_BYTES)? } else { 0 };
        let written_by = |pass: u32| if (passes - pass) % 2 == 1 { self.to } else { spare };
        (0..passes)
            .try_for_each(|pass| launch(pass, pass.checked_sub(1).map_or(self.from, written_by), written_by(pass)))
    }
}

/// What `registers.cu` is compiled for.
#[derive(Clone, Copy)]
pub struct Plan {
    /// A signal has 2 to this power points.
    pub log_n: u32,
    /// The trips through global memory.
    pub passes: u32,
    /// Of a block.
    pub threads: u32,
    /// The points that a thread holds.
    pub points: u32,
}

impl Plan {
    /// The fastest for `n` points, a power of two.
    pub fn for_length(n: usize) -> Self {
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

    /// The top rung of the FFT lesson.
    pub fn program(self) -> Program {
        let program = program!("registers.cu").headers(HEADERS);
        let program = program.define("LOG_N", self.log_n.into()).define("PASSES", self.passes.into());
        program.define("THREADS", self.threads.into()).define("POINTS", self.points.into())
    }

    /// Queues the transform.
    ///
    /// # Safety
    /// The signals must be live, and of this plan's length.
    pub unsafe fn queue(self, gpu: &Gpu, signals: Signals) -> Result<()> {
        let (kernel, points) = (gpu.load(&self.program())?, signals.points());
        let config = grid::blocks(points.div_ceil((self.threads * self.points) as usize), self.threads)?;
        // SAFETY: the caller's promise, and the arguments match the kernel's.
        let launch = |pass, from, to| unsafe { launch!(gpu, kernel, config, from, to, points, pass, signals.sign) };
        signals.in_passes(gpu, self.passes, &launch)
    }
}
