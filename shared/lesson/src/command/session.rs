//! A lesson's process from start to end: options, device, cases, report and exit status.

use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;

use crate::cases::End;
use crate::operation::Declaration;
use crate::options::{self, Options};
use crate::pipes::Pipes;
use crate::plan::{self, Job};
use crate::report::{DeviceKind, Point, Report, Status, Sweep};
use crate::run::State;
use crate::{
    Error, Result, Run, cases, console, destination, device, help, kernel, npy, plot, progress, restart, solve, table,
};

/// The whole of a lesson's `main`: runs these [`Operation`](crate::Operation)s as the command line asks, and gives the
/// `ExitCode`. The lesson's name and description are its package's.
#[macro_export]
macro_rules! run {
    ($($operation:expr),+ $(,)?) => {
        $crate::Lesson {
            name: env!("CARGO_PKG_NAME"),
            description: env!("CARGO_PKG_DESCRIPTION"),
            version: env!("CARGO_PKG_VERSION"),
            operations: vec![$($operation.into()),+],
        }
        .main()
    };
}

/// What [`run!`](crate::run) makes.
#[doc(hidden)]
pub struct Lesson {
    pub name: &'static str,
    pub description: &'static str,
    pub version: &'static str,
    pub operations: Vec<Declaration>,
}

impl Lesson {
    pub fn main(self) -> ExitCode {
        cases::hold_back_panics();
        let mut pipes = Pipes::default();
        let outcome = cases::without_panic(|| self.obey(&mut pipes));
        progress::end();
        ExitCode::from(outcome.unwrap_or_else(|error| {
            console::tell(&format!("error: {}\n", pipes.renamed(error.to_string()).trim_end()));
            error.kind().exit_status()
        }))
    }

    /// Returns the exit status.
    fn obey(&self, pipes: &mut Pipes) -> Result<u8> {
        let mut options =
            Options::parse(std::env::args_os().skip(1).collect(), std::env::var_os(options::DEVICE_VARIABLE))?;
        if let Some(mistake) = self.operations.iter().find_map(Declaration::mistake) {
            return Err(Error::failure(format!("an operation of this lesson is declared wrongly: {mistake}")));
        } else if options.help {
            return console::print(&help::text(self)).map(|()| 0);
        } else if options.version {
            return console::print(&format!("{} {}\n", self.name, self.version)).map(|()| 0);
        }

        // Under --json, whatever else is printed must not get into the report.
        let diversion = options.json.then(|| console::Diversion::to(io::stderr().as_fd()));
        let earlier = restart::earlier_report()?;
        pipes.keep(&mut options)?;
        let outcome = self.run_cases(&options, earlier.clone());
        drop(diversion);
        let state = match (outcome, earlier) {
            (Ok((state, End::Finished)), _) => state,
            (Ok((state, End::DeviceLost)), _) => {
                let Err(cause) = restart::with(&state.report, pipes);
                give_up(state, &cause.to_string())?
            }
            (Err(cause), Some(report)) => {
                give_up(State { options: options.clone(), report, ..State::default() }, &cause.to_string())?
            }
            (Err(error), None) => return Err(error),
        };

        let report = &state.report;
        if report.results.is_empty() {
            return Err(Error::unavailable("no rung that was asked for runs at this size"));
        }
        let text = if options.json {
            serde_json::to_string_pretty(report).map(|json| json + "\n")
        } else {
            Ok(table::closing(report))
        };
        let printed = console::print(&text.map_err(|error| Error::failure(error.to_string()))?);
        write_files(&state).and(printed)?;
        if options.json {
            console::tell(&what_went_wrong(report));
        }
        Ok(report.exit_status())
    }

