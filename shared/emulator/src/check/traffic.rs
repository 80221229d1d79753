//! What one warp's access costs, by the rules that an H100's counters follow.

use crate::lanes::{Lanes, Mask, has_lane, lanes_of};

const SECTOR_BYTES: u64 = 32;
const BANKS: usize = 32;

/// What an access took, and what it would have taken at best.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub transactions: u32,
    pub ideal: u32,
}

/// How lanes are served together in shared memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Service {
    /// Lanes that want one word get it at once, and wide accesses gain from pairs of lanes with one address.
    Load,
    /// Lanes with one word are served at once.
    Plain,
    /// Every lane takes its own turn.
    Atomic,
}

/// The values of the masked lanes, sorted, and how many there are.
pub(crate) fn sorted(mask: Mask, value: impl Fn(usize) -> u64) -> (Lanes<u64>, usize) {
    let mut values = [0; 32];
    lanes_of(mask).zip(&mut values).for_each(|(lane, slot)| *slot = value(lane));
    let count = mask.count_ones() as usize;
    values[..count].sort_unstable();
    (values, count)
}

pub(crate) fn sectors(addresses: &Lanes<u64>, mask: Mask, bytes: u32) -> Cost {
    let (values, count) = sorted(mask, |lane| addresses[lane]);
    let distinct =
        |unit: u64| 1 + values[..count].windows(2).map(|pair| u32::from(pair[0] / unit != pair[1] / unit)).sum::<u32>();
    Cost { transactions: distinct(SECTOR_BYTES), ideal: (distinct(1) * bytes).div_ceil(SECTOR_BYTES as u32) }
}

/// Constant memory serves one address at a time.
pub(crate) fn broadcasts(addresses: &Lanes<u64>, mask: Mask) -> Cost {
    let (values, count) = sorted(mask, |lane| addresses[lane]);
    Cost { transactions: values[..count].chunk_by(u64::eq).count() as u32, ideal: 1 }
}

/// A wavefront serves one word from each bank. Accesses of 4 bytes are served a warp at a time, those of 8 a half warp,
/// and those of 16 a quarter.
pub(crate) fn wavefronts(addresses: &Lanes<u64>, mask: Mask, bytes: u32, service: Service) -> Cost {
    let paired_with = |flip: usize| {
        lanes_of(mask).all(|lane| !has_lane(mask, lane ^ flip) || addresses[lane] == addresses[lane ^ flip])
    };
    let is_paired = service == Service::Load && bytes > 4 && (paired_with(1) || paired_with(2));
    let group_size = (128 / bytes.max(4)) << u32::from(is_paired);
    let groups = (0..32).step_by(group_size as usize).map(|first| mask & (u32::MAX >> (32 - group_size)) << first);

    let mut cost = Cost::default();
    for group in groups.filter(|&group| group != 0) {
        // Accesses are aligned, so two of them share all their banks or none; the first word speaks for each.
        let (words, count) = sorted(group, |lane| addresses[lane] / 4);
        let mut turns = [0; BANKS];
        for lanes in words[..count].chunk_by(u64::eq) {
            turns[lanes[0] as usize % BANKS] += if service == Service::Atomic { lanes.len() as u32 } else { 1 };
        }
        cost.transactions += turns.into_iter().max().unwrap_or(0);
        cost.ideal += 1;
    }
    cost
}
