//! How the emulated device behaves, and the environment variables that say so.

use std::ops::RangeInclusive;

use emulator::Card;

use crate::Error;

pub(crate) const CARD: &str = "CUDA_EMU_CARD";
pub(crate) const CHECKS: &str = "CUDA_EMU_CHECKS";
pub(crate) const STRICT: &str = "CUDA_EMU_STRICT";
pub(crate) const BUDGET: &str = "CUDA_EMU_BUDGET";
pub(crate) const THREADS: &str = "CUDA_EMU_THREADS";
const MULTIPROCESSORS: &str = "CUDA_EMU_SMS";
const MEMORY_MB: &str = "CUDA_EMU_MEMORY_MB";

pub(crate) const BUDGET_RANGE: RangeInclusive<u64> = 1..=u64::MAX;
pub(crate) const THREADS_RANGE: RangeInclusive<u64> = 1..=1024;

/// How the emulated device behaves. Start from [`Options::from_env`] or the default, and set fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The GPU that it stands in for (`CUDA_EMU_CARD`), an A100 by default. [`as_card`](Self::as_card) sets its SMs too.
    pub card: &'static Card,
    /// Look for races, undefined values and misused barriers (`CUDA_EMU_CHECKS`, 0 or 1). The other checks are always on.
    pub checks: bool,
    /// Take warnings for findings, so that they fail a run (`CUDA_EMU_STRICT`, 0 or 1). Off by default.
    pub strict: bool,
    /// Warp instructions that may run without progress before that is taken for an endless loop (`CUDA_EMU_BUDGET`).
    pub budget: u64,
    /// Host threads that run blocks (`CUDA_EMU_THREADS`). The default is every core.
    pub threads: usize,
    /// Bytes of device memory (`CUDA_EMU_MEMORY_MB`, in MiB). Fixed once the device is in use.
    pub memory: usize,
    /// The SMs that the device says it has (`CUDA_EMU_SMS`); the card's by default. Host code that sizes its grid by
    /// them gives the emulator less to do with fewer. They also bound a cooperative launch.
    pub multiprocessors: u32,
    /// Write findings, and the reason for each refused call, to stderr as they happen. On by default.
    pub print_findings: bool,
    /// Keep device `printf` in each record's `outcome.printed`, and off stdout. Off by default.
    pub capture_printf: bool,
    /// Give each launch a profile, from which to estimate its time on this card.
    #[doc(hidden)]
    pub estimate_for: Option<&'static Card>,
}

impl Default for Options {
    fn default() -> Self {
        let emulator::Settings { card, checks, budget, threads, memory, .. } = emulator::Settings::default();
        Self {
            card,
            checks,
            strict: false,
            budget,
            threads,
            memory,
            multiprocessors: card.multiprocessors,
            print_findings: true,
            capture_printf: false,
            estimate_for: None,
        }
    }
}

impl Options {
    /// The defaults, changed by whichever `CUDA_EMU_*` variables are set.
    pub fn from_env() -> Result<Self, Error> {
        let named = std::env::var_os(CARD).filter(|name| !name.is_empty());
        let card = named.map_or(Ok(Card::A100), |name| card(CARD, &name.to_string_lossy()))?;
        let default = Self::default().as_card(card);
        Ok(Self {
            checks: variable(CHECKS, 0..=1)?.map_or(default.checks, |on| on == 1),
            strict: variable(STRICT, 0..=1)? == Some(1),
            budget: variable(BUDGET, BUDGET_RANGE)?.unwrap_or(default.budget),
            threads: variable(THREADS, THREADS_RANGE)?.map_or(default.threads, |threads| threads as usize),
            memory: variable(MEMORY_MB, 1..=1 << 20)?.map_or(default.memory, |mib| (mib as usize) << 20),
            multiprocessors: variable(MULTIPROCESSORS, 1..=1024)?.map_or(default.multiprocessors, |sms| sms as u32),
            ..default
        })
    }

    /// The same, as `card` and with its SMs: `options.as_card("h100".parse()?)`.
    pub fn as_card(self, card: &'static Card) -> Self {
        Self { card, multiprocessors: card.multiprocessors, ..self }
    }

    /// Sets what may change from one launch to the next.
    pub(crate) fn apply_to(&self, settings: &mut emulator::Settings) {
        settings.card = self.card;
        settings.checks = self.checks;
        settings.budget = self.budget;
        settings.threads = self.threads.max(1);
        settings.multiprocessors = self.multiprocessors;
    }
}

fn variable(name: &str, range: RangeInclusive<u64>) -> Result<Option<u64>, Error> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty());
    value.map(|value| number(name, &value.to_string_lossy(), range)).transpose()
}

/// What compiles for `card`.
pub(crate) fn target_of(card: &Card) -> toolkit::Target {
    toolkit::Target::emulating((card.capability / 10, card.capability % 10))
}

/// Reads the value of the option or variable `name`.
pub(crate) fn card(name: &str, text: &str) -> Result<&'static Card, Error> {
    text.parse().map_err(|cause| Error(format!("{name}: {cause}")))
}

/// Reads the value of the option or variable `name`.
pub(crate) fn number(name: &str, text: &str, range: RangeInclusive<u64>) -> Result<u64, Error> {
    text.parse().ok().filter(|value| range.contains(value)).ok_or_else(|| {
        let upper = if *range.end() == u64::MAX { "up".to_owned() } else { format!("to {}", range.end()) };
        Error(format!("{name} must be a whole number from {} {upper}, not `{text}`", range.start()))
    })
}
