//! `train`: a stack of square layers learns to imitate a random matrix, with the batch spread over the ranks.

use std::time::Instant;

use application::{Chart, Curve, interrupt, values};
use cuda_kernels::{Activation::Gelu, Array, Gpu, Reduction, adamw, matmul, mse, random_normal};
use cuda_kernels_runtime::element::as_bytes;
use lesson::{Error, Result};
use ranks::AllReduce;
use serde_json::json;

use crate::Rank;

#[derive(clap::Args, Debug)]
pub struct Options {
    /// How many steps to take
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = values::count)]
    steps: usize,
    /// The examples in a step, over all ranks
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = values::count)]
    batch: usize,
    /// How many layers; each one's gradient is a bucket
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = values::count)]
    layers: usize,
    /// The inputs and outputs of each layer
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = values::count)]
    width: usize,
    /// Sum the whole gradient after the backward pass, to see what buckets gain
    #[arg(long)]
    no_overlap: bool,
}

/// One rank's copy of the model, and its share of the batch.
struct Replica<'o> {
    options: &'o Options,
    seed: u64,
    share: std::ops::Range<usize>,
    /// Layers × width × width, as are the gradient and AdamW's two moments.
    weights: Array<f32>,
    gradient: Array<f32>,
    moments: [Array<f32>; 2],
    teacher: Array<f32>,
    batch: Array<f32>,
    targets: Array<f32>,
    /// Each layer's output, and its value before GELU. The backward pass overwrites the first with its gradient.
    outputs: Vec<Array<f32>>,
    before: Vec<Array<f32>>,
    output_gradient: Array<f32>,
    loss: Array<f32>,
}

pub fn run(options: &Options, Rank { all_reduce, world, device, common }: &mut Rank) -> Result<()> {
    let (gpu, rank, ranks) = (&device.gpu, world.rank(), world.size());
    let [batch, layers, width] = [options.batch, options.layers, options.width].map(|n| n as f64);
    if options.batch < ranks {
        return Err(Error::input(format!("a --batch of {batch} cannot be shared among {ranks} ranks")));
    }
    let floats = (4.0 * layers + 1.0) * width * width + batch * width * (1.0 + 2.0 * (layers + 1.0) / ranks as f64);
    device.check_memory("this network", 4.0 * floats, "lower --width, --layers or --batch")?;
    let share = rank * options.batch / ranks..(rank + 1) * options.batch / ranks;
    let mut replica = Replica::new(gpu, options, common.seed, share)?;

    let (mut losses, mut times) = (Vec::new(), Vec::new());
    for step in 1..=options.steps {
        let start = Instant::now();
        replica.forward(gpu, step)?;
        replica.backward(gpu, all_reduce)?;
        let [mean, variance] = &mut replica.moments;
        adamw(&replica.gradient, 0.3 / width as f32, step as u64).run(gpu, &mut replica.weights, mean, variance)?;

        // A signal reaches the ranks at different moments. The sum makes all of them stop at the same step.
        let own_loss = f64::from(gpu.download(&replica.loss)?[0]) / (batch * width);
        let [loss, stops] = world.sum([own_loss, interrupt::is_asked().into()])?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
        losses.push(loss);
        if rank == 0 {
            common.print(&format!("step {step:>4}: loss {loss:.6}\n"))?;
        }
        if stops > 0.0 {
            break;
        }
    }
    let weights = gpu.download(&replica.weights)?;
    world.agree("their weights", as_bytes(&weights)).map_err(|error| Error::failure(error.to_string()))?;
    if rank > 0 {
        return Ok(());
    }

    times.sort_by(f64::total_cmp);
    let (ms, method) = (times[times.len() / 2], all_reduce.method().to_string());
    common.print(&format!("A step took {ms:.2} ms, and every rank has the same weights\n"))?;
    let points = (1..).zip(&losses).map(|(step, &loss)| [f64::from(step), loss]).collect();
    let curves = vec![Curve::new(format!("{ranks} ranks"), points)];
    common.draw(&Chart { title: "Training".into(), axes: ["step", "loss"], curves })?;
    common.report(device, json!({"ranks": ranks, "all_reduce": method, "losses": losses, "ms_per_step": ms}))
}

