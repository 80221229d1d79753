//! From a warp's addresses to host memory. Nothing is touched that has not passed the checks here.

use std::ptr;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

use super::Fallible;
use super::interpreter::Interpreter;
use super::transposed_read::read_four_words;
use super::worker::Recent;
use crate::check::pattern::Pattern;
use crate::lanes::{Bits, Lanes, Mask, Register, each_lane, first_lane, has_lane, mask_where, spread};
use crate::memory::address;
use crate::program::{Access, Space};

/// The generic address of each lane, in halves: the upper ones are nearly always alike.
pub(crate) struct Addresses {
    pub low: Lanes<u32>,
    high: Lanes<u32>,
}

impl Addresses {
    /// `addresses` are in `space`.
    #[inline(always)]
    pub fn new(space: Space, addresses: Lanes<u64>) -> Self {
        let window = window(space);
        Self {
            low: each_lane(|lane| addresses[lane] as u32),
            high: each_lane(|lane| (addresses[lane] >> 32) as u32 | window),
        }
    }

    #[inline(always)]
    pub fn of(&self, lane: usize) -> u64 {
        u64::from(self.high[lane]) << 32 | u64::from(self.low[lane])
    }

    /// The lanes whose upper half is that of `lane`.
    #[inline(always)]
    pub fn near(&self, lane: usize) -> Mask {
        mask_where(|other| self.high[other] == self.high[lane])
    }
}

/// The upper half of a space's generic addresses.
#[inline(always)]
pub(super) fn window(space: Space) -> u32 {
    match space {
        Space::Shared => (address::SHARED >> 32) as u32,
        Space::Local => (address::LOCAL >> 32) as u32,
        _ => 0,
    }
}

/// The variable or allocation that an address was meant for.
pub(super) struct Window {
    pub address: u64,
    pub bytes: usize,
    /// Where it starts in `data` and `written`, and how far apart the lanes' own copies are.
    pub start: usize,
    stride: usize,
    pub data: *mut u8,
    pub written: *mut u8,
    pub recent: usize,
    /// The rank of the block whose shared memory it is, if that is another.
    pub owner: Option<usize>,
}

impl Window {
    /// The piece of a warp that accesses global or shared memory in `pattern`, its first lane at `start`.
    ///
    /// # Safety
    /// Each lane's `bytes` must be aligned, and lie in the window.
    #[inline(always)]
    pub unsafe fn piece(&self, space: Space, start: usize, pattern: &Pattern, bytes: u32) -> Piece {
        // An allocation may be too large for 32-bit offsets from its own start.
        let skipped = if space == Space::Shared { 0 } else { start.wrapping_add_signed(pattern.lowest as isize) };
        let offsets = each_lane(|lane| ((start - skipped) as u32).wrapping_add_signed(pattern.steps[lane]));
        self.piece_at(skipped, space, pattern.mask, offsets, bytes)
    }

    #[inline(always)]
    fn piece_at(&self, skipped: usize, space: Space, lanes: Mask, offsets: Lanes<u32>, bytes: u32) -> Piece {
        let written = if self.written.is_null() { self.written } else { self.written.wrapping_add(skipped) };
        Piece {
            lanes,
            space,
            offsets,
            recent: self.recent,
            owner: self.owner,
            bytes,
            data: self.data.wrapping_add(skipped),
            written,
        }
    }
}

/// The lanes of an access that fall in one variable or allocation, each wholly inside it and aligned.
pub(super) struct Piece {
    pub lanes: Mask,
    pub space: Space,
    /// From `data` and `written`. The other lanes repeat the first lane's, so all 32 are safe to read.
    pub offsets: Lanes<u32>,
    /// In global memory, the allocation's place in `Worker::recent`.
    pub recent: usize,
    pub owner: Option<usize>,
    bytes: u32,
    data: *mut u8,
    /// Null if every byte counts as written.
    written: *mut u8,
}

impl Piece {
    /// The place of the `size` bytes that start `at` bytes into a lane's access.
    #[inline(always)]
    fn place(&self, base: *mut u8, lane: usize, at: u32, size: u32) -> *mut u8 {
        assert!(size.is_power_of_two() && at + size <= self.bytes && at.is_multiple_of(size));
        base.wrapping_add(self.offsets[lane] as usize + at as usize)
    }

