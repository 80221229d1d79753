//! `train` and `generate`.

use std::collections::BTreeSet;
use std::f32::consts::PI;
use std::path::PathBuf;
use std::time::Instant;

use application::{Chart, Common, Curve, files, interrupt, say, values};
use cuda_kernels::{Gpu, adamw, fill, gradient_norm, sample};
use lesson::{Error, Result};
use serde_json::json;

use crate::characters::{Model, Weights};

/// The last of this many parts of the text is kept for validation.
const PARTS: usize = 20;
const VALIDATION_BATCHES: usize = 8;
const REPORTS: usize = 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Learn to predict the next character of a text
    Train(Train),
    /// Continue a text
    Generate(Generate),
}

impl Command {
    pub fn obey(self) -> Result<()> {
        match self {
            Self::Train(train) => train.run(),
            Self::Generate(generate) => generate.run(),
        }
    }
}

#[derive(clap::Args)]
pub struct Train {
    /// A text file, or - for stdin
    text: PathBuf,
    /// Updates of the weights
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = values::count)]
    steps: usize,
    /// The LSTM's units
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = values::count, conflicts_with = "model")]
    hidden: usize,
    /// Places in the text that are read side by side
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = values::count)]
    batch: usize,
    /// Characters from each in a step, which is as far as a gradient goes back
    #[arg(long, value_name = "N", default_value_t = 128, value_parser = values::count)]
    length: usize,
    /// The first, from which a cosine falls to 0
    #[arg(long, value_name = "RATE", default_value_t = 0.01, value_parser = values::not_negative, alias = "lr")]
    learning_rate: f32,
    /// Start from these weights
    #[arg(long, value_name = "FILE.safetensors")]
    model: Option<PathBuf>,
    /// Save the weights
    #[arg(long, value_name = "FILE.safetensors")]
    output: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

impl Train {
    fn run(&self) -> Result<()> {
        self.output.as_deref().map_or(Ok(()), files::check)?;
        let (text, name) = (files::read_text(&self.text)?.replace("\r\n", "\n"), self.text.display());
        if text.chars().count() < 2 * PARTS {
            return Err(Error::input(format!("{name} is too short: it needs {} characters or more", 2 * PARTS)));
        }
        let (alphabet, shape) = (Vec::from_iter(BTreeSet::from_iter(text.chars())), [self.length, self.batch]);
        let (loaded, device) = (self.model.as_deref().map(Weights::load).transpose()?, self.common.open()?);
        let (characters, hidden) =
            loaded.as_ref().map_or((alphabet.len(), self.hidden), |own| (own.alphabet.len(), own.hidden));
        device.check_memory(
            "training",
            Model::bytes(characters, hidden, shape),
            "lower --batch, --length or --hidden",
        )?;
        let mut weights = loaded.unwrap_or_else(|| Weights::random(alphabet, hidden, self.common.seed));
        let numbers = weights.encode(&text).map_err(|error| error.about(&name))?;
        let (training, validation) = numbers.split_at(numbers.len() - numbers.len() / PARTS);

        let (gpu, flat) = (&device.gpu, [weights.flat.len()]);
        let mut model = Model::new(gpu, &weights, shape)?;
        let (mut means, mut squares, mut norm, mut clip) =
            (gpu.zeros(flat)?, gpu.zeros(flat)?, gpu.zeros([1])?, gpu.zeros([1])?);
        self.common.print(&format!("{} parameters, {} characters of {characters} kinds\n", flat[0], training.len()))?;
        interrupt::catch("\nStopping, to save what has been learned; Ctrl-C again quits at once\n")?;
        let (clock, mut losses, mut validations) = (Instant::now(), Vec::new(), Vec::new());
        for step in 1..=self.steps {
            application::doing(format!("step {step} of {}", self.steps));
            let loss = self.loss(gpu, &mut model, training, step - 1)?;
            losses.push([step as f64, loss]);
            model.backward(gpu)?;
            // Through many steps a gradient can explode, so a long one is scaled down.
            gradient_norm(&model.gradients).clip_factor(1.0, &mut clip).run(gpu, &mut norm)?;
            let rate = self.learning_rate * (0.5 + 0.5 * (PI * (step - 1) as f32 / self.steps as f32).cos());
            adamw(&model.gradients, rate, step as u64).gradient_scale(&clip).run(
                gpu,
                &mut model.weights,
                &mut means,
                &mut squares,
            )?;

            let is_last = step == self.steps || interrupt::is_asked();
            if is_last || step % self.steps.div_ceil(REPORTS) == 0 {
                let held_out = self.validate(gpu, &mut model, validation)?;
                validations.push([step as f64, held_out]);
                self.common
                    .print(&format!("step {step:>6}  loss {loss:.3}  validation {held_out:.3} bits a character\n"))?;
            }
            if is_last {
                break;
            }
        }
        let speed = (losses.len() * self.length * self.batch) as f64 / clock.elapsed().as_secs_f64();
        self.common.print(&format!("{speed:.0} characters a second\n"))?;
        if let Some(path) = &self.output {
            weights.flat = gpu.download(&model.weights)?;
            weights.save(path)?;
            say(&format!("Saved the weights to {}", path.display()));
        }

        let held_out =
            Vec::from_iter(validations.iter().map(|[step, loss]| json!({ "step": *step as u64, "loss": loss })));
        let each = Vec::from_iter(losses.iter().map(|[_, loss]| *loss));
        let thinned = losses.iter().copied().step_by(losses.len().div_ceil(400)).collect();
        let curves = vec![Curve::new("training", thinned), Curve::new("validation", validations)];
        self.common.draw(&Chart { title: "A character model".into(), axes: ["step", "bits a character"], curves })?;
        self.common.report(&device, json!({ "losses": each, "validation": held_out, "characters_per_second": speed }))
    }

