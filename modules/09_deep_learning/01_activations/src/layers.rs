//! The operations that follow a layer: its bias both ways, and all the steps apart and fused.

use activations::internals::{BiasSums, Direction};
use activations::{Activation, Chain};
use cudarc::driver::CudaSlice;
use lesson::{Expected, Float, Result, Run, Step, Sum, Work};

use crate::functions::start;
use crate::inputs;
use crate::reference::{self, ROUNDOFF};

const GELU: Activation = Activation::GeluTanh;
/// Bounds on that function's slope, and on the slope's own.
const STEEPEST: f64 = 1.13;
const MOST_CURVED: f64 = 0.8;

pub fn bias<T: Float>(run: &mut Run, shape @ [batch, channels, plane]: [usize; 3]) -> Result<()> {
    let (stream, biases) = (run.stream(), run.input::<T>("bias", [channels])?);
    let mut input = run.input::<T>("x", shape)?;
    if run.data() == Sum::INTEGERS {
        // Rounding hides a lost term in a long sum of noise, but these sums are exact.
        input.iter_mut().for_each(|x| *x = T::from_f64(x.to_f64().signum()));
    }
    let (x, bias) = (stream.clone_htod(&input)?, stream.clone_htod(&biases)?);

    run.work(Work::bytes(2 * x.num_bytes()));
    let chain = Chain::new(Activation::Identity).channel_bias(&bias, plane);
    if let Some(chain) = start(run, "add", chain, Direction::Forward, false)? {
        let expected = Expected::each(input.len(), |i| {
            let sum = input[i].to_f64() + biases[reference::channel_of(i, shape)].to_f64();
            (sum, ROUNDOFF * sum.abs())
        });
        run.check_and_time(&mut run.output("y", shape, expected)?, |y| chain.forward(&stream, &x, y))?;
    }

    // Here x stands for dy.
    run.work(Work::bytes(x.num_bytes()));
    if let Some(kernel) = run.rung(BiasSums::<T>::RUNG.named("gradient"))? {
        // SAFETY: the kernels are that rung's, or the user's with the same parameters.
        let mut sums = unsafe { BiasSums::<T>::new(kernel, &stream, shape) }?;
        let values = reference::channel_sums(shape, |i| input[i].to_f64());
        let expected = if run.data() == Sum::INTEGERS {
            Expected::close(values, 0.0, 0.0)
        } else {
            // The first launch takes a term through at most 512 additions, and up to three more through 64 each.
            Expected::sums(
                values,
                reference::channel_sums(shape, |i| input[i].to_f64().abs()),
                (batch * plane).min(704),
            )
        };
        run.check_and_time(&mut run.output("dbias", [channels], expected)?, |dbias| sums.launch(&x, dbias))?;
    }
    run.work(Work::bytes(2 * x.num_bytes()));
    run.copy_baseline()
}

/// The inputs of a linear layer's steps, on the host and on the device.
struct Layer<T> {
    x: Vec<T>,
    bias: Vec<T>,
    x_on_device: CudaSlice<T>,
    bias_on_device: CudaSlice<T>,
    probability: f32,
    seed: u64,
}

impl<T: Float> Layer<T> {
    fn new(run: &Run, shape: [usize; 2]) -> Result<Self> {
        let (x, bias) = (inputs::x::<T>(run, shape)?, run.input::<T>("bias", [shape[1]])?);
        let (x_on_device, bias_on_device) = (run.stream().clone_htod(&x)?, run.stream().clone_htod(&bias)?);
        let (probability, seed) = inputs::dropout(run);
        Ok(Self { x, bias, x_on_device, bias_on_device, probability, seed })
    }

    /// x + bias at this index, and dropout's factor.
    fn at(&self, i: usize) -> (f64, f64) {
        let sum = self.x[i].to_f64() + self.bias[i % self.bias.len()].to_f64();
        (sum, reference::dropout_factor(self.probability, self.seed, i))
    }

