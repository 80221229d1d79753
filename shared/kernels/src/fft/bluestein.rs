//! Any length, by Bluestein's algorithm.
//!
//! Since jk = (j² + k² − (k − j)²) / 2, a transform is: multiply by the chirp exp(±πi j²/n), convolve with the chirp's
//! conjugate, and multiply by the chirp again. A convolution may be padded to any length, so FFTs of a power of two do it.

use cuda_kernels_runtime::{Program, grid};

use super::power_of_two::{FORWARD, HEADERS, POINT_BYTES, Signals};
use crate::handle::Call;
use crate::{Gpu, Result};

const PROGRAM: Program = program!("bluestein.cu").headers(HEADERS);
const THREADS: u32 = 256;

/// The power of two whose FFTs serve for `n` points: `n` itself, or one in which the convolution does not wrap around.
pub fn padded_length(n: usize) -> usize {
    if n.is_power_of_two() { n } else { (2 * n - 1).next_power_of_two() }
}

/// # Safety
/// The chirp must have room for `n` points, and the filter for `length`.
pub(super) unsafe fn make_tables(
    gpu: &Gpu,
    [chirp, filter]: [u64; 2],
    [n, length]: [usize; 2],
    sign: f32,
) -> Result<()> {
    let (kernel, config) =
        (gpu.load(&PROGRAM)?.function("make_tables")?, grid::blocks(length.div_ceil(THREADS as usize), THREADS)?);
    // SAFETY: the caller's promise, and the arguments match the kernel's.
    unsafe { launch!(gpu, kernel, config, chirp, filter, n as u32, length as u32, sign) }
}

/// A launch for each step, around any transform of a power of two: a lesson's rung.
///
/// # Safety
/// The signals must be live, and `power_of_two` must keep within the signals that it is given.
pub(super) unsafe fn queue(
    call: &mut Call,
    signals: Signals,
    power_of_two: &dyn Fn(Signals) -> Result<()>,
) -> Result<()> {
    let Signals { from: x, to: y, batch, n, sign } = signals;
    let (gpu, length) = (call.gpu(), padded_length(n));
    let kernel = gpu.load(&PROGRAM)?;
    let points = batch * length;
    let config = grid::blocks(points.div_ceil(4 * THREADS as usize), THREADS)?;
    // The filter goes through the first FFT as one more signal, so its spectrum costs no launch of its own.
    let (filter, padded_bytes) = ((points * POINT_BYTES) as u64, (points + length) * POINT_BYTES);
    let (chirp, a, b) = (call.scratch(n * POINT_BYTES)?, call.scratch(padded_bytes)?, call.scratch(padded_bytes)?);

    let multiply = |(from, from_length): (u64, usize), factors: u64, (to, to_length): (u64, usize)| {
        // SAFETY: the arguments match the kernel's, and there is a factor for each point of the shorter signal.
        unsafe {
            launch!(
                gpu,
                kernel,
                config,
                from,
                factors,
                to,
                points,
                length.ilog2(),
                from_length as u32,
                to_length as u32
            )
        }
    };
    // SAFETY: both tables were sized above.
    unsafe { make_tables(gpu, [chirp, a + filter], [n, length], sign) }?;
    multiply((x, n), chirp, (a, length))?;
    power_of_two(Signals { from: a, to: b, batch: batch + 1, n: length, sign: FORWARD })?;
    multiply((b, length), b + filter, (a, length))?;
    power_of_two(Signals { from: a, to: b, batch, n: length, sign: -FORWARD })?;
    multiply((b, length), chirp, (y, n))
}
