//! What the driver tells the program around it: progress, launches, findings and refusals.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once};

use emulator::Finding;

use crate::launcher::journal;
use crate::records::{self, LaunchRecord};
use crate::{Error, Options, lock, render};

/// Bugs remembered so that a kernel launched in a loop does not fill the terminal.
const REMEMBERED_BUGS: usize = 1024;

/// How far a running launch has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The kernel's name.
    pub kernel: &'a str,
    /// Blocks that have finished.
    pub blocks_done: u64,
    /// Blocks in the grid.
    pub blocks: u64,
}

type ProgressHook = Arc<dyn Fn(Progress<'_>) + Send + Sync>;

struct Monitor {
    options: Option<Options>,
    progress: Option<ProgressHook>,
    records: Vec<LaunchRecord>,
    printed_bugs: Vec<Finding>,
    refusal: Option<String>,
}

static MONITOR: Mutex<Monitor> =
    Mutex::new(Monitor { options: None, progress: None, records: Vec::new(), printed_bugs: Vec::new(), refusal: None });

/// Takes the launches that have run since the last call, oldest first.
pub fn take_launches() -> Vec<LaunchRecord> {
    crate::driver::report_trespasses();
    flush_printf();
    std::mem::take(&mut lock(&MONITOR).records)
}

static HAS_COPIED: AtomicBool = AtomicBool::new(false);

/// Whether anything has been copied to or from the host since the last call.
#[doc(hidden)]
pub fn take_host_copies() -> bool {
    HAS_COPIED.swap(false, Ordering::Relaxed)
}

pub(crate) fn copied_with_host() {
    HAS_COPIED.store(true, Ordering::Relaxed);
}

/// Takes the reason why the driver last refused a call, which says more than the error code can, such as
/// "cuLaunchKernel: a block of 1025x1x1 threads is beyond the limit of 1024".
pub fn take_refusal() -> Option<String> {
    lock(&MONITOR).refusal.take()
}

/// Calls `hook` as blocks finish, from any of the emulator's threads, in place of any earlier hook.
/// It must be quick, and must not call the driver.
pub fn on_progress(hook: impl Fn(Progress<'_>) + Send + Sync + 'static) {
    lock(&MONITOR).progress = Some(Arc::new(hook));
}

pub(crate) fn progress_hook() -> Option<ProgressHook> {
    lock(&MONITOR).progress.clone()
}

pub(crate) fn set_options(options: Options) {
    lock(&MONITOR).options = Some(options);
}

/// The options that `install` gave. Under the launcher nothing calls it, and the environment decides.
pub(crate) fn options() -> Result<Options, Error> {
    match &mut lock(&MONITOR).options {
        Some(options) => Ok(options.clone()),
        unset => Ok(unset.insert(Options::from_env()?).clone()),
    }
}

pub(crate) fn refused(reason: String) {
    let mut monitor = lock(&MONITOR);
    if monitor.options.as_ref().is_none_or(|options| options.print_findings) {
        let _ = writeln!(io::stderr(), "cuda_emu: {reason}");
    }
    monitor.refusal = Some(reason);
}

/// Prints and records a finished launch. Fails if the launcher could not be told.
pub(crate) fn launched(mut record: LaunchRecord, options: &Options) -> io::Result<()> {
    if !options.capture_printf {
        hold_printf(
            &std::mem::take(&mut record.outcome.printed),
            record.outcome.findings.iter().any(|finding| finding.fatal),
        );
    }
    let mut monitor = lock(&MONITOR);
    let warnings = record.outcome.warnings.iter().map(|warning| ("warning: ", warning));
    let findings = record.outcome.findings.iter().map(|finding| ("", finding));
    let mut new_findings = 0;
    for (label, finding) in warnings.chain(findings).filter(|_| options.print_findings) {
        if finding.fatal || !monitor.printed_bugs.iter().any(|known| records::is_same_bug(known, finding)) {
            journal::announce(&format!("{label}{}", with_short_names(finding)));
            new_findings += usize::from(label.is_empty());
            monitor.printed_bugs.truncate(REMEMBERED_BUGS);
            monitor.printed_bugs.insert(0, finding.clone());
        }
    }
    let told = journal::append(&record, new_findings);
    records::keep(&mut monitor.records, record);
    told
}

/// Prints and records a bug that belongs to no launch that ran.
pub(crate) fn found(finding: Finding) {
    let (kernel, mut outcome) = (finding.kernel.clone(), emulator::Outcome::default());
    outcome.findings.push(finding);
    let (grid, block, arguments) = ([0; 3], [0; 3], Vec::new());
    let record = LaunchRecord { kernel, grid, block, dynamic_shared_bytes: 0, arguments, launches: 0, outcome };
    if let Err(error) = launched(record, &options().unwrap_or_default()) {
        refused(format!("cannot report to the launcher: {error}"));
    }
}

/// A finding as text, with its files named as the launcher's user would name them.
fn with_short_names(finding: &Finding) -> String {
    let lines = finding.sites.iter().flat_map(|site| &site.location.source);
    lines.fold(render(finding), |text, line| {
        text.replace(&format!(" {line}"), &format!(" {}:{}", journal::short_name(&line.file), line.line))
    })
}

/// What kernels have printed. As on a GPU, it appears when the host next waits for the device.
static UNFLUSHED: Mutex<String> = Mutex::new(String::new());

fn hold_printf(text: &str, is_urgent: bool) {
    const HELD_BYTES: usize = 1 << 20;
    static AT_EXIT: Once = Once::new();
    if !text.is_empty() {
        // SAFETY: the function may be called at any time, and this library is never unloaded.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(flush_printf) });
        lock(&UNFLUSHED).push_str(text);
    }
    if is_urgent || lock(&UNFLUSHED).len() > HELD_BYTES {
        flush_printf();
    }
}

pub(crate) extern "C" fn flush_printf() {
    let text = std::mem::take(&mut *lock(&UNFLUSHED));
    if text.is_empty() {
        return;
    }
    // The host's own lines, from Rust or from C, come first. A closed stdout is no reason to fail the launch.
    // SAFETY: `fflush` takes null to mean every open stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    let mut stdout = io::stdout().lock();
    let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
}
