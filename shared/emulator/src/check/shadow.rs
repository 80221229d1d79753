//! The recent accesses to one 4-byte word: four records of 12 bytes.
//!
//! When a fifth is worth keeping, one is forgotten. That can hide a race, but never invents one.

use crate::program::{PC_BITS, Pc};
use crate::{Footprint, Use};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Read,
    /// An atomic load, or a volatile one that waits on a flag.
    StrongRead,
    /// A volatile load whose value is only tested. It may meet any strong write, but puts no two of them in order.
    Glance,
    /// A volatile load of data. It may meet an atomic, but not a volatile store.
    VolatileRead,
    /// A `wgmma` reads it. The record's time is the number of its warpgroup's group.
    Multiplied,
    /// A bulk store reads it. The time is the number of its thread's group.
    CopiedOut,
    /// A copy to another block reads it. The block and the thread name the copy's mbarrier, and the time counts its copies.
    CopiedAcross,
    Write,
    VolatileWrite,
    /// An atomic store, or an atomic whose result is used.
    StrongWrite,
    /// An atomic whose result is not used, so that the thread learns nothing from it.
    BlindUpdate,
    /// A `cp.async` that has not been waited for. It is ordered with nothing, not even with its own thread.
    Pending,
    /// A bulk copy or `st.async` writes it, or a reduction updates it. They are stamped as `CopiedAcross` is.
    CopiedIn,
    ReducedIn,
}

impl Kind {
    #[inline(always)]
    pub fn writes(self) -> bool {
        self as u32 >= Self::Write as u32
    }

    #[inline(always)]
    pub fn is_strong(self) -> bool {
        !matches!(
            self,
            Self::Read
                | Self::Write
                | Self::Pending
                | Self::Multiplied
                | Self::CopiedOut
                | Self::CopiedAcross
                | Self::CopiedIn
        )
    }

    /// Whether hardware does it in the background, so that no barrier orders it until a thread has waited for it.
    #[inline(always)]
    pub fn is_asynchronous(self) -> bool {
        matches!(self, Self::Pending | Self::Multiplied | Self::CopiedOut) || self.reports_to_barrier()
    }

    #[inline(always)]
    pub fn reports_to_barrier(self) -> bool {
        matches!(self, Self::CopiedAcross | Self::CopiedIn | Self::ReducedIn)
    }

    #[inline(always)]
    pub fn is_volatile(self) -> bool {
        matches!(self, Self::VolatileRead | Self::VolatileWrite)
    }
}

/// One access. It is empty if it covers no byte.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Record {
    block_and_bytes: u32,
    thread_and_pc: u32,
    time_and_kind: u32,
}

impl Record {
    /// A block whose time gets this far is no longer checked.
    pub const END_OF_TIME: u32 = (1 << 26) - 1;
    /// An atomic that holds only within its block.
    const BLOCK_SCOPE: u32 = 1 << 4;
    /// Other threads wrote the same value.
    const REPEATED: u32 = 1 << 5;

    pub fn block_number(index: u64) -> u32 {
        (index % (1 << 28)) as u32
    }

    #[inline(always)]
    pub fn new(kind: Kind, block_scope: bool, block: u32, time: u32, pc: Pc) -> Self {
        let flags = kind as u32 | if block_scope { Self::BLOCK_SCOPE } else { 0 };
        Self { block_and_bytes: block << 4, thread_and_pc: pc, time_and_kind: time << 6 | flags }
    }

    /// The same access by `thread`, to the bytes of a word that are set in `bytes`.
    #[inline(always)]
    pub fn by(self, thread: usize, bytes: u32) -> Self {
        let thread_and_pc = self.pc() | (thread as u32) << PC_BITS;
        Self { block_and_bytes: self.block_and_bytes & !15 | bytes, thread_and_pc, ..self }
    }

    #[inline(always)]
    pub fn block(self) -> u32 {
        self.block_and_bytes >> 4
    }

    #[inline(always)]
    fn bytes(self) -> u32 {
        self.block_and_bytes & 15
    }

    #[inline(always)]
    pub fn thread(self) -> usize {
        (self.thread_and_pc >> PC_BITS) as usize
    }

    #[inline(always)]
    pub fn pc(self) -> Pc {
        self.thread_and_pc % (1 << PC_BITS)
    }

