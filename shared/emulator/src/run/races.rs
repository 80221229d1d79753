//! Shows each access to the race detector, and acts on its verdicts.

use std::sync::atomic::Ordering::Relaxed;

use super::interpreter::Interpreter;
use super::locate::{Addresses, Piece};
use crate::check::global_shadow::PAGE_BYTES;
use crate::check::pattern::{Form, Pattern};
use crate::check::shadow::{Cell, Kind, Record, Verdict};
use crate::lanes::{Mask, any_bits, first_lane, has_lane, lanes_of, mask_where};
use crate::program::{Access, Op, Scope, Semantics, Space};

/// The shadow of a block's shared memory.
pub(super) struct SharedShadow {
    pub cells: Vec<Cell>,
    /// For each word, the barrier since which its cell has been settled and the word written. Most reads of a tile stop here.
    settled: Vec<u32>,
}

impl SharedShadow {
    pub fn new(bytes: usize) -> Self {
        Self { cells: vec![Cell::default(); bytes / 4], settled: vec![0; bytes / 4] }
    }

    /// The cells of these words, which are about to change. The driver's reserved memory has none.
    pub fn unsettle(&mut self, words: std::ops::Range<usize>) -> &mut [Cell] {
        self.settled.get_mut(words.clone()).unwrap_or_default().fill(0);
        self.cells.get_mut(words).unwrap_or_default()
    }

    /// Whether a read in `pattern` from the byte `start` needs no check at all.
    #[inline(always)]
    pub fn is_settled(&self, start: usize, pattern: &Pattern, bytes: u32, barrier: u32) -> bool {
        let run = |first: usize, words: usize| all_settled(&self.settled, first, words, barrier);
        let words = bytes as usize / 4;
        match pattern.form {
            Form::Uniform => run(start / 4, words),
            Form::Consecutive => {
                let since = self.settled.get(start / 4..start / 4 + 32);
                since.is_some_and(|since| any_bits(|lane| since[lane] ^ barrier) == 0)
            }
            _ => pattern.steps.iter().all(|&step| run(start.wrapping_add_signed(step as isize) / 4, words)),
        }
    }
}

#[inline(always)]
fn all_settled(settled: &[u32], first: usize, words: usize, barrier: u32) -> bool {
    settled.get(first..first + words).is_some_and(|run| run.iter().all(|&since| since == barrier))
}

/// A verdict other than clean, with the lane and the address that it concerns.
pub(super) type Notable = (Verdict, usize, u64);