impl<'o> Replica<'o> {
    /// All ranks draw from one seed, so they start with the same weights and nothing need be broadcast.
    fn new(gpu: &Gpu, options: &'o Options, seed: u64, share: std::ops::Range<usize>) -> Result<Self> {
        let Options { batch, layers, width, .. } = *options;
        let (parameters, rows) = (|| gpu.zeros([layers, width, width]), || gpu.zeros([share.len(), width]));
        let (mut weights, mut teacher) = (parameters()?, gpu.zeros([width, width])?);
        let deviation = (width as f32).powf(-0.5);
        random_normal(0.0, deviation, seed).run(gpu, &mut weights)?;
        random_normal(0.0, deviation, seed ^ 1).run(gpu, &mut teacher)?;
        Ok(Self {
            weights,
            gradient: parameters()?,
            moments: [parameters()?, parameters()?],
            teacher,
            batch: gpu.zeros([batch, width])?,
            targets: rows()?,
            outputs: (0..layers).map(|_| rows()).collect::<Result<_, _>>()?,
            before: (1..layers).map(|_| rows()).collect::<Result<_, _>>()?,
            output_gradient: rows()?,
            loss: gpu.zeros([1])?,
            options,
            seed,
            share,
        })
    }

    fn forward(&mut self, gpu: &Gpu, step: usize) -> Result<()> {
        // The batch is the same however many ranks share it, and so are the losses.
        random_normal(0.0, 1.0, self.seed ^ 2).offset(step as u64).run(gpu, &mut self.batch)?;
        let mut x = self.batch.view().slice(0, self.share.clone())?;
        matmul(x, &self.teacher).run(gpu, &mut self.targets)?;
        for (layer, output) in self.outputs.iter_mut().enumerate() {
            let product = matmul(x, self.weights.view().select(0, layer)?);
            match self.before.get_mut(layer) {
                Some(before) => product.activation(Gelu).keep_before(before).run(gpu, &mut *output)?,
                None => product.run(gpu, &mut *output)?,
            }
            x = output.view();
        }
        // Each rank divides by the whole batch, so the sum of their gradients is the gradient of the mean.
        let scale = 1.0 / self.batch.len() as f32;
        let loss = mse(x, &self.targets).reduction(Reduction::Sum).dloss(scale).gradient(&mut self.output_gradient);
        Ok(loss.run(gpu, &mut self.loss)?)
    }

    /// The last layer's gradient is ready first, and is on its way while those of the earlier layers are worked out.
    fn backward(&mut self, gpu: &Gpu, all_reduce: &mut AllReduce) -> Result<()> {
        let (examples, mut dy) = (self.batch.view().slice(0, self.share.clone())?, self.output_gradient.view());
        let mut inputs = self.outputs.iter_mut().zip(&self.before);
        for layer in (0..self.options.layers).rev() {
            let (input, mut bucket) = (inputs.next_back(), self.gradient.view_mut().select(0, layer)?);
            matmul(input.as_ref().map_or(examples, |(x, _)| x.view()).t(), dy).run(gpu, &mut bucket)?;
            if !self.options.no_overlap {
                all_reduce.start(gpu, bucket)?;
            }
            if let Some((x, before)) = input {
                let weights = self.weights.view().select(0, layer)?;
                matmul(dy, weights.t()).activation_gradient(Gelu, before).run(gpu, &mut *x)?;
                dy = x.view();
            }
        }
        if self.options.no_overlap {
            all_reduce.start(gpu, &mut self.gradient)?;
        }
        all_reduce.finish(gpu)
    }
}
