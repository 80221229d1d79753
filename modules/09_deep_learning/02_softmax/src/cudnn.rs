//! cuDNN's softmax, as a row of the report.

use std::ffi::c_void;

use cudarc::cudnn::sys::cudnnDataType_t::CUDNN_DATA_FLOAT;
use cudarc::cudnn::sys::cudnnSoftmaxMode_t::CUDNN_SOFTMAX_MODE_INSTANCE;
use cudarc::cudnn::sys::cudnnTensorFormat_t::CUDNN_TENSOR_NCHW;
use cudarc::cudnn::{CudnnDataType, result, sys};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut};
use cudnn_layers::softmax::{ALGORITHM, Softmax};
use lesson::{Float, Library, Output, Result, Run, Step};

use crate::reference;

/// Starts the row, and gives the shape as cuDNN takes it. `None` means that it is not to run.
fn start(run: &mut Run, name: &'static str, [rows, cols]: [usize; 2]) -> Result<Option<[i32; 4]>> {
    if !run.step(Step::new(name).needs(&[Library::Cudnn]).baseline())? {
        return Ok(None);
    } else if rows * cols > i32::MAX as usize {
        run.skip("cuDNN counts a tensor's elements in 32 bits");
        return Ok(None);
    }
    Ok(Some([rows as i32, cols as i32, 1, 1]))
}

pub fn forward<T: Float + CudnnDataType>(
    run: &mut Run,
    (host_x, x): (&[T], &CudaSlice<T>),
    y: &mut Output<T>,
    shape @ [_, cols]: [usize; 2],
    is_noise: bool,
) -> Result<()> {
    let Some(dimensions) = start(run, "cudnnSoftmaxForward", shape)? else { return Ok(()) };
    if host_x.chunks(cols).any(|row| row.iter().all(|x| x.to_f64() == f64::NEG_INFINITY)) {
        run.skip("a row is fully masked, for which cuDNN gives 0 at some lengths and NaN at others");
        return Ok(());
    }
    let softmax = Softmax::new(run.stream(), dimensions)?;
    // In 16 bits it rounds once more than the rungs may.
    let own_reference = (size_of::<T>() == 2).then(|| reference::forward(host_x, cols, is_noise, true));
    let mut own_y = own_reference.map(|expected| run.output("y", shape, expected)).transpose()?;
    // SAFETY: both arrays have that shape.
    run.check_and_time(own_y.as_mut().unwrap_or(y), |y| unsafe { softmax.launch(x, y) })
}

/// cudarc has no wrapper for the backward call, and its handles are private. So these are raw ones.
struct Handles {
    cudnn: sys::cudnnHandle_t,
    matrix: sys::cudnnTensorDescriptor_t,
}

impl Handles {
    fn new(stream: &CudaStream, dimensions: [i32; 4]) -> Result<Self> {
        stream.context().bind_to_thread()?;
        let handles = Self { cudnn: result::create_handle()?, matrix: result::create_tensor_descriptor()? };
        // SAFETY: both were just made, and the run's stream outlives them.
        unsafe {
            result::set_stream(handles.cudnn, stream.cu_stream().cast())?;
            result::set_tensor4d_descriptor(handles.matrix, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, dimensions)?;
        }
        Ok(handles)
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        // SAFETY: both are alive, and are not used again.
        let _ = unsafe { (result::destroy_tensor_descriptor(self.matrix), result::destroy_handle(self.cudnn)) };
    }
}

pub fn backward(run: &mut Run, [y, dy]: [&CudaSlice<f32>; 2], dx: &mut Output<f32>, shape: [usize; 2]) -> Result<()> {
    let Some(dimensions) = start(run, "cudnnSoftmaxBackward", shape)? else { return Ok(()) };
    let stream = run.stream();
    let handles = Handles::new(&stream, dimensions)?;
    let Handles { cudnn, matrix } = handles;
    let [y, dy] = [y, dy].map(|array| array.device_ptr(&stream).0 as *const c_void);
    let [one, zero] = [&1.0_f32, &0.0].map(|scale| std::ptr::from_ref(scale).cast());
    run.check_and_time(dx, |dx| {
        let (dx, mode) = (dx.device_ptr_mut(&stream).0 as *mut c_void, CUDNN_SOFTMAX_MODE_INSTANCE);
        // SAFETY: all three arrays have the descriptor's shape and type.
        unsafe { sys::cudnnSoftmaxBackward(cudnn, ALGORITHM, mode, one, matrix, y, matrix, dy, zero, matrix, dx) }
            .result()
    })
}
