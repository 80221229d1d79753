//! The operations that follow a layer: its bias both ways, and all the steps apart and fused.

use cuda_kernels::{
    Activation, Array, Chain, Gpu, SumRows, ViewMut, activation, activation_backward, activation_backward_in_place,
    activation_in_place, add_bias, add_in_place, dropout, sum_channels,
};
use lesson::{Expected, Float, Result, Run, Rung, Step, Work};

use crate::functions::{check_chain, start_chain};
use crate::inputs::{self, Data};
use crate::reference::{self, ROUNDOFF};
use crate::rungs::{handle, start};

const GELU: Activation = Activation::GeluTanh;
/// Bounds on that function's slope, and on the slope's own.
const STEEPEST: f64 = 1.13;
const MOST_CURVED: f64 = 0.8;

pub fn bias<T: Float>(run: &mut Run, shape @ [batch, channels, plane]: [usize; 3]) -> Result<()> {
    let (gpu, biases) = (handle(run)?, run.input::<T>("bias", [channels])?);
    let (mut input, is_exact) = (run.input::<T>("x", shape)?, run.kind()? == Some(Data::Integers));
    if is_exact {
        input.iter_mut().for_each(|x| *x = T::from_f64(x.to_f64().signum()));
    }
    let (x, bias, bytes) = (gpu.upload(&input, shape)?, gpu.upload(&biases, [channels])?, size_of_val(&input[..]));

    run.work(Work::bytes(2 * bytes));
    let chain = activation(Activation::Identity, &x).channel_bias(&bias);
    let expected = || {
        Expected::each(input.len(), |i| {
            let sum = input[i].to_f64() + biases[reference::channel_of(i, shape)].to_f64();
            (sum, ROUNDOFF * sum.abs())
        })
    };
    if run.wants_solve() {
        run.solve(&[("x", &input), ("bias", &biases)], &mut run.output("y", shape, expected())?)?;
    }
    if start_chain(run, &gpu, "add", chain)? {
        check_chain(run, &gpu, chain, &mut run.output("y", shape, expected())?, &shape)?;
    }

    // Here x stands for dy.
    run.work(Work::bytes(bytes));
    if start(run, &gpu, Rung::of(SumRows::<T>::PROGRAM).named("gradient"))? {
        let values = reference::channel_sums(shape, |i| input[i].to_f64());
        let expected = if is_exact {
            Expected::close(values, 0.0, 0.0)
        } else {
            // The first launch takes a term through at most 512 additions, and the column sum through 192 more.
            Expected::sums(
                values,
                reference::channel_sums(shape, |i| input[i].to_f64().abs()),
                (batch * plane).min(704),
            )
        };
        let mut dbias = run.output("dbias", [channels], expected)?;
        run.check_and_time(&mut dbias, |dbias| sum_channels(&x).run(&gpu, ViewMut::new(dbias, [channels])?))?;
    }
    run.work(Work::bytes(2 * bytes));
    run.copy_baseline()
}

/// The inputs of a linear layer's steps, on the host and on the device.
struct Layer<T> {
    x: Vec<T>,
    bias: Vec<T>,
    x_on_device: Array<T>,
    bias_on_device: Array<T>,
    probability: f32,
    seed: u64,
}

impl<T: Float> Layer<T> {
    fn new(run: &Run, gpu: &Gpu, shape: [usize; 2]) -> Result<Self> {
        let (x, bias) = (inputs::x::<T>(run, shape)?, run.input::<T>("bias", [shape[1]])?);
        let (x_on_device, bias_on_device) = (gpu.upload(&x, shape)?, gpu.upload(&bias, [shape[1]])?);
        let (probability, seed) = inputs::dropout(run);
        Ok(Self { x, bias, x_on_device, bias_on_device, probability, seed })
    }

    /// x + bias at this index, and dropout's factor.
    fn at(&self, i: usize) -> (f64, f64) {
        let sum = self.x[i].to_f64() + self.bias[i % self.bias.len()].to_f64();
        (sum, reference::dropout_factor(self.probability, self.seed, i))
    }

    /// Adds the bias and dropout to GELU's own step.
    fn fused<'a>(&'a self, gelu: Chain<'a, T>) -> Chain<'a, T> {
        gelu.bias(&self.bias_on_device).dropout(self.probability, self.seed)
    }
}

