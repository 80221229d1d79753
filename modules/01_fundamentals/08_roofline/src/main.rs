//! The roofline: one job with little, some and much arithmetic for each byte, and the limit that each meets.

use std::process::ExitCode;

use cudarc::driver::PushKernelArg;
use lesson::report::rounded;
use lesson::{Expected, Operation, Result, Run, Rung, Work, grid};

/// Each with the elements that a thread takes.
const RUNGS: [(Rung, usize); 3] = [
    (lesson::rung!("1_one_each.cu").baseline(), 1),
    (lesson::rung!("2_four_each.cu"), 4),
    (lesson::rung!("3_missing_f.cu"), 1),
];
const THREADS: u32 = 256;
/// The share of its worth that a sum keeps in one step.
const KEPT: f64 = 1023.0 / 1024.0;

fn main() -> ExitCode {
    let operation = |name, steps| {
        Operation::new("N", move |run, size| annuity(run, size, steps))
            .named(name)
            .input::<f32>("x", "N")
            .output::<f32>("y", "N")
            .on_gpu([[1 << 26]])
            .on_emulator([[1 << 14]])
            .edges([[1], [255], [257], [1023], [1025]])
    };
    lesson::run!(operation("light", 4), operation("even", 80), operation("heavy", 512))
}

fn annuity(run: &mut Run, [n]: [usize; 1], steps: usize) -> Result<()> {
    let (stream, input) = (run.stream(), run.input::<f32>("x", [n])?);
    let x = stream.clone_htod(&input)?;
    // The geometric series, and one rounding for each step.
    let factor = (1.0 - KEPT.powi(steps as i32)) / (1.0 - KEPT);
    let worth = input.iter().map(|&payment| factor * f64::from(payment)).collect();
    let mut y = run.output::<f32>("y", [n], Expected::close(worth, steps as f64 * f64::from(f32::EPSILON), 1e-37))?;

    let (flops, bytes) = (2 * steps * n, 2 * x.num_bytes());
    run.work(Work::flops(flops, bytes));
    run.note(by_hand(run, flops as f64, bytes as f64));
    run.solve(&[("x", &x), ("y", &format!("{steps} steps of y = y * 1023 / 1024 + x, from 0").as_str())], &mut y)?;
    for (rung, per_thread) in RUNGS {
        let Some(kernel) = run.rung(rung.define("STEPS", steps as i64))? else { continue };
        let config = grid::blocks(n.div_ceil(THREADS as usize * per_thread), THREADS)?;
        // SAFETY: the arguments match the kernel's, and both arrays hold n floats.
        run.check_and_time(&mut y, |y| unsafe {
            stream.launch_builder(&kernel).arg(&x).arg(y).arg(&n).launch(config)
        })?;
    }
    Ok(())
}

/// The README's sums, for this case and this GPU.
fn by_hand(run: &Run, flops: f64, bytes: f64) -> String {
    let intensity = format!("By hand: {} FLOP for each byte.", rounded(flops / bytes));
    let Some((gigabytes, teraflops)) = run.device().peak_bandwidth.zip(run.device().peak_fp32) else {
        return intensity;
    };
    let [memory, arithmetic] = [bytes / gigabytes / 1e6, flops / teraflops / 1e9].map(rounded);
    format!("{intensity} This GPU needs {memory} ms for the bytes and {arithmetic} ms for the arithmetic.")
}
