//! cuDNN's LSTM, as the baseline. cudarc wraps only its C functions.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use cuda_kernels::{Array, Gpu, View, ViewMut, fill};
use cudarc::cudnn::sys::cudnnDataType_t::CUDNN_DATA_FLOAT as FLOAT;
use cudarc::cudnn::sys::{self, cudnnMathType_t, cudnnRNNAlgo_t, cudnnStatus_t};
use lesson::{Error, Result};

use crate::lstm::{Inputs, Shape};

pub const ALGORITHMS: [(&str, cudnnRNNAlgo_t); 4] = [
    ("STANDARD", cudnnRNNAlgo_t::CUDNN_RNN_ALGO_STANDARD),
    ("PERSIST_STATIC", cudnnRNNAlgo_t::CUDNN_RNN_ALGO_PERSIST_STATIC),
    ("PERSIST_STATIC_SMALL_H", cudnnRNNAlgo_t::CUDNN_RNN_ALGO_PERSIST_STATIC_SMALL_H),
    ("PERSIST_DYNAMIC", cudnnRNNAlgo_t::CUDNN_RNN_ALGO_PERSIST_DYNAMIC),
];

/// One of cuDNN's objects, and the function that destroys it.
struct Owned<T>(*mut T, unsafe fn(*mut T) -> cudnnStatus_t);

impl<T> Owned<T> {
    fn new(
        create: unsafe fn(*mut *mut T) -> cudnnStatus_t,
        destroy: unsafe fn(*mut T) -> cudnnStatus_t,
    ) -> Result<Self> {
        let mut raw = null_mut();
        // SAFETY: each of cuDNN's functions of this form only writes the pointer.
        unsafe { create(&mut raw) }.result()?;
        Ok(Self(raw, destroy))
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: it was created, and is not used again.
        unsafe { (self.1)(self.0) };
    }
}

/// Its weights are ours, followed by a second bias for each gate.
pub struct OnCudnn {
    rnn: Owned<sys::cudnnRNNStruct>,
    of_x: Owned<sys::cudnnRNNDataStruct>,
    of_y: Owned<sys::cudnnRNNDataStruct>,
    of_state: Owned<sys::cudnnTensorStruct>,
    _no_dropout: Owned<sys::cudnnDropoutStruct>,
    handle: Owned<sys::cudnnContext>,
    mode: sys::cudnnForwardMode_t,
    lengths: Array<i32>,
    /// The workspace, and what the forward pass keeps for the backward one.
    spaces: [Array<u8>; 2],
}

impl OnCudnn {
    pub fn new(
        gpu: &Gpu,
        shape: Shape,
        algorithm: cudnnRNNAlgo_t,
        math: cudnnMathType_t,
        trains: bool,
    ) -> Result<Self> {
        use sys::cudnnForwardMode_t::{CUDNN_FWD_MODE_INFERENCE, CUDNN_FWD_MODE_TRAINING};
        let [steps, batch, inputs, hidden] =
            lesson::grid::as_ints([shape.steps, shape.batch, shape.inputs, shape.hidden])?;
        let data = || Owned::new(sys::cudnnCreateRNNDataDescriptor, sys::cudnnDestroyRNNDataDescriptor);
        let (handle, of_x, of_y) = (Owned::new(sys::cudnnCreate, sys::cudnnDestroy)?, data()?, data()?);
        let rnn = Owned::new(sys::cudnnCreateRNNDescriptor, sys::cudnnDestroyRNNDescriptor)?;
        let of_state = Owned::new(sys::cudnnCreateTensorDescriptor, sys::cudnnDestroyTensorDescriptor)?;
        let dropout = Owned::new(sys::cudnnCreateDropoutDescriptor, sys::cudnnDestroyDropoutDescriptor)?;
        let (lengths, mode) =
            (vec![steps; shape.batch], if trains { CUDNN_FWD_MODE_TRAINING } else { CUDNN_FWD_MODE_INFERENCE });
        let (mut weight_bytes, mut work, mut reserve) = (0, 0, 0);
        // SAFETY: the objects are alive, `lengths` has one for each sequence, and the state has three dimensions.
        unsafe {
            sys::cudnnSetStream(handle.0, gpu.stream().cu_stream().cast()).result()?;
            sys::cudnnSetDropoutDescriptor(dropout.0, handle.0, 0.0, null_mut(), 0, 0).result()?;
            let (cell, biases) = (sys::cudnnRNNMode_t::CUDNN_LSTM, sys::cudnnRNNBiasMode_t::CUDNN_RNN_DOUBLE_BIAS);
            let (way, input) =
                (sys::cudnnDirectionMode_t::CUDNN_UNIDIRECTIONAL, sys::cudnnRNNInputMode_t::CUDNN_LINEAR_INPUT);
            sys::cudnnSetRNNDescriptor_v8(
                rnn.0, algorithm, cell, biases, way, input, FLOAT, FLOAT, math, inputs, hidden, hidden, 1, dropout.0, 0,
            )
            .result()?;
            if algorithm == cudnnRNNAlgo_t::CUDNN_RNN_ALGO_PERSIST_DYNAMIC {
                sys::cudnnBuildRNNDynamic(handle.0, rnn.0, batch).result()?;
            }
            let layout = sys::cudnnRNNDataLayout_t::CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED;
            for (data, width) in [(&of_x, inputs), (&of_y, hidden)] {
                sys::cudnnSetRNNDataDescriptor(
                    data.0,
                    FLOAT,
                    layout,
                    steps,
                    batch,
                    width,
                    lengths.as_ptr(),
                    null_mut(),
                )
                .result()?;
            }
            let (extents, strides) = ([1, batch, hidden], [batch * hidden, hidden, 1]);
            sys::cudnnSetTensorNdDescriptor(of_state.0, FLOAT, 3, extents.as_ptr(), strides.as_ptr()).result()?;
            sys::cudnnGetRNNWeightSpaceSize(handle.0, rnn.0, &mut weight_bytes).result()?;
            sys::cudnnGetRNNTempSpaceSizes(handle.0, rnn.0, mode, of_x.0, &mut work, &mut reserve).result()?;
        }
        if weight_bytes != size_of::<f32>() * (shape.weights() + 4 * shape.hidden) {
            return Err(Error::unavailable("this cuDNN pads its weights"));
        }
        let (lengths, spaces) = (gpu.upload(&lengths, [shape.batch])?, [gpu.zeros([work])?, gpu.zeros([reserve])?]);
        Ok(Self { rnn, of_x, of_y, of_state, _no_dropout: dropout, handle, mode, lengths, spaces })
    }

