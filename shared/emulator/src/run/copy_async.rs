//! `cp.async`. The bytes move at once, which a GPU may also do; to the race detector they stay pending until the wait.

use super::Fallible;
use super::interpreter::Interpreter;
use super::locate::Addresses;
use crate::FindingKind;
use crate::check::shadow::Kind;
use crate::check::tally::Direction;
use crate::isa::Type;
use crate::lanes::{ALL_LANES, Lanes, Mask, Register, SCRATCH, first_lane, lanes_of, mask_where};
use crate::memory::address::SHARED_OFFSET;
use crate::program::{Access, Pc};

/// Copies that are never waited for are given up on past this many.
const MAX_PENDING: usize = 4096;

struct Copy {
    pc: Pc,
    lanes: Mask,
    targets: Lanes<u32>,
    words: usize,
    /// The number of each lane's group.
    groups: Lanes<u32>,
}

#[derive(Default)]
pub(super) struct PendingCopies {
    copies: Vec<Copy>,
    /// How many groups each lane has committed.
    committed: Lanes<u32>,
}

impl PendingCopies {
    /// One of `lanes` that has a copy in flight, and the instruction that started it.
    pub fn first_pending(&self, lanes: Mask) -> Option<(usize, Pc)> {
        self.copies.iter().find(|copy| copy.lanes & lanes != 0).map(|copy| (first_lane(copy.lanes & lanes), copy.pc))
    }

    pub fn commit(&mut self, mask: Mask) {
        lanes_of(mask).for_each(|lane| self.committed[lane] = self.committed[lane].wrapping_add(1));
    }
}

impl Interpreter<'_> {
    pub(super) fn copy_async(&mut self, [to, from]: &[Access; 2], inputs: &[Register], mask: Mask) -> Fallible {
        let (targets, sources) = (self.addresses(to, inputs[0], mask), self.addresses(from, inputs[1], mask));
        let lengths = *self.frame.registers.narrow(inputs[2]);
        self.observe(inputs[2], mask, "is the length of a copy");
        let too_long = mask & mask_where(|lane| lengths[lane] > from.bytes);
        if too_long != 0 {
            let message = format!("a copy of {} bytes cannot read {}", from.bytes, lengths[first_lane(too_long)]);
            return Err(self.fault(FindingKind::IllegalInstruction, too_long, message, "starts the copy"));
        }
        let (reading, whole) =
            (mask & mask_where(|lane| lengths[lane] > 0), mask_where(|lane| lengths[lane] == from.bytes));
        self.count(from, &sources, reading, Direction::Load);
        self.count(to, &targets, mask, Direction::Store);

        let words = &SCRATCH[..to.bytes as usize / 4];
        self.set_clean(words, ALL_LANES, [0; 32]);
        if reading & !whole != 0 {
            self.read_short_copies(from, &sources, &lengths, reading & !whole)?;
        }
        self.load(from, &sources, reading & whole, words)?;
        self.store(to, &targets, mask, words, Kind::Pending)?;
        self.frame.taints.clear(words, ALL_LANES);

        if self.checks() {
            if self.warp.copies.copies.len() == MAX_PENDING {
                self.complete_copies(ALL_LANES, None);
            }
            let pending = &mut self.warp.copies;
            pending.copies.push(Copy {
                pc: self.pc,
                lanes: mask,
                targets: targets.low,
                words: words.len(),
                groups: pending.committed,
            });
        }
        Ok(())
    }

    /// Fills the scratch registers for lanes that read fewer bytes than they write. Only those bytes need exist.
    fn read_short_copies(&mut self, from: &Access, sources: &Addresses, lengths: &Lanes<u32>, lanes: Mask) -> Fallible {
        let misaligned = lanes & mask_where(|lane| !sources.low[lane].is_multiple_of(from.bytes));
        if misaligned != 0 {
            return Err(self.access_fault(from, sources.of(first_lane(misaligned)), first_lane(misaligned), false));
        }
        let byte = Access::plain(from.space, Type::Unsigned(8), 1);
        let mut words = [[0; 32]; 4];
        for at in 0..from.bytes {
            let reading = lanes & mask_where(|lane| at < lengths[lane]);
            let addresses =
                Addresses::new(from.space, std::array::from_fn(|lane| sources.of(lane).wrapping_add(at.into())));
            self.load(&byte, &addresses, reading, &SCRATCH[..1])?;
            self.give_up_following(&SCRATCH[..1], reading);
            let bytes = self.frame.registers.get(SCRATCH[0]);
            lanes_of(reading).for_each(|lane| words[at as usize / 4][lane] |= bytes[lane] << (at % 4 * 8));
        }
        SCRATCH.iter().zip(words).for_each(|(&scratch, word)| self.set_clean(&[scratch], lanes, word));
        Ok(())
    }

    /// Completes the lanes' committed copies but for the last `groups_left` groups; with `None`, all their copies.
    pub(super) fn complete_copies(&mut self, mask: Mask, groups_left: Option<u32>) {
        let PendingCopies { copies, committed } = &mut self.warp.copies;
        copies.retain_mut(|copy| {
            let is_due =
                |lane: usize| groups_left.is_none_or(|left| committed[lane].wrapping_sub(copy.groups[lane]) > left);
            let due = copy.lanes & mask & mask_where(is_due);
            for lane in lanes_of(due) {
                let cells = self.block.shadow.cells.iter_mut().skip((copy.targets[lane] & SHARED_OFFSET) as usize / 4);
                cells
                    .take(copy.words)
                    .for_each(|cell| cell.complete_copy(32 * self.warp.index + lane, self.block.order.now));
            }
            copy.lanes &= !due;
            copy.lanes != 0
        });
    }
}
