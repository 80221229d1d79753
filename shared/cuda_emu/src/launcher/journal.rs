//! How the driver, inside the program and its children, tells the launcher what happened.
//!
//! Each launch is written down as it ends, so nothing is lost if the program then crashes or is killed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use super::kernels::{Filter, Tally};
use crate::{LaunchRecord, lock};

/// Names the journal's folder.
pub(super) const VARIABLE: &str = "CUDA_EMU_JOURNAL";
const WANTED: &str = "wanted";
/// Holds one byte for each finding that was shown.
const FINDINGS: &str = "findings";
/// Holds a line of JSON for each launch, if a report was asked for.
const LAUNCHES: &str = "launches";
/// The messages that did not go straight to the launcher's stderr, each ended by a zero.
const UNSEEN: &str = "unseen";
/// A folder with a [`Tally`] for each kernel of each process.
const KERNELS: &str = "kernels";
/// A folder with a file for each [`Event`] that has happened. cuda_emu_clients.py writes there too.
const EVENTS: &str = "events";

/// What the launcher wants to be told.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Wanted {
    pub launches: bool,
    pub costs: bool,
    pub filter: Filter,
    /// The launcher's working folder, from which files are named in messages.
    pub folder: Option<String>,
    /// The launcher's [`stderr_identity`].
    pub stderr: Option<[u64; 2]>,
}

/// The device and inode of what stderr leads to.
pub(super) fn stderr_identity() -> Option<[u64; 2]> {
    let file = File::from(io::stderr().as_fd().try_clone_to_owned().ok()?).metadata().ok()?;
    Some([file.dev(), file.ino()])
}

/// What matters once in a run, however many of its processes meet it.
pub(super) enum Event<'a> {
    /// The user was told of this, which does not run on the emulator.
    Told(&'a str),
    /// Such a thing tried to use the device.
    TurnedAway,
    CrashExplained,
}

impl Event<'_> {
    fn file_in(&self, journal: &Path) -> PathBuf {
        journal.join(EVENTS).join(match self {
            Self::Told(name) if name.bytes().all(|byte| byte.is_ascii_alphabetic()) => format!("told-{name}"),
            Self::Told(name) => {
                let mut hasher = DefaultHasher::new();
                name.hash(&mut hasher);
                format!("told-{}", hasher.finish())
            }
            Self::TurnedAway => "turned-away".into(),
            Self::CrashExplained => "crash-explained".into(),
        })
    }
}

static SERVED_BY: OnceLock<(PathBuf, Wanted)> = OnceLock::new();
/// This process's tallies by kernel, each with its file.
static TALLIES: Mutex<BTreeMap<String, (PathBuf, Tally)>> = Mutex::new(BTreeMap::new());

