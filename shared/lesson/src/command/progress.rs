//! Says on stderr what a long run is doing: one line that is rewritten on a terminal, else a line now and then.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::console;

/// How long to wait before the first report, and between reports.
const ON_A_TERMINAL: [Duration; 2] = [Duration::from_millis(500), Duration::from_millis(200)];
const IN_A_LOG: [Duration; 2] = [Duration::from_secs(4), Duration::from_secs(3)];
const ERASE_LINE: &str = "\r\x1b[K";

struct Activity {
    what: String,
    on_screen: bool,
}

static ACTIVITY: Mutex<Option<Activity>> = Mutex::new(None);
static BLOCKS: [AtomicU64; 2] = [AtomicU64::new(0), AtomicU64::new(0)];

/// Names what is being done from now on.
pub fn begin(what: String) {
    static TICKER: Once = Once::new();
    TICKER.call_once(|| drop(thread::Builder::new().spawn(tick)));
    end();
    blocks(0, 0);
    *activity() = Some(Activity { what, on_screen: false });
}

/// Falls silent, and clears the line for other text.
pub fn end() {
    if activity().take().is_some_and(|activity| activity.on_screen) {
        console::tell(ERASE_LINE);
    }
}

/// Records how far the emulator's launch has come.
pub(crate) fn blocks(done: u64, all: u64) {
    BLOCKS[0].store(done, Relaxed);
    BLOCKS[1].store(all, Relaxed);
}

fn activity() -> MutexGuard<'static, Option<Activity>> {
    ACTIVITY.lock().unwrap_or_else(PoisonError::into_inner)
}

fn tick() {
    let terminal = io::stderr().is_terminal();
    let (start, [first_wait, wait]) = (Instant::now(), if terminal { ON_A_TERMINAL } else { IN_A_LOG });
    thread::sleep(first_wait);
    loop {
        if let Some(activity) = &mut *activity() {
            let blocks = match BLOCKS.each_ref().map(|count| count.load(Relaxed)) {
                [_, 0] => String::new(),
                [done, all] => format!(": {done} of {all} blocks ({}%)", done.saturating_mul(100) / all),
            };
            let line = format!("[{} s] {}{blocks}", start.elapsed().as_secs(), activity.what);
            console::tell(&if terminal { format!("{ERASE_LINE}{line}") } else { line + "\n" });
            activity.on_screen = terminal;
        }
        thread::sleep(wait);
    }
}