impl Interpreter<'_> {
    #[inline(always)]
    pub(super) fn check_read(&mut self, access: &Access, piece: &Piece, addresses: &Addresses) {
        // Of a run of lanes that read one address, its two ends say all that the detector keeps.
        let offsets = &piece.offsets;
        let as_next = mask_where(|lane| offsets[lane] == offsets[(lane + 1).min(31)]) & piece.lanes & piece.lanes >> 1;
        let mut lanes = piece.lanes & !(as_next & as_next << 1);
        if piece.space == Space::Constant {
            lanes = self.first_to_read_constants(lanes, addresses, access.bytes);
        }
        if lanes != 0 {
            let kind = match access.semantics {
                _ if access.strong.is_none() && !access.is_peek => Kind::Read,
                Semantics::Volatile => Kind::VolatileRead,
                Semantics::Tested => Kind::Glance,
                Semantics::Plain | Semantics::Acquire => Kind::StrongRead,
            };
            match kind {
                Kind::Read if self.block.order.trusts_any() => self.check_trust(piece, addresses),
                Kind::VolatileRead => self.note_strong_read(piece, addresses, false),
                _ => {}
            }
            self.check_lanes(access, piece, addresses, kind, lanes, |_| false);
        }
    }

    /// Constants cannot race within a launch, so the shadow needs only one read of each, for the launch's footprint.
    #[inline(never)]
    fn first_to_read_constants(&mut self, lanes: Mask, addresses: &Addresses, bytes: u32) -> Mask {
        let seen = &mut self.worker.constants_read;
        let is_first = |&lane: &usize| {
            let read = addresses.of(lane).rotate_left(8) ^ u64::from(bytes);
            std::mem::replace(&mut seen[addresses.low[lane] as usize / 4 % seen.len()], read) != read
        };
        lanes_of(lanes).filter(is_first).fold(0, |first, lane| first | 1 << lane)
    }

    /// `write` does one lane's write, and says whether that left memory as it was.
    pub(super) fn check_write(
        &mut self,
        access: &Access,
        piece: &Piece,
        addresses: &Addresses,
        kind: Kind,
        write: &mut dyn FnMut(usize) -> bool,
    ) {
        self.check_lanes(access, piece, addresses, kind, piece.lanes, write);
    }

    #[inline(never)]
    fn check_lanes(
        &mut self,
        access: &Access,
        piece: &Piece,
        addresses: &Addresses,
        kind: Kind,
        mut lanes: Mask,
        mut perform: impl FnMut(usize) -> bool,
    ) {
        let record = Record::new(
            kind,
            access.strong == Some(Scope::Block),
            self.block.order.block(),
            self.block.order.now,
            self.pc,
        );
        if piece.owner.is_some() || (self.grid.attributes.overlaps.is_some() && piece.space == Space::Global) {
            for (lane, address) in lanes_of(lanes).map(|lane| (lane, addresses.of(lane))) {
                self.note_visit(piece.owner, record.by(self.thread(lane), 15), lane, address);
                self.check_overlap(address..address + u64::from(access.bytes), kind.writes(), lane);
            }
        }
        let (order, warp) = (&self.block.order, &*self.warp);
        let (words, whole) = (access.bytes.div_ceil(4) as usize, (1 << access.bytes.min(4)) - 1);
        let mut notable: Vec<Notable> = Vec::new();
        let mut visit = |lane: usize, cells: &mut [Cell]| {
            let (thread, address, unchanged) = (32 * warp.index + lane, addresses.of(lane), perform(lane));
            let record = record.by(thread, whole << (address % 4));
            for (word, cell) in cells.iter_mut().enumerate() {
                match cell.access(record, unchanged, |earlier| warp.order.follows(order, thread, earlier)) {
                    Verdict::Clean => {}
                    verdict => notable.push((verdict, lane, address + 4 * word as u64)),
                }
            }
        };
        let global = self.worker.recent[piece.recent].as_ref().and_then(|recent| recent.shadow.as_ref());
        match (piece.space, global) {
            (Space::Shared, _) if piece.owner.is_some() => {
                for peer in piece.owner.and_then(|rank| self.peers[rank].as_mut()).into_iter() {
                    let first = |lane: usize| piece.offsets[lane] as usize / 4;
                    lanes_of(lanes)
                        .for_each(|lane| visit(lane, peer.state.shadow.unsettle(first(lane)..first(lane) + words)));
                }
            }
            (Space::Shared, _) => {
                let SharedShadow { cells, settled } = &mut self.block.shadow;
                for lane in lanes_of(lanes) {
                    let first = piece.offsets[lane] as usize / 4;
                    if !kind.writes() && all_settled(settled, first, words, order.barrier) {
                        continue;
                    }
                    // The driver's reserved memory has no cells.
                    let cells = cells.get_mut(first..first + words).unwrap_or_default();
                    visit(lane, cells);
                    for (word, cell) in cells.iter().enumerate() {
                        let is_settled = kind == Kind::Read
                            && access.bytes >= 4
                            && cell.is_settled(order.block(), order.barrier)
                            && piece.unwritten(lane, 4 * word as u32, 4) == 0;
                        settled[first + word] = if is_settled { order.barrier } else { 0 };
                    }
                }
            }
            (Space::Global | Space::Constant, Some(shadow)) => {
                let page_of = |lane: usize| addresses.low[lane] / PAGE_BYTES as u32;
                while lanes != 0 {
                    let first = first_lane(lanes);
                    shadow.with_page(addresses.of(first), kind.writes(), |page| {
                        for lane in lanes_of(lanes).take_while(|&lane| page_of(lane) == page_of(first)) {
                            let cells = &mut page.cells[addresses.low[lane] as usize % PAGE_BYTES / 4..][..words];
                            if kind != Kind::Read
                                || !cells.iter().all(|cell| cell.knows_enough_readers(record, order.barrier))
                            {
                                visit(lane, cells);
                            }
                            lanes &= !(1 << lane);
                        }
                    });
                }
            }
            _ => lanes_of(lanes).for_each(|lane| visit(lane, &mut [])),
        }
        if self.block.order.now < Record::END_OF_TIME {
            notable.into_iter().for_each(|notable| self.act_on(notable, record));
        }
    }

    #[cold]
    pub(super) fn act_on(&mut self, (verdict, lane, address): Notable, later: Record) {
        let (Verdict::Repeats(earlier) | Verdict::Races(earlier)) = verdict else { return };
        let same_block = earlier.block() == self.block.order.block();
        let is_shared = crate::memory::address::space_of(address) == Space::Shared;
        let is_asynchronous = |record: Record| record.kind().is_asynchronous() && record.kind() != Kind::Pending;
        if is_shared && (!same_block || is_asynchronous(earlier) || is_asynchronous(later)) {
            if let Verdict::Races(_) = verdict {
                self.report_async_race(earlier, later.kind(), lane, address);
            }
            return;
        }
        if self.grid.parallel && !same_block {
            return self.grid.control.contended.store(true, Relaxed);
        }
        let thread = self.thread(lane);
        let writers = &mut self.block.repeated_writers;
        if let Verdict::Repeats(_) = verdict {
            for writer in [thread].into_iter().chain(same_block.then_some(earlier.thread())) {
                *writers.entry((address / 4, writer / 32)).or_default() |= 1 << (writer % 32);
            }
            return;
        }
        // A thread that wrote the value itself may read it, whoever wrote it again.
        let wrote_it_too = writers.get(&(address / 4, self.warp.index)).is_some_and(|&lanes| has_lane(lanes, lane));
        match (earlier.kind().writes(), later.kind().writes()) {
            (true, true) => {}
            // What a bulk copy reads cannot be followed.
            _ if [earlier, later].iter().any(|side| {
                !side.kind().writes() && matches!(self.grid.program.code[side.pc() as usize].op, Op::Hopper(_))
            }) =>
            {
                self.worker.harvest.racing_loads.one_matters()
            }
            (true, false) if earlier.is_repeated() && wrote_it_too => return,
            (true, false) => self.note_racing_load(earlier, address),
            (false, _) => self.note_racing_load(later.by(thread, 15), address),
        }
        self.report_race(earlier, later.kind(), lane, address);
    }

    /// The lanes have read flags, and so are offered what was handed on through them.
    pub(super) fn acquire(&mut self, access: &Access, piece: &Piece, addresses: &Addresses) {
        let flags = if piece.space == Space::Shared { &self.cluster.flags } else { &self.worker.flags };
        flags.acquire(lanes_of(piece.lanes).map(|lane| addresses.of(lane)), &self.block.order, &mut self.warp.order);
        if let (Semantics::Acquire, Some(scope)) = (access.semantics, access.strong) {
            self.warp.order.take_offered(scope);
        }
    }

    /// The lanes have written flags, and so hand on what they have fenced.
    pub(super) fn release(&mut self, piece: &Piece, addresses: &Addresses) {
        let flags = if piece.space == Space::Shared { &mut self.cluster.flags } else { &mut self.worker.flags };
        if let Some(fenced) = self.warp.order.handed_on(&self.block.order, self.warp.index, piece.lanes) {
            flags.release(lanes_of(piece.lanes).map(|lane| addresses.of(lane)), &self.block.order, &fenced);
        }
    }
}
