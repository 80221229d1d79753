//! Inline PTX: six instructions, each written once with its intrinsic and once by hand.

use std::process::ExitCode;

use cudarc::driver::PushKernelArg;
use lesson::{Element, Expected, Operation, Result, Run, Rung, Work, grid, parallel};

const POPC: Rung = lesson::rung!("1_popc.cu");
const RCP: Rung = lesson::rung!("2_rcp.cu");
const LANE_ID: Rung = lesson::rung!("3_lane_id.cu");
const CACHE_HINTS: Rung = lesson::rung!("4_cache_hints.cu");
const SHFL: Rung = lesson::rung!("5_shfl.cu");
const MEMBAR: Rung = lesson::rung!("6_membar.cu");

const THREADS: usize = 256;

/// What an operation on words should give.
type Reference = fn(&[u32]) -> Vec<u32>;

lesson::data_kinds!(Values { Special = "special" });

fn main() -> ExitCode {
    lesson::run!(
        on_words("popc", POPC, |x| parallel::map(x.len(), |i| x[i].count_ones())),
        operation::<f32>("rcp", reciprocal).edges([([64], Values::Special)]),
        on_words("lane_id", LANE_ID, |x| parallel::map(x.len(), |i| x[i].wrapping_add(i as u32 % 32))),
        on_words("cache_hints", CACHE_HINTS, <[u32]>::to_vec),
        on_words("shfl", SHFL, |x| parallel::map(x.len(), |i| sum(&x[i / 32 * 32..=i]))),
        on_words("membar", MEMBAR, |x| x.chunks(THREADS).map(sum).chain([sum(x)]).collect()),
    )
}

fn operation<T: Element>(
    name: &'static str,
    body: impl Fn(&mut Run, [usize; 1]) -> Result<()> + 'static,
) -> Operation<1> {
    let operation = Operation::new("N", body).named(name).input::<T>("x", "N").output::<T>("y", "_");
    operation.workspace(|[n]| 4.0 * n).on_gpu([[1 << 24]]).on_emulator([[1 << 14]]).edges([
        [1],
        [31],
        [33],
        [257],
        [1031],
    ])
}

fn on_words(name: &'static str, file: Rung, reference: Reference) -> Operation<1> {
    operation::<u32>(name, move |run, [n]| {
        let x = run.input::<u32>("x", [n])?;
        let y = reference(&x);
        check(run, &both_forms(file), &x, y.len(), Expected::exact(y))
    })
}

fn reciprocal(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let mut x = run.input::<f32>("x", [n])?;
    if run.kind()? == Some(Values::Special) {
        let special = [0.0, -0.0, f32::INFINITY, f32::NAN, f32::MAX, f32::MIN_POSITIVE, 1e-45];
        x.iter_mut().zip(special).for_each(|(x, value)| *x = value);
    }
    let exact = parallel::map(n, |i| 1.0 / f64::from(x[i]));
    check(run, &both_forms(RCP), &x, n, Expected::exact(parallel::map(n, |i| exact[i] as f32)))?;

    // PTX promises one unit in the last place, which among subnormals is the smallest float.
    let within_one_unit = Expected::close(exact, f32::EPSILON.into(), f32::from_bits(1).into());
    check(run, &[RCP.named("approx").entry("with_approx")], &x, n, within_one_unit)
}

fn both_forms(file: Rung) -> [Rung; 2] {
    [file.named("intrinsic").entry("with_intrinsic").baseline(), file.named("ptx").entry("with_ptx")]
}

fn check<T: Element>(run: &mut Run, rungs: &[Rung], input: &[T], results: usize, expected: Expected<T>) -> Result<()> {
    let (stream, n) = (run.stream(), input.len());
    let x = stream.clone_htod(input)?;
    let mut y = run.output("y", [results], expected)?;
    let config = grid::blocks(n.div_ceil(THREADS), THREADS as u32)?;

    run.work(Work::bytes(size_of::<T>() * (n + results)));
    run.solve(&[("x", &x)], &mut y)?;
    for &rung in rungs {
        let Some(kernel) = run.rung(rung)? else { continue };
        // SAFETY: the arguments match the kernel's; x holds n elements, and y as many as the kernel writes.
        run.check_and_time(&mut y, |y| unsafe {
            stream.launch_builder(&kernel).arg(&x).arg(y).arg(&n).launch(config)
        })?;
    }
    Ok(())
}

fn sum(words: &[u32]) -> u32 {
    words.iter().copied().fold(0, u32::wrapping_add)
}
