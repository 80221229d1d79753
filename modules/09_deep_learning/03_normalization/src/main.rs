//! Normalization: LayerNorm, RMSNorm and BatchNorm, forward and backward.

mod inputs;
mod over_channels;
mod over_rows;
mod rungs;

use std::process::ExitCode;

use half::bf16;
use lesson::{Float, Operation, Result, Run};
use references::{SWEPT_ROWS, norm as reference};

use inputs::Data::{Ends, LargeMean, Special};
use over_rows::LARGE;
use reference::Kind;

/// A batch of GPT-2's activations, and one of a ResNet's.
const TOKENS: [usize; 2] = [32768, 768];
const IMAGES: [usize; 4] = [32, 128, 56, 56];
/// More than eight blocks can hold.
const TOO_LONG: usize = 270_001;

fn main() -> ExitCode {
    let rows = |kind| move |run: &mut Run, shape: &[usize]| over_rows::forward::<f32>(run, kind, shape);
    let rows_backward = |kind| move |run: &mut Run, shape: &[usize]| over_rows::backward(run, kind, shape);
    let channels_backward = |kind| move |run: &mut Run, shape: &[usize]| over_channels::backward(run, kind, shape);
    let (matrix, images) = (("RxC", "C"), ("NxCxHxW", "C"));
    lesson::run!(
        with_bias::<f32, 2>("layer_norm", matrix, rows(Kind::Layer))
            .output::<f32>("statistics", "2xR")
            .on_gpu(LARGE)
            .on_gpu([([4096, 1024], LargeMean)])
            .sweep(&["on_chip", "copy"], SWEPT_ROWS)
            .on_emulator([[16, 1024]])
            .on_emulator([([16, 1024], LargeMean)])
            .edges([[3, 1], [35, 10], [5, 768]])
            .edges([([5, 1023], LargeMean), ([5, 1023], Special), ([2, 50257], Ends)]),
        forward::<f32, 2>("rms_norm", matrix, rows(Kind::Rms))
            .output::<f32>("statistics", "2xR")
            .on_gpu(LARGE)
            .sweep(&["on_chip", "copy"], SWEPT_ROWS)
            .on_emulator([[16, 1024]])
            .edges([[3, 1]])
            .edges([([5, 1023], Special), ([1, TOO_LONG], Ends)]),
        with_bias::<bf16, 2>("layer_norm_bf16", matrix, |run, shape| over_rows::forward::<bf16>(
            run,
            Kind::Layer,
            shape
        ))
        .on_gpu([TOKENS])
        .on_emulator([[5, 768]])
        .edges([([9, 263], Ends)]),
        with_bias::<f32, 4>("layer_norm_chw", ("NxCxHxW", "CxHxW"), rows(Kind::Layer))
            .on_gpu([[1024, 16, 28, 28]])
            .on_emulator([[4, 4, 16, 16]])
            .edges([[2, 3, 11, 31]]),
        backward("layer_norm_backward", matrix, rows_backward(Kind::Layer))
            .on_gpu([[8192, 4096], TOKENS])
            .sweep(&["separate", "fused", "copy"], SWEPT_ROWS)
            .on_emulator([[32, 768]])
            .edges([[3, 1], [133, 10], [5, 1023], [2, 65_540]])
            .edges([([37, 768], LargeMean), ([9, 768], Special), ([9, 8200], Ends)]),
        backward("rms_norm_backward", matrix, rows_backward(Kind::Rms))
            .on_gpu([[8192, 4096]])
            .on_emulator([[32, 768]])
            .edges([[1, 768], [5, 1023]]),
        with_running(with_bias::<f32, 4>("batch_norm", images, over_channels::train))
            .output::<f32>("running", "2xC")
            .on_gpu([IMAGES])
            .sweep(
                &["sliced", "cudnn"],
                [[32, 64, 112, 112], [64, 96, 35, 35], [32, 256, 14, 14], [128, 2048, 7, 7], [2, 3, 1000, 1500]]
            )
            .on_emulator([[8, 2, 32, 32]])
            .edges([[1, 1, 2, 2], [50, 3, 7, 7], [171, 2, 7, 7]])
            .edges([([9, 2, 22, 22], LargeMean), ([3, 5, 3, 3], Special)]),
        with_running(with_bias::<f32, 2>("batch_norm_nc", ("NxC", "C"), over_channels::train))
            .output::<f32>("running", "2xC")
            .on_gpu([[16384, 1024]])
            .on_emulator([[128, 64]])
            .edges([[2, 33], [259, 33]])
            .edges([([67, 33], LargeMean)]),
        with_running(with_bias::<f32, 4>("batch_norm_inference", images, over_channels::infer))
            .on_gpu([IMAGES])
            .on_emulator([[8, 2, 32, 32]])
            .edges([[1, 33, 1, 1], [50, 3, 7, 7]]),
        backward("batch_norm_backward", images, channels_backward(Kind::Batch))
            .on_gpu([IMAGES])
            .on_emulator([[8, 2, 32, 32]])
            .edges([[67, 33, 1, 1]])
            .edges([([50, 3, 7, 7], LargeMean)]),
        with_running(backward("batch_norm_frozen_backward", images, channels_backward(Kind::Frozen)))
            .on_gpu([[8, 128, 56, 56]])
            .on_emulator([[8, 2, 32, 32]])
            .edges([[1, 33, 1, 1], [50, 3, 7, 7]]),
    )
}

/// The shape of x, and that of the weight.
type Shapes = (&'static str, &'static str);

trait Body: Fn(&mut Run, &[usize]) -> Result<()> + 'static {}
impl<F: Fn(&mut Run, &[usize]) -> Result<()> + 'static> Body for F {}

fn operation<T: Float, const N: usize>(name: &'static str, (x, weight): Shapes, body: impl Body) -> Operation<N> {
    let operation = Operation::new(x, move |run, shape: [usize; N]| body(run, &shape));
    operation.named(name).input::<T>("x", x).input::<T>("weight", weight)
}

fn forward<T: Float, const N: usize>(name: &'static str, shapes: Shapes, body: impl Body) -> Operation<N> {
    operation::<T, N>(name, shapes, body).output::<T>("y", shapes.0)
}

fn with_bias<T: Float, const N: usize>(name: &'static str, shapes: Shapes, body: impl Body) -> Operation<N> {
    forward::<T, N>(name, shapes, body).input::<T>("bias", shapes.1)
}

fn backward<const N: usize>(name: &'static str, shapes @ (x, weight): Shapes, body: impl Body) -> Operation<N> {
    let operation = operation::<f32, N>(name, shapes, body).input::<f32>("dy", x).output::<f32>("dx", x);
    operation.output::<f32>("dweight", weight).output::<f32>("dbias", weight)
}

fn with_running<const N: usize>(operation: Operation<N>) -> Operation<N> {
    operation.input::<f32>("running", "2xC")
}
