//! After a fault, a GPU's driver refuses all further work from the process, even in a new context. So the lesson
//! replaces itself with a fresh process, and hands it the report so far on stdin.

use std::convert::Infallible;
use std::io::{self, Seek};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::pipes::{self, Pipes};
use crate::report::Report;
use crate::{Error, Result};

const VARIABLE: &str = "CUDA_KERNELS_RESTARTED";

/// Starts the lesson again with the same arguments. It returns only if that fails.
pub(crate) fn with(report: &Report, pipes: &Pipes) -> io::Result<Infallible> {
    let mut file = tempfile::tempfile()?;
    serde_json::to_writer(&mut file, report)?;
    file.rewind()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1)).env(VARIABLE, "1").env(pipes::VARIABLE, pipes.descriptors());
    Err(command.stdin(file).exec())
}

/// The report so far, if this process is such a restart.
pub(crate) fn earlier_report() -> Result<Option<Report>> {
    let report = std::env::var_os(VARIABLE).map(|_| serde_json::from_reader(io::stdin().lock())).transpose();
    report.map_err(|error| Error::input(format!("{VARIABLE} is set, but stdin holds no report: {error}")))
}

/// Keeps a process that this one starts from taking itself for a restart.
pub(crate) fn hide_from(command: &mut Command) {
    command.env_remove(VARIABLE).env_remove(pipes::VARIABLE);
}
