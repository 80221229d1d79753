//! A run's folder. `transformers` loads it as a model, and `optimizer-STEP.safetensors` holds what else a run needs.
//!
//! No system replaces two files at once. So the optimizer's is written first, under a new name, and the weights, which
//! name their step, are moved into place last. Whenever a run is killed, the weights that are there have their optimizer.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cuda_kernels::Gpu;
use lesson::{Error, Result};
use models::Weights;
use models::weights::encode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::settings::Settings;
use super::start::Start;
use gpt::State;

/// The version of the optimizer's file.
const FORMAT: u64 = 1;
const MODEL: &str = "model.safetensors";
/// What is being written. A kill can leave it behind, and the next save reuses it.
const DRAFT: &str = "draft.partial";
const MOMENTS: [&str; 2] = ["first_moments", "second_moments"];

/// How far a run has come.
#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub settings: Settings,
    pub text_fingerprint: u64,
    pub sequences_seen: usize,
    /// Each is a step, and the loss after it.
    pub validation: Vec<(usize, f32)>,
    /// One for each step so far. They are saved as a tensor.
    #[serde(skip)]
    pub losses: Vec<f32>,
}

pub fn exists(folder: &Path) -> bool {
    folder.join(MODEL).exists()
}

fn optimizer_name(step: usize) -> String {
    format!("optimizer-{step}.safetensors")
}

/// The optimizer's file of the checkpoint whose weights these are.
pub struct Resumed(Weights);

impl Resumed {
    pub fn open(folder: &Path, weights: Option<&Weights>) -> Result<(Self, Progress)> {
        let refuse = |why: String| {
            Error::input(format!("cannot resume {}: {why}. --model fine-tunes it in a new run", folder.display()))
        };
        let step = weights.and_then(|weights| weights.note("step")?.parse().ok());
        let step = step.ok_or_else(|| refuse("`gpt2 train` did not write it".into()))?;
        let file = Weights::open(&[folder.join(optimizer_name(step))]).map_err(|cause| refuse(cause.to_string()))?;
        let note: Value = serde_json::from_str(file.note("training").unwrap_or_default()).unwrap_or_default();
        if note["format"] != FORMAT {
            return Err(refuse(format!("its format is {}, and this release reads {FORMAT}", note["format"])));
        }
        let progress = Progress::deserialize(note).map_err(|cause| refuse(cause.to_string()))?;
        let losses = file.floats("losses", &[step])?;
        Ok((Self(file), Progress { losses, ..progress }))
    }

    pub fn set_moments(&self, gpu: &Gpu, state: &mut State) -> Result<()> {
        for (name, moments) in MOMENTS.iter().zip(&mut state.moments) {
            gpu.write(&self.0.floats(name, moments.shape())?, moments)?;
        }
        Ok(())
    }
}

/// A folder that this run alone may save to.
pub struct Folder {
    path: PathBuf,
    /// Holds the lock, which ends with the process.
    handle: File,
}

impl Folder {
    /// Makes it if need be. Fails if a new run would overwrite something there.
    pub fn claim(path: &Path, start: &Start, is_resumed: bool) -> Result<Self> {
        let cannot = |cause: io::Error| Error::input(format!("cannot save to {}: {cause}", path.display()));
        let handle = fs::create_dir_all(path).and_then(|()| File::open(path)).map_err(cannot)?;
        // Some network file systems have no locks, which is no reason not to train.
        if let Err(TryLockError::WouldBlock) = handle.try_lock() {
            return Err(Error::input(format!("another run is saving to {}; give another --output", path.display())));
        }
        let differs = |(name, text): &(&str, String)| fs::read(path.join(name)).is_ok_and(|old| old != text.as_bytes());
        if !is_resumed
            && (exists(path) || path.join(format!("{MODEL}.index.json")).exists() || start.files.iter().any(differs))
        {
            let path = path.display();
            return Err(Error::input(format!(
                "{path} holds a model already; --resume goes on with it, or give another --output"
            )));
        }
        application::files::check(&path.join(DRAFT))?;
        Ok(Self { path: path.into(), handle })
    }

    pub fn save(&self, gpu: &Gpu, start: &Start, state: &State, progress: &Progress) -> Result<()> {
        let (step, weights) = (progress.losses.len(), gpu.download(&state.weights)?);
        let [m, v] = [gpu.download(&state.moments[0])?, gpu.download(&state.moments[1])?];
        if [&weights, &m, &v].into_iter().flatten().any(|value| !value.is_finite()) {
            return Err(Error::failure(format!(
                "after step {step} the weights are not all finite; lower --learning-rate"
            )));
        }
        if !exists(&self.path) {
            start.files.iter().try_for_each(|(name, text)| self.put(name, text.as_bytes()))?;
        }
        let mut note = json!(progress);
        note["format"] = FORMAT.into();
        let flat = [(MOMENTS[0], &m), (MOMENTS[1], &v), ("losses", &progress.losses)];
        let flat = flat.map(|(name, values)| (name.to_owned(), vec![values.len()], values.as_slice()));
        self.put(&optimizer_name(step), &encode(&flat, &[("training", note.to_string())])?)?;
        let tensors =
            start.config.tensors().into_iter().map(|tensor| (tensor.name, tensor.shape, &weights[tensor.range]));
        self.put(MODEL, &encode(&tensors.collect::<Vec<_>>(), &[("step", step.to_string())])?)?;

        for entry in fs::read_dir(&self.path).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let other =
                name.strip_prefix("optimizer-").and_then(|rest| rest.strip_suffix(".safetensors")?.parse().ok());
            if other.is_some_and(|other: usize| other != step) {
                // One that stays only takes room.
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }

    /// Unlike other files, these are also made to survive a power cut, and in this order.
    fn put(&self, name: &str, contents: &[u8]) -> Result<()> {
        let (draft, path) = (self.path.join(DRAFT), self.path.join(name));
        let written = File::create(&draft).and_then(|mut file| file.write_all(contents).and_then(|()| file.sync_all()));
        written.and_then(|()| fs::rename(&draft, &path)).and_then(|()| self.handle.sync_all()).map_err(|cause| {
            let _ = fs::remove_file(&draft);
            Error::input(format!("cannot write {}: {cause}", path.display()))
        })
    }
}
