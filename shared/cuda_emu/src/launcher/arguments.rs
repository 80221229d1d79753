//! The launcher's command line.

use std::ffi::OsString;
use std::path::PathBuf;

use lexopt::prelude::*;

use emulator::Card;
use toolkit::StandIn;

use super::Failure;
use super::kernels::Filter;
use crate::options::{self, BUDGET_RANGE, THREADS_RANGE};

const USAGE: &str = "Usage: cuda_emu [OPTIONS] -- PROGRAM [ARGS...]";

pub(super) enum Request {
    Run(Arguments),
    /// A build has called the stand-in toolkit's `nvcc`.
    Nvcc {
        root: PathBuf,
        arguments: Vec<OsString>,
    },
    Print(String),
}

#[derive(Default)]
pub(super) struct Arguments {
    pub card: Option<&'static Card>,
    pub explain: bool,
    pub filter: Filter,
    pub require_launches: bool,
    pub more_sources: Vec<PathBuf>,
    pub compiler_flags: Vec<OsString>,
    pub report: Option<PathBuf>,
    /// The options that reach the driver through the program's environment.
    pub variables: Vec<(&'static str, String)>,
    pub program: OsString,
    pub program_arguments: Vec<OsString>,
}

pub(super) fn parse(words: impl Iterator<Item = OsString>) -> Result<Request, Failure> {
    let mut words = words.peekable();
    if words.next_if(|word| word == StandIn::AS_NVCC).is_some() {
        return Ok(Request::Nvcc { root: words.next().unwrap_or_default().into(), arguments: words.collect() });
    }
    let advice = |error| Failure::usage(format!("{error}\n{USAGE}\n--help lists the options."));
    read(lexopt::Parser::from_args(words)).map_err(advice)
}

fn read(mut parser: lexopt::Parser) -> Result<Request, Box<dyn std::error::Error>> {
    let mut given = Arguments::default();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("card") => given.card = Some(options::card("--card", &parser.value()?.string()?)?),
            Long("no-checks") => given.variables.push((options::CHECKS, "0".to_owned())),
            Long("strict") => given.variables.push((options::STRICT, "1".to_owned())),
            Long("report") => given.report = Some(parser.value()?.into()),
            Long("explain") => given.explain = true,
            Long("kernel") => given.filter.0.push(parser.value()?.string()?),
            Long("require-launches") => given.require_launches = true,
            Long("source") => given.more_sources.push(parser.value()?.into()),
            Long("nvcc") => {
                given.compiler_flags.extend(parser.value()?.string()?.split_whitespace().map(OsString::from))
            }
            Short('I') => given.compiler_flags.extend(["-I".into(), parser.value()?]),
            Short('D') => given.compiler_flags.extend(["-D".into(), parser.value()?]),
            Long("budget") => {
                let budget = options::number("--budget", &parser.value()?.string()?, BUDGET_RANGE)?;
                given.variables.push((options::BUDGET, budget.to_string()));
            }
            Long("threads") => {
                let threads = options::number("--threads", &parser.value()?.string()?, THREADS_RANGE)?;
                given.variables.push((options::THREADS, threads.to_string()));
            }
            Short('h') | Long("help") => return Ok(Request::Print(help())),
            Short('V') | Long("version") => {
                return Ok(Request::Print(format!("cuda_emu {}", env!("CARGO_PKG_VERSION"))));
            }
            Value(program) => {
                let program_arguments = parser.raw_args()?.collect();
                return Ok(Request::Run(Arguments { program, program_arguments, ..given }));
            }
            _ => return Err(argument.unexpected().into()),
        }
    }
    Err("name a program to run".into())
}

fn help() -> String {
    let budget = crate::Options::default().budget;
    let cards = Card::names();
    format!(
        "Runs a CUDA program with no GPU, on a PTX emulator, and reports its kernels' bugs.

{USAGE}

  cuda_emu -- program.cu      Build it with nvcc, and run it
  cuda_emu -- make test       Build and test a project; so do cmake and ctest
  cuda_emu -- python x.py     Numba, Triton, PyCUDA and cuda.core

What it reports:
  --explain           Show what each source line of each kernel costs
  --report FILE       Write each launch's traffic and findings, and each kernel's costs by line, to FILE as JSON
  --kernel NAME       Explain and report only the kernels with NAME in their names; all are still checked. Repeatable
  --require-launches  Fail if no kernel, or none that --kernel names, is launched

Building program.cu (each is repeatable):
  --source FILE       Another source file, an object file or a library
  -I FOLDER           Look for headers there too
  -D NAME[=VALUE]     Define a macro
  --nvcc FLAGS        More flags for nvcc, split at spaces: --nvcc '-std=c++20 -rdc=true'

The emulator:
  --card NAME         The GPU that it stands in for: {cards} [default: a100]
  --no-checks         Do not look for races, undefined values and misused barriers, which is faster
  --strict            Fail on warnings too: what works on today's GPUs, but is not promised to
  --budget N          Warp instructions without progress that count as an endless loop [default: {budget}]
  --threads N         Host threads that run blocks [default: every core]

Exit status: the program's if it failed; else 1 if a check fired; else 0. Bad options and compile errors give 2,
a compiler that cannot be had 3, and a program that cannot run on the emulator 126."
    )
}
