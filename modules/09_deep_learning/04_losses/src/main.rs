//! Losses: a loss and its gradient need the same numbers, so one pass through memory gives both.

mod cases;

use std::process::ExitCode;

use half::bf16;
use lesson::{Float, Operation, Result, Run};
use references::{SWEPT_ROWS, loss as reference};

use cases::Data::{AllIgnored, BadLabels, Coincident, Extreme, NotFinite, Peaks};
use cases::{cross_entropy, pointwise, triplet};

/// GPT-2's vocabulary. It is odd, so most rows of logits are not aligned.
const VOCABULARY: usize = 50_257;

type Body = fn(&mut Run, [usize; 2]) -> Result<()>;

fn main() -> ExitCode {
    lesson::run!(
        classes::<f32>(cross_entropy::ladder)
            .named("cross_entropy")
            .sweep(&["on_chip", "copy"], SWEPT_ROWS)
            .edges([[3, VOCABULARY]]),
        classes::<f32>(cross_entropy::reductions::<f32>).named("cross_entropy_fp32").edges([[3, 1], [16_411, 2]]),
        classes::<bf16>(cross_entropy::reductions::<bf16>).named("cross_entropy_bf16").edges([[2, VOCABULARY]]),
        elements::<f32>(pointwise::mse::<f32>)
            .named("mse_fp32")
            .sweep(&["mean", "copy"], [[20_000_003, 1], [30_000, 1001], [1000, 50_257]]),
        elements::<bf16>(pointwise::mse::<bf16>).named("mse_bf16"),
        elements::<f32>(pointwise::kl_div::<f32>).named("kl_div_fp32"),
        elements::<bf16>(pointwise::kl_div::<bf16>).named("kl_div_bf16"),
        triplets::<f32>().named("triplet_fp32").edges([[2, 10_007]]),
        triplets::<bf16>().named("triplet_bf16"),
    )
}

fn classes<T: Float>(body: Body) -> Operation<2> {
    Operation::new("RxC", body)
        .input::<T>("logits", "RxC")
        .input::<i32>("labels", "R")
        .output::<f32>("loss", "_")
        .output::<T>("dlogits", "RxC")
        .on_gpu([[8192 / size_of::<T>(), VOCABULARY]])
        .on_emulator([[16, 1001]])
        .edges([[1, 1], [131, 10]])
        .edges([Extreme, NotFinite, BadLabels].map(|data| ([11, 1001], data)))
        .edges([Extreme, BadLabels, AllIgnored].map(|data| ([11, 10], data)))
        .edges([([37, 1056], Peaks), ([3, 67], Peaks)])
}

fn elements<T: Float>(body: Body) -> Operation<2> {
    Operation::new("RxC", body)
        .input::<T>("x", "RxC")
        .input::<T>("target", "RxC")
        .output::<f32>("loss", "RxC")
        .output::<T>("dx", "RxC")
        .workspace(|[r, c]| 12.0 * r * c) // Without a reduction, dloss; and the inputs as logarithms.
        .on_gpu([[(1 << 15) / size_of::<T>(), 4096]])
        .on_emulator([[8, 1024]])
        .edges([[1, 1], [5, 819], [7, 631]])
        .edges([([pointwise::SPECIAL.len(); 2], NotFinite)])
}

fn triplets<T: Float>() -> Operation<2> {
    let mut operation = Operation::new("RxC", triplet::triplet::<T>).output::<f32>("loss", "_");
    for (input, gradient) in [("anchor", "danchor"), ("positive", "dpositive"), ("negative", "dnegative")] {
        operation = operation.input::<T>(input, "RxC").output::<T>(gradient, "RxC");
    }
    operation
        .on_gpu([[(1 << 17) / size_of::<T>(), 512]])
        .on_emulator([[16, 512]])
        .edges([[1, 1], [37, 1], [5, 1001]])
        .edges([Coincident, NotFinite].map(|data| ([9, 512], data)))
}
