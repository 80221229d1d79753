//! Races between the host's own code and work in flight, in pinned and managed memory.
//!
//! A page is guarded only if the work uses every byte of it that is allocated. Then any access that faults is a race,
//! and a correct program never meets a guard, even in a system call.

use std::ops::Range;

use emulator::{Device, Finding, FindingKind, Site, Use};

use super::Driver;
use super::guard::{self, Guard, Trespass};
use super::memory::Origin;
use super::pointer::page_bytes;
use crate::monitor;

/// Every guard is lifted and set again around each piece of work, so there must be few.
const MAX_GUARDS: usize = 64;

const WRITES: &[Use] = &[Use::Write, Use::Update];
const READS_AND_WRITES: &[Use] = &[Use::Write, Use::Update, Use::Read];

impl Driver {
    /// Guards what the work in flight uses, and nothing else.
    pub fn guard_host_memory(&mut self) {
        let guards =
            |uses, allows_reads| self.pages_in(uses).into_iter().map(move |pages| Guard { pages, allows_reads });
        guard::set(guards(READS_AND_WRITES, true).chain(guards(WRITES, false)).collect());
    }

    /// Frees memory with `free`. It may be guarded still, for work of another context.
    pub fn unguarded<T>(&mut self, free: impl FnOnce(&mut Device) -> T) -> T {
        guard::lift();
        let result = free(&mut self.device);
        self.guard_host_memory();
        result
    }

    /// The whole pages that are in one of these uses.
    fn pages_in(&self, uses: &[Use]) -> Vec<Range<u64>> {
        let guarded = self.ledger.in_flight.iter().filter(|work| work.is_guarded);
        let spans = guarded.flat_map(|work| uses.iter().flat_map(|&how| work.footprint.spans_on_host(how)));
        let mut ranges: Vec<_> = spans.map(|span| span.bytes.clone()).collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, range| {
            let touches = next.start <= range.end;
            range.end = if touches { range.end.max(next.end) } else { range.end };
            touches
        });
        ranges.into_iter().filter_map(|range| self.whole_pages(range)).take(MAX_GUARDS).collect()
    }

    fn whole_pages(&self, Range { start, end }: Range<u64>) -> Option<Range<u64>> {
        const READ_ONLY: u32 = 8;
        let (allocation, page) = (self.device.allocation_at(start)?, page_bytes());
        let limit = allocation.address + allocation.bytes as u64;
        let end = match self.buffers.get(&allocation.address).map(|buffer| buffer.origin) {
            // Lifting the guard would make it writable.
            Some(Origin::Registered { flags }) if flags & READ_ONLY != 0 => return None,
            Some(Origin::Registered { .. }) => end.min(limit),
            // The rest of the last page is nobody's.
            _ if end >= limit => limit.next_multiple_of(page),
            _ => end,
        };
        Some(start.next_multiple_of(page)..end / page * page).filter(|pages| !pages.is_empty())
    }

    /// Reports the accesses that the guards have caught.
    pub fn report_trespasses(&mut self) {
        for Trespass { address, is_write, caller } in guard::take_trespasses() {
            let mut finding = None;
            for work in self.ledger.in_flight.iter_mut().rev() {
                let uses = if is_write == Some(false) { WRITES } else { READS_AND_WRITES };
                let mut spans =
                    uses.iter().flat_map(|&how| work.footprint.spans_on_host(how).iter().map(move |span| (how, span)));
                let Some((how, span)) = spans.find(|(_, span)| span.bytes.contains(&address)) else { continue };
                finding.get_or_insert_with(|| {
                    let verb = is_write.map_or("uses", |is_write| if is_write { "writes" } else { "reads" });
                    let line = caller.as_ref().and_then(|caller| caller.line(""));
                    let sites =
                        vec![work.site(how, span), Site::on_host(format!("the host {verb} it before waiting"), line)];
                    let message =
                        format!("nothing orders {} and the host at {}", work.noun(), self.device.describe(address));
                    Finding::new(FindingKind::Race, work.kernel(), message, sites)
                });
                work.is_guarded = false;
            }
            if let Some(mut finding) = finding {
                finding.hint = "A launch or an asynchronous copy returns before it is done. Wait for it first, with \
                                `cudaDeviceSynchronize`, `cudaStreamSynchronize` or `cudaEventSynchronize`.";
                monitor::found(finding);
            }
        }
    }
}
