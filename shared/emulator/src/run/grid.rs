//! A launch as a whole: its shape, its host threads, and the grids that it launches in turn.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;

use super::builtin::Child;
use super::racing_loads::RacingLoads;
use super::report::Findings;
use super::worker::{self, Harvest};
use crate::check::global_shadow::GlobalShadow;
use crate::check::tally::Tally;
use crate::memory::{Buffer, Memory, address};
use crate::program::Program;
use crate::timing::{Survey, Trace};
use crate::{Card, Footprint, Kernel, Launch, LaunchAttributes, LaunchError, MemoryKind, Outcome, Settings};

const MAX_CLUSTER_BLOCKS: u64 = 16;
pub(super) const REGISTERS_PER_BLOCK: u32 = 65536;

/// What the driver sets aside in each block's shared memory, for cooperative groups.
pub(super) const RESERVED_SHARED_BYTES: usize = 1024;

/// What a child launch counts for against the budget, so that kernels which launch each other for ever are stopped.
pub(super) const CHILD_LAUNCH_COST: u64 = 1000;

/// A shared variable, as this launch places it.
pub(super) struct SharedWindow<'a> {
    pub name: &'a str,
    pub offset: usize,
    pub bytes: usize,
}

/// What all the blocks of one grid have in common.
pub(super) struct Grid<'a> {
    pub kernel: &'a Kernel,
    pub program: &'a Program,
    pub launch: &'a Launch<'a>,
    pub attributes: LaunchAttributes<'a>,
    /// The blocks of a cluster along each axis, and in all.
    pub cluster: [u32; 3],
    pub cluster_size: u64,
    pub settings: &'a Settings,
    pub memory: &'a Memory,
    pub arguments: Buffer,
    pub blocks: u64,
    pub threads: usize,
    /// The first is the driver's reserved memory, which lies after all the others.
    pub shared: Vec<SharedWindow<'a>>,
    /// The address of each of `Program::shared`; 0 for those that the kernel does not use.
    pub shared_addresses: Vec<u64>,
    /// The address of the barrier of a cooperative launch, else 0.
    pub workspace: u64,
    pub shadow: GlobalShadow,
    /// Whether several host threads run its blocks.
    pub parallel: bool,
    /// Whether it is being run again, to see what becomes of `racing_loads`.
    pub is_second_run: bool,
    pub racing_loads: RacingLoads,
    pub control: Control,
    pub progress: &'a (dyn Fn(u64, u64) + Sync),
}

/// How the host threads share out the blocks.
pub(super) struct Control {
    pub next_block: AtomicU64,
    pub blocks_done: AtomicU64,
    /// The lowest block that has faulted. Those before it finish, so that every run reports the same fault.
    pub first_fault: AtomicU64,
    /// Set when blocks on different host threads met on one word, so that the outcome depends on timing.
    pub contended: AtomicBool,
}

impl Default for Control {
    fn default() -> Self {
        Self { next_block: 0.into(), blocks_done: 0.into(), first_fault: u64::MAX.into(), contended: false.into() }
    }
}