    /// # Safety
    /// The arrays are dense, and of the shape that it was made for.
    pub unsafe fn forward(&self, inputs: Inputs, y: ViewMut<f32>, last: ViewMut<f32>) -> Result<()> {
        let ([h, c], [last_h, last_c], state) = (halves(inputs.state), halves(last.view()), self.of_state.0);
        let [(work_bytes, work), (kept_bytes, kept)] = self.spaces();
        let [weights, x, y] = [inputs.weights, inputs.x, y.view()].map(pointer);
        let (cudnn, rnn, lengths, bytes) =
            (self.handle.0, self.rnn.0, self.lengths.address() as _, 4 * inputs.weights.len());
        // SAFETY: the caller's promise.
        let status = unsafe {
            sys::cudnnRNNForward(
                cudnn,
                rnn,
                self.mode,
                lengths,
                self.of_x.0,
                x,
                self.of_y.0,
                y,
                state,
                h,
                last_h,
                state,
                c,
                last_c,
                bytes,
                weights,
                work_bytes,
                work,
                kept_bytes,
                kept,
            )
        };
        Ok(status.result()?)
    }

    /// # Safety
    /// As for [`forward`](Self::forward), which must have run since the last call.
    pub unsafe fn backward(
        &self,
        gpu: &Gpu,
        inputs: Inputs,
        [y, dy]: [View<f32>; 2],
        [mut dweights, dx, dstate]: [ViewMut<f32>; 3],
    ) -> Result<()> {
        // cuDNN can only add to this gradient.
        fill(0.0).run(gpu, dweights.view_mut())?;
        let ([h, c], [dh, dc], state) = (halves(inputs.state), halves(dstate.view()), self.of_state.0);
        let [(work_bytes, work), (kept_bytes, kept)] = self.spaces();
        let [weights, x, y, dy, dweights, dx] =
            [inputs.weights, inputs.x, y, dy, dweights.view(), dx.view()].map(pointer);
        let (cudnn, rnn, lengths, bytes) =
            (self.handle.0, self.rnn.0, self.lengths.address() as _, 4 * inputs.weights.len());
        let (of_x, of_y, adding) = (self.of_x.0, self.of_y.0, sys::cudnnWgradMode_t::CUDNN_WGRAD_MODE_ADD);
        // SAFETY: the caller's promise. A null gradient of the last state stands for zeros.
        unsafe {
            sys::cudnnRNNBackwardData_v8(
                cudnn,
                rnn,
                lengths,
                of_y,
                y,
                dy,
                of_x,
                dx,
                state,
                h,
                null(),
                dh,
                state,
                c,
                null(),
                dc,
                bytes,
                weights,
                work_bytes,
                work,
                kept_bytes,
                kept,
            )
            .result()?;
            sys::cudnnRNNBackwardWeights_v8(
                cudnn, rnn, adding, lengths, of_x, x, state, h, of_y, y, bytes, dweights, work_bytes, work, kept_bytes,
                kept,
            )
            .result()?;
        }
        Ok(())
    }

    fn spaces(&self) -> [(usize, *mut c_void); 2] {
        self.spaces
            .each_ref()
            .map(|space| (space.len(), if space.is_empty() { null_mut() } else { space.address() as _ }))
    }
}

fn pointer(array: View<f32>) -> *mut c_void {
    array.address() as _
}

/// A state's h and c.
fn halves(state: View<f32>) -> [*mut c_void; 2] {
    [0, state.len() / 2].map(|elements| pointer(state).wrapping_byte_add(size_of::<f32>() * elements))
}
