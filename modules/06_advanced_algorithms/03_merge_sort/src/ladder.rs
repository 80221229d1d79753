//! Launches the rungs: one kernel makes sorted runs, and each pass after it doubles their width.

use std::iter::successors;

use cudarc::driver::{CudaFunction, CudaSlice, PushKernelArg};
use lesson::{Element, Output, Result, Run, Rung, SourceFile, Work, grid};

/// These are the macros of merge.cuh.
const THREADS: usize = 256;
pub const RUN: usize = 17;
pub const TILE: usize = THREADS * RUN;

const CO_RANK: Rung = lesson::rung!("1_co_rank.cu").headers(&[MERGE]);
// Each rung includes the one before.
const TILED: Rung = lesson::rung!("2_tiled.cu").headers(&[MERGE, TILES, lesson::source!("1_co_rank.cu")]);
const BLOCK_SORT: Rung = lesson::rung!("3_block_sort.cu").headers(&[
    MERGE,
    TILES,
    lesson::source!("1_co_rank.cu"),
    lesson::source!("2_tiled.cu"),
]);
const MERGE: SourceFile = lesson::source!("merge.cuh");
const TILES: SourceFile = lesson::source!("tile.cuh");

/// Sorts `n` items. `flags` tell merge.cuh what an item is, which may be several `T`s.
pub fn climb<T: Element>(
    run: &mut Run,
    flags: &'static [&'static str],
    n: usize,
    items: &CudaSlice<T>,
    sorted: &mut Output<T>,
) -> Result<()> {
    let (stream, tiles, count) = (run.stream(), n.div_ceil(TILE), n as i32);
    let block_per_tile = grid::blocks(tiles, THREADS as u32)?;
    let thread_per_tile = grid::blocks(tiles.div_ceil(THREADS), THREADS as u32)?;
    let (mut spare, mut co_ranks) = (items.try_clone()?, stream.alloc_zeros::<i32>(tiles)?);

    run.work(Work::items(n, "keys", 2 * items.num_bytes()));
    let name = if items.len() > n { "pairs" } else { "keys" };
    run.solve(&[(name, items)], sorted)?;
    for rung in [CO_RANK, TILED, BLOCK_SORT] {
        let sized = rung.flags(flags).define("THREADS", THREADS as i64).define("RUN", RUN as i64);
        let Some(kernel) = run.rung(sized)? else { continue };
        let (first_kernel, first_width) = if rung == BLOCK_SORT { ("block_sort", TILE) } else { ("sort_runs", RUN) };
        let (first_kernel, co_rank) = (kernel.function(first_kernel)?, kernel.function("co_rank")?);
        let by_tiles: Option<[CudaFunction; 2]> =
            if rung == CO_RANK { None } else { Some([kernel.function("partition")?, kernel.function("tiled")?]) };
        let widths = successors(Some(first_width), |width| Some(2 * width)).take_while(|&width| width < n);
        let widths: Vec<i32> = widths.map(|width| width as i32).collect();

        run.check_and_time(sorted, |sorted| -> Result<()> {
            // The items go to and fro, and must end in `sorted`.
            let (mut to, mut from) =
                if widths.len().is_multiple_of(2) { (sorted, &mut spare) } else { (&mut spare, sorted) };
            // SAFETY: the arguments match the kernel's, and both arrays hold n items.
            unsafe {
                stream.launch_builder(&first_kernel).arg(items).arg(&mut *to).arg(&count).launch(block_per_tile)
            }?;
            for width in &widths {
                (from, to) = (to, from);
                let Some([partition, tiled]) = by_tiles.as_ref().filter(|_| *width >= TILE as i32) else {
                    let mut builder = stream.launch_builder(&co_rank);
                    // SAFETY: as above.
                    unsafe { builder.arg(&*from).arg(&mut *to).arg(&count).arg(width).launch(block_per_tile) }?;
                    continue;
                };
                let mut builder = stream.launch_builder(partition);
                // SAFETY: as above, and there is a co-rank for each tile.
                unsafe { builder.arg(&*from).arg(&mut co_ranks).arg(&count).arg(width).launch(thread_per_tile) }?;
                let mut builder = stream.launch_builder(tiled);
                builder.arg(&*from).arg(&mut *to).arg(&count).arg(width).arg(&co_ranks);
                // SAFETY: likewise.
                unsafe { builder.launch(block_per_tile) }?;
            }
            Ok(())
        })?;
    }
    Ok(())
}
