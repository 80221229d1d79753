//! The training loop.

use std::time::{Duration, Instant};

use application::{Chart, Curve, Device, interrupt, say};
use cuda_kernels::{Float, Graph};
use lesson::{Error, Result};
use ranks::{AllReduce, World};
use serde_json::json;

use super::Train;
use super::checkpoint::{Folder, Progress, Resumed};
use super::settings::Settings;
use super::start::Start;
use super::text::Text;
use gpt::Trainer;

/// Between two lines about the steps.
const QUIET: Duration = Duration::from_secs(1);

pub struct Run<'a> {
    pub train: &'a Train,
    pub world: &'a World,
    pub device: &'a Device,
    pub start: Start,
    pub text: Text,
    pub progress: Progress,
}

/// What makes a step.
struct Machine<T> {
    trainer: Trainer<T>,
    all_reduce: AllReduce,
    graph: Option<Graph>,
}

impl Run<'_> {
    pub fn train<T: Float>(mut self, resumed: Option<Resumed>) -> Result<()> {
        let mut saved_step = resumed.as_ref().map(|_| self.step());
        let mut trainer = self.trainer::<T>()?;
        let folder = self.train.claim_folder(self.world, &self.start, resumed.is_some())?;
        self.load(&mut trainer, resumed)?;
        let mut machine = Machine { trainer, all_reduce: AllReduce::new(self.world, self.device)?, graph: None };
        interrupt::catch(if folder.is_some() { "\nSaving after this step; Ctrl-C again quits at once\n" } else { "" })?;

        let mut seconds = Vec::new();
        let outcome = self.run_steps(&mut machine, folder.as_ref(), &mut saved_step, &mut seconds);
        let output = self.train.output.display();
        let state = match saved_step {
            Some(step) => format!("{output} holds the checkpoint of step {step}"),
            None => "No checkpoint was saved".into(),
        };
        if self.world.rank() > 0 {
            return outcome;
        }
        // The plot of a run that went wrong is the one most wanted.
        let drawn = self.train.common.draw(&self.chart());
        outcome.inspect_err(|_| say(&state))?;
        say(&if self.step() < self.progress.settings.steps {
            format!("{state}; --resume goes on from there")
        } else {
            state
        });
        self.report(seconds).and(drawn)
    }

    fn run_steps<T: Float>(
        &mut self,
        machine: &mut Machine<T>,
        folder: Option<&Folder>,
        saved_step: &mut Option<usize>,
        seconds: &mut Vec<f64>,
    ) -> Result<()> {
        let Settings { steps, every, batch, context, .. } = self.progress.settings;
        let (mut last_line, mut stops) = (None::<Instant>, false);
        while self.step() < steps && !stops {
            application::doing(format!("step {} of {steps}", self.step() + 1));
            let (clock, norm);
            (clock, (norm, stops)) = (Instant::now(), self.take_step(machine)?);
            let (step, elapsed) = (self.step(), clock.elapsed().as_secs_f64());
            seconds.push(elapsed);
            if last_line.is_none_or(|last| last.elapsed() >= QUIET) || step % every == 0 || step == steps {
                let (loss, rate) = (self.progress.losses[step - 1], self.progress.settings.rate_at(step));
                let speed = (batch * context) as f64 / elapsed;
                self.print(&format!(
                    "step {step:>5}  loss {loss:.4}  norm {norm:.3}  rate {rate:.2e}  {speed:.0} tokens/s\n"
                ))?;
                last_line = Some(Instant::now());
            }
            if step % every == 0 {
                self.validate_and_save(&mut machine.trainer, folder, saved_step)?;
            }
        }
        if *saved_step == Some(self.step()) {
            Ok(())
        } else {
            self.validate_and_save(&mut machine.trainer, folder, saved_step)
        }
    }

    /// Returns the gradient's norm, and whether any rank has been asked to stop.
    fn take_step<T: Float>(&mut self, Machine { trainer, all_reduce, graph }: &mut Machine<T>) -> Result<(f32, bool)> {
        let (gpu, step, batch) = (&self.device.gpu, self.step() + 1, self.progress.settings.batch);
        let own = batch / self.world.size();
        let first = self.progress.sequences_seen + self.world.rank() * own;
        let sequences: Vec<usize> = (first..first + own).map(|seen| self.text.sequence_after(seen)).collect();
        self.feed(trainer, &sequences)?;
        gpu.write(&[self.progress.settings.rate_at(step)], &mut trainer.learning_rate)?;

        if self.world.size() > 1 {
            // Each layer's gradient is summed over the ranks while the backward pass goes on to the next.
            trainer.find_gradient(gpu, |bucket| all_reduce.start(gpu, bucket))?;
            all_reduce.finish(gpu)?;
            trainer.update(gpu)?;
        } else if let Some(graph) = graph {
            gpu.replay(graph)?;
        } else {
            trainer.step(gpu)?;
            *graph = Some(gpu.capture(|| trainer.step(gpu))?);
        }

        let own_loss = gpu.download(&trainer.losses)?.iter().map(|&loss| f64::from(loss * trainer.share)).sum();
        let ([loss, stops], norm) =
            (self.world.sum([own_loss, interrupt::is_asked().into()])?, gpu.download(&trainer.norm)?[0]);
        if !loss.is_finite() || !norm.is_finite() {
            let cause = if step == 1 { "the first weights hold NaN or overflow" } else { "lower --learning-rate" };
            return Err(Error::failure(format!(
                "at step {step} the loss is {loss} and the gradient's norm {norm}; {cause}"
            )));
        }
        self.progress.losses.push(loss as f32);
        self.progress.sequences_seen += batch;
        Ok((norm, stops > 0.0))
    }

    /// Tries the weights as they now are, and saves them only if they are sound.
    fn validate_and_save<T: Float>(
        &mut self,
        trainer: &mut Trainer<T>,
        folder: Option<&Folder>,
        saved_step: &mut Option<usize>,
    ) -> Result<()> {
        let (step, Settings { every, steps, batch, .. }) = (self.step(), self.progress.settings.clone());
        application::doing("validating");
        let has_own_text = !self.text.validation.is_empty();
        let loss = self
            .mean_loss(trainer, &if has_own_text { self.text.validation.clone() } else { Vec::from_iter(0..batch) })?;
        if has_own_text {
            self.print(&format!("step {step:>5}  validation loss {loss:.4}\n"))?;
            // An interrupted run is to leave the same record as an unbroken one.
            if step % every == 0 || step == steps {
                self.progress.validation.push((step, loss));
            }
        }
        // Blind guessing costs ln(vocabulary). A model that overfits can do somewhat worse, but only a ruined one far worse.
        let at_first =
            (self.start.config.vocabulary as f32).ln().max(self.progress.losses.first().map_or(loss, |&first| first));
        if !loss.is_finite() || loss > 4.0 * at_first {
            return Err(Error::failure(format!(
                "training has diverged: after step {step} the loss is {loss}; lower --learning-rate"
            )));
        }
        if let Some(folder) = folder {
            application::doing("saving");
            self.world.undisturbed(|| folder.save(&self.device.gpu, &self.start, &trainer.state, &self.progress))?;
        }
        *saved_step = Some(step);
        Ok(())
    }

    fn mean_loss<T: Float>(&self, trainer: &mut Trainer<T>, sequences: &[usize]) -> Result<f32> {
        let (gpu, mut total) = (&self.device.gpu, 0.0);
        for pass in sequences.chunks(trainer.tokens.shape()[1]).skip(self.world.rank()).step_by(self.world.size()) {
            self.feed(trainer, pass)?;
            trainer.find_loss(gpu, 0)?;
            total += f64::from(gpu.download(&trainer.losses)?[0]) * pass.len() as f64;
        }
        Ok((self.world.sum([total])?[0] / sequences.len() as f64) as f32)
    }

    fn feed<T: Float>(&self, trainer: &mut Trainer<T>, sequences: &[usize]) -> Result<()> {
        let [tokens, labels] = self.text.batch(sequences, self.progress.settings.batch / self.world.size());
        self.device.gpu.write(&tokens, &mut trainer.tokens)?;
        Ok(self.device.gpu.write(&labels, &mut trainer.labels)?)
    }

    fn step(&self) -> usize {
        self.progress.losses.len()
    }

    fn print(&self, line: &str) -> Result<()> {
        if self.world.rank() == 0 { self.train.common.print(line) } else { Ok(()) }
    }
}

