//! Runs the lesson on the emulator, as a user would. This is also where the command line of every lesson is tested.

mod bad_input;
mod npy_files;
mod own_kernel;
mod reports;

use lesson::testing::{self, Finished};
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_tiled_matmul");

lesson::standard_tests!(BINARY);

/// An empty folder to run the lesson in.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.0.path().join(name), contents).unwrap();
        self
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    fn file_count(&self) -> usize {
        self.0.path().read_dir().unwrap().count()
    }

    fn command(&self, line: &str) -> std::process::Command {
        let mut command = testing::command(BINARY);
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command
    }

    fn run(&self, line: &str) -> Finished {
        Finished::of(&mut self.command(line))
    }
}
