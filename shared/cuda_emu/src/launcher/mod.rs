//! `cuda_emu -- PROGRAM`: runs a program with this executable as its `libcuda`. Public only for src/main.rs.

mod arguments;
mod child;
pub(crate) mod journal;
mod report;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fmt};

use arguments::{Arguments, Request};
use journal::Journal;
use report::ReportFile;

use crate::{Options, library};

/// A check fired, and the program did not fail by itself.
const FOUND_A_BUG: u8 = 1;
/// The launcher could not do what it was asked.
const BAD_USAGE: u8 = 2;

/// Why the launcher stops, and its exit status.
struct Failure(u8, String);

impl Failure {
    fn usage(message: impl fmt::Display) -> Self {
        Self(BAD_USAGE, message.to_string())
    }
}

/// Makes the launcher's file, loaded as a library, the program's driver.
///
/// # Safety
/// The arguments must be `cuda_emu_table` and `cuda_emu_stubs` of a jump table that is not yet in use.
#[inline(never)]
pub unsafe fn serve(table: *mut usize, stubs: *const u8) {
    journal::find();
    // SAFETY: as above, and the launcher is linked so that it is never unloaded.
    unsafe { library::connect(table, stubs) }
}

/// The launcher's `main`.
#[inline(never)]
pub fn main() -> ExitCode {
    let outcome = arguments::parse(env::args_os().skip(1)).and_then(|request| match request {
        Request::Run(arguments) => run(&arguments),
        Request::Print(text) => writeln!(io::stdout(), "{text}").map(|()| 0).map_err(Failure::usage),
    });
    ExitCode::from(outcome.unwrap_or_else(|Failure(status, message)| {
        let _ = writeln!(io::stderr(), "cuda_emu: {message}");
        status
    }))
}

fn run(arguments: &Arguments) -> Result<u8, Failure> {
    // The program's first CUDA call would find a bad variable too, but could only answer with an error code.
    Options::from_env().map_err(Failure::usage)?;
    let report = arguments.report.as_deref().map(ReportFile::prepare).transpose()?;
    let in_scratch = |error| Failure::usage(format!("cannot work in {}: {error}", env::temp_dir().display()));
    let scratch = tempfile::Builder::new().prefix("cuda_emu-").tempdir().map_err(in_scratch)?;
    let folder = std::path::absolute(scratch.path()).map_err(in_scratch)?;
    let journal = Journal::create(&folder, report.is_some()).map_err(in_scratch)?;

    let mut command = Command::new(&arguments.program);
    command.args(&arguments.program_arguments).envs(arguments.variables.iter().map(|(name, value)| (name, value)));
    command.env("LD_LIBRARY_PATH", offer_driver(&folder).map_err(in_scratch)?).env(journal::VARIABLE, &folder);
    command.env("LD_PRELOAD", offer_runtime(&folder).map_err(in_scratch)?).env("ASAN_OPTIONS", allow_preload());
    let status = child::run(&mut command)?;

    let findings = journal.findings().map_err(in_scratch)?;
    if let Some(report) = report {
        report.write(journal.launches().map_err(in_scratch)?)?;
    }
    if findings == 0 {
        return Ok(status);
    }
    let noun = if findings == 1 { "finding" } else { "findings" };
    Err(Failure(if status == 0 { FOUND_A_BUG } else { status }, format!("{findings} {noun}")))
}

/// Links this executable into `folder` under the driver's names, and returns a library path that starts there.
fn offer_driver(folder: &Path) -> io::Result<OsString> {
    for name in ["libcuda.so", "libcuda.so.1"] {
        std::os::unix::fs::symlink(env::current_exe()?, folder.join(name))?;
    }
    let inherited = env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
    let folders = std::iter::once(folder.to_owned()).chain(inherited.iter().flat_map(env::split_paths));
    env::join_paths(folders).map_err(io::Error::other)
}

/// Writes the runtime's libraries into `folder`, and returns an `LD_PRELOAD` that ends with them. The library path is not
/// enough, because a program's RPATH comes before it.
fn offer_runtime(folder: &Path) -> io::Result<OsString> {
    let mut preloaded: Vec<_> = env::var_os("LD_PRELOAD").into_iter().collect();
    for (soname, image) in library::RUNTIMES {
        std::fs::write(folder.join(soname), image)?;
        // The loader would split such a path in two.
        if !folder.as_os_str().as_encoded_bytes().contains(&b' ') {
            preloaded.push(folder.join(soname).into());
        }
    }
    std::os::unix::fs::symlink(library::RUNTIMES[0].0, folder.join("libcudart.so"))?;
    Ok(preloaded.join(":".as_ref()))
}

/// AddressSanitizer stops a program in which another library is loaded before its own, unless told not to.
fn allow_preload() -> OsString {
    let mut options = OsString::from("verify_asan_link_order=0:");
    options.push(env::var_os("ASAN_OPTIONS").unwrap_or_default());
    options
}
