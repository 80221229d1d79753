//! Reduction: a whole array becomes one number, as fast as it can be read.

mod ladder;
mod peaks;

use std::process::ExitCode;

use cuda_kernels::internals::reduce::TILE;
use lesson::{Expected, Operation, Result, Run, Sum, parallel};

use ladder::Reduction;

const SWEEP: [usize; 14] = [
    10_000,
    30_011,
    100_000,
    1 << 18,
    600_001,
    1_000_000,
    2_500_003,
    1 << 22,
    5_000_000,
    7_777_777,
    1 << 24,
    28_000_000,
    60_000_001,
    100_000_000,
];

lesson::data_kinds!(Peak {
    EachThread = "in each thread",
    EachLoad = "in each load",
    Last = "last",
    Negative = "negative",
    SomeNan = "some NaN",
    AllNan = "all NaN",
});

fn main() -> ExitCode {
    let operation = |name, body: fn(&mut Run, [usize; 1]) -> Result<()>| {
        Operation::new("N", body)
            .named(name)
            .input::<f32>("x", "N")
            .output::<f32>("result", "1")
            .workspace(|[n]| n / 32.0) // The blocks' results.
            .on_gpu([[1 << 28]])
            .on_emulator([[2 * TILE]])
            // Around a warp and a small block.
            .edges([[1], [3], [33], [255], [256], [257], [10007]])
    };
    lesson::run!(
        operation("sum", sum)
            .on_gpu([([50_000_017], Sum::INTEGERS)])
            .on_gpu([[1_000_000]])
            .sweep(&["repeatable", "CUB"], SWEEP.map(|n| [n]))
            .edges([TILE - 1, TILE + 1].map(|n| ([n], Sum::INTEGERS))),
        operation("max", max).edges([
            ([1025], Peak::EachThread),
            ([2 * TILE], Peak::EachLoad),
            ([TILE + 1], Peak::Last),
            ([300], Peak::Negative),
            ([1000], Peak::SomeNan),
            ([256], Peak::AllNan)
        ]),
    )
}

fn sum(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let x = Sum::input(run, "x", n)?;
    let sum = Sum::of(run, n, |i| x[i].into());
    let expected = &|depth| sum.expected(depth);
    ladder::climb(
        run,
        &x,
        &Reduction { is_maximum: false, neutral: 0.0, cub_function: "cub_sum", expected, peak: None },
    )
}

fn max(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let mut x = run.input::<f32>("x", [n])?;
    let peak = run.kind()?;
    match peak {
        Some(Peak::Last | Peak::EachThread | Peak::EachLoad) => x[n - 1] = 2.0,
        Some(Peak::Negative) => x.iter_mut().for_each(|x| *x -= 2.0),
        Some(Peak::SomeNan) => x.iter_mut().step_by(3).for_each(|x| *x = f32::NAN),
        Some(Peak::AllNan) => x.fill(f32::NAN),
        // Long noise reaches its maximum many times, and would pass a kernel that read only a part of it.
        None if run.file("x").is_none() => x[run.random("peak").bits(0) as usize % n] = 2.0,
        None => {}
    }
    let largest = |values: &[f32]| values.iter().copied().fold(f32::NAN, f32::max);
    let chunks: Vec<&[f32]> = x.chunks(1 << 16).collect();
    let maximum = largest(&parallel::map(chunks.len(), |i| largest(chunks[i])));
    // Nothing is rounded, but either zero may be the larger.
    let expected = &|_| Expected::close(vec![maximum.into()], 0.0, 0.0);
    ladder::climb(run, &x, &Reduction { is_maximum: true, neutral: f32::NAN, cub_function: "cub_max", expected, peak })
}