    /// `earlier` is the report of the process that this one replaces.
    fn run_cases(&self, options: &Options, earlier: Option<Report>) -> Result<(State, End)> {
        // Everything that can be refused is refused before the first long computation, the cheapest first.
        let (operations, only) = self.narrow(options.only.as_deref());
        let mut requests = plan::requests(&operations, options)?;
        let replacement = options.kernel.as_ref().map(toolkit::Source::from_file).transpose()?;
        let own_launch = replacement.clone().filter(solve::is_defined_in);
        let replacement = replacement.filter(|_| own_launch.is_none());
        let only = only.filter(|rung| own_launch.is_none() || rung != solve::ROW);
        if replacement.is_some() && only.is_none() {
            let needed = match options.only {
                None => "--only RUNG, to say which rung's file it replaces",
                Some(_) => "--only to name a rung, and not a whole operation",
            };
            return Err(Error::input(format!(
                "--kernel needs {needed}. Or give the file a launch of its own, in the `solve` that --help shows"
            )));
        }
        options.plot.as_deref().map_or(Ok(()), destination::check)?;

        let (context, device) = device::open(options)?;
        let kind = device.kind;
        if earlier.as_ref().is_some_and(|report| report.device.kind != kind) {
            return Err(Error::unavailable(device.reason));
        }
        if options.sweep && kind != DeviceKind::Gpu {
            return Err(Error::unavailable(format!(
                "--sweep compares times, so it needs a GPU; the emulator was chosen: {}",
                device.reason
            )));
        }
        let report = earlier.unwrap_or(Report { seed: options.seed, ..Report::new(self.name, device) });
        let mut run =
            Run::new(&context, State { options: options.clone(), report, only, replacement, ..State::default() });
        if run.state.only.is_some() {
            let having_it =
                cases::operations_with_the_rung(&mut run, &requests.iter().map(|r| r.operation).collect::<Vec<_>>())?;
            requests.retain(|request| having_it.contains(&request.operation.name));
        }
        if let Some(source) = &own_launch {
            solve::take_up(&mut run, source, &mut requests)?;
        }
        let mut jobs: Vec<Job> = requests.iter().flat_map(|request| request.jobs(options, kind)).collect();
        run.state.wanted = plan::files_to_write(&jobs, options)?;
        run.state.saved.resize_with(run.state.wanted.len(), || None);
        if options.size.is_some() || !options.inputs.is_empty() {
            jobs.iter().try_for_each(|job| cases::check_memory(&run, job))?;
        } else if run.on_gpu() && !options.edges && !options.sweep {
            cases::fit_to_memory(&mut run, &mut jobs)?;
            // Two may have shrunk to the same size.
            let mut names = std::collections::HashSet::new();
            jobs.retain(|job| names.insert(job.name()));
        }
        // Without a compiler nothing can run, and that should be said once and not by every rung.
        kernel::toolkit_for(&context)?;

        let show = |text: String| if options.json { Ok(()) } else { console::print(&text) };
        if run.state.report.results.is_empty() {
            show(table::opening(&run.state.report))?;
        }
        let end = cases::run_all(&mut run, &jobs, &mut |report, case| show(table::case(report, case)))?;
        let mut state = run.into_state();
        for jobs in
            jobs.chunk_by(|a, b| a.operation.name == b.operation.name).filter(|_| options.sweep && end == End::Finished)
        {
            let points = jobs.iter().filter_map(|job| Point::of(&state.report.rows(&job.name()))).collect();
            state.report.sweeps.extend(Sweep::of(jobs[0].operation.name, points));
        }
        Ok((state, end))
    }

    /// Reads `--only`, which is `RUNG`, `OPERATION` or `OPERATION/RUNG`, into the operations to run and the rung.
    fn narrow(&self, only: Option<&str>) -> (Vec<&Declaration>, Option<String>) {
        let named = |name: &str| self.operations.iter().find(|operation| operation.name == name && !name.is_empty());
        let Some(only) = only else { return (self.operations.iter().collect(), None) };
        let (operation, rung) = only.split_once('/').map_or((only, None), |(operation, rung)| (operation, Some(rung)));
        match named(operation) {
            Some(operation) => (vec![operation], rung.map(str::to_owned)),
            None => (self.operations.iter().collect(), Some(only.to_owned())),
        }
    }
}

/// Ends the report at the fault, for when no fresh process can go on from there.
fn give_up(mut state: State, cause: &str) -> Result<State> {
    let case = state.report.results.last().map(|row| row.case.clone()).unwrap_or_default();
    cases::skip_the_rest(&mut state.report, case.clone(), format!("the run could not go on after a fault: {cause}"));
    if !state.options.json {
        console::print(&table::case(&state.report, &case))?;
    }
    Ok(state)
}

fn write_files(State { options, report, wanted, saved, .. }: &State) -> Result<()> {
    for (wanted, saved) in wanted.iter().zip(saved) {
        let path = &wanted.path;
        match (saved, wanted.encode) {
            _ if report.exit_status() != 0 => {
                console::tell(&format!("{} was not written: the run did not pass\n", path.display()))
            }
            (None, _) => {
                return Err(Error::input(format!(
                    "no rung that ran makes {}, so {} was not written",
                    wanted.name,
                    path.display()
                )));
            }
            (Some(saved), None) => {
                destination::write(path, &|file| npy::write(file, &saved.shape, saved.element, &saved.bytes))?
            }
            (Some(saved), Some(encode)) => {
                let contents = encode(&saved.bytes, &saved.shape, path)?;
                destination::write(path, &|file| file.write_all(&contents))?;
            }
        }
    }
    options
        .plot
        .as_ref()
        .map_or(Ok(()), |path| destination::write(path, &|file| file.write_all(plot::svg(report).as_bytes())))
}

/// A line for each row behind an exit status that is not 0.
fn what_went_wrong(report: &Report) -> String {
    let culprit =
        if report.count(Status::Pass) + report.count(Status::Fail) == 0 { Status::Skipped } else { Status::Fail };
    let rows = report.results.iter().filter(|row| row.status == culprit);
    rows.map(|row| format!("{} {}: {}\n", row.case, row.rung, row.reason.as_deref().unwrap_or_default())).collect()
}