    #[inline(always)]
    pub fn read(&self, lane: usize, at: u32, size: u32) -> u64 {
        // SAFETY: `locate` and `place` have checked the bounds and the alignment.
        unsafe { read(self.place(self.data, lane, at, size), size) }
    }

    /// All of an access of 16 bytes, if the host has a quick way.
    #[inline(always)]
    pub fn read_four_words(&self) -> Option<[Lanes<u32>; 4]> {
        // SAFETY: as in `read`.
        unsafe { read_four_words(|lane| self.place(self.data, lane, 0, 16)) }
    }

    #[inline(always)]
    pub fn write(&self, lane: usize, at: u32, size: u32, value: u64) {
        // SAFETY: as in `read`.
        unsafe { write(self.place(self.data, lane, at, size), size, value) }
    }

    /// Replaces a lane's value in one step, even as other host threads do the same. Returns the old value.
    pub fn update(&self, lane: usize, size: u32, new: impl Fn(u64) -> u64) -> u64 {
        // SAFETY: as in `read`.
        unsafe { update(self.place(self.data, lane, 0, size), size, new) }
    }

    #[inline(always)]
    pub fn tracks_writes(&self) -> bool {
        !self.written.is_null()
    }

    /// The bits that nothing has written.
    #[inline(always)]
    pub fn unwritten(&self, lane: usize, at: u32, size: u32) -> u64 {
        if !self.tracks_writes() {
            return 0;
        }
        // SAFETY: the map of written bits is laid out as the data is.
        unsafe { !read(self.place(self.written, lane, at, size), size) & all_bits(size) }
    }

    /// Notes a write, of a value whose bits are defined but for `undefined`.
    #[inline(always)]
    pub fn mark(&self, lane: usize, at: u32, size: u32, undefined: u64) {
        if self.tracks_writes() {
            // SAFETY: as in `unwritten`.
            unsafe { write(self.place(self.written, lane, at, size), size, !undefined) };
        }
    }
}

#[inline(always)]
pub(super) fn all_bits(bytes: u32) -> u64 {
    u64::MAX >> (64 - 8 * bytes)
}

/// Atomic, since a racy kernel makes host threads meet here; on the host these are plain moves.
///
/// # Safety
/// `place` must be valid for `size` bytes, and aligned to them.
#[inline(always)]
pub(super) unsafe fn read(place: *mut u8, size: u32) -> u64 {
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            1 => AtomicU8::from_ptr(place).load(Relaxed).into(),
            2 => AtomicU16::from_ptr(place.cast()).load(Relaxed).into(),
            4 => AtomicU32::from_ptr(place.cast()).load(Relaxed).into(),
            _ => AtomicU64::from_ptr(place.cast()).load(Relaxed),
        }
    }
}

/// # Safety
/// As for `read`.
#[inline(always)]
unsafe fn write(place: *mut u8, size: u32, value: u64) {
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            1 => AtomicU8::from_ptr(place).store(value as u8, Relaxed),
            2 => AtomicU16::from_ptr(place.cast()).store(value as u16, Relaxed),
            4 => AtomicU32::from_ptr(place.cast()).store(value as u32, Relaxed),
            _ => AtomicU64::from_ptr(place.cast()).store(value, Relaxed),
        }
    }
}

/// # Safety
/// As for `read`.
pub(super) unsafe fn update(place: *mut u8, size: u32, new: impl Fn(u64) -> u64) -> u64 {
    macro_rules! update {
        ($atomic:ty) => {{
            // SAFETY: the caller's promise.
            let atomic = unsafe { <$atomic>::from_ptr(place.cast()) };
            let (Ok(old) | Err(old)) = atomic.fetch_update(Relaxed, Relaxed, |old| Some(new(old.into()) as _));
            old.into()
        }};
    }
    match size {
        1 => update!(AtomicU8),
        2 => update!(AtomicU16),
        4 => update!(AtomicU32),
        _ => update!(AtomicU64),
    }
}

