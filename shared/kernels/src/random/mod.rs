//! Seeded random fills.

use cuda_kernels_runtime::grid;

use crate::handle::{Call, Operand};
use crate::{Error, Float, Gpu, Result, Scalar, ViewMut};

const THREADS: u32 = 256;

/// Uniform random numbers from `low` to `high`. Rounding to the array's type can give `high` itself.
pub fn random_uniform<'a>(low: f32, high: f32, seed: impl Into<Scalar<'a, u64>>) -> RandomFill<'a> {
    RandomFill { is_normal: false, start: low, scale: high - low, seed: seed.into(), offset: Scalar::Host(0) }
}

/// Normal random numbers with this mean and standard deviation. None lies beyond 5.8 deviations.
pub fn random_normal<'a>(mean: f32, deviation: f32, seed: impl Into<Scalar<'a, u64>>) -> RandomFill<'a> {
    RandomFill { is_normal: true, start: mean, scale: deviation, seed: seed.into(), offset: Scalar::Host(0) }
}

/// See [`random_uniform`] and [`random_normal`]. The generator is Philox4x32-10. A value depends only on the seed, the
/// offset and its element's row-major index, and is computed in `f32`.
#[must_use = "nothing happens until `run`"]
pub struct RandomFill<'a> {
    is_normal: bool,
    start: f32,
    scale: f32,
    seed: Scalar<'a, u64>,
    offset: Scalar<'a, u64>,
}

impl<'a> RandomFill<'a> {
    /// Chooses one of the seed's independent sequences, which is 0 otherwise. A step count will do.
    pub fn offset(self, offset: impl Into<Scalar<'a, u64>>) -> Self {
        Self { offset: offset.into(), ..self }
    }

    /// Queues it.
    pub fn run<T: Float>(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut call = gpu.call()?;
        let y = call.write("y", y.into())?;
        self.queue(call, y)
    }

    fn queue(self, mut call: Call<'a>, y: Operand) -> Result<()> {
        if !(self.start.is_finite() && self.scale.is_finite() && self.scale >= 0.0) {
            return Err(Error::argument(match self.is_normal {
                true => "the mean and the deviation must be finite, and the deviation not negative",
                false => "low must be at most high, and a finite distance from it",
            }));
        }
        let (gpu, seed, offset) = (call.gpu(), call.scalar("seed", self.seed)?, call.scalar("offset", self.offset)?);
        if y.is_empty() {
            return Ok(());
        }
        let kernel = gpu.load(&program!("random.cu").entry("random_fill").define("FLOAT", y.element.float_code()))?;
        let (config, y) = (grid::blocks(y.len().div_ceil(4 * THREADS as usize), THREADS)?, call.dense_output(y)?);
        // SAFETY: the arguments match the kernel's, and y is dense.
        unsafe {
            launch!(gpu, kernel, config, y.address, y.len(), seed, offset, self.is_normal, self.start, self.scale)
        }?;
        call.finish()
    }
}
