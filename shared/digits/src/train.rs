//! The `train` command.

use std::f32::consts::PI;
use std::path::PathBuf;
use std::time::Instant;

use application::{Chart, Common, Curve, Device, files, interrupt, say, values};
use cuda_kernels::Array;
use lesson::{Error, Random, Result};
use serde_json::{Value, json};

use crate::dataset::Images;
use crate::feeder::{Feeder, Plan};
use crate::fetch::Known;
use crate::{Layout, Network, Parameters};

/// One in this many of the training images is kept back, to choose settings by: 5,000 of MNIST's 60,000.
const VALIDATION_EVERY: usize = 12;
/// Of the plot of the training loss.
const POINTS: usize = 200;

/// The options of `train`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Train {
    /// A folder of IDX files, packed or not. Without it, --dataset is downloaded once
    #[arg(long, value_name = "FOLDER")]
    data: Option<PathBuf>,
    /// What to download
    #[arg(long, value_name = "NAME", default_value = "mnist", conflicts_with = "data")]
    dataset: Known,
    /// Where to download it from, in place of its public mirror
    #[arg(long, value_name = "URL", conflicts_with = "data")]
    mirror: Option<String>,
    /// Passes over the training images; 0 only tests
    #[arg(long, value_name = "N")]
    epochs: Option<u16>,
    /// Images in a step
    #[arg(long, value_name = "N", value_parser = values::count)]
    batch: Option<usize>,
    /// The peak, from which a cosine falls to 0
    #[arg(long, value_name = "RATE", value_parser = values::not_negative, alias = "lr")]
    learning_rate: Option<f32>,
    /// Move each training image at random, by up to this many pixels each way
    #[arg(long, value_name = "PIXELS", value_parser = clap::value_parser!(u8).range(..=14))]
    shift: Option<u8>,
    /// Take only the first N training images, and as many test images, for a quick look
    #[arg(long, value_name = "N", value_parser = values::count)]
    limit: Option<usize>,
    /// Start from these weights
    #[arg(long, value_name = "FILE.safetensors")]
    model: Option<PathBuf>,
    /// Save the weights
    #[arg(long, value_name = "FILE.safetensors")]
    output: Option<PathBuf>,
    /// Those of every command.
    #[command(flatten)]
    pub common: Common,
}

/// A lesson's own defaults for the options of the same names.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Recipe {
    pub epochs: usize,
    pub batch: usize,
    pub learning_rate: f32,
    pub shift: u8,
}

/// The data and the device, on which one or more networks are trained from the same start.
pub struct Session<'a> {
    /// Where they run.
    pub device: Device,
    /// With the user's options in their places.
    pub recipe: Recipe,
    options: &'a Train,
    layout: Layout,
    first_weights: Vec<f32>,
    /// For training, for validation and for testing.
    images: [Images; 3],
    curves: Vec<Curve>,
    result: Option<Value>,
}

impl Train {
    /// Checks the files, reads the data and opens the device.
    pub fn begin(&self, layout: Layout, usual: Recipe) -> Result<Session<'_>> {
        self.output.as_deref().map_or(Ok(()), files::check)?;
        let first_weights = match &self.model {
            Some(path) => layout.load(path)?,
            None => layout.random(Random::new(self.common.seed, "weights"), 0.0),
        };
        let folder = self.data.clone().map_or_else(|| self.dataset.folder(self.mirror.as_deref()), Ok)?;
        let [mut training, mut testing] = Images::in_folder(&folder)?;
        for images in [&mut training, &mut testing] {
            images.split_off(images.len().min(self.limit.unwrap_or(usize::MAX)));
        }
        let validation = training.split_off(training.len() - training.len() / VALIDATION_EVERY);
        let recipe = Recipe {
            epochs: self.epochs.map_or(usual.epochs, usize::from),
            batch: self.batch.unwrap_or(usual.batch).min(training.len()),
            learning_rate: self.learning_rate.unwrap_or(usual.learning_rate),
            shift: self.shift.unwrap_or(usual.shift),
        };
        let (device, images) = (self.common.open()?, [training, validation, testing]);
        interrupt::catch("\nStopping, to test and save what has been learned; Ctrl-C again quits at once\n")?;
        Ok(Session { device, recipe, options: self, layout, first_weights, images, curves: Vec::new(), result: None })
    }
}

