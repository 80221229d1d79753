//! A 3×3 convolution with a border of zeros, and its two gradients.
//!
//! x is N×C×H×W, the filters w are K×C×3×3, and y is N×K×H×W. dy is the gradient that comes back from the next layer.

use cudarc::cudnn::{ConvBackwardData, ConvBackwardFilter, ConvForward, sys};
use cudnn_layers::descriptors::Descriptors;
use lesson::{Result, Run, Work};

use crate::reference::Convolution;
use crate::{NCHW, OVERWRITE, cudnn};

pub fn convolution(run: &mut Run, size @ [n, c, h, width, k]: [usize; 5]) -> Result<()> {
    let shapes @ [x_shape, w_shape, y_shape] = [[n, c, h, width], [k, c, 3, 3], [n, k, h, width]];
    let (x, w, dy) =
        (run.input::<f32>("x", x_shape)?, run.input::<f32>("w", w_shape)?, run.input::<f32>("dy", y_shape)?);
    let on_cpu = Convolution { size, x: &x, w: &w, dy: &dy };
    let stream = run.stream();
    let (x, w, dy) = (stream.clone_htod(&x)?, stream.clone_htod(&w)?, stream.clone_htod(&dy)?);
    run.work(Work::flops(2 * 9 * c * dy.len(), x.num_bytes() + w.num_bytes() + dy.num_bytes()));

    let (stride, padding) = ([1, 1], [1, 1]);
    let describe = || Descriptors::<f32>::new(stream.clone(), NCHW, shapes, stride, padding);

    // The algorithms are named, since `pick_algorithm` may choose Winograd's or an FFT, which round much more, or one
    // that adds with atomics and so differs from run to run. Each algorithm needs its own amount of workspace.
    if run.step(cudnn("forward"))? {
        let is = describe()?;
        let call = ConvForward { conv: &is.conv, x: &is.x, w: &is.w, y: &is.y };
        let algorithm = sys::cudnnConvolutionFwdAlgo_t::CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
        let mut workspace = stream.alloc_zeros::<u8>(call.get_workspace_size(algorithm)?.max(1))?;
        let mut y = run.output("y", y_shape, on_cpu.forward())?;
        // SAFETY: here and below, each array has the shape of its descriptor.
        run.check_and_time(&mut y, |y| unsafe { call.launch(algorithm, Some(&mut workspace), OVERWRITE, &x, &w, y) })?;
    }
    if run.step(cudnn("backward_data"))? {
        let is = describe()?;
        let call = ConvBackwardData { conv: &is.conv, dx: &is.x, w: &is.w, dy: &is.y };
        let algorithm = sys::cudnnConvolutionBwdDataAlgo_t::CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
        let mut workspace = stream.alloc_zeros::<u8>(call.get_workspace_size(algorithm)?.max(1))?;
        let mut dx = run.output("dx", x_shape, on_cpu.backward_data())?;
        // SAFETY: as above.
        run.check_and_time(&mut dx, |dx| unsafe {
            call.launch(algorithm, Some(&mut workspace), OVERWRITE, dx, &w, &dy)
        })?;
    }
    if run.step(cudnn("backward_filter"))? {
        let is = describe()?;
        let call = ConvBackwardFilter { conv: &is.conv, x: &is.x, dw: &is.w, dy: &is.y };
        let algorithm = sys::cudnnConvolutionBwdFilterAlgo_t::CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;
        let mut workspace = stream.alloc_zeros::<u8>(call.get_workspace_size(algorithm)?.max(1))?;
        let mut dw = run.output("dw", w_shape, on_cpu.backward_filter())?;
        // SAFETY: as above.
        run.check_and_time(&mut dw, |dw| unsafe {
            call.launch(algorithm, Some(&mut workspace), OVERWRITE, &x, dw, &dy)
        })?;
    }
    Ok(())
}