/// Gives the shape of its clusters, or says what is wrong with a launch's shape.
pub(super) fn check_shape(
    kernel: &Kernel,
    launch: &Launch,
    cluster: Option<[u32; 3]>,
    card: &Card,
) -> Result<[u32; 3], LaunchError> {
    let Launch { grid, block, .. } = *launch;
    let cluster = cluster.or(kernel.info().required_cluster).unwrap_or([1; 3]);
    let ranks = cluster.into_iter().fold(1, |all: u64, side| all.saturating_mul(side.into()));
    let fits =
        |shape: [u32; 3], limits: [u32; 3]| shape.iter().zip(limits).all(|(side, limit)| (1..=limit).contains(side));
    let shared = kernel.entry.dynamic_shared_offset.saturating_add(launch.dynamic_shared_bytes);
    let (needed, registers) = (kernel.argument_bytes(), kernel.entry.fewest_registers);
    let name = || crate::demangle(&kernel.info().name);
    Err(LaunchError(if !fits(block, [1024, 1024, 64]) || block.iter().product::<u32>() > 1024 {
        format!("a block cannot have {block:?} threads")
    } else if !fits(grid, [i32::MAX as u32, 65535, 65535]) {
        format!("a grid cannot have {grid:?} blocks")
    } else if !(1..=if card.is_hopper() { MAX_CLUSTER_BLOCKS } else { 1 }).contains(&ranks)
        || (0..3).any(|axis| grid[axis] % cluster[axis] != 0)
    {
        format!("a grid of {grid:?} blocks cannot have clusters of {cluster:?}")
    } else if ranks > 1
        && kernel.entry.shared_offsets.iter().flatten().count() > address::MAX_SHARED_VARIABLES_IN_CLUSTER - 2
    {
        format!("`{}` has more shared variables than the emulator can tell apart in a cluster", name())
    } else if shared > card.shared_per_block {
        format!("a block cannot have {shared} bytes of shared memory; the limit is {}", card.shared_per_block)
    } else if registers * block.iter().product::<u32>() > REGISTERS_PER_BLOCK {
        format!(
            "`{}` needs at least {registers} registers for each of {} threads, and a block has {REGISTERS_PER_BLOCK}; \
             launch fewer threads, or give the kernel `__launch_bounds__`",
            name(),
            block.iter().product::<u32>()
        )
    } else if launch.arguments.len() < needed {
        format!("`{}` takes {needed} bytes of arguments, not {}", name(), launch.arguments.len())
    } else {
        return Ok(cluster);
    }))
}

pub(crate) fn launch(
    kernel: &Kernel,
    launch: &Launch,
    attributes: LaunchAttributes,
    memory: &Memory,
    settings: &Settings,
    progress: &(dyn Fn(u64, u64) + Sync),
) -> Result<Outcome, LaunchError> {
    let mut total = Total {
        findings: Findings::default(),
        warnings: Findings::default(),
        tally: Tally::new(&kernel.program),
        printed: String::new(),
        footprint: Footprint::of_kernel(kernel),
        survey: Survey::default(),
    };
    let mut waiting = Grid::new(kernel, launch, attributes, memory, settings, progress)?.run(&mut total);
    let mut launched = 0;
    while let Some(child) = waiting.pop().filter(|_| !total.findings.has_fatal()) {
        launched += 1;
        if launched > settings.budget / CHILD_LAUNCH_COST {
            total.findings.add(u64::MAX, *child.endless);
            break;
        }
        let Child { kernel, grid, block, dynamic_shared_bytes, .. } = child;
        let launch = Launch { grid, block, dynamic_shared_bytes, arguments: &child.arguments, cooperative: false };
        waiting.extend(
            Grid::new(&kernel, &launch, LaunchAttributes::default(), memory, settings, &|_, _| ())?.run(&mut total),
        );
    }
    let mut outcome = Outcome {
        findings: total.findings.into_list(),
        warnings: total.warnings.into_list(),
        printed: total.printed,
        footprint: total.footprint,
        ..Outcome::default()
    };
    if let Some(timing) =
        attributes.timing.filter(|_| launched == 0 && !outcome.findings.iter().any(|finding| finding.fatal))
    {
        let shape = [
            launch.grid.map(u64::from).into_iter().product(),
            launch.block.into_iter().product::<u32>().div_ceil(32).into(),
        ];
        let counts = total.tally.counts();
        let (profile, demands) = total.survey.profile(&kernel.program, timing, shape, &counts);
        counts.iter().zip(demands).for_each(|(&(pc, ..), demand)| total.tally.charge(pc, demand));
        outcome.profile = Some(profile);
    }
    outcome.lines = total.tally.into_lines(&kernel.program);
    outcome.lines.iter().for_each(|line| outcome.counters += line.counters);
    Ok(outcome)
}

/// What a grid and its descendants have produced so far.
struct Total {
    findings: Findings,
    warnings: Findings,
    tally: Tally,
    printed: String,
    footprint: Footprint,
    survey: Survey,
}

