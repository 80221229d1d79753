//! The lesson: one training step of a model with random weights, on each rung.

use application::OwnStream;
use cuda_kernels::{Array, Float, bf16, copy, fill};
use lesson::{Error, Expected, Operation, PyTorch, Result, Run, Step, Work, parallel};

use gpt::Config;
use gpt::reference::{loss_and_gradient, weights_from};
use gpt::{BETAS, State, Trainer};

// The batch is split into two passes, whose gradients add up.
lesson::data_kinds!(Kind { Accumulated = "accumulated" });

const LEARNING_RATE: f32 = 0.01;
/// The CPU's share of a batch: beyond this much arithmetic, the batch repeats its sequences.
const REFERENCE_FLOPS: usize = 2_000_000_000_000;

/// Sequences, the tokens of each, layers, width, heads and vocabulary.
pub fn operation() -> Operation<6> {
    Operation::new("BxTxLxDxHxV", train_step)
        .workspace(|[b, t, l, d, _, v]| 24.0 * d * (12.0 * l * d + v + t) + 4.0 * b * t * (16.0 * (l + 2.0) * d + v))
        .on_gpu([[32, 1024, 12, 768, 12, 50_304]])
        .on_emulator([[2, 32, 2, 64, 1, 256]])
        .edges([[1, 1, 1, 64, 1, 2]])
        .edges([([6, 13, 2, 64, 1, 67], Kind::Accumulated)])
        .edges([[1, 67, 1, 39, 3, 131]])
}

struct Case {
    gpu: OwnStream,
    config: Config,
    weights: Vec<f32>,
    /// Passes × batch × tokens.
    shape: [usize; 3],
    tokens: Vec<i32>,
    labels: Vec<i32>,
    loss: f64,
    /// After clipping it to a norm of 1. `norm` is from before.
    gradient: Vec<f64>,
    norm: f64,
}

fn train_step(run: &mut Run, size: [usize; 6]) -> Result<()> {
    let case = Case::new(run, size)?;
    run.work(Work::flops(case.tokens.len() * flops_per_token(case.config), 30 * case.weights.len()));
    case.rung::<f32>(run, "fp32", false, false)?;
    case.rung::<bf16>(run, "mixed", false, false)?;
    case.rung::<bf16>(run, "fused", true, false)?;
    case.rung::<bf16>(run, "graph", true, true)?;

    let Config { layers, width, heads, vocabulary, .. } = case.config;
    let peer = PyTorch::new("torch_compile", include_str!("../peers.py"), "train_step")
        .input("weights", [case.weights.len()], &case.weights)
        .input("tokens", &size[..2], &case.tokens)
        .input("labels", &size[..2], &case.labels)
        .option("sizes", vec![layers, width, heads, vocabulary]);
    let (loss, gradient) = case.expect::<bf16>();
    let mut outputs = (run.output("loss", [1], loss)?, run.output("gradient", [case.weights.len()], gradient)?);
    run.pytorch_baseline(peer, &mut outputs)
}

/// Two for each weight going forward and four going back, and the same for the half of attention that the mask leaves.
fn flops_per_token(config: Config) -> usize {
    6 * config.width * (config.layers * (4 * config.width + 2 * config.hidden() + config.context) + config.vocabulary)
}

impl Case {
    fn new(run: &Run, [batch, context, layers, width, heads, vocabulary]: [usize; 6]) -> Result<Self> {
        let config = Config { layers, width, heads, vocabulary, context, ..Config::default() }.check()?;
        if width < 16 || vocabulary < 2 {
            return Err(Error::input(
                "D must be 16 or more, and V 2 or more: below that, the gradient is mostly rounding",
            ));
        }
        lesson::check_host_memory("the CPU's attention", 24.0 * (context as f64).powi(2) * heads as f64)?;
        let weights = weights_from(config, run.input("weights", [config.parameters()])?);

        let distinct = (REFERENCE_FLOPS / (context * flops_per_token(config))).max(2).min(batch);
        let (words, order) = (run.random("tokens"), run.random("order"));
        let sequence =
            |number: usize| parallel::map(context + 1, |i| (words.bits(number << 32 | i) % vocabulary as u64) as i32);
        let chosen = parallel::map(batch, |row| if row < distinct { row } else { order.bits(row) as usize % distinct });
        let wide = parallel::map(weights.len(), |i| f64::from(weights[i]));
        let (mut loss, mut gradient) = (0.0, vec![0.0; weights.len()]);
        for number in 0..distinct {
            let share = chosen.iter().filter(|&&other| other == number).count() as f64 / batch as f64;
            loss += share * loss_and_gradient(config, &wide, &sequence(number), share, &mut gradient);
        }
        let norm = gradient.iter().map(|value| value * value).sum::<f64>().sqrt();
        gradient.iter_mut().for_each(|value| *value /= (norm + 1e-6).max(1.0));

        let passes = if run.kind()? == Some(Kind::Accumulated) && batch % 2 == 0 { 2 } else { 1 };
        let from = |skipped: usize| {
            chosen.iter().flat_map(|&number| sequence(number).into_iter().skip(skipped).take(context)).collect()
        };
        let gpu = OwnStream::new(run)?;
        let shape = [passes, batch / passes, context];
        Ok(Self { gpu, config, weights, shape, tokens: from(0), labels: from(1), loss, gradient, norm })
    }

    /// A layer rounds about twenty times on the way there and back, and such errors add up as a random walk does. In FP32,
    /// the long sums and the quick exponentials lose more than the last bit.
    fn tolerance<T: Float>(&self) -> f64 {
        1.5 * T::ROUNDOFF.max(16.0 * f32::ROUNDOFF) * (20.0 * self.config.layers as f64 + 10.0).sqrt()
    }

