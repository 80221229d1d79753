//! The bursts of DRAM that a launch reads and writes at all. With a cold L2, each must move at least once.

use std::ops::Range;

use super::ByAddress;
use super::machine::DRAM_BURST_BYTES;
use crate::check::pattern::Pattern;

const WORDS: usize = 16;
const BURSTS_IN_A_PAGE: u64 = 64 * WORDS as u64;

/// A bit for each burst.
#[derive(Default)]
pub(crate) struct Touched {
    pages: Vec<[u64; WORDS]>,
    places: ByAddress<usize>,
    /// Some pages' numbers, plus one, and their places.
    recent: Vec<(u64, usize)>,
}

impl Touched {
    const RECENT: usize = 1024;

    #[inline(always)]
    pub fn mark(&mut self, address: u64) {
        let burst = address / DRAM_BURST_BYTES;
        self.page(burst / BURSTS_IN_A_PAGE)[(burst / 64) as usize % WORDS] |= 1 << (burst % 64);
    }

    /// For an access in the `pattern` of an earlier one, whose first lane is at `first`.
    #[inline(always)]
    pub fn mark_again(&mut self, first: u64, pattern: &Pattern, bytes: u32) {
        let at = |step: i32| first.wrapping_add_signed(step.into());
        if pattern.highest.abs_diff(pattern.lowest) < 32 * bytes {
            self.mark_all(at(pattern.lowest)..at(pattern.highest) + 1);
        } else if first / DRAM_BURST_BYTES != pattern.start / DRAM_BURST_BYTES
            || pattern.steps.iter().any(|step| step % DRAM_BURST_BYTES as i32 != 0)
        {
            pattern.steps.iter().for_each(|&step| self.mark(at(step)));
        }
    }

    #[inline(always)]
    pub fn mark_all(&mut self, bytes: Range<u64>) {
        (bytes.start / DRAM_BURST_BYTES..bytes.end.div_ceil(DRAM_BURST_BYTES))
            .for_each(|burst| self.mark(burst * DRAM_BURST_BYTES));
    }

    #[inline(always)]
    fn page(&mut self, number: u64) -> &mut [u64; WORDS] {
        // Allocations differ in their high bits.
        let slot = (number ^ (number >> 21).wrapping_mul(181)) as usize % Self::RECENT;
        let place = match self.recent.get(slot) {
            Some(&(known, place)) if known == number + 1 => place,
            _ => self.look_up(number, slot),
        };
        &mut self.pages[place]
    }

    #[cold]
    fn look_up(&mut self, number: u64, slot: usize) -> usize {
        let place = *self.places.entry(number).or_insert(self.pages.len());
        self.pages.resize(self.places.len(), [0; WORDS]);
        self.recent.resize(Self::RECENT, (0, 0));
        self.recent[slot] = (number + 1, place);
        place
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        for (&number, &place) in &other.places {
            self.page(number).iter_mut().zip(other.pages[place]).for_each(|(mine, theirs)| *mine |= theirs);
        }
    }

    pub(super) fn bytes(&self) -> f64 {
        (self.pages.as_flattened().iter().map(|word| u64::from(word.count_ones())).sum::<u64>() * DRAM_BURST_BYTES)
            as f64
    }
}
