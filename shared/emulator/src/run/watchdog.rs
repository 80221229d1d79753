//! Tells an endless loop from a long one.
//!
//! The budget starts again whenever a block finishes, or a loop makes `progress`.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use super::Fallible;
use super::interpreter::Interpreter;
use crate::device::DEFAULT_BUDGET;
use crate::lanes::{Mask, first_lane};
use crate::program::Pc;

/// The processor time that the default budget may take, since a `printf` or an atomic costs as much as hundreds of adds.
const PROCESSOR_SECONDS: f64 = 6.0;
/// On a busy machine it ends after this long by the clock, if it has had a third of its processor time.
const CLOCK_SECONDS: f64 = 10.0;
/// A loop that seems to be at work has this long, by either measure.
const PATIENT_SECONDS: f64 = 15.0;
/// The shares of the budget after which loops are watched for progress, may earn patience, and may be blamed.
const WATCH_FROM: f64 = 1.0 / 32.0;
const PATIENT_FROM: f64 = 1.0 / 2.0;
const BLAME_FROM: f64 = 7.0 / 8.0;
/// Instructions between two looks at the clock.
const LOOK_EVERY: u64 = 1 << 13;

/// A backward branch that was taken. The greater one is the outer loop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Loop {
    depth: Reverse<u32>,
    length: Pc,
    pc: Pc,
    block_and_thread: Reverse<(u64, usize)>,
}

/// What one host thread has spent since it last made progress.
#[derive(Default)]
pub(super) struct Watchdog {
    pub is_watching: bool,
    instructions: u64,
    next_look: u64,
    since: Option<(Duration, Instant)>,
    /// The share of the time that was gone at the last look.
    time_spent: f64,
    /// The same for the budget as a whole.
    spent: f64,
    /// Whether only time counts, and more of it.
    is_patient: bool,
    suspect: Option<Loop>,
}

impl Watchdog {
    pub fn start_again(&mut self) {
        *self = Self { is_watching: true, ..Self::default() };
    }

    /// A loop seems to be at work. Early on that says little, since it may yet turn out to go in circles.
    pub fn note_work(&mut self) {
        self.is_patient |= self.spent >= PATIENT_FROM;
    }
}

fn processor_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid to write.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

impl Interpreter<'_> {
    /// `lanes` go round a loop of `length` instructions, or make a call.
    #[inline(always)]
    pub(super) fn spend_budget(&mut self, length: Pc, lanes: Mask) -> Fallible {
        let watchdog = &mut self.worker.watchdog;
        watchdog.instructions += self.block.executed - std::mem::replace(&mut self.block.charged, self.block.executed);
        if watchdog.instructions < LOOK_EVERY.min(self.grid.settings.budget / 2) {
            Ok(())
        } else {
            self.look(length, lanes)
        }
    }

    /// Of the loops that still go round at the end of the budget, the outermost is the one that never ends.
    #[inline(never)]
    fn look(&mut self, length: Pc, lanes: Mask) -> Fallible {
        let (budget, thread) = (self.grid.settings.budget, self.thread(first_lane(lanes)));
        let watchdog = &mut self.worker.watchdog;
        let counted = if watchdog.is_patient { 0.0 } else { watchdog.instructions as f64 / budget as f64 };
        // A budget that was lowered is a plain limit on instructions.
        if budget >= DEFAULT_BUDGET && watchdog.instructions >= watchdog.next_look {
            let now = processor_time();
            let (then, instant) = *watchdog.since.get_or_insert_with(|| (now, Instant::now()));
            let worked = now.saturating_sub(then).as_secs_f64() / PROCESSOR_SECONDS;
            let waited =
                instant.elapsed().as_secs_f64() / if watchdog.is_patient { PATIENT_SECONDS } else { CLOCK_SECONDS };
            let share = if watchdog.is_patient { worked * PROCESSOR_SECONDS / PATIENT_SECONDS } else { worked };
            watchdog.time_spent = share.max(waited.min(3.0 * worked)) * DEFAULT_BUDGET as f64 / budget as f64;
            watchdog.next_look = watchdog.instructions + LOOK_EVERY;
            watchdog.is_watching |= counted.max(watchdog.time_spent) >= WATCH_FROM;
        }
        let spent = counted.max(watchdog.time_spent);
        watchdog.spent = spent;
        if spent < BLAME_FROM {
            watchdog.suspect = None;
            return Ok(());
        }
        let block_and_thread = Reverse((self.block.index, thread));
        let here = Loop { depth: Reverse(self.frame.depth), length, pc: self.pc, block_and_thread };
        let suspect = *watchdog.suspect.insert(watchdog.suspect.map_or(here, |suspect| suspect.max(here)));
        let Reverse((block, thread)) = suspect.block_and_thread;
        if spent < 1.0 { Ok(()) } else { Err(self.grid.endless_loop(block, thread, suspect.pc, watchdog.is_patient)) }
    }
}
