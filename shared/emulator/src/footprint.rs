//! The bytes of global memory that a launch or a copy used, so that work in other streams can be held against it.

use std::fmt;
use std::ops::Range;

use crate::check::global_shadow::Page;
use crate::check::shadow::{Cell, Kind};
use crate::memory::address::HOST_END;
use crate::program::{Op, Pc};
use crate::{Kernel, Location};

/// How bytes were used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// By a plain store. What else was done to them is left out.
    Write,
    /// By an atomic or a volatile store.
    Update,
    /// By a load that takes them for a flag.
    Poll,
    /// By any other load.
    Read,
}

impl Use {
    /// Every use, those that write first.
    pub const ALL: [Self; 4] = [Self::Write, Self::Update, Self::Poll, Self::Read];

    #[inline(always)]
    pub(crate) fn of(kind: Kind) -> Self {
        match kind {
            Kind::Read | Kind::VolatileRead | Kind::Multiplied | Kind::CopiedOut | Kind::CopiedAcross => Self::Read,
            Kind::StrongRead | Kind::Glance => Self::Poll,
            Kind::Write | Kind::Pending | Kind::CopiedIn => Self::Write,
            Kind::VolatileWrite | Kind::StrongWrite | Kind::BlindUpdate | Kind::ReducedIn => Self::Update,
        }
    }
}

/// Neighbouring bytes that one source line used in one way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// Their addresses.
    pub bytes: Range<u64>,
    pc: Pc,
}

/// For each [`Use`], spans that are in order and do not overlap. A launch has one only when checks are on.
///
/// It starts as the race detector's own records, and has no spans until it is [summarised](Self::summarise). That takes
/// time, and most launches are waited for before anything could race with them.
#[derive(Clone, Default)]
pub struct Footprint {
    spans: [Vec<Span>; 4],
    /// By address.
    pages: Vec<(u64, Box<Page>)>,
    kernel: Option<Kernel>,
}

impl fmt::Debug for Footprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Footprint").field("spans", &self.spans).finish_non_exhaustive()
    }
}

impl Footprint {
    pub(crate) fn of_kernel(kernel: &Kernel) -> Self {
        Self { kernel: Some(kernel.clone()), ..Self::default() }
    }

    /// That of work which is no kernel.
    pub fn of_ranges(ranges: impl IntoIterator<Item = (Use, Range<u64>)>) -> Self {
        let mut footprint = Self::default();
        ranges.into_iter().for_each(|(how, bytes)| footprint.add(how, bytes, 0));
        footprint.sort();
        footprint
    }

    pub(crate) fn add_grid(&mut self, pages: Vec<(u64, Box<Page>)>) {
        self.read_pages();
        self.pages = pages;
    }

    /// Turns the detector's records into spans.
    pub fn summarise(&mut self) {
        self.read_pages();
        self.sort();
    }

    fn read_pages(&mut self) {
        for (mut address, page) in std::mem::take(&mut self.pages) {
            for alike in page.cells.chunk_by(Cell::is_used_like) {
                alike[0].add_to(self, address, alike.len() as u64);
                address += 4 * alike.len() as u64;
            }
        }
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.pages.len() * size_of::<Page>() + self.spans.iter().map(Vec::len).sum::<usize>() * size_of::<Span>()
    }

    /// Whether any of it is in pinned or managed memory.
    pub fn reaches_host(&self) -> bool {
        let mut starts = self.spans.iter().flatten().map(|span| span.bytes.start);
        self.pages.first().is_some_and(|(address, _)| *address < HOST_END) || starts.any(|address| address < HOST_END)
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, how: Use, bytes: Range<u64>, pc: Pc) {
        let is_one_line = |other: Pc| {
            let origins = self.kernel.as_ref().map(|kernel| &kernel.program.origins);
            let sources = origins.map(|origins| [pc, other].map(|pc| &origins[pc as usize].source));
            sources.is_some_and(|[one, other]| !one.is_empty() && one == other)
        };
        let spans = &mut self.spans[how as usize];
        match spans.last_mut() {
            Some(last) if last.bytes.end == bytes.start && (last.pc == pc || is_one_line(last.pc)) => {
                last.bytes.end = bytes.end;
            }
            _ => spans.push(Span { bytes, pc }),
        }
    }