    #[inline(always)]
    pub fn time(self) -> u32 {
        self.time_and_kind >> 6
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        match self.time_and_kind & 15 {
            0 => Kind::Read,
            1 => Kind::StrongRead,
            2 => Kind::Glance,
            3 => Kind::VolatileRead,
            4 => Kind::Multiplied,
            5 => Kind::CopiedOut,
            6 => Kind::CopiedAcross,
            7 => Kind::Write,
            8 => Kind::VolatileWrite,
            9 => Kind::StrongWrite,
            10 => Kind::BlindUpdate,
            11 => Kind::Pending,
            12 => Kind::CopiedIn,
            _ => Kind::ReducedIn,
        }
    }

    pub fn is_repeated(self) -> bool {
        self.time_and_kind & Self::REPEATED != 0
    }

    #[inline(always)]
    fn is_whole_read(self) -> bool {
        self.time_and_kind & 15 == Kind::Read as u32 && self.bytes() == 15
    }

    #[inline(always)]
    fn covers(self, other: Self) -> bool {
        other.bytes() & !self.bytes() == 0
    }

    /// Whether the two are a race unless something orders them.
    #[inline(always)]
    fn conflicts_with(self, other: Self) -> bool {
        if self.bytes() & other.bytes() == 0 {
            return false;
        }
        let (kind, other_kind) = (self.kind(), other.kind());
        let in_scope =
            || self.block() == other.block() || (self.time_and_kind | other.time_and_kind) & Self::BLOCK_SCOPE == 0;
        let may_meet =
            || kind.is_strong() && other_kind.is_strong() && !(kind.is_volatile() && other_kind.is_volatile());
        (kind.writes() || other_kind.writes()) && !(may_meet() && in_scope())
    }

    /// 0 for one thread, 1 within a warp, 2 within a block, else 3.
    #[inline(always)]
    fn distance(self, other: Self) -> u32 {
        if self.block() != other.block() {
            return 3;
        }
        u32::from(self.thread() != other.thread()) + u32::from(self.thread() / 32 != other.thread() / 32)
    }
}

pub(crate) enum Verdict {
    Clean,
    /// Another thread, unordered, wrote the same value: harmless.
    Repeats(Record),
    Races(Record),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Cell([Record; 4]);

impl Cell {
    /// Judges an access and remembers it. `follows` says whether it is ordered after an earlier one, and `unchanged`
    /// that it is a store of the value that was there.
    #[inline(always)]
    pub fn access(&mut self, new: Record, unchanged: bool, follows: impl Fn(Record) -> bool) -> Verdict {
        let is_first = self.0.iter().fold(0, |bytes, old| bytes | old.bytes()) == 0;
        if is_first {
            self.0[3] = new;
            return Verdict::Clean;
        }
        if unchanged && let Some(old) = self.0.iter_mut().find(|old| old.kind() == new.kind() && old.covers(new)) {
            if follows(*old) {
                return Verdict::Clean;
            }
            let repeated = Record { time_and_kind: new.time_and_kind | Record::REPEATED, ..new };
            return Verdict::Repeats(std::mem::replace(old, repeated));
        }
        let mut verdict = Verdict::Clean;
        for &old in &self.0 {
            if old.conflicts_with(new) && !follows(old) {
                verdict = Verdict::Races(old);
            }
        }
        self.remember(new, follows);
        verdict
    }

    #[inline(always)]
    fn remember(&mut self, new: Record, follows: impl Fn(Record) -> bool) {
        let kind = new.kind();
        if kind == Kind::StrongRead || (kind.writes() && !matches!(kind, Kind::BlindUpdate | Kind::ReducedIn)) {
            // A write stands for all that it covers; a strong access, for the strong writes that it comes after.
            let stands_for = |old: Record| !kind.is_strong() || (old.kind().is_strong() && old.kind().writes());
            for old in self.0.iter_mut().filter(|old| new.covers(**old) && stands_for(**old)) {
                old.block_and_bytes &= !15;
            }
        }
        // Of many alike accesses, two as far apart as possible are kept: whoever comes next is a stranger to one.
        let (mut alike, mut empty) = (None, None);
        for slot in 0..self.0.len() {
            let old = self.0[slot];
            if old.bytes() == 0 {
                empty = Some(slot);
            } else if old.kind() == kind && old.bytes() == new.bytes() {
                // A warpgroup's products end in order.
                let is_same_warpgroup = || kind == Kind::Multiplied && old.thread() / 128 == new.thread() / 128;
                if is_same_warpgroup() || follows(old) {
                    self.0[slot] = new;
                    return;
                }
                if let Some(first) = alike.replace(old) {
                    if first.distance(new) > first.distance(old) {
                        self.0[slot] = new;
                    }
                    return;
                }
            }
        }
        let least_useful = || {
            let worth = |slot: &usize| (!follows(self.0[*slot]), self.0[*slot].kind().writes());
            (0..self.0.len()).min_by_key(worth).unwrap_or(0)
        };
        self.0[empty.unwrap_or_else(least_useful)] = new;
    }

