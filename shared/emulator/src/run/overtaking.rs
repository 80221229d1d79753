//! Lets later blocks overtake earlier ones, as they do on a GPU.
//!
//! If each block ran to its end before the next started, a look-back would always find its neighbour finished, and the
//! code that waits, or looks further back, would never run. So the first blocks of a grid hesitate before they set a flag,
//! and block 0 for longer. The others then find it with nothing published, and each other with only their first values. The
//! last of them waits longest, and so finds their final values.

use super::grid::Grid;
use super::interpreter::Interpreter;
use crate::program::Space;

/// The blocks that hesitate. Each that waits for them costs time, so there are few.
pub(super) const HESITANT_BLOCKS: u64 = 16;
/// The flags before which a warp hesitates.
const HESITATIONS: u32 = 4;
/// The turns that the first and the last of them miss each time. The others miss none: they only end the one that they are in.
const FIRST_MISSES: u32 = 2;
const LAST_MISSES: u32 = 16;

/// One warp's part.
#[derive(Default)]
pub(super) struct Hesitation {
    left: u32,
    has_just_hesitated: bool,
}

impl Hesitation {
    pub fn new(grid: &Grid, block: u64) -> Self {
        let hesitates =
            grid.settings.checks && grid.kernel.entry.blocks_communicate && grid.blocks > 1 && block < HESITANT_BLOCKS;
        Self { left: if hesitates { HESITATIONS } else { 0 }, has_just_hesitated: false }
    }
}

impl Interpreter<'_> {
    /// Whether the warp should end its turn, and its block's, before it sets a flag in `space`.
    #[inline(never)]
    pub(super) fn hesitates(&mut self, space: Space) -> bool {
        let Hesitation { left, has_just_hesitated } = &mut self.warp.hesitation;
        if !matches!(space, Space::Global | Space::Generic) || std::mem::take(has_just_hesitated) || *left == 0 {
            return false;
        }
        (*left, *has_just_hesitated, self.slice_end) = (*left - 1, true, 0);
        self.cluster.hesitating = Some(match self.block.index {
            0 => FIRST_MISSES,
            index @ 2.. if index + 1 == self.grid.blocks.min(HESITANT_BLOCKS) => LAST_MISSES,
            _ => 0,
        });
        true
    }
}