    /// The loss, and the clipped gradient. Each parameter's gradient is judged as a whole, by the length of its error.
    fn expect<T: Float>(&self) -> (Expected<f32>, Expected<f32>) {
        let tolerance = self.tolerance::<T>();
        let parts = self.config.tensors().into_iter().map(|own| (format!("the gradient of {}", own.name), own.range));
        let gradient = Expected::by_parts(self.gradient.clone(), parts.collect(), tolerance);
        (Expected::close(vec![self.loss], 0.0, tolerance), gradient)
    }

    fn rung<T: Float>(&self, run: &mut Run, name: &'static str, fuses: bool, is_graph: bool) -> Result<()> {
        if !run.step(Step::new(name))? {
            return Ok(());
        }
        let gpu = &self.gpu;
        let mut trainer = Trainer::<T>::new(gpu, self.config, self.shape)?;
        trainer.model.fuses = fuses;
        gpu.write(&self.tokens, &mut trainer.tokens)?;
        gpu.write(&self.labels, &mut trainer.labels)?;
        gpu.write(&[LEARNING_RATE], &mut trainer.learning_rate)?;
        let first_weights: Array<f32> = gpu.upload(&self.weights, [self.weights.len()])?;

        let reset = |trainer: &mut Trainer<T>| {
            let State { weights, moments: [m, v], steps } = &mut trainer.state;
            copy(&first_weights).run(gpu, weights)?;
            [m, v].into_iter().try_for_each(|moment| fill(0.0).run(gpu, moment))?;
            fill(0).run(gpu, steps)?;
            fill(f32::NAN).run(gpu, &mut trainer.losses)?;
            trainer.round_weights(gpu)?;
            Ok(gpu.synchronize()?)
        };
        // A first step compiles the kernels and makes their scratch memory, so that neither is timed or captured.
        if is_graph || run.device().kind == lesson::report::DeviceKind::Gpu {
            reset(&mut trainer)?;
            trainer.step(gpu)?;
        }
        let graph = is_graph.then(|| gpu.capture(|| trainer.step(gpu))).transpose()?;
        let launch = |trainer: &mut Trainer<T>| {
            gpu.timed(|| graph.as_ref().map_or_else(|| trainer.step(gpu), |graph| gpu.replay(graph)))
        };
        let expected = self.expect::<T>();
        run.check_and_time_by(&mut trainer, reset, launch, |trainer| self.verify(trainer, &expected))
    }

    fn verify<T: Float>(&self, trainer: &Trainer<T>, (loss, gradient): &(Expected<f32>, Expected<f32>)) -> Result<f64> {
        let (gpu, flat) = (&self.gpu, [self.weights.len()]);
        loss.check("the loss", &[1], &[gpu.download(&trainer.losses)?.iter().sum::<f32>() * trainer.share])?;
        Expected::close(vec![self.norm], self.tolerance::<T>(), 0.0).check(
            "the norm",
            &[1],
            &gpu.download(&trainer.norm)?,
        )?;
        // After one step, AdamW's running mean is a fixed share of the clipped gradient.
        let mean = gpu.download(&trainer.state.moments[0])?;
        let clipped = parallel::map(mean.len(), |i| mean[i] / (1.0 - BETAS[0]));
        let error = gradient.check("the gradient", &flat, &clipped)?;

        // That step moves each weight by the learning rate, against the sign of its gradient, however small that is. So
        // it is checked from the device's own gradient.
        let (rate, mut moved) = (f64::from(LEARNING_RATE), Vec::with_capacity(mean.len()));
        for tensor in self.config.tensors() {
            let kept = if tensor.shape.len() == 1 { 1.0 } else { 1.0 - rate * f64::from(trainer.weight_decay) };
            let direction = |i: usize| f64::from(clipped[i]) / (f64::from(clipped[i]).abs() + 1e-8);
            moved.extend(tensor.range.map(|i| f64::from(self.weights[i]) * kept - rate * direction(i)));
        }
        let weights = gpu.download(&trainer.state.weights)?;
        Expected::close(moved, 4.0 * f32::ROUNDOFF, 1e-5 * rate).check("the weights", &flat, &weights)?;
        let working = gpu.download(trainer.working_weights())?;
        let rounded = parallel::map(weights.len(), |i| T::from_f64(weights[i].into()));
        Expected::exact(rounded).check("the working weights", &flat, &working)?;
        Ok(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reference_agrees_with_pytorch() {
        for case in reference_checks::fixtures(include_str!("../tests/fixtures.json"), "train") {
            let config = Config::from_json(&serde_json::from_str(case.text("config")).unwrap()).unwrap();
            let flat = |prefix: &str| {
                config.tensors().iter().flat_map(|t| case.values(&format!("{prefix}{}", t.name))).collect::<Vec<_>>()
            };
            let (weights, text) =
                (flat(""), case.values("tokens").into_iter().map(|token| token as i32).collect::<Vec<_>>());
            let (batch, mut gradient) = (case.number("batch"), vec![0.0; weights.len()]);
            let sequences = text.windows(config.context + 1).step_by(config.context).take(batch as usize);
            let total: f64 =
                sequences.map(|tokens| loss_and_gradient(config, &weights, tokens, 1.0 / batch, &mut gradient)).sum();
            case.assert_matches("first_loss", &[total / batch]);
            for tensor in config.tensors() {
                case.assert_matches(&format!("gradient.{}", tensor.name), &gradient[tensor.range]);
            }
        }
    }
}
