//! An estimated time, as reports show it.

use std::collections::BTreeMap;

use emulator::{Bound, Card};
use serde::{Deserialize, Serialize};

use super::figures::rounded;

/// The cards whose times the model has been checked against.
const CALIBRATED: [&str; 2] = ["h100", "h200"];

/// How long some launches would take on a real card, by a model and with a cold L2. Nothing in it was measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// In milliseconds.
    pub estimated_ms: f64,
    /// What holds them back most, such as "dram" or "latency".
    pub bound: String,
    /// The card that it is for, as `--card` names it.
    pub card: String,
    /// Whether the model has been checked against that card.
    pub calibrated: bool,
    /// The milliseconds that each limit would take by itself.
    pub limits: BTreeMap<String, f64>,
}

/// What is added up over launches, and then explained.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Times {
    ms: f64,
    limits: [f64; Bound::ALL.len()],
    binds: [f64; Bound::ALL.len()],
    /// Of the longest launch: the warps on an SM, and the blocks.
    pub shape: [f64; 2],
    /// Its milliseconds, and its slowest block's time over the mean.
    longest_ms: f64,
    pub imbalance: f64,
    pub launches: u64,
    pub card: String,
}

impl Times {
    pub fn new(estimate: &emulator::Estimate, launches: u64, card: &Card) -> Self {
        let &emulator::Estimate { ms, limits, binds, shape, longest_ms, imbalance, .. } = estimate;
        Self { ms, limits, binds, shape, longest_ms, imbalance, launches, card: card.name.into() }
    }

    pub fn add(&mut self, other: &Self) {
        if other.longest_ms > self.longest_ms {
            (self.shape, self.longest_ms, self.imbalance) = (other.shape, other.longest_ms, other.imbalance);
        }
        (self.ms, self.launches) = (self.ms + other.ms, self.launches + other.launches);
        for (mine, theirs) in [(&mut self.limits, other.limits), (&mut self.binds, other.binds)] {
            mine.iter_mut().zip(theirs).for_each(|(mine, theirs)| *mine += theirs);
        }
    }

    /// Whether the launches other than the longest run for over a third of the time.
    pub fn has_several_passes(&self) -> bool {
        self.longest_ms < 0.65 * (self.ms - self.binds[Bound::Launch as usize])
    }

    /// The one that binds for longest, among those that `counts`.
    pub fn bound(&self, counts: impl Fn(Bound) -> bool) -> Bound {
        let binding = Bound::ALL.into_iter().filter(|&bound| counts(bound));
        binding.max_by(|&a, &b| self.binds[a as usize].total_cmp(&self.binds[b as usize])).unwrap_or(Bound::Launch)
    }

    pub fn report(&self) -> Estimate {
        let limits = Bound::ALL.into_iter().zip(self.limits).filter(|(_, ms)| *ms > 0.0);
        Estimate {
            estimated_ms: self.ms,
            bound: self.bound(|_| true).name().into(),
            card: self.card.clone(),
            calibrated: CALIBRATED.contains(&self.card.as_str()),
            limits: limits.map(|(bound, ms)| (bound.name().into(), ms)).collect(),
        }
    }
}

impl Estimate {
    /// From the emulator's own, for `card`.
    #[doc(hidden)]
    pub fn of(estimate: &emulator::Estimate, card: &Card) -> Self {
        Times::new(estimate, 1, card).report()
    }

    /// Such as "an H100", or "a T4 (not calibrated)".
    pub fn card_in_words(&self) -> String {
        let article = if self.card.starts_with(['a', 'h', 'r']) { "an" } else { "a" };
        format!("{article} {}{}", self.card.to_uppercase(), if self.calibrated { "" } else { " (not calibrated)" })
    }

    /// The time, the bound, and the limits that come nearest.
    pub(super) fn sentence(&self) -> String {
        let mut limits = Vec::from_iter(&self.limits);
        limits.sort_by(|a, b| b.1.total_cmp(a.1));
        let limits = Vec::from_iter(limits.iter().take(4).map(|(name, ms)| format!("{name} {}", rounded(**ms))));
        let (card, ms, bound) = (self.card_in_words(), rounded(self.estimated_ms), &self.bound);
        format!("Estimated for {card}: {ms} ms, bound by {bound}. The longest limits, in ms: {}.", limits.join(", "))
    }
}
