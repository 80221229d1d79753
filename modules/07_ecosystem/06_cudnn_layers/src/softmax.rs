//! cuDNN's softmax of each row of a matrix.

use std::sync::Arc;

use cudarc::cudnn::sys::cudnnSoftmaxAlgorithm_t::{self, CUDNN_SOFTMAX_ACCURATE};
use cudarc::cudnn::sys::cudnnSoftmaxMode_t::CUDNN_SOFTMAX_MODE_INSTANCE;
use cudarc::cudnn::sys::cudnnTensorFormat_t::CUDNN_TENSOR_NCHW;
use cudarc::cudnn::{self, Cudnn, CudnnDataType, SoftmaxForward, TensorDescriptor};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut};
use lesson::{Float, Result};

/// `FAST` leaves out subtracting the largest value, and overflows.
pub const ALGORITHM: cudnnSoftmaxAlgorithm_t = CUDNN_SOFTMAX_ACCURATE;

/// A handle and the descriptors, for matrices of one shape on one stream.
pub struct Softmax<T> {
    softmax: cudnn::Softmax<T>,
    matrix: TensorDescriptor<T>,
}

impl<T: Float + CudnnDataType> Softmax<T> {
    /// `dimensions` are the rows, the columns, 1 and 1.
    pub fn new(stream: Arc<CudaStream>, dimensions: [i32; 4]) -> Result<Self> {
        let cudnn = Cudnn::new(stream)?;
        let matrix = cudnn.create_4d_tensor(CUDNN_TENSOR_NCHW, dimensions)?;
        Ok(Self { softmax: cudnn.create_softmax(CUDNN_SOFTMAX_MODE_INSTANCE)?, matrix })
    }

    /// # Safety
    /// Both arrays must have the shape that [`new`](Self::new) was given.
    pub unsafe fn launch(&self, x: &impl DevicePtr<T>, y: &mut impl DevicePtrMut<T>) -> Result<()> {
        let call = SoftmaxForward { softmax: &self.softmax, x: &self.matrix, y: &self.matrix };
        // SAFETY: the caller vouches for the shapes.
        Ok(unsafe { call.launch((T::from_f64(1.0), T::from_f64(0.0)), ALGORITHM, x, y) }?)
    }
}
