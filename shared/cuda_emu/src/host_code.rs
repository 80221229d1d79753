//! The line of the program's host code that made a call, where the program was built with `-g`.

use std::backtrace::Backtrace;
use std::sync::Arc;

use emulator::SourceLine;

/// Parts of the paths of code that stands between the program and the emulator.
const NOT_THE_PROGRAM: [&str; 10] = [
    "cuda_emu/src/",
    "/rustc/",
    "/cudarc-",
    "/cccl/",
    "/thrust/",
    "/cub/",
    "/include/c++/",
    "/include/cuda_",
    "/include/crt/",
    ".cudafe1.",
];

/// A call's stack. It is quick to take, and is looked up in the debugging information only for a report.
#[derive(Clone)]
pub(crate) struct Caller(Arc<Backtrace>);

impl Caller {
    pub fn here() -> Self {
        Self(Arc::new(Backtrace::force_capture()))
    }

    /// The innermost line that is the program's own.
    pub fn line(&self) -> Option<SourceLine> {
        // The standard library gives its frames only as text: a line with the function, then `at FILE:LINE[:COLUMN]`.
        let text = self.0.to_string();
        let mut places = text.lines().filter_map(|line| source_line(line.trim_start().strip_prefix("at ")?));
        let is_own = |SourceLine { file, .. }: &SourceLine| {
            !NOT_THE_PROGRAM.iter().any(|part| file.contains(part)) && std::path::Path::new(file).is_file()
        };
        // The function that nvcc writes for a launch has the line of the kernel, and is called by the launch itself.
        let is_launch = text.contains("__device_stub_");
        let after_stub = || text.rsplit_once("__device_stub_").map(|(_, rest)| rest).unwrap_or_default();
        if is_launch {
            let callers = after_stub().lines().filter_map(|line| source_line(line.trim_start().strip_prefix("at ")?));
            return callers.skip(2).find(is_own);
        }
        places.find(is_own)
    }
}

fn source_line(place: &str) -> Option<SourceLine> {
    fn split(text: &str) -> Option<(&str, u32)> {
        text.rsplit_once(':').and_then(|(before, number)| Some((before, number.parse().ok()?)))
    }
    let last = split(place)?;
    let (file, line) = split(last.0).unwrap_or(last);
    Some(SourceLine { file: file.trim_start_matches("./").to_owned(), line })
}