/// Notes where the journal is, before the program can change its environment. Says whether there is one.
pub(super) fn find() -> bool {
    let Some(folder) = std::env::var_os(VARIABLE).map(PathBuf::from) else { return false };
    let wanted = fs::read(folder.join(WANTED)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    SERVED_BY.get_or_init(|| (folder, wanted.unwrap_or_default()));
    true
}

/// Whether this process runs under the launcher.
pub(crate) fn is_kept() -> bool {
    SERVED_BY.get().is_some()
}

/// Whether the launcher will show what launches cost.
pub(crate) fn wants_costs() -> bool {
    SERVED_BY.get().is_some_and(|(_, wanted)| wanted.costs)
}

/// Records `event`, and says whether it is the first of its kind in a run of the launcher.
pub(super) fn is_first(event: &Event) -> bool {
    SERVED_BY.get().is_some_and(|(folder, _)| File::create_new(event.file_in(folder)).is_ok())
}

/// Writes whole lines to stderr. ctest and pytest hide that for a test that passes, so the launcher may repeat them.
pub(crate) fn announce(message: &str) {
    let _ = io::stderr().write_all(format!("cuda_emu: {message}").as_bytes());
    if let Some((folder, _)) = SERVED_BY.get().filter(|(_, wanted)| wanted.stderr != stderr_identity()) {
        let unseen = File::options().append(true).open(folder.join(UNSEEN));
        let _ = unseen.and_then(|mut file| file.write_all(format!("{message}\0").as_bytes()));
    }
}

/// `file` as the user would name it from where they started the launcher.
pub(crate) fn short_name(file: &str) -> &str {
    let folder = SERVED_BY.get().and_then(|(_, wanted)| wanted.folder.as_ref());
    folder.and_then(|folder| Path::new(file).strip_prefix(folder).ok()?.to_str()).unwrap_or(file)
}

/// Tells the launcher of a launch, if this process is served by one. `new_findings` of its findings were not met before.
pub(crate) fn append(record: &LaunchRecord, new_findings: usize) -> io::Result<()> {
    let Some((folder, wanted)) = SERVED_BY.get() else { return Ok(()) };
    let open = |name| File::options().append(true).open(folder.join(name));
    if new_findings > 0 {
        open(FINDINGS)?.write_all(&vec![b'!'; new_findings])?;
    }
    let is_chosen = wanted.filter.chooses(&record.kernel);
    if wanted.launches && (is_chosen || !record.outcome.findings.is_empty()) {
        // One write, so that the lines of several processes do not mix.
        open(LAUNCHES)?.write_all(format!("{}\n", super::report::to_json(record)).as_bytes())?;
    }
    match tally(&folder.join(KERNELS), record, wanted.costs && is_chosen) {
        // The launcher has gone, and this process is a child that outlived the program.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

fn tally(folder: &Path, record: &LaunchRecord, with_costs: bool) -> io::Result<()> {
    let mut tallies = lock(&TALLIES);
    let is_known = tallies.contains_key(&record.kernel);
    if record.launches == 0 || (is_known && !with_costs) {
        return Ok(());
    }
    if !is_known {
        let file = tempfile::NamedTempFile::new_in(folder)?.into_temp_path().keep()?;
        tallies.insert(record.kernel.clone(), (file, Tally::new(&record.kernel)));
    }
    let Some((file, tally)) = tallies.get_mut(&record.kernel) else { return Ok(()) };
    if with_costs {
        tally.add(record);
    }
    // Written over the last one, so a million launches take no more room than one. The reader ignores what is left over.
    File::options().write(true).open(file)?.write_all(&serde_json::to_vec(tally)?)
}

/// The launcher's side.
pub(super) struct Journal(PathBuf);

impl Journal {
    pub fn create(folder: &Path, wanted: &Wanted) -> io::Result<Self> {
        fs::write(folder.join(WANTED), serde_json::to_vec(wanted)?)?;
        [FINDINGS, LAUNCHES, UNSEEN].iter().try_for_each(|name| fs::write(folder.join(name), ""))?;
        [KERNELS, EVENTS].iter().try_for_each(|name| fs::create_dir(folder.join(name)))?;
        Ok(Self(folder.to_owned()))
    }

    pub fn findings(&self) -> io::Result<u64> {
        Ok(fs::metadata(self.0.join(FINDINGS))?.len())
    }

    /// What was [announced](announce) where the user may not have seen it, without repeats.
    pub fn unseen(&self) -> io::Result<Vec<String>> {
        let (bytes, mut met) = (fs::read(self.0.join(UNSEEN))?, BTreeSet::new());
        let messages = bytes.split(|&byte| byte == 0).filter(|message| !message.is_empty() && met.insert(*message));
        Ok(messages.map(|message| String::from_utf8_lossy(message).into_owned()).collect())
    }

    pub fn has(&self, event: &Event) -> bool {
        event.file_in(&self.0).exists()
    }

    /// Each launch as JSON, less any line that a killed process left unfinished.
    pub fn launches(&self) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
        let is_cut_short = |line: &Vec<u8>| serde_json::from_slice::<serde::de::IgnoredAny>(line).is_err();
        let lines = BufReader::new(File::open(self.0.join(LAUNCHES))?).split(b'\n');
        Ok(lines.filter(move |line| !line.as_ref().is_ok_and(is_cut_short)))
    }

    /// Every process's tallies.
    pub fn tallies(&self) -> io::Result<Vec<Tally>> {
        let mut tallies = Vec::new();
        for file in fs::read_dir(self.0.join(KERNELS))? {
            let bytes = fs::read(file?.path())?;
            tallies
                .extend(serde_json::Deserializer::from_slice(&bytes).into_iter::<Tally>().next().and_then(Result::ok));
        }
        Ok(tallies)
    }
}
