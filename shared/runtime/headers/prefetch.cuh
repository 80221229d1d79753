// Asks the L2 cache for memory that will be loaded a little later. That holds no register and no thread waits for it,
// so memory has work to do even while a block computes. It is only a hint, and before Hopper it does nothing.
#pragma once

template <class T>
__device__ __forceinline__ void prefetch_to_l2(const T* first, unsigned count) {
#if __CUDA_ARCH__ >= 900
    const unsigned bytes = count * sizeof(T) / 16 * 16;
    if (bytes) asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" : : "l"(size_t(first) / 16 * 16), "r"(bytes));
#endif
}
