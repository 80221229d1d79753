//! Runs one lesson, and turns whatever happens into a report.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use lesson::parts::TURNS_VARIABLE;
use lesson::report::{Device, Report, Row, Status};
use tempfile::NamedTempFile;

use crate::options::Options;
use crate::{COULD_NOT_RUN, say, table};

/// The rung of a row that tells of the whole run.
const WHOLE_RUN: &str = "(all)";
const POLL: Duration = Duration::from_millis(20);
/// How many of its last lines on stderr are quoted for a lesson that gave no report.
const QUOTED_LINES: usize = 5;

/// How a lesson fared at its default cases and at its edge cases, or at its sweep alone.
pub struct Verdict {
    pub default: Run,
    pub edges: Run,
}

#[derive(Default)]
pub struct Run {
    /// What was run, as a reader would type it.
    pub command: String,
    /// A crash, a timeout or a refusal to start is a row of it too.
    pub report: Report,
    /// False if the lesson said that nothing could run here, and gave no report.
    pub started: bool,
    pub time: Duration,
}

/// Whether a lesson's help lists a sweep.
pub fn has_sweep(program: &Path) -> bool {
    let help = Command::new(program).arg("--help").stdin(Stdio::null()).output();
    help.is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains("\n  --sweep:"))
}

impl Verdict {
    /// `turns` is the file by whose lock lessons that run side by side take turns at timing.
    pub fn of(name: &str, program: &Path, options: &Options, turns: Option<&Path>, step: &str) -> Self {
        let run = |cases: &str, flag: Option<&'static str>| {
            let device = options.device.iter().flat_map(|device| ["--device", device]);
            let card = options.card.iter().flat_map(|card| ["--card", card.name]);
            let mut command = Command::new(program);
            command.args(device.chain(card).chain(flag)).envs(turns.map(|path| (TURNS_VARIABLE, path)));
            say(&format!("{step} {name}: {cases}\n"));
            let run = Run::new(name, cases, command, options.timeout);
            say(&format!("{step} {name}: {} in {:.1} s\n", table::tally(&run.report), run.time.as_secs_f64()));
            run
        };
        match options.sweep {
            true => Self { default: run("sweep", Some("--sweep")), edges: Run { started: true, ..Run::default() } },
            false => Self { default: run("default cases", None), edges: run("edge cases", Some("--edges")) },
        }
    }

    /// The rows of both runs in one report.
    pub fn whole_report(&self) -> Report {
        let (mut whole, edges) = (self.default.report.clone(), self.edges.report.clone());
        whole.results.extend(edges.results);
        whole.notes.extend(edges.notes);
        if whole.device.name.is_empty() {
            whole.device = edges.device;
        }
        whole
    }

    pub fn status(&self) -> Status {
        let has = |status| self.default.report.count(status) + self.edges.report.count(status) > 0;
        [Status::Fail, Status::Pass].into_iter().find(|&status| has(status)).unwrap_or(Status::Skipped)
    }
}

impl Run {
    fn new(name: &str, cases: &str, mut program: Command, timeout: Duration) -> Self {
        let arguments = program.get_args().map(|argument| format!(" {}", argument.display()));
        let command = format!("cargo run -p {name} --{}", arguments.collect::<String>());
        let start = Instant::now();
        let ended = execute(program.arg("--json"), timeout);
        let (report, trouble) = match ended {
            Ok(ended) => {
                let report = serde_json::from_slice(&ended.stdout);
                let trouble = ended.trouble(&report, timeout);
                (report.ok(), trouble)
            }
            Err(error) => {
                (None, Some((Status::Fail, format!("cannot run {}: {error}", program.get_program().display()))))
            }
        };
        let started = !matches!(trouble, Some((Status::Skipped, _)));
        let mut report = report.unwrap_or_else(|| Report::new(name, Device::default()));
        if let Some((status, reason)) = trouble {
            let mut row = Row::new(cases, WHOLE_RUN, status);
            row.reason = Some(reason);
            report.results.push(row);
        }
        Self { command, report, started, time: start.elapsed() }
    }
}

struct Ended {
    /// None if it ran out of time.
    status: Option<ExitStatus>,
    stdout: Vec<u8>,
    stderr: String,
}

impl Ended {
    /// What went wrong that the lesson's own report does not say.
    fn trouble(&self, report: &serde_json::Result<Report>, timeout: Duration) -> Option<(Status, String)> {
        let lines: Vec<_> = self.stderr.trim().lines().collect();
        let last_words = lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n");
        let fail = |summary: String| Some((Status::Fail, format!("{summary}\n{last_words}").trim_end().to_owned()));
        let Some(status) = self.status else {
            return fail(format!("stopped after {} s; --timeout allows more", timeout.as_secs_f64()));
        };
        match (report, status.code()) {
            (Ok(report), _) if report.results.is_empty() => fail("its report has no results".to_owned()),
            (Ok(report), Some(code)) if code == i32::from(report.exit_status()) => None,
            (Err(_), Some(code)) if code == i32::from(COULD_NOT_RUN) && self.stdout.is_empty() => {
                Some((Status::Skipped, last_words))
            }
            (Err(error), Some(0)) => fail(format!("its report is unreadable: {error}")),
            _ => fail(format!("it ended with {status}")),
        }
    }
}

/// Runs `command`, and shows its stderr as it comes. Files take its output, since a pipe can fill or be held open.
fn execute(command: &mut Command, timeout: Duration) -> io::Result<Ended> {
    let (stdout, stderr) = (NamedTempFile::new()?, NamedTempFile::new()?);
    let mut unshown = File::open(&stderr)?;
    let mut child = command.stdin(Stdio::null()).stdout(stdout.reopen()?).stderr(stderr.reopen()?).spawn()?;
    let start = Instant::now();
    let status = loop {
        let status = child.try_wait()?;
        let _ = io::copy(&mut unshown, &mut io::stderr());
        if status.is_some() {
            break status;
        }
        if start.elapsed() > timeout {
            child.kill().and_then(|()| child.wait())?;
            break None;
        }
        std::thread::sleep(POLL);
    };
    Ok(Ended { status, stdout: fs::read(stdout)?, stderr: String::from_utf8_lossy(&fs::read(stderr)?).into_owned() })
}
