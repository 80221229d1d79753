//! How fast the emulator is, and how its time and memory grow: `cargo bench -p emulator`.
//!
//! It runs the `tiled` rung of `tiled_matmul`, from the checkout, beside a native triple loop.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use emulator::{Device, Launch, MemoryKind, Settings};
use toolkit::{Image, Source, Target, Toolkit};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TILED: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../modules/04_optimizations/01_tiled_matmul/kernels/3_tiled.cu");

/// Reads and writes every byte of one array.
const INCREMENT: &str = "extern \"C\" __global__ void increment(float* x) { x[blockIdx.x * 256 + threadIdx.x] += 1; }";

fn compile(source: &Source) -> Result<String> {
    match Toolkit::for_target(Target::Emulator)?.compile(source)?.image {
        Image::Ptx(ptx) => Ok(ptx),
        _ => Err("the emulator's target is PTX".into()),
    }
}

/// The least of three times, in seconds.
fn fastest(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..3).try_fold(f64::INFINITY, |least, _| {
        let start = Instant::now();
        work()?;
        Ok(start.elapsed().as_secs_f64().min(least))
    })
}

fn operands(n: usize) -> [Vec<f32>; 2] {
    [7, 11].map(|period| (0..n * n).map(|i| (i % period) as f32).collect())
}

fn triple_loop([a, b]: &[Vec<f32>; 2], n: usize) -> Vec<f32> {
    let mut c = vec![0.0; n * n];
    for row in 0..n {
        for column in 0..n {
            c[row * n + column] = (0..n).map(|k| a[row * n + k] * b[k * n + column]).sum();
        }
    }
    c
}

fn bytes_of(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn device(checks: bool, threads: usize) -> Device {
    let mut settings = Settings::default();
    (settings.checks, settings.threads) = (checks, threads);
    Device::new(settings)
}

fn time_tiled(ptx: &str, n: usize, mut device: Device) -> Result<f64> {
    let kernel = device.load(&[ptx])?.kernel("tiled").ok_or("no kernel `tiled`")?;
    let (inputs, mut arguments, mut address) = (operands(n), Vec::new(), 0);
    for values in [&inputs[0], &inputs[1], &vec![0.0; n * n]] {
        address = device.allocate(4 * n * n, MemoryKind::Device)?;
        device.write(address, &bytes_of(values))?;
        arguments.extend(address.to_le_bytes());
    }
    arguments.extend([(n as u32).to_le_bytes(); 3].concat());
    let tiles = n.div_ceil(32) as u32;
    let launch = Launch { grid: [tiles, tiles, 1], block: [32, 32, 1], arguments: &arguments, ..Launch::default() };
    let seconds = fastest(|| Ok(device.launch(&kernel, &launch, &|_, _| ()).map(drop)?))?;

    let mut product = vec![0; 4 * n * n];
    device.read(address, &mut product)?;
    if product == bytes_of(&triple_loop(&inputs, n)) { Ok(seconds) } else { Err("the product is wrong".into()) }
}

/// A field of /proc/self/status, in bytes.
fn resident(field: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find(|line| line.starts_with(field)).ok_or("no such field")?;
    Ok(1024.0 * line.split_whitespace().nth(1).ok_or("no value")?.parse::<f64>()?)
}

/// The seconds that a checked launch takes, and the most memory that it adds for each byte that it touches.
fn time_increment(ptx: &str, bytes: usize) -> Result<(f64, f64)> {
    let mut device = device(true, 2);
    let kernel = device.load(&[ptx])?.kernel("increment").ok_or("no kernel `increment`")?;
    let address = device.allocate(bytes, MemoryKind::Device)?;
    device.fill(address, &[1], bytes)?;
    let arguments = address.to_le_bytes();
    let launch =
        Launch { grid: [bytes as u32 / 1024, 1, 1], block: [256, 1, 1], arguments: &arguments, ..Launch::default() };
    let (before, start) = (resident("VmRSS")?, Instant::now());
    device.launch(&kernel, &launch, &|_, _| ())?;
    Ok((start.elapsed().as_secs_f64(), (resident("VmHWM")? - before) / bytes as f64))
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    if arguments.next().as_deref() == Some("--increment") {
        let mebibytes: usize = arguments.next().ok_or("no size")?.parse()?;
        let (seconds, overhead) = time_increment(&compile(&Source::new("increment.cu", INCREMENT))?, mebibytes << 20)?;
        println!("x += 1 over {mebibytes} MiB, checks on: {seconds:.2} s, {overhead:.1} bytes for each byte touched");
        return Ok(());
    }

    let (tiled, inputs) = (compile(&Source::from_file(TILED)?)?, operands(512));
    compile(&Source::new("increment.cu", INCREMENT))?;
    let native = fastest(|| Ok(_ = black_box(triple_loop(black_box(&inputs), black_box(512)))))?;
    println!("512³, native triple loop: {native:.2} s");
    for (checks, name) in [(false, "off"), (true, "on")] {
        let (one, two) = (time_tiled(&tiled, 512, device(checks, 1))?, time_tiled(&tiled, 512, device(checks, 2))?);
        println!(
            "512³, checks {name}: one core {one:.2} s ({:.1}× native), two cores {two:.2} s ({:.2}× one)",
            one / native,
            one / two
        );
    }
    let (small, large) = (time_tiled(&tiled, 256, device(true, 2))?, time_tiled(&tiled, 544, device(true, 2))?);
    println!("544³ is {:.1}× the work of 256³, and takes {:.1}× the time", (544.0f64 / 256.0).powi(3), large / small);
    // Each in a process of its own, since a process's peak memory never falls.
    for mebibytes in ["4", "40"] {
        std::process::Command::new(std::env::current_exe()?).args(["--increment", mebibytes]).status()?;
    }
    Ok(())
}
