//! Variants of matrix multiplication: a fast main loop is hard to write, so each of these reuses one.

mod batched;
mod bias_relu;
mod on_cpu;
mod structured;
mod tile;

use std::process::ExitCode;

use lesson::Operation;

fn main() -> ExitCode {
    let bias_relu = Operation::new("MxNxK", bias_relu::run)
        .named("bias_relu")
        .input::<f32>("a", "MxK")
        .input::<f32>("b", "KxN")
        .input::<f32>("bias", "N")
        .output::<f32>("c", "MxN")
        .on_gpu([[4096; 3]])
        .on_emulator([[128, 256, 32]])
        .edges([[1, 1, 1], [67, 61, 71], [250, 255, 7], [1, 300, 3]])
        .exact_at([[5, 8, 131]]);
    let batched = Operation::new("BxMxNxK", batched::run_batch)
        .named("batched")
        .input::<f32>("a", "BxMxK")
        .input::<f32>("b", "BxKxN")
        .output::<f32>("c", "BxMxN")
        .on_gpu([[64, 512, 512, 512]])
        .on_emulator([[3, 64, 128, 32]])
        .edges([[1, 1, 1, 1], [3, 67, 61, 19], [2, 127, 252, 9]])
        .exact_at([[2, 5, 8, 131]]);
    let tensor = Operation::new("BxHxMxNxK", batched::run_tensor)
        .named("tensor")
        .input::<f32>("a", "BxHxMxK")
        .input::<f32>("b", "KxN")
        .output::<f32>("c", "BxHxMxN")
        .on_gpu([[8, 16, 200, 1024, 1024]])
        .on_emulator([[2, 2, 16, 128, 32]])
        .edges([[1, 1, 1, 1, 1], [2, 3, 5, 131, 7]])
        .exact_at([[1, 2, 5, 8, 131]]);
    let structured = |name, body: fn(&mut lesson::Run, [usize; 2]) -> lesson::Result<()>| {
        Operation::new("MxN", body)
            .named(name)
            .input::<f32>("a", "MxM")
            .input::<f32>("b", "MxN")
            .output::<f32>("c", "MxN")
            .workspace(|[m, _]| 4.0 * m * m)
            .on_gpu([[4096; 2]])
            .on_emulator([[192, 128]])
            .edges([[1, 1], [67, 131], [129, 4]])
            .exact_at([[67, 4]])
    };
    let (triangular, symmetric) =
        (structured("triangular", structured::triangular), structured("symmetric", structured::symmetric));
    lesson::run!(bias_relu, batched, tensor, triangular, symmetric)
}
