//! A convolution, as cuDNN is told of it.

use std::sync::Arc;

use cudarc::cudnn::sys::{cudnnConvolutionMode_t, cudnnDataType_t, cudnnMathType_t, cudnnTensorFormat_t};
use cudarc::cudnn::{ConvDescriptor, Cudnn, CudnnDataType, FilterDescriptor, TensorDescriptor};
use cudarc::driver::CudaStream;
use lesson::{Error, Result, grid};

/// cuDNN is told everything through descriptors. They hold shapes and types, never data.
pub struct Descriptors<T> {
    /// The stride, the padding, and the type of the sums.
    pub conv: ConvDescriptor<f32>,
    /// The input, or its gradient.
    pub x: TensorDescriptor<T>,
    /// The filters, or their gradient.
    pub w: FilterDescriptor<T>,
    /// The output, or its gradient.
    pub y: TensorDescriptor<T>,
}

impl<T: CudnnDataType> Descriptors<T> {
    /// The shapes are in the order N, C, H, W, whatever `format` says of the order in memory.
    pub fn new(
        stream: Arc<CudaStream>,
        format: cudnnTensorFormat_t,
        [x, w, y]: [[usize; 4]; 3],
        stride: [usize; 2],
        padding: [usize; 2],
    ) -> Result<Self> {
        let cudnn = Cudnn::new(stream)?;
        // What neural networks call a convolution is a cross-correlation. `CUDNN_CONVOLUTION` flips the filters.
        let (mode, dilation) = (cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION, [1, 1]);
        let mut conv = cudnn.create_conv2d(grid::as_ints(padding)?, grid::as_ints(stride)?, dilation, mode)?;
        // Unlike cuBLAS, cuDNN uses TF32 unless it is told not to.
        conv.set_math_type(match T::DATA_TYPE {
            cudnnDataType_t::CUDNN_DATA_FLOAT => cudnnMathType_t::CUDNN_FMA_MATH,
            _ => cudnnMathType_t::CUDNN_TENSOR_OP_MATH,
        })?;
        let tensor = |shape| Ok::<_, Error>(cudnn.create_4d_tensor(format, dimensions(shape)?)?);
        Ok(Self { conv, x: tensor(x)?, w: cudnn.create_4d_filter(format, dimensions(w)?)?, y: tensor(y)? })
    }
}

/// cuDNN counts a tensor's elements in 32 bits, and wants four dimensions even of a vector.
pub fn dimensions(shape: [usize; 4]) -> Result<[i32; 4]> {
    match shape.iter().product::<usize>() {
        count if count > i32::MAX as usize => {
            Err(Error::input(format!("cuDNN takes tensors of {} elements at most", i32::MAX)))
        }
        _ => Ok(shape.map(|side| side as i32)),
    }
}
