//! The operations on single arrays: the ladder, each function both ways, and accumulation.

use cuda_kernels::internals::rows::CHAIN_HEADERS;
use cuda_kernels::{Activation, Add, Chain, Gpu, View, ViewMut, activation, activation_backward, add_in_place};
use cudarc::driver::PushKernelArg;
use lesson::{Expected, Float, Output, Result, Run, Rung, Work, grid};

use crate::inputs;
use crate::reference::{self, ROUNDOFF};
use crate::rungs::{handle, start};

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

/// Starts a row in which `chain` runs.
pub fn start_chain<T: Float>(run: &mut Run, gpu: &Gpu, name: &'static str, chain: Chain<T>) -> Result<bool> {
    start(run, gpu, Rung::of(chain.program()).named(name))
}

/// Finishes it.
pub fn check_chain<T: Float>(
    run: &mut Run,
    gpu: &Gpu,
    chain: Chain<T>,
    out: &mut Output<T>,
    shape: &[usize],
) -> Result<()> {
    run.check_and_time(out, |out| chain.run(gpu, ViewMut::new(out, shape)?))
}

pub fn ladder<T: Float>(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (stream, input) = (run.stream(), inputs::x::<T>(run, [n])?);
    let x = stream.clone_htod(&input)?;
    let mut y =
        run.output("y", [n], Expected::each(n, |i| reference::forward::<T>(Activation::Gelu, input[i].to_f64())))?;

    run.work(Work::bytes(2 * x.num_bytes()));
    run.solve(&[("x", &x)], &mut y)?;
    let pack = 16 / size_of::<T>();
    let rungs: [(Rung, usize); 3] = [
        (lesson::rung!("1_scalar.cu"), 1),
        (lesson::rung!("2_packed.cu"), pack),
        (lesson::rung!("3_special_unit.cu"), pack),
    ];
    for (rung, per_thread) in rungs {
        let Some(kernel) = run.rung(rung.headers(CHAIN_HEADERS).of_type::<T>().define("THREADS", THREADS.into()))?
        else {
            continue;
        };
        let config = grid::blocks(n.div_ceil(per_thread * THREADS as usize), THREADS)?;
        // SAFETY: the arguments match the kernel's. Both arrays have n elements and start an allocation.
        run.check_and_time(&mut y, |y| unsafe {
            stream.launch_builder(&kernel).arg(&x).arg(y).arg(&n).launch(config)
        })?;
    }
    let (gpu, chain) = (handle(run)?, activation(Activation::Gelu, View::new(&x, [n])?));
    if start_chain(run, &gpu, "chain", chain)? {
        check_chain(run, &gpu, chain, &mut y, &[n])?;
    }
    run.copy_baseline()
}

pub fn forward<T: Float>(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (gpu, input) = (handle(run)?, inputs::x::<T>(run, [n])?);
    let on_device = gpu.upload(&input, [n])?;

    run.work(Work::bytes(2 * size_of_val(&input[..])));
    let expected = |f| Expected::each(n, |i| reference::forward::<T>(f, input[i].to_f64()));
    if run.wants_solve() {
        run.solve(&[("x", &input), ("y", &"relu(x)")], &mut run.output("y", [n], expected(Activation::Relu))?)?;
    }
    for (name, f) in FUNCTIONS {
        let chain = activation(f, &on_device);
        if start_chain(run, &gpu, name, chain)? {
            check_chain(run, &gpu, chain, &mut run.output("y", [n], expected(f))?, &[n])?;
        }
    }
    dropout(run, &gpu, activation(Activation::Identity, &on_device), &input, "y")?;
    run.copy_baseline()
}

pub fn backward<T: Float>(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (gpu, input, gradient) = (handle(run)?, inputs::x::<T>(run, [n])?, run.input::<T>("dy", [n])?);
    let (x, dy, bytes) = (gpu.upload(&input, [n])?, gpu.upload(&gradient, [n])?, size_of_val(&input[..]));

    run.work(Work::bytes(3 * bytes));
    let expected = |f| Expected::each(n, |i| reference::backward(f, input[i].to_f64(), gradient[i].to_f64()));
    if run.wants_solve() {
        let mut dx = run.output::<T>("dx", [n], expected(Activation::Relu))?;
        run.solve(&[("x", &input), ("dy", &gradient), ("dx", &"the gradient of relu(x)")], &mut dx)?;
    }
    for (name, f) in FUNCTIONS {
        let chain = activation_backward(f, &x, &dy);
        if start_chain(run, &gpu, name, chain)? {
            check_chain(run, &gpu, chain, &mut run.output("dx", [n], expected(f))?, &[n])?;
        }
    }
    run.work(Work::bytes(2 * bytes)); // Dropout needs neither x nor a stored mask.
    dropout(run, &gpu, activation_backward(Activation::Identity, &x, &dy), &gradient, "dx")?;
    run.work(Work::bytes(3 * bytes));
    run.copy_baseline()
}

/// Dropout does the same to its `values` in both directions.
fn dropout<T: Float>(run: &mut Run, gpu: &Gpu, chain: Chain<T>, values: &[T], output: &str) -> Result<()> {
    let ((probability, seed), n) = (inputs::dropout(run), values.len());
    let chain = chain.dropout(probability, seed);
    if !start_chain(run, gpu, "dropout", chain)? {
        return Ok(());
    }
    let expected = Expected::each(n, |i| {
        let value = values[i].to_f64() * reference::dropout_factor(probability, seed, i);
        // The scale is rounded, and so is the product, perhaps to a subnormal number.
        (value, 2.0 * ROUNDOFF * value.abs().max(f32::MIN_POSITIVE.into()))
    });
    check_chain(run, gpu, chain, &mut run.output(output, [n], expected)?, &[n])
}

pub fn accumulate<T: Float>(run: &mut Run, [n]: [usize; 1]) -> Result<()> {
    let (gpu, gradient) = (handle(run)?, run.input::<T>("gradient", [n])?);
    let on_device = gpu.upload(&gradient, [n])?;
    accumulate_in::<T, T>(run, &gpu, "accumulate", &gradient, on_device.view())?;
    if size_of::<T>() < size_of::<f32>() {
        accumulate_in::<T, f32>(run, &gpu, "in_fp32", &gradient, on_device.view())?;
    }
    run.work(Work::bytes(3 * size_of_val(&gradient[..])));
    run.copy_baseline()
}

fn accumulate_in<T: Float, Total: Float>(
    run: &mut Run,
    gpu: &Gpu,
    name: &'static str,
    gradient: &[T],
    on_device: View<T>,
) -> Result<()> {
    /// As if three batches were being averaged.
    const SCALE: f32 = 1.0 / 3.0;
    let n = gradient.len();
    let before = run.input::<Total>("total", [n])?;
    let expected = Expected::each(n, |i| {
        let (total, term) = (before[i].to_f64(), f64::from(SCALE) * gradient[i].to_f64());
        (total + term, ROUNDOFF * (total.abs() + 2.0 * term.abs()))
    });
    run.work(Work::bytes(n * (size_of::<T>() + 2 * size_of::<Total>())));
    let mut total = run.in_place("total", [n], &before, expected)?;
    if size_of::<Total>() == size_of::<f32>() {
        run.solve(&[("gradient", &gradient), ("total", &before), ("scale", &SCALE)], &mut total)?;
    }
    if !start(run, gpu, Rung::of(Add::<T, Total>::PROGRAM).named(name))? {
        return Ok(());
    }
    run.check_and_time(&mut total, |total| add_in_place(on_device).scale(SCALE).run(gpu, ViewMut::new(total, [n])?))
}