impl Interpreter<'_> {
    #[inline(always)]
    pub(super) fn addresses(&mut self, access: &Access, base: Register, mask: Mask) -> Addresses {
        self.observe(base, mask, "becomes an address");
        if base.wide {
            let base = self.frame.registers.wide(base);
            return Addresses::new(access.space, each_lane(|lane| base[lane].wrapping_add_signed(access.offset)));
        }
        let base = self.frame.registers.narrow(base);
        Addresses {
            low: each_lane(|lane| base[lane].wrapping_add(access.offset as u32)),
            high: [window(access.space); 32],
        }
    }

    /// The piece that holds the first of `lanes`, or the fault of that lane.
    #[inline(always)]
    pub(super) fn locate(
        &mut self,
        access: &Access,
        addresses: &Addresses,
        lanes: Mask,
        writes: bool,
    ) -> Fallible<Piece> {
        let (first, bytes) = (first_lane(lanes), access.bytes);
        let address = addresses.of(first);
        let space = address::space_of(address);
        let is_allowed = (access.space == Space::Generic || access.space == space || space == Space::Constant)
            && !(writes && matches!(space, Space::Constant | Space::Parameter));
        let window = if is_allowed { self.window(space, address, bytes) } else { None };
        let Some(window) = window.filter(|window| window.bytes >= bytes as usize) else {
            return Err(self.access_fault(access, address, first, writes));
        };

        // Of a window that crosses a multiple of 4 GiB, only the part that `address` is in is used at a time.
        let begin = window.address.max(address & !0xffff_ffff);
        let last = (window.address + (window.bytes - bytes as usize) as u64).min(address | 0xffff_ffff);
        let (low, reach) = (begin as u32, last.wrapping_sub(begin) as u32);
        let fits = mask_where(|lane| {
            (addresses.low[lane].wrapping_sub(low) <= reach) & (addresses.low[lane] & (bytes - 1) == 0)
        });
        let inside = lanes & fits & addresses.near(first);
        if !has_lane(inside, first) || !(begin..=last).contains(&address) {
            return Err(self.access_fault(access, address, first, writes));
        }
        let offset = |lane: usize| {
            addresses.low[lane].wrapping_sub(low).wrapping_add(window.start as u32 + lane as u32 * window.stride as u32)
        };
        let (of_first, kept) = (offset(first), spread(inside));
        let offsets = each_lane(|lane| of_first ^ (of_first ^ offset(lane)).kept_by(kept[lane]));
        Ok(window.piece_at((begin - window.address) as usize, space, inside, offsets, bytes))
    }

    #[inline(always)]
    pub(super) fn window(&mut self, space: Space, address: u64, bytes: u32) -> Option<Window> {
        let whole = |address, bytes, data, written| Window {
            address,
            bytes,
            start: 0,
            stride: 0,
            data,
            written,
            recent: 0,
            owner: None,
        };
        Some(match space {
            Space::Shared => {
                let ((index, start), owner) = (self.grid.shared_variable(address)?, self.peer_of(address));
                let (variable, memory) = (
                    &self.grid.shared[index],
                    match owner {
                        None => &self.block.shared,
                        Some(rank) => {
                            &self.peers.get(rank)?.as_ref().filter(|peer| !peer.warps.is_empty())?.state.shared
                        }
                    },
                );
                Window {
                    start: variable.offset,
                    owner,
                    ..whole(start, variable.bytes, memory.data.start(), memory.written.start())
                }
            }
            Space::Local => {
                let index = address::local_variable(address);
                let local = self.warp.locals.get(index)?;
                let (data, written) = (local.memory.data.start(), local.memory.written.start());
                Window { stride: local.stride, ..whole(address::local(index), local.bytes, data, written) }
            }
            Space::Parameter => whole(
                address::PARAMETER,
                self.grid.launch.arguments.len(),
                self.grid.arguments.start(),
                ptr::null_mut(),
            ),
            _ => {
                let recent = address::device_slot(address).unwrap_or(address >> 20) as usize % self.worker.recent.len();
                if !self.worker.recent[recent].as_ref().is_some_and(|known| known.region.holds(address, bytes as usize))
                {
                    self.worker.recent[recent] = self.look_up(address, bytes);
                }
                let region = &self.worker.recent[recent].as_ref()?.region;
                let allocation = region.allocation;
                Window { recent, ..whole(allocation.address, allocation.bytes, region.data.start(), region.written()) }
            }
        })
    }

    #[cold]
    fn look_up(&self, address: u64, bytes: u32) -> Option<Recent> {
        let region = self.grid.memory.holding(address, bytes as usize).ok()?;
        Some(Recent { shadow: self.checks().then(|| self.grid.shadow.of(&region)), region })
    }
}
