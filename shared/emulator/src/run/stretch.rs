//! Runs of bytes that are moved whole, by one thread or by the hardware on its behalf.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::Fallible;
use super::interpreter::Interpreter;
use super::races::Notable;
use crate::check::global_shadow::PAGE_BYTES;
use crate::check::shadow::{Cell, Kind, Record, Verdict};
use crate::isa::Type;
use crate::memory::address;
use crate::program::{Access, Space};

/// Bytes that lie within one variable or allocation.
pub(super) struct Stretch {
    pub address: u64,
    pub bytes: usize,
    /// In shared memory: its offset, and the rank of the block that has it if that is another.
    pub start: usize,
    pub owner: Option<usize>,
    space: Space,
    recent: usize,
    data: *mut u8,
    /// Null if every byte counts as written.
    written: *mut u8,
}

/// Bytes on their way, each with the bits of it that are defined.
#[derive(Clone)]
pub(super) struct Cargo {
    pub data: Vec<u8>,
    pub defined: Vec<u8>,
}

impl Cargo {
    pub fn of(data: Vec<u8>) -> Self {
        Self { defined: vec![u8::MAX; data.len()], data }
    }
}

pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

impl Stretch {
    /// Atomic, since a racy kernel makes host threads meet here.
    fn plane(&self, start: *mut u8) -> &[AtomicU8] {
        // SAFETY: `stretch` has checked that the bytes lie in their window, which outlives the instruction.
        if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), self.bytes) } }
    }

    /// Copies it into `cargo`, from `at` on.
    pub fn read(&self, cargo: &mut Cargo, at: usize) {
        for (to, from) in [(&mut cargo.data, self.data), (&mut cargo.defined, self.written)] {
            to[at..].iter_mut().zip(self.plane(from)).for_each(|(to, from)| *to = from.load(Relaxed));
        }
    }

    pub fn write(&self, cargo: &Cargo, at: usize) {
        for (to, from) in [(self.data, &cargo.data), (self.written, &cargo.defined)] {
            self.plane(to).iter().zip(&from[at..]).for_each(|(to, &from)| to.store(from, Relaxed));
        }
    }

    pub fn contents(&self) -> Cargo {
        let mut cargo = Cargo::of(vec![0; self.bytes]);
        self.read(&mut cargo, 0);
        cargo
    }

    /// Replaces each element, which must be aligned, by `update` of it and of the one in `cargo`.
    pub fn update(&self, cargo: &Cargo, at: usize, size: usize, update: impl Fn(u64, u64) -> u64) {
        for offset in (0..self.bytes / size).map(|index| index * size) {
            let given = little_endian(&cargo.data[at + offset..][..size]);
            // SAFETY: the element lies in the stretch, and is aligned.
            unsafe { super::locate::update(self.data.add(offset), size as u32, |old| update(old, given)) };
        }
    }

    pub fn is_defined(&self) -> bool {
        self.plane(self.written).iter().all(|byte| byte.load(Relaxed) == u8::MAX)
    }
}

