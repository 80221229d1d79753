//! The shadow of global memory during one launch. It is made a page at a time, for what the kernel touches.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::shadow::Cell;
use crate::memory::Region;

pub(crate) const PAGE_BYTES: usize = 256;
const CHUNK_PAGES: usize = 256;

#[derive(Clone)]
pub(crate) struct Page {
    pub cells: [Cell; PAGE_BYTES / 4],
    /// The bytes from before the launch, then the marks of which had been written.
    saved: Option<Box<[[u8; PAGE_BYTES]; 2]>>,
}

type Chunk = [Mutex<Option<Box<Page>>>; CHUNK_PAGES];

/// The shadow of one allocation.
pub(crate) struct RegionShadow {
    region: Arc<Region>,
    chunks: Box<[OnceLock<Box<Chunk>>]>,
}

impl RegionShadow {
    /// Pages are aligned by address, so that no access crosses one.
    fn page_number(&self, address: u64) -> usize {
        (address / PAGE_BYTES as u64 - self.region.allocation.address / PAGE_BYTES as u64) as usize
    }

    /// The offsets in the allocation that a page covers.
    fn span(&self, page: usize) -> Range<usize> {
        let skew = self.region.allocation.address as usize % PAGE_BYTES;
        (page * PAGE_BYTES).saturating_sub(skew)..((page + 1) * PAGE_BYTES - skew).min(self.region.allocation.bytes)
    }

    /// Runs `visit` on the page of `address`. With `save`, its bytes are first kept for `GlobalShadow::undo`.
    #[inline(always)]
    pub fn with_page(&self, address: u64, save: bool, visit: impl FnOnce(&mut Page)) {
        let number = self.page_number(address);
        let chunk =
            self.chunks[number / CHUNK_PAGES].get_or_init(|| Box::new([const { Mutex::new(None) }; CHUNK_PAGES]));
        let mut slot = lock(&chunk[number % CHUNK_PAGES]);
        let page = slot.get_or_insert_with(|| Box::new(Page { cells: [Cell::default(); PAGE_BYTES / 4], saved: None }));
        if save && page.saved.is_none() {
            let (span, mut saved) = (self.span(number), Box::new([[1; PAGE_BYTES]; 2]));
            for (copy, original) in saved.iter_mut().zip(self.planes()).filter(|(_, original)| !original.is_null()) {
                // SAFETY: the span lies in the region, and no thread writes to a page before it has been saved.
                unsafe { original.add(span.start).copy_to_nonoverlapping(copy.as_mut_ptr(), span.len()) };
            }
            page.saved = Some(saved);
        }
        visit(page);
    }

    fn planes(&self) -> [*mut u8; 2] {
        [self.region.data.start(), self.region.written()]
    }

    /// Takes out its pages, in order, each with its number.
    fn drain(&mut self) -> Vec<(usize, Box<Page>)> {
        let mut pages = Vec::new();
        for (index, chunk) in
            self.chunks.iter_mut().enumerate().filter_map(|(index, chunk)| Some((index, chunk.get_mut()?)))
        {
            let slots = chunk.iter_mut().map(|slot| slot.get_mut().unwrap_or_else(PoisonError::into_inner));
            pages.extend((index * CHUNK_PAGES..).zip(slots).filter_map(|(number, slot)| Some((number, slot.take()?))));
        }
        pages
    }

    fn undo(mut self) {
        for (number, page) in self.drain() {
            let Some(saved) = page.saved else { continue };
            let span = self.span(number);
            for (copy, original) in saved.iter().zip(self.planes()).filter(|(_, original)| !original.is_null()) {
                // SAFETY: the span lies in the region, and the launch's threads have ended.
                unsafe { original.add(span.start).copy_from_nonoverlapping(copy.as_ptr(), span.len()) };
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct GlobalShadow(Mutex<BTreeMap<u64, Arc<RegionShadow>>>);

impl GlobalShadow {
    pub fn of(&self, region: &Arc<Region>) -> Arc<RegionShadow> {
        let new = || {
            let chunks =
                (0..region.allocation.bytes / (PAGE_BYTES * CHUNK_PAGES) + 2).map(|_| OnceLock::new()).collect();
            Arc::new(RegionShadow { region: region.clone(), chunks })
        };
        lock(&self.0).entry(region.allocation.address).or_insert_with(new).clone()
    }

    /// The workers must have ended, so that nothing else holds a region's shadow.
    fn take(&mut self) -> impl Iterator<Item = RegionShadow> + use<> {
        std::mem::take(&mut *lock(&self.0)).into_values().filter_map(Arc::into_inner)
    }

    /// Puts back the pages that were saved.
    pub fn undo(&mut self) {
        self.take().for_each(RegionShadow::undo);
    }

    /// Takes out its pages, in order, each with its address.
    pub fn take_pages(&mut self) -> Vec<(u64, Box<Page>)> {
        let mut pages = Vec::new();
        for mut shadow in self.take() {
            let address = shadow.region.allocation.address;
            let first = address - address % PAGE_BYTES as u64;
            pages.extend(shadow.drain().into_iter().map(|(number, page)| (first + (number * PAGE_BYTES) as u64, page)));
        }
        pages
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
