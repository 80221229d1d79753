//! The registers and local memory of one call.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::grid::Grid;
use super::warp::Warp;
use super::warpgroup::InFlight;
use crate::check::taint::{Cause, Taint, Taints};
use crate::lanes::{ALL_LANES, Lanes, Mask, Registers, each_lane};
use crate::memory::{Tracked, address};
use crate::program::{LocalVariable, Pc, Preset, Special, stack_bytes};

/// A list whose indices stay valid as items come and go.
pub(super) struct Slab<T> {
    items: Vec<Option<T>>,
    free: Vec<usize>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { items: Vec::new(), free: Vec::new() }
    }
}

impl<T> Slab<T> {
    pub fn insert(&mut self, item: T) -> usize {
        let index = self.free.pop().unwrap_or(self.items.len());
        self.items.resize_with(self.items.len().max(index + 1), || None);
        self.items[index] = Some(item);
        index
    }

    /// Empty, with the memory that this one had.
    pub fn cleared(mut self) -> Self {
        self.items.clear();
        self.free.clear();
        self
    }

    pub fn remove(&mut self, index: usize) -> Option<T> {
        self.items[index].take().inspect(|_| self.free.push(index))
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&T> {
        self.items.get(index)?.as_ref()
    }
}

impl<T> Index<usize> for Slab<T> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        self.get(index).expect("an index is dropped with its item")
    }
}

impl<T> IndexMut<usize> for Slab<T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        self.items[index].as_mut().expect("an index is dropped with its item")
    }
}

/// A local variable: one copy for each lane, `stride` bytes apart.
pub(super) struct Local {
    pub memory: Tracked,
    pub bytes: usize,
    pub stride: usize,
    pub name: Option<Arc<str>>,
}

impl Local {
    pub fn new(LocalVariable { bytes, name }: LocalVariable) -> Self {
        let stride = bytes.next_multiple_of(16);
        Self { memory: Tracked::new(32 * stride), bytes, stride, name }
    }
}

/// One call of one function, shared by the lanes that made it together.
#[derive(Default)]
pub(super) struct Frame {
    pub function: usize,
    pub registers: Registers,
    pub taints: Taints,
    pub in_flight: InFlight,
    /// Its variables in `Warp::locals`.
    pub locals: Vec<usize>,
    /// The lanes that have yet to return.
    pub lanes: Mask,
    /// The calling frame, and the call.
    pub caller: Option<(usize, Pc)>,
    pub depth: u32,
    /// The local memory of this call and of those around it, for each thread.
    pub stack_bytes: usize,
}

impl Frame {
    pub fn new(grid: &Grid, block: u64, warp: &mut Warp, function: usize, lanes: Mask) -> Self {
        let definition = &grid.program.functions[function];
        let locals: Vec<_> =
            definition.locals.iter().map(|local| warp.locals.insert(Local::new(local.clone()))).collect();
        let inherited = warp.kernel_registers.take();
        let mut registers = inherited.unwrap_or_else(|| alike_in_every_block(grid, warp.index, function));
        let mut taints = Taints::default();
        for &(register, preset) in &definition.presets {
            let uniform = match preset {
                Preset::Undefined => {
                    let taint = |lane| Taint::new(Cause::UnusedRegister, 32 * warp.index + lane, 0);
                    taints.set(register, if grid.settings.checks { lanes } else { 0 }, taint);
                    0
                }
                Preset::Local { variable, offset } => address::local(locals[variable]) + offset as u64,
                Preset::Special(Special::BlockIndex(axis)) => grid.block_coordinates(block)[axis].into(),
                Preset::Special(Special::ClusterIndex(axis)) => grid.place_in_cluster(block)[0][axis].into(),
                Preset::Special(Special::IndexInCluster(axis)) => grid.place_in_cluster(block)[1][axis].into(),
                Preset::Special(Special::Rank) => block % grid.cluster_size,
                Preset::Shared { .. } | Preset::Special(Special::ReservedShared) if grid.cluster_size > 1 => {
                    address::in_block(registers.get(register)[0], (block % grid.cluster_size) as usize)
                }
                Preset::Special(Special::Multiprocessor) => block % u64::from(grid.settings.multiprocessors.max(1)),
                _ => continue,
            };
            registers.set(register, ALL_LANES, [uniform; 32]);
        }
        Self {
            function,
            registers,
            taints,
            locals,
            lanes,
            stack_bytes: stack_bytes(&definition.locals),
            ..Self::default()
        }
    }
}

