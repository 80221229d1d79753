//! Convolution and pooling layers: a convolution is a matrix product in disguise, and so are both its gradients.

mod cudnn;
mod reference;
mod run_channels_last;
mod run_conv;
mod run_pool;
mod rungs;

use std::process::ExitCode;

use conv_layers::{Float, Half, Pass};
use cuda_kernels::internals::convolution::PoolKind as Kind;
use cudarc::cudnn::CudnnDataType;
use cudarc::driver::ValidAsZeroBits;
use half::{bf16, f16};
use lesson::Operation;
use run_conv::Data;
use run_pool::Data as PoolData;

/// N images of C channels and H × W pixels; K filters of R × S; a stride of U.
const CONV: &str = "NxCxHxWxKxRxSxU";
/// A layer of VGG or ResNet, one that halves the image, and LeNet's two.
const LAYERS: [[usize; 8]; 4] = [
    [32, 128, 56, 56, 128, 3, 3, 1],
    [32, 64, 56, 56, 128, 3, 3, 2],
    [256, 1, 28, 28, 6, 5, 5, 1],
    [256, 6, 14, 14, 16, 5, 5, 1],
];
/// First layers; ResNet's, from wide images to many channels; and some that are odd every way.
const SWEEP: [[usize; 8]; 10] = [
    [128, 1, 28, 28, 32, 3, 3, 1],
    [8, 3, 224, 224, 64, 7, 7, 2],
    [128, 16, 32, 32, 16, 3, 3, 1],
    [16, 64, 56, 56, 64, 3, 3, 1],
    [16, 256, 56, 56, 64, 1, 1, 1],
    [16, 128, 28, 28, 256, 3, 3, 2],
    [16, 256, 14, 14, 256, 3, 3, 1],
    [16, 512, 7, 7, 512, 3, 3, 1],
    [1, 64, 150, 200, 64, 3, 3, 1],
    [7, 48, 35, 35, 100, 5, 5, 1],
];
const SWEPT: &[&str] = &["library", "cudnn_graph", "cudnn"];

fn main() -> ExitCode {
    let [x, w, y] = ["NxCxHxW", "KxCxRxS", "NxKx_x_"];
    let forward = convolution("forward", Pass::Forward).input::<f32>("x", x).input::<f32>("w", w);
    let backward_input = convolution("backward_input", Pass::InputGradient).input::<f32>("dy", y).input::<f32>("w", w);
    let backward_weights = convolution("backward_weights", Pass::WeightGradient).input::<f32>("x", x);
    lesson::run!(
        forward.output::<f32>("y", y).edges([[1, 2, 9, 9, 129, 1, 2, 1], [1, 1, 17, 17, 65, 2, 2, 1]]),
        backward_input
            .output::<f32>("dx", x)
            .on_emulator([[2, 1, 12, 12, 6, 5, 5, 1]])
            .edges([[1, 129, 9, 9, 2, 1, 2, 1], [1, 65, 17, 17, 1, 2, 2, 2]]),
        backward_weights
            .input::<f32>("dy", y)
            .output::<f32>("dw", w)
            .edges([[1, 65, 3, 3, 33, 1, 1, 1], [9, 1, 31, 29, 2, 2, 2, 1]]),
        channels_last::<bf16>("forward_bf16").on_gpu([LAYERS[0]]).sweep(SWEPT, SWEEP).edges([
            [1, 72, 3, 5, 136, 3, 3, 1],
            [1, 32, 70, 64, 72, 1, 1, 1],
            [3, 8, 14, 13, 8, 3, 3, 1]
        ]),
        channels_last::<f16>("forward_fp16").on_gpu([LAYERS[1]]),
        pooling("max_pool", Kind::Max).output::<u32>("indices", "NxCx_x_"),
        pooling("max_pool_backward", Kind::MaxBackward),
        pooling("avg_pool", Kind::Average),
        pooling("avg_pool_backward", Kind::AverageBackward),
    )
}

