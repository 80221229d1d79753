//! The operations on single arrays: the ladder, each function both ways, and accumulation.

use activations::internals::{Accumulation, Direction, HEADERS};
use activations::{Activation, Chain};
use cudarc::driver::{CudaSlice, PushKernelArg};
use lesson::{Expected, Float, Result, Run, Rung, Work, grid};

use crate::inputs;
use crate::reference::{self, ROUNDOFF};

const THREADS: u32 = 256;

pub const FUNCTIONS: [(&str, Activation); 8] = [
    ("relu", Activation::Relu),
    ("leaky_relu", Activation::LEAKY_RELU),
    ("sigmoid", Activation::Sigmoid),
    ("tanh", Activation::Tanh),
    ("gelu", Activation::Gelu),
    ("gelu_tanh", Activation::GeluTanh),
    ("swish", Activation::Swish),
    ("softplus", Activation::SOFTPLUS),
];

/// Starts a row in which `chain` runs, and gives it that row's kernel.
pub fn start<'a, T: Float>(
    run: &mut Run,
    name: &'static str,
    chain: Chain<'a, T>,
    direction: Direction,
    has_addend: bool,
) -> Result<Option<Chain<'a, T>>> {
    let kernel = run.rung(chain.rung(direction, has_addend).named(name))?;
    // SAFETY: the kernel is that rung's, or the user's file with the same parameters. Callers make the call they name.
    Ok(kernel.map(|kernel| unsafe { chain.with_kernel(kernel) }))
}

pub fn ladder<T: Float>(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (stream, input) = (run.stream(), inputs::x::<T>(run, [n])?);
    let x = stream.clone_htod(&input)?;
    let mut y =
        run.output("y", [n], Expected::each(n, |i| reference::forward::<T>(Activation::Gelu, input[i].to_f64())))?;

    run.work(Work::bytes(2 * x.num_bytes()));
    let pack = 16 / size_of::<T>();
    let rungs: [(Rung, usize); 3] = [
        (lesson::rung!("1_scalar.cu"), 1),
        (lesson::rung!("2_packed.cu"), pack),
        (lesson::rung!("3_special_unit.cu"), pack),
    ];
    for (rung, per_thread) in rungs {
        let Some(kernel) = run.rung(rung.headers(HEADERS).of_type::<T>().define("THREADS", THREADS.into()))? else {
            continue;
        };
        let config = grid::blocks(n.div_ceil(per_thread * THREADS as usize), THREADS)?;
        // SAFETY: the arguments match the kernel's. Both arrays have n elements and start an allocation.
        run.check_and_time(&mut y, |y| unsafe {
            stream.launch_builder(&kernel).arg(&x).arg(y).arg(&n).launch(config)
        })?;
    }
    if let Some(chain) = start(run, "chain", Chain::new(Activation::Gelu), Direction::Forward, false)? {
        run.check_and_time(&mut y, |y| chain.forward(&stream, &x, y))?;
    }
    run.copy_baseline()
}

pub fn forward<T: Float>(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (stream, input) = (run.stream(), inputs::x::<T>(run, [n])?);
    let x = stream.clone_htod(&input)?;

    run.work(Work::bytes(2 * x.num_bytes()));
    for (name, activation) in FUNCTIONS {
        let Some(chain) = start(run, name, Chain::new(activation), Direction::Forward, false)? else { continue };
        let expected = Expected::each(n, |i| reference::forward::<T>(activation, input[i].to_f64()));
        run.check_and_time(&mut run.output("y", [n], expected)?, |y| chain.forward(&stream, &x, y))?;
    }
    if let Some((chain, expected)) = start_dropout(run, Direction::Forward, &input)? {
        run.check_and_time(&mut run.output("y", [n], expected)?, |y| chain.forward(&stream, &x, y))?;
    }
    run.copy_baseline()
}

pub fn backward<T: Float>(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (stream, input, gradient) = (run.stream(), inputs::x::<T>(run, [n])?, run.input::<T>("dy", [n])?);
    let (x, dy) = (stream.clone_htod(&input)?, stream.clone_htod(&gradient)?);

    run.work(Work::bytes(3 * x.num_bytes()));
    for (name, activation) in FUNCTIONS {
        let Some(chain) = start(run, name, Chain::new(activation), Direction::Backward, false)? else { continue };
        let expected = Expected::each(n, |i| reference::backward(activation, input[i].to_f64(), gradient[i].to_f64()));
        run.check_and_time(&mut run.output("dx", [n], expected)?, |dx| chain.backward(&stream, &x, &dy, dx))?;
    }
    run.work(Work::bytes(2 * x.num_bytes())); // Dropout needs neither x nor a stored mask.
    if let Some((chain, expected)) = start_dropout(run, Direction::Backward, &gradient)? {
        run.check_and_time(&mut run.output("dx", [n], expected)?, |dx| chain.backward(&stream, &x, &dy, dx))?;
    }
    run.work(Work::bytes(3 * x.num_bytes()));
    run.copy_baseline()
}

/// Dropout does the same in both directions.
fn start_dropout<T: Float>(
    run: &mut Run,
    direction: Direction,
    values: &[T],
) -> Result<Option<(Chain<'static, T>, Expected<T>)>> {
    let (probability, seed) = inputs::dropout(run);
    let chain = start(run, "dropout", Chain::new(Activation::Identity).dropout(probability, seed), direction, false)?;
    let element = |i: usize| {
        let value = values[i].to_f64() * reference::dropout_factor(probability, seed, i);
        // The scale is rounded, and so is the product, perhaps to a subnormal number.
        (value, 2.0 * ROUNDOFF * value.abs().max(f32::MIN_POSITIVE.into()))
    };
    Ok(chain.map(|chain| (chain, Expected::each(values.len(), element))))
}

pub fn accumulate<T: Float>(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let gradient = run.input::<T>("gradient", [n])?;
    let on_device = run.stream().clone_htod(&gradient)?;
    accumulate_in::<T, T>(run, "accumulate", &gradient, &on_device)?;
    if size_of::<T>() < size_of::<f32>() {
        accumulate_in::<T, f32>(run, "in_fp32", &gradient, &on_device)?;
    }
    run.work(Work::bytes(3 * on_device.num_bytes()));
    run.copy_baseline()
}

fn accumulate_in<T: Float, Total: Float>(
    run: &mut Run,
    name: &'static str,
    gradient: &[T],
    on_device: &CudaSlice<T>,
) -> Result<()> {
    /// As if three batches were being averaged.
    const SCALE: f32 = 1.0 / 3.0;
    let Some(kernel) = run.rung(Accumulation::<T, Total>::RUNG.named(name))? else { return Ok(()) };
    // SAFETY: the total is of `T` or `f32`, and the kernel is that rung's or the user's file with the same parameters.
    let accumulation = unsafe { Accumulation::<T, Total>::new(kernel) };
    let (stream, n) = (run.stream(), gradient.len());
    let before = run.input::<Total>("total", [n])?;
    let expected = Expected::each(n, |i| {
        let (total, term) = (before[i].to_f64(), f64::from(SCALE) * gradient[i].to_f64());
        (total + term, ROUNDOFF * (total.abs() + 2.0 * term.abs()))
    });
    run.work(Work::bytes(n * (size_of::<T>() + 2 * size_of::<Total>())));
    let mut total = run.in_place("total", [n], &before, expected)?;
    run.check_and_time(&mut total, |total| accumulation.launch(&stream, on_device, SCALE, total))
}
