//! Runs every lesson at its default and edge cases, and tabulates the results. It also keeps the recorded GPU
//! reports, and makes the docs' figures from them.

mod course;
mod docs;
mod markdown;
mod measured;
mod options;
mod performance;
mod record;
mod run;
mod table;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use course::{Course, Lesson};
use lesson::report::{DeviceKind, Report, Status};
use options::{Job, Options};
use rayon::prelude::*;
use run::Verdict;
use tempfile::NamedTempFile;

// The exit statuses, which mean what a lesson's do.
const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const COULD_NOT_RUN: u8 = 3;

/// Why the runner stops, and its exit status.
#[derive(Debug)]
struct Error(u8, String);

type Result<T> = std::result::Result<T, Error>;

impl Error {
    fn input(message: impl ToString) -> Self {
        Self(BAD_INPUT, message.to_string())
    }

    fn file(action: &str, path: &Path, cause: impl std::fmt::Display) -> Self {
        Self::input(format!("cannot {action} {}: {cause}", path.display()))
    }
}

fn main() -> ExitCode {
    ExitCode::from(Options::from_command_line().and_then(|options| work(&options)).unwrap_or_else(
        |Error(status, message)| {
            say(&format!("verify_all: {message}\n"));
            status
        },
    ))
}

/// Writes to stderr. That nobody is listening is no reason to stop.
fn say(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Writes to stdout, which `head` may have closed.
fn print(text: &str) -> Result<u8> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::input(format!("cannot print: {error}"))),
        _ => Ok(0),
    }
}

fn work(options: &Options) -> Result<u8> {
    let course = || Course::find(options.root.as_deref());
    let chosen = || course()?.only(&options.lessons);
    match options.job {
        Job::Help => print(options::HELP),
        Job::List => print(&chosen()?.lessons.iter().map(|lesson| format!("{}\n", lesson.name)).collect::<String>()),
        Job::Build => {
            let programs = chosen()?.build(options.release)?;
            print(&programs.iter().map(|program| format!("{}\n", program.display())).collect::<String>())
        }
        Job::WriteDocs => docs::write(&course()?).map(|()| 0),
        Job::CheckDocs => docs::check(&course()?).map(|()| 0),
        Job::Verify => verify(&chosen()?, options),
    }
}

fn verify(course: &Course, options: &Options) -> Result<u8> {
    if let Some(folder) = &options.record {
        std::fs::create_dir_all(folder).map_err(|error| Error::file("create", folder, error))?;
    }
    let programs = course.build(options.release)?;
    let lessons = course.lessons.iter().zip(&programs);
    let lessons = Vec::from_iter(lessons.filter(|(_, program)| !options.sweep || run::has_sweep(program)));
    if lessons.is_empty() {
        return Err(Error::input("none of these lessons has a sweep"));
    }
    let turns = (options.jobs > 1).then(NamedTempFile::new).transpose().map_err(Error::input)?;
    let judge = |(index, (lesson, program)): (usize, &(&Lesson, &PathBuf))| {
        let step = format!("[{}/{}]", index + 1, lessons.len());
        let verdict = Verdict::of(&lesson.name, program, options, turns.as_ref().map(NamedTempFile::path), &step);
        // Each is recorded as it ends, so that a GPU machine's time is not lost to an interruption.
        if let Some(folder) = &options.record {
            match (verdict.status(), verdict.default.report.device.kind) {
                (Status::Pass, DeviceKind::Gpu) => record::save(&verdict, folder)?,
                _ => say(&format!("{step} not recorded: only a lesson that passes on a GPU is\n")),
            }
        }
        Ok((index, verdict))
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(options.jobs).build().map_err(Error::input)?;
    let verdicts =
        pool.install(|| lessons.iter().enumerate().par_bridge().map(judge).collect::<Result<BTreeMap<_, _>>>())?;
    let verdicts = Vec::from_iter(verdicts.into_values());

    if options.json {
        let reports: Vec<Report> = verdicts.iter().map(Verdict::whole_report).collect();
        print(&(serde_json::to_string_pretty(&reports).map_err(Error::input)? + "\n"))?;
    } else {
        print(&table::summary(&verdicts))?;
    }
    let any = |status| verdicts.iter().any(|verdict| verdict.status() == status);
    let all_started = verdicts.iter().all(|verdict| verdict.default.started && verdict.edges.started);
    Ok(match (any(Status::Fail), any(Status::Pass) && all_started) {
        (true, _) => FAILED,
        (false, false) => COULD_NOT_RUN,
        (false, true) => 0,
    })
}
