//! Runs another tool, and loads the code that it makes.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use cudarc::driver::CudaFunction;
use cudarc::nvrtc::Ptx;
use lesson::{Error, Result, Run};
use serde::de::DeserializeOwned;
use tempfile::TempDir;
use toolkit::Source;

/// The exit status by which one of our scripts says that this machine lacks something. Its last line is the reason.
const UNAVAILABLE: i32 = 3;

/// The Python that has the tools.
pub fn python() -> OsString {
    std::env::var_os("CUDA_KERNELS_PYTHON").filter(|name| !name.is_empty()).unwrap_or("python3".into())
}

/// A temporary folder, in which a tool finds its files.
pub struct Folder(TempDir);

impl Folder {
    /// An empty one.
    pub fn new() -> Result<Self> {
        tempfile::tempdir().map(Self).map_err(no_room)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Adds a file, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path().join(name);
        fs::write(&path, contents).map_err(no_room).map(|()| path)
    }

    /// Adds a kernel's source, which the emulator can then quote.
    pub fn add_source(&self, source: &Source) -> Result<PathBuf> {
        let name = Path::new(source.name()).file_name().unwrap_or_default().to_string_lossy();
        cuda_emu::register_source(name.clone(), source.text());
        self.write(&name, source.text())
    }

    /// A tool's message, with its files called by their names alone.
    pub fn shorten(&self, message: &[u8]) -> String {
        String::from_utf8_lossy(message).replace(&format!("{}/", self.path().display()), "").trim_end().to_owned()
    }

    /// Runs Python here. `needed` is what the row needs, for when Python itself is missing.
    pub fn run_python(&self, command: &mut Command, needed: &str) -> Result<Output> {
        let output = command.stdin(Stdio::null()).output().map_err(|error| {
            let python = python();
            let python = Path::new(&python).display();
            Error::unavailable(format!("needs {needed}; `{python}` does not start: {error}"))
        })?;
        if output.status.code() == Some(UNAVAILABLE) {
            let said = self.shorten(&output.stdout);
            return Err(Error::unavailable(said.lines().last().unwrap_or_default()));
        }
        Ok(output)
    }

    /// What a script has left in `reply.json`. If there is none it has failed, and `stderr` says why.
    pub fn reply<T: DeserializeOwned>(&self, stderr: &[u8]) -> Result<T, String> {
        let text = fs::read(self.path().join("reply.json")).map_err(|_| self.shorten(stderr))?;
        serde_json::from_slice(&text).map_err(|error| error.to_string())
    }
}

fn no_room(error: std::io::Error) -> Error {
    Error::unavailable(format!("needs a temporary folder: {error}"))
}

/// The error for a source that its tool turns down. It is the user's input if it is their file.
pub fn rejected(run: &Run, source: &Source, log: &str) -> Error {
    let message = format!("{} does not compile:\n{log}", source.name());
    if run.is_replaced() { Error::input(message) } else { Error::failure(message) }
}

/// Loads a kernel from PTX or a cubin.
pub fn load(run: &Run, code: Ptx, name: &str) -> Result<CudaFunction> {
    Ok(run.stream().context().load_module(code)?.load_function(name)?)
}

/// 90 for an H100.
pub fn capability(run: &Run) -> Result<i32> {
    let (major, minor) = run.stream().context().compute_capability()?;
    Ok(10 * major + minor)
}