impl Session<'_> {
    /// Trains a network, and tests it. The first is the one that is saved; later ones are there to compare with.
    pub fn train(&mut self, name: &str, network: &mut dyn Network) -> Result<()> {
        let (gpu, common, [training, validation, testing]) = (&self.device.gpu, &self.options.common, &self.images);
        let (Recipe { epochs, batch, learning_rate, shift }, count) = (self.recipe, training.len());
        let (steps, parameters) = (count.div_ceil(batch), self.layout.count());
        common.print(&format!(
            "{name}: {parameters} parameters, {count} images in batches of {batch}, a rate of {learning_rate}\n"
        ))?;
        let (mut feeder, mut parameters) =
            (Feeder::new(gpu, training, [batch, steps], shift)?, Parameters::new(gpu, &self.first_weights)?);
        let (mut graph, mut losses, mut errors, mut history) = (None, Vec::new(), Vec::new(), Vec::new());

        for epoch in (1..=epochs).take_while(|_| !interrupt::is_asked()) {
            feeder.begin(gpu, &self.plan(epoch, steps))?;
            let (clock, mut done) = (Instant::now(), 0);
            while done < steps && (done == 0 || !interrupt::is_asked()) {
                done += 1;
                application::doing(format!("epoch {epoch} of {epochs}, step {done} of {steps}"));
                if let Some(graph) = &graph {
                    gpu.replay(graph)?;
                } else {
                    feeder.step(gpu, network, &mut parameters)?;
                    graph = Some(feeder.capture(gpu, network, &mut parameters)?);
                }
            }
            let (own, seconds) =
                (gpu.download(feeder.loss_of_step.view().slice(0, 0..done)?)?, clock.elapsed().as_secs_f64());
            let loss = own.iter().sum::<f32>() / done as f32;
            if !loss.is_finite() || gpu.download(&parameters.weights)?.iter().any(|weight| !weight.is_finite()) {
                return Err(Error::failure(format!(
                    "in epoch {epoch} the loss or the weights overflowed; lower --learning-rate"
                )));
            }
            losses.extend(own);
            let accuracy = self.accuracy("validating", validation, network, &parameters.weights)?;
            let shown = accuracy.map_or(String::new(), |accuracy| format!("  validation {:.2}%", 100.0 * accuracy));
            common.print(&format!("epoch {epoch:>3}  loss {loss:.4}{shown}  {seconds:.3} s\n"))?;
            errors.extend(accuracy.map(|accuracy| [losses.len() as f64 / steps as f64, 1.0 - accuracy]));
            history.push(json!({ "loss": loss, "validation_accuracy": accuracy, "seconds": seconds }));
        }

        if let (Some(path), None) = (&self.options.output, &self.result) {
            self.layout.save(path, &gpu.download(&parameters.weights)?)?;
            say(&format!("Saved the weights to {}", path.display()));
        }
        let accuracy = self.accuracy("testing", testing, network, &parameters.weights)?.unwrap_or_default();
        common.print(&format!("test accuracy {:.2}% on {} images\n", 100.0 * accuracy, testing.len()))?;

        let span = losses.len().div_ceil(POINTS).max(1);
        let point = |(number, some): (usize, &[f32])| {
            [
                (number * span + some.len()) as f64 / steps as f64,
                f64::from(some.iter().sum::<f32>()) / some.len() as f64,
            ]
        };
        self.curves.push(Curve::new(format!("{name}: loss"), losses.chunks(span).enumerate().map(point).collect()));
        self.curves.push(Curve::new(format!("{name}: errors"), errors));
        let result = json!({ "test_accuracy": accuracy, "test_images": testing.len(), "epochs": history });
        match &mut self.result {
            Some(first) => first[name] = result,
            None => self.result = Some(result),
        }
        Ok(())
    }

    /// Draws the plot, and prints the JSON.
    pub fn finish(self) -> Result<()> {
        let (common, axes) = (&self.options.common, ["epoch", "training loss; share of validation errors"]);
        common.draw(&Chart { title: self.layout.network.into(), axes, curves: self.curves })?;
        common.report(&self.device, self.result.unwrap_or_else(|| json!({})))
    }

    /// A new shuffle. Its last batch is filled up with its first images.
    fn plan(&self, epoch: usize, steps: usize) -> Plan {
        let random = |what: &str| Random::new(self.options.common.seed, &format!("{what} {epoch}"));
        let (Recipe { epochs, batch, learning_rate, .. }, keys, draws) =
            (self.recipe, random("order"), random("draws"));
        let mut order: Vec<i32> = (0..self.images[0].len() as i32).collect();
        order.sort_by_cached_key(|&image| keys.bits(image as usize));
        // The rate climbs through the first tenth of an epoch, since the first gradients are the largest.
        let rate = |step: usize| {
            let passed = (epoch - 1) as f32 + (step as f32 + 0.5) / steps as f32;
            learning_rate * (10.0 * passed).min(1.0) * (0.5 + 0.5 * (PI * passed / epochs as f32).cos())
        };
        Plan {
            order: order.into_iter().cycle().take(steps * batch).collect(),
            draws: (0..steps * batch).map(|place| draws.bits(place) as u32).collect(),
            rates: (0..steps).map(rate).collect(),
        }
    }

    fn accuracy(
        &self,
        doing: &str,
        images: &Images,
        network: &mut dyn Network,
        weights: &Array<f32>,
    ) -> Result<Option<f64>> {
        if images.len() == 0 {
            return Ok(None);
        }
        application::doing(doing);
        let answers = Feeder::classify(&self.device.gpu, images, self.recipe.batch, network, weights)?;
        Ok(Some(
            answers.iter().zip(&images.labels).filter(|(answer, label)| answer == label).count() as f64
                / images.len() as f64,
        ))
    }
}
