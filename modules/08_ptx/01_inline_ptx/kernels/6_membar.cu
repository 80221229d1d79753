// New: an instruction with no operands, which is there only to order others.
//
// Block b writes the sum of its words to y[b], and the last block to finish adds those up into y[gridDim.x].

#include "warp.cuh"

__device__ unsigned blocks_done = 0;

template <class Fence>
__device__ void sum(const unsigned* x, unsigned* y, size_t n, Fence fence) {
    __shared__ bool is_last;
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    const unsigned own = block_sum(i < n ? x[i] : 0);
    if (threadIdx.x == 0) {
        y[blockIdx.x] = own;
        fence();  // Whoever sees the count go up must also see the sum.
        // The count wraps to 0 at the last block, ready for the next launch.
        is_last = atomicInc(&blocks_done, gridDim.x - 1) == gridDim.x - 1;
        fence();  // The others' sums are read after the count, not before.
    }
    __syncthreads();  // Everyone has thread 0's answer.
    if (!is_last) return;

    unsigned total = 0;
    for (unsigned block = threadIdx.x; block < gridDim.x; block += blockDim.x) total += y[block];
    total = block_sum(total);
    if (threadIdx.x == 0) y[gridDim.x] = total;
}

extern "C" __global__ void with_intrinsic(const unsigned* x, unsigned* y, size_t n) {
    sum(x, y, n, [] { __threadfence(); });
}

// .gl orders for the whole GPU; .cta would only within the block, and .sys for the host too.
extern "C" __global__ void with_ptx(const unsigned* x, unsigned* y, size_t n) {
    sum(x, y, n, [] { asm volatile("membar.gl;" : : : "memory"); });
}
