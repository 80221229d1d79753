//! The fast Fourier transform.

pub mod bluestein;
pub mod mixed_radix;
pub mod power_of_two;
mod real;
mod stages;

use cuda_kernels_runtime::{ElementType, Layout};

use crate::handle::{Call, Operand};
use crate::{Error, Gpu, Result, View, ViewMut, copy};
use mixed_radix::Input;
use power_of_two::{FORWARD, POINT_BYTES, Plan, Signals};
pub use real::{RealFft, irfft, rfft};

/// The most points in a signal.
pub const MAX_LENGTH: usize = 1 << 24;
/// The most in an image, which the kernels count in 32 bits.
const MAX_AREA: usize = 1 << 30;

/// `y[k] = Σ x[j]·exp(−2πi·jk/n)` for each signal of `x`, which is … × n × 2: a point is a real and an imaginary part.
///
/// `n` may be any length up to 2²⁴. One with a prime factor over 31 is several times slower than another. Each length has
/// kernels of its own, which the first call compiles.
pub fn fft<'a>(x: impl Into<View<'a, f32>>) -> Fft<'a> {
    Fft { x: x.into(), sign: FORWARD, has_two_dimensions: false }
}

/// The same along both the rows and the columns of each image of `x`, which is … × height × width × 2.
pub fn fft2<'a>(x: impl Into<View<'a, f32>>) -> Fft<'a> {
    Fft { has_two_dimensions: true, ..fft(x) }
}

/// See [`fft`] and [`fft2`].
#[must_use = "nothing happens until `run`"]
pub struct Fft<'a> {
    x: View<'a, f32>,
    sign: f32,
    has_two_dimensions: bool,
}

impl<'a> Fft<'a> {
    /// Gives the exponent a plus sign. As in cuFFT it does not divide by n, so there and back multiplies by n.
    pub fn inverse(self) -> Self {
        Self { sign: -FORWARD, ..self }
    }

    /// Queues it. `y` has the shape of `x`.
    pub fn run(self, gpu: &'a Gpu, y: impl Into<ViewMut<'a, f32>>) -> Result<()> {
        // SAFETY: the signals are the call's.
        self.run_by(gpu, y.into(), &|call, signals| unsafe { queue(call, signals) })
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
        self.run_by(gpu, y, &|call, signals| match signals.n.is_power_of_two() {
            true => power_of_two(signals),
            // SAFETY: the caller's promise, and the signals are the call's.
            false => unsafe { bluestein::queue(call, signals, power_of_two) },
        })
    }

    /// By the rung `mixed_radix`, whatever the length.
    #[doc(hidden)]
    pub fn run_in_stages(self, gpu: &'a Gpu, y: ViewMut<'a, f32>) -> Result<()> {
        // SAFETY: the signals are the call's.
        self.run_by(gpu, y, &|call, signals| unsafe { mixed_radix::queue(call, signals, 1, Input::Points) })
    }

    /// `rows` transforms dense signals of more than one point.
    fn run_by(self, gpu: &'a Gpu, y: ViewMut<'a, f32>, rows: &dyn Fn(&mut Call, Signals) -> Result<()>) -> Result<()> {
        let mut call = gpu.call()?;
        let (x, y) = (call.read("x", self.x)?, call.write("y", y)?);
        let [height, width] = match (x.shape(), self.has_two_dimensions) {
            (&[.., width, 2], false) => [1, width],
            (&[.., height, width, 2], true) => [height, width],
            (_, false) => return Err(x.misfit("... x points x 2")),
            (_, true) => return Err(x.misfit("... x height x width x 2")),
        };
        y.must_be(x.shape())?;
        check_length(height.max(width))?;
        if height * width > MAX_AREA {
            return Err(Error::shape(format!(
                "an image may have 2^30 points at most, and those of x have {}",
                height * width
            )));
        } else if height * width == 1 || x.is_empty() {
            // SAFETY: both are this call's, and have one shape.
            return unsafe { copy::queue(gpu, x, y) };
        }
        let (x, y) = (call.dense_at(x, POINT_BYTES)?, call.dense_output_at(y, POINT_BYTES, false)?);
        // An image of one column is a row.
        let [height, n] = if width == 1 { [1, height] } else { [height, width] };
        let (batch, sign) = (x.len() / (2 * height * n), self.sign);
        let images = Signals { from: x.address, to: y.address, batch, n: height * n, sign };
        // SAFETY: both are this call's, and hold that many dense images.
        if unsafe { mixed_radix::queue_small_images(gpu, images, height) }? {
            return call.finish();
        }
        rows(&mut call, Signals { batch: batch * height, n, ..images })?;
        if height > 1 {
            // SAFETY: y is this call's, and holds that many dense images.
            unsafe {
                columns(&mut call, Signals { from: y.address, to: y.address, batch, n: height, sign: self.sign }, n)
            }?;
        }
        call.finish()
    }
}

fn check_length(n: usize) -> Result<()> {
    if n > MAX_LENGTH {
        return Err(Error::shape(format!("a signal may have 2^24 points at most, and those of x have {n}")));
    }
    Ok(())
}

/// The fastest way for dense signals.
///
/// # Safety
/// They must be live.
unsafe fn queue(call: &mut Call, signals: Signals) -> Result<()> {
    let (gpu, n) = (call.gpu(), signals.n);
    // SAFETY: the caller's promise.
    unsafe {
        if n == 1 {
            let points = |address| points_at(address, &[signals.batch]);
            return copy::queue(gpu, points(signals.from)?, points(signals.to)?);
        }
        match n.is_power_of_two().then(|| Plan::for_length(n)) {
            Some(plan) if plan.passes == 1 || !mixed_radix::has_one_pass(gpu, n) => plan.queue(gpu, signals),
            _ => mixed_radix::queue(call, signals, 1, Input::Points),
        }
    }
}

/// Transforms the columns of images, in place.
///
/// # Safety
/// They must be live, dense and `width` points wide.
unsafe fn columns(call: &mut Call, images: Signals, width: usize) -> Result<()> {
    let Signals { to, batch, n, sign, .. } = images;
    // SAFETY: the caller's promise, and both turned copies have room for the images.
    unsafe {
        if mixed_radix::can_stride(call.gpu(), n) {
            return mixed_radix::queue(call, images, width, Input::Points);
        }
        // Bluestein's convolution takes only rows.
        let (bytes, upright) = (images.points() * width * POINT_BYTES, points_at(to, &[batch, n, width])?);
        let (before, after) = (call.scratch(bytes)?, call.scratch(bytes)?);
        let turned = Operand { layout: upright.layout.transposed(), ..upright };
        copy::queue(call.gpu(), turned, points_at(before, turned.shape())?)?;
        queue(call, Signals { from: before, to: after, batch: batch * width, n, sign })?;
        copy::queue(call.gpu(), points_at(after, turned.shape())?, turned)
    }
}

/// For a copy, which moves a point as one element.
fn points_at(address: u64, shape: &[usize]) -> Result<Operand> {
    Ok(Operand { name: "points", address, element: ElementType::U64, layout: Layout::dense(shape)? })
}
