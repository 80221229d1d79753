//! Global memory: the allocations, and the host's copies to and from them.

pub(crate) mod address;
mod buffer;

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use buffer::MARGIN;
pub(crate) use buffer::{Buffer, Tracked};

/// How many freed allocations with host addresses are kept out of use, so that a stale pointer to one is recognised.
const QUARANTINE: usize = 1024;

/// What an allocation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// Its address means nothing to the host.
    Device,
    /// The host may use its address.
    Managed,
    /// The host may use its address, and it takes no device memory.
    Pinned,
}

/// A live allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// Its first byte.
    pub address: u64,
    /// Its size.
    pub bytes: usize,
    /// Its kind.
    pub kind: MemoryKind,
}

/// Why memory could not be allocated, freed or copied.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryError {
    /// The device, or the host behind it, has too little memory.
    OutOfMemory {
        /// The bytes asked for.
        needed: usize,
        /// The bytes that the device has left.
        free: usize,
    },
    /// The range is not inside one live allocation. To be freed it must start one, and to be registered, avoid all.
    BadRange {
        /// Its first byte.
        address: u64,
        /// Its size.
        bytes: usize,
    },
}

impl fmt::Display for MemoryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfMemory { needed, free } => {
                write!(f, "out of memory: {needed} bytes are needed and {free} are free")
            }
            Self::BadRange { address, bytes: 0 } => write!(f, "no live allocation starts at {address:#x}"),
            Self::BadRange { address, bytes } => {
                write!(f, "{bytes} bytes at {address:#x} do not fit one live allocation")
            }
        }
    }
}

impl std::error::Error for MemoryError {}

/// A module's variable.
pub(crate) struct Variable {
    pub name: String,
    pub constant: bool,
}

/// An allocation, with its bytes.
pub(crate) struct Region {
    pub allocation: Allocation,
    pub variable: Option<Variable>,
    pub data: Buffer,
    /// One bit for each of `data`, set once written. The host's own writes cannot be seen, so only `Device`
    /// memory has this.
    written: Option<Buffer>,
    /// Spares looking at `written`, and so the pages behind it.
    all_written: AtomicBool,
}

impl Region {
    /// The map of written bytes, or null if all of them count as written.
    #[inline(always)]
    pub fn written(&self) -> *mut u8 {
        self.written
            .as_ref()
            .filter(|_| !self.all_written.load(Ordering::Relaxed))
            .map_or(ptr::null_mut(), Buffer::start)
    }

    pub fn assume_written(&self) {
        if !self.written().is_null() {
            self.all_written.store(true, Ordering::Relaxed);
        }
    }

    pub fn holds(&self, address: u64, bytes: usize) -> bool {
        let offset = address.wrapping_sub(self.allocation.address) as usize;
        offset <= self.allocation.bytes && bytes <= self.allocation.bytes - offset
    }

    /// The offset of a range, which must lie inside.
    fn offset(&self, address: u64, bytes: usize) -> usize {
        assert!(self.holds(address, bytes));
        (address - self.allocation.address) as usize
    }

    /// Marks a range as written, and returns its place on the host.
    fn for_writing(&self, address: u64, bytes: usize) -> *mut u8 {
        let offset = self.offset(address, bytes);
        if bytes == self.allocation.bytes {
            self.assume_written();
        } else if let Some(written) = NonNull::new(self.written()) {
            // SAFETY: the map is as long as the data, and the range lies inside.
            unsafe { written.add(offset).write_bytes(u8::MAX, bytes) };
        }
        self.data.start().wrapping_add(offset)
    }
}

/// What an address that is in no allocation was meant for.
pub(crate) enum Stray {
    Near(Arc<Region>),
    Freed,
    /// The host's own memory, which was not pinned.
    Host,
    Wild,
}

/// All allocations. It is behind a lock because kernels call `malloc`.
#[derive(Default)]
pub(crate) struct Memory(Mutex<Table>);

#[derive(Default)]
struct Table {
    live: BTreeMap<u64, Arc<Region>>,
    retired: VecDeque<Arc<Region>>,
    /// Device slots are handed out in turn, so addresses repeat from run to run, and a freed one is long left empty.
    slots_taken: u64,
    used: usize,
}

impl Table {
    fn in_slot(&self, slot: u64) -> Option<&Arc<Region>> {
        let start = address::device(slot);
        self.live.get(&start).or_else(|| self.live.get(&(start | address::CONSTANT)))
    }

    fn next_address(&mut self) -> u64 {
        loop {
            let slot = self.slots_taken % address::DEVICE_SLOTS;
            self.slots_taken += 1;
            if self.in_slot(slot).is_none() {
                return address::device(slot);
            }
        }
    }
}

impl Memory {
    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn used(&self) -> usize {
        self.table().used
    }

