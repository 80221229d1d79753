//! The line of the program's host code that made a call, where the program was built with `-g`.

use std::backtrace::Backtrace;
use std::path::Path;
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

    /// In a signal's handler: the stack of the instruction that faulted.
    pub fn of_fault(context: &mut libc::ucontext_t) -> Self {
        #[cfg(target_arch = "x86_64")]
        let counter = &raw mut context.uc_mcontext.gregs[libc::REG_RIP as usize];
        #[cfg(target_arch = "aarch64")]
        let counter = &raw mut context.uc_mcontext.pc;
        // Every address in a stack is taken to follow its instruction, as a return address does, but this one does not.
        // SAFETY: it is the saved register, and is put back before the handler returns. Only the unwinder reads it.
        unsafe {
            counter.write_volatile(*counter + 1);
            let caller = Self::here();
            counter.write_volatile(*counter - 1);
            caller
        }
    }

    /// The innermost line that is the program's own. `kernel` is the name of the one that the call launched, if any.
    pub fn line(&self, kernel: &str) -> Option<SourceLine> {
        // The standard library gives frames only as text: a line with the function, then `at FILE:LINE[:COLUMN]`.
        let text = format!("{:#}", self.0);
        let frames = text.lines().zip(text.lines().skip(1));
        let frames = frames.filter_map(|(function, place)| Some((function, place.trim_start().strip_prefix("at ")?)));

        // For a launch, nvcc writes a stub and a host function of the kernel's name, which have the kernel's line.
        let is_nvccs = |function: &str| function.contains("__device_stub_") || bare_name(function) == bare_name(kernel);
        let mut lines = frames.filter(|(function, _)| !is_nvccs(function)).filter_map(|(_, place)| source_line(place));
        lines.find(|SourceLine { file, .. }| {
            !NOT_THE_PROGRAM.iter().any(|part| file.contains(part)) && Path::new(file).is_file()
        })
    }
}

/// `scale` for `maths::scale<float>`, mangled or not, and whatever stands before it in a frame's line.
fn bare_name(function: &str) -> String {
    let name = emulator::demangle(function.rsplit(" - ").next().unwrap_or_default().trim());
    name.split('<').next().and_then(|path| path.rsplit([':', ' ']).next()).unwrap_or_default().to_owned()
}

fn source_line(place: &str) -> Option<SourceLine> {
    fn split(text: &str) -> Option<(&str, u32)> {
        text.rsplit_once(':').and_then(|(before, number)| Some((before, number.parse().ok()?)))
    }
    let last = split(place)?;
    let (file, line) = split(last.0).unwrap_or(last);
    Some(SourceLine { file: file.to_owned(), line })
}
