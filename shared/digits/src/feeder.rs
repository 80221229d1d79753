//! Keeps a data set on the device, and makes each step's batch there.

use cuda_kernels::{Array, Gpu, Graph, fill};
use cudarc::driver::{CudaFunction, DeviceRepr};
use lesson::{Error, Result, grid, launch};

use crate::dataset::Images;
use crate::{CLASSES, Network, PIXELS, Parameters};

/// The most images of a batch. Kernels may count a batch's elements in an `int`.
pub const MOST_IMAGES: usize = 1 << 16;

/// One step's work.
pub struct Batch {
    /// A row of pixels from 0 to 1 for each image.
    pub images: Array<f32>,
    /// One for each image.
    pub labels: Array<i32>,
    /// Random bits for each image.
    pub draws: Array<u32>,
    /// One number.
    pub learning_rate: Array<f32>,
}

/// `Plan` in `feed.cu`.
pub struct Plan {
    pub order: Vec<i32>,
    pub draws: Vec<u32>,
    pub rates: Vec<f32>,
}

/// A struct of pointers, as a kernel's argument.
#[repr(C)]
struct Pointers<const N: usize>([u64; N]);
// SAFETY: it is plain numbers.
unsafe impl<const N: usize> DeviceRepr for Pointers<N> {}

pub struct Feeder {
    pixels: Array<u8>,
    labels: Array<u8>,
    order: Array<i32>,
    draws: Array<u32>,
    rates: Array<f32>,
    shift: i32,
    step: Array<i32>,
    batch: Batch,
    loss_of_image: Array<f32>,
    pub loss_of_step: Array<f32>,
    feed: CudaFunction,
    record: CudaFunction,
}

impl Feeder {
    /// For epochs of `steps` steps. Images are moved by up to `shift` pixels.
    pub fn new(gpu: &Gpu, images: &Images, [batch, steps]: [usize; 2], shift: u8) -> Result<Self> {
        if batch > MOST_IMAGES {
            return Err(Error::input(format!("a batch has {batch} images, and may have {MOST_IMAGES}")));
        }
        let file = lesson::rung!("feed.cu").load(gpu.context())?;
        Ok(Self {
            pixels: gpu.upload(&images.pixels, [images.pixels.len()])?,
            labels: gpu.upload(&images.labels, [images.len()])?,
            order: gpu.zeros([steps * batch])?,
            draws: gpu.zeros([steps * batch])?,
            rates: gpu.zeros([steps])?,
            shift: shift.into(),
            step: gpu.zeros([1])?,
            batch: Batch {
                images: gpu.zeros([batch, PIXELS])?,
                labels: gpu.zeros([batch])?,
                draws: gpu.zeros([batch])?,
                learning_rate: gpu.zeros([1])?,
            },
            loss_of_image: gpu.zeros([batch])?,
            loss_of_step: gpu.zeros([steps])?,
            feed: file.function("feed")?,
            record: file.function("record")?,
        })
    }

    /// Goes back to the first step. No more steps than the plan has may follow.
    pub fn begin(&mut self, gpu: &Gpu, plan: &Plan) -> Result<()> {
        gpu.write(&plan.order, &mut self.order)?;
        gpu.write(&plan.draws, &mut self.draws)?;
        gpu.write(&plan.rates, &mut self.rates)?;
        fill(f32::NAN).run(gpu, &mut self.loss_of_step)?;
        Ok(fill(0).run(gpu, &mut self.step)?)
    }

    /// Queues one step of training.
    pub fn step(&mut self, gpu: &Gpu, network: &mut dyn Network, parameters: &mut Parameters) -> Result<()> {
        self.make_batch(gpu)?;
        network.learn(gpu, &self.batch, parameters, &mut self.loss_of_image)?;
        self.count_step(gpu)
    }

    /// That step as a graph, which must not outlive the three. One step must have run, to make the scratch memory.
    pub fn capture(&mut self, gpu: &Gpu, network: &mut dyn Network, parameters: &mut Parameters) -> Result<Graph> {
        application::capture(gpu, || self.step(gpu, network, parameters))
    }

    /// The network's answer for each image.
    pub fn classify(
        gpu: &Gpu,
        images: &Images,
        batch: usize,
        network: &mut dyn Network,
        weights: &Array<f32>,
    ) -> Result<Vec<u8>> {
        let steps = images.len().div_ceil(batch);
        let order: Vec<i32> = (0..steps * batch).map(|place| (place % images.len()) as i32).collect();
        let (mut feeder, mut answers) = (Self::new(gpu, images, [batch, steps], 0)?, Vec::new());
        feeder.begin(gpu, &Plan { draws: vec![0; order.len()], order, rates: vec![0.0; steps] })?;
        for _ in 0..steps {
            feeder.make_batch(gpu)?;
            let scores = gpu.download(network.score(gpu, &feeder.batch.images, weights)?)?;
            let best = |row: &[f32]| {
                (0..CLASSES).fold(0, |best, class| if row[class] > row[best] { class } else { best }) as u8
            };
            answers.extend(scores.chunks(CLASSES).map(best));
            feeder.count_step(gpu)?;
        }
        answers.truncate(images.len());
        Ok(answers)
    }

    fn make_batch(&mut self, gpu: &Gpu) -> Result<()> {
        let Batch { images, labels, draws, learning_rate } = &self.batch;
        let batch = Pointers([images.address(), labels.address(), draws.address(), learning_rate.address()]);
        let plan = Pointers([self.order.address(), self.draws.address(), self.rates.address()]);
        let (config, step) = (grid::blocks(labels.len(), 256)?, self.step.address());
        // SAFETY: the arguments match the kernel's. The step is one of the plan's, which names only images that exist.
        Ok(unsafe {
            launch!(gpu, self.feed, config, self.pixels.address(), self.labels.address(), plan, step, self.shift, batch)
        }?)
    }

    fn count_step(&mut self, gpu: &Gpu) -> Result<()> {
        let (losses, count, config) =
            (self.loss_of_image.address(), self.loss_of_image.len() as i32, grid::blocks(1, 32)?);
        // SAFETY: as above.
        Ok(unsafe {
            launch!(gpu, self.record, config, losses, count, self.step.address(), self.loss_of_step.address())
        }?)
    }
}
