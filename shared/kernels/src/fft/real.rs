//! Transforms of real signals, which have half as many frequencies worth keeping.

use cuda_kernels_runtime::grid;

use super::mixed_radix::{self, HEADERS, Input};
use super::power_of_two::{FORWARD, POINT_BYTES, Signals};
use super::{check_length, queue};
use crate::handle::Operand;
use crate::{Gpu, Result, View, ViewMut};

/// The frequencies 0 to n / 2 of each real signal of `x`, which is … × n. The others are their conjugates.
pub fn rfft<'a>(x: impl Into<View<'a, f32>>) -> RealFft<'a> {
    RealFft { input: x.into(), is_inverse: false }
}

/// The real signals that have the frequencies `y`, times n. The output's shape says whether n is odd or even.
pub fn irfft<'a>(y: impl Into<View<'a, f32>>) -> RealFft<'a> {
    RealFft { input: y.into(), is_inverse: true }
}

/// See [`rfft`] and [`irfft`].
#[must_use = "nothing happens until `run`"]
pub struct RealFft<'a> {
    input: View<'a, f32>,
    is_inverse: bool,
}

impl<'a> RealFft<'a> {
    /// Queues it. The signals are … × n, for n from 1 to 2²⁴, and their frequencies … × (n / 2 + 1) × 2.
    pub fn run(self, gpu: &'a Gpu, output: impl Into<ViewMut<'a, f32>>) -> Result<()> {
        let (mut call, [from, to]) = (gpu.call()?, if self.is_inverse { ["y", "x"] } else { ["x", "y"] });
        let (from, to) = (call.read(from, self.input)?, call.write(to, output.into())?);
        let [x, y]: [Operand; 2] = if self.is_inverse { [to, from] } else { [from, to] };
        let &[ref outer @ .., n @ (1..)] = x.shape() else {
            return Err(x.misfit("... x points, of which there are some"));
        };
        y.must_be([outer, &[n / 2 + 1, 2]].concat())?;
        check_length(n)?;
        if x.is_empty() {
            return Ok(());
        }
        let (from, to) =
            (call.dense_at(from, POINT_BYTES)?.address, call.dense_output_at(to, POINT_BYTES, false)?.address);
        let (batch, is_even) = (x.len() / n, n % 2 == 0);
        let sign = if self.is_inverse { -FORWARD } else { FORWARD };
        let signals = Signals { from, to, batch, n: if is_even { n / 2 } else { n }, sign };
        let step = |name: &str, from: u64, to: u64| {
            let jobs = batch * if is_even { signals.n / 2 + 1 } else { n };
            let kernel = gpu.load(&program!("real.cu").headers(HEADERS).entry("from_pairs"))?.function(name)?;
            // SAFETY: the arguments match the kernel's, and each use below gives it arrays of its lengths.
            unsafe { launch!(gpu, kernel, grid::blocks(jobs.div_ceil(256), 256)?, from, to, jobs, signals.n as u32) }
        };
        let bytes = signals.points() * POINT_BYTES;
        // SAFETY: the arrays are this call's, and the scratch memory has room for the complex signals.
        unsafe {
            match (self.is_inverse, is_even) {
                (false, true) if mixed_radix::has_one_pass(gpu, signals.n) => {
                    mixed_radix::queue(&mut call, signals, 1, Input::Pairs)?
                }
                (false, true) => {
                    let pairs = call.scratch(bytes)?;
                    queue(&mut call, Signals { to: pairs, ..signals })?;
                    step("from_pairs", pairs, to)?;
                }
                (false, false) => mixed_radix::queue(&mut call, signals, 1, Input::Real)?,
                (true, true) => {
                    let pairs = call.scratch(bytes)?;
                    step("to_pairs", from, pairs)?;
                    queue(&mut call, Signals { from: pairs, ..signals })?;
                }
                (true, false) => {
                    let (spectrum, complex) = (call.scratch(bytes)?, call.scratch(bytes)?);
                    step("mirror", from, spectrum)?;
                    queue(&mut call, Signals { from: spectrum, to: complex, ..signals })?;
                    step("real_parts", complex, to)?;
                }
            }
        }
        call.finish()
    }
}
