//! The cure that a finding suggests.

use crate::FindingKind;

/// For a finding of which nothing more is known than its kind.
pub(crate) fn usual(kind: FindingKind) -> &'static str {
    match kind {
        FindingKind::OutOfBounds => "Guard the access with the array's length, and check the index of the last thread.",
        FindingKind::UseAfterFree => "Keep the buffer alive until the last kernel that uses it has finished.",
        FindingKind::Misaligned => {
            "An address must be a multiple of the access's size: check offsets and row lengths, and give shared arrays \
             `__align__(16)`."
        }
        FindingKind::Uninitialized => "New device, shared and local memory holds garbage. Write or clear it first.",
        FindingKind::Race => "Put `__syncthreads()` between the two accesses, or use atomics if both update the value.",
        FindingKind::Deadlock => {
            "Every thread of a block must reach `__syncthreads()`, and every lane in a mask must reach the same kind of \
             `_sync` call with that mask. Move the call out of the branch."
        }
        FindingKind::DivergentBarrier => {
            "All the lanes of a warp must reach the same `__syncthreads()`. End the branch before it, and branch again \
             after it."
        }
        FindingKind::UncheckedLaunchError => {
            "`<<<>>>` returns no error, and nor does a later wait. Check `cudaGetLastError()` after each launch."
        }
        FindingKind::SkippedBarrier => {
            "Today's GPUs stop waiting for a thread that has exited, but CUDA C++ does not promise it. Guard the work, \
             and let every thread reach the barrier."
        }
        FindingKind::UnfinishedCopy => {
            "PTX does not say what becomes of such a copy. Start none that is not needed, or wait for them all before \
             the thread ends: with `cp.async.wait_all`, or for bulk stores `cp.async.bulk.wait_group 0`."
        }
        FindingKind::MissingFence => {
            "Today's GPUs get this right, unless an old copy of the data is in the SM's L1 cache, but CUDA's memory model \
             does not promise it. Put `__threadfence()` after seeing the flag or the count."
        }
        FindingKind::EndlessLoop => {
            "Check the loop's condition, and that whatever it waits for is ever set. If the kernel really is this long, \
             raise the budget (CUDA_EMU_BUDGET)."
        }
        FindingKind::Assertion => "The kernel's own check failed; look at this thread's inputs.",
        FindingKind::Trap => {
            "Code traps when it cannot go on: a grid-wide sync does so unless the launch is cooperative."
        }
        FindingKind::StackOverflow => "Check that the recursion ends, or turn it into a loop.",
        FindingKind::IllegalInstruction => "PTX leaves this undefined, and a GPU may trap or hang. Check the operands.",
    }
}

pub(super) const UNSET_VARIABLE: &str = "Give the variable a value where it is declared, as in `float sum = 0`.";
pub(super) const ABSENT_LANE: &str = "A lane that is past the end of the block, has exited or is outside the mask has no \
    value to give. Keep whole warps running, with a neutral value in the idle lanes, or drop what comes from such a lane.";

pub(super) const LOCAL_ARRAY: &str = "Check the loop's bound against the array's length. An optimising compiler may keep the \
    array in registers and drop this access, or may drop the code around it too.";
pub(super) const ATOMICS_PASS: &str = "Atomics on different places can pass each other, so the last block may see the count \
    before the update. Put `__threadfence()` between the update and the counting, and another after the counting.";

pub(super) const NULL_POINTER: &str =
    "Check that the buffer was allocated, and that the arguments are in the right order.";
pub(super) const HOST_POINTER: &str = "A kernel cannot reach ordinary host memory. Copy the data to a device allocation and \
    pass that, or allocate it as managed or pinned memory.";
pub(super) const WILD_POINTER: &str =
    "Check where the pointer came from, and that the arguments have the right types and order.";
pub(super) const WRONG_SPACE: &str = "Constant memory and a kernel's arguments cannot be written, and an instruction that \
    names a space reaches only that one.";
pub(super) const DYNAMIC_SHARED: &str =
    "An `extern __shared__` array is as large as the launch says. Check that size, which is in bytes, and the index.";

/// For an access of `bytes` at `offset` from the start of an array of `length` bytes, which it misses.
pub(super) fn stray_index(offset: i64, bytes: u32, length: usize) -> &'static str {
    // An index that is off by less than this is more likely wrong than wrapped.
    const NEAR: i64 = 1 << 20;
    let mut periods = [1, 2, 4, 8, bytes.into()].into_iter().map(|element: i64| element << 32);
    if offset <= -1 << 30 || (offset < -NEAR && periods.clone().any(|period| offset + period < length as i64)) {
        "This looks like an overflow: a 32-bit index wrapped past 2^31. Compute it in `size_t`, and cast before multiplying."
    } else if periods.any(|period| (period - NEAR..period).contains(&offset)) {
        "An unsigned 32-bit index went below zero and wrapped. Test before subtracting, and check the first thread."
    } else if offset < 0 {
        "The index is negative. Guard the access, and check the index of the first thread."
    } else {
        usual(FindingKind::OutOfBounds)
    }
}

/// Who the two sides of a race are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Between {
    Lanes,
    Warps,
    Blocks,
}

/// What is known of a race.
pub(super) struct Race {
    pub between: Between,
    pub is_pending_copy: bool,
    /// The later thread has seen the earlier one's flag, but has not fenced since.
    pub lacks_only_a_fence: bool,
    pub both_update: bool,
    pub both_atomic: bool,
    pub both_write: bool,
    pub is_one_line: bool,
    pub is_volatile: bool,
    /// Whether the kernel has atomic or volatile accesses by which blocks could signal to each other.
    pub has_flags: bool,
}

