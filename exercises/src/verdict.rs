//! Checks a learner's file, and says what came of it.
//!
//! The file's `solve` is host code, which may crash and cannot be unloaded. So each check is a process of its own: this
//! program again, as a lesson with the exercise's job.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::process::{Command, Stdio};

use lesson::report::{Report, Row, Status, rounded};
use lesson::{Error, ErrorKind, Result};

use crate::catalogue::{Exercise, spelled};
use crate::jobs::CHECKER_VARIABLE;

/// More of a compiler's errors or of a kernel's printing would push the verdict off the screen.
const SHOWN_LINES: usize = 16;
/// The compiler's words for a beginner's first mistakes, and what they mean.
const IN_PLAIN_WORDS: [(&str, &str); 3] = [
    ("call must be configured", "A kernel is started with `name<<<blocks, threads>>>(arguments)`."),
    ("call cannot be configured", "Only a function that is marked `__global__` can be launched."),
    ("return value type does not match", "A kernel returns nothing. It writes its result to memory."),
];

pub struct Verdict {
    pub is_solved: bool,
    pub text: String,
}

impl Verdict {
    fn not_yet(text: &str) -> Self {
        Self { is_solved: false, text: format!("Not yet. {}\n", text.trim_end()) }
    }

    /// Fails only if no check can run at all.
    pub fn of(exercise: &Exercise, file: &Path) -> Result<Self> {
        let (report, printed) = match run(exercise, file, &["--explain"]) {
            Err(error) if error.kind() != ErrorKind::Unavailable => return Ok(Self::not_yet(&error.to_string())),
            outcome => outcome?,
        };
        let mut verdict = Self::of_report(exercise, file, &report);
        if !printed.is_empty() {
            verdict.text = format!("It printed:\n{}\n\n{}", first_lines(&printed), verdict.text);
        }
        if verdict.is_solved {
            verdict.text += &time_on_gpu(exercise, file);
        }
        Ok(verdict)
    }

    fn of_report(exercise: &Exercise, file: &Path, report: &Report) -> Self {
        let rows = Vec::from_iter(report.results.iter().filter(|row| !row.baseline));
        let (right, wrong): (Vec<&Row>, Vec<&Row>) = rows.iter().partition(|row| row.status == Status::Pass);
        let ([first, ..], []) = (&rows[..], &wrong[..]) else {
            let (case, reason) = wrong.first().map_or(("", None), |row| (&row.case, row.reason.as_deref()));
            let passed = Vec::from_iter(right.iter().map(|row| row.case.as_str())).join(", ");
            let passed = if passed.is_empty() { passed } else { format!("It is right at {passed}, but ") };
            let lead = if passed.is_empty() { "It" } else { "it" };
            return Self::not_yet(&format!("{passed}{lead} fails at size {case}:\n{}", reason.unwrap_or_default()));
        };
        if first.counts.is_none() {
            return Self::not_yet("The result is right, but no kernel made it. Do the work on the device.");
        } else if let Some(needed) = exercise.needs.as_ref().filter(|needed| !code_of(file).contains(&bare(needed))) {
            return Self::not_yet(&format!(
                "The result is right, but this exercise is about doing it with `{needed}`."
            ));
        }
        let (spent, is_within) = exercise.budget.map_or((String::new(), true), |budget| budget.judge(first));
        if !is_within {
            let why = exercise.budget.zip(first.explain.as_ref()).map(|(budget, explained)| budget.blame(explained));
            let why = why.unwrap_or_default();
            return Self::not_yet(&format!("It is right, but over its budget. {spent}.\n\n{why}"));
        }
        let spent = if spent.is_empty() { spent } else { format!(" {spent}.") };
        let warnings = String::from_iter(first.warnings.iter().map(|warning| format!("{}\n", warning.text)));
        Self { is_solved: true, text: format!("{warnings}Solved: it is right at every size, and has no bug.{spent}\n") }
    }
}

