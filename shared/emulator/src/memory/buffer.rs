//! The host memory behind emulated memory.

use std::alloc::{self, Layout};
use std::ptr::{self, NonNull};

/// The widest access, and so the alignment that every buffer needs.
const ALIGN: usize = 16;

/// The margin around memory that has host addresses.
pub(super) const MARGIN: usize = 1 << 20;

/// Bytes that start as zeros. Several host threads may write them at once, so they are reached only by raw pointer.
pub(crate) struct Buffer {
    start: NonNull<u8>,
    bytes: usize,
    owner: Owner,
}

enum Owner {
    Heap(Layout),
    Mapping,
    Caller,
}

// SAFETY: a buffer is plain bytes that belong to no thread.
unsafe impl Send for Buffer {}
// SAFETY: sharing it gives out only a raw pointer; during a launch, that is used through atomics.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn try_zeroed(bytes: usize) -> Option<Self> {
        let layout = Layout::from_size_align(bytes.max(1), ALIGN).ok()?;
        // SAFETY: the layout is not empty.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        Some(Self { start, bytes, owner: Owner::Heap(layout) })
    }

    /// Asks for huge pages, where the kernel has them. A walk through a large array then spends less time on page faults and
    /// in the TLB.
    pub(super) fn prefer_huge_pages(&self) {
        const HUGE_PAGE: usize = 2 << 20;
        let skipped = self.start().align_offset(HUGE_PAGE);
        let bytes = self.bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if bytes > 0 {
            // SAFETY: the range lies within the buffer, and the advice changes none of its bytes.
            unsafe { libc::madvise(self.start().add(skipped).cast(), bytes, libc::MADV_HUGEPAGE) };
        }
    }

    /// For the bounded sizes of a block's own memory: running out ends the process, as it does for a `Vec`.
    pub fn zeroed(bytes: usize) -> Self {
        Self::try_zeroed(bytes).unwrap_or_else(|| alloc::handle_alloc_error(Layout::new::<u8>()))
    }

    pub fn copy_of(bytes: &[u8]) -> Self {
        let mut buffer = Self::zeroed(bytes.len());
        buffer.bytes_mut().copy_from_slice(bytes);
        buffer
    }

    /// Pages of its own, between two margins that nothing else is given.
    pub(super) fn mapped(bytes: usize) -> Option<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping touches no existing memory.
        let mapping =
            unsafe { libc::mmap(ptr::null_mut(), bytes.checked_add(2 * MARGIN)?, libc::PROT_NONE, flags, -1, 0) };
        if mapping == libc::MAP_FAILED {
            return None;
        }
        let buffer =
            Self { start: NonNull::new(mapping.cast::<u8>().wrapping_add(MARGIN))?, bytes, owner: Owner::Mapping };
        // SAFETY: the range lies within the new mapping.
        let failed = unsafe { libc::mprotect(buffer.start().cast(), bytes, libc::PROT_READ | libc::PROT_WRITE) };
        (failed == 0).then_some(buffer)
    }

    /// # Safety
    /// The bytes must stay valid to read and write for as long as the buffer is used.
    pub(super) unsafe fn borrowed(start: NonNull<u8>, bytes: usize) -> Self {
        Self { start, bytes, owner: Owner::Caller }
    }

    #[inline(always)]
    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// For a block's own memory, which no other host thread writes.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes are initialised, and nothing writes them while a block is borrowed.
        unsafe { std::slice::from_raw_parts(self.start(), self.bytes) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the buffer holds this many initialised bytes, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.bytes) }
    }

    /// Gives a mapping's pages back but keeps its addresses, so that they are not handed out again. Returns whether
    /// this is a mapping.
    pub(super) fn retire(&self) -> bool {
        let is_mapping = matches!(self.owner, Owner::Mapping);
        if is_mapping {
            // SAFETY: the range is this buffer's own; it stays mapped, and reads as zeros.
            unsafe { libc::madvise(self.start().cast(), self.bytes, libc::MADV_DONTNEED) };
        }
        is_mapping
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        match self.owner {
            // SAFETY: it was allocated with this layout.
            Owner::Heap(layout) => unsafe { alloc::dealloc(self.start(), layout) },
            // SAFETY: this is exactly the mapping that `mapped` made.
            Owner::Mapping => _ = unsafe { libc::munmap(self.start().sub(MARGIN).cast(), self.bytes + 2 * MARGIN) },
            Owner::Caller => {}
        }
    }
}

/// Whether this process has memory at `address`.
pub(super) fn is_mapped(address: u64) -> bool {
    // SAFETY: neither call touches the memory; `msync` only fails where there is none.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as u64;
        libc::msync((address / page * page) as *mut libc::c_void, 1, libc::MS_ASYNC) == 0
    }
}

/// Memory, and for each bit whether anything has written it.
pub(crate) struct Tracked {
    pub data: Buffer,
    pub written: Buffer,
}

impl Tracked {
    pub fn new(bytes: usize) -> Self {
        Self { data: Buffer::zeroed(bytes), written: Buffer::zeroed(bytes) }
    }
}
