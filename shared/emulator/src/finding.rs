//! What the checks report, and how a report reads.

use std::fmt::{self, Write};

/// The kind of bug that a check found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum FindingKind {
    /// An access outside the allocation or variable that the address belongs to.
    OutOfBounds,
    /// An access to an allocation that was freed.
    UseAfterFree,
    /// An address that is no multiple of the access's size.
    Misaligned,
    /// A value that nothing wrote was used: from memory, a variable, or a lane that took no part in a shuffle.
    Uninitialized,
    /// Two accesses to one place, one of them a write, with nothing to order them.
    Race,
    /// Every thread that is left waits for another.
    Deadlock,
    /// The kernel was still running when its budget ran out.
    EndlessLoop,
    /// A device `assert` failed.
    Assertion,
    /// The kernel ran `trap`.
    Trap,
    /// Calls nested deeper than a thread's stack holds.
    StackOverflow,
    /// An instruction used in a way that PTX forbids, such as a shuffle whose mask leaves out the calling lane.
    IllegalInstruction,
    /// Lanes of one warp waited at different `__syncthreads()`.
    DivergentBarrier,
    /// Some threads exited without reaching a barrier. This is only ever a warning.
    SkippedBarrier,
    /// A launch was refused, and the program never asked for the error.
    UncheckedLaunchError,
    /// A thread exited with a `cp.async` in flight. This is only ever a warning.
    UnfinishedCopy,
    /// A block read what another had handed over, with no fence after it saw the flag, in a way that works on today's GPUs.
    /// This is only ever a warning.
    MissingFence,
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OutOfBounds => "out of bounds",
            Self::UseAfterFree => "use after free",
            Self::Misaligned => "misaligned",
            Self::Uninitialized => "uninitialized",
            Self::Race => "race",
            Self::Deadlock => "deadlock",
            Self::EndlessLoop => "endless loop",
            Self::Assertion => "assertion failed",
            Self::Trap => "trap",
            Self::StackOverflow => "stack overflow",
            Self::IllegalInstruction => "illegal instruction",
            Self::DivergentBarrier => "divergent barrier",
            Self::SkippedBarrier => "skipped barrier",
            Self::UncheckedLaunchError => "unchecked launch error",
            Self::UnfinishedCopy => "unfinished copy",
            Self::MissingFence => "missing fence",
        })
    }
}

/// A function's name as its source spells it: `scale<float>` for `_Z5scaleIfEvPT_`. Any other name is left as it is.
pub fn demangle(name: &str) -> String {
    // With `-rdc=true`, a static function's name starts with the length of its file's identity, and that identity.
    let of_static = name.strip_prefix("__nv_static_").and_then(|rest| rest.split_once('_'));
    let name = of_static.and_then(|(length, rest)| rest.get(length.parse::<usize>().ok()? + 1..)).unwrap_or(name);
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"));
    let Some(text) = symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok()) else {
        return name.to_owned();
    };
    // Numba adds the script's module, and long tags that stand for its options.
    let mut parts = text.trim_start_matches("__main__::").split("[abi:");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| text + part.split_once(']').map_or(part, |(_, rest)| rest))
}

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SourceLine {
    /// The file, as the compiler named it.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Where an instruction came from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// Its source line, then the lines that this was inlined into, without NVIDIA's headers.
    /// Empty for PTX that has no line information.
    pub source: Vec<SourceLine>,
    /// Its line in the PTX text, counted from 1.
    pub ptx_line: u32,
    /// The statement that starts that line.
    pub ptx_text: String,
}

/// One thread's part in a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// What the thread did, such as "writes" or "waits at a barrier".
    pub action: String,
    /// Where it did so.
    pub location: Location,
    /// Its `blockIdx`.
    pub block: [u32; 3],
    /// Its `threadIdx`.
    pub thread: [u32; 3],
    /// False for the part of a whole launch, a copy or the host, whose `block` and `thread` are zeros.
    pub is_one_thread: bool,
}

impl Site {
    /// The part of a whole launch.
    pub fn of_launch(action: String, location: Location) -> Self {
        Self { action, location, block: [0; 3], thread: [0; 3], is_one_thread: false }
    }

    /// The part of a copy, or of the host's own code. Its PTX line is 0.
    pub fn on_host(action: impl Into<String>, line: Option<SourceLine>) -> Self {
        let location = Location { source: line.into_iter().collect(), ptx_line: 0, ptx_text: String::new() };
        Self::of_launch(action.into(), location)
    }
}

/// A bug in a kernel. A bug that many threads meet on one line is reported once.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The kind of bug.
    pub kind: FindingKind,
    /// Whether it ended the launch, as a trap on a GPU does.
    pub fatal: bool,
    /// The kernel's name in the PTX.
    pub kernel: String,
    /// What happened, in a sentence.
    pub message: String,
    /// The threads involved: two for a race, one for each waiting place in a deadlock, else one.
    pub sites: Vec<Site>,
    /// The usual cure.
    pub hint: &'static str,
}

impl Finding {
    /// A bug that shows outside a kernel's own run, and ends nothing. `kernel` is empty if none is involved.
    pub fn new(kind: FindingKind, kernel: String, message: String, sites: Vec<Site>) -> Self {
        Self { kind, fatal: false, kernel, message, sites, hint: crate::run::hints::usual(kind) }
    }

    /// The report as text. `text_of` gives a source line's text; where it cannot, the PTX instruction is quoted.
    pub fn render(&self, text_of: &dyn Fn(&SourceLine) -> Option<String>) -> String {
        let within =
            if self.kernel.is_empty() { String::new() } else { format!(" in kernel `{}`", demangle(&self.kernel)) };
        let mut report = format!("{}{within}: {}\n", self.kind, self.message);
        for Site { action, location, block: [bx, by, bz], thread: [tx, ty, tz], is_one_thread } in &self.sites {
            let (line, is_in_ptx) = (location.source.first(), location.ptx_line != 0);
            let place = line.map(|line| format!("{line}: "));
            let place = place.or(is_in_ptx.then(|| format!("PTX line {}: ", location.ptx_line))).unwrap_or_default();
            let who = is_one_thread.then(|| format!("block ({bx}, {by}, {bz}), thread ({tx}, {ty}, {tz}) "));
            let _ = writeln!(report, "  {place}{}{action}", who.unwrap_or_default());
            if let Some(text) = line.and_then(text_of).or(is_in_ptx.then(|| location.ptx_text.clone())) {
                let _ = writeln!(report, "      {}", text.trim());
            }
            for caller in location.source.iter().skip(1) {
                let text = text_of(caller).map(|text| format!(": {}", text.trim())).unwrap_or_default();
                let _ = writeln!(report, "    called from {caller}{text}");
            }
        }
        let _ = writeln!(report, "  hint: {}", self.hint);
        report
    }
}
