//! Divergence: a warp runs every side of a branch that any of its lanes takes.

use std::process::ExitCode;

use cudarc::driver::PushKernelArg;
use lesson::{Case, Expected, Operation, Result, Run, Rung, SourceFile, Work, grid, parallel};

const BALLOT: Rung = lesson::rung!("1_ballot.cu").baseline();
const RUNGS: [Rung; 3] =
    [lesson::rung!("2_divergent.cu").baseline(), lesson::rung!("3_branchless.cu"), lesson::rung!("4_regrouped.cu")];
const HEADERS: &[SourceFile] = &[lesson::source!("paths.cuh")];
const THREADS: u32 = 256;
const LANES: usize = 32;
/// Enough that arithmetic, and not memory, sets the time.
const ROUNDS: i32 = 256;
const MOST_WARPS_DRAWN: usize = 8;

lesson::data_kinds!(Order { Sorted = "sorted" });

fn main() -> ExitCode {
    let votes = || [Case::from([128]), ([128], Order::Sorted).into()];
    let vote = Operation::new("N", vote).named("vote").input::<f32>("x", "N").output::<u32>("votes", "_");
    let branch = Operation::new("N", branch).named("branch").input::<u32>("values", "N").output::<u32>("y", "N");
    lesson::run!(
        vote.on_gpu(votes()).on_emulator(votes()).edges([[1], [33], [1000]]),
        branch.on_gpu([[1 << 22]]).on_emulator([[4096]]).edges([[1], [2], [33], [63], [65], [257], [1009]]),
    )
}

fn vote(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let mut input = run.input::<f32>("x", [n])?;
    if run.kind()? == Some(Order::Sorted) {
        input.sort_by(f32::total_cmp);
    }
    let votes_of = |warp: &[f32]| warp.iter().enumerate().map(|(lane, &x)| u32::from(x > 0.0) << lane).sum::<u32>();
    let expected = Expected::exact(input.chunks(LANES).map(votes_of).collect());

    let stream = run.stream();
    let x = stream.clone_htod(&input)?;
    let mut votes = run.output("votes", [n.div_ceil(LANES)], expected)?;
    run.solve(&[("x", &x)], &mut votes)?;
    let config = grid::blocks(n.div_ceil(THREADS as usize), THREADS)?;
    let Some(kernel) = run.rung(BALLOT)? else { return Ok(()) };
    // SAFETY: the arguments match the kernel's. There are n floats, and a word of votes for each warp that has one.
    run.check_and_time(&mut votes, |votes| unsafe {
        stream.launch_builder(&kernel).arg(&x).arg(votes).arg(&n).launch(config)
    })?;

    let mut picture = String::new();
    for (warp, votes) in votes.to_host()?.into_iter().enumerate().take(MOST_WARPS_DRAWN) {
        let lanes: String =
            (0..LANES.min(n - warp * LANES)).map(|lane| ['.', '#'][(votes >> lane & 1) as usize]).collect();
        let verdict = if lanes.contains('.') && lanes.contains('#') { "diverges" } else { "agrees" };
        picture += &format!("warp {warp}  {lanes:LANES$}  {verdict}\n");
    }
    run.note(picture);
    Ok(())
}

fn branch(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (stream, input) = (run.stream(), run.input::<u32>("values", [n])?);
    let x = stream.clone_htod(&input)?;
    let mut y = run.output("y", [n], Expected::exact(parallel::map(n, |i| scramble(i, input[i]))))?;
    let config = grid::blocks(n.div_ceil(THREADS as usize), THREADS)?;

    run.work(Work::items(n, "elements", 2 * x.num_bytes()));
    run.solve(&[("values", &x)], &mut y)?;
    for rung in RUNGS {
        let Some(kernel) = run.rung(rung.headers(HEADERS))? else { continue };
        // SAFETY: the arguments match the kernel's, and both arrays hold n values.
        run.check_and_time(&mut y, |y| unsafe {
            stream.launch_builder(&kernel).arg(&x).arg(y).arg(&n).arg(&ROUNDS).launch(config)
        })?;
    }
    Ok(())
}

/// What element `i` should become.
fn scramble(i: usize, mut value: u32) -> u32 {
    let (shift, factor, addend) = if i.is_multiple_of(2) { (15, 1_664_525, 1) } else { (11, 22_695_477, 7) };
    for _ in 0..ROUNDS {
        value = (value ^ (value >> shift)).wrapping_mul(factor).wrapping_add(addend);
    }
    value
}
