//! Random numbers: from cuRAND into a buffer, or from a counter-based generator inside the kernel.

mod philox;
mod statistics;

use std::f64::consts::TAU;
use std::process::ExitCode;
use std::sync::Arc;

use cudarc::curand::CudaRng;
use cudarc::driver::{CudaSlice, CudaStream, PushKernelArg};
use lesson::{Expected, Kernel, Library, Operation, Output, Result, Run, Rung, Step, Work, grid, parallel};

const DARTS: &[lesson::SourceFile] = &[lesson::source!("darts.cuh")];
const FROM_MEMORY: Rung = lesson::rung!("1_from_memory.cu").headers(DARTS);
const IN_KERNEL: Rung = lesson::rung!("2_in_kernel.cu").headers(DARTS);
const BOX_MULLER: Rung = lesson::rung!("3_box_muller.cu");
const KNOWN_ANSWERS: Rung = lesson::rung!("known_answers.cu");
const CURAND: Step = Step::new("cuRAND").needs(&[Library::Curand]).baseline();
const THREADS: u32 = 256;

fn main() -> ExitCode {
    let sampling = |name, body: fn(&mut Run, [usize; 1]) -> Result<()>| {
        let operation = Operation::new("N", body).named(name).workspace(|[n]| 16.0 * n);
        operation.on_gpu([[1 << 24]]).on_emulator([[1 << 16]]).edges([[1], [2], [3], [4], [1025], [4099]])
    };
    let all_vectors = [[philox::KNOWN_ANSWERS.len()]];
    lesson::run!(
        sampling("pi", pi),
        sampling("count", count),
        sampling("normal", normal).output::<f32>("y", "N"),
        Operation::new("N", test_vectors).named("vectors").on_gpu(all_vectors).on_emulator(all_vectors).edges([[1]]),
    )
}

fn pi(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (stream, seed) = (run.stream(), run.random("darts").bits(0));
    run.work(Work::items(n, "points", 2 * size_of::<f32>() * n));

    if run.step(CURAND)? {
        let kernel = FROM_MEMORY.load(stream.context())?;
        // A generator moves on with each call. Two with one seed stay in step, so this one can show the check each
        // batch that the timed one is about to draw.
        let [timed, twin] = [CudaRng::new(seed, stream.clone())?, CudaRng::new(seed, stream.clone())?];
        let mut state =
            (stream.alloc_zeros::<f32>(2 * n)?, stream.alloc_zeros::<f32>(2 * n)?, stream.alloc_zeros::<u64>(1)?);
        let mut estimate = String::new();
        run.check_and_time_by(
            &mut state,
            |(_, preview, _)| Ok(twin.fill_with_uniform(preview)?),
            |(points, _, hits)| {
                timed.fill_with_uniform(points)?;
                count_points(&stream, &kernel, points, hits)
            },
            |(_, preview, hits)| {
                let points = stream.clone_dtoh(preview)?;
                let wanted = count_on_cpu(n, |i| [points[2 * i], points[2 * i + 1]]);
                estimate = statistics::estimate_pi(wanted, n)?;
                Expected::exact(vec![wanted]).check("hits", &[1], &stream.clone_dtoh(hits)?)
            },
        )?;
        run.note(format!("cuRAND: {estimate}"));
    }
    if let Some(kernel) = run.rung(IN_KERNEL)? {
        let mut hits = recount(run, n, |i| philox::pair(seed, i))?;
        let config = grid::blocks(grid::resident_blocks(stream.context(), &kernel, THREADS)?, THREADS)?;
        run.check_and_time(&mut hits, |hits| {
            stream.memset_zeros(hits)?;
            // SAFETY: the arguments match the kernel's.
            unsafe { stream.launch_builder(&kernel).arg(&seed).arg(&n).arg(hits).launch(config) }
        })?;
    }
    Ok(())
}

/// The counting alone, on points from the CPU.
fn count(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let Some(kernel) = run.rung(FROM_MEMORY)? else { return Ok(()) };
    let (stream, points) = (run.stream(), run.input::<f32>("points", [n, 2])?);
    let mut hits = recount(run, n, |i| [points[2 * i], points[2 * i + 1]])?;
    let points = stream.clone_htod(&points)?;
    run.work(Work::items(n, "points", points.num_bytes()));
    run.check_and_time(&mut hits, |hits| count_points(&stream, &kernel, &points, hits))
}

