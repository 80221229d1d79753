//! Races between launches, copies, fills and frees: new work is held against all in flight that is not ordered before it.

use emulator::{Finding, FindingKind, Footprint, Span, Use};

use super::Driver;
use super::actor::Lane;
use super::in_flight::InFlight;
use super::order::Clock;
use super::queue::Job;
use crate::{monitor, records};

/// More than this many for one piece of work are rarely more than echoes of the first.
const MAX_FINDINGS: usize = 4;
/// The pairs of uses that race, the most telling first. Atomics and flags may meet each other.
const CLASHES: [[Use; 2]; 9] = {
    use Use::{Poll, Read, Update, Write};
    [
        [Write, Read],
        [Read, Write],
        [Write, Write],
        [Write, Update],
        [Update, Write],
        [Update, Read],
        [Read, Update],
        [Write, Poll],
        [Poll, Write],
    ]
};

impl InFlight {
    /// Whether `later` may have waited for this by itself, through a flag in memory or a lock.
    fn may_hand_over_to(&self, later: &Self) -> bool {
        let meet = |how, later_how| self.footprint.overlaps(how, &later.footprint, later_how).next().is_some();
        match self.footprint.kernel() {
            Some(_) => self.footprint.has_fence() && (meet(Use::Update, Use::Poll) || meet(Use::Update, Use::Update)),
            None => meet(Use::Write, Use::Poll),
        }
    }

    /// Whether the host may learn how far it has come by looking at memory.
    fn may_signal_the_host(&self) -> bool {
        let on_host = |how| self.footprint.spans_on_host(how);
        !on_host(Use::Poll).is_empty()
            || on_host(Use::Update).iter().any(|span| self.footprint.is_signal(span))
            || (self.footprint.has_system_scope() && !on_host(Use::Write).is_empty())
    }
}

impl Driver {
    /// As [`Self::find_races`], for work that is no launch.
    pub fn report_races(&mut self, job: &Job, footprint: Footprint) {
        self.find_races(job, footprint).into_iter().for_each(monitor::found);
    }

    /// The races of a job that has just run, which is in flight from now on.
    pub fn find_races(&mut self, job: &Job, footprint: Footprint) -> Vec<Finding> {
        let Some(tick) = job.tick.filter(|_| super::options().is_ok_and(|options| options.checks)) else {
            return Vec::new();
        };
        let mut new = InFlight::new(job, tick, footprint);
        let has_rivals = self.ledger.in_flight.iter().any(|earlier| !new.clock.includes(earlier.tick));
        if has_rivals || new.is_guarded || new.footprint.kernel().is_none() {
            new.summarise(&self.device);
        }

        let is_unordered = |earlier: &&InFlight| !new.clock.includes(earlier.tick);
        let mut settled = Clock::default();
        let handing_over = self.ledger.in_flight.iter().filter(is_unordered).filter(|old| old.may_hand_over_to(&new));
        handing_over.for_each(|earlier| settled.join(&earlier.clock));

        let mut findings: Vec<Finding> = Vec::new();
        let rivals = self.ledger.in_flight.iter().rev().filter(is_unordered).filter(|old| !settled.includes(old.tick));
        for finding in rivals.filter_map(|earlier| self.race_between(earlier, &new)).take(MAX_FINDINGS) {
            if !findings.iter().any(|known| records::is_same_bug(known, &finding)) {
                findings.push(finding);
            }
        }
        if new.is_guarded && new.may_signal_the_host() {
            settled.join(&new.clock);
        }
        self.ledger.keep(new);
        // What a program orders by its own means cannot be followed, so that work is taken to have finished.
        self.ledger.known_to_host.join(&settled);
        self.ledger.in_flight.retain(|work| !settled.includes(work.tick));
        findings
    }

    fn race_between(&self, earlier: &InFlight, later: &InFlight) -> Option<Finding> {
        let is_copy = |work: &InFlight| work.footprint.kernel().is_none() && !work.is_free;
        let is_harmless = |uses: [Use; 2], [old, new]: [&Span; 2]| match uses {
            [Use::Write, Use::Write] => {
                let flag = earlier.flags.iter().find(|(address, _)| *address == old.bytes.start);
                old.bytes == new.bytes && flag.is_some_and(|flag| later.flags.contains(flag))
            }
            // A copy may look at a running kernel's progress, or set the flag that it tests.
            [Use::Update, Use::Read] => is_copy(later) && earlier.footprint.is_signal(old),
            [Use::Poll, Use::Write] => is_copy(later),
            _ => false,
        };
        let (uses, [old, new]) = CLASHES.into_iter().find_map(|uses| {
            let mut overlaps = earlier.footprint.overlaps(uses[0], &later.footprint, uses[1]);
            Some((uses, overlaps.find(|&spans| !is_harmless(uses, spans))?))
        })?;

        let place = self.device.describe(old.bytes.start.max(new.bytes.start));
        let both = match [earlier, later].map(InFlight::noun) {
            ["a launch", "a launch"] => "two launches".to_owned(),
            [one, other] if one == other => "two copies or fills".to_owned(),
            [one, other] => format!("{one} and {other}"),
        };
        let kernel = if later.footprint.kernel().is_some() { later } else { earlier }.kernel();
        let sites = vec![earlier.site(uses[0], old), later.site(uses[1], new)];
        let mut finding = Finding::new(FindingKind::Race, kernel, format!("nothing orders {both} at {place}"), sites);
        finding.hint = hint(earlier.actor.lane, later.actor.lane);
        Some(finding)
    }
}

fn hint(earlier: Lane, later: Lane) -> &'static str {
    match (earlier, later) {
        (_, Lane::Host) => {
            "`cudaFree` does not wait before it frees a pool's memory. Use `cudaFreeAsync`, or wait first."
        }
        (Lane::Graph(one), Lane::Graph(other)) if one == other => {
            "Nodes with no path between them may run at once. Add a dependency; in a capture, record an event after the \
             first and make the second's stream wait for it."
        }
        (Lane::Legacy, Lane::Stream { .. }) | (Lane::Stream { .. }, Lane::Legacy) => {
            "The default stream and a non-blocking stream do not wait for each other, and a fill or a copy on the device \
             returns before it is done. Use one stream for both, or wait for the first with an event or a synchronisation."
        }
        _ => {
            "Streams run side by side. Record an event after the first (`cudaEventRecord`) and make the second's stream \
             wait for it (`cudaStreamWaitEvent`), or use one stream for both."
        }
    }
}