/// A function's registers, with those presets that depend on neither the block nor the call.
fn alike_in_every_block(grid: &Grid, warp: usize, function: usize) -> Registers {
    let definition = &grid.program.functions[function];
    let mut registers = Registers::zeroed(definition.slots);
    for &(register, preset) in &definition.presets {
        let uniform = match preset {
            Preset::Constant(bits) => bits,
            Preset::Function(index) => address::function(index),
            Preset::Shared { index, generic } => {
                grid.shared_addresses[index] | if generic { address::SHARED } else { 0 }
            }
            Preset::Argument { offset, ty } => {
                let mut bytes = [0; 8];
                bytes[..ty.bytes()].copy_from_slice(&grid.launch.arguments[offset..][..ty.bytes()]);
                ty.extend(u64::from_le_bytes(bytes))
            }
            Preset::Special(special) => {
                registers.set(register, ALL_LANES, special_value(grid, warp, special));
                continue;
            }
            Preset::Undefined | Preset::Local { .. } => continue,
        };
        registers.set(register, ALL_LANES, [uniform; 32]);
    }
    registers
}

fn special_value(grid: &Grid, warp: usize, special: Special) -> Lanes<u64> {
    let launch = grid.launch;
    let uniform = match special {
        Special::ThreadIndex(axis) => {
            let stride: u32 = launch.block[..axis].iter().product();
            return each_lane(|lane| ((32 * warp + lane) as u32 / stride % launch.block[axis]).into());
        }
        Special::Lane => return each_lane(|lane| lane as u64),
        Special::LaneMask(parts) => {
            let [below, at, above] = parts.map(u64::from);
            return each_lane(|lane| (below * ((1 << lane) - 1)) | (at << lane) | (above * (0xffff_fffe << lane)));
        }
        Special::BlockSize(axis) => launch.block[axis].into(),
        // `Frame::new` sets these.
        Special::BlockIndex(_)
        | Special::ClusterIndex(_)
        | Special::IndexInCluster(_)
        | Special::Rank
        | Special::Multiprocessor => 0,
        Special::Clusters(axis) => (launch.grid[axis] / grid.cluster[axis]).into(),
        Special::ClusterSize(axis) => grid.cluster[axis].into(),
        Special::Ranks => grid.cluster_size,
        Special::HasClusters => grid.attributes.cluster.or(grid.kernel.info().required_cluster).is_some().into(),
        Special::WarpsPerSm => (grid.settings.card.threads_per_sm / 32).into(),
        Special::GridSize(axis) => launch.grid[axis].into(),
        Special::Warp => warp as u64,
        Special::Multiprocessors => grid.settings.multiprocessors.into(),
        Special::DynamicSharedBytes => launch.dynamic_shared_bytes as u64,
        Special::TotalSharedBytes => grid.shared[0].offset as u64,
        Special::ReservedShared => address::shared(0, grid.shared[0].offset),
        Special::GridWorkspace(shift) => grid.workspace >> shift & 0xffff_ffff,
    };
    [uniform; 32]
}

impl Warp {
    /// Drops `frame` if all its lanes have left, and then those around it likewise.
    pub(super) fn release_frames(&mut self, frame: usize) {
        let mut next = Some(frame);
        while let Some(frame) =
            next.filter(|&frame| self.frames[frame].lanes == 0).and_then(|at| self.frames.remove(at))
        {
            frame.locals.iter().for_each(|&local| _ = self.locals.remove(local));
            next = frame.caller.map(|(caller, _)| caller);
            if next.is_none() {
                self.kernel_registers = Some(frame.registers);
            }
        }
    }
}
