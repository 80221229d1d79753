//! The layout of the 64-bit address space.
//!
//! Every allocation and variable has a wide empty margin on both sides. So a stray address still says which one it was
//! meant for, and never lands in a neighbour.

use crate::program::Space;

/// Below this, addresses are the host's own: pinned and managed memory.
pub(crate) const HOST_END: u64 = 1 << 48;

/// The generic windows, told apart by the top 16 bits.
pub(crate) const SHARED: u64 = 1 << 48;
pub(crate) const LOCAL: u64 = 2 << 48;
pub(crate) const PARAMETER: u64 = 4 << 48;
const FUNCTIONS: u64 = 8 << 48;

/// Device allocations lie in the middle of numbered slots from here on.
const DEVICE: u64 = 16 << 48;
const DEVICE_SLOT_BITS: u32 = 37;
pub(crate) const DEVICE_SLOTS: u64 = (CONSTANT - DEVICE) >> DEVICE_SLOT_BITS;
pub(crate) const MAX_ALLOCATION: usize = 1 << (DEVICE_SLOT_BITS - 2);

/// Set in the addresses of constant memory.
pub(crate) const CONSTANT: u64 = 1 << 62;

const SHARED_SLOT_BITS: u32 = 19;
const LOCAL_SLOT_BITS: u32 = 20;
pub(crate) const MAX_LOCAL_BYTES: usize = 1 << (LOCAL_SLOT_BITS - 1);
pub(crate) const MAX_SHARED_VARIABLES: usize = (1 << (32 - SHARED_SLOT_BITS)) - 3;

/// The shared variable that all `extern __shared__` arrays are. It is the first of a kernel's own.
pub(crate) const DYNAMIC_SHARED: usize = 1;

/// In a cluster, these bits of a shared address are its block's rank, as on a GPU. That leaves room for fewer variables.
pub(crate) const RANK: u64 = 15 << RANK_SHIFT;
pub(crate) const RANK_SHIFT: u32 = 24;
pub(crate) const MAX_SHARED_VARIABLES_IN_CLUSTER: usize = MAX_SHARED_VARIABLES >> 4;

/// The low bits of a shared address are its true offset in the block's memory, so banks and alignment are as on a GPU.
pub(crate) const SHARED_OFFSET: u32 = (1 << (SHARED_SLOT_BITS - 1)) - 1;

#[inline(always)]
pub(crate) fn space_of(generic: u64) -> Space {
    match generic & !(HOST_END - 1) {
        SHARED => Space::Shared,
        LOCAL => Space::Local,
        PARAMETER => Space::Parameter,
        window if window >> 62 == 1 => Space::Constant,
        _ => Space::Global,
    }
}

pub(crate) fn device(slot: u64) -> u64 {
    DEVICE + (slot << DEVICE_SLOT_BITS) + (1 << (DEVICE_SLOT_BITS - 1))
}

#[inline(always)]
pub(crate) fn device_slot(address: u64) -> Option<u64> {
    Some((address & !CONSTANT).checked_sub(DEVICE)? >> DEVICE_SLOT_BITS)
}

/// Exchanges the bits of `RANK` with the four above them, so that a slot's number reaches those last.
#[inline(always)]
fn around_the_rank(address: u64) -> u64 {
    address & !(RANK | RANK << 4) | (address & RANK) << 4 | address >> 4 & RANK
}

#[inline(always)]
pub(crate) fn shared(variable: usize, offset: usize) -> u64 {
    around_the_rank((variable as u64 + 1) << SHARED_SLOT_BITS) + u64::from(SHARED_OFFSET) + 1 + offset as u64
}

/// In a cluster, the address must first be moved to block 0.
#[inline(always)]
pub(crate) fn shared_variable(generic: u64) -> usize {
    (around_the_rank(generic % HOST_END) >> SHARED_SLOT_BITS).wrapping_sub(1) as usize
}

/// The rank of the cluster's block that a shared address lies in.
#[inline(always)]
pub(crate) fn rank_of(address: u64) -> usize {
    ((address & RANK) >> RANK_SHIFT) as usize
}

/// The same place in the cluster's block of this rank.
#[inline(always)]
pub(crate) fn in_block(address: u64, rank: usize) -> u64 {
    address & !RANK | (rank as u64) << RANK_SHIFT
}

pub(crate) fn local(variable: usize) -> u64 {
    LOCAL + ((variable as u64 + 1) << LOCAL_SLOT_BITS) + MAX_LOCAL_BYTES as u64
}

#[inline(always)]
pub(crate) fn local_variable(generic: u64) -> usize {
    ((generic % HOST_END) >> LOCAL_SLOT_BITS).wrapping_sub(1) as usize
}

pub(crate) fn function(index: usize) -> u64 {
    FUNCTIONS + 16 * index as u64
}

pub(crate) fn function_index(address: u64) -> Option<usize> {
    address.checked_sub(FUNCTIONS).filter(|offset| offset % 16 == 0).map(|offset| (offset / 16) as usize)
}
