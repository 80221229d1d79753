//! The work that the host has not waited for.
//!
//! Work has long run when the call that issued it returns, but on a GPU it would be in flight until the host has waited
//! for it. So its footprint is kept until then.

use std::collections::VecDeque;

use emulator::{Device, Footprint, Site, Span, Use, demangle};

use super::Driver;
use super::actor::Actor;
use super::order::{Clock, Tick};
use super::queue::{Job, Work};

/// Past either of these the oldest work is forgotten, which can hide a race but never invents one.
const MAX_IN_FLIGHT: usize = 256;
const MAX_BYTES: usize = 128 << 20;
/// How many footprints, and how many bytes of them, may be left unsummarised when another launch starts.
const MAX_UNSUMMARISED: usize = 32;
const MAX_UNSUMMARISED_BYTES: usize = 16 << 20;
/// A plain store of a few bytes may set a flag, which another launch may set to the same value. A launch that stores
/// in more places than this has its values forgotten.
const MAX_FLAGS: usize = 64;

/// A launch, a copy, a fill or a free that is in flight.
pub(crate) struct InFlight {
    pub footprint: Footprint,
    /// It uses pinned or managed memory, and the host has not yet been caught at that.
    pub is_guarded: bool,
    is_summarised: bool,
    pub actor: Actor,
    pub clock: Clock,
    pub tick: Tick,
    pub is_free: bool,
    /// What a kernel left in the small spans that it wrote, by address.
    pub flags: Vec<(u64, u64)>,
}

impl InFlight {
    pub fn new(job: &Job, tick: Tick, footprint: Footprint) -> Self {
        let (actor, clock, is_free) = (job.actor.clone(), job.clock.clone(), matches!(job.work, Work::Free(_)));
        let is_guarded = footprint.reaches_host();
        Self { footprint, is_guarded, is_summarised: false, actor, clock, tick, is_free, flags: Vec::new() }
    }

    /// Call it before other work can change what this wrote.
    pub fn summarise(&mut self, device: &Device) {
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
}

/// What has been issued, and how much of that the host has waited for.
#[derive(Default)]
pub(crate) struct Ledger {
    /// All the work that there has been.
    pub issued: Clock,
    /// What the host has waited for. Its threads can tell each other in ways that cannot be seen, so they share this.
    pub known_to_host: Clock,
    /// Oldest first.
    pub in_flight: VecDeque<InFlight>,
}

impl Ledger {
    pub fn keep(&mut self, new: InFlight) {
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

    /// The summarised footprint of the work just before `job` in its stream, if that is a launch and still in flight.
    pub fn kernel_before(&mut self, job: &Job, device: &Device) -> Option<&Footprint> {
        let is_before = |work: &&mut InFlight| work.actor.lane == job.actor.lane && job.clock.includes(work.tick);
        let last = self.in_flight.iter_mut().rfind(is_before).filter(|work| work.footprint.kernel().is_some())?;
        if !last.is_summarised {
            last.summarise(device);
        }
        Some(&last.footprint)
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
        let Ledger { known_to_host, in_flight, .. } = &mut self.ledger;
        clocks.into_iter().for_each(|clock| known_to_host.join(clock));
        let before = in_flight.len();
        in_flight.retain(|work| !known_to_host.includes(work.tick));
        if in_flight.len() < before {
            self.guard_host_memory();
        }
    }

    /// Before `job` runs: summarises the footprints that it could race with, and those that take too much room.
    pub fn prepare_for(&mut self, job: &Job) {
        let (mut count, mut bytes, in_flight) = (0, 0, &mut self.ledger.in_flight);
        let mut chosen = Vec::new();
        for (index, work) in in_flight.iter().enumerate().rev().filter(|(_, work)| !work.is_summarised) {
            (count, bytes) = (count + 1, bytes + work.footprint.bytes());
            let is_in_the_way =
                matches!(job.work, Work::Kernel(_)) && (count > MAX_UNSUMMARISED || bytes > MAX_UNSUMMARISED_BYTES);
            let is_rival = !job.clock.includes(work.tick);
            if is_rival || is_in_the_way {
                chosen.push((index, work.tick, is_rival));
            }
        }
        for &(index, _, is_rival) in &chosen {
            // With one stream it could only race with work in a stream that is yet to be made, which is not worth the time.
            if is_rival || self.streams.len() > 1 {
                in_flight[index].summarise(&self.device);
            } else {
                in_flight.remove(index);
            }
        }
        chosen.into_iter().for_each(|(_, tick, _)| self.ledger.forget_repeats_of(tick));
    }
}
