//! How the driver, inside the program and its children, tells the launcher what happened.
//!
//! Each launch is appended to a file as it ends, so nothing is lost if the program then crashes or is killed.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::LaunchRecord;

/// Names the journal's folder.
pub(super) const VARIABLE: &str = "CUDA_EMU_JOURNAL";
/// Holds one byte for each finding.
const FINDINGS: &str = "findings";
/// Holds a line of JSON for each launch. It exists only if a report was asked for.
const LAUNCHES: &str = "launches";

static FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// Notes where the journal is, before the program can change its environment.
pub(super) fn find() {
    if let Some(folder) = std::env::var_os(VARIABLE) {
        FOLDER.get_or_init(|| folder.into());
    }
}

/// Tells the launcher of a launch, if this process is served by one.
pub(crate) fn append(record: &LaunchRecord) -> io::Result<()> {
    let Some(folder) = FOLDER.get() else { return Ok(()) };
    let open = |name| File::options().append(true).open(folder.join(name));
    if !record.outcome.findings.is_empty() {
        open(FINDINGS)?.write_all(&vec![b'!'; record.outcome.findings.len()])?;
    }
    match open(LAUNCHES) {
        // One write, so that the lines of several processes do not mix.
        Ok(mut file) => file.write_all(format!("{}\n", super::report::to_json(record)).as_bytes()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

/// The launcher's side.
pub(super) struct Journal(PathBuf);

impl Journal {
    pub fn create(folder: &Path, with_launches: bool) -> io::Result<Self> {
        File::create(folder.join(FINDINGS))?;
        if with_launches {
            File::create(folder.join(LAUNCHES))?;
        }
        Ok(Self(folder.to_owned()))
    }

    pub fn findings(&self) -> io::Result<u64> {
        Ok(fs::metadata(self.0.join(FINDINGS))?.len())
    }

    /// Each launch as JSON, less any line that a killed process left unfinished.
    pub fn launches(&self) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
        let is_cut_short = |line: &Vec<u8>| serde_json::from_slice::<serde_json::Value>(line).is_err();
        let lines = BufReader::new(File::open(self.0.join(LAUNCHES))?).split(b'\n');
        Ok(lines.filter(move |line| !line.as_ref().is_ok_and(is_cut_short)))
    }
}
