//! Tells the kernels which weights are spared the decay.

use std::ops::Range;

use cudarc::driver::DeviceRepr;

use crate::{Error, Result};

/// As in `update.cuh`, where the last must be all ones.
const MOST: usize = 512;
/// A launch counts its weights in 32 bits.
const MOST_WEIGHTS: usize = 1 << 31;

/// `Switches` in `update.cuh`.
#[repr(C)]
pub struct Switches {
    at: [u32; MOST],
    starts_off: u32,
}

// SAFETY: it has the layout of the kernels' struct.
unsafe impl DeviceRepr for Switches {}

/// The weights of each launch, and their switches. There is one, unless that would have too many of either.
pub fn launches(len: usize, mut spared: Vec<Range<usize>>) -> Result<Vec<(Range<usize>, Switches)>> {
    if let Some(range) = spared.iter().find(|range| range.start > range.end || range.end > len) {
        return Err(Error::argument(format!("the range {range:?} to spare is not within the {len} weights")));
    }
    spared.sort_by_key(|range| range.start);
    let mut all: Vec<usize> = Vec::new();
    for range in spared.into_iter().filter(|range| !range.is_empty()) {
        match all.last_mut() {
            Some(end) if range.start <= *end => *end = range.end.max(*end),
            _ => all.extend([range.start, range.end]),
        }
    }
    let (mut launches, mut start) = (Vec::new(), 0);
    while start < len {
        let passed = all.partition_point(|&at| at <= start);
        // A cut at a multiple of 4 keeps the next launch aligned.
        let end = all.get(passed + MOST - 1).map_or(len, |at| at / 4 * 4).min(start + MOST_WEIGHTS);
        let within = |k: usize| all.get(passed + k).filter(|&&at| at < end).map_or(u32::MAX, |at| (at - start) as u32);
        launches.push((start..end, Switches { at: std::array::from_fn(within), starts_off: passed as u32 % 2 }));
        start = end;
    }
    Ok(launches)
}