    pub fn allocate(
        &self,
        bytes: usize,
        kind: MemoryKind,
        variable: Option<Variable>,
        capacity: usize,
    ) -> Result<u64, MemoryError> {
        let mut table = self.table();
        let free = capacity.saturating_sub(table.used);
        let out_of_memory = || MemoryError::OutOfMemory { needed: bytes, free };
        let charged = if kind == MemoryKind::Pinned { 0 } else { bytes };
        if charged > free || bytes > address::MAX_ALLOCATION {
            return Err(out_of_memory());
        }
        let (address, data, written) = if kind == MemoryKind::Device {
            let (data, written) = Buffer::try_zeroed(bytes).zip(Buffer::try_zeroed(bytes)).ok_or_else(out_of_memory)?;
            data.prefer_huge_pages();
            let constant = variable.as_ref().is_some_and(|variable| variable.constant);
            (table.next_address() | if constant { address::CONSTANT } else { 0 }, data, Some(written))
        } else {
            let data = Buffer::mapped(bytes).ok_or_else(out_of_memory)?;
            (data.start() as u64, data, None)
        };
        let (allocation, all_written) = (Allocation { address, bytes, kind }, variable.is_some().into());
        table.live.insert(address, Arc::new(Region { allocation, variable, data, written, all_written }));
        table.used += charged;
        Ok(address)
    }

    /// # Safety
    /// The bytes must stay valid to read and write until they are freed.
    pub unsafe fn register(&self, host: *mut u8, bytes: usize) -> Result<u64, MemoryError> {
        let (address, mut table) = (host as u64, self.table());
        let end = address.saturating_add(bytes as u64);
        let overlaps = table
            .live
            .range(..end)
            .next_back()
            .is_some_and(|(start, before)| start + before.allocation.bytes.max(1) as u64 > address);
        let start = NonNull::new(host).filter(|_| bytes > 0 && end < address::HOST_END && !overlaps);
        // SAFETY: the caller keeps the bytes valid until `free` drops the region.
        let data = unsafe { Buffer::borrowed(start.ok_or(MemoryError::BadRange { address, bytes })?, bytes) };
        let allocation = Allocation { address, bytes, kind: MemoryKind::Pinned };
        let region = Region { allocation, variable: None, data, written: None, all_written: true.into() };
        table.live.insert(address, Arc::new(region));
        Ok(address)
    }

    pub fn free(&self, address: u64) -> Result<(), MemoryError> {
        let mut table = self.table();
        let region = table.live.remove(&address).ok_or(MemoryError::BadRange { address, bytes: 0 })?;
        if region.allocation.kind != MemoryKind::Pinned {
            table.used -= region.allocation.bytes;
        }
        if region.data.retire() {
            table.retired.push_front(region);
            table.retired.truncate(QUARANTINE);
        }
        Ok(())
    }

    /// The allocation that holds the whole range.
    pub fn holding(&self, address: u64, bytes: usize) -> Result<Arc<Region>, MemoryError> {
        let table = self.table();
        let before = table.live.range(..=address).next_back().map(|(_, region)| region);
        before.filter(|region| region.holds(address, bytes)).cloned().ok_or(MemoryError::BadRange { address, bytes })
    }

    pub fn explain_stray(&self, address: u64) -> Stray {
        let table = self.table();
        if let Some(slot) = address::device_slot(address) {
            return match table.in_slot(slot).filter(|_| slot < address::DEVICE_SLOTS) {
                Some(region) => Stray::Near(region.clone()),
                None if slot < table.slots_taken => Stray::Freed,
                None => Stray::Wild,
            };
        }
        if table.retired.iter().any(|region| region.holds(address, 1)) {
            return Stray::Freed;
        }
        let is_near = |region: &&Arc<Region>| {
            let Allocation { address: start, bytes, .. } = region.allocation;
            (start.saturating_sub(MARGIN as u64)..start + (bytes + MARGIN) as u64).contains(&address)
        };
        let elsewhere = || if buffer::is_mapped(address) { Stray::Host } else { Stray::Wild };
        table.live.values().find(is_near).cloned().map_or_else(elsewhere, Stray::Near)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        let region = self.holding(address, bytes.len())?;
        // SAFETY: both ranges are valid for this length, and `copy` allows pinned memory to be its own source.
        unsafe { ptr::copy(bytes.as_ptr(), region.for_writing(address, bytes.len()), bytes.len()) };
        Ok(())
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), MemoryError> {
        let region = self.holding(address, bytes.len())?;
        // SAFETY: as in `write`.
        unsafe {
            ptr::copy(region.data.start().add(region.offset(address, bytes.len())), bytes.as_mut_ptr(), bytes.len())
        };
        Ok(())
    }

    pub fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<(), MemoryError> {
        let (target, source) = (self.holding(to, bytes)?, self.holding(from, bytes)?);
        let (to_offset, from_offset) = (target.offset(to, bytes), source.offset(from, bytes));
        let (to_written, from_written) = (target.written(), source.written());
        // SAFETY: both ranges lie inside their regions, and a region's map is as long as its data.
        unsafe {
            ptr::copy(source.data.start().add(from_offset), target.data.start().add(to_offset), bytes);
            if from_written.is_null() {
                target.for_writing(to, bytes);
            } else if !to_written.is_null() {
                ptr::copy(from_written.add(from_offset), to_written.add(to_offset), bytes);
            }
        }
        Ok(())
    }

    pub fn fill(&self, address: u64, pattern: &[u8], count: usize) -> Result<(), MemoryError> {
        let bytes = pattern.len().saturating_mul(count);
        let region = self.holding(address, bytes)?;
        let start = region.for_writing(address, bytes);
        let mut filled = pattern.len().min(bytes);
        // SAFETY: every copy ends within the `bytes` at `start`. Each doubles what is filled.
        unsafe {
            ptr::copy(pattern.as_ptr(), start, filled);
            while filled < bytes {
                let more = filled.min(bytes - filled);
                ptr::copy_nonoverlapping(start, start.add(filled), more);
                filled += more;
            }
        }
        Ok(())
    }
}
