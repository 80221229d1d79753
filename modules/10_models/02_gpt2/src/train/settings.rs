//! The settings that decide a run's course. A checkpoint keeps them, so that `--resume` needs none repeated.

use std::f64::consts::PI;

use application::values;
use lesson::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(clap::ValueEnum, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    Fp32,
    Mixed,
}

/// The [`Settings`] that the command line gives.
#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Training (--resume keeps those that are not given)", about = None, long_about = None)]
pub struct Given {
    /// Steps of the optimizer in all [default: 200]
    #[arg(long, value_name = "N")]
    steps: Option<u32>,
    /// Sequences in a step, over all ranks and passes [default: 8]
    #[arg(long, value_name = "N", value_parser = values::count)]
    batch: Option<usize>,
    /// Tokens in a sequence [default: the model's context, or 64 with no --model]
    #[arg(long, value_name = "N", value_parser = values::count)]
    pub context: Option<usize>,
    /// Split the batch into N passes whose gradients add up, to save memory [default: 1]
    #[arg(long, value_name = "N", value_parser = values::count)]
    accumulate: Option<usize>,
    /// The peak, from which a cosine falls to a tenth [default: 0.4 / the width, and a tenth of that to fine-tune]
    #[arg(long, value_name = "RATE", value_parser = values::not_negative, alias = "lr")]
    learning_rate: Option<f32>,
    /// Steps over which the rate climbs to its peak [default: a tenth of the steps]
    #[arg(long, value_name = "N", alias = "warmup")]
    warm_up: Option<u32>,
    /// AdamW's, for all but biases and norms [default: 0.1]
    #[arg(long, value_name = "RATE", value_parser = values::not_negative)]
    weight_decay: Option<f32>,
    /// Shorten a gradient to this norm; 0 never does [default: 1]
    #[arg(long, value_name = "NORM", value_parser = values::not_negative)]
    clip: Option<f32>,
    /// The share of the text, at its end, that is kept for the validation loss [default: 0.05]
    #[arg(long, value_name = "SHARE", value_parser = values::share)]
    validation: Option<f32>,
    /// Validate and save after every N steps, and at the end [default: 100]
    #[arg(long, value_name = "N", value_parser = values::count)]
    every: Option<usize>,
    /// Of the activations [default: mixed, which is BF16]
    #[arg(long, value_name = "fp32|mixed", hide_possible_values = true)]
    precision: Option<Precision>,
    /// Take the sequences in the text's order, and do not shuffle them
    #[arg(long)]
    in_order: bool,
    /// Make each run the same to the last bit on Hopper too, which is slower
    #[arg(long)]
    repeatable: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    pub steps: usize,
    pub batch: usize,
    pub context: usize,
    pub accumulate: usize,
    pub learning_rate: f32,
    pub warm_up: usize,
    pub weight_decay: f32,
    pub clip: f32,
    pub validation: f32,
    pub every: usize,
    pub precision: Precision,
    pub in_order: bool,
    pub repeatable: bool,
    pub seed: u64,
}

impl Given {
    /// The settings of a new run.
    pub fn or_defaults(&self, context: usize, learning_rate: f32, seed: u64) -> Result<Settings> {
        let steps = self.steps.map_or(200, |steps| steps as usize);
        self.over(&Settings {
            steps,
            batch: 8,
            context,
            accumulate: 1,
            learning_rate,
            warm_up: steps / 10,
            weight_decay: 0.1,
            clip: 1.0,
            validation: 0.05,
            every: 100,
            precision: Precision::Mixed,
            in_order: false,
            repeatable: false,
            seed,
        })
    }

    /// `earlier`, with each that was given in its place.
    pub fn over(&self, earlier: &Settings) -> Result<Settings> {
        let (mut merged, given) = (json!(earlier), json!(self));
        for (name, value) in given.as_object().into_iter().flatten() {
            if !matches!(value, Value::Null | Value::Bool(false)) {
                merged[name] = value.clone();
            }
        }
        Settings::deserialize(merged).map_err(|cause| Error::input(cause.to_string()))
    }
}

impl Settings {
    /// Of a step, counted from 1.
    pub fn rate_at(&self, step: usize) -> f32 {
        let share = match step.checked_sub(self.warm_up + 1) {
            None => step as f64 / self.warm_up as f64,
            Some(since) => 0.55 + 0.45 * (PI * since as f64 / (self.steps - self.warm_up) as f64).cos(),
        };
        self.learning_rate * share as f32
    }
}
