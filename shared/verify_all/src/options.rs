//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use cuda_emu::Card;
use lexopt::prelude::*;

use crate::{Error, Result};

pub const HELP: &str = "\
Builds the lessons, runs each at its default and edge cases, and prints one table.

Usage: scripts/verify_all [OPTIONS] [LESSON...]

  --device auto|gpu|emulator  Where the lessons run [default: auto]
  --card NAME                 Run them on the emulator as a gtx1080, t4, a100, rtx4090, h100 or h200
  --sweep                     Run the sweeps of the lessons that have any, in place of their other cases
  --jobs N                    Run N lessons at once; on a GPU they take turns at timing [default: 1]
  --json                      Print an array of the lessons' reports in place of the table
  --record FOLDER             Save each report that passed on a GPU; docs/results is the published folder
  --timeout SECONDS           How long one run of one lesson may take [default: 600]
  --release                   Build with cargo's release profile
  --root FOLDER               The checkout or bundle [default: the one around the working folder]

In place of running anything:
  --list                      Print the lessons' names
  --build-only                Build the lessons, and print their programs' paths
  --write-docs                Make docs/performance.md, docs/plots and the READMEs' figures from docs/results
  --check-docs                Fail if --write-docs would change anything

Exit status: 0 all that ran passed; 1 a failure; 2 bad options; 3 nothing could run, or a lesson could not start.
";

#[derive(Clone, Copy, PartialEq)]
pub enum Job {
    Verify,
    List,
    Build,
    WriteDocs,
    CheckDocs,
    Help,
}

pub struct Options {
    pub job: Job,
    /// Empty for all of them.
    pub lessons: Vec<String>,
    pub device: Option<String>,
    pub card: Option<&'static Card>,
    pub sweep: bool,
    pub jobs: usize,
    pub json: bool,
    pub record: Option<PathBuf>,
    pub timeout: Duration,
    pub release: bool,
    pub root: Option<PathBuf>,
}

impl Options {
    pub fn from_command_line() -> Result<Self> {
        Self::parse(lexopt::Parser::from_env()).map_err(|error| Error::input(format!("{error}; see --help")))
    }

    fn parse(mut parser: lexopt::Parser) -> std::result::Result<Self, lexopt::Error> {
        let mut options = Self {
            job: Job::Verify,
            lessons: Vec::new(),
            device: None,
            card: None,
            sweep: false,
            jobs: 1,
            json: false,
            record: None,
            timeout: Duration::from_secs(600),
            release: false,
            root: None,
        };
        while let Some(argument) = parser.next()? {
            match argument {
                Long("device") => options.device = Some(parser.value()?.parse_with(device)?),
                Long("card") => options.card = Some(parser.value()?.parse()?),
                Long("sweep") => options.sweep = true,
                Long("jobs") => options.jobs = parser.value()?.parse_with(jobs)?,
                Long("json") => options.json = true,
                Long("record") => options.record = Some(parser.value()?.into()),
                Long("timeout") => options.timeout = parser.value()?.parse_with(timeout)?,
                Long("release") => options.release = true,
                Long("root") => options.root = Some(parser.value()?.into()),
                Long("list") => options.job = Job::List,
                Long("build-only") => options.job = Job::Build,
                Long("write-docs") => options.job = Job::WriteDocs,
                Long("check-docs") => options.job = Job::CheckDocs,
                Short('h') | Long("help") => return Ok(Self { job: Job::Help, ..options }),
                Value(lesson) => options.lessons.push(lesson.string()?),
                _ => return Err(argument.unexpected()),
            }
        }
        if options.record.is_some() && options.device.get_or_insert("gpu".into()) != "gpu" {
            return Err("--record needs --device gpu".into());
        }
        if options.card.is_some() && options.device.as_deref() == Some("gpu") {
            return Err("--card runs on the emulator, so it cannot go with --device gpu or --record".into());
        }
        Ok(options)
    }
}

fn device(text: &str) -> std::result::Result<String, &'static str> {
    ["auto", "gpu", "emulator"].contains(&text).then(|| text.to_owned()).ok_or("--device takes auto, gpu or emulator")
}

fn jobs(text: &str) -> std::result::Result<usize, &'static str> {
    text.parse().ok().filter(|jobs| (1..=256).contains(jobs)).ok_or("--jobs takes a number from 1 to 256")
}

fn timeout(text: &str) -> std::result::Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("--timeout takes a positive number of seconds")
}
