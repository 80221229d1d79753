//! One host thread's share of a grid.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Fallible;
use super::builtin::Child;
use super::cluster::Cluster;
use super::grid::Grid;
use super::hand_over::StrongReads;
use super::overtaking::HESITANT_BLOCKS;
use super::racing_loads::RacingLoads;
use super::report::Findings;
use super::warp::Legacy;
use super::watchdog::Watchdog;
use crate::check::global_shadow::RegionShadow;
use crate::check::order::Flags;
use crate::check::tally::Tally;
use crate::memory::Region;
use crate::timing::Survey;

/// An allocation that was used lately, with its shadow if checks are on.
pub(super) struct Recent {
    pub region: Arc<Region>,
    pub shadow: Option<Arc<RegionShadow>>,
}

pub(super) struct Worker {
    pub harvest: Harvest,
    /// Spares most accesses the lock on the table of allocations.
    pub recent: [Option<Recent>; 16],
    /// The last read of constant memory at each of some offsets.
    pub constants_read: [u64; 512],
    /// Flags in global memory. A kernel that reads any runs on one worker.
    pub flags: Flags,
    pub strong_reads: StrongReads,
    pub watchdog: Watchdog,
    /// For each warp of a block.
    pub legacies: [Legacy; 32],
    /// The `printf` text that it has kept, in bytes.
    pub printed_bytes: usize,
}

/// What a worker hands back.
pub(super) struct Harvest {
    pub tally: Tally,
    pub survey: Survey,
    pub findings: Findings,
    pub warnings: Findings,
    pub racing_loads: RacingLoads,
    /// Each piece of `printf` text, with its block.
    pub printed: Vec<(u64, String)>,
    pub children: Vec<Child>,
}

pub(super) fn run(grid: &Grid) -> Harvest {
    let tally = Tally::new(grid.program);
    let harvest = Harvest {
        tally,
        survey: Survey::default(),
        findings: Findings::default(),
        warnings: Findings::default(),
        racing_loads: RacingLoads::default(),
        printed: Vec::new(),
        children: Vec::new(),
    };
    let mut worker = Worker {
        harvest,
        recent: Default::default(),
        constants_read: [0; 512],
        flags: Flags::default(),
        strong_reads: StrongReads::default(),
        watchdog: Watchdog::default(),
        legacies: Default::default(),
        printed_bytes: 0,
    };
    // A fault is already among the findings.
    if worker.run_blocks(grid).is_ok() {
        worker.strong_reads.judge(&mut worker.harvest);
    }
    worker.harvest
}

impl Worker {
    /// Runs each cluster to its end if it can. Those that wait for another block stay resident, and take turns.
    fn run_blocks(&mut self, grid: &Grid) -> Fallible {
        let mut resident: Vec<Cluster> = Vec::new();
        loop {
            for cluster in std::mem::take(&mut resident) {
                resident.extend(self.turn(grid, cluster)?);
            }
            while resident.len() < grid.resident_blocks().div_ceil(grid.cluster_size as usize) {
                let is_past_the_hesitant = || grid.control.next_block.load(Relaxed) >= HESITANT_BLOCKS;
                if resident.iter().any(|cluster| cluster.state.hesitating.is_some()) && is_past_the_hesitant() {
                    break;
                }
                let index = grid.control.next_block.fetch_add(grid.cluster_size, Relaxed);
                if index >= grid.blocks || grid.is_called_off(index) {
                    break;
                }
                let cluster = Cluster::new(grid, index, &mut self.legacies);
                match self.turn(grid, cluster)? {
                    Some(waiting) => resident.push(waiting),
                    None if resident.is_empty() => {}
                    None => break,
                }
            }
            if resident.is_empty() {
                return Ok(());
            }
        }
    }

    /// Returns the cluster unless it has ended.
    fn turn(&mut self, grid: &Grid, mut cluster: Cluster) -> Fallible<Option<Cluster>> {
        let ended = cluster.turn(grid, self).inspect_err(|fault| {
            grid.control.first_fault.fetch_min(cluster.last, Relaxed);
            self.harvest.findings.add(cluster.last, (**fault).clone());
        })?;
        if ended {
            self.watchdog = Watchdog::default();
            (grid.progress)(
                grid.control.blocks_done.fetch_add(grid.cluster_size, Relaxed) + grid.cluster_size,
                grid.blocks,
            );
        }
        Ok((!ended).then_some(cluster))
    }
}

impl Grid<'_> {
    /// Whether what this block does will be thrown away.
    pub(super) fn is_called_off(&self, block: u64) -> bool {
        block > self.control.first_fault.load(Relaxed) || self.control.contended.load(Relaxed)
    }
}