/// Nothing, if there is no GPU.
fn time_on_gpu(exercise: &Exercise, file: &Path) -> String {
    let size = spelled(&exercise.timed);
    let is_unwanted = std::env::var_os("CUDA_KERNELS_DEVICE").is_some_and(|device| device == "emulator");
    match (!is_unwanted).then(|| run(exercise, file, &["--device", "gpu", "--size", &size])) {
        Some(Ok((report, _))) => {
            let time = |row: &Row| {
                let who = if row.baseline { &row.rung } else { "yours" };
                let failure = || format!("{who} did not pass: {}", row.reason.as_deref().unwrap_or_default());
                row.ms.map_or_else(failure, |ms| format!("{who} {} ms", rounded(ms)))
            };
            let times = Vec::from_iter(report.results.iter().map(time)).join(", ");
            format!("On your {} at size {size}: {times}.\n", report.device.name)
        }
        Some(Err(error)) if error.kind() != ErrorKind::Unavailable => format!("On your GPU it failed: {error}\n"),
        _ => String::new(),
    }
}

/// The report, and what the file printed in its first case.
fn run(exercise: &Exercise, file: &Path, options: &[&str]) -> Result<(Report, String)> {
    let cannot = |error: std::io::Error| Error::unavailable(format!("cannot start the check: {error}"));
    let mut command = Command::new(std::env::current_exe().map_err(cannot)?);
    // A fresh seed each time, so that no answer can be written down.
    let seed = (RandomState::new().hash_one(()) >> 32).to_string();
    command.env(CHECKER_VARIABLE, exercise.name).env_remove("CUDA_KERNELS_DEVICE").env_remove("CUDA_EMU_CARD");
    let output =
        command.args(options).args(["--json", "--seed", &seed, "--kernel"]).arg(file).stdin(Stdio::null()).output();
    let output = output.map_err(cannot)?;

    let said = String::from_utf8_lossy(&output.stderr);
    // The toolkit's notices, and the progress of a long check.
    let is_notice = |line: &&str| {
        ["Building ", "No CUDA toolkit found", "Waiting for another process"]
            .iter()
            .any(|start| line.starts_with(start))
            || (line.starts_with('[') && line.contains(" s] "))
    };
    let said = Vec::from_iter(said.lines().filter(|line| !is_notice(line))).join("\n");
    let Ok(report) = serde_json::from_slice::<Report>(&output.stdout) else {
        let cause = first_lines(said.trim().trim_start_matches("error: "));
        return Err(match output.status.code() {
            Some(3) => Error::unavailable(cause),
            _ if cause.starts_with("--kernel needs") => Error::input(
                "The file has no `extern \"C\" void solve(...)` for the check to call. `reset` brings the stub back, and \
                 keeps a backup of your work.",
            ),
            _ if cause.is_empty() => Error::failure(format!("solve ended the process ({})", output.status)),
            _ => {
                let plainly = IN_PLAIN_WORDS.iter().filter(|(error, _)| cause.contains(error));
                Error::failure(plainly.fold(cause.clone(), |text, (_, meaning)| format!("{text}\nhint: {meaning}")))
            }
        });
    };
    // The host's printing comes before the lesson's own list of failures.
    let is_own =
        |line: &&str| report.results.iter().any(|row| line.starts_with(&format!("{} {}: ", row.case, row.rung)));
    let of_host = said.lines().take_while(|line| !is_own(line));
    let printed = Vec::from_iter(report.notes.iter().take(1).map(|note| note.text.as_str()).chain(of_host)).join("\n");
    Ok((report, printed))
}

fn first_lines(text: &str) -> String {
    let more = text.lines().count().saturating_sub(SHOWN_LINES);
    let shown = Vec::from_iter(text.lines().take(SHOWN_LINES)).join("\n");
    if more == 0 { shown } else { format!("{shown}\n(and {more} more lines)") }
}

/// Without line comments, which hold the statement, and without spaces.
fn code_of(file: &Path) -> String {
    let text = toolkit::Source::from_file(file).map(|source| source.text().to_owned()).unwrap_or_default();
    text.lines().map(|line| bare(line.split("//").next().unwrap_or_default())).collect()
}

fn bare(code: &str) -> String {
    code.split_whitespace().collect()
}
