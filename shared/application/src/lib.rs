//! What the lessons with commands share: options, the device, progress, files, pictures and Ctrl-C.
//!
//! With no command, an application is a lesson like any other. A command does the real job.
//!
//! ```no_run
//! use application::Common;
//!
//! #[derive(clap::Subcommand)]
//! enum Command {
//!     /// Adds up 1 to N
//!     Count {
//!         n: u32,
//!         #[command(flatten)]
//!         common: Common,
//!     },
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     let as_a_lesson = || std::process::ExitCode::SUCCESS; // lesson::run!(...)
//!     application::main("counter", as_a_lesson, |Command::Count { n, common }| {
//!         let device = common.open()?;
//!         let x = device.gpu.upload(&(1..=n).map(|i| i as f32).collect::<Vec<_>>(), [n as usize])?;
//!         let mut total = device.gpu.zeros::<f32>([1])?;
//!         cuda_kernels::sum(&x).run(&device.gpu, &mut total)?;
//!         let total = device.gpu.download(&total)?[0];
//!         common.print(&format!("{total}\n"))?;
//!         common.report(&device, serde_json::json!({ "total": total }))
//!     })
//! }
//! ```

mod common;
pub mod files;
mod film;
pub mod interrupt;
mod own_stream;
#[doc(hidden)]
pub mod testing;
mod trials;
pub mod values;

use std::process::ExitCode;

use clap::Subcommand;
pub use common::{Common, Device};
pub use film::Film;
pub use lesson::plot::{Chart, Curve};
use lesson::{Result, parts};
pub use own_stream::{OwnStream, capture};
pub use trials::fastest;

/// The whole of an application's `main`. If the first argument is a word, `obey` gets that command. Otherwise the
/// program runs `as_a_lesson`.
pub fn main<Command: Subcommand>(
    name: &'static str,
    as_a_lesson: impl FnOnce() -> ExitCode,
    obey: impl FnOnce(Command) -> Result<()>,
) -> ExitCode {
    let mut parser = Command::augment_subcommands(clap::Command::new(name)).subcommand_required(true);
    let first = std::env::args_os().nth(1).unwrap_or_default().to_string_lossy().into_owned();
    if first.is_empty() || first.starts_with('-') {
        let status = as_a_lesson();
        if first == "--help" || first == "-h" {
            let list = parser.help_template("{subcommands}").render_help();
            let _ = parts::print(&format!("\nCommands, each with a --help of its own:\n{list}"));
        }
        return status;
    }

    parts::hold_back_panics();
    let command = Command::from_arg_matches(&parser.get_matches_mut()).unwrap_or_else(|error| error.exit());
    let outcome = parts::without_panic(|| obey(command).and_then(|()| common::no_findings()));
    parts::end_activity();
    match outcome {
        Ok(()) if interrupt::is_asked() => ExitCode::from(interrupt::STATUS),
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say(&format!("error: {}", error.to_string().trim_end()));
            ExitCode::from(error.kind().exit_status())
        }
    }
}

/// Writes a line to stderr.
pub fn say(line: &str) {
    parts::end_activity();
    parts::tell(&format!("{line}\n"));
}

/// Names what is being done. If it takes long, stderr shows that, until the next [`say`] or [`Common::print`].
pub fn doing(what: impl Into<String>) {
    parts::begin_activity(what.into());
}