impl Race {
    pub fn hint(&self) -> &'static str {
        match self.between {
            _ if self.is_pending_copy => PENDING_COPY,
            _ if self.lacks_only_a_fence => {
                "The taking side needs a fence too. Put `__threadfence()` after taking the lock or seeing the flag."
            }
            _ if self.both_atomic => "An atomic of block scope holds only within its block. Use the plain one.",
            _ if self.both_update && self.is_volatile => {
                "`volatile` does not make an update atomic, so one of the two is lost. Use an atomic such as `atomicAdd`."
            }
            _ if self.both_update => {
                "Both threads read, change and write this value, so one update is lost. Use an atomic such as \
                 `atomicAdd`, or check the index and its guard if each should have an element of its own."
            }
            between if self.both_write && (self.is_one_line || (between == Between::Blocks && !self.has_flags)) => {
                "Two threads write the same element. Check the index, its bounds guard and the launch's shape: a thread \
                 past the end of one row lands in the next."
            }
            Between::Blocks if self.has_flags => {
                "Blocks run in any order. Use atomics, a second kernel, or a flag with `__threadfence()` both before it \
                 is set and after it is seen."
            }
            Between::Blocks => {
                "Blocks run in any order. Write to another array or use a second kernel; if they should not meet here, \
                 check the index and its bounds guard."
            }
            Between::Lanes if self.is_volatile => {
                "`volatile` orders nothing, and lanes do not run in lockstep. Put `__syncwarp()` between the two \
                 accesses, or use shuffles."
            }
            Between::Lanes => {
                "Lanes do not run in lockstep. Put `__syncwarp()` or `__syncthreads()` between the two accesses, or use atomics."
            }
            Between::Warps if self.is_volatile => {
                "`volatile` orders nothing. Put `__syncthreads()` between the two accesses."
            }
            Between::Warps => usual(FindingKind::Race),
        }
    }
}

pub(super) const PENDING_COPY: &str =
    "Wait for the copy with `cp.async.wait_group`, then let the block meet at a barrier.";
pub(super) const BARRIER_NOT_READY: &str = "One thread initialises an mbarrier, and then all that use it meet: at \
    `__syncthreads()`, or at the cluster's barrier if other blocks use it too.";
pub(super) const BARRIER_NOT_PUBLISHED: &str = "A `.relaxed` arrival at the cluster's barrier orders no memory. Put \
    `fence.mbarrier_init.release.cluster` between `mbarrier.init` and that arrival.";
pub(super) const BARRIER_COUNTS: &str = "A phase takes exactly as many arrivals as the barrier was initialised with, and fewer \
    than 2^20 bytes. Check which threads arrive, and that none comes again before the phase has ended.";
pub(super) const WRONG_BYTES: &str = "A phase ends only when exactly the bytes of `expect_tx` have come. Count bytes and not \
    elements, whole boxes even past the tensor's edge, and what other blocks multicast to this one.";
pub(super) const WRONG_PHASE: &str = "A wait names the parity of the phase that must end: 0, 1, 0 and so on, and a wait for 1 \
    passes at once on a new barrier. Check the parity, and that as many threads arrive as the barrier was initialised with.";
pub(super) const STAGE_NOT_FULL: &str = "Wait on the copy's mbarrier before reading. If there is a wait, check its parity, and \
    that `expect_tx` counts this copy's bytes.";
pub(super) const STAGE_NOT_EMPTY: &str = "Refill a stage only after all its readers are done: let them arrive at a second \
    mbarrier, and wait on that. With a multicast, that includes the other blocks' readers.";
pub(super) const PRODUCT_STILL_READS: &str = "A `wgmma` reads shared memory in the background. Commit it, wait for it with \
    `wgmma.wait_group`, and only then release its stage.";
pub(super) const STORE_STILL_READS: &str = "A bulk copy reads its source in the background. Commit it and wait with \
    `cp.async.bulk.wait_group.read`, or wait on its mbarrier; then let the writers meet the thread that waited.";
pub(super) const WRITERS_NOT_DONE: &str = "Let each writer run `fence.proxy.async`, and then meet the thread that starts the \
    read at a barrier.";
pub(super) const PROXY_FENCE: &str = "Bulk copies and `wgmma` reach shared memory by another path than stores do, and may see \
    old data. Put `fence.proxy.async` after the writes, before the barrier.";
pub(super) const SUMS_NOT_READY: &str = "Commit the product, and wait for it with `wgmma.wait_group`. To hide this, ptxas \
    would wait after every `wgmma`, which is slow.";
pub(super) const CLUSTER_RACE: &str =
    "`__syncthreads()` holds only within a block. Put `cluster.sync()` between the two accesses.";
pub(super) const PEER_NOT_STARTED: &str =
    "Let the cluster meet at `cluster.sync()` before any block reaches into another.";
pub(super) const PEER_HAS_EXITED: &str = "A block's shared memory goes when it exits. End the kernel with `cluster.sync()`, or \
    wait on an mbarrier for the others' last access.";
pub(super) const NO_SUCH_PEER: &str = "Check the rank or the multicast's mask against the cluster's size, and that the kernel \
    is launched with clusters.";
pub(super) const LAST_LAUNCH: &str = "A dependent launch may start before the last one ends. Call \
    `cudaGridDependencySynchronize()`, which is `griddepcontrol.wait`, before touching what that one uses.";
pub(super) const TOO_MANY_REGISTERS: &str = "`setmaxnreg.inc` waits until other warpgroups have given up enough. Choose counts \
    that, times 128, add up to 65,536 at most.";
