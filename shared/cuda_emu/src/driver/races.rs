//! Races between launches, copies, fills and frees.
//!
//! Work has long run when the call that issued it returns, but on a GPU it would be in flight until the host has waited
//! for it. So its footprint is kept until then, and is held against that of all new work that is not ordered after it.

use std::collections::VecDeque;
use std::fmt;

use emulator::{Device, Finding, FindingKind, Footprint, Site, Span, Use, demangle};

use super::order::{Clock, Tick};
use super::queue::{Job, Work};
use super::{Call, Driver, Handle};
use crate::host_code::Caller;
use crate::{monitor, records};

/// Past either of these the oldest work is forgotten, which can hide a race but never invents one.
const MAX_IN_FLIGHT: usize = 256;
const MAX_BYTES: usize = 128 << 20;
/// How many footprints, and how many bytes of them, may be left unsummarised when another launch starts.
const MAX_UNSUMMARISED: usize = 32;
const MAX_UNSUMMARISED_BYTES: usize = 16 << 20;
/// More than this many for one piece of work are rarely more than echoes of the first.
const MAX_FINDINGS: usize = 4;
/// A plain store of a few bytes may set a flag, which another launch may set to the same value. A launch that stores
/// in more places than this has its values forgotten.
const MAX_FLAGS: usize = 64;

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

/// Where work runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lane {
    Legacy,
    PerThread,
    /// The streams that the program created are counted from 1.
    Stream {
        number: usize,
        is_blocking: bool,
    },
    /// One launch of a graph.
    Graph(Handle),
    /// In no stream: the call itself does it.
    Host,
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Legacy => f.write_str("the default stream"),
            Self::PerThread => f.write_str("a thread's default stream"),
            Self::Stream { number, is_blocking: true } => write!(f, "stream {number}"),
            Self::Stream { number, is_blocking: false } => write!(f, "non-blocking stream {number}"),
            Self::Graph(_) => f.write_str("a graph"),
            Self::Host => f.write_str("no stream"),
        }
    }
}

/// Where a piece of work came from, for a report.
#[derive(Clone)]
pub(crate) struct Actor {
    pub lane: Lane,
    call: &'static str,
    caller: Option<Caller>,
}

impl Actor {
    /// The call that this thread is in. Noting its stack takes some microseconds.
    pub fn new(lane: Lane, with_stack: bool) -> Self {
        Self { lane, call: Call::current().name, caller: with_stack.then(Caller::here) }
    }

    pub fn in_lane(self, lane: Lane) -> Self {
        Self { lane, ..self }
    }
}

/// Work that the host has not waited for.
pub(crate) struct InFlight {
    pub footprint: Footprint,
    /// It uses pinned or managed memory, and the host has not yet been caught at that.
    pub is_guarded: bool,
    is_summarised: bool,
    actor: Actor,
    clock: Clock,
    tick: Tick,
    is_free: bool,
    /// What a kernel left in the small spans that it wrote, by address.
    flags: Vec<(u64, u64)>,
}

impl InFlight {
    /// Call it before other work can change what this wrote.
    fn summarise(&mut self, device: &Device) {
        self.footprint.summarise();
        self.is_summarised = true;
        let value = |Span { bytes, .. }: &Span| {
            let mut value = [0; 8];
            device.read(bytes.start, value.get_mut(..(bytes.end - bytes.start) as usize)?).ok()?;
            Some((bytes.start, u64::from_le_bytes(value)))
        };
        let written = self.footprint.spans(Use::Write);
        if self.footprint.kernel().is_some() && written.len() <= MAX_FLAGS {
            self.flags = written.iter().filter_map(value).collect();
        }
    }

    /// Whether whatever races with `earlier` races with this too, as with the rounds of a loop.
    fn stands_for(&self, earlier: &Self) -> bool {
        let is_alike = |&how: &Use| earlier.footprint.spans(how) == self.footprint.spans(how);
        self.is_summarised
            && earlier.is_summarised
            && self.clock.includes(earlier.tick)
            && Use::ALL.iter().all(is_alike)
    }

    /// A kernel's name in the PTX, or nothing.
    pub fn kernel(&self) -> String {
        self.footprint.kernel().map(|kernel| kernel.info().name.clone()).unwrap_or_default()
    }

    pub fn noun(&self) -> &'static str {
        match self.footprint.kernel() {
            Some(_) => "a launch",
            None if self.is_free => "a free",
            None => "a copy or fill",
        }
    }

    pub fn site(&self, how: Use, span: &Span) -> Site {
        let verb = match how {
            Use::Write if self.is_free => "frees",
            Use::Write => "writes",
            Use::Update => "updates",
            Use::Read | Use::Poll => "reads",
        };
        let Actor { lane, call, caller } = &self.actor;
        let line = caller.as_ref().and_then(|caller| caller.line(&self.kernel()));
        let Some(location) = self.footprint.location(span) else {
            return Site::on_host(format!("{call} in {lane} {verb}"), line);
        };
        let launched = line
            .map(|line| format!(", launched at {}:{},", line.file.rsplit('/').next().unwrap_or_default(), line.line))
            .unwrap_or_default();
        Site::of_launch(format!("`{}` in {lane}{launched} {verb}", demangle(&self.kernel())), location)
    }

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

