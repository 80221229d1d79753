//! A block: its memory, and the turns that its warps take.

use std::collections::HashMap;

use super::Fallible;
use super::barrier::Barriers;
use super::builtin::Prepared;
use super::bulk::BulkGroups;
use super::cluster::{ClusterState, Peers};
use super::grid::{Grid, RESERVED_SHARED_BYTES};
use super::interpreter::Interpreter;
use super::mbarrier::Handover;
use super::races::SharedShadow;
use super::warp::{Legacy, Turn, Warp};
use super::warpgroup::Warpgroup;
use super::worker::Worker;
use crate::check::clock::Clock;
use crate::check::order::BlockOrder;
use crate::check::shadow::Record;
use crate::check::taint::Taint;
use crate::lanes::Mask;
use crate::memory::Tracked;
use crate::program::Pc;
use crate::timing::Trace;

pub(super) struct Block {
    pub state: BlockState,
    /// Those that have not exited.
    pub warps: Vec<Warp>,
}

/// All of a block but its warps, so that one warp can be borrowed beside it.
pub(super) struct BlockState {
    /// Blocks are numbered cluster by cluster.
    pub index: u64,
    pub rank: usize,
    pub shared: Tracked,
    pub barriers: Barriers,
    /// Warp instructions run so far, and how many of them the watchdog has been told of.
    pub executed: u64,
    pub charged: u64,
    /// The child launches that have their argument buffer, by its address.
    pub prepared: HashMap<u64, Prepared>,
    /// What `cudaGetLastError` gives each thread whose launch failed.
    pub last_errors: HashMap<usize, u64>,
    pub warpgroups: Vec<Warpgroup>,
    /// What each warp has set with `setmaxnreg`.
    pub register_counts: Vec<u32>,
    /// For an estimate of its time: its trace if it is in the sample, and the most instructions of any warp that has ended.
    pub trace: Option<Box<Trace>>,
    longest_warp: u64,

    // The rest serves the checks.
    pub order: BlockOrder,
    pub shadow: SharedShadow,
    /// Its last atomic on global memory whose result it used, and the address.
    pub counted_at: Option<(Pc, u64)>,
    /// By offset.
    pub mbarriers: HashMap<usize, Handover>,
    /// By thread.
    pub bulk_groups: HashMap<usize, BulkGroups>,
    /// The last access to its memory by each thread of another block, and by each mbarrier's copies.
    pub visitors: HashMap<(u32, usize, bool), Record>,
    pub known_at_exit: Clock,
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
            rank: (index % grid.cluster_size) as usize,
            shared,
            barriers: Barriers::new(warp_count),
            executed: 0,
            charged: 0,
            warpgroups: Vec::new(),
            register_counts: Vec::new(),
            trace: grid.trace_of(index),
            longest_warp: 0,
            counted_at: None,
            prepared: HashMap::new(),
            last_errors: HashMap::new(),
            order: BlockOrder::new(index),
            shadow: SharedShadow::new(if grid.settings.checks { reserved } else { 0 }),
            bulk_groups: HashMap::new(),
            visitors: HashMap::new(),
            known_at_exit: Clock::default(),
            mbarriers: HashMap::new(),
            stored_taints: HashMap::new(),
            repeated_writers: HashMap::new(),
        };
        let warps = (0..warp_count).map(|warp| Warp::new(grid, index, warp, std::mem::take(&mut legacies[warp])));
        Self { state, warps: warps.collect() }
    }

    /// Gives each warp a turn. Returns whether any worked, and whether any spun.
    pub fn round(
        &mut self,
        grid: &Grid,
        worker: &mut Worker,
        cluster: &mut ClusterState,
        peers: &mut Peers,
    ) -> Fallible<[bool; 2]> {
        let (mut works, mut spins) = (false, false);
        for warp in &mut self.warps {
            let before = self.state.executed;
            match Interpreter::new(grid, worker, (cluster, peers), &mut self.state, warp).turn()? {
                Turn::Worked => works = true,
                Turn::Spun => spins = true,
                Turn::Blocked => {}
            }
            warp.executed += self.state.executed - before;
        }
        for ended in self.warps.extract_if(.., |warp| warp.live == 0) {
            let index = ended.index;
            self.state.longest_warp = self.state.longest_warp.max(ended.executed);
            worker.legacies[index] = ended.into_legacy();
        }
        if let Some(trace) = self.state.trace.take_if(|trace| self.warps.is_empty() || trace.is_long_enough()) {
            worker.harvest.survey.keep(self.state.index, trace);
        }
        if self.warps.is_empty() {
            worker.harvest.survey.block_ended(self.state.longest_warp);
        }
        Ok([works, spins])
    }
}