/// Before the first step, and after the last.
impl Run<'_> {
    fn trainer<T: Float>(&self) -> Result<Trainer<T>> {
        let (settings, config) = (&self.progress.settings, self.start.config);
        let (passes, context) = (settings.accumulate, settings.context);
        let rows = settings.batch / (passes * self.world.size());
        let subject = format!("a pass of {rows} × {context} tokens through {} parameters", config.parameters());
        let advice = "raise --accumulate, or lower --batch or --context, or take a smaller model";
        self.device.check_memory(&subject, Trainer::<T>::bytes(config, (rows * context) as f64), advice)?;

        let mut trainer = Trainer::new(&self.device.gpu, config, [passes, rows, context])?;
        trainer.model.repeats = settings.repeatable;
        trainer.max_norm = if settings.clip > 0.0 { settings.clip } else { f32::MAX };
        trainer.weight_decay = settings.weight_decay;
        trainer.share = rows as f32 / settings.batch as f32;
        Ok(trainer)
    }

    fn load<T: Float>(&self, trainer: &mut Trainer<T>, resumed: Option<Resumed>) -> Result<()> {
        let (gpu, settings) = (&self.device.gpu, &self.progress.settings);
        application::doing("setting the weights");
        self.start.set_weights(gpu, settings.seed, &mut trainer.state.weights)?;
        trainer.round_weights(gpu)?;
        resumed.map_or(Ok(()), |resumed| resumed.set_moments(gpu, &mut trainer.state))?;
        gpu.write(&[self.step() as u64], &mut trainer.state.steps)?;

        let (Settings { steps, batch, context, .. }, parameters) = (settings, self.start.config.parameters());
        let epochs = (steps * batch) as f64 / self.text.training as f64;
        let ranks = if self.world.size() > 1 { format!(", on {} ranks", self.world.size()) } else { String::new() };
        self.print(&format!(
            "{parameters} parameters; {steps} steps of {batch} × {context} tokens, which is {epochs:.2} epochs{ranks}\n"
        ))
    }

    fn chart(&self) -> Chart {
        let training = (1..).zip(&self.progress.losses).map(|(step, &loss)| [f64::from(step), loss.into()]);
        let validation = self.progress.validation.iter().map(|&(step, loss)| [step as f64, loss.into()]);
        let curves = [("training", training.collect()), ("validation", validation.collect())];
        Chart {
            title: format!("GPT-2 on {}", self.train.text.display()),
            axes: ["step", "loss (nats a token)"],
            curves: curves.map(|(name, points)| Curve::new(name, points)).into(),
        }
    }

    fn report(&self, mut seconds: Vec<f64>) -> Result<()> {
        let Progress { settings, losses, validation, .. } = &self.progress;
        seconds.sort_by(f64::total_cmp);
        let median = seconds.get(seconds.len().saturating_sub(1) / 2);
        let result = json!({
            "step": self.step(),
            "losses": losses,
            "validation": validation.iter().map(|(step, loss)| json!({ "step": step, "loss": loss })).collect::<Vec<_>>(),
            "tokens_per_second": median.map(|seconds| (settings.batch * settings.context) as f64 / seconds),
            "parameters": self.start.config.parameters(),
            "ranks": self.world.size(),
            "settings": settings,
            "checkpoint": self.train.output.to_string_lossy(),
        });
        self.train.common.report(self.device, result)
    }
}
