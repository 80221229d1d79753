//! The two convolutions on cuDNN. The lesson cudnn_layers explains its descriptors and algorithms.

use std::sync::Arc;

use cuda_kernels::{Array, Gpu, View, ViewMut};
use cudarc::cudnn::sys::{
    self, cudnnConvolutionBwdDataAlgo_t, cudnnConvolutionBwdFilterAlgo_t, cudnnConvolutionFwdAlgo_t,
};
use cudarc::cudnn::{
    ConvBackwardData, ConvBackwardFilter, ConvDescriptor, ConvForward, Cudnn, FilterDescriptor, TensorDescriptor,
};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};
use lesson::Result;

use crate::layers::{CONVOLUTIONS, Convolve, WINDOW};

// These multiply as the definition does. FFTs and Winograd's method round far more.
const FORWARD: cudnnConvolutionFwdAlgo_t = cudnnConvolutionFwdAlgo_t::CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
const TO_INPUT: cudnnConvolutionBwdDataAlgo_t = cudnnConvolutionBwdDataAlgo_t::CUDNN_CONVOLUTION_BWD_DATA_ALGO_0;
const TO_WEIGHTS: cudnnConvolutionBwdFilterAlgo_t =
    cudnnConvolutionBwdFilterAlgo_t::CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0;
const OVERWRITE: (f32, f32) = (1.0, 0.0);

struct Layer {
    conv: ConvDescriptor<f32>,
    x: TensorDescriptor<f32>,
    w: FilterDescriptor<f32>,
    y: TensorDescriptor<f32>,
}

impl Layer {
    fn forward(&self) -> ConvForward<'_, f32, f32, f32> {
        ConvForward { conv: &self.conv, x: &self.x, w: &self.w, y: &self.y }
    }

    fn to_input(&self) -> ConvBackwardData<'_, f32, f32, f32> {
        ConvBackwardData { conv: &self.conv, dx: &self.x, w: &self.w, dy: &self.y }
    }

    fn to_weights(&self) -> ConvBackwardFilter<'_, f32, f32, f32> {
        ConvBackwardFilter { conv: &self.conv, x: &self.x, dw: &self.w, dy: &self.y }
    }
}

pub struct OnCudnn {
    layers: Vec<Layer>,
    workspace: Array<u8>,
}

impl OnCudnn {
    pub fn new(gpu: &Gpu, batch: usize) -> Result<Self> {
        let (cudnn, format) = (Cudnn::new(gpu.stream().clone())?, sys::cudnnTensorFormat_t::CUDNN_TENSOR_NCHW);
        let (batch, window, mut layers, mut bytes) = (batch as i32, WINDOW as i32, Vec::new(), 1);
        for [inputs, side, padding, outputs] in CONVOLUTIONS.map(|sizes| sizes.map(|size| size as i32)) {
            let mut conv = cudnn.create_conv2d(
                [padding; 2],
                [1; 2],
                [1; 2],
                sys::cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION,
            )?;
            conv.set_math_type(sys::cudnnMathType_t::CUDNN_FMA_MATH)?;
            let out_side = side + 2 * padding + 1 - window;
            let layer = Layer {
                conv,
                x: cudnn.create_4d_tensor(format, [batch, inputs, side, side])?,
                w: cudnn.create_4d_filter(format, [outputs, inputs, window, window])?,
                y: cudnn.create_4d_tensor(format, [batch, outputs, out_side, out_side])?,
            };
            bytes = bytes.max(layer.forward().get_workspace_size(FORWARD)?);
            bytes = bytes.max(layer.to_input().get_workspace_size(TO_INPUT)?);
            bytes = bytes.max(layer.to_weights().get_workspace_size(TO_WEIGHTS)?);
            layers.push(layer);
        }
        Ok(Self { layers, workspace: gpu.zeros([bytes])? })
    }

    /// Two inputs, an output and the workspace, as cudarc's calls take them.
    fn lend(&self, gpu: &Gpu, inputs: [View<f32>; 2], output: ViewMut<f32>) -> Result<[Lent; 4]> {
        let mut call = gpu.call()?;
        let [a, b, out] =
            [call.read("input", inputs[0])?, call.read("input", inputs[1])?, call.write("output", output)?];
        let parts = [a, b, out].map(|array| (array.address, array.len()));
        let lent = |(address, len)| Lent { address, len, stream: gpu.stream().clone() };
        Ok([parts[0], parts[1], parts[2], (self.workspace.address(), self.workspace.len())].map(lent))
    }
}

impl Convolve for OnCudnn {
    fn forward(&mut self, gpu: &Gpu, layer: usize, x: View<f32>, w: View<f32>, y: ViewMut<f32>) -> Result<()> {
        let [x, w, mut y, mut workspace] = self.lend(gpu, [x, w], y)?;
        // SAFETY: each array is dense, with the shape of its descriptor, and the workspace is as large as cuDNN asked.
        Ok(unsafe { self.layers[layer].forward().launch(FORWARD, Some(&mut workspace), OVERWRITE, &x, &w, &mut y) }?)
    }

    fn to_input(&mut self, gpu: &Gpu, layer: usize, dy: View<f32>, w: View<f32>, dx: ViewMut<f32>) -> Result<()> {
        let [dy, w, mut dx, mut workspace] = self.lend(gpu, [dy, w], dx)?;
        // SAFETY: as above.
        Ok(unsafe {
            self.layers[layer].to_input().launch(TO_INPUT, Some(&mut workspace), OVERWRITE, &mut dx, &w, &dy)
        }?)
    }

    fn to_weights(&mut self, gpu: &Gpu, layer: usize, dy: View<f32>, x: View<f32>, dw: ViewMut<f32>) -> Result<()> {
        let [dy, x, mut dw, mut workspace] = self.lend(gpu, [dy, x], dw)?;
        // SAFETY: as above.
        Ok(unsafe {
            self.layers[layer].to_weights().launch(TO_WEIGHTS, Some(&mut workspace), OVERWRITE, &x, &mut dw, &dy)
        }?)
    }
}

/// Memory of the library's. All work is on one stream, so there is nothing to wait for.
struct Lent {
    address: u64,
    len: usize,
    stream: Arc<CudaStream>,
}

impl<T> DeviceSlice<T> for Lent {
    fn len(&self) -> usize {
        self.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }
}

impl<T> DevicePtr<T> for Lent {
    fn device_ptr<'a>(&'a self, _: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        (self.address, SyncOnDrop::Record(None))
    }
}

impl<T> DevicePtrMut<T> for Lent {
    fn device_ptr_mut<'a>(&'a mut self, _: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        (self.address, SyncOnDrop::Record(None))
    }
}
