//! The command that the launcher runs: a program as it is, one built from source, or `make`.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use toolkit::StandIn;

use super::arguments::Arguments;
use super::{Failure, child, makefile};

pub(super) fn command(arguments: &Arguments, toolkit: &StandIn) -> Result<Command, Failure> {
    let program = Path::new(&arguments.program);
    let mut command = if StandIn::is_source(program) {
        let mut command = Command::new(build(arguments, toolkit)?);
        // Programs find their data beside themselves, and name themselves in their messages.
        command.arg0(Path::new(".").join(program).with_extension(""));
        command
    } else if arguments.more_sources.is_empty() && arguments.compiler_flags.is_empty() {
        Command::new(program)
    } else {
        let program = program.display();
        return Err(Failure::usage(format!(
            "--source, --nvcc, -I and -D are for a source file, and {program} is none"
        )));
    };

    let is_make = program.file_name().is_some_and(|name| name == "make" || name == "gmake");
    if let Some(text) = is_make.then(|| makefile::read(&arguments.program_arguments)).flatten() {
        if makefile::uses_toolkit(&text) {
            // The target may need no toolkit. If it does, nvcc tries again and says what is wrong.
            let _ = toolkit.fill();
        }
        // They come first, so that the user's own win.
        command.args(makefile::overrides(&text, toolkit.root()));
    }
    command.args(&arguments.program_arguments);
    Ok(command)
}

fn build(arguments: &Arguments, toolkit: &StandIn) -> Result<PathBuf, Failure> {
    let main = PathBuf::from(&arguments.program);
    main.metadata().map_err(|error| child::cannot_run(&main.display().to_string(), &error))?;
    let files: Vec<_> = [main].into_iter().chain(arguments.more_sources.iter().cloned()).collect();
    let (program, warnings) = toolkit.build_program(&files, &arguments.compiler_flags).map_err(|error| {
        let Failure(status, mut message) = error.into();
        if message.contains("undefined reference to `main'") {
            message += "\nA whole program needs `main`. To check a kernel alone, give it to a lesson with --kernel";
        } else if message.contains("undefined reference") && !message.contains("does not run on the emulator") {
            message +=
                "\nName each further file before the `--`, with --source FILE, and each library with --nvcc -lNAME";
        }
        Failure(status, message)
    })?;
    if !warnings.is_empty() {
        let _ = writeln!(io::stderr(), "{warnings}");
    }
    Ok(program)
}