impl<'a> Grid<'a> {
    fn new(
        kernel: &'a Kernel,
        launch: &'a Launch<'a>,
        attributes: LaunchAttributes<'a>,
        memory: &'a Memory,
        settings: &'a Settings,
        progress: &'a (dyn Fn(u64, u64) + Sync),
    ) -> Result<Self, LaunchError> {
        let cluster = check_shape(kernel, launch, attributes.cluster, settings.card)?;
        let (program, entry) = (&*kernel.program, &kernel.entry);
        let offset = (entry.dynamic_shared_offset + launch.dynamic_shared_bytes).next_multiple_of(128);
        let reserved = SharedWindow { name: "the driver's reserved memory", offset, bytes: RESERVED_SHARED_BYTES };
        let (offset, bytes) = (entry.dynamic_shared_offset, launch.dynamic_shared_bytes);
        let mut shared = vec![reserved, SharedWindow { name: "", offset, bytes }];
        let mut shared_addresses = vec![0; program.shared.len()];
        for (index, variable) in program.shared.iter().enumerate() {
            let Some(offset) = entry.shared_offsets[index] else { continue };
            // All `extern __shared__` arrays are one.
            shared_addresses[index] =
                address::shared(variable.bytes.map_or(address::DYNAMIC_SHARED, |_| shared.len()), offset);
            match variable.bytes {
                Some(bytes) => shared.push(SharedWindow { name: &variable.name, offset, bytes }),
                None => shared[address::DYNAMIC_SHARED].name = &variable.name,
            }
        }
        let mut workspace = 0;
        if launch.cooperative {
            let allocated = memory.allocate(16, MemoryKind::Device, None, usize::MAX);
            let zeroed = allocated.and_then(|address| memory.write(address, &[0; 16]).map(|()| address));
            workspace = zeroed.map_err(|error| LaunchError(error.to_string()))?;
        }
        let blocks = launch.grid.iter().copied().map(u64::from).product();
        Ok(Self {
            kernel,
            program,
            launch,
            attributes,
            cluster,
            cluster_size: cluster.into_iter().product::<u32>().into(),
            settings,
            memory,
            arguments: Buffer::copy_of(launch.arguments),
            blocks,
            threads: launch.block.iter().product::<u32>() as usize,
            shared,
            shared_addresses,
            workspace,
            shadow: GlobalShadow::default(),
            parallel: settings.threads > 1 && blocks > 1 && !entry.blocks_communicate,
            is_second_run: false,
            racing_loads: RacingLoads::default(),
            control: Control::default(),
            progress,
        })
    }

    /// Returns the child grids that it launched, the first to run last.
    fn run(mut self, total: &mut Total) -> Vec<Child> {
        let mut harvests = self.run_blocks();
        if self.control.contended.load(Ordering::Relaxed) {
            // One block after another gives the same result and the same report every time.
            self.shadow.undo();
            (self.parallel, self.control) = (false, Control::default());
            harvests = self.run_blocks();
        }
        harvests.iter_mut().for_each(|harvest| self.racing_loads.absorb(std::mem::take(&mut harvest.racing_loads)));
        let last_block = *self.control.first_fault.get_mut();
        if last_block == u64::MAX && self.racing_loads.are_in_doubt() && self.racing_loads_are_dropped() {
            harvests.iter_mut().for_each(|harvest| harvest.findings.forgive_racing_loads());
        }
        total.footprint.add_grid(self.shadow.take_pages());
        if self.workspace != 0 {
            // Only a kernel that passed it to `free` can make this fail, and then it is gone anyway.
            let _ = self.memory.free(self.workspace);
        }

        let mut warnings = Vec::new();
        let (mut findings, mut printed, mut children) = (Vec::new(), Vec::new(), Vec::new());
        for harvest in harvests {
            findings
                .extend(harvest.findings.into_numbered().filter(|(block, _)| !self.parallel || *block <= last_block));
            printed.extend(harvest.printed.into_iter().filter(|(block, _)| !self.parallel || *block <= last_block));
            warnings
                .extend(harvest.warnings.into_numbered().filter(|(block, _)| !self.parallel || *block <= last_block));
            children.extend(harvest.children);
            if last_block == u64::MAX {
                total.tally.absorb(harvest.tally);
                total.survey.absorb(harvest.survey);
            }
        }
        findings.sort_by_key(|(block, finding)| (finding.fatal, *block));
        findings.into_iter().for_each(|(block, finding)| total.findings.add(block, finding));
        warnings.sort_by_key(|(block, _)| *block);
        warnings.into_iter().for_each(|(block, warning)| total.warnings.add(block, warning));
        printed.sort_by_key(|(block, _)| *block);
        total.printed.extend(printed.into_iter().map(|(_, text)| text));
        // Tail launches wait for all the other children, and for their children.
        children.sort_by_key(|child| child.is_tail);
        children.reverse();
        children
    }

