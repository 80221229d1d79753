//! The baseline: cuDNN, with whichever of its algorithms proves fastest for the layer.

use conv_layers::{Layer, Pass};
use cudarc::cudnn::sys::cudnnConvolutionBwdDataAlgo_t::*;
use cudarc::cudnn::sys::cudnnConvolutionBwdFilterAlgo_t::*;
use cudarc::cudnn::sys::cudnnConvolutionFwdAlgo_t::*;
use cudarc::cudnn::sys::cudnnTensorFormat_t;
pub use cudarc::cudnn::sys::cudnnTensorFormat_t::{CUDNN_TENSOR_NCHW as NCHW, CUDNN_TENSOR_NHWC as NHWC};
use cudarc::cudnn::{ConvBackwardData, ConvBackwardFilter, ConvForward, CudnnDataType, CudnnError};
use cudarc::driver::{CudaSlice, ValidAsZeroBits};
use cudnn_layers::descriptors::Descriptors;
use lesson::{Error, Float, Library, Output, PyTorch, Result, Run, Step};

pub const BASELINE: Step = Step::new("cudnn").baseline().needs(&[Library::Cudnn]);
pub const NO_BIAS: &str = "this call of cuDNN's has no bias";

/// cuDNN's graph API has kernels that these calls lack. It beats them at the gradient of w and on tensor cores, so
/// there it is the first baseline. PyTorch takes seconds to start and to search, so small layers go without.
pub fn through_pytorch<'a>(function: &'static str, layer: &Layer) -> Option<PyTorch<'a>> {
    let peer = PyTorch::new("cudnn_graph", include_str!("../peers.py"), function);
    let is_large = layer.filters * layer.taps() * layer.pixels() >= 1 << 30;
    is_large.then(|| peer.option("stride", layer.stride).option("padding", layer.padding))
}

/// Finishes the open row. The operands are those that [`Pass::arrays`] names.
pub fn check_and_time<T: Float + CudnnDataType + ValidAsZeroBits>(
    run: &mut Run,
    pass: Pass,
    layer: &Layer,
    format: cudnnTensorFormat_t,
    (a, b): (&CudaSlice<T>, &CudaSlice<T>),
    output: &mut Output<T>,
) -> Result<()> {
    let shapes = [layer.x_shape(), layer.w_shape(), layer.y_shape()];
    let Descriptors { conv, x, w, y } =
        &Descriptors::<T>::new(run.stream(), format, shapes, layer.stride, layer.padding)?;
    let overwrite = (T::from_f64(1.0), T::from_f64(0.0));
    let len = pass.arrays(layer)[2].1.iter().product();
    // The last of each list loses three of FP32's digits on a window of 5 × 5, and so does not do the same job.
    let search = Search { run, output, len, leaves_out_last: layer.window == [5, 5] };
    match pass {
        Pass::Forward => {
            let call = ConvForward { conv, x, w, y };
            let algorithms = [
                CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM,
                CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                CUDNN_CONVOLUTION_FWD_ALGO_GEMM,
                CUDNN_CONVOLUTION_FWD_ALGO_DIRECT,
                CUDNN_CONVOLUTION_FWD_ALGO_FFT,
                CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING,
                CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD,
                CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED,
            ];
            search.among(
                algorithms.map(|algorithm| (algorithm, call.get_workspace_size(algorithm))),
                // SAFETY: each array has the shape of its descriptor.
                |algorithm, workspace, y| unsafe { call.launch(algorithm, Some(workspace), overwrite, a, b, y) },
            )
        }
        Pass::InputGradient => {
            let call = ConvBackwardData { conv, dx: x, w, dy: y };
            let algorithms = [
                CUDNN_CONVOLUTION_BWD_DATA_ALGO_0,
                CUDNN_CONVOLUTION_BWD_DATA_ALGO_1,
                CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT,
                CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING,
                CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD,
                CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED,
            ];
            search.among(
                algorithms.map(|algorithm| (algorithm, call.get_workspace_size(algorithm))),
                // SAFETY: as above.
                |algorithm, workspace, dx| unsafe { call.launch(algorithm, Some(workspace), overwrite, dx, b, a) },
            )
        }
        Pass::WeightGradient => {
            let call = ConvBackwardFilter { conv, x, dw: w, dy: y };
            let algorithms = [
                CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0,
                CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1,
                CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3,
                CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT,
                CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT_TILING,
                CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD,
                CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED,
            ];
            search.among(
                algorithms.map(|algorithm| (algorithm, call.get_workspace_size(algorithm))),
                // SAFETY: as above.
                |algorithm, workspace, dw| unsafe { call.launch(algorithm, Some(workspace), overwrite, a, dw, b) },
            )
        }
    }
}

struct Search<'a, T> {
    run: &'a mut Run,
    output: &'a mut Output<T>,
    len: usize,
    leaves_out_last: bool,
}

impl<T: Float + ValidAsZeroBits> Search<'_, T> {
    /// Times each algorithm that takes the layer, with all the workspace that it asks for, and runs the fastest.
    fn among<A: Copy + std::fmt::Debug, const N: usize>(
        self,
        algorithms: [(A, Result<usize, CudnnError>); N],
        launch: impl Fn(A, &mut CudaSlice<u8>, &mut CudaSlice<T>) -> Result<(), CudnnError>,
    ) -> Result<()> {
        let stream = self.run.stream();
        let (mut scratch, timer) = (stream.alloc_zeros::<T>(self.len)?, lesson::Timer::new(&stream)?);
        let mut timings = Vec::new();
        for (algorithm, bytes) in algorithms.into_iter().take(N - usize::from(self.leaves_out_last)) {
            let Ok(bytes) = bytes else { continue };
            let Ok(mut workspace) = stream.alloc_zeros::<u8>(bytes.max(1)) else { continue };
            // This first call also loads the algorithm's kernels.
            if launch(algorithm, &mut workspace, &mut scratch).is_ok() {
                let ms = timer.quickest(&mut || Ok(launch(algorithm, &mut workspace, &mut scratch)?))?;
                timings.push((ms, algorithm, bytes));
            }
        }
        let fastest = timings.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
        let (_, algorithm, bytes) =
            fastest.ok_or_else(|| Error::unavailable("cuDNN has no algorithm for this layer"))?;
        self.run.note(format!("cuDNN's fastest is {algorithm:?}, with {} MB of workspace.", bytes.div_ceil(1_000_000)));
        let mut workspace = stream.alloc_zeros::<u8>(bytes.max(1))?;
        self.run.hide_host_time();
        self.run.check_and_time(self.output, |output| launch(algorithm, &mut workspace, output))
    }
}
