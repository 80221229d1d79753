//! Debugging: classic bugs, each beside its fix. Every kernel here is meant to add up an array of integers.

use std::process::ExitCode;

use cudarc::driver::{CudaSlice, LaunchConfig, PushKernelArg};
use lesson::FindingKind::{self, Deadlock, Misaligned, OutOfBounds, Race, Uninitialized, UseAfterFree};
use lesson::{Error, Expected, Operation, Result, Run, Rung, SourceFile, source};

const THREADS: u32 = 128;
/// Each block of `6_reused_tile.cu` takes this many tiles. The other kernels get a block for each tile.
const TILES_PER_BLOCK: u32 = 4;

/// A file with a kernel `buggy` and a kernel `fixed`, and what the emulator should find in the first.
struct Bug {
    buggy: Rung,
    fixed: Rung,
    finding: FindingKind,
    values_per_block: u32,
    blocks_per_cluster: u32,
}

const fn bug(file: SourceFile, fixed: &'static str, finding: FindingKind) -> Bug {
    const HEADERS: &[SourceFile] = &[source!("common.cuh"), source!("bulk_copy.cuh")];
    let rung = Rung::new(file).headers(HEADERS);
    Bug {
        buggy: rung.entry("buggy"),
        fixed: rung.named(fixed).entry("fixed"),
        finding,
        values_per_block: THREADS,
        blocks_per_cluster: 1,
    }
}

const fn hopper_bug(file: SourceFile, fixed: &'static str, finding: FindingKind) -> Bug {
    let bug = bug(file, fixed, finding);
    Bug { buggy: bug.buggy.needs(9, 0), fixed: bug.fixed.needs(9, 0), ..bug }
}

const BUGS: [Bug; 11] = [
    bug(source!("1_off_by_one.cu"), "off_by_one_fixed", OutOfBounds),
    bug(source!("2_misaligned.cu"), "misaligned_fixed", Misaligned),
    bug(source!("3_lost_update.cu"), "lost_update_fixed", Race),
    bug(source!("4_uninitialized.cu"), "uninitialized_fixed", Uninitialized),
    bug(source!("5_missing_barrier.cu"), "missing_barrier_fixed", Race),
    Bug { values_per_block: TILES_PER_BLOCK * THREADS, ..bug(source!("6_reused_tile.cu"), "reused_tile_fixed", Race) },
    bug(source!("7_lockstep.cu"), "lockstep_fixed", Race),
    bug(source!("8_divergent_barrier.cu"), "divergent_barrier_fixed", Deadlock),
    hopper_bug(source!("9_copy_not_awaited.cu"), "copy_not_awaited_fixed", Race),
    hopper_bug(source!("10_wrong_count.cu"), "wrong_count_fixed", Deadlock),
    Bug { blocks_per_cluster: 2, ..hopper_bug(source!("11_early_exit.cu"), "early_exit_fixed", UseAfterFree) },
];

fn main() -> ExitCode {
    let operation = Operation::new("N", sum).input::<u32>("x", "N").output::<u32>("sum", "1");
    lesson::run!(operation.on_gpu([[1000]]).on_emulator([[1000]]).edges([[1], [127], [128], [129], [1024], [4099]]))
}

fn sum(run: &mut Run, [len]: [usize; 1]) -> Result<()> {
    let n = u32::try_from(len).ok().filter(|&n| n <= 1 << 24).ok_or_else(|| Error::input("N may be 2^24 at most"))?;
    let values = run.input::<u32>("x", [len])?;
    let expected = values.iter().fold(0_u32, |sum, &value| sum.wrapping_add(value));

    let stream = run.stream();
    let x = stream.clone_htod(&values)?;
    let mut sum = run.in_place("sum", [1], &[0], Expected::exact(vec![expected]))?;
    run.solve(&[("x", &x)], &mut sum)?;

    // Bugs hide at some sizes: a race between blocks needs two of them, and an overrun needs a spare thread.
    let bugs_show = n > THREADS && !n.is_multiple_of(THREADS);
    if !bugs_show {
        run.note("Some of the bugs would hide at this size, so only the fixes run.");
    }
    for bug in BUGS {
        let blocks = n.div_ceil(bug.values_per_block).next_multiple_of(bug.blocks_per_cluster);
        let config = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (THREADS, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: the arguments match the kernels', and x holds n values. The bugs at worst read device memory that
        // is not theirs, which cannot harm this process.
        let launch = |kernel: &_, sum: &mut CudaSlice<u32>| unsafe {
            stream.launch_builder(kernel).arg(&x).arg(sum).arg(&n).launch(config)
        };
        if bugs_show && let Some(kernel) = run.rung(bug.buggy)? {
            run.expect_finding(bug.finding, &mut sum, |sum| launch(&kernel, sum))?;
        }
        if let Some(kernel) = run.rung(bug.fixed)? {
            run.check_and_time(&mut sum, |sum| launch(&kernel, sum))?;
        }
    }
    Ok(())
}