    /// Runs the grid again from the same memory, which it leaves as the first run did.
    fn racing_loads_are_dropped(&mut self) -> bool {
        self.shadow.undo();
        (self.is_second_run, self.parallel, self.control) = (true, false, Control::default());
        self.run_blocks();
        self.racing_loads.are_in_doubt() && *self.control.first_fault.get_mut() == u64::MAX
    }

    fn run_blocks(&self) -> Vec<Harvest> {
        let helpers = if self.parallel { self.blocks.min(self.settings.threads as u64) - 1 } else { 0 };
        thread::scope(|scope| {
            // A thread that cannot be started leaves more for the others.
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, || worker::run(self)).ok();
            let helpers: Vec<_> = (0..helpers).filter_map(spawn).collect();
            let own = worker::run(self);
            let joined = helpers
                .into_iter()
                .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            joined.chain([own]).collect()
        })
    }

    /// The `clusterid` of a block's cluster, and its `cluster_ctaid`.
    pub fn place_in_cluster(&self, block: u64) -> [[u32; 3]; 2] {
        let clusters = std::array::from_fn(|axis| self.launch.grid[axis] / self.cluster[axis]);
        [coordinates(block / self.cluster_size, clusters), coordinates(block % self.cluster_size, self.cluster)]
    }

    /// Its `blockIdx`.
    pub fn block_coordinates(&self, block: u64) -> [u32; 3] {
        if self.cluster_size == 1 {
            return coordinates(block, self.launch.grid);
        }
        let [cluster, within] = self.place_in_cluster(block);
        std::array::from_fn(|axis| cluster[axis] * self.cluster[axis] + within[axis])
    }

    /// The index in `shared` of the variable that an address was meant for, and the address of its start.
    #[inline(always)]
    pub fn shared_variable(&self, address: u64) -> Option<(usize, u64)> {
        let rank = if self.cluster_size > 1 { address & address::RANK } else { 0 };
        let index = address::shared_variable(address ^ rank);
        Some((index, address::SHARED | rank | address::shared(index, self.shared.get(index)?.offset)))
    }

    /// An empty trace, if the block is in the sample that an estimate is made from.
    pub fn trace_of(&self, block: u64) -> Option<Box<Trace>> {
        let timing = self.attributes.timing.filter(|_| Survey::samples(block, self.blocks))?;
        // A device that has been given fewer SMs stands for a card that is full.
        let is_whole = self.settings.multiprocessors == timing.card.multiprocessors;
        let deepest = if is_whole { self.blocks.div_ceil(timing.card.multiprocessors.into()) } else { u64::MAX };
        let (blocks, shared_bytes) = (deepest.min(timing.resident.max(1).into()) as f64, self.shared[0].offset);
        Some(Box::new(Trace::new(self.program, timing, self.threads.div_ceil(32), shared_bytes, blocks)))
    }

    /// How many blocks a GPU would hold at once, at most.
    pub fn resident_blocks(&self) -> usize {
        let card = self.settings.card;
        let each = (card.threads_per_sm as usize / self.threads.next_multiple_of(32)).min(card.blocks_per_sm as usize);
        if self.launch.cooperative { usize::MAX } else { self.settings.multiprocessors.max(1) as usize * each }
    }
}

/// The x, y and z of the `index`th place in a shape.
pub(super) fn coordinates(index: u64, shape: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = shape.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}
