//! The `generate` command.

use std::io::IsTerminal;
use std::path::PathBuf;

use application::{Chart, Common, Curve, Device, files, interrupt, say};
use lesson::{Error, Result};
use serde_json::json;

use super::{Continuation, Decoder, Ending, Generator, Sampling, Vocabulary};

/// The options of `generate`, but for the model.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Generate {
    /// The text to continue
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    prompt: String,
    /// That text in a file, or - for stdin
    #[arg(long, value_name = "FILE", conflicts_with = "prompt")]
    prompt_file: Option<PathBuf>,
    /// Save the logits of each draw, as draws × vocabulary
    #[arg(long, value_name = "FILE.npy")]
    logits: Option<PathBuf>,
    #[command(flatten)]
    sampling: Sampling,
    #[command(flatten)]
    common: Common,
}

impl Generate {
    /// Continues the prompt with a model that looks back `context` tokens at most. Once all else is in order, `load`
    /// makes its decoder, with room for the number of tokens that it is given.
    pub fn run(
        &self,
        vocabulary: &Vocabulary,
        context: usize,
        load: impl FnOnce(&Device, usize) -> Result<Box<dyn Decoder>>,
    ) -> Result<()> {
        let prompt = self.prompt(vocabulary, context)?;
        if let Some(path) = &self.logits {
            files::check_npy(path)?;
        }
        let device = self.common.open()?;
        let room = context.min(prompt.len() + self.sampling.tokens);
        let decoder = load(&device, room)?;

        let mut generator = Generator::new(&device.gpu, &self.common, vocabulary, self.sampling, (decoder, room))?;
        generator.keeps_logits = self.logits.is_some();
        interrupt::catch("")?;
        let made = generator.continue_from(&prompt)?;
        // In a pipe the continuation stands alone.
        if std::io::stdout().is_terminal() {
            self.common.print("\n")?;
        } else if !self.common.json {
            say("");
        }
        if made.ending == Ending::Context {
            say(&format!("Stopped early, because the model's context is {context} tokens"));
        }
        if let Some(path) = &self.logits {
            files::write_npy(path, &[made.seconds.len(), vocabulary.size], &made.logits)?;
        }
        self.report(&device, &prompt, &made)
    }

    fn prompt(&self, vocabulary: &Vocabulary, context: usize) -> Result<Vec<u32>> {
        let text = self.prompt_file.as_deref().map_or(Ok(self.prompt.clone()), files::read_text)?;
        let mut ids = [vocabulary.tokenizer.leading_tokens(), &vocabulary.tokenizer.encode(&text)].concat();
        if ids.is_empty() {
            let needed = || Error::input("the prompt is empty, and the model has no token that begins a text");
            ids.push(vocabulary.begin.ok_or_else(needed)?);
        } else if ids.len() > context {
            let count = ids.len();
            return Err(Error::input(format!("the prompt has {count} tokens, and the model's context is {context}")));
        }
        vocabulary.check(&ids).map(|()| ids)
    }

    fn report(&self, device: &Device, prompt: &[u32], made: &Continuation) -> Result<()> {
        let rate = made.tokens_per_second();
        if let (Some(first), Some(rate)) = (made.seconds.first(), rate) {
            let (read, drawn) = (prompt.len(), made.ids.len());
            say(&format!("Read {read} tokens in {first:.2} s, and wrote {drawn} at {rate:.1} a second"));
        }
        let points =
            made.seconds.iter().enumerate().skip(1).map(|(index, seconds)| [index as f64 + 1.0, 1e3 * seconds]);
        self.common.draw(&Chart {
            title: "The time of each token after the first".into(),
            axes: ["token", "ms"],
            curves: vec![Curve::new(device.facts.name.clone(), points.collect())],
        })?;
        let mut result = json!(made);
        (result["prompt_ids"], result["tokens_per_second"]) = (json!(prompt), json!(rate));
        self.common.report(device, result)
    }
}
