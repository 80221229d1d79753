//! Scan: every element becomes the sum of those before it, and what that is good for.

mod levels;

use std::process::ExitCode;

use cuda_kernels::internals::scan::{LOOK_BACK, TILE, one_wave};
use cuda_kernels::{Gpu, View, ViewMut, scan};
use cudarc::driver::PushKernelArg;
use lesson::{Cub, Error, Expected, Operation, Result, Run, Rung, Step, Work, grid};

use levels::Levels;

const COMPACT: Rung = lesson::rung!("compact.cu");
const CUB: Step = Step::new("CUB").built_from(lesson::source!("cub.cu")).baseline();

const SWEEP: [usize; 14] = [
    10_000,
    30_011,
    100_000,
    1 << 18,
    600_001,
    1_000_000,
    2_500_003,
    1 << 22,
    5_000_000,
    7_777_777,
    12_000_000,
    1 << 24,
    40_000_001,
    100_000_000,
];

lesson::data_kinds!(Kept { All = "all", Nothing = "none", Special = "special" });

fn main() -> ExitCode {
    let sums = |name, exclusive| {
        Operation::new("N", move |run, [n]| prefix_sums(run, n, exclusive))
            .named(name)
            .input::<u32>("x", "N")
            .output::<u32>("y", "N")
            .workspace(|[n]| n / 16.0) // The tiles' totals and carries.
            .edges([[1], [33], [256], [513], [TILE + 1]])
    };
    lesson::run!(
        // 66,003 elements take three levels of Kogge-Stone.
        sums("inclusive", false)
            .on_gpu([[1 << 28], [1_000_000]])
            .on_emulator([[2 * TILE]])
            .edges([[TILE - 1], [66_003]])
            .sweep(&["look_back", "one_wave", "CUB"], SWEEP.map(|n| [n])),
        sums("exclusive", true).on_gpu([[50_000_017]]).on_emulator([[TILE]]),
        Operation::new("N", compact)
            .named("compact")
            .input::<f32>("x", "N")
            .output::<f32>("kept", "_")
            .workspace(|[n]| 12.0 * n)
            .on_gpu([[1 << 24]])
            .on_emulator([[2 * TILE]])
            .edges([[1], [TILE + 1]])
            .edges([Kept::All, Kept::Nothing, Kept::Special].map(|data| ([300], data))),
    )
}

fn prefix_sums(run: &mut Run, n: usize, exclusive: bool) -> Result<()> {
    let stream = run.stream();
    let mut sums = run.input::<u32>("x", [n])?;
    let x = stream.clone_htod(&sums)?;
    let mut sum = 0_u32;
    for element in &mut sums {
        let next = sum.wrapping_add(*element);
        *element = if exclusive { sum } else { next };
        sum = next;
    }
    let mut y = run.output("y", [n], Expected::exact(sums))?;

    run.work(Work::bytes(2 * x.num_bytes()));
    run.solve(&[("x", &x)], &mut y)?;
    for rung in levels::RUNGS {
        let Some(scan) = Levels::start(run, rung)? else { continue };
        let mut levels = scan.allocate(run, n)?;
        run.check_and_time(&mut y, |y| scan.launch(&x, y, exclusive, &mut levels))?;
    }
    let gpu = Gpu::on_stream(&stream)?.fetching_compiler();
    let in_one_wave = one_wave(&gpu, n).map(|(program, _)| (program, false));
    for (program, looks_back) in std::iter::once((LOOK_BACK, true)).chain(in_one_wave) {
        let Some(kernel) = run.rung(Rung::of(program))? else { continue };
        // SAFETY: the kernel is the library's own, or the user's file with the same parameters.
        unsafe { gpu.substitute(kernel.loaded()) };
        run.check_and_time(&mut y, |y| {
            let sums = scan(View::new(&x, [n])?);
            let sums = if looks_back { sums.looking_back() } else { sums };
            if exclusive { sums.exclusive() } else { sums }.run(&gpu, ViewMut::new(y, [n])?)
        })?;
    }
    if run.step(CUB)? {
        if u32::try_from(n).is_err() {
            run.skip("cub.cu counts in 32 bits");
            return Ok(());
        }
        // SAFETY: cub.cu declares its functions as `Cub` asks.
        let mut cub = unsafe { Cub::new(run, if exclusive { "cub_exclusive" } else { "cub_inclusive" }, n) }?;
        // SAFETY: it reads n elements and writes as many.
        run.check_and_time(&mut y, |y| unsafe { cub.launch(&x, y) })?;
    }
    Ok(())
}

fn compact(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    if u32::try_from(n).is_err() {
        return Err(Error::input(format!("N may be {} at most, because the places are 32 bits wide", u32::MAX)));
    }
    let mut x = run.input::<f32>("x", [n])?;
    match run.kind()? {
        Some(Kept::All) => x.iter_mut().for_each(|x| *x += 2.0),
        Some(Kept::Nothing) => x.fill(-1.0),
        Some(Kept::Special) => x[..5].copy_from_slice(&[-0.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0]),
        None => {}
    }
    let kept: Vec<f32> = x.iter().copied().filter(|&x| x > 0.0).collect();
    run.work(Work::bytes(size_of::<f32>() * (n + kept.len())));
    let count = run.output("count", [1], Expected::exact(vec![kept.len() as u32]))?;
    let mut outputs = (run.output("kept", [kept.len()], Expected::exact(kept))?, count);
    run.solve(&[("x", &x), ("kept", &"the elements above 0, in their order")], &mut outputs)?;

    let Some(kernel) = run.rung(COMPACT.named("scatter"))? else { return Ok(()) };
    let (stream, mark, config) = (run.stream(), kernel.function("mark")?, grid::blocks(n.div_ceil(256), 256)?);
    let (x, gpu) = (stream.clone_htod(&x)?, Gpu::on_stream(&stream)?.fetching_compiler());
    let (mut marks, mut places) = (stream.alloc_zeros::<u32>(n)?, stream.alloc_zeros::<u32>(n)?);
    run.check_and_time(&mut outputs, |(kept, count)| -> Result<()> {
        // SAFETY: the arguments match the kernel's, and both arrays hold n elements.
        unsafe { stream.launch_builder(&mark).arg(&x).arg(&mut marks).arg(&n).launch(config) }?;
        scan(View::new(&marks, [n])?).exclusive().run(&gpu, ViewMut::new(&mut places, [n])?)?;
        // SAFETY: likewise, and `kept` has room for every marked element.
        unsafe { stream.launch_builder(&kernel).arg(&x).arg(&places).arg(kept).arg(count).arg(&n).launch(config) }?;
        Ok(())
    })
}
