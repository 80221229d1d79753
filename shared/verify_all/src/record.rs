//! Recorded GPU reports: one file for each lesson on each card.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use lesson::report::{DeviceKind, Report, Status};
use serde::{Deserialize, Serialize};

use crate::run::Verdict;
use crate::{Error, Result, table};

/// The folder of the sweeps, within that of the other records.
pub const SWEEPS: &str = "sweeps";

/// A lesson's `--json` report of its default cases or its sweep, and how it was made.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub command: String,
    /// How the edge cases fared in the same run, such as "240 passed".
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub edge_cases: String,
    #[serde(flatten)]
    pub report: Report,
}

impl Record {
    /// Such as `tiled_matmul.h100-80gb-hbm3`: the stem of its file and of its plots.
    pub fn stem(&self) -> String {
        let words = |text: &str| -> Vec<String> {
            let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
            words.filter(|word| !word.is_empty() && *word != "NVIDIA").map(str::to_lowercase).collect()
        };
        format!("{}.{}", words(&self.report.lesson).join("-"), words(&self.report.device.name).join("-"))
    }
}

pub fn save(Verdict { default, edges }: &Verdict, folder: &Path) -> Result<()> {
    let (command, edge_cases) = (default.command.clone(), table::tally(&edges.report));
    let record = Record { command, edge_cases, report: default.report.clone() };
    let json = serde_json::to_string_pretty(&record).map_err(Error::input)? + "\n";
    let folder = if record.report.sweeps.is_empty() { folder.to_owned() } else { folder.join(SWEEPS) };
    replace(&folder.join(record.stem() + ".json"), &json)
}

/// Every record in `folder`, in order of file name.
pub fn load_all(folder: &Path) -> Result<Vec<Record>> {
    let load = |path: PathBuf| {
        let json = fs::read(&path).map_err(|error| Error::file("read", &path, error))?;
        let record: Record = serde_json::from_slice(&json).map_err(|error| Error::file("read", &path, error))?;
        if record.report.device.kind != DeviceKind::Gpu || record.report.count(Status::Fail) > 0 {
            return Err(Error::file("publish", &path, "it is not of a run that passed on a GPU"));
        }
        if !path.ends_with(record.stem() + ".json") {
            return Err(Error::file("publish", &path, format!("its name must be {}.json", record.stem())));
        }
        Ok(record)
    };
    files_in(folder, "json")?.into_iter().map(load).collect()
}

/// The files with this extension, sorted. A folder that is not there has none.
pub fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(|error| Error::file("read", folder, error))?;
    paths.retain(|path| path.extension().is_some_and(|its| its == extension));
    paths.sort();
    Ok(paths)
}

/// Writes a file whole or not at all.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        draft.write_all(text.as_bytes())?;
        Ok(draft.persist(path).map(drop)?)
    };
    write().map_err(|error| Error::file("write", path, error))
}
