//! Graphs: when kernels are short, launching them is the cost. Record the launches once, and replay them in one call.

use std::process::ExitCode;
use std::sync::Arc;

use cudarc::driver::sys::CUgraphInstantiate_flags;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
use cudarc::driver::{CudaFunction, CudaGraph, CudaSlice, CudaStream, PushKernelArg};
use lesson::{Error, Expected, Operation, Result, Run, Rung, Work, grid};

const MIX: Rung = lesson::rung!("mix.cu");
const THREADS: usize = 256;

/// A graph holds every launch, at some kilobytes each.
const MAX_STEPS: usize = 100_000;

fn main() -> ExitCode {
    let operation = Operation::new("NxSTEPS", chain)
        .input::<u32>("x", "N")
        .output::<u32>("y", "N")
        .workspace(|[n, _]| 4.0 * n)
        .on_gpu([[4096, 1000]])
        .on_emulator([[1024, 100]])
        // Odd and even numbers of steps start in different buffers.
        .edges([[1, 1], [2, 2], [255, 3], [257, 4], [1031, 33]]);
    lesson::run!(operation)
}

fn chain(run: &mut Run, [n, steps]: [usize; 2]) -> Result<()> {
    if steps > MAX_STEPS {
        return Err(Error::input(format!("STEPS may be {MAX_STEPS} at most")));
    }
    let input = run.input::<u32>("x", [n])?;
    let expected = Expected::exact(chain_on_cpu(input.clone(), steps));

    let stream = run.stream();
    // cudarc guards each buffer with events, and a capture may not wait for an event from outside itself.
    // SAFETY: the two streams below are ordered by hand, and the device is idle whenever a buffer is dropped.
    unsafe { stream.context().disable_event_tracking() };
    let x = stream.clone_htod(&input)?;
    let mut spare = stream.alloc_zeros::<u32>(n)?;
    let mut y = run.output("y", [n], expected)?;
    run.work(Work::items(n * steps, "updates", 2 * steps * x.num_bytes()));
    run.solve(&[("x", &x)], &mut y)?;

    if let Some(kernel) = run.rung(MIX.named("launches").baseline())? {
        run.check_and_time(&mut y, |y| queue_steps(&stream, &kernel, &x, [y, &mut spare], steps))?;
    }
    if let Some(kernel) = run.rung(MIX.named("graph"))? {
        // The default stream cannot be captured.
        let side = stream.context().new_stream()?;
        let mut recorded = None;
        run.check_and_time(&mut y, |y| {
            // The first call, which is a warm-up, records. The graph keeps the addresses, so the buffers must not move.
            let graph = match &recorded {
                Some(graph) => graph,
                None => recorded.insert(capture(&side, || queue_steps(&side, &kernel, &x, [y, &mut spare], steps))?),
            };
            side.join(&stream)?;
            graph.launch()?;
            stream.join(&side).map_err(Error::from)
        })?;
    }
    Ok(())
}

/// Records what `queue` puts on `stream`, without running any of it.
fn capture(stream: &Arc<CudaStream>, queue: impl FnOnce() -> Result<()>) -> Result<CudaGraph> {
    stream.begin_capture(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let queued = queue();
    // The capture is ended even after an error, or the stream would stay unusable.
    let graph = stream.end_capture(CUgraphInstantiate_flags(0));
    queued?;
    graph?.ok_or_else(|| Error::failure("the capture recorded nothing"))
}

/// Launches every step. They go to and fro between the two buffers, and the last lands in `y`.
fn queue_steps(
    stream: &CudaStream,
    kernel: &CudaFunction,
    x: &CudaSlice<u32>,
    [y, spare]: [&mut CudaSlice<u32>; 2],
    steps: usize,
) -> Result<()> {
    let n = x.len();
    let config = grid::blocks(n.div_ceil(THREADS), THREADS as u32)?;
    let (mut to, mut last) = if steps % 2 == 1 { (y, spare) } else { (spare, y) };
    for step in 0..steps as u32 {
        let from = if step == 0 { x } else { &*last };
        // SAFETY: the arguments match the kernel's, and both buffers hold n elements.
        unsafe { stream.launch_builder(kernel).arg(from).arg(&mut *to).arg(&n).arg(&step).launch(config) }?;
        (to, last) = (last, to);
    }
    Ok(())
}

fn chain_on_cpu(mut ring: Vec<u32>, steps: usize) -> Vec<u32> {
    for step in 0..steps as u32 {
        let neighbours = ring.iter().cycle().skip(1);
        ring = ring
            .iter()
            .zip(neighbours)
            .map(|(own, next)| own.wrapping_mul(2).wrapping_add(*next).wrapping_add(step))
            .collect();
    }
    ring
}
