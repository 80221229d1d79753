//! Any length, by Bluestein's algorithm.
//!
//! Since jk = (j² + k² − (k − j)²) / 2, a transform is: multiply by the chirp exp(±πi j²/n), convolve with the chirp's
//! conjugate, and multiply by the chirp again. A convolution may be padded to any length, so FFTs of a power of two do it.

use cuda_kernels_runtime::grid;

use super::power_of_two::{FORWARD, HEADERS, POINT_BYTES, Signals};
use crate::Result;
use crate::handle::Call;

const THREADS: u32 = 256;

/// The power of two whose FFTs serve for `n` points: `n` itself, or one in which the convolution does not wrap around.
pub fn padded_length(n: usize) -> usize {
    if n.is_power_of_two() { n } else { (2 * n - 1).next_power_of_two() }
}

/// # Safety
/// The signals must be live, and `power_of_two` must keep within the signals that it is given.
pub(super) unsafe fn queue(
    call: &mut Call,
    signals: Signals,
    power_of_two: &dyn Fn(Signals) -> Result<()>,
) -> Result<()> {
    let Signals { from: x, to: y, batch, n, sign } = signals;
    let (gpu, length) = (call.gpu(), padded_length(n));
    let kernel = gpu.load(&program!("bluestein.cu").headers(HEADERS))?;
    let (points, make_tables) = (batch * length, kernel.function("make_tables")?);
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
    let by_point = grid::blocks(length.div_ceil(THREADS as usize), THREADS)?;
    // SAFETY: the arguments match the kernel's, and both tables were sized above.
    unsafe { launch!(gpu, make_tables, by_point, chirp, a + filter, n as u32, length as u32, sign) }?;
    multiply((x, n), chirp, (a, length))?;
    power_of_two(Signals { from: a, to: b, batch: batch + 1, n: length, sign: FORWARD })?;
    multiply((b, length), b + filter, (a, length))?;
    power_of_two(Signals { from: a, to: b, batch, n: length, sign: -FORWARD })?;
    multiply((b, length), chirp, (y, n))
}
