// New: the warps' sums meet in shared memory, inside block_sum, and only one thread of the block goes to the result.
//
// Launch: blocks of 256 threads, one for each 256 elements.

#include "warp.cuh"

extern "C" __global__ void per_block(const float* a, const float* b, float* result, size_t n) {
    const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    const float sum = block_sum(i < n ? a[i] * b[i] : 0.0f);
    if (threadIdx.x == 0) atomicAdd(result, sum);
}
