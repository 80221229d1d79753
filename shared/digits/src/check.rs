//! Checks and times some steps of training on random images.
//!
//! Training is chaotic: after many steps, two right programs have different weights. So the learning rate here is 0 until
//! the last step. Every step still does all its work, and leaves its loss, and its gradient in SGD's velocity.

use application::OwnStream;
use cuda_kernels::{Float, fill};
use lesson::{Error, Expected, PyTorch, Result, Run};

use crate::dataset::Images;
use crate::feeder::{Feeder, MOST_IMAGES, Plan};
use crate::{CLASSES, Layout, MOMENTUM, Network, PIXELS, Parameters, SIDE};

/// The data repeats this many images, which bounds the CPU's work.
const DISTINCT: usize = 61;
const LAST_RATE: f32 = 0.5;
const SHIFT: u8 = 1;
/// An image that comes nearer than this to a kink is drawn again: FP32 might take the other side, and be right too.
const LEAST_MARGIN: f64 = 1e-5;
/// Of a loss, and of the length of a gradient: FP32's rounding, through a few layers of sums of a thousand terms.
const TOLERANCE: f64 = 512.0 * f32::ROUNDOFF;

lesson::data_kinds!(
    /// Other than those of random weights.
    pub Scores {
        /// The last class's is so large that its exponential overflows FP32.
        Huge = "a huge score"
    }
);

/// One image of a [`Batch`](crate::Batch).
pub struct Sample {
    /// From 0 to 1.
    pub pixels: Vec<f64>,
    /// Its class.
    pub label: usize,
    /// Its random bits.
    pub draw: u32,
}

/// What a CPU reference makes of one image.
pub struct Judged {
    /// Its loss.
    pub loss: f64,
    /// How near it came to a kink: the least input of a ReLU in magnitude, or the least lead in a max-pool.
    pub margin: f64,
}

/// Random weights and images, and what training on them must give.
pub struct Case {
    /// On a stream of its own, since the default one cannot be captured.
    pub gpu: OwnStream,
    layout: Layout,
    shape: [usize; 2],
    weights: Vec<f32>,
    images: Images,
    plan: Plan,
    /// Each distinct image as the network sees it, and which of them is at each place of the plan.
    samples: Vec<Sample>,
    sample_at: Vec<usize>,
    losses: Vec<f64>,
    velocity: Vec<f64>,
}

impl Case {
    /// `reference(weights, sample, gradient)` writes one image's gradient over zeros.
    pub fn new(
        run: &Run,
        layout: &Layout,
        shape @ [batch, steps]: [usize; 2],
        reference: impl Fn(&[f64], &Sample, &mut [f64]) -> Judged,
    ) -> Result<Self> {
        let places = batch.saturating_mul(steps);
        if batch > MOST_IMAGES || places > 1 << 20 {
            return Err(Error::input(format!("a batch may have {MOST_IMAGES} images, and all steps together 2^20")));
        }
        let (mut weights, choices) = (layout.random(run.random("weights"), 0.1), run.random("choices"));
        if run.kind()? == Some(Scores::Huge) {
            weights[layout.count() - 1] = 100.0;
        }
        let sample_at: Vec<usize> = (0..places)
            .map(|place| if place < DISTINCT { place } else { choices.bits(place) as usize % DISTINCT })
            .collect();
        let mut shares = vec![0.0; places.min(DISTINCT)];
        for (place, &sample) in sample_at.iter().enumerate() {
            shares[sample] += f64::from(MOMENTUM).powi((steps - 1 - place / batch) as i32) / batch as f64;
        }

        let wide: Vec<f64> = weights.iter().map(|&weight| weight.into()).collect();
        let (mut velocity, mut gradient) = (vec![0.0; wide.len()], vec![0.0; wide.len()]);
        let (mut stored, mut samples, mut loss_of_sample) = (Vec::new(), Vec::new(), Vec::new());
        for attempt in 0..100 * DISTINCT {
            let Some(share) = shares.get(samples.len()) else { break };
            let (pixels, sample) = draw_sample(run, attempt);
            gradient.fill(0.0);
            let Judged { loss, margin } = reference(&wide, &sample, &mut gradient);
            if margin >= LEAST_MARGIN {
                velocity.iter_mut().zip(&gradient).for_each(|(total, gradient)| *total += share * gradient);
                stored.push(pixels);
                samples.push(sample);
                loss_of_sample.push(loss);
            }
        }
        if samples.len() < shares.len() {
            return Err(Error::input("the network is so large that every image comes within rounding of a kink"));
        }

        // The images are stored in the reverse of the order in which they are taken.
        let images = Images {
            pixels: sample_at.iter().rev().flat_map(|&sample| &stored[sample]).copied().collect(),
            labels: sample_at.iter().rev().map(|&sample| samples[sample].label as u8).collect(),
        };
        let plan = Plan {
            order: (0..places as i32).rev().collect(),
            draws: sample_at.iter().map(|&sample| samples[sample].draw).collect(),
            rates: (1..=steps).map(|step| if step == steps { LAST_RATE } else { 0.0 }).collect(),
        };
        let mean_loss =
            |chosen: &[usize]| chosen.iter().map(|&sample| loss_of_sample[sample]).sum::<f64>() / batch as f64;
        let losses = sample_at.chunks(batch).map(mean_loss).collect();
        let gpu = OwnStream::new(run)?;
        Ok(Self { gpu, layout: layout.clone(), shape, weights, images, plan, samples, sample_at, losses, velocity })
    }