    /// Reads the batch of this number. The sequences start evenly spaced, and go round the text.
    fn loss(&self, gpu: &Gpu, model: &mut Model, text: &[i32], number: usize) -> Result<f64> {
        let place = |at: usize| at % self.batch * text.len() / self.batch + number * self.length + at / self.batch;
        let batch = Vec::from_iter((0..(self.length + 1) * self.batch).map(|at| text[place(at) % text.len()]));
        model.read(gpu, &batch[..self.length * self.batch])?;
        let loss = model.loss(gpu, &batch[self.batch..])?;
        if loss.is_finite() { Ok(loss) } else { Err(Error::failure("the loss overflowed; lower --learning-rate")) }
    }

    /// From a blank state. Training's own is put back afterwards.
    fn validate(&self, gpu: &Gpu, model: &mut Model, text: &[i32]) -> Result<f64> {
        let kept = gpu.download(&model.state)?;
        fill(0.0).run(gpu, &mut model.state)?;
        let batches = text.len().div_ceil(self.length * self.batch).min(VALIDATION_BATCHES);
        let total = (0..batches).map(|number| self.loss(gpu, model, text, number)).sum::<Result<f64>>()?;
        gpu.write(&kept, &mut model.state)?;
        Ok(total / batches as f64)
    }
}

#[derive(clap::Args)]
pub struct Generate {
    /// What `train --output` saved
    #[arg(long, value_name = "FILE.safetensors")]
    model: PathBuf,
    /// The text to continue; by default a new line, or else the model's first character
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    prompt: String,
    /// How many characters to add
    #[arg(long, value_name = "N", default_value_t = 400, value_parser = values::count)]
    characters: usize,
    /// 0 always takes the likeliest, and 1 draws as the model believes
    #[arg(long, value_name = "T", default_value_t = 0.7, value_parser = values::not_negative)]
    temperature: f32,
    #[command(flatten)]
    common: Common,
}

impl Generate {
    fn run(&self) -> Result<()> {
        let weights = Weights::load(&self.model)?;
        let mut unread = weights.encode(&self.prompt).map_err(|error| error.about("--prompt"))?;
        if unread.is_empty() {
            unread = weights.encode("\n").unwrap_or(vec![0]);
        }
        let device = self.common.open()?;
        let (gpu, mut text, mut seconds) = (&device.gpu, String::new(), Vec::new());
        let (mut model, mut drawn) = (Model::new(gpu, &weights, [1, 1])?, gpu.zeros::<i32>([1])?);
        for number in 0..self.characters {
            let clock = Instant::now();
            unread.iter().try_for_each(|&character| model.read(gpu, &[character]))?;
            sample(&model.scores, self.common.seed)
                .offset(number as u64)
                .temperature(self.temperature)
                .run(gpu, &mut drawn)?;
            unread = gpu.download(&drawn)?;
            let character = weights.alphabet[unread[0] as usize];
            self.common.print(&character.to_string())?;
            text.push(character);
            seconds.push([number as f64, clock.elapsed().as_secs_f64()]);
        }
        self.common.print("\n")?;
        let curves = vec![Curve::new("time", seconds)];
        self.common.draw(&Chart { title: "Generating".into(), axes: ["character", "seconds"], curves })?;
        self.common.report(&device, json!({ "text": text }))
    }
}
