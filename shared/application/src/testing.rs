//! For the tests of commands.

use std::path::Path;

use lesson::SourceFile;
use lesson::testing::{Finished, caught, command};
use serde_json::Value;

/// Runs a lesson on the emulator, in `folder`.
pub fn run(binary: &str, folder: &Path, arguments: &str) -> Finished {
    Finished::of(command(binary).current_dir(folder).args(arguments.split(' ')))
}

/// What a run that must succeed prints under `--json`.
#[track_caller]
pub fn report(binary: &str, folder: &Path, arguments: &str) -> Value {
    let finished = run(binary, folder, &format!("{arguments} --json"));
    assert_eq!(finished.status, Some(0), "{finished:#?}");
    serde_json::from_str(&finished.stdout).unwrap()
}

/// Runs a rung with one of its headers edited, asserts that a row fails, and returns the reason. `arguments` pick the rung.
#[track_caller]
pub fn caught_in_header(
    binary: &str,
    arguments: &str,
    [rung, header]: [SourceFile; 2],
    [from, to]: [&str; 2],
) -> String {
    assert!(header.text.contains(from), "{} does not contain `{from}`", header.name);
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(rung.name), rung.text).unwrap();
    std::fs::write(folder.path().join(header.name), header.text.replace(from, to)).unwrap();
    caught(binary, &Vec::from_iter(arguments.split(' ')), &folder.path().join(rung.name).to_string_lossy())
}
