//! The emulator in a Rust project's tests.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use emulator::{Counters, Finding};

use crate::{LaunchRecord, Options, install, lock, recover, render, take_launches, take_refusal};

/// The process has one device, and cargo runs tests on parallel threads, so they take turns.
static TURN: Mutex<()> = Mutex::new(());

thread_local! {
    static HAS_TURN: Cell<bool> = const { Cell::new(false) };
}

/// What a closure did on the emulator.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Observed<T> {
    /// What it returned.
    pub value: T,
    /// Its launches, oldest first.
    pub launches: Vec<LaunchRecord>,
}

impl<T> Observed<T> {
    /// The counts of all its launches together.
    pub fn counters(&self) -> Counters {
        let mut total = Counters::default();
        self.launches.iter().for_each(|launch| total += launch.outcome.counters);
        total
    }

    /// The bugs that the checks found.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.launches.iter().flat_map(|launch| &launch.outcome.findings)
    }
}

/// Runs `body` with the emulator as its GPU, and panics with the report if a check finds a bug or `body` returns an
/// error. Options come from the `CUDA_EMU_*` variables.
///
/// Calls on different threads take turns, so each sees only its own launches and faults, provided that every test
/// of the binary that uses CUDA does so inside `test` or [`observe`].
#[track_caller]
pub fn test<T>(body: impl FnOnce() -> Result<T, Box<dyn std::error::Error>>) -> Observed<T> {
    let options = Options::from_env().unwrap_or_else(|error| panic!("{error}"));
    let observed = observe(options, || body().map_err(|error| (error, take_refusal())));
    let report: String = observed.findings().map(render).collect();
    assert!(report.is_empty(), "the emulator found a bug:\n{report}");
    match observed.value {
        Ok(value) => Observed { value, launches: observed.launches },
        Err((error, None)) => panic!("{error}"),
        Err((error, Some(refusal))) => panic!("{error}\nthe last call refused was {refusal}"),
    }
}

/// As [`test`], but takes options and judges nothing: for a test that expects a finding or an error.
#[track_caller]
pub fn observe<T>(options: Options, body: impl FnOnce() -> T) -> Observed<T> {
    assert!(!HAS_TURN.get(), "cuda_emu::test and cuda_emu::observe cannot be nested");
    let _turn = lock(&TURN);
    let captures_printf = options.capture_printf;
    install(Options { print_findings: false, capture_printf: true, ..options })
        .unwrap_or_else(|error| panic!("{error}"));
    take_launches();
    take_refusal();

    HAS_TURN.set(true);
    let value = panic::catch_unwind(AssertUnwindSafe(body));
    HAS_TURN.set(false);
    recover();

    let launches = take_launches();
    // Only the print macros reach the output that cargo keeps for each test.
    launches.iter().filter(|_| !captures_printf).for_each(|launch| print!("{}", launch.outcome.printed));
    match value {
        Ok(value) => Observed { value, launches },
        Err(payload) => {
            // An `unwrap` of a bare error code is the usual cause, so say what lay behind the code.
            Observed { value: (), launches }.findings().for_each(|finding| eprint!("{}", render(finding)));
            take_refusal().inspect(|refusal| eprintln!("the last call refused was {refusal}"));
            panic::resume_unwind(payload)
        }
    }
}
