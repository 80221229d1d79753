//! Two ways in which blocks hand data over with too few fences, and which are no race by the detector's own rules.
//!
//! - A barrier stands in for the taking side's fence.
//! - Blocks update a total with one atomic and count themselves with another, and the last reads the total. Atomics never
//!   race with each other, and plenty of correct kernels read a total that is still changing. So this one is told by its
//!   shape: many blocks count, and only the last of them reads.

use std::collections::BTreeMap;

use super::interpreter::Interpreter;
use super::locate::{Addresses, Piece};
use super::worker::Harvest;
use crate::check::global_shadow::PAGE_BYTES;
use crate::check::shadow::{Cell, Kind};
use crate::lanes::{first_lane, lanes_of};
use crate::program::{Pc, Space};
use crate::{Finding, FindingKind};

/// The instructions that have read global memory atomically, or as volatile data.
#[derive(Default)]
pub(super) struct StrongReads(BTreeMap<Pc, Readers>);

struct Readers {
    last_block: u64,
    are_several: bool,
    /// What to report if it turns out to be the last block's read, and the instruction by which that block counted.
    suspicion: Option<(Finding, Pc)>,
}

impl StrongReads {
    /// The launch is over.
    pub fn judge(&self, harvest: &mut Harvest) {
        for readers in self.0.values().filter(|readers| !readers.are_several) {
            let Some((finding, counting)) = &readers.suspicion else { continue };
            if self.0[counting].are_several && self.0[counting].last_block == readers.last_block {
                let list =
                    if finding.kind == FindingKind::Race { &mut harvest.findings } else { &mut harvest.warnings };
                list.add(readers.last_block, finding.clone());
            }
        }
    }
}

impl Interpreter<'_> {
    fn global_cell(&self, piece: &Piece, address: u64) -> Cell {
        let mut cell = Cell::default();
        if let Some(shadow) = self.worker.recent[piece.recent].as_ref().and_then(|recent| recent.shadow.as_ref()) {
            shadow.with_page(address, false, |page| cell = page.cells[address as usize % PAGE_BYTES / 4]);
        }
        cell
    }

    /// The lanes are about to make a plain read, in a block that has taken a flag with only a barrier.
    #[cold]
    pub(super) fn check_trust(&mut self, piece: &Piece, addresses: &Addresses) {
        for lane in lanes_of(piece.lanes).filter(|_| piece.space == Space::Global) {
            let on_trust = |&write: &_| self.warp.order.follows_on_trust(&self.block.order, self.thread(lane), write);
            if let Some(write) = self.global_cell(piece, addresses.of(lane)).writes().find(on_trust) {
                return self.warn_of_missing_fence(write, lane, addresses.of(lane));
            }
        }
    }

    /// The lanes are about to use an atomic's result or, unless `may_count`, to load volatile data.
    #[inline(never)]
    pub(super) fn note_strong_read(&mut self, piece: &Piece, addresses: &Addresses, may_count: bool) {
        if piece.space != Space::Global {
            return;
        }
        let (block, lane) = (self.block.index, first_lane(piece.lanes));
        let (address, new) = (addresses.of(lane), Readers { last_block: block, are_several: false, suspicion: None });
        let readers = self.worker.strong_reads.0.entry(self.pc).or_insert(new);
        readers.are_several |= std::mem::replace(&mut readers.last_block, block) != block;
        let is_open = !readers.are_several && readers.suspicion.is_none();

        if let Some((counting, _)) = self.block.counted_at.filter(|&(_, counter)| is_open && counter != address) {
            let (order, thread) = (&self.warp.order, self.thread(lane));
            let mut updates = self
                .global_cell(piece, address)
                .writes()
                .filter(|write| write.kind() == Kind::BlindUpdate)
                .collect::<Vec<_>>();
            updates.retain(|&update| {
                update.block() != self.block.order.block() && !order.follows(&self.block.order, thread, update)
            });
            if let Some(&update) = updates.iter().min_by_key(|&&update| order.was_offered(update)) {
                // With the giving side's fence, the update has reached L2, which is where atomics and volatile loads look.
                let kind = if order.was_offered(update) { FindingKind::MissingFence } else { FindingKind::Race };
                let finding = self.unfenced_read(kind, update, lane, address);
                self.worker
                    .strong_reads
                    .0
                    .entry(self.pc)
                    .and_modify(|readers| readers.suspicion = Some((finding, counting)));
                return;
            }
        }
        if may_count {
            self.block.counted_at = Some((self.pc, address));
        }
    }
}
