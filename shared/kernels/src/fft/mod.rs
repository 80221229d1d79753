//! The fast Fourier transform.

pub mod bluestein;
pub mod power_of_two;

use crate::{Error, Gpu, Result, View, ViewMut, copy};
use power_of_two::{FORWARD, POINT_BYTES, Plan, Signals};

/// The most points in a signal.
pub const MAX_LENGTH: usize = 1 << 24;

/// `y[k] = Σ x[j]·exp(−2πi·jk/n)` for each signal of `x`, which is … × n × 2: a point is a real and an imaginary part.
///
/// `n` may be any length up to 2²⁴. A power of two is several times faster than another. Each power of two has a
/// kernel of its own, which the first call compiles.
pub fn fft<'a>(x: impl Into<View<'a, f32>>) -> Fft<'a> {
    Fft { x: x.into(), sign: FORWARD }
}

/// See [`fft`].
#[must_use = "nothing happens until `run`"]
pub struct Fft<'a> {
    x: View<'a, f32>,
    sign: f32,
}

impl<'a> Fft<'a> {
    /// Gives the exponent a plus sign. As in cuFFT it does not divide by n, so there and back multiplies by n.
    pub fn inverse(self) -> Self {
        Self { sign: -FORWARD, ..self }
    }

    /// Queues it. `y` has the shape of `x`.
    pub fn run(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, f32>>) -> Result<()> {
        // SAFETY: the plan is for the signals' length, and keeps within them.
        unsafe { self.run_with(gpu, y.into(), &|signals| Plan::for_length(signals.n).queue(gpu, signals)) }
    }

    /// With another way to transform signals whose length is a power of two above 1: a lesson's rung.
    ///
    /// # Safety
    /// It must keep within the signals that it is given, which are live until it returns.
    #[doc(hidden)]
    pub unsafe fn run_with(
        self,
        gpu: &'a Gpu,
        y: ViewMut<'a, f32>,
        power_of_two: &dyn Fn(Signals) -> Result<()>,
    ) -> Result<()> {
        let mut call = gpu.call()?;
        let (x, y) = (call.read("x", self.x)?, call.write("y", y)?);
        let &[.., n, 2] = x.shape() else { return Err(x.misfit("... x points x 2")) };
        y.must_be(x.shape())?;
        if n > MAX_LENGTH {
            return Err(Error::shape(format!("a signal may have 2^24 points at most, and those of x have {n}")));
        }
        if n == 1 || x.is_empty() {
            // SAFETY: both are this call's, and have one shape.
            return unsafe { copy::queue(gpu, x, y) };
        }
        let (x, y) = (call.dense_at(x, POINT_BYTES)?, call.dense_output_at(y, POINT_BYTES, false)?);
        let signals = Signals { from: x.address, to: y.address, batch: x.len() / (2 * n), n, sign: self.sign };
        if n.is_power_of_two() {
            power_of_two(signals)?;
        } else {
            // SAFETY: the caller's promise, and the signals are this call's.
            unsafe { bluestein::queue(&mut call, signals, power_of_two) }?;
        }
        call.finish()
    }
}
