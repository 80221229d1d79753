//! Streams: while one chunk is being computed, the next is on its way in and the last on its way out.

mod schedule;
mod timeline;

use std::process::ExitCode;

use cudarc::driver::PinnedHostSlice;
use lesson::{Expected, Operation, Result, Run, Rung, Work, parallel};
use schedule::{INCREMENT, Job, MULTIPLIER};
use timeline::Timeline;

const ADVANCE: Rung = lesson::rung!("advance.cu");

type Schedule = fn(&mut Job, &[u32], &mut [u32]) -> Result<()>;

const PINNED: [(Rung, Schedule); 3] = [
    (ADVANCE.named("serial").baseline(), Job::serial),
    (ADVANCE.named("overlapped"), Job::overlapped),
    (ADVANCE.named("pipelined"), Job::pipelined),
];

fn main() -> ExitCode {
    let operation = Operation::new("NxROUNDS", advance)
        .input::<u32>("x", "N")
        .output::<u32>("y", "N")
        .on_gpu([[1 << 25, 1024]])
        .on_emulator([[1 << 14, 32]])
        // Fewer elements than chunks, and chunks that come out uneven.
        .edges([[1, 1], [7, 3], [17, 16], [4099, 17]]);
    lesson::run!(operation)
}

fn advance(run: &mut Run, [n, rounds]: [usize; 2]) -> Result<()> {
    let x = run.input::<u32>("x", [n])?;
    let (multiplier, increment) = jump(rounds);
    let y = parallel::map(n, |i| x[i].wrapping_mul(multiplier).wrapping_add(increment));

    let context = run.stream().context().clone();
    // SAFETY: cudarc would make each use of a buffer wait for the last, even of another chunk. With that off, the
    // schedules order their streams themselves, and the device is idle whenever a buffer is dropped.
    unsafe { context.disable_event_tracking() };
    run.work(Work::bytes(2 * size_of_val(&x[..])));
    if run.wants_solve() {
        run.solve(&[("x", &x)], &mut run.output("y", [n], Expected::exact(y.clone()))?)?;
    }

    if let Some(kernel) = run.rung(ADVANCE.named("pageable"))? {
        let mut job = Job::new(run.stream(), kernel, n, rounds)?;
        let mut pageable = run.host_output("y", [n], Expected::exact(y.clone()))?;
        run.check_and_time(&mut pageable, |y| job.serial(&x, y))?;
    }

    // The flags are 0 because `alloc_pinned` gives write-combined memory, which the CPU reads very slowly.
    // SAFETY: both buffers are written before they are read.
    let [from, to] = [(); 2].map(|()| unsafe { context.alloc_pinned_with_flags::<u32>(n, 0) });
    let (mut from, mut to): (PinnedHostSlice<u32>, PinnedHostSlice<u32>) = (from?, to?);
    from.as_mut_slice()?.copy_from_slice(&x);
    let (from, expected) = (from.as_slice()?, Expected::exact(y.clone()));

    for (rung, schedule) in PINNED {
        let Some(kernel) = run.rung(rung)? else { continue };
        let mut state = (Job::new(run.stream(), kernel, n, rounds)?, to.as_mut_slice()?);
        run.check_and_time_by(
            &mut state,
            |(job, to)| {
                // Every element starts wrong, so one that no copy reaches is noticed.
                to.iter_mut().zip(&y).for_each(|(to, right)| *to = !right);
                job.clear()
            },
            |(job, to)| schedule(job, from, to),
            |(_, to)| expected.check("y", &[n], to),
        )?;

        // Once more, outside the timing, with an event on each side of every piece of work.
        if run.rows().last().is_some_and(|row| row.reason.is_none()) {
            let (job, to) = &mut state;
            job.timeline = Some(Timeline::start(&run.stream())?);
            schedule(job, from, to)?;
            context.synchronize()?;
            let picture = job.timeline.take().map(|timeline| timeline.draw(run.device())).transpose()?;
            run.note(format!("{}\n{}", rung.name(), picture.unwrap_or_default()));
        }
    }
    Ok(())
}

/// The one multiplier and increment that do the work of `rounds` steps, found by repeated squaring.
fn jump(rounds: usize) -> (u32, u32) {
    let then = |(a, c): (u32, u32), (b, d): (u32, u32)| (a.wrapping_mul(b), c.wrapping_mul(b).wrapping_add(d));
    (0..usize::BITS).rev().fold((1, 0), |steps, bit| {
        let doubled = then(steps, steps);
        if rounds >> bit & 1 == 1 { then(doubled, (MULTIPLIER, INCREMENT)) } else { doubled }
    })
}
