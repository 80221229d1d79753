//! A lesson that uses what tiled_matmul does not. The operations `inputs` and `broken` are meant to fail.

use std::process::ExitCode;

use cudarc::driver::{DevicePtrMut, LaunchConfig, PushKernelArg};
use lesson::{Error, Expected, Library, Operation, Result, Run, Rung, SourceFile, Step, Work};

const KERNELS: Rung = Rung::new(SourceFile::new("kernels.cu", include_str!("kernels.cu")));
const HOST_CODE: Step =
    Step::new("host_code").built_from(SourceFile::new("host_code.cu", include_str!("host_code.cu")));
const WARP: LaunchConfig = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };

pub fn main() -> ExitCode {
    let operation = |name, body: fn(&mut Run, [usize; 1]) -> Result<()>| {
        Operation::new("N", body).named(name).on_gpu([[100]]).on_emulator([[100]]).edges([([5], "zeros")])
    };
    lesson::run!(
        operation("scale", scale).input::<i32>("x", "N").output::<i32>("x", "N"),
        operation("split", split).output::<f64>("twice", "N").output::<i32>("sign", "N"),
        operation("inputs", inputs),
        operation("broken", broken),
        Operation::new("AxB", greet).named("greet").on_gpu([[1, 2]]).on_emulator([[1, 2]]).edges([[1, 1]]),
    )
}

fn rung(kernel: &'static str, factor: i64) -> Rung {
    KERNELS.named(kernel).entry(kernel).define("FACTOR", factor)
}

fn scale(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let mut values: Vec<i32> = run.input::<i32>("x", [n])?.iter().map(|x| x % 1000).collect();
    if run.data() == "zeros" {
        values.fill(0);
    }
    let mut x = run.in_place("x", [n], &values, Expected::exact(values.iter().map(|x| 3 * x).collect()))?;
    let stream = run.stream();
    run.work(Work::items(n, "keys", 8 * n));
    for rung in [rung("scale", 3), rung("scale", 3).named("hopper").only_on(9, 0)] {
        let Some(kernel) = run.rung(rung)? else { continue };
        // SAFETY: the arguments match the kernel's.
        run.check_and_time(&mut x, |x| unsafe { stream.launch_builder(&kernel).arg(x).arg(&(n as u32)).launch(WARP) })?;
    }
    if run.step(HOST_CODE)? {
        // SAFETY: this is the function's declaration.
        let triple = unsafe { run.symbol::<extern "C" fn(u64, usize)>("triple") }?;
        run.check_and_time(&mut x, |x| {
            triple(x.device_ptr_mut(&stream).0, n);
            Result::<()>::Ok(())
        })?;
    }
    if run.step(Step::new("libraries").needs(&[Library::Cudnn, Library::Cusolver, Library::Cufft, Library::Curand]))? {
        run.skip("they were only to be found");
    }
    run.copy_baseline()
}

fn split(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let values = run.input::<f32>("x", [n])?;
    let twice = Expected::close(values.iter().map(|&x| 2.0 * f64::from(x)).collect(), 0.0, 0.0);
    let signs = Expected::exact(values.iter().map(|&x| if x < 0.0 { -1 } else { 1 }).collect());
    let mut outputs = (run.output::<f64>("twice", [n], twice)?, run.output::<i32>("sign", [n], signs)?);
    let stream = run.stream();
    let x = stream.clone_htod(&values)?;
    // `lazy` leaves out every -1, which is just what the first poison reads as.
    for rung in [rung("split", 1), rung("split", 0).named("lazy")] {
        let Some(kernel) = run.rung(rung)? else { continue };
        // SAFETY: the arguments match the kernel's.
        run.check_and_time(&mut outputs, |(twice, sign)| unsafe {
            stream.launch_builder(&kernel).arg(&x).arg(twice).arg(sign).arg(&(n as u32)).launch(WARP)
        })?;
    }
    let mut host = run.host_output("host", [n], Expected::exact(values))?;
    if run.step(Step::new("download"))? {
        run.check_and_time(&mut host, |host| stream.memcpy_dtoh(&x, host))?;
    }
    Ok(())
}

/// Each row gives the input as its result, and then triples one of the uploaded buffers.
fn inputs(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (stream, values) = (run.stream(), run.input::<i32>("x", [n])?);
    let (x, counters) = (stream.clone_htod(&values)?, stream.clone_htod(&vec![1; n])?);
    let mut scratch = stream.clone_htod(&values)?;
    let mut y = run.output("y", [n], Expected::exact(values))?;
    for name in ["clobbers", "counts", "refills"] {
        let Some(kernel) = run.rung(rung("scale", 3).named(name))? else { continue };
        run.check_and_time(&mut y, |y| {
            stream.memcpy_dtod(&x, y)?;
            let tripled = match name {
                "clobbers" => &x,
                "counts" => &counters,
                _ => stream.memcpy_dtod(&x, &mut scratch).map(|()| &scratch)?,
            };
            // SAFETY: the arguments match the kernel's.
            unsafe { stream.launch_builder(&kernel).arg(tripled).arg(&(n as u32)).launch(WARP) }
        })?;
    }
    Ok(())
}

fn broken(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    run.note("said once");
    let mut x = run.in_place("x", [n], &vec![1; n], Expected::exact(vec![3; n]))?;
    let stream = run.stream();
    if run.step(Step::new("panics"))? {
        panic!("on purpose");
    }
    for (rung, len) in
        [(rung("scale", 3).named("overrun"), n + 1), (rung("refuse", 3), n), (rung("scale", 3).named("after"), n)]
    {
        let Some(kernel) = run.rung(rung)? else { continue };
        // SAFETY: the arguments match the kernel's. The overrun is stopped by the emulator, or lands in a guard.
        run.check_and_time(&mut x, |x| unsafe {
            stream.launch_builder(&kernel).arg(x).arg(&(len as u32)).launch(WARP)
        })?;
    }
    Ok(())
}

fn greet(run: &mut Run, _: [usize; 2]) -> Result<()> {
    println!("a stray line");
    let stream = run.stream();
    let Some(kernel) = run.rung(rung("greet", 1))? else { return Ok(()) };
    let verify = |text: &str| if text.starts_with("lane 7") { Ok(()) } else { Err(Error::failure("no greeting")) };
    // SAFETY: the kernel takes no arguments.
    run.check_printed(|| unsafe { stream.launch_builder(&kernel).launch(WARP) }, verify)
}
