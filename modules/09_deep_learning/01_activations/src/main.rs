//! Activations: one element in and one out, at the speed of a copy; and what fusing the steps after a layer saves.

mod functions;
mod inputs;
mod layers;
mod reference;
mod rungs;

use std::process::ExitCode;

use half::{bf16, f16};
use lesson::{Float, Operation, Result, Run};

use inputs::Data;

/// The bytes of each array on a GPU.
const TIMED_BYTES: usize = 128 << 20;
/// A whole number of the fused kernel's tiles, in every type.
const TILES: usize = 4096;

fn main() -> ExitCode {
    lesson::run!(
        ladder::<f16>().sweep(&["chain", "copy"], [20_000_003, 33_333_333, 50_000_000, 90_000_001].map(|n| [n])),
        ladder::<f32>(),
        forward::<f32>(),
        forward::<f16>(),
        forward::<bf16>(),
        backward::<f32>(),
        backward::<f16>(),
        backward::<bf16>(),
        bias::<f32>(),
        bias::<f16>(),
        bias::<bf16>(),
        accumulate::<f32>(),
        accumulate::<f16>(),
        accumulate::<bf16>(),
        fusion::<bf16>().sweep(
            &["fused", "copy"],
            [[1_000_000, 33], [100_003, 300], [40_000, 768], [30_000, 1001], [3000, 11_008], [600, 50_257]]
        ),
        fusion_backward::<bf16>(),
    )
}

fn name<T: Float>(operation: &str) -> &'static str {
    format!("{operation}_{}", T::NAME).leak()
}

fn elementwise<T: Float>(operation: &str, body: fn(&mut Run, [usize; 1]) -> Result<()>) -> Operation<1> {
    Operation::new("N", body)
        .named(name::<T>(operation))
        .on_gpu([[TIMED_BYTES / size_of::<T>()]])
        .on_emulator([[2 * TILES]])
        .edges([[1], [TILES - 1], [TILES + 259]])
}

fn function<T: Float>(operation: &str, body: fn(&mut Run, [usize; 1]) -> Result<()>) -> Operation<1> {
    elementwise::<T>(operation, body).input::<T>("x", "N").edges([([1 << 16], Data::EveryValue)])
}

fn ladder<T: Float>() -> Operation<1> {
    function::<T>("gelu", functions::ladder::<T>).output::<T>("y", "N")
}

fn forward<T: Float>() -> Operation<1> {
    function::<T>("forward", functions::forward::<T>).output::<T>("y", "N")
}

fn backward<T: Float>() -> Operation<1> {
    function::<T>("backward", functions::backward::<T>).input::<T>("dy", "N").output::<T>("dx", "N")
}

fn accumulate<T: Float>() -> Operation<1> {
    elementwise::<T>("accumulate", functions::accumulate::<T>)
        .input::<T>("gradient", "N")
        .input::<f32>("total", "N")
        .output::<f32>("total", "N")
}

/// The dimensions are the batch, the channels and the plane.
fn bias<T: Float>() -> Operation<3> {
    Operation::new("NxCxP", layers::bias::<T>)
        .named(name::<T>("bias"))
        .input::<T>("x", "NxCxP")
        .input::<T>("bias", "C")
        .output::<T>("y", "NxCxP")
        .output::<f32>("dbias", "C")
        .workspace(|[n, c, p]| 2.0 * n * c * p) // The gradient's partial sums, at worst.
        .on_gpu([[(1 << 16) / size_of::<T>(), 3072, 1], [512 / size_of::<T>(), 128, 56 * 56]])
        .on_emulator([[32, 256, 1], [4, 8, 256]])
        .edges([[1, 1, 1], [1, 4099, 1], [500, 10, 1], [301, 264, 1], [17, 6, 49], [1, 3, 4104], [3, 2, 4099]])
        .edges([[20_011, 1, 1], [1031, 3, 4]].map(|size| (size, Data::Integers)))
}

fn after_a_layer<T: Float>(operation: &str, body: fn(&mut Run, [usize; 2]) -> Result<()>) -> Operation<2> {
    Operation::new("RxC", body)
        .named(name::<T>(operation))
        .input::<T>("x", "RxC")
        .input::<T>("bias", "C")
        .on_gpu([[1 << 14, 3072]])
        .on_emulator([[16, 768]])
        .edges([[1, 1], [5, 1001], [67, 72]])
}

fn fusion<T: Float>() -> Operation<2> {
    after_a_layer::<T>("fusion", layers::fusion::<T>).input::<T>("residual", "RxC").output::<T>("y", "RxC")
}

fn fusion_backward<T: Float>() -> Operation<2> {
    after_a_layer::<T>("fusion_backward", layers::fusion_backward::<T>)
        .input::<T>("dy", "RxC")
        .input::<T>("dx", "RxC")
        .output::<T>("dx", "RxC")
        .workspace(|[r, c]| 2.0 * r * c * size_of::<T>() as f64)
}
