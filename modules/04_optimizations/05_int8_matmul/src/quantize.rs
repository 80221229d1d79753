//! From floats to bytes and scales, and back: on the device, and on the CPU to check it.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, PushKernelArg};
use lesson::{Result, Rung, grid, parallel, rung};

const QUANTIZE: Rung = rung!("quantize.cu");
const THREADS: u32 = 256;
const LARGEST: f32 = 127.0;

/// What shares a scale.
#[derive(Clone, Copy, PartialEq)]
pub enum Scales {
    PerTensor,
    /// Each row: a token of the input, or an output channel of the weights.
    PerChannel,
}

/// A matrix on the device, as bytes and a scale for each row.
pub struct Quantized {
    pub bytes: CudaSlice<i8>,
    scales: CudaSlice<f32>,
    stream: Arc<CudaStream>,
}

impl Quantized {
    pub fn zeros(stream: &Arc<CudaStream>, [rows, cols]: [usize; 2]) -> Result<Self> {
        Ok(Self { bytes: stream.alloc_zeros(rows * cols)?, scales: stream.alloc_zeros(rows)?, stream: stream.clone() })
    }

    pub fn scales(&self) -> &CudaSlice<f32> {
        &self.scales
    }

    pub fn set(&mut self, x: &CudaSlice<f32>, sharing: Scales) -> Result<()> {
        assert_eq!(x.len(), self.bytes.len());
        let Self { bytes, scales, stream } = self;
        let quantize = QUANTIZE.load(stream.context())?;
        let (find_scales, share_scale) = (quantize.function("find_scales")?, quantize.function("share_scale")?);
        let (each_row, once) = (grid::blocks(scales.len(), THREADS)?, grid::blocks(1, THREADS)?);
        let (rows, cols) = (scales.len() as i32, (x.len() / scales.len()) as i32);
        // SAFETY: these are the kernels' arguments; `x` and `bytes` are rows × cols, and each row has a scale.
        unsafe {
            stream.launch_builder(&find_scales).arg(x).arg(&mut *scales).arg(&cols).launch(each_row)?;
            if sharing == Scales::PerTensor {
                stream.launch_builder(&share_scale).arg(&mut *scales).arg(&rows).launch(once)?;
            }
            stream.launch_builder(&quantize).arg(x).arg(&*scales).arg(bytes).arg(&cols).launch(each_row)?;
        }
        Ok(())
    }
}

/// Scales the integer product of `a` and `b`, in a pass of its own.
pub fn dequantize(sums: &CudaSlice<i32>, a: &Quantized, b: &Quantized, y: &mut CudaSlice<f32>) -> Result<()> {
    let (rows, cols) = (a.scales.len(), b.scales.len());
    assert_eq!([sums.len(), y.len()], [rows * cols; 2]);
    let (kernel, cols) = (QUANTIZE.load(a.stream.context())?.function("dequantize")?, cols as i32);
    let mut launch = a.stream.launch_builder(&kernel);
    // SAFETY: these are the kernel's arguments, and the lengths agree.
    unsafe { launch.arg(sums).arg(&a.scales).arg(&b.scales).arg(y).arg(&cols).launch(grid::blocks(rows, THREADS)?) }?;
    Ok(())
}

/// The bytes, and each row's scale. It divides in `f32`, since that decides which way a near tie goes.
pub fn on_cpu(x: &[f32], cols: usize, sharing: Scales) -> (Vec<i8>, Vec<f32>) {
    let largest = |values: &[f32]| values.iter().fold(0.0, |largest, value| value.abs().max(largest));
    let mut scales = parallel::map(x.len() / cols, |row| largest(&x[row * cols..][..cols]) / LARGEST);
    if sharing == Scales::PerTensor {
        let shared = largest(&scales);
        scales.fill(shared);
    }
    let byte = |value: f32, scale: f32| match scale {
        0.0 => 0,
        _ => (value / scale).clamp(-LARGEST, LARGEST).round_ties_even() as i8,
    };
    (parallel::map(x.len(), |i| byte(x[i], scales[i / cols])), scales)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_scale_flattens_a_small_row() {
        let x = [254.0, -3.0, 0.25, -127.0 / 256.0, 0.0, 0.0];
        assert_eq!(on_cpu(&x, 2, Scales::PerTensor), (vec![127, -2, 0, 0, 0, 0], vec![2.0; 3]));
        assert_eq!(on_cpu(&x, 2, Scales::PerChannel), (vec![127, -2, 64, -127, 0, 0], vec![2.0, 1.0 / 256.0, 0.0]));
    }
}
