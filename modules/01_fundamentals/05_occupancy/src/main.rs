//! Occupancy: one job, launched in ways that leave an SM more or less full, and what that does to its speed.

mod residency;

use std::process::ExitCode;

use cudarc::driver::{LaunchConfig, PushKernelArg};
use lesson::{Expected, Operation, Result, Run, Rung, Work, grid, parallel};

const ONE_EACH: Rung = lesson::rung!("1_one_each.cu");
const COARSENED: Rung = lesson::rung!("2_coarsened.cu");
/// The most shared memory that a block gets without opting in. The kernels never touch it: to ask for it is enough.
const HOARD: u32 = 48 << 10;

/// A kernel, and how to launch it.
struct Shape {
    rung: Rung,
    threads: u32,
    per_thread: u32,
    shared_bytes: u32,
}

const fn one_each(rung: Rung, threads: u32, shared_bytes: u32) -> Shape {
    Shape { rung, threads, per_thread: 1, shared_bytes }
}

const fn coarsened(name: &'static str, per_thread: u32, shared_bytes: u32) -> Shape {
    let threads = 128;
    let rung = COARSENED.named(name).define("THREADS", threads as i64).define("PER_THREAD", per_thread as i64);
    Shape { rung, threads, per_thread, shared_bytes }
}

const SHAPES: [Shape; 7] = [
    one_each(ONE_EACH.named("block_256").baseline(), 256, 0),
    one_each(ONE_EACH.named("block_32"), 32, 0),
    one_each(ONE_EACH.named("block_768"), 768, 0),
    one_each(ONE_EACH.named("hoarding"), 128, HOARD),
    coarsened("hoarding_16", 16, HOARD),
    coarsened("coarsened_4", 4, 0),
    coarsened("coarsened_128", 128, 0),
];

fn main() -> ExitCode {
    let operation = Operation::new("N", scale).input::<f32>("x", "N").output::<f32>("y", "N");
    // Less than a warp, and each coarsened block's share less or plus one.
    let edges = [[1], [31], [511], [513], [2047], [2049], [16383], [16385]];
    lesson::run!(operation.on_gpu([[1 << 26]]).on_emulator([[1 << 16]]).edges(edges))
}

fn scale(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (stream, input) = (run.stream(), run.input::<f32>("x", [n])?);
    let x = stream.clone_htod(&input)?;
    // Doubling is exact, which leaves one rounding and one right answer.
    let expected = Expected::exact(parallel::map(n, |i| (2.0 * f64::from(input[i]) + 1.0) as f32));
    let mut y = run.output("y", [n], expected)?;

    run.work(Work::bytes(2 * x.num_bytes()));
    run.solve(&[("x", &x), ("y", &"2x + 1")], &mut y)?;
    let mut table = vec![residency::heading(run.device().kind)];
    for Shape { rung, threads, per_thread, shared_bytes } in SHAPES {
        let Some(kernel) = run.rung(rung)? else { continue };
        let blocks = n.div_ceil((threads * per_thread) as usize);
        let config = LaunchConfig { shared_mem_bytes: shared_bytes, ..grid::blocks(blocks, threads)? };
        // SAFETY: the arguments match the kernel's, and both arrays hold n floats.
        run.check_and_time(&mut y, |y| unsafe {
            stream.launch_builder(&kernel).arg(&x).arg(y).arg(&n).launch(config)
        })?;
        table.push(residency::line(stream.context(), &kernel, config)?);
    }
    run.note(table.join("\n"));
    Ok(())
}