    /// Puts in order what was added from several grids, or several rows.
    fn sort(&mut self) {
        for spans in self.spans.iter_mut().filter(|spans| !spans.is_sorted_by(|a, b| a.bytes.end <= b.bytes.start)) {
            spans.sort_by_key(|span| span.bytes.start);
            let mut covered = 0;
            spans.retain_mut(|Span { bytes, .. }| {
                bytes.start = bytes.start.max(covered);
                covered = covered.max(bytes.end);
                bytes.start < bytes.end
            });
        }
    }

    /// The spans that were used in one way.
    pub fn spans(&self, how: Use) -> &[Span] {
        &self.spans[how as usize]
    }

    /// Those of them that the host can reach too: in pinned and managed memory.
    pub fn spans_on_host(&self, how: Use) -> &[Span] {
        &self.spans(how)[..self.spans(how).partition_point(|span| span.bytes.start < HOST_END)]
    }

    /// The pairs of a span of its own and one of `other` that have bytes in common.
    pub fn overlaps<'a>(&'a self, how: Use, other: &'a Self, other_how: Use) -> impl Iterator<Item = [&'a Span; 2]> {
        let mut sides = [self.spans(how), other.spans(other_how)];
        std::iter::from_fn(move || {
            loop {
                let pair = [sides[0].first()?, sides[1].first()?];
                let behind = usize::from(pair[1].bytes.end < pair[0].bytes.end);
                let start = pair[1 - behind].bytes.start;
                if pair[behind].bytes.end > start {
                    sides[behind] = &sides[behind][1..];
                    return Some(pair);
                }
                sides[behind] = &sides[behind][sides[behind].partition_point(|span| span.bytes.end <= start)..];
            }
        })
    }

    /// The kernel that it is of.
    pub fn kernel(&self) -> Option<&Kernel> {
        self.kernel.as_ref()
    }

    /// Where in its kernel a span was used.
    pub fn location(&self, span: &Span) -> Option<Location> {
        Some(self.kernel()?.program.origins[span.pc as usize].location())
    }

    /// Whether its kernel has a fence that can hand data to another kernel while both run.
    pub fn has_fence(&self) -> bool {
        self.kernel().is_some_and(|kernel| kernel.entry.has_device_fence)
    }

    /// Whether a span of [`Use::Update`] may be meant as a signal to the host: it is a volatile or atomic store, or its
    /// kernel has something of the system's scope.
    pub fn is_signal(&self, span: &Span) -> bool {
        self.has_system_scope()
            || self.kernel().is_some_and(|kernel| matches!(kernel.program.code[span.pc as usize].op, Op::Store(_)))
    }

    /// Whether its kernel has a fence or an atomic that holds for the host too.
    pub fn has_system_scope(&self) -> bool {
        self.kernel().is_some_and(|kernel| kernel.entry.has_system_scope)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Against every pair of bytes, for all the sets of six bytes.
    #[test]
    fn overlaps_are_exactly_the_common_bytes() {
        let of_bits = |bits: u32| {
            let set = (0..6).rev().filter(move |byte| bits >> byte & 1 == 1);
            Footprint::of_ranges(set.clone().rev().chain(set).map(|byte| (Use::Write, byte..byte + 1)))
        };
        for (one, other) in (0..64).flat_map(|one| (0..64).map(move |other| (one, other))) {
            let (first, second) = (of_bits(one), of_bits(other));
            let common = first
                .overlaps(Use::Write, &second, Use::Write)
                .flat_map(|[a, b]| a.bytes.start.max(b.bytes.start)..a.bytes.end.min(b.bytes.end));
            assert_eq!(common.map(|byte| 1 << byte).sum::<u32>(), one & other);
        }
    }
}