impl Interpreter<'_> {
    /// The bytes from the generic `address` on, which must be in `space` and a multiple of `alignment`.
    pub(super) fn stretch(
        &mut self,
        space: Space,
        address: u64,
        [bytes, alignment]: [usize; 2],
        lane: usize,
        writes: bool,
    ) -> Fallible<Stretch> {
        let found = address::space_of(address);
        let is_allowed =
            space == found || (!writes && space != Space::Shared && found != Space::Local && found != Space::Shared);
        let window = is_allowed.then(|| self.window(found, address, bytes as u32)).flatten();
        let placed = window.map(|window| (address.wrapping_sub(window.address) as usize, window));
        let inside = placed.filter(|(offset, window)| offset.checked_add(bytes).is_some_and(|end| end <= window.bytes));
        let Some((offset, window)) = inside.filter(|_| address.is_multiple_of(alignment as u64)) else {
            let access = Access { bytes: bytes as u32, ..Access::plain(space, Type::B32, 1) };
            return Err(self.aligned_access_fault(&access, alignment as u32, address, lane, writes));
        };
        if let (true, false, Some(recent)) =
            (writes && found == Space::Global, self.checks(), &self.worker.recent[window.recent])
        {
            recent.region.assume_written();
        }
        let start = window.start + offset;
        let written = if self.checks() && !window.written.is_null() {
            window.written.wrapping_add(start)
        } else {
            std::ptr::null_mut()
        };
        Ok(Stretch {
            address,
            bytes,
            start,
            owner: window.owner,
            space: found,
            recent: window.recent,
            data: window.data.wrapping_add(start),
            written,
        })
    }

    /// What `lane` does now, by itself.
    pub(super) fn own_record(&self, kind: Kind, lane: usize) -> Record {
        Record::new(kind, false, self.block.order.block(), self.block.order.now, self.pc).by(self.thread(lane), 15)
    }

    /// Shows the race detector an access that `lane` makes or starts. For a write it must come first, and `unchanged` says
    /// whether that will leave memory as it is.
    pub(super) fn check_stretch(&mut self, stretch: &Stretch, record: Record, lane: usize, unchanged: bool) {
        if !self.checks() || stretch.bytes == 0 {
            return;
        }
        self.note_visit(stretch.owner, record, lane, stretch.address);
        if stretch.space == Space::Global {
            self.check_overlap(stretch.address..stretch.address + stretch.bytes as u64, record.kind().writes(), lane);
        }
        let (order, warp, thread, end) =
            (&self.block.order, &*self.warp, self.thread(lane), stretch.address + stretch.bytes as u64);
        let (mut notable, mut unfenced): (Option<Notable>, _) = (None, None);
        let needs_fence = record.kind().is_asynchronous() && !record.kind().writes();
        let mut visit = |cells: &mut [Cell], first: u64| {
            for (address, cell) in (first..).step_by(4).zip(cells) {
                let is_unfenced =
                    |write: &Record| !write.kind().is_asynchronous() && !self.cluster.proxied.includes(*write);
                if let Some(write) = cell.writes().filter(|_| needs_fence).find(is_unfenced) {
                    unfenced = Some((write, address));
                }
                let bytes = (15 << stretch.address.saturating_sub(address)) & 15 >> (address + 4).saturating_sub(end);
                match cell.access(record.by(record.thread(), bytes), unchanged, |earlier| {
                    warp.order.follows(order, thread, earlier)
                }) {
                    Verdict::Clean => {}
                    verdict @ Verdict::Races(_) => notable = Some((verdict, lane, address)),
                    verdict => _ = notable.get_or_insert((verdict, lane, address)),
                }
            }
        };
        let mut word = stretch.address & !3;
        if stretch.space == Space::Shared {
            let shadow = match stretch.owner.and_then(|rank| self.peers[rank].as_mut()) {
                Some(peer) => &mut peer.state.shadow,
                None => &mut self.block.shadow,
            };
            visit(shadow.unsettle(stretch.start / 4..(stretch.start + stretch.bytes).div_ceil(4)), word);
        } else if let Some(shadow) = self.worker.recent[stretch.recent]
            .as_ref()
            .filter(|_| stretch.space != Space::Parameter)
            .and_then(|recent| recent.shadow.as_ref())
        {
            while word < end {
                let (first, next) = (word as usize % PAGE_BYTES / 4, (word + 1).next_multiple_of(PAGE_BYTES as u64));
                let count = (end.min(next) - word).div_ceil(4) as usize;
                shadow.with_page(word.max(stretch.address), record.kind().writes(), |page| {
                    visit(&mut page.cells[first..][..count], word)
                });
                word = next;
            }
        }
        match (notable, unfenced) {
            (Some(notable), _) => self.act_on(notable, record),
            (None, Some((write, address))) => self.report_missing_proxy_fence(write, record.kind(), lane, address),
            (None, None) => {}
        }
    }
}
