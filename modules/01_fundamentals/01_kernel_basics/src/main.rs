//! A first kernel: threads that say hello, and threads that each square a number. Read `by_hand.rs` first.

mod by_hand;

use std::collections::HashSet;
use std::process::ExitCode;

use cudarc::driver::PushKernelArg;
use lesson::{Error, Expected, Operation, Result, Run, Rung, Step, Work, grid, parallel};

const HELLO: Rung = lesson::rung!("1_hello.cu");
const SQUARE: Rung = lesson::rung!("2_square.cu").baseline();
const THREADS: u32 = 256;
/// A GPU keeps printed lines in a buffer of fixed size, and drops the oldest when it is full.
const MOST_GREETINGS: usize = 2048;

fn main() -> ExitCode {
    lesson::run!(
        Operation::new("BLOCKSxTHREADS", print).named("print").on_gpu([[2, 4]]).on_emulator([[2, 4]]).edges([
            [1, 1],
            [3, 1],
            [1, 33]
        ]),
        Operation::new("N", compute)
            .named("compute")
            .input::<f32>("x", "N")
            .output::<f32>("y", "N")
            .workspace(|[n]| 8.0 * n) // The arrays that `by_hand` makes for itself.
            .on_gpu([[1 << 22]])
            .on_emulator([[1000]])
            .edges([[1], [255], [256], [257], [10007]]),
    )
}

fn print(run: &mut Run, [blocks, threads]: [usize; 2]) -> Result<()> {
    let Some(kernel) = run.rung(HELLO)? else { return Ok(()) };
    if blocks.saturating_mul(threads) > MOST_GREETINGS {
        run.skip(format!("each thread prints a line, so it takes {MOST_GREETINGS} threads at most"));
        return Ok(());
    }
    let (stream, config) = (run.stream(), grid::blocks(blocks, threads as u32)?);
    run.check_printed(
        // SAFETY: the kernel takes no arguments and touches no memory.
        || unsafe { stream.launch_builder(&kernel).launch(config) },
        |printed| each_thread_greets_once(printed, blocks, threads),
    )
}

/// The lines may come in any order.
fn each_thread_greets_once(printed: &str, blocks: usize, threads: usize) -> Result<()> {
    let lines: HashSet<&str> = printed.lines().collect();
    let mut greetings =
        (0..blocks * threads).map(|i| format!("Hello from block {}, thread {}", i / threads, i % threads));
    if let Some(missing) = greetings.find(|greeting| !lines.contains(greeting.as_str())) {
        return Err(Error::failure(format!("no thread printed \"{missing}\"")));
    }
    match printed.lines().count() {
        count if count == blocks * threads => Ok(()),
        count => Err(Error::failure(format!("{} threads printed {count} lines", blocks * threads))),
    }
}

fn compute(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let input = run.input::<f32>("x", [n])?;
    // One multiplication has one correctly rounded answer, so no error at all is allowed.
    let expected = || Expected::exact(parallel::map(n, |i| f64::from(input[i]).powi(2) as f32));
    run.work(Work::bytes(2 * size_of_val(input.as_slice())));

    // The way that every later lesson does it: `run` compiles the kernel, and copies the result back to check it.
    let stream = run.stream();
    let x = stream.clone_htod(&input)?;
    let mut y = run.output("y", [n], expected())?;
    run.solve(&[("x", &x)], &mut y)?;
    let config = grid::blocks(n.div_ceil(THREADS as usize), THREADS)?;
    if let Some(kernel) = run.rung(SQUARE)? {
        // SAFETY: the arguments match the kernel's, and both arrays hold n floats.
        run.check_and_time(&mut y, |y| unsafe {
            stream.launch_builder(&kernel).arg(&x).arg(y).arg(&n).launch(config)
        })?;
    }

    let mut y = run.host_output("y", [n], expected())?;
    if run.step(Step::new("by_hand"))? {
        run.check_and_time(&mut y, |y| by_hand::square(&input, y))?;
    }
    Ok(())
}
