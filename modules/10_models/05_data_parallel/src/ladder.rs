//! The lesson: an all-reduce among pretend ranks, which are the rows of one array on one device.

use cudarc::driver::{CudaSlice, CudaStream, DevicePtrMut, PushKernelArg, result};
use lesson::{Error, Expected, Kernel, Operation, Result, Run, Rung, Work, grid, parallel};
use ranks::ring::{ADD_CHUNK, Step, steps};

const THROUGH_ONE: Rung = lesson::rung!("1_through_one.cu");
const RING: Rung = Rung::of(ADD_CHUNK).named("ring");
const PIPELINED: Rung = lesson::rung!("3_pipelined.cu");

const THREADS: u32 = 256;
const WARP: usize = 32;
/// As in `3_pipelined.cu`.
const CHUNK: usize = 256;
/// A block has a warp for each.
const MOST_RANKS: usize = 32;

pub fn operation() -> Operation<2> {
    Operation::new("RxN", all_reduce)
        .input::<f32>("x", "RxN")
        .output::<f32>("sums", "RxN")
        .on_gpu([[8, 1 << 24], [8, 1 << 16]])
        .on_emulator([[4, 1 << 14]])
        // One rank; fewer elements than ranks; chunks of unequal length; around a slice; the most ranks.
        .edges([[1, 5], [2, 1], [5, 3], [3, 1009], [2, 511], [2, 512], [2, 513], [7, 4099], [32, 8200]])
}

fn all_reduce(run: &mut Run, [ranks, n]: [usize; 2]) -> Result<()> {
    if ranks > MOST_RANKS {
        return Err(Error::input(format!("one device can pretend to be {MOST_RANKS} ranks at most, not {ranks}")));
    }
    let size = grid::as_ints([ranks, n])?;
    let x = run.input::<f32>("x", [ranks, n])?;
    let mut arrays = run.in_place("sums", [ranks, n], &x, expected(&x, ranks, n))?;
    let stream = run.stream();

    run.work(Work::bytes(2 * size_of_val(&x[..])));
    if let Some(kernel) = run.rung(THROUGH_ONE)? {
        let config = grid::blocks(n.div_ceil(THREADS as usize), THREADS)?;
        // SAFETY: the arguments match the kernel's, and the array has ranks × n floats.
        run.check_and_time(&mut arrays, |arrays| unsafe {
            stream.launch_builder(&kernel).arg(arrays).arg(&size[0]).arg(&size[1]).launch(config)
        })?;
    }
    if let Some(kernel) = run.rung(RING)? {
        run.check_and_time(&mut arrays, |arrays| ring(&stream, &kernel, arrays, ranks, n))?;
    }
    if let Some(kernel) = run.rung(PIPELINED)? {
        let slices = n.div_ceil(CHUNK * ranks);
        let (config, mut counts) = (grid::blocks(slices, (WARP * ranks) as u32)?, stream.alloc_zeros(slices * ranks)?);
        run.check_and_time(&mut arrays, |arrays| {
            stream.memset_zeros::<i32, _>(&mut counts)?;
            // SAFETY: as above, and there is a count for each warp.
            unsafe {
                stream.launch_builder(&kernel).arg(arrays).arg(&mut counts).arg(&size[0]).arg(&size[1]).launch(config)
            }
        })?;
    }
    if run.is_first_case() {
        let sent = |rank| steps(rank, ranks, n).map(|step| step.sent.len()).sum::<usize>();
        let (star, ring) = (4 * (ranks - 1) * n, 4 * (0..ranks).map(sent).max().unwrap_or(0));
        run.note(format!("The busiest rank would send {star} bytes in through_one, and {ring} in a ring."));
    }
    run.copy_baseline()
}

/// The schedule that real ranks follow, with one launch or copy for each rank in each step.
fn ring(stream: &CudaStream, add_chunk: &Kernel, arrays: &mut CudaSlice<f32>, ranks: usize, n: usize) -> Result<()> {
    let (arrays, _writing) = arrays.device_ptr_mut(stream);
    let mut schedules: Vec<_> = (0..ranks).map(|rank| steps(rank, ranks, n)).collect();
    for rank in (0..ranks).cycle() {
        let Some(Step { received, adds, .. }) = schedules[rank].next() else { break };
        let chunk_of = |rank: usize| arrays + ((rank * n + received.start) * size_of::<f32>()) as u64;
        let (own, theirs, len) = (chunk_of(rank), chunk_of((rank + ranks - 1) % ranks), received.len());
        if adds && len > 0 {
            let config = grid::blocks(len.div_ceil(THREADS as usize), THREADS)?;
            // SAFETY: the arguments match the kernel's, and both chunks lie in the array.
            unsafe { stream.launch_builder(add_chunk).arg(&own).arg(&theirs).arg(&(len as i32)).launch(config) }?;
        } else if len > 0 {
            // SAFETY: both chunks lie in the array, in different rows.
            unsafe { result::memcpy_dtod_async(own, theirs, len * size_of::<f32>(), stream.cu_stream()) }?;
        }
    }
    Ok(())
}

/// Rank 0 must have the sums, and every other rank the very same bits: models that differ at all drift apart.
fn expected(x: &[f32], ranks: usize, n: usize) -> Expected<f32> {
    let sums_of = |term: fn(f64) -> f64| parallel::map(n, |i| (0..ranks).map(|r| term(x[r * n + i].into())).sum());
    let sums = Expected::<f32>::sums(sums_of(|x| x), sums_of(f64::abs), ranks);
    Expected::judged_by(move |arrays: &[f32]| {
        let first = Expected::exact(arrays[..n].to_vec());
        for (rank, array) in arrays.chunks(n).enumerate() {
            first
                .check("sums", &[n], array)
                .map_err(|error| error.about(format!("rank {rank} differs from rank 0")))?;
        }
        sums.check("sums", &[n], &arrays[..n])
    })
}