fn convolution(name: &'static str, pass: Pass) -> Operation<8> {
    Operation::new(CONV, move |run, size| run_conv::run(run, pass, size))
        .named(name)
        // y twice over, and the larger of im2col's matrix and Winograd's.
        .workspace(|[n, c, h, w, k, r, s, u]| {
            4.0 * n * (h / u).ceil() * (w / u).ceil() * (2.0 * k + (c * r * s).max(3.0 * (c + k)))
        })
        .on_gpu(LAYERS)
        .sweep(SWEPT, SWEEP)
        .on_emulator([[2, 8, 12, 12, 16, 3, 3, 1]])
        // Ones; primes; a single row; a stride that skips pixels; a stride beyond the image.
        .edges([[1; 8], [1, 1, 1, 1, 1, 3, 3, 1], [3, 5, 7, 11, 3, 3, 3, 1], [1, 2, 1, 263, 3, 1, 5, 1]])
        .edges([[2, 3, 11, 7, 5, 5, 3, 2], [2, 2, 7, 8, 3, 1, 2, 3], [2, 2, 3, 2, 3, 3, 3, 5]])
        .edges([([2, 2, 10, 10, 3, 3, 3, 1], Data::Unpadded), ([3, 2, 5, 5, 3, 5, 5, 1], Data::Unpadded)])
        .edges([([2, 2, 5, 6, 3, 3, 3, 1], Data::Lopsided), ([2, 2, 7, 9, 3, 2, 4, 2], Data::Lopsided)])
        .edges([([2, 2, 9, 9, 2, 3, 3, 1], Data::NonFinite)])
        .exact_at([[3, 17, 6, 7, 18, 3, 3, 1]])
}

fn channels_last<T: Half + Float + CudnnDataType + ValidAsZeroBits>(name: &'static str) -> Operation<8> {
    Operation::new(CONV, run_channels_last::run::<T>)
        .named(name)
        .input::<T>("x_nhwc", "NxHxWxC")
        .input::<T>("w_nhwc", "KxRxSxC")
        .output::<T>("y", "Nx_x_xK")
        .workspace(|[n, c, h, w, k, _, _, u]| 2.0 * n * h * w * (c + 8.0 + 2.0 * k / (u * u)))
        .on_emulator([[1, 64, 16, 16, 128, 3, 3, 1]])
        .edges([[1; 8], [2, 3, 11, 7, 5, 5, 3, 2], [1, 16, 19, 12, 2, 2, 1, 9]])
        .edges([([2, 40, 7, 9, 24, 2, 4, 2], Data::Lopsided), ([2, 8, 6, 5, 3, 3, 2, 1], Data::Unpadded)])
        .exact_at([[1, 40, 4, 5, 8, 2, 3, 1]])
}

/// The window is R × R.
fn pooling(name: &'static str, kind: Kind) -> Operation<6> {
    let [x, y] = ["NxCxHxW", "NxCx_x_"];
    let operation = Operation::new("NxCxHxWxRxU", move |run, size| run_pool::run(run, kind, size)).named(name);
    let operation = if kind == Kind::AverageBackward { operation } else { operation.input::<f32>("x", x) };
    let operation = if kind.is_backward() {
        operation.input::<f32>("dy", y).output::<f32>("dx", x)
    } else {
        operation.output::<f32>("y", y)
    };
    operation
        .workspace(|[n, c, h, w, _, u]| 4.0 * n * c * h * w * (1.0 + 4.0 / (u * u)))
        // VGG's and LeNet's kind, and ResNet's, whose windows overlap.
        .on_gpu([[32, 64, 112, 112, 2, 2], [32, 64, 112, 112, 3, 2]])
        .sweep(
            &["many_planes", "fixed_window", "copy"],
            [
                [8, 64, 224, 224, 2, 2],
                [128, 64, 55, 55, 3, 2],
                [100, 96, 57, 43, 2, 2],
                [128, 192, 28, 28, 3, 1],
                [256, 512, 14, 14, 2, 2],
                [4, 32, 300, 500, 3, 2],
            ],
        )
        .on_emulator([[2, 8, 16, 16, 2, 2]])
        .edges([
            [1; 6],
            [3, 3, 7, 5, 2, 2],
            [1, 7, 5, 9, 3, 1],
            [1, 43, 5, 4, 2, 3],
            [1, 2, 9, 12, 3, 2],
            [1, 2, 9, 6, 3, 2],
            [1, 2, 2, 1, 5, 1],
        ])
        .edges([
            ([1, 3, 9, 11, 3, 2], PoolData::Hard),
            ([1, 3, 7, 8, 2, 2], PoolData::Ceil),
            ([1, 3, 8, 7, 3, 2], PoolData::Ceil),
        ])
        .edges([([1, 3, 8, 7, 3, 2], PoolData::CeilWithoutPadding)])
}
