//! The `train` command: checks all that it is given, and then starts the run.

mod checkpoint;
mod run;
mod settings;
mod start;
mod text;

use std::path::PathBuf;

use application::{Common, files, say};
use checkpoint::{Folder, Progress, Resumed};
use cuda_kernels::bf16;
use lesson::{Error, Result};
use models::Model;
use ranks::World;
use run::Run;
use settings::Precision;
use start::Start;
use text::Text;

#[derive(clap::Args)]
pub struct Train {
    /// The file to learn from
    text: PathBuf,
    /// Where checkpoints go
    #[arg(long, value_name = "FOLDER", default_value = "gpt2-checkpoint")]
    output: PathBuf,
    /// Go on from the checkpoint there, as if the run had never stopped
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    choice: start::Choice,
    #[command(flatten)]
    settings: settings::Given,
    #[command(flatten)]
    ranks: ranks::Options,
    #[command(flatten)]
    common: Common,
}

impl Train {
    pub fn run(&self) -> Result<()> {
        let world = ranks::join(&self.ranks)?;
        let characters = files::read_text(&self.text)?;
        let is_resumed = self.resume && checkpoint::exists(&self.output);
        let start =
            if is_resumed { Start::of(&Model::find(&self.output)?) } else { self.choice.open(self.settings.context) }?;

        application::doing("cutting the text into tokens");
        // A file gives the same run whichever system saved it.
        let tokens = start.tokenizer.encode(&characters.replace("\r\n", "\n"));
        drop(characters);
        if let Some(id) = tokens.iter().find(|&&id| id as usize >= start.config.vocabulary) {
            let words = start.config.vocabulary;
            return Err(Error::input(format!("the tokenizer gives token {id}, and the model has only {words}")));
        }
        let (resumed, progress) = self.progress(&start, text::fingerprint(&tokens), is_resumed)?;
        check_batch(&progress, &start, &world)?;
        let text = Text::new(tokens, &progress.settings)?;
        let shared = format!("{} {}", serde_json::json!(progress), start.files[0].1);
        world.agree("their text, model, settings or checkpoint", shared.as_bytes())?;

        let device =
            if world.rank() == 0 { self.common.open() } else { self.common.open_for_rank(world.local_rank()) }?;
        if self.resume && !is_resumed && world.rank() == 0 {
            say(&format!("{} has no checkpoint yet, so this run starts anew", self.output.display()));
        }
        let precision = progress.settings.precision;
        let run = Run { train: self, world: &world, device: &device, start, text, progress };
        match precision {
            Precision::Fp32 => run.train::<f32>(resumed),
            Precision::Mixed => run.train::<bf16>(resumed),
        }
    }

    fn progress(&self, start: &Start, text_fingerprint: u64, is_resumed: bool) -> Result<(Option<Resumed>, Progress)> {
        if !is_resumed {
            let learning_rate = if start.weights.is_some() { 0.04 } else { 0.4 } / start.config.width as f32;
            let settings = self.settings.or_defaults(start.config.context, learning_rate, self.common.seed)?;
            return Ok((
                None,
                Progress { settings, text_fingerprint, sequences_seen: 0, validation: vec![], losses: vec![] },
            ));
        }
        let (resumed, progress) = Resumed::open(&self.output, start.weights.as_ref())?;
        if progress.text_fingerprint != text_fingerprint {
            let (text, folder) = (self.text.display(), self.output.display());
            return Err(Error::input(format!(
                "{text} is not the text of the run in {folder}; --model {folder} starts a new run from it"
            )));
        }
        Ok((Some(resumed), Progress { settings: self.settings.over(&progress.settings)?, ..progress }))
    }

    /// Only rank 0 saves.
    fn claim_folder(&self, world: &World, start: &Start, is_resumed: bool) -> Result<Option<Folder>> {
        (world.rank() == 0).then(|| Folder::claim(&self.output, start, is_resumed)).transpose()
    }
}

fn check_batch(progress: &Progress, start: &Start, world: &World) -> Result<()> {
    let settings::Settings { batch, context, accumulate, every, .. } = progress.settings;
    let (positions, ranks) = (start.config.context, world.size());
    if [batch, context, accumulate, every].contains(&0) {
        Err(Error::input("the checkpoint's settings have a count of 0"))
    } else if context > positions {
        Err(Error::input(format!("--context is {context}, and the model has only {positions} positions")))
    } else if !batch.is_multiple_of(accumulate * ranks) {
        Err(Error::input(format!(
            "--batch is {batch}, and must be a multiple of --accumulate ({accumulate}) times the ranks ({ranks})"
        )))
    } else {
        Ok(())
    }
}
