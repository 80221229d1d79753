//! The Python process that runs `server.py`. PyTorch takes seconds to load, so one process serves a whole run.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde::Deserialize;
use tempfile::TempDir;

use crate::{Error, Result};

/// Names the Python that has PyTorch.
const VARIABLE: &str = "CUDA_KERNELS_PYTHON";

pub(crate) struct Server {
    process: Child,
    replies: BufReader<ChildStdout>,
    folder: TempDir,
}

#[derive(Deserialize)]
struct Reply {
    ms: Option<f64>,
    unavailable: Option<String>,
    failure: Option<String>,
}

impl Server {
    pub fn start() -> Result<Self> {
        let python = std::env::var_os(VARIABLE).filter(|name| !name.is_empty());
        Self::start_with(python.as_deref().unwrap_or("python3".as_ref()), include_str!("server.py"))
    }

    fn start_with(python: &OsStr, program: &str) -> Result<Self> {
        let folder = tempfile::tempdir().map_err(no_room)?;
        let (path, log) = (folder.path().join("server.py"), File::create(folder.path().join("log")).map_err(no_room)?);
        fs::write(&path, program).map_err(no_room)?;
        let started = Command::new(python).arg(path).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn();
        let mut process = started.map_err(|error| {
            let name = Path::new(python).display();
            Error::unavailable(format!("needs PyTorch, and `{name}` does not start: {error}; {VARIABLE} names another"))
        })?;
        let replies = BufReader::new(process.stdout.take().ok_or_else(|| Error::failure("Python has no stdout"))?);
        let mut server = Self { process, replies, folder };
        // Whatever keeps it from greeting us is the installation's fault, and no rung's.
        server.reply().map_err(|error| Error::unavailable(error.to_string()))?;
        Ok(server)
    }

    /// Where arrays are handed over.
    pub fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Sends a request, and returns the milliseconds in its reply, if any.
    pub fn ask(&mut self, request: &serde_json::Value) -> Result<Option<f64>> {
        // If the process has ended, the missing reply will say why.
        let _ = self.process.stdin.as_mut().map(|stdin| stdin.write_all(format!("{request}\n").as_bytes()));
        self.reply()
    }

    fn reply(&mut self) -> Result<Option<f64>> {
        let mut line = String::new();
        match self.replies.read_line(&mut line).ok().and_then(|_| serde_json::from_str(&line).ok()) {
            Some(Reply { unavailable: Some(reason), .. }) => Err(Error::unavailable(reason)),
            Some(Reply { failure: Some(reason), .. }) => Err(Error::failure(reason)),
            Some(Reply { ms, .. }) => Ok(ms),
            None => {
                let log = fs::read(self.file("log")).unwrap_or_default();
                let last_words = String::from_utf8_lossy(&log).lines().last().unwrap_or("it said nothing").to_owned();
                Err(Error::failure(format!("Python stopped answering: {last_words}")))
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // It holds nothing worth the seconds that PyTorch takes to shut down.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

pub(crate) fn no_room(error: io::Error) -> Error {
    Error::unavailable(format!("needs a temporary folder to hand arrays to PyTorch: {error}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_missing_or_broken_python_is_unavailable_and_says_why() {
        let missing = Server::start_with("/no/python".as_ref(), "").err().unwrap();
        assert!(
            missing.kind() == ErrorKind::Unavailable && missing.to_string().contains("`/no/python` does not start")
        );
        let broken = Server::start_with("sh".as_ref(), "echo no torch >&2").err();
        assert_eq!(broken, Some(Error::unavailable("Python stopped answering: no torch")));
    }

    #[test]
    fn replies_become_times_skips_or_failures() {
        let script = r#"echo {}; for reply in '{"ms": 1.5}' '{"unavailable": "u"}' '{"failure": "f"}'; do
            read -r request; echo "$reply"; done; echo crashed >&2"#;
        let mut server = Server::start_with("sh".as_ref(), script).unwrap();
        let crashed = Error::failure("Python stopped answering: crashed");
        let expected = [Ok(Some(1.5)), Err(Error::unavailable("u")), Err(Error::failure("f")), Err(crashed)];
        assert_eq!([(); 4].map(|()| server.ask(&json!({"do": "time"}))), expected);
    }
}