#[derive(Default)]
pub(crate) struct Races {
    /// All the work that there has been.
    pub issued: Clock,
    /// What the host has waited for. Its threads can tell each other in ways that cannot be seen, so they share this.
    pub known_to_host: Clock,
    /// Oldest first.
    pub in_flight: VecDeque<InFlight>,
}

impl Races {
    fn keep(&mut self, new: InFlight) {
        let (tick, is_summarised) = (new.tick, new.is_summarised);
        self.in_flight.push_back(new);
        if is_summarised {
            self.forget_repeats_of(tick);
        }
        let summarised_bytes = |work: &InFlight| if work.is_summarised { work.footprint.bytes() } else { 0 };
        let mut bytes: usize = self.in_flight.iter().map(summarised_bytes).sum();
        while self.in_flight.len() > MAX_IN_FLIGHT || (bytes > MAX_BYTES && self.in_flight.len() > 1) {
            bytes -= self.in_flight.pop_front().as_ref().map_or(0, summarised_bytes);
        }
    }

    /// Drops the earlier round of the work at `tick`, if there is one.
    fn forget_repeats_of(&mut self, tick: Tick) {
        let Some(index) = self.in_flight.iter().rposition(|work| work.tick == tick) else { return };
        if let Some(earlier) = self.in_flight.range(..index).rposition(|old| self.in_flight[index].stands_for(old)) {
            self.in_flight.remove(earlier);
        }
    }
}

impl Driver {
    pub fn host_learns<'a>(&mut self, clocks: impl IntoIterator<Item = &'a Clock>) {
        self.report_trespasses();
        let Races { known_to_host, in_flight, .. } = &mut self.races;
        clocks.into_iter().for_each(|clock| known_to_host.join(clock));
        let before = in_flight.len();
        in_flight.retain(|work| !known_to_host.includes(work.tick));
        if in_flight.len() < before {
            self.guard_host_memory();
        }
    }

    /// Before `job` runs: summarises the footprints that it could race with, and those that take too much room.
    pub fn prepare_for(&mut self, job: &Job) {
        let (mut count, mut bytes, in_flight) = (0, 0, &mut self.races.in_flight);
        let mut chosen = Vec::new();
        for (index, work) in in_flight.iter().enumerate().rev().filter(|(_, work)| !work.is_summarised) {
            (count, bytes) = (count + 1, bytes + work.footprint.bytes());
            let is_in_the_way =
                matches!(job.work, Work::Kernel(_)) && (count > MAX_UNSUMMARISED || bytes > MAX_UNSUMMARISED_BYTES);
            let is_rival = !job.clock.includes(work.tick);
            // With one stream it could only race with work in a stream that is yet to be made, which is not worth the time.
            chosen.extend((is_rival || is_in_the_way).then_some((
                work.tick,
                is_rival || self.streams.len() > 1,
                index,
            )));
        }
        for &(_, is_kept, index) in &chosen {
            if is_kept { in_flight[index].summarise(&self.device) } else { drop(in_flight.remove(index)) }
        }
        chosen.into_iter().for_each(|(tick, ..)| self.races.forget_repeats_of(tick));
    }

    /// As [`Self::find_races`], for work that is no launch.
    pub fn report_races(&mut self, job: &Job, footprint: Footprint) {
        self.find_races(job, footprint).into_iter().for_each(monitor::found);
    }

    /// The races of a job that has just run, which is in flight from now on.
    pub fn find_races(&mut self, job: &Job, footprint: Footprint) -> Vec<Finding> {
        let Some(tick) = job.tick.filter(|_| super::options().is_ok_and(|options| options.checks)) else {
            return Vec::new();
        };
        let (actor, clock, is_free) = (job.actor.clone(), job.clock.clone(), matches!(job.work, Work::Free(_)));
        let is_guarded = footprint.reaches_host();
        let mut new =
            InFlight { footprint, is_guarded, is_summarised: false, actor, clock, tick, is_free, flags: Vec::new() };
        let has_rivals = self.races.in_flight.iter().any(|earlier| !new.clock.includes(earlier.tick));
        if has_rivals || is_guarded || new.footprint.kernel().is_none() {
            new.summarise(&self.device);
        }

        let is_unordered = |earlier: &&InFlight| !new.clock.includes(earlier.tick);
        let mut settled = Clock::default();
        let handing_over = self.races.in_flight.iter().filter(is_unordered).filter(|old| old.may_hand_over_to(&new));
        handing_over.for_each(|earlier| settled.join(&earlier.clock));

        let mut findings: Vec<Finding> = Vec::new();
        let rivals = self.races.in_flight.iter().rev().filter(is_unordered).filter(|old| !settled.includes(old.tick));
        for finding in rivals.filter_map(|earlier| self.race_between(earlier, &new)).take(MAX_FINDINGS) {
            if !findings.iter().any(|known| records::is_same_bug(known, &finding)) {
                findings.push(finding);
            }
        }
        if is_guarded && new.may_signal_the_host() {
            settled.join(&new.clock);
        }
        self.races.keep(new);
        // What a program orders by its own means cannot be followed, so that work is taken to have finished.
        self.races.known_to_host.join(&settled);
        self.races.in_flight.retain(|work| !settled.includes(work.tick));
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
