//! A histogram: the data decides which counter each thread goes to, and so how long it has to queue.

mod chart;
mod data;

use std::process::ExitCode;

use cuda_kernels::internals::histogram::{HEADERS, PER_LANE};
use cudarc::driver::PushKernelArg;
use lesson::{Cub, Error, Expected, Operation, Result, Run, Rung, Step, Work, grid, parallel};

use data::Bytes::{Equal, Skewed, Uniform};

const GLOBAL: Rung = lesson::rung!("1_global.cu");
const RUNGS: [Rung; 4] =
    [GLOBAL, lesson::rung!("2_privatized.cu"), lesson::rung!("3_vectorized.cu"), Rung::of(PER_LANE)];
const CUB: Step = Step::new("CUB").built_from(lesson::source!("cub.cu")).baseline();

const BINS: usize = 256;
const THREADS: u32 = 1024;

fn main() -> ExitCode {
    let operation = Operation::new("N", histogram)
        .input_in_format::<u8>("x", "N", data::shape)
        .output::<u32>("counts", "_x256")
        .on_gpu([([1 << 30], Uniform), ([1 << 28], Skewed), ([1 << 30], Equal)])
        .on_emulator([Uniform, Skewed, Equal].map(|data| ([1 << 17], data)))
        .sweep(
            &["per_lane", "CUB"],
            [10_000, 100_003, 1 << 20, 6_220_800, 24_883_200, 100_000_001].map(|n| ([n], Uniform)),
        )
        .sweep(
            &["per_lane", "CUB"],
            [([300_000], Skewed), ([10_000_019], Skewed), ([2_000_000], Equal), ([50_000_000], Equal)],
        )
        // Around a load and a block, and long enough for the emulator's threads to go round each of their loops.
        .edges([[1], [15], [16], [17], [1023], [1025], [16385], [230_003]])
        .edges([([70_001], Equal)]);
    lesson::run!(operation)
}

fn histogram(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    if u32::try_from(n).is_err() {
        return Err(Error::input(format!("N may be {} at most, because the counts are 32 bits wide", u32::MAX)));
    }
    // Each channel of an image gets a histogram of its own. Plain bytes are one channel.
    let channels = data::channels(run, n)?;
    let reference: Vec<[u32; BINS]> = channels.iter().map(|channel| count_on_cpu(&channel.bytes)).collect();
    if run.file("x").is_some() {
        run.note(chart::draw(channels.iter().map(|channel| channel.name).zip(&reference)));
    }

    let stream = run.stream();
    let channels = channels.iter().map(|channel| stream.clone_htod(&channel.bytes)).collect::<Result<Vec<_>, _>>()?;
    let mut counts = run.output("counts", [channels.len(), BINS], Expected::exact(reference.concat()))?;
    let bins_of = |channel: usize| channel * BINS..(channel + 1) * BINS;

    run.work(Work::bytes(channels.len() * n));
    if let [x] = &channels[..] {
        run.solve(&[("x", x)], &mut counts)?;
    }
    for rung in RUNGS {
        let Some(kernel) = run.rung(rung.headers(HEADERS))? else { continue };
        let mut blocks = n.div_ceil(THREADS as usize);
        if rung != GLOBAL {
            blocks = blocks.min(grid::resident_blocks(stream.context(), &kernel, THREADS)?);
        }
        let config = grid::blocks(blocks, THREADS)?;
        run.check_and_time(&mut counts, |counts| -> Result<()> {
            stream.memset_zeros(counts)?;
            for (channel, x) in channels.iter().enumerate() {
                let mut bins = counts.slice_mut(bins_of(channel));
                // SAFETY: the arguments match the kernel's. x holds n bytes and starts an allocation, so it is aligned.
                unsafe { stream.launch_builder(&kernel).arg(x).arg(&mut bins).arg(&n).launch(config) }?;
            }
            Ok(())
        })?;
    }

    if run.step(CUB)? {
        // SAFETY: cub.cu declares the function as `Cub` asks.
        let mut cub = unsafe { Cub::new(run, "cub_histogram", n) }?;
        run.check_and_time(&mut counts, |counts| {
            // SAFETY: it reads n bytes and writes 256 counts.
            let count = |(channel, x)| unsafe { cub.launch::<u8, u32>(x, &mut counts.slice_mut(bins_of(channel))) };
            channels.iter().enumerate().try_for_each(count)
        })?;
    }
    Ok(())
}

/// The CPU privatises too: each piece is counted by itself, and the pieces' counts are added up.
fn count_on_cpu(bytes: &[u8]) -> [u32; BINS] {
    let pieces: Vec<&[u8]> = bytes.chunks(1 << 20).collect();
    let counted = parallel::map(pieces.len(), |piece| {
        let mut counts = [0; BINS];
        for &byte in pieces[piece] {
            counts[usize::from(byte)] += 1;
        }
        counts
    });
    std::array::from_fn(|bin| counted.iter().map(|counts| counts[bin]).sum())
}