    fn separate(&self) -> [Chain<'_, T>; 3] {
        let nothing = || Chain::new(Activation::Identity);
        [nothing().bias(&self.bias_on_device), Chain::new(GELU), nothing().dropout(self.probability, self.seed)]
    }

    fn fused(&self) -> Chain<'_, T> {
        Chain::new(GELU).bias(&self.bias_on_device).dropout(self.probability, self.seed)
    }
}

/// y = dropout(gelu(x + bias)) + residual.
pub fn fusion<T: Float>(run: &mut Run, shape: [usize; 2]) -> Result<()> {
    let (stream, layer, residuals) = (run.stream(), Layer::<T>::new(run, shape)?, run.input::<T>("residual", shape)?);
    let (x, residual) = (&layer.x_on_device, stream.clone_htod(&residuals)?);
    // `between` is the error of passing a value from one step to the next: through memory, it is rounded to `T`.
    let expected = |between: f64| {
        Expected::each(x.len(), |i| {
            let (z, factor) = layer.at(i);
            let (value, error) = reference::forward::<T>(GELU, z);
            let (y, passing) = (factor * value + residuals[i].to_f64(), STEEPEST * z.abs() + 3.0 * value.abs());
            (y, factor * (error + between * passing) + ROUNDOFF * y.abs())
        })
    };

    run.work(Work::bytes(3 * x.num_bytes()));
    if run.step(Step::new("separate"))? {
        let [bias, gelu, dropout] = layer.separate();
        run.check_and_time(&mut run.output("y", shape, expected(T::ROUNDOFF))?, |y| {
            bias.forward(&stream, x, y)?;
            gelu.forward_in_place(&stream, y)?;
            dropout.forward_in_place(&stream, y)?;
            activations::accumulate(&stream, &residual, 1.0, y)
        })?;
    }
    if let Some(chain) = start(run, "fused", layer.fused(), Direction::Forward, true)? {
        let mut y = run.output("y", shape, expected(ROUNDOFF))?;
        run.check_and_time(&mut y, |y| chain.forward_with_residual(&stream, x, &residual, y))?;
    }
    note_saving(run);
    run.copy_baseline()
}

/// dx += dropout(dy) · gelu′(x + bias).
pub fn fusion_backward<T: Float>(run: &mut Run, shape: [usize; 2]) -> Result<()> {
    let (stream, layer) = (run.stream(), Layer::<T>::new(run, shape)?);
    let (gradients, before) = (run.input::<T>("dy", shape)?, run.input::<T>("dx", shape)?);
    let (x, dy) = (&layer.x_on_device, stream.clone_htod(&gradients)?);
    let expected = |between: f64| {
        Expected::each(x.len(), |i| {
            let (z, factor) = layer.at(i);
            let kept = factor * gradients[i].to_f64();
            let (value, error) = reference::backward(GELU, z, kept);
            let (dx, passing) = (before[i].to_f64() + value, MOST_CURVED * (z * kept).abs() + 3.0 * value.abs());
            (dx, error + between * passing + ROUNDOFF * dx.abs())
        })
    };

    run.work(Work::bytes(4 * x.num_bytes()));
    if run.step(Step::new("separate"))? {
        let [bias, gelu, dropout] = layer.separate();
        let (mut z, mut passed_on) = (x.try_clone()?, dy.try_clone()?);
        bias.forward(&stream, x, &mut z)?; // A forward pass of separate kernels would have kept this.
        run.check_and_time(&mut run.in_place("dx", shape, &before, expected(T::ROUNDOFF))?, |dx| {
            dropout.backward(&stream, x, &dy, &mut passed_on)?;
            gelu.backward_in_place(&stream, &z, &mut passed_on)?;
            activations::accumulate(&stream, &passed_on, 1.0, dx)
        })?;
    }
    if let Some(chain) = start(run, "fused", layer.fused(), Direction::Backward, true)? {
        let mut dx = run.in_place("dx", shape, &before, expected(ROUNDOFF))?;
        run.check_and_time(&mut dx, |dx| chain.backward_accumulate(&stream, x, &dy, dx))?;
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