    /// Finishes the open row. Its time is that of all the steps, each replayed as a graph if `is_graph`.
    pub fn check_and_time(&self, run: &mut Run, network: &mut dyn Network, is_graph: bool) -> Result<()> {
        let gpu = &self.gpu;
        let mut state = (Feeder::new(gpu, &self.images, self.shape, SHIFT)?, Parameters::new(gpu, &self.weights)?);
        let reset = |(feeder, parameters): &mut (Feeder, Parameters)| {
            feeder.begin(gpu, &self.plan)?;
            gpu.write(&self.weights, &mut parameters.weights)?;
            fill(f32::NAN).run(gpu, &mut parameters.gradients)?;
            fill(0.0).run(gpu, &mut parameters.velocity)?;
            Ok(gpu.synchronize()?)
        };
        let mut graph = None;
        if is_graph {
            reset(&mut state)?;
            state.0.step(gpu, network, &mut state.1)?;
            graph = Some(state.0.capture(gpu, network, &mut state.1)?);
        }
        let launch = |(feeder, parameters): &mut (Feeder, Parameters)| {
            let step = |_| {
                graph.as_ref().map_or_else(|| feeder.step(gpu, network, parameters), |graph| Ok(gpu.replay(graph)?))
            };
            gpu.timed(|| (0..self.shape[1]).try_for_each(step))
        };
        let (losses, velocity) = self.expect(TOLERANCE);
        run.check_and_time_by(&mut state, reset, launch, |(feeder, parameters)| {
            let (flat, actual) = ([self.weights.len()], gpu.download(&parameters.velocity)?);
            losses.check("the losses", &self.shape[1..], &gpu.download(&feeder.loss_of_step)?)?;
            let error = velocity.check("the velocity", &flat, &actual)?;
            let before = &self.weights;
            let terms = |at: usize| [before[at], -LAST_RATE * actual[at]].map(f64::from);
            let moved =
                Expected::each(flat[0], |at| (terms(at).iter().sum(), 2.0 * f32::ROUNDOFF * terms(at)[1].abs()));
            moved.check("the new weights", &flat, &gpu.download(&parameters.weights)?).map(|_| error)
        })
    }

    /// Adds a baseline. It gets `weights`, and for each step `images` and `labels`; it returns the losses and the velocity.
    pub fn beside_pytorch(
        &self,
        run: &mut Run,
        [name, script, function]: [&'static str; 3],
        tolerance: f64,
    ) -> Result<()> {
        let taken = || self.sample_at.iter().map(|&sample| &self.samples[sample]);
        let images: Vec<f32> = taken().flat_map(|sample| &sample.pixels).map(|&pixel| pixel as f32).collect();
        let (labels, [batch, steps]): (Vec<i32>, _) = (taken().map(|sample| sample.label as i32).collect(), self.shape);
        let peer = PyTorch::new(name, script, function)
            .input("weights", [self.weights.len()], &self.weights)
            .input("images", [steps, batch, 1, SIDE, SIDE], &images)
            .input("labels", [steps, batch], &labels);
        let (losses, velocity) = self.expect(tolerance);
        let mut outputs =
            (run.output("losses", [steps], losses)?, run.output("velocity", [self.weights.len()], velocity)?);
        run.pytorch_baseline(peer, &mut outputs)
    }

    fn expect(&self, tolerance: f64) -> (Expected<f32>, Expected<f32>) {
        let parts = self.layout.parts("the gradient of");
        (
            Expected::close(self.losses.clone(), tolerance, tolerance),
            Expected::by_parts(self.velocity.clone(), parts, tolerance),
        )
    }
}

/// An image as it is stored, and as `feed.cu` must give it to the network.
fn draw_sample(run: &Run, number: usize) -> (Vec<u8>, Sample) {
    let random = run.random(&format!("image {number}"));
    let (stored, draw) =
        ((0..PIXELS).map(|pixel| random.bits(pixel) as u8).collect::<Vec<_>>(), random.bits(PIXELS) as u32);
    let (shift, choices) = (usize::from(SHIFT), 2 * usize::from(SHIFT) + 1);
    let (top, left, wide) = (draw as usize % choices, draw as usize / choices % choices, SIDE + 2 * shift);
    let mut canvas = vec![0.0; wide * wide];
    for (pixel, &value) in stored.iter().enumerate() {
        canvas[(top + pixel / SIDE) * wide + left + pixel % SIDE] = f64::from(value) / 255.0;
    }
    let pixels = canvas.chunks(wide).skip(shift).take(SIDE).flat_map(|row| &row[shift..][..SIDE]).copied().collect();
    (stored, Sample { pixels, label: random.bits(PIXELS + 1) as usize % CLASSES, draw })
}
