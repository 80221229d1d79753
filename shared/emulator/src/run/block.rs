//! A block: its memory, and the turns that its warps take.

use std::collections::HashMap;

use super::Fallible;
use super::barrier::Barriers;
use super::builtin::Prepared;
use super::grid::{Grid, RESERVED_SHARED_BYTES};
use super::interpreter::Interpreter;
use super::races::SharedShadow;
use super::report;
use super::warp::{Legacy, Turn, Warp};
use super::worker::Worker;
use crate::check::clock::Clock;
use crate::check::order::{BlockOrder, Flags};
use crate::check::taint::Taint;
use crate::lanes::Mask;
use crate::memory::Tracked;
use crate::program::Pc;

/// How long a block that looks at other blocks' flags runs before they get a turn, in warp instructions.
const BLOCK_SLICE: u64 = 1 << 20;

pub(super) struct Block {
    pub state: BlockState,
    warps: Vec<Warp>,
}

/// All of a block but its warps, so that one warp can be borrowed beside it.
pub(super) struct BlockState {
    pub index: u64,
    pub shared: Tracked,
    pub barriers: Barriers,
    /// Warp instructions run so far, and how many of them the watchdog has been told of.
    pub executed: u64,
    pub charged: u64,
    /// Whether it has read a flag in global memory in this turn.
    pub polls_global: bool,
    /// Set while it lets other blocks go first, to the turns that it has yet to miss.
    pub hesitating: Option<u32>,
    /// The child launches that have their argument buffer, by its address.
    pub prepared: HashMap<u64, Prepared>,
    /// What `cudaGetLastError` gives each thread whose launch failed.
    pub last_errors: HashMap<usize, u64>,

    // The rest serves the checks.
    pub order: BlockOrder,
    pub shadow: SharedShadow,
    pub flags: Flags,
    /// Its last atomic on global memory whose result it used, and the address.
    pub counted_at: Option<(Pc, u64)>,
    /// For each `mbarrier`: what has arrived, and what had arrived when its last phase ended.
    pub mbarriers: HashMap<u64, [Clock; 2]>,
    /// Where the uninitialized values that were stored to shared or local memory came from, by word and owner.
    pub stored_taints: HashMap<(u64, usize), Taint>,
    /// The lanes that wrote a word's value along with other threads, by word and warp.
    pub repeated_writers: HashMap<(u64, usize), Mask>,
}

impl Block {
    pub fn new(grid: &Grid, index: u64, legacies: &mut [Legacy; 32]) -> Self {
        let reserved = grid.shared[0].offset;
        let mut shared = Tracked::new(reserved + RESERVED_SHARED_BYTES);
        shared.written.bytes_mut()[reserved..].fill(u8::MAX);
        let warp_count = grid.threads.div_ceil(32);
        let state = BlockState {
            index,
            shared,
            barriers: Barriers::new(warp_count),
            executed: 0,
            charged: 0,
            polls_global: false,
            hesitating: None,
            counted_at: None,
            prepared: HashMap::new(),
            last_errors: HashMap::new(),
            order: BlockOrder::new(index),
            shadow: SharedShadow::new(if grid.settings.checks { reserved } else { 0 }),
            flags: Flags::default(),
            mbarriers: HashMap::new(),
            stored_taints: HashMap::new(),
            repeated_writers: HashMap::new(),
        };
        let warps = (0..warp_count).map(|warp| Warp::new(grid, index, warp, std::mem::take(&mut legacies[warp])));
        Self { state, warps: warps.collect() }
    }

    /// Runs until the block has ended, which gives true, or waits for another block.
    pub fn turn(&mut self, grid: &Grid, worker: &mut Worker) -> Fallible<bool> {
        let (start, state) = (self.state.executed, &mut self.state);
        state.polls_global = false;
        state.hesitating = state.hesitating.and_then(|turns| turns.checked_sub(1));
        while !self.warps.is_empty() && !grid.is_called_off(state.index) {
            if state.hesitating.is_some() {
                return Ok(false);
            }
            let (mut works, mut spins) = (false, false);
            for warp in &mut self.warps {
                match Interpreter::new(grid, worker, state, warp).turn()? {
                    Turn::Worked => works = true,
                    Turn::Spun => spins = true,
                    Turn::Blocked => {}
                }
            }
            for ended in self.warps.extract_if(.., |warp| warp.live == 0) {
                let index = ended.index;
                worker.legacies[index] = ended.into_legacy();
            }
            if !works && !spins {
                return Err(report::deadlock(grid, state.index, &self.warps));
            }
            if state.polls_global && !self.warps.is_empty() && (!works || state.executed - start > BLOCK_SLICE) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
