//! A PyTorch extension: the library's kernels on PyTorch's memory and streams.
//!
//! The row `native` calls the package's C function from Rust, and so runs on the emulator too. The row `extension` goes
//! all the way, from Python through PyTorch's dispatcher and autograd.

mod gradients;

use std::ffi::CStr;
use std::process::ExitCode;

use cuda_kernels_torch::{MESSAGE_BYTES, Tensor, cuda_kernels_call};
use cudarc::driver::CudaStream;
use lesson::{Error, PyTorch, Result, Run, Step};
use walkthrough::{Attention, Matmul, Softmax};

const NATIVE: Step = Step::new("native");
const PEERS: &str = include_str!("../peers.py");

fn main() -> ExitCode {
    lesson::run!(
        walkthrough::attention(attention),
        gradients::attention(),
        gradients::layer_norm(),
        gradients::cross_entropy(),
        walkthrough::softmax(softmax),
        walkthrough::matmul(matmul),
    )
}

/// A function of peers.py that calls the package.
fn extension<'a>(function: &'static str) -> PyTorch<'a> {
    PyTorch::new("extension", PEERS, function)
}

/// Calls the package's C function, as native.py does.
///
/// # Safety
/// Each tensor must lie within a live buffer of `stream`'s, and no output may overlap another tensor.
unsafe fn call(stream: &CudaStream, name: &CStr, tensors: &[Tensor], settings: [f64; 2]) -> Result<()> {
    let (device, mut message) = (stream.context().ordinal(), [0; MESSAGE_BYTES]);
    // SAFETY: the caller's promise, and a lesson's stream is the default one, which is never destroyed.
    let status = unsafe {
        cuda_kernels_call(
            name.as_ptr(),
            device,
            stream.cu_stream(),
            tensors.as_ptr(),
            tensors.len(),
            &settings,
            &mut message,
        )
    };
    let message = || CStr::from_bytes_until_nul(&message).unwrap_or_default().to_string_lossy().into_owned();
    if status == 0 { Ok(()) } else { Err(Error::failure(message())) }
}

/// The scale, and that it is causal.
fn attention_settings([.., head_size]: [usize; 4]) -> [f64; 2] {
    [(head_size as f64).sqrt().recip(), 1.0]
}

fn attention(run: &mut Run, Attention { shape, host, inputs, out }: &mut Attention) -> Result<()> {
    if run.step(NATIVE)? {
        let (stream, [q, k, v]) = (run.stream(), inputs.each_ref().map(|array| Tensor::of(array, shape)));
        let log_sum_exp = stream.alloc_zeros::<f32>(shape[..3].iter().product())?;
        let saved = Tensor::of(&log_sum_exp, &shape[..3]);
        // SAFETY: the arrays are apart, and have these shapes.
        run.check_and_time(out, |out| unsafe {
            call(&stream, c"attention", &[q, k, v, Tensor::of(out, shape), saved], attention_settings(*shape))
        })?;
    }
    run.pytorch_step(Attention::passing(extension("attention"), *shape, host), out)
}

fn softmax(run: &mut Run, Softmax { shape, x, y }: &mut Softmax) -> Result<()> {
    let stream = run.stream();
    if run.step(NATIVE)? {
        // SAFETY: the arrays are apart, and have this shape.
        run.check_and_time(y, |y| unsafe {
            call(&stream, c"softmax", &[Tensor::of(x, shape), Tensor::of(y, shape)], [0.0; 2])
        })?;
    }
    run.pytorch_step(extension("softmax").input("x", *shape, &stream.clone_dtoh(x)?), y)
}

fn matmul(run: &mut Run, Matmul { size, inputs: [a, b], c }: &mut Matmul) -> Result<()> {
    let (stream, [m, n, k]) = (run.stream(), *size);
    if run.step(NATIVE)? {
        let [a, b] = [Tensor::of(a, &[m, k]), Tensor::of(b, &[n, k]).t()];
        // SAFETY: the arrays are apart, and have these shapes.
        run.check_and_time(c, |c| unsafe { call(&stream, c"matmul", &[a, b, Tensor::of(c, &[m, n])], [0.0; 2]) })?;
    }
    let (a, b) = (stream.clone_dtoh(a)?, stream.clone_dtoh(b)?);
    run.pytorch_step(extension("matmul").input("a", [m, k], &a).input("b", [n, k], &b), c)
}
