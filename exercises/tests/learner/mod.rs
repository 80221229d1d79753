//! Somebody with a folder of their own.

use std::path::PathBuf;
use std::process::Command;

pub struct Learner {
    folder: tempfile::TempDir,
    /// It doubles the compiling, so only the tests that need it have it.
    pub has_debug_build: bool,
}

impl Learner {
    pub fn new() -> Self {
        Self { folder: tempfile::Builder::new().prefix("my exercises").tempdir().unwrap(), has_debug_build: false }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, exercise: &str, text: &str) {
        std::fs::write(self.path(&format!("{exercise}.cu")), text).unwrap();
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_exercises"));
        command.env("CUDA_KERNELS_DEBUG_BUILD", if self.has_debug_build { "1" } else { "0" });
        // The compiler's cache goes by a file's path, which is then the same for every learner.
        command.current_dir(self.folder.path()).args(["--folder", "."]).env("CUDA_KERNELS_DEVICE", "emulator");
        command
    }

    /// The exit status, and all that was said.
    pub fn run(&self, arguments: &[&str]) -> (i32, String) {
        let output = self.command().args(arguments).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }
}