fn count_points(
    stream: &Arc<CudaStream>,
    kernel: &Kernel,
    points: &CudaSlice<f32>,
    hits: &mut CudaSlice<u64>,
) -> Result<()> {
    let (n, blocks) = (points.len() / 2, grid::resident_blocks(stream.context(), kernel, THREADS)?);
    stream.memset_zeros(hits)?;
    // SAFETY: the arguments match the kernel's, and there are n points.
    unsafe { stream.launch_builder(kernel).arg(points).arg(&n).arg(hits).launch(grid::blocks(blocks, THREADS)?) }?;
    Ok(())
}

fn count_on_cpu(n: usize, point: impl Fn(usize) -> [f32; 2] + Sync) -> u64 {
    const CHUNK: usize = 1 << 14;
    let is_inside = |[x, y]: [f32; 2]| x.mul_add(x, y * y) <= 1.0;
    let count =
        |chunk: usize| (chunk * CHUNK..n.min((chunk + 1) * CHUNK)).filter(|&i| is_inside(point(i))).count() as u64;
    parallel::map(n.div_ceil(CHUNK), count).into_iter().sum()
}

/// An output that must equal the CPU's count of the same points, which in turn must be near π/4 of them.
fn recount(run: &mut Run, n: usize, point: impl Fn(usize) -> [f32; 2] + Sync) -> Result<Output<u64>> {
    let hits = count_on_cpu(n, point);
    run.note(statistics::estimate_pi(hits, n)?);
    run.output("hits", [1], Expected::exact(vec![hits]))
}

fn normal(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (stream, seed) = (run.stream(), run.random("normal").bits(0));
    run.work(Work::items(n, "samples", size_of::<f32>() * n));

    if run.step(CURAND)? {
        // cuRAND makes normals in pairs, and refuses an odd count.
        let mut y = run.output("pairs", [n.next_multiple_of(2)], Expected::judged_by(statistics::check_normal))?;
        let generator = CudaRng::new(seed, stream.clone())?;
        run.check_and_time(&mut y, |y| generator.fill_with_normal(y, 0.0, 1.0))?;
    }
    if let Some(kernel) = run.rung(BOX_MULLER)? {
        let exact = parallel::map(n, |i| {
            let [radius, turns] = philox::pair(seed, i / 2).map(f64::from);
            (-2.0 * radius.ln()).sqrt() * if i % 2 == 0 { (TAU * turns).cos() } else { (TAU * turns).sin() }
        });
        statistics::check_normal(&parallel::map(n, |i| exact[i] as f32))?;
        // The logarithm, the root, the sine and the product are each within a unit in the last place.
        let mut y =
            run.output::<f32>("y", [n], Expected::close(exact, 4.0 * f64::from(f32::EPSILON), 16.0 * f64::EPSILON))?;
        let config = grid::blocks(n.div_ceil(4 * THREADS as usize), THREADS)?;
        // SAFETY: the arguments match the kernel's, and y holds n floats.
        run.check_and_time(&mut y, |y| unsafe {
            stream.launch_builder(&kernel).arg(&seed).arg(&n).arg(y).launch(config)
        })?;
    }
    Ok(())
}

fn test_vectors(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let Some(kernel) = run.rung(KNOWN_ANSWERS)? else { return Ok(()) };
    // `--size` is meant for the other operations, so any larger one means all the vectors.
    let (stream, vectors) = (run.stream(), philox::KNOWN_ANSWERS.iter().take(n));
    let counters = stream.clone_htod(&vectors.clone().flat_map(|vector| vector.0).collect::<Vec<_>>())?;
    let keys = stream.clone_htod(&vectors.clone().flat_map(|vector| vector.1).collect::<Vec<_>>())?;
    let config = grid::blocks(1, vectors.len() as u32)?;
    let mut answers =
        run.output("answers", [vectors.len(), 4], Expected::exact(vectors.flat_map(|vector| vector.2).collect()))?;
    // SAFETY: the arguments match the kernel's, and each array has an element for each thread.
    run.check_and_time(&mut answers, |answers| unsafe {
        stream.launch_builder(&kernel).arg(&counters).arg(&keys).arg(answers).launch(config)
    })
}