/// y = dropout(gelu(x + bias)) + residual.
pub fn fusion<T: Float>(run: &mut Run, shape: [usize; 2]) -> Result<()> {
    let gpu = &handle(run)?;
    let (layer, residuals) = (Layer::<T>::new(run, gpu, shape)?, run.input::<T>("residual", shape)?);
    let (x, residual) = (&layer.x_on_device, gpu.upload(&residuals, shape)?);
    // `between` is the error of passing a value from one step to the next: through memory, it is rounded to `T`.
    let expected = |between: f64| {
        Expected::each(layer.x.len(), |i| {
            let (z, factor) = layer.at(i);
            let (value, error) = reference::forward::<T>(GELU, z);
            let (y, passing) = (factor * value + residuals[i].to_f64(), STEEPEST * z.abs() + 3.0 * value.abs());
            (y, factor * (error + between * passing) + ROUNDOFF * y.abs())
        })
    };

    run.work(Work::bytes(3 * size_of_val(&layer.x[..])));
    if run.step(Step::new("separate"))? {
        run.check_and_time(&mut run.output("y", shape, expected(T::ROUNDOFF))?, |y| {
            let mut y = ViewMut::new(y, shape)?;
            add_bias(x, &layer.bias_on_device).run(gpu, &mut y)?;
            activation_in_place(GELU).run(gpu, &mut y)?;
            activation_in_place(Activation::Identity).dropout(layer.probability, layer.seed).run(gpu, &mut y)?;
            add_in_place(&residual).run(gpu, y)
        })?;
    }
    let chain = layer.fused(activation(GELU, x)).residual(&residual);
    if start_chain(run, gpu, "fused", chain)? {
        check_chain(run, gpu, chain, &mut run.output("y", shape, expected(ROUNDOFF))?, &shape)?;
    }
    note_saving(run);
    run.copy_baseline()
}

/// dx += dropout(dy) · gelu′(x + bias).
pub fn fusion_backward<T: Float>(run: &mut Run, shape: [usize; 2]) -> Result<()> {
    let gpu = &handle(run)?;
    let layer = Layer::<T>::new(run, gpu, shape)?;
    let (gradients, before) = (run.input::<T>("dy", shape)?, run.input::<T>("dx", shape)?);
    let (x, dy) = (&layer.x_on_device, gpu.upload(&gradients, shape)?);
    let expected = |between: f64| {
        Expected::each(layer.x.len(), |i| {
            let (z, factor) = layer.at(i);
            let kept = factor * gradients[i].to_f64();
            let (value, error) = reference::backward(GELU, z, kept);
            let (dx, passing) = (before[i].to_f64() + value, MOST_CURVED * (z * kept).abs() + 3.0 * value.abs());
            (dx, error + between * passing + ROUNDOFF * dx.abs())
        })
    };

    run.work(Work::bytes(4 * size_of_val(&layer.x[..])));
    if run.step(Step::new("separate"))? {
        let (mut z, mut passed_on) = (gpu.zeros(shape)?, gpu.zeros(shape)?);
        // A forward pass of separate kernels would have kept this.
        add_bias(x, &layer.bias_on_device).run(gpu, &mut z)?;
        run.check_and_time(&mut run.in_place("dx", shape, &before, expected(T::ROUNDOFF))?, |dx| {
            dropout(&dy, layer.probability, layer.seed).run(gpu, &mut passed_on)?;
            activation_backward_in_place(GELU, &z).run(gpu, &mut passed_on)?;
            add_in_place(&passed_on).run(gpu, ViewMut::new(dx, shape)?)
        })?;
    }
    let chain = layer.fused(activation_backward(GELU, x, &dy)).accumulate();
    if start_chain(run, gpu, "fused", chain)? {
        check_chain(run, gpu, chain, &mut run.in_place("dx", shape, &before, expected(ROUNDOFF))?, &shape)?;
    }
    note_saving(run);
    run.copy_baseline()
}

/// Compares the two rows by their times on a GPU, and by the bytes that the emulator counted.
fn note_saving(run: &mut Run) {
    const SECTOR_BYTES: u64 = 32;
    let [separate, fused] = run.rows()[..] else { return };
    let note = if let Some((separate, fused)) = separate.ms.zip(fused.ms) {
        format!("Separate kernels take {:.2} times as long as the fused one.", separate / fused)
    } else if let Some((separate, fused)) = separate.counts.zip(fused.counts) {
        let [separate, fused] = [separate, fused].map(|counts| counts.global.transactions * SECTOR_BYTES);
        format!("Separate kernels load and store {separate} bytes, and the fused one {fused}.")
    } else {
        return;
    };
    run.note(note);
}
