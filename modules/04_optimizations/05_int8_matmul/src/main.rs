//! INT8: bytes multiply exactly and twice as fast as BF16, so all the error is in choosing them.

mod layer;
mod product;
mod quantize;

use std::process::ExitCode;

use lesson::Operation;

fn main() -> ExitCode {
    let product = Operation::new("MxNxK", product::run)
        .named("product")
        .input::<i8>("a", "MxK")
        .input::<i8>("b", "NxK")
        .output::<i32>("c", "MxN")
        .workspace(|[m, n, k]| if k % 16.0 == 0.0 { 0.0 } else { (m + n) * (k + 15.0) })
        .on_gpu([[4096; 3]])
        .on_emulator([[256, 256, 512]])
        .edges([[1, 1, 1], [67, 61, 71], [1, 300, 3], [260, 4, 16], [129, 132, 48]])
        // These sums pass 2^24, where a float would begin to round them.
        .edges([([4, 4, 1100], product::Values::Largest)]);
    let layer = Operation::new("MxNxK", layer::run)
        .named("layer")
        .input::<f32>("x", "MxK")
        .input::<f32>("weights", "NxK")
        .output::<f32>("y", "MxN")
        .workspace(|[m, n, k]| 2.0 * (m + n) * (k + 15.0) + 4.0 * m * n)
        .on_gpu([([4096; 3], layer::Rows::Uneven)])
        .on_emulator([([256, 256, 256], layer::Rows::Uneven)])
        .edges([[1, 1, 1], [67, 61, 71], [129, 132, 16]])
        .edges([([4, 4, 32], layer::Rows::Zeros)]);
    lesson::run!(product, layer)
}