    /// The writes that it remembers.
    pub fn writes(&self) -> impl Iterator<Item = Record> {
        self.0.into_iter().filter(|record| record.bytes() != 0 && record.kind().writes())
    }

    /// Whether a read like `new` adds nothing: the word has not been written, and has two readers from different
    /// blocks, or from different warps of this block since the barrier at time `barrier`.
    #[inline(always)]
    pub fn knows_enough_readers(&self, new: Record, barrier: u32) -> bool {
        // Slots fill from the last.
        let [unused, spare, second, first] = self.0;
        let is_current = |old: Record| old.block() == new.block() && old.time() >= barrier;
        unused.bytes() | spare.bytes() == 0
            && first.is_whole_read()
            && second.is_whole_read()
            && (first.block() != second.block()
                || (first.distance(second) == 2 && is_current(first) && is_current(second)))
    }

    /// Whether, until the block's next barrier or this word's next write, more reads can neither race nor add anything.
    #[inline(always)]
    pub fn is_settled(&self, block: u32, barrier: u32) -> bool {
        let is_behind = |old: &Record| old.time() < barrier && old.block() == block && !old.kind().is_asynchronous();
        let mut recent = self.0.iter().filter(|old| old.bytes() != 0 && !is_behind(old));
        matches!([recent.next(), recent.next(), recent.next()],
            [Some(a), Some(b), None] if a.is_whole_read() && b.is_whole_read() && a.distance(*b) >= 2)
    }

    /// Whether the two differ only in who made the accesses, and when.
    #[inline(always)]
    pub fn is_used_like(&self, other: &Self) -> bool {
        const KEPT: [u32; 3] = [15, (1 << PC_BITS) - 1, 15];
        let words = |cell: &Self| cell.0.map(|old| [old.block_and_bytes, old.thread_and_pc, old.time_and_kind]);
        let (own, others) = (words(self), words(other));
        // As twelve words in a row, so that it is a few vector instructions.
        let differences = own.as_flattened().iter().zip(others.as_flattened()).zip([KEPT; 4].as_flattened());
        differences.fold(0, |any, ((own, other), kept)| any | (own ^ other) & kept) == 0
    }

    /// Adds to `footprint` a run of `words` from the address `start`, which were all used like this one.
    #[inline(always)]
    pub fn add_to(&self, footprint: &mut Footprint, start: u64, words: u64) {
        let (mut bytes, mut pcs) = ([0; 4], [0; 4]);
        for record in self.0.iter().filter(|record| record.bytes() != 0) {
            let how = Use::of(record.kind()) as usize;
            (bytes[how], pcs[how]) = (bytes[how] | record.bytes(), record.pc());
        }
        let [written, updated, polled, read] = bytes;
        let telling = [written, updated & !written, polled & !(written | updated), read & !written];
        for ((how, bytes), pc) in Use::ALL.into_iter().zip(telling).zip(pcs) {
            match bytes {
                0 => {}
                15 => footprint.add(how, start..start + 4 * words, pc),
                _ => (start..start + 4 * words)
                    .filter(|address| bytes >> (address % 4) & 1 == 1)
                    .for_each(|address| footprint.add(how, address..address + 1, pc)),
            }
        }
    }

    /// The copy that `thread` had pending here is complete at `time`.
    pub fn complete_copy(&mut self, thread: usize, time: u32) {
        for old in self.0.iter_mut().filter(|old| old.kind() == Kind::Pending && old.thread() == thread) {
            old.time_and_kind = time << 6 | Kind::Write as u32;
        }
    }
}
