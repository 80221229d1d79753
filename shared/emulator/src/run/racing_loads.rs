//! Finds out whether the loads that raced matter. One whose value is thrown away does no harm, as when a thread past the
//! end loads the last element to spare itself a branch.
//!
//! A race often shows only at the later write, when the loaded value is long gone. So the words that were raced for are
//! noted, and the launch is run again with every value that is loaded from them followed as an undefined one is.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::interpreter::Interpreter;
use super::locate::{Addresses, Piece};
use crate::check::shadow::Record;
use crate::check::taint::{Cause, Taint};
use crate::lanes::{Mask, Register, mask_where};
use crate::memory::address;
use crate::program::Space;

/// With more words than this, or more writes to one, the races are taken to matter.
const MAX_WORDS: usize = 1 << 18;
const MAX_WRITES: usize = 64;

/// A word's number; in shared memory, also its block and the time of that block's last barrier.
type Word = (u64, Option<(u32, u32)>);

#[derive(Default)]
pub(super) struct RacingLoads {
    /// The writes that loads raced with, each with the time of its block's last barrier.
    writes: HashMap<Word, Vec<(Record, u32)>>,
    matter: AtomicBool,
}

impl RacingLoads {
    pub fn absorb(&mut self, other: Self) {
        *self.matter.get_mut() |= other.matter.into_inner();
        other.writes.into_iter().for_each(|(word, writes)| self.writes.entry(word).or_default().extend(writes));
    }

    /// Whether there are some, and none is yet known to matter.
    pub fn are_in_doubt(&self) -> bool {
        !self.writes.is_empty() && !self.matter.load(Relaxed)
    }

    pub fn one_matters(&self) {
        self.matter.store(true, Relaxed);
    }
}

impl Interpreter<'_> {
    fn word(&self, address: u64) -> Word {
        let order = &self.block.order;
        (address / 4, (address::space_of(address) == Space::Shared).then_some((order.block(), order.barrier)))
    }

    /// A load at `address` has raced with `write`.
    pub(super) fn note_racing_load(&mut self, write: Record, address: u64) {
        // Of another block's barriers nothing is known.
        let barrier = if write.block() == self.block.order.block() { self.block.order.barrier } else { 0 };
        let (word, write) = (self.word(address), (write, barrier));
        let racing = &mut self.worker.harvest.racing_loads;
        if *racing.matter.get_mut() {
            return;
        }
        let writes = racing.writes.entry(word).or_default();
        if !writes.contains(&write) {
            writes.push(write);
        }
        *racing.matter.get_mut() = writes.len() > MAX_WRITES || racing.writes.len() > MAX_WORDS;
    }

    /// In the second run: taints what the lanes have loaded into `outputs`, if a write could have met them there.
    #[cold]
    pub(super) fn taint_racing_loads(&mut self, piece: &Piece, addresses: &Addresses, size: u32, outputs: &[Register]) {
        let order = &self.block.order;
        for (at, &output) in (0..).map(|index| index * size).zip(outputs) {
            let races = |lane: usize| {
                let address = addresses.of(lane).wrapping_add(at.into());
                let words = (0..size.into()).step_by(4).map(|byte: u64| self.word(address.wrapping_add(byte)));
                words.filter_map(|word| self.grid.racing_loads.writes.get(&word)).flatten().any(|&(write, barrier)| {
                    // A barrier that is still to come will order this load before a later write.
                    let is_before = write.block() == order.block() && order.barrier < barrier;
                    !is_before && !self.warp.order.follows(order, self.thread(lane), write)
                })
            };
            let (lanes, taint) = (piece.lanes & mask_where(races), Taint::new(Cause::Race, 0, self.pc));
            self.frame.taints.set(output, lanes, |_| taint);
        }
    }

    /// The values go where they cannot be followed exactly, so any that raced are taken to matter.
    pub(super) fn give_up_following(&self, registers: &[Register], lanes: Mask) {
        let taints = &self.frame.taints;
        if self.grid.is_second_run && registers.iter().any(|&register| taints.any(register, lanes).cause == Cause::Race)
        {
            self.grid.racing_loads.one_matters();
        }
    }
}
