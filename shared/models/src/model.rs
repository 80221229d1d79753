//! What `--model` names.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Component, Path, PathBuf};

use application::files;
use byte_pair::Tokenizer;
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFError, HFRepositorySync, RepoTypeModel};
use lesson::{Error, Result, parts};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Weights;

const WHOLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

/// The files of a model: a folder, or a repository on the hub. Those are downloaded once, into the cache that
/// Hugging Face's own tools use.
pub struct Model {
    name: PathBuf,
    hub: Option<HFRepositorySync<RepoTypeModel>>,
}

impl Model {
    /// The folder `name` if there is one, and else the hub's model of that name. Nothing is downloaded yet.
    pub fn find(name: &Path) -> Result<Self> {
        if name.is_dir() {
            return Ok(Self { name: name.into(), hub: None });
        } else if name.exists() {
            return Err(Error::input(format!("{} is a file; --model takes the folder that holds it", name.display())));
        }
        let is_word = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let Some(id) = name.to_str().filter(|id| id.split('/').all(is_word) && id.matches('/').count() <= 1) else {
            return Err(Error::input(format!("there is no folder {}, and it is no name on the hub", name.display())));
        };
        let client = HFClientSync::new().map_err(|cause| Error::unavailable(format!("cannot use the hub: {cause}")))?;
        let (owner, repository) = hf_hub::split_id(id);
        Ok(Self { name: name.into(), hub: Some(client.model(owner, repository)) })
    }

    /// Where one of its files is, or `None` if it has no such file.
    pub fn optional_file(&self, file: &str) -> Result<Option<PathBuf>> {
        let (Some(hub), None) = (&self.hub, self.at_hand(file)) else { return Ok(self.at_hand(file)) };
        let is_hub_offline = std::env::var("HF_HUB_OFFLINE").is_ok_and(|value| !["", "0"].contains(&value.as_str()));
        if is_hub_offline || toolkit::is_offline() {
            let setting = if is_hub_offline { "HF_HUB_OFFLINE" } else { "CUDA_KERNELS_OFFLINE" };
            return Err(Error::unavailable(format!(
                "{file} of {self} is not in the cache, and {setting} forbids downloads"
            )));
        }
        application::doing(format!("fetching {file}"));
        match hub.download_file().filename(file).progress(ShowProgress).send() {
            Ok(path) => Ok(Some(path)),
            Err(HFError::EntryNotFound { .. }) => Ok(None),
            Err(HFError::AuthRequired { .. } | HFError::Forbidden { .. } | HFError::RepoNotFound { .. }) => {
                Err(Error::input(format!(
                    "there is no folder {self}, and the hub has no such model that you may read. Check the name; \
                     for a gated model, accept its terms and set HF_TOKEN"
                )))
            }
            Err(cause @ HFError::Request { .. }) => Err(Error::unavailable(format!(
                "cannot reach the hub for {file} of {self} ({cause}). With no network, give --model a folder"
            ))),
            Err(cause) => Err(Error::unavailable(format!("cannot download {file} of {self}: {cause}"))),
        }
    }

    /// Where one of its files is.
    pub fn file(&self, file: &str) -> Result<PathBuf> {
        let place = if self.hub.is_some() { "is no folder, and on the hub it " } else { "" };
        self.optional_file(file)?.ok_or_else(|| Error::input(format!("{self} {place}has no {file}")))
    }

    /// The text of one of its files.
    pub fn text(&self, file: &str) -> Result<String> {
        files::read_text(&self.file(file)?)
    }

    /// One of its JSON files.
    pub fn json<T: DeserializeOwned>(&self, file: &str) -> Result<T> {
        serde_json::from_str(&self.text(file)?).map_err(|cause| Error::input(format!("{file} of {self}: {cause}")))
    }

    /// Its `tokenizer.json`.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        let tokenizer = Tokenizer::from_json(&self.text("tokenizer.json")?);
        tokenizer.map_err(|cause| Error::input(format!("tokenizer.json of {self}: {cause}")))
    }

    /// Its weights, in one file or in shards.
    pub fn weights(&self) -> Result<Weights> {
        #[derive(Deserialize)]
        struct Index {
            weight_map: BTreeMap<String, String>,
        }

        // Shards that are here already need no network to say that there is no whole file.
        let is_sharded = self.at_hand(WHOLE).is_none() && self.at_hand(INDEX).is_some();
        if !is_sharded && let Some(whole) = self.optional_file(WHOLE)? {
            return Weights::open(&[whole]);
        } else if self.optional_file(INDEX)?.is_none() {
            return Err(Error::input(format!("{self} has no {WHOLE} and no {INDEX}; only safetensors can be read")));
        }
        let shards: BTreeSet<String> = self.json::<Index>(INDEX)?.weight_map.into_values().collect();
        let fetch = |shard: &String| match Path::new(shard).components().all(|c| matches!(c, Component::Normal(_))) {
            true => self.file(shard),
            false => Err(Error::input(format!("{INDEX} of {self} names {shard}, which is outside the model"))),
        };
        Weights::open(&shards.iter().map(fetch).collect::<Result<Vec<_>>>()?)
    }

    /// A file that needs no download.
    fn at_hand(&self, file: &str) -> Option<PathBuf> {
        match &self.hub {
            Some(hub) => hub.download_file().filename(file).local_files_only(true).send().ok(),
            None => Some(self.name.join(file)).filter(|path| path.exists()),
        }
    }
}

struct ShowProgress;

impl ProgressHandler for ShowProgress {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        let (done, all) = match event {
            DownloadEvent::Progress { files } if files.len() == 1 => (files[0].bytes_completed, files[0].total_bytes),
            DownloadEvent::AggregateProgress { bytes_completed, total_bytes, .. } => (*bytes_completed, *total_bytes),
            _ => return,
        };
        application::doing(format!("downloading: {} of {}", parts::bytes(done as f64), parts::bytes(all as f64)));
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.display().fmt(f)
    }
}
