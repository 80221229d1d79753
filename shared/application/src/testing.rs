//! For the tests of commands.

use std::path::Path;

use lesson::testing::{Finished, command};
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
