//! Any length, by Bluestein's algorithm.
//!
//! Since jk = (j² + k² − (k − j)²) / 2, a transform is: multiply by the chirp exp(±πi j²/n), convolve with the chirp's
//! conjugate, and multiply by the chirp again. A convolution may be padded to any length, so FFTs of a power of two do it.

use std::f64::consts::PI;
use std::sync::Arc;

use cudarc::cufft::FftDirection;
use cudarc::driver::{CudaSlice, CudaStream, PushKernelArg};
use lesson::{Error, Kernel, Result, Rung, parallel};

use crate::ladder::{HEADERS, PowerOfTwo, THREADS, blocks};

const MULTIPLY: Rung = lesson::rung!("bluestein.cu").headers(HEADERS);

/// The power of two whose FFTs serve for `n` points: `n` itself, or one in which the convolution does not wrap around.
pub fn padded_length(n: usize) -> usize {
    if n.is_power_of_two() { n } else { (2 * n - 1).next_power_of_two() }
}

pub struct Bluestein {
    fft: PowerOfTwo,
    multiply: Kernel,
    batch: usize,
    chirp: CudaSlice<f32>,
    /// The spectrum of the chirp's conjugate, divided by the padded length for the inverse FFT's sake.
    filter: CudaSlice<f32>,
    padded: [CudaSlice<f32>; 2],
}

impl Bluestein {
    /// Makes the tables, which depend only on the length. `fft` must be for `batch` signals of the padded length.
    pub fn new(
        stream: &Arc<CudaStream>,
        mut fft: PowerOfTwo,
        [batch, n]: [usize; 2],
        direction: FftDirection,
    ) -> Result<Self> {
        let length = padded_length(n);
        // j² soon has more digits than a float. Whole turns are taken off it while it is still an integer.
        let chirp = parallel::map(n, |j| {
            let (sin, cos) = (f64::from(direction as i32) * PI * (j * j % (2 * n)) as f64 / n as f64).sin_cos();
            [cos as f32, sin as f32]
        });
        // Negative offsets k − j lie at the far end.
        let conjugate = parallel::map(length, |j| {
            chirp.get(j.min(length - j)).map_or([0.0; 2], |[re, im]| [re / length as f32, -im / length as f32])
        });
        let mut filter = stream.alloc_zeros(2 * length)?;
        fft.run(&stream.clone_htod(conjugate.as_flattened())?, &mut filter, FftDirection::Forward)?;

        let padded = [stream.alloc_zeros(2 * batch * length)?, stream.alloc_zeros(2 * batch * length)?];
        let (multiply, chirp) = (MULTIPLY.load(stream.context())?, stream.clone_htod(chirp.as_flattened())?);
        Ok(Self { fft, multiply, batch, chirp, filter, padded })
    }

    /// Queues the transform of the batch in `x`.
    pub fn run(&mut self, x: &CudaSlice<f32>, y: &mut CudaSlice<f32>) -> Result<()> {
        let Self { fft, multiply, batch, chirp, filter, padded: [a, b] } = self;
        if [x.len(), y.len()] != [*batch * chirp.len(); 2] {
            return Err(Error::failure("the arrays do not hold the signals that the FFT was planned for"));
        }
        let multiply = |x: &CudaSlice<f32>, factors: &CudaSlice<f32>, y: &mut CudaSlice<f32>| {
            let [x_length, y_length] = [x.len(), y.len()].map(|floats| (floats / 2 / *batch) as u32);
            let points = y.len() / 2;
            let mut launch = factors.stream().launch_builder(multiply);
            launch.arg(x).arg(factors).arg(y).arg(&points).arg(&x_length).arg(&y_length);
            // SAFETY: the arguments match the kernel's, and there is a factor for each point of the shorter signal.
            unsafe { launch.launch(blocks(points, THREADS, THREADS)) }.map(drop)
        };
        multiply(x, chirp, a)?;
        fft.run(a, b, FftDirection::Forward)?;
        multiply(b, filter, a)?;
        fft.run(a, b, FftDirection::Inverse)?;
        Ok(multiply(b, chirp, y)?)
    }
}
