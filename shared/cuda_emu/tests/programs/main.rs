//! The launcher as its users meet it: with source files, Makefiles, CMake projects and Python packages.

mod building;
mod cards;
mod clients;
mod projects;
mod refusals;
mod reports;
mod runtime;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");

/// Prints `VALUE`, which a kernel wrote.
const PRINTS_VALUE: &str = r#"#include <cstdio>
__global__ void fill(int* x) { *x = VALUE; }
int main() {
    int *x, value = 0;
    cudaMalloc(&x, 4);
    fill<<<1, 1>>>(x);
    cudaMemcpy(&value, x, 4, cudaMemcpyDeviceToHost);
    printf("%d\n", value);
}
"#;

/// A user's folder.
struct Project(TempDir);

#[derive(Debug)]
struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Project {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: impl AsRef<Path>, text: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    fn launcher(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cuda_emu"));
        command.current_dir(&self.0).env("PYTHONDONTWRITEBYTECODE", "1");
        command
    }

    fn run(&self, line: &str) -> Ran {
        self.run_with(line.split(' '))
    }

    fn run_with(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Ran {
        Ran::from(self.launcher().args(arguments))
    }
}

impl From<&mut Command> for Ran {
    fn from(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code().unwrap(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    /// It ended with `status`, and said each of `parts` on stderr.
    #[track_caller]
    fn says(&self, status: i32, parts: &[&str]) -> &Self {
        let missing: Vec<_> = parts.iter().filter(|part| !self.stderr.contains(*part)).collect();
        assert!(
            self.status == status && missing.is_empty(),
            "{}, without {missing:?}:\n{}{}",
            self.status,
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    fn prints(&self, text: &str) {
        assert!(self.says(0, &[]).stdout.ends_with(text), "{self:#?}");
    }
}
