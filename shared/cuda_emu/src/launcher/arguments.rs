//! The launcher's command line.

use std::ffi::OsString;
use std::path::PathBuf;

use lexopt::prelude::*;

use super::Failure;
use crate::options::{self, BUDGET_RANGE, THREADS_RANGE};

const USAGE: &str = "Usage: cuda_emu [--no-checks] [--report FILE] [--budget N] [--threads N] -- PROGRAM [ARGS...]";

pub(super) enum Request {
    Run(Arguments),
    Print(String),
}

pub(super) struct Arguments {
    pub report: Option<PathBuf>,
    /// The options that reach the driver through the program's environment.
    pub variables: Vec<(&'static str, String)>,
    pub program: OsString,
    pub program_arguments: Vec<OsString>,
}

pub(super) fn parse(words: impl Iterator<Item = OsString>) -> Result<Request, Failure> {
    read(lexopt::Parser::from_args(words)).map_err(|error| Failure::usage(format!("{error}\n{USAGE}")))
}

fn read(mut parser: lexopt::Parser) -> Result<Request, Box<dyn std::error::Error>> {
    let (mut report, mut variables) = (None, Vec::new());
    while let Some(argument) = parser.next()? {
        match argument {
            Long("no-checks") => variables.push((options::CHECKS, "0".to_owned())),
            Long("report") => report = Some(parser.value()?.into()),
            Long("budget") => {
                let budget = options::number("--budget", &parser.value()?.string()?, BUDGET_RANGE)?;
                variables.push((options::BUDGET, budget.to_string()));
            }
            Long("threads") => {
                let threads = options::number("--threads", &parser.value()?.string()?, THREADS_RANGE)?;
                variables.push((options::THREADS, threads.to_string()));
            }
            Short('h') | Long("help") => return Ok(Request::Print(help())),
            Short('V') | Long("version") => {
                return Ok(Request::Print(format!("cuda_emu {}", env!("CARGO_PKG_VERSION"))));
            }
            Value(program) => {
                let program_arguments = parser.raw_args()?.collect();
                return Ok(Request::Run(Arguments { report, variables, program, program_arguments }));
            }
            _ => return Err(argument.unexpected().into()),
        }
    }
    Err("name a program to run".into())
}

fn help() -> String {
    let budget = crate::Options::default().budget;
    format!(
        "Runs a program that uses the CUDA driver API on a PTX emulator, and reports its kernels' bugs.

{USAGE}

  --no-checks    Do not look for races, undefined values and misused barriers, which is faster
  --report FILE  Write each launch's memory traffic and findings to FILE as JSON
  --budget N     Warp instructions that may run without progress before that is an endless loop [default: {budget}]
  --threads N    Host threads that run blocks [default: every core]

Exit status: the program's if it failed; else 1 if a check fired; else 0. Bad options give 2."
    )
}
