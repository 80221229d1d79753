//! `cuda_emu -- PROGRAM`: builds a program if need be, and runs it with this executable as its `libcuda`.
//! Public only for src/main.rs.

mod arguments;
mod child;
mod crash;
mod environment;
pub(crate) mod foreign;
pub(crate) mod journal;
mod kernels;
mod makefile;
mod program;
mod report;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;
use std::{env, fmt};

use arguments::{Arguments, Request};
use journal::{Event, Journal, Wanted};
use kernels::{Filter, Tally};
use report::ReportFile;
use toolkit::StandIn;

use crate::options::{self, target_of};
use crate::{Options, library};

/// A check fired or a required launch is missing, and the program did not fail by itself.
const FOUND_A_BUG: u8 = 1;
/// The launcher could not do what it was asked, or the source does not compile.
const BAD_USAGE: u8 = 2;
/// A compiler is missing, and cannot be fetched.
const UNAVAILABLE: u8 = 3;

/// Why the launcher stops, and its exit status.
struct Failure(u8, String);

impl Failure {
    fn usage(message: impl fmt::Display) -> Self {
        Self(BAD_USAGE, message.to_string())
    }
}

impl From<toolkit::Error> for Failure {
    fn from(error: toolkit::Error) -> Self {
        Self(if error.is_bad_input() { BAD_USAGE } else { UNAVAILABLE }, error.to_string())
    }
}

fn say(message: impl fmt::Display) {
    let _ = writeln!(io::stderr(), "cuda_emu: {message}");
}

/// Makes the launcher's file, loaded as a library, the program's driver.
///
/// # Safety
/// The arguments must be `cuda_emu_table` and `cuda_emu_stubs` of a jump table that is not yet in use.
#[inline(never)]
pub unsafe fn serve(table: *mut usize, stubs: *const u8) {
    if journal::find() {
        crash::watch();
    }
    // SAFETY: as above, and the launcher is linked so that it is never unloaded.
    unsafe { library::connect(table, stubs) }
}

/// The launcher's `main`.
#[inline(never)]
pub fn main() -> ExitCode {
    let outcome = arguments::parse(env::args_os().skip(1)).and_then(|request| match request {
        Request::Run(arguments) => run(&arguments),
        Request::Nvcc { root, arguments } => {
            let target = target_of(Options::from_env().map_err(Failure::usage)?.card);
            Ok(child::as_a_shell_gives(StandIn::at(&root, target)?.run_nvcc(&arguments)?))
        }
        Request::Print(text) => writeln!(io::stdout(), "{text}").map(|()| 0).map_err(Failure::usage),
    });
    ExitCode::from(outcome.unwrap_or_else(|Failure(status, message)| {
        say(message);
        status
    }))
}

fn run(arguments: &Arguments) -> Result<u8, Failure> {
    // The program's first CUDA call would find a bad variable too, but could only answer with an error code.
    let card = arguments.card.unwrap_or(Options::from_env().map_err(Failure::usage)?.card);
    let report = arguments.report.as_deref().map(ReportFile::prepare).transpose()?;
    let in_scratch = |error| Failure::usage(format!("cannot work in {}: {error}", env::temp_dir().display()));
    let scratch = tempfile::Builder::new().prefix("cuda_emu-").tempdir().map_err(in_scratch)?;
    let folder = std::path::absolute(scratch.path()).map_err(in_scratch)?;
    let wanted = Wanted {
        launches: report.is_some(),
        costs: report.is_some() || arguments.explain,
        filter: arguments.filter.clone(),
        folder: env::current_dir().ok().and_then(|folder| Some(folder.to_str()?.to_owned())),
        stderr: journal::stderr_identity(),
    };
    let journal = Journal::create(&folder, &wanted).map_err(in_scratch)?;
    let toolkit =
        StandIn::create(&env::current_exe().map_err(in_scratch)?, library::JUMP_TABLE, &folder, target_of(card))?;

    let mut command = program::command(arguments, &toolkit)?;
    command.env(options::CARD, card.name).envs(arguments.variables.iter().map(|(name, value)| (name, value)));
    environment::prepare(&mut command, &folder, &toolkit).map_err(in_scratch)?;
    let ended = child::run(&mut command, &arguments.program.to_string_lossy())?;
    let status = child::as_a_shell_gives(ended);
    if !journal.has(&Event::CrashExplained) {
        ended.signal().and_then(crash::usual_causes).inspect(|causes| say(causes));
    }

    repeat(&journal.unseen().map_err(in_scratch)?);

    let tallies = kernels::add_up(journal.tallies().map_err(in_scratch)?);
    let (chosen, others): (Vec<_>, Vec<_>) =
        tallies.into_iter().partition(|tally| wanted.filter.chooses(&tally.kernel));
    if arguments.explain && !chosen.is_empty() {
        let explanations: String = chosen.iter().map(Tally::explain).collect();
        let _ =
            write!(io::stderr(), "\ncuda_emu: what each line cost. 1.0× means that none is wasted.\n{explanations}");
    }
    if let Some(report) = report {
        report.write(journal.launches().map_err(in_scratch)?, &chosen)?;
    }

    let mut verdict = 0;
    if chosen.is_empty() {
        if status == child::NOT_FOUND {
            foreign::missing_library(command.get_program()).inspect(|reason| say(reason));
        }
        say(nothing_launched(&wanted.filter, &others));
        if arguments.require_launches {
            verdict = FOUND_A_BUG;
        }
    }
    if journal.has(&Event::TurnedAway) {
        verdict = child::NOT_EXECUTABLE;
    }
    let findings = journal.findings().map_err(in_scratch)?;
    if findings > 0 {
        say(format_args!("{findings} {}", if findings == 1 { "finding" } else { "findings" }));
        verdict = FOUND_A_BUG;
    }
    Ok(if status == 0 { verdict } else { status })
}

fn repeat(unseen: &[String]) {
    const MOST: usize = 20;
    if !unseen.is_empty() {
        say("in output that was captured or redirected:");
    }
    unseen.iter().take(MOST).for_each(|message| say(message.trim_end()));
    if unseen.len() > MOST {
        say(format_args!("and {} more", unseen.len() - MOST));
    }
}

/// `others` ran, but are not among those that `filter` chooses.
fn nothing_launched(filter: &Filter, others: &[Tally]) -> String {
    if others.is_empty() {
        return "the program launched nothing, so no kernel was checked".into();
    }
    let names: BTreeSet<_> = others.iter().map(Tally::name).collect();
    let names = Vec::from_iter(names).join("\n  ");
    format!("the program launched nothing with `{}` in its name. It launched:\n  {names}", filter.0.join("` or `"))
}
