//! The learner's folder: a copy of each exercise, backups of those, and the progress.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use lesson::parts::write_file;
use lesson::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::catalogue::Exercise;

/// Of progress.json.
const VERSION: u64 = 1;

/// It keeps the names that this release does not know.
#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    version: u64,
    pub solved: BTreeSet<String>,
    /// How many of an exercise's hints have been shown.
    pub hints: BTreeMap<String, usize>,
}

pub struct Folder(PathBuf);

fn cannot(verb: &str, path: &Path, cause: impl ToString) -> Error {
    Error::input(format!("cannot {verb} {}: {}", path.display(), cause.to_string()))
}

/// Fails if the file is there already.
fn create(path: &Path, contents: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = File::create_new(path)?;
    file.write_all(contents).and_then(|()| file.sync_all())
}

impl Folder {
    /// The one that is given, or else the checkout's. Its path is shown often, so it is made short.
    pub fn open(given: Option<PathBuf>) -> Result<Self> {
        let path = given.unwrap_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("my_exercises"));
        fs::create_dir_all(&path).map_err(|error| cannot("make the folder", &path, error))?;
        let inside = std::env::current_dir().ok().and_then(|here| Some(path.strip_prefix(here).ok()?.to_owned()));
        Ok(Self(inside.unwrap_or(path)))
    }

    /// The learner's copy, which is made if there is none.
    pub fn copy_of(&self, exercise: &Exercise) -> Result<PathBuf> {
        let path = self.0.join(format!("{}.cu", exercise.name));
        match create(&path, exercise.fresh_copy().as_bytes()) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(cannot("write", &path, error)),
            _ => Ok(path),
        }
    }

    /// Puts a fresh copy in place. Returns where the old one is kept, if it differed.
    pub fn reset(&self, exercise: &Exercise) -> Result<Option<PathBuf>> {
        let (path, fresh) = (self.copy_of(exercise)?, exercise.fresh_copy());
        let old = fs::read(&path).map_err(|error| cannot("read", &path, error))?;
        self.update(|progress| _ = progress.solved.remove(exercise.name))?;
        if old == fresh.as_bytes() {
            return Ok(None);
        }
        let mut names = (1..).map(|count| self.0.join(format!("backups/{}.{count}.cu", exercise.name)));
        let backup = names.find(|backup| !backup.exists()).unwrap_or_default();
        create(&backup, &old).map_err(|error| cannot("write", &backup, error))?;
        write_file(&path, &|file| file.write_all(fresh.as_bytes()))?;
        Ok(Some(backup))
    }

    pub fn progress(&self) -> Result<Progress> {
        let path = self.0.join("progress.json");
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Progress::default()),
            read => read.map_err(|error| cannot("read", &path, error))?,
        };
        let damaged = |error| {
            cannot("read", &path, format!("{error}. Move it away, and `check` marks your solved exercises again"))
        };
        let value: serde_json::Value = serde_json::from_slice(&bytes).map_err(damaged)?;
        match value["version"].as_u64() {
            Some(newer) if newer > VERSION => {
                Err(cannot("read", &path, "a later release wrote it; update this checkout"))
            }
            _ => serde_json::from_value(value).map_err(damaged),
        }
    }

    /// Reads the progress afresh, since `hint` may be running in another terminal, and saves it whole or not at all.
    pub fn update<T>(&self, change: impl FnOnce(&mut Progress) -> T) -> Result<T> {
        let mut progress = Progress { version: VERSION, ..self.progress()? };
        let result = change(&mut progress);
        write_file(&self.0.join("progress.json"), &|file| Ok(serde_json::to_writer_pretty(file, &progress)?))?;
        Ok(result)
    }
}
