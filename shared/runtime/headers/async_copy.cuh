// Copies from global to shared memory that run in the background and need no registers (cp.async).
//
// A thread starts copies, closes them into a group with commit_copies(), and later calls wait_for_copies(). That waits
// for the thread's own copies only: a barrier must follow before it reads what other threads copied.
//
// Before compute capability 8.0 each copy happens at once, so the same kernel is still right, only slower.
#pragma once

template <int BYTES>
struct alignas(BYTES) CopyUnit {
    static_assert(BYTES == 4 || BYTES == 8 || BYTES == 16, "cp.async copies 4, 8 or 16 bytes");
    unsigned words[BYTES / 4];
};

// Starts a copy of BYTES bytes; both addresses must be multiples of BYTES. If `valid` is false, it writes zeros and
// does not read `global`, which may then point anywhere.
template <int BYTES>
__device__ __forceinline__ void copy_async(void* shared, const void* global, bool valid = true) {
    using Unit = CopyUnit<BYTES>;
#if __CUDA_ARCH__ >= 800
    const unsigned address = __cvta_generic_to_shared(shared);
    // Only a 16-byte copy can bypass the L1 cache (.cg).
    if constexpr (BYTES == 16) {
        asm volatile("{ .reg .pred skip; setp.eq.u32 skip, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, skip; }"
                     :
                     : "r"(address), "l"(global), "r"(unsigned(valid)));
    } else {
        asm volatile("{ .reg .pred skip; setp.eq.u32 skip, %2, 0; cp.async.ca.shared.global [%0], [%1], %3, skip; }"
                     :
                     : "r"(address), "l"(global), "r"(unsigned(valid)), "n"(sizeof(Unit)));
    }
#else
    const Unit unit = valid ? *static_cast<const Unit*>(global) : Unit{};
    memcpy(__builtin_assume_aligned(shared, BYTES), &unit, BYTES);
#endif
}

// Closes the copies that this thread has started since the last call into one group. An empty group counts too.
__device__ __forceinline__ void commit_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;");
#endif
}

// Waits until all of this thread's groups have landed, but for the newest PENDING.
template <int PENDING = 0>
__device__ __forceinline__ void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" : : "n"(PENDING) : "memory");
#endif
}
