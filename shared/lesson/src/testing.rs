//! For a lesson's integration tests: runs its binary on the emulator, as a user would.
//!
//! `tests/lesson.rs` needs only this:
//!
//! ```ignore
//! lesson::standard_tests!(env!("CARGO_BIN_EXE_transpose"));
//! ```

use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::process::Command;

use crate::SourceFile;
use crate::options::DEVICE_VARIABLE;
use crate::report::{Report, Row, Status};
use crate::run::STRICT_VARIABLE;

/// Defines the tests that every lesson has, given its binary's path. See
/// [`assert_passes`](crate::testing::assert_passes).
#[macro_export]
macro_rules! standard_tests {
    ($binary:expr) => {
        #[test]
        fn every_rung_passes_the_default_cases() {
            $crate::testing::assert_passes($binary, &[]);
        }

        #[test]
        fn every_rung_passes_the_edge_cases() {
            $crate::testing::assert_passes($binary, &["--edges"]);
        }
    };
}

/// The path of a copy of one of the calling lesson's kernel files, with `from` replaced by `to`, for `--kernel`.
#[macro_export]
macro_rules! edited_kernel {
    ($file:literal, $from:expr, $to:expr) => {
        $crate::testing::write_edited($crate::source!($file), $from, $to, env!("CARGO_TARGET_TMPDIR"))
    };
}

#[doc(hidden)]
#[track_caller]
pub fn write_edited(file: SourceFile, from: &str, to: &str, folder: &str) -> String {
    assert!(file.text.contains(from), "{} does not contain `{from}`", file.name);
    write_source(file.name, &file.text.replace(from, to), folder)
}

#[doc(hidden)]
pub fn write_source(name: &str, text: &str, folder: &str) -> String {
    // Tests run side by side, so each text needs a name of its own.
    let path = format!("{folder}/{:x}_{name}", BuildHasherDefault::<DefaultHasher>::new().hash_one(text));
    std::fs::write(&path, text).expect("the folder can be written");
    path
}

/// What a lesson's process did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Finished {
    /// Its exit status, or `None` if a signal ended it.
    pub status: Option<i32>,
    /// What it wrote to stdout.
    pub stdout: String,
    /// What it wrote to stderr.
    pub stderr: String,
}

impl Finished {
    /// Runs a command to its end.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the lesson starts");
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// The report that `--json` printed.
    #[track_caller]
    pub fn report(&self) -> Report {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("stdout is no report ({error}): {self:#?}"))
    }

    /// Asserts that it ended with this status, and that its table says each of `phrases`.
    #[track_caller]
    pub fn assert_prints(&self, status: i32, phrases: &[&str]) {
        let says_all = phrases.iter().all(|phrase| self.stdout.contains(phrase));
        assert!(self.status == Some(status) && says_all, "wanted {status} and {phrases:?}: {self:#?}");
    }

    /// Asserts that it ended with this status and one error, which says each of `phrases`.
    #[track_caller]
    pub fn assert_error(&self, status: i32, phrases: &[&str]) {
        let one_error = self.stderr.lines().filter(|line| line.starts_with("error: ")).count() == 1;
        let says_all = phrases.iter().all(|phrase| self.stderr.contains(phrase));
        assert!(self.status == Some(status) && one_error && says_all, "wanted {status} and {phrases:?}: {self:#?}");
    }
}

/// A command that runs the lesson on the emulator, unless its arguments say otherwise.
pub fn command(binary: &str) -> Command {
    let mut command = Command::new(binary);
    command.env(DEVICE_VARIABLE, "emulator");
    command
}

/// Runs the lesson on the emulator.
pub fn run(binary: &str, arguments: &[impl AsRef<OsStr>]) -> Finished {
    Finished::of(command(binary).args(arguments))
}

/// Asserts that every kernel compiles without a warning, that no row fails, and that every rung passes somewhere,
/// unless it needs hardware or a library that the emulator lacks. Returns the report.
#[track_caller]
pub fn assert_passes(binary: &str, arguments: &[&str]) -> Report {
    let finished = Finished::of(command(binary).args(arguments).arg("--json").env(STRICT_VARIABLE, "1"));
    let report = finished.report();
    for Row { case, rung, status, reason, .. } in &report.results {
        let reason = reason.as_deref().unwrap_or_default();
        let passes_somewhere = report.results.iter().any(|row| row.rung == *rung && row.status == Status::Pass);
        let excused = *status == Status::Skipped && (passes_somewhere || reason.starts_with("needs "));
        assert!(*status == Status::Pass || excused, "{case} {rung}: {status:?}: {reason}");
    }
    assert!(!report.results.is_empty() && finished.status == Some(report.exit_status().into()), "{finished:#?}");
    report
}

/// Asserts that every row passes, so that none is skipped. Returns the report.
#[doc(hidden)]
#[track_caller]
pub fn assert_all_pass(binary: &str, arguments: &[&str]) -> Report {
    let report = assert_passes(binary, arguments);
    assert_eq!(report.count(Status::Skipped), 0, "{:#?}", report.results);
    report
}

/// The contents of a version 1.0 `.npy` file with this header dictionary and data.
pub fn npy_bytes(dictionary: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(dictionary.len() as u16 + 1).to_le_bytes()[..], dictionary.as_bytes(), b"\n", data]
        .concat()
}

/// Writes an array of `f32` as a `.npy` file.
pub fn write_floats(path: impl AsRef<Path>, shape: &[usize], values: &[f32]) {
    let shape: String = shape.iter().map(|extent| format!("{extent},")).collect();
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({shape}), }}");
    std::fs::write(path, npy_bytes(&header, crate::element::as_bytes(values))).expect("the folder can be written");
}

/// Runs the lesson in `folder` on these `f32` inputs (a name, a shape and the values), and returns what it did and the
/// first output that it saved, which is empty if it saved none.
pub fn run_on_floats(binary: &str, folder: &Path, inputs: &[(&str, &[usize], &[f32])]) -> (Finished, Vec<f32>) {
    let mut command = command(binary);
    for (name, shape, values) in inputs {
        write_floats(folder.join(format!("{name}.npy")), shape, values);
        command.arg("--input").arg(format!("{name}={name}.npy"));
    }
    let finished = Finished::of(command.current_dir(folder).args(["--output", "output.npy"]));
    let saved = std::fs::read(folder.join("output.npy")).unwrap_or_default();
    // A header this short is padded to 128 bytes.
    let data = saved.get(128..).unwrap_or_default();
    (finished, data.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
}

/// Runs the lesson with an [`edited_kernel!`](crate::edited_kernel), asserts that a row fails, and returns the reason.
#[track_caller]
pub fn caught(binary: &str, arguments: &[&str], kernel: &str) -> String {
    let finished = Finished::of(command(binary).args(arguments).args(["--json", "--kernel", kernel]));
    let failed = finished.report().results.into_iter().find(|row| row.status == Status::Fail);
    assert!(finished.status == Some(1), "the bug was not caught: {finished:#?}");
    failed.and_then(|row| row.reason).expect("a row that failed says why")
}

/// Asserts that on the emulator this rung is only skipped, for a reason that says `phrase`, and that nothing ran.
#[track_caller]
pub fn assert_skipped(binary: &str, rung: &str, phrase: &str) {
    let finished = run(binary, &["--only", rung, "--json"]);
    let is_skipped =
        |row: &Row| row.status == Status::Skipped && row.reason.as_ref().is_some_and(|why| why.contains(phrase));
    let rows = finished.report().results;
    assert!(finished.status == Some(3) && !rows.is_empty() && rows.iter().all(is_skipped), "{finished:#?}");
}
